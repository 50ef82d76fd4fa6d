import numpy as np
import pytest

from reidlib.methods import PHDL, Samples
from reidlib.methods.linalg import Span, TriangularSpan, normalise_rows
from reidlib.methods.residual import RIDGE, explained_axes


def views(seed, n=20, d=200):
    rng = np.random.default_rng(seed)
    looks = rng.normal(size=(n, d))
    return [Samples(looks + 0.5 * rng.normal(size=(n, d)), np.arange(n)) for _ in range(2)]


def test_the_axes_give_the_ridge_fit():
    probe, gallery = views(0)
    U, T = explained_axes(probe, gallery), normalise_rows(np.vstack([probe.features, gallery.features]))
    np.testing.assert_allclose(U @ U.T, T.T @ np.linalg.solve(T @ T.T + RIDGE * np.eye(40), T), atol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_unrelated_descriptors_of_equal_width_are_not_compared(seed):
    probe, gallery = views(seed)
    gallery = gallery.with_features(np.random.default_rng(seed).permutation(gallery.features, axis=1))
    both = (PHDL(10, residual=weight).fit(probe, gallery).distances(probe, gallery) for weight in (0.0, 2.0))
    np.testing.assert_array_equal(*both)


def test_a_video_may_have_further_descriptors():
    probe, gallery = views(1)
    longer = gallery.with_features(np.hstack([gallery.features, gallery.features[::-1, :7]]), (200, 7))
    np.testing.assert_allclose(explained_axes(probe, longer), explained_axes(probe, gallery))


@pytest.mark.parametrize("kind", [Span, TriangularSpan])
def test_coordinates_keep_angles_and_lift_back(kind):
    X = np.random.default_rng(0).normal(size=(8, 30))[[0, 1, 2, 2, 3, 4, 0, 5]]
    span = kind(X)
    assert span.coordinates.shape == (8, 6)
    np.testing.assert_allclose(span.coordinates @ span.coordinates.T, X @ X.T, atol=1e-10)
    np.testing.assert_allclose(span.lift(span.coordinates.T), X.T, atol=1e-10)
