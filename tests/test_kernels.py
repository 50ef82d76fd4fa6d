import numpy as np
import pytest
from test_contract import toy

from reidlib.errors import ReidError
from reidlib.methods import Samples, make_method
from reidlib.methods.kernels import KERNELS, kernel_matrix, training_kernel


def histograms(rows, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((rows, 21)) * (rng.random((rows, 21)) < 0.6)


def literal(kernel, X, Y):
    """The kernel, or for the two RBF kernels the distance in the exponent."""
    x, y = X[:, None], Y[None]
    total = np.where(x + y > 0, x + y, 1)
    terms = {
        "linear": x * y,
        "rbf": (x - y) ** 2,
        "chi2": 2 * x * y / total,
        "rbf-chi2": (x - y) ** 2 / total,
    }
    return terms[kernel].sum(axis=2)


@pytest.mark.parametrize("kernel", KERNELS)
def test_matches_the_definition(kernel):
    X, Y = histograms(37), histograms(19, 1)
    expected = np.exp(-literal(kernel, X, Y) / 3) if "rbf" in kernel else literal(kernel, X, Y)
    np.testing.assert_allclose(kernel_matrix(kernel, X, Y, 3.0), expected, atol=1e-12)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_training_kernel_is_the_same_and_positive_semidefinite(kernel):
    X = histograms(37)
    K, width = training_kernel(kernel, X)
    np.testing.assert_allclose(K, kernel_matrix(kernel, X, X.copy(), width), atol=1e-12)
    assert np.linalg.eigvalsh(K)[0] > -1e-10


@pytest.mark.parametrize("kernel", ["rbf", "rbf-chi2"])
def test_the_width_is_the_mean_distance_unless_given(kernel):
    X = histograms(20)
    assert training_kernel(kernel, X)[1] == pytest.approx(literal(kernel, X, X).sum() / (20 * 19))
    np.testing.assert_allclose(training_kernel(kernel, 7 * X)[0], training_kernel(kernel, X)[0])
    assert training_kernel(kernel, X, 2.0)[1] == 2.0


@pytest.mark.parametrize("kernel", ["chi2", "rbf-chi2"])
def test_chi_square_refuses_negative_input(kernel):
    X = histograms(5)
    for sides in [(X - 0.1, X), (X, X - 0.1)]:
        with pytest.raises(ReidError, match="negative values"):
            kernel_matrix(kernel, *sides, 1.0)


def test_bad_input_is_refused():
    for arguments, message in [
        (("rbf", np.ones((10**6, 1))), "of memory"),
        (("rbf", np.ones((4, 3))), "is the same"),
        (("rbf", histograms(4), 0.0), "width"),
        (("cubic", histograms(4)), "unknown kernel"),
    ]:
        with pytest.raises(ReidError, match=message):
            training_kernel(*arguments)
    with pytest.raises(ReidError, match="21 and 3 features"):
        kernel_matrix("chi2", histograms(4), np.ones((2, 3)), 1.0)


@pytest.mark.parametrize("name", ["kvasl", "klfda"])
def test_with_many_rows_each_video_trains_as_its_mean(name, monkeypatch):
    probe, gallery = toy()
    means = make_method(name).fit(probe, Samples(gallery.means(), gallery.item_people))
    monkeypatch.setattr("reidlib.methods.kernels.MAX_ROWS", 40)
    many = make_method(name).fit(probe, gallery)
    np.testing.assert_allclose(many.distances(*toy(1)), means.distances(*toy(1)), atol=1e-9)
