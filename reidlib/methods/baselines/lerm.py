"""LERM: learning a Euclidean-to-Riemannian metric (Huang et al., CVPR 2014).

This is a reconstruction, since no authors' release was to be had. docs/methods.md lists what is uncertain.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import eigh

from reidlib.methods.base import require
from reidlib.methods.baselines.sets import PointToSet
from reidlib.methods.limits import require_room
from reidlib.methods.linalg import normalise_rows, squared_distances
from reidlib.methods.samples import Samples

BETAS = 0.01, 0.09  # the weights of the neighbour graphs of points and of sets
NEIGHBOURS = 1, 5  # of the same person, and of other people
LAMBDA_2 = 1.0  # the weight of the projections' size; above 2 beta, each step has a minimum


class LERM(PointToSet):
    """Maps images (points) and videos (positive definite matrices) through kernels into one Euclidean space.

    Parameters
    ----------
    n_components : int
        The size of the PCA in which a video's frames are modelled.
    floor : float
        Added to the eigenvalues of a video's matrix, as a share of their sum.
    ridge : float
        On the two projections, in units of the mean variance of the standardised kernel columns.
    n_iter : int
        The number of alternations between the two projections.
    scaling : {"view", "pooled", "none"}
        See `Matcher`.
    """

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {"floor": (0.003, 0.01, 0.1), "ridge": (0.001, 0.01)}

    def __init__(
        self,
        n_components: int = 100,
        *,
        floor: float = 0.01,
        ridge: float = 0.001,
        n_iter: int = 3,
        scaling: str = "view",
    ) -> None:
        self.n_components = n_components
        self.floor = floor
        self.ridge = ridge
        self.n_iter = n_iter
        self.scaling = scaling

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        require(min(self.floor, self.ridge) > 0, "floor and ridge must be above 0")
        require(self.n_iter >= 0, f"n_iter must be at least 0, not {self.n_iter}")
        samples = len(probe.items) + len(gallery)
        require_room(samples, samples, copies=10)
        self._fit_reduction(probe, gallery)
        self.points_, self.sets_ = self._model(probe, gallery)
        self.widths_ = np.array([np.sqrt(apart(Z)).mean() or 1 for Z in (self.points_, self.sets_)])
        K_x, K_y = self._kernels(self.points_, self.sets_)
        self.point_centre_, self.set_centre_ = K_x.mean(axis=0), K_y.mean(axis=0)
        spreads = [np.maximum(K.std(axis=0), 1e-6) for K in (K_x, K_y)]
        X, Y = (K_x - self.point_centre_) / spreads[0], (K_y - self.set_centre_) / spreads[1]
        people = probe.row_people, gallery.item_people
        within, between = scatters(X, Y, (K_x, K_y), people)
        W = self._projections(X, Y, within, between, len(np.intersect1d(*people)) - 1)
        self.point_map_, self.set_map_ = (w / spread[:, None] for w, spread in zip(W, spreads, strict=True))

    def _projections(
        self, X: np.ndarray, Y: np.ndarray, within: np.ndarray, between: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Start from the directions of largest between/within ratio, then solve for each side in turn."""
        x, y = slice(len(X)), slice(len(X), None)
        ridge = self.ridge * np.eye(len(within))
        W = eigh(between, within + ridge)[1][:, -count:]
        A = within - between
        for own, other, Z in [(x, y, X), (y, x, Y)] * self.n_iter:
            size = LAMBDA_2 * (Z.T @ Z + len(Z) * ridge[own, own])
            W[own] = np.linalg.solve(A[own, own] + size, -A[own, other] @ W[other])
        return W[x], W[y]

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        K_x, K_y = self._kernels(*self._model(probe, gallery))
        X, Y = (K_x - self.point_centre_) @ self.point_map_, (K_y - self.set_centre_) @ self.set_map_
        return probe.averager @ squared_distances(normalise_rows(X), normalise_rows(Y))

    def _model(self, probe: Samples, gallery: Samples) -> tuple[np.ndarray, np.ndarray]:
        require_room(len(gallery), self.axes_.shape[1] ** 2 // 2, "lower n_components")
        points, sets = self._reduce(probe, gallery)
        return points, np.array([log_gaussian(S, self.floor) for S in sets])

    def _kernels(self, points: np.ndarray, sets: np.ndarray) -> list[np.ndarray]:
        squares = squared_distances(points, self.points_), squared_distances(sets, self.sets_)
        return [np.exp(-D / (2 * width**2)) for D, width in zip(squares, self.widths_, strict=True)]


def apart(Z: np.ndarray) -> np.ndarray:
    """The squared distances between different rows."""
    return squared_distances(Z, Z)[np.triu_indices(len(Z), 1)]


def log_gaussian(S: np.ndarray, floor: float) -> np.ndarray:
    """A row for log [[C + m m^T, m], [m^T, 1]], with m and C the mean and covariance of the rows of S.

    The distance between two such rows is the log-Euclidean distance between the matrices.
    """
    S = np.c_[S, np.ones(len(S))]
    values, vectors = np.linalg.eigh(S.T @ S / len(S))
    log = vectors * np.log(np.maximum(values, 0) + floor * values.sum()) @ vectors.T
    return np.r_[log.diagonal(), np.sqrt(2) * log[~np.tri(len(log), dtype=bool)]]


def scatters(
    X: np.ndarray, Y: np.ndarray, kernels: Sequence[np.ndarray], people: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """M^W and M^B. In [W_x; W_y], each is the mean squared distance of its pairs, plus the graphs' terms."""
    matched, result = people[0][:, None] == people[1], []
    for same, count in zip((True, False), NEIGHBOURS, strict=True):
        U = (matched == same) / np.sum(matched == same)
        R_x, R_y = (
            np.diag(U.sum(axis=axis)) + 2 * beta / len(K) * laplacian(K, (ids[:, None] == ids) == same, count)
            for axis, beta, K, ids in zip((1, 0), BETAS, kernels, people, strict=True)
        )
        cross = -X.T @ U @ Y
        result.append(np.block([[X.T @ R_x @ X, cross], [cross.T, Y.T @ R_y @ Y]]))
    return result


def laplacian(K: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    """Of the graph that joins each sample to its `count` nearest allowed others, with weights K."""
    weights = np.where(allowed & ~np.eye(len(K), dtype=bool), K, 0)
    weights[weights < np.sort(weights, axis=1)[:, -count:][:, :1]] = 0
    weights = np.maximum(weights, weights.T)
    return np.diag(weights.sum(axis=1)) - weights
