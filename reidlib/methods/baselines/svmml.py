"""SVMML: a locally adaptive decision function (Li et al., CVPR 2013)."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import minimize

from reidlib.methods.base import Matcher, require
from reidlib.methods.limits import require_room
from reidlib.methods.linalg import joint_axes
from reidlib.methods.samples import Samples


class SVMML(Matcher):
    """After PCA, g(x, z) = x^T A x / 2 + z^T A z / 2 - x^T B z + b, by logistic regression on pairs.

    A = B would be a metric. Their difference is a threshold that adapts to where the pair lies.

    The distance between two items is the mean of g over their rows, and may be negative.

    Parameters
    ----------
    n_components : int
        The size of the PCA, whose scores are scaled to a mean squared length of 1.
    prior : float
        A and B start at this multiple of the identity, which is the Euclidean distance.
    ridge : float
        The weight of their squared distance from that start. It makes the minimum unique.
    scaling : {"view", "pooled", "none"}
        See `Matcher`.
    """

    max_rows, pairwise = 4096, True
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {"prior": (10.0, 20.0), "ridge": (1e-5, 3e-5, 1e-4)}

    def __init__(
        self, n_components: int = 100, *, prior: float = 10.0, ridge: float = 3e-5, scaling: str = "view"
    ) -> None:
        self.n_components = n_components
        self.prior = prior
        self.ridge = ridge
        self.scaling = scaling

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        require(self.n_components >= 1, f"n_components must be at least 1, not {self.n_components}")
        require(self.prior >= 0, f"prior must be at least 0, not {self.prior}")
        require(self.ridge > 0, f"ridge must be above 0, not {self.ridge}")
        require_room(len(probe.items), len(gallery.items), copies=9)
        self.centre_, axes = joint_axes(probe, gallery, self.n_components)
        scores = np.vstack([probe.features @ axes, gallery.features @ axes])
        self.axes_ = axes / np.sqrt(scores.var(axis=0).sum())
        matched = probe.row_people[:, None] == gallery.row_people
        loss = PairLoss(self._project(probe), self._project(gallery), matched, self.prior, self.ridge)
        self.A_, self.B_, self.bias_ = loss.minimum()

    def _project(self, side: Samples) -> np.ndarray:
        return side.features @ self.axes_ - self.centre_ @ self.axes_

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        require_room(len(probe.items), len(gallery.items), "pass fewer probes at a time")
        g = decisions(self._project(probe), self._project(gallery), self.A_, self.B_, self.bias_)
        return probe.averager @ g @ gallery.averager.T


def decisions(X: np.ndarray, Z: np.ndarray, A: np.ndarray, B: np.ndarray, b: float) -> np.ndarray:
    """g for every row of X and of Z. It is negative where the two are judged to be one person."""
    own_x, own_z = (np.einsum("ij,ij->i", Y @ A, Y) / 2 for Y in (X, Z))
    return own_x[:, None] + (own_z + b) - X @ B @ Z.T


class PairLoss:
    """The mean of log(1 + e^g) over matches, plus that of log(1 + e^-g) over mismatches, plus the ridge.

    A `point` holds the moves of A, B and b from the start, each times the root of a guess at its curvature.
    That leaves the minimum where it is, and saves steps on the way.
    """

    def __init__(self, X: np.ndarray, Z: np.ndarray, matched: np.ndarray, prior: float, ridge: float) -> None:
        self.X, self.Z, self.signs = X, Z, np.where(matched, 1.0, -1.0)
        self.weights = np.where(matched, 1 / matched.sum(), 1 / (~matched).sum())
        variances = np.vstack([X, Z]).var(axis=0)
        products, identity = np.outer(variances, variances).ravel(), np.eye(len(variances)).ravel()
        self.start = prior * np.r_[identity, identity, -0.75]  # a typical mismatch has g = prior + b
        self.ridges = np.r_[np.full(2 * len(identity), ridge), 0]
        self.units = (self.ridges + 0.01 * np.r_[products, products, 1]) ** -0.5
        self._at = self._bends = np.empty(0)  # the last point, and each pair's second derivative there

    def unpack(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """A, B and b."""
        size = self.X.shape[1]
        A, B = values[:-1].reshape(2, size, size)
        return A, B, values[-1]

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient."""
        moves = point * self.units
        errors = self.signs * decisions(self.X, self.Z, *self.unpack(self.start + moves))
        losses = np.maximum(errors, 0) + np.log1p(np.exp(-abs(errors)))  # quicker than logaddexp
        chances = np.exp(errors - losses)
        self._at, self._bends = point.copy(), self.weights * chances * (1 - chances)
        gradient = self._pull_back(self.signs * self.weights * chances, moves)
        return np.vdot(self.weights, losses) + self.ridges @ moves**2 / 2, gradient

    def hessian_times(self, point: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """How the gradient at `point` changes along `direction`."""
        if not np.array_equal(point, self._at):
            self(point)
        moves = direction * self.units
        return self._pull_back(self._bends * decisions(self.X, self.Z, *self.unpack(moves)), moves)

    def _pull_back(self, slopes: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """From derivatives by each pair's g to those by the point. A and B stay symmetric."""
        X, Z = self.X, self.Z
        by_A = X.T * slopes.sum(axis=1) @ X + Z.T * slopes.sum(axis=0) @ Z
        cross = X.T @ slopes @ Z
        by_values = np.concatenate([by_A.ravel() / 2, (cross + cross.T).ravel() / -2, [slopes.sum()]])
        return (by_values + self.ridges * moves) * self.units

    def minimum(self) -> tuple[np.ndarray, np.ndarray, float]:
        """A, B and b at the minimum. Newton's method ends so near it that rounding leaves no trace."""
        options = {"gtol": 1e-8}
        found = minimize(
            self, 0 * self.start, jac=True, hessp=self.hessian_times, method="trust-ncg", options=options
        )
        return self.unpack(self.start + found.x * self.units)
