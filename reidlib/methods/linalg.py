"""Linear algebra that several methods share. Samples are rows."""

import numpy as np
from scipy.linalg import eigh, lapack, solve_triangular

from reidlib.methods.limits import require_room
from reidlib.methods.samples import Samples
from reidlib.methods.sharing import shared


def squared_norms(X: np.ndarray) -> np.ndarray:
    """The squared length of each row."""
    return np.einsum("ij,ij->i", X, X)


def normalise_rows(X: np.ndarray, length: float = 1.0) -> np.ndarray:
    """Scale each row to `length`, in place. Zero rows stay zero."""
    norms = np.sqrt(squared_norms(X))
    X *= (length / np.where(norms > 0, norms, 1))[:, None]
    return X


def squared_distances(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """|x - y|^2 for every row x of X and y of Y."""
    return np.maximum(squared_norms(X)[:, None] + squared_norms(Y) - 2 * (X @ Y.T), 0)


def mean_distances(probe: Samples, gallery: Samples) -> np.ndarray:
    """The mean of |x - y|^2 over the rows x of a probe item and y of a gallery item. No pair is formed."""
    a, b = (side.averager @ np.hstack([*map(squared_norms, side.batches())]) for side in (probe, gallery))
    return np.maximum(a[:, None] + b - 2 * (probe.means() @ gallery.means().T), 0)


def positive_eigh(K: np.ndarray, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of a symmetric matrix that stand clear of rounding, largest first, with vectors.

    A `count` keeps only so many. It is for semidefinite matrices.
    """
    if count and 8 * count < len(K):
        values, vectors = eigh(K, subset_by_index=(len(K) - count, len(K) - 1))
    else:
        values, vectors = np.linalg.eigh(K)
    keep = np.flatnonzero(values > 1e-10 * abs(values).max())[::-1][:count]
    return values[keep], vectors[:, keep]


def canonical_signs(scores: np.ndarray) -> np.ndarray:
    """A sign for each column that depends neither on LAPACK nor on the order of the rows."""
    return np.where(scores.max(axis=0) + scores.min(axis=0) < 0, -1.0, 1.0)


class Span:
    """Orthonormal coordinates for the space that the rows of X span, along their principal axes.

    Lengths and angles are kept, so a linear method can work on `coordinates` (rows, rank) and `lift` its
    answer. The (dimensions, rank) basis is never formed when there are more dimensions than rows.
    A `count` keeps only the leading axes.
    """

    def __init__(self, X: np.ndarray, count: int | None = None) -> None:
        require_room(min(X.shape), min(X.shape), copies=7)
        self._X = X
        self._wide = X.shape[1] > len(X)
        self.energies, vectors = positive_eigh(X @ X.T if self._wide else X.T @ X, count)
        coordinates = vectors * np.sqrt(self.energies) if self._wide else X @ vectors
        signs = canonical_signs(coordinates)
        self.coordinates = coordinates * signs
        self._axes = self.coordinates / self.energies if self._wide else vectors * signs

    def lift(self, directions: np.ndarray) -> np.ndarray:
        """Turn (rank, k) directions in these coordinates into (dimensions, k) directions in feature space."""
        combined = self._axes @ directions
        return (combined.T @ self._X).T if self._wide else combined


class TriangularSpan:
    """A `Span` on arbitrary axes, by pivoted Cholesky: several times quicker, for wide X of many rows."""

    def __init__(self, X: np.ndarray) -> None:
        require_room(len(X), len(X))
        self._X, gram = X, X @ X.T
        factor, pivots, rank, _ = lapack.dpstrf(gram, tol=1e-10 * gram.diagonal().max(), lower=True)
        factor = np.tril(factor[:, :rank])
        self._rows, self._triangle = pivots[:rank] - 1, factor[:rank]
        self.coordinates = factor[np.argsort(pivots)]

    def lift(self, directions: np.ndarray) -> np.ndarray:
        """Turn (rank, k) directions in these coordinates into (dimensions, k) directions in feature space."""
        combined = np.zeros((len(self._X), directions.shape[1]))
        combined[self._rows] = solve_triangular(self._triangle, directions, lower=True, trans="T")
        return (combined.T @ self._X).T

    def lower(self, directions: np.ndarray, products: np.ndarray) -> np.ndarray:
        """The coordinates of (dimensions, k) directions, given their `products` with the rows of X."""
        return solve_triangular(self._triangle, products[self._rows], lower=True)


class WholeSpace:
    """The features as their own coordinates, for X with more rows than dimensions."""

    def __init__(self, X: np.ndarray) -> None:
        require_room(X.shape[1], X.shape[1])
        self.coordinates = X

    def lift(self, directions: np.ndarray) -> np.ndarray:
        return directions

    def lower(self, directions: np.ndarray, products: np.ndarray) -> np.ndarray:
        return directions


def any_span(X: np.ndarray) -> TriangularSpan | WholeSpace:
    """The cheapest coordinates, for a method that minds neither the axes nor some unused dimensions."""
    return TriangularSpan(X) if X.shape[1] > len(X) else WholeSpace(X)


def principal_axes(X: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """PCA: the mean row, and (dimensions, count) axes. There are fewer if the rows span fewer."""
    centre = X.mean(axis=0)
    span = Span(X - centre, count)
    return centre, span.lift(np.eye(len(span.energies)))


@shared()
def joint_axes(probe: Samples, gallery: Samples, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`principal_axes` of the rows of both sides."""
    return principal_axes(np.vstack([probe.features, gallery.features]), count)
