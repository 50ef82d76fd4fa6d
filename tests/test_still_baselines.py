"""SVMML and kLFDA: their defining properties, and agreement with the release where it could be run."""

import numpy as np
import pytest
import test_baselines
from scipy.optimize import approx_fprime
from test_baselines import ORACLES, uneven
from test_contract import assert_close, rank1, take, toy

from reidlib.errors import ReidError
from reidlib.methods import KLFDA, SVMML, Euclidean, Samples
from reidlib.methods.baselines.klfda import local_scatters
from reidlib.methods.baselines.svmml import PairLoss

both = pytest.mark.parametrize("method", [SVMML, KLFDA])


@both
def test_what_every_baseline_must_do(method):
    test_baselines.test_the_grid_has_six_working_candidates_and_holds_the_defaults(method)
    test_baselines.test_uneven_and_tiny_training_sets_work(method)
    test_baselines.test_negative_settings_are_refused(method)


@both
def test_defaults_take_negative_features_of_any_size(method):
    train, test = ([side.with_features(1e4 * (side.features - 5)) for side in toy(seed)] for seed in (0, 1))
    assert_close(method().fit(*train).distances(*test), method().fit(*toy()).distances(*toy(1)))


@both
def test_training_views_may_be_copies_of_each_other(method):
    assert rank1(method().fit(toy()[0], toy()[0]), *toy(1)) >= 0.5


def looped_loss(X, Z, matched, A, B, b, prior, ridge):
    g = np.array([[x @ A @ x / 2 + z @ A @ z / 2 - x @ B @ z + b for z in Z] for x in X])
    penalty = sum(np.sum((M - prior * np.eye(len(M))) ** 2) for M in (A, B))
    return np.log1p(np.exp(g[matched])).mean() + np.log1p(np.exp(-g[~matched])).mean() + ridge * penalty / 2


@pytest.mark.parametrize("seed", range(3))
def test_svmml_minimises_the_logistic_loss_over_pairs(seed):
    probe, gallery = uneven(seed, width=3)
    data = probe.features, gallery.features, probe.people[:, None] == gallery.people
    A, B, b = PairLoss(*data, prior=1, ridge=0.1).minimum()
    np.testing.assert_allclose([A, B], [A.T, B.T], atol=1e-9)

    def loss(values):
        A, B = values[:-1].reshape(2, 3, 3)
        return looped_loss(*data, A + A.T, B + B.T, values[-1], prior=1, ridge=0.1)

    assert abs(approx_fprime(np.r_[A.ravel() / 2, B.ravel() / 2, b], loss)).max() < 1e-4


def test_svmml_learns_a_rule_that_no_metric_can():
    def mirrored(seed):
        """The second camera flips one feature, which puts a person far from their own image."""
        looks = np.random.default_rng(seed).normal(size=(60, 4))
        return Samples(looks, np.arange(60)), Samples(looks * (1, 1, 1, -1), np.arange(60))

    model = SVMML(scaling="none").fit(*mirrored(0))
    g = model.distances(*mirrored(1))
    assert np.linalg.eigvalsh(model.B_)[0] < 0 < np.linalg.eigvalsh(model.A_)[0]
    assert (g.diagonal() < 0).all() and np.mean(g > 0) > 0.9
    assert rank1(model, *mirrored(1)) > 0.9 > 0.5 > rank1(Euclidean().fit(*mirrored(0)), *mirrored(1))


@pytest.mark.parametrize(("kernel", "prefix"), [("linear", "linear_"), ("rbf-chi2", "chi2_rbf_")])
def test_klfda_matches_its_release(kernel, prefix):
    oracle = np.load(ORACLES / "klfda.npz")
    train = Samples(oracle["train"], oracle["train_ids"])
    model = KLFDA(40, kernel=kernel, width=1, scaling="none")
    model.fit(take(train, slice(0, None, 2)), take(train, slice(1, None, 2)))
    distances = model.distances(Samples(oracle["test_probe"]), Samples(oracle["test_gallery"]))
    tolerance = 1e-9 if kernel == "linear" else 1e-5  # the release holds the other kernel in float32
    np.testing.assert_allclose(model.eigenvalues_, oracle[f"{prefix}eigenvalues"], rtol=tolerance)
    np.testing.assert_allclose(distances, oracle[f"{prefix}dist"], rtol=tolerance)


def test_klfda_does_not_pull_a_persons_distant_looks_together():
    X = np.random.default_rng(0).normal(size=(40, 2)) + np.repeat([[50, 0], [-50, 0]], 20, axis=0)
    within, _ = local_scatters(X @ X.T, np.arange(40) % 2, n_neighbours=6)
    across = np.linalg.pinv(X)[0]  # the coefficients that read the first feature
    assert 0 < across @ within @ across < 40  # Fisher's own scatter would be 40 * 50**2


def test_klfda_refuses_negative_features_only_under_chi_square():
    with pytest.raises(ReidError, match="negative values"):
        KLFDA(kernel="rbf-chi2").fit(*uneven(0))
