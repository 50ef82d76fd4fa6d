"""PSDML: point-to-set distance metric learning (Zhu et al., ICCV 2013)."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.svm import SVC

from reidlib.methods.base import require
from reidlib.methods.baselines.pairs import mismatches_in_order
from reidlib.methods.baselines.sets import PointToSet
from reidlib.methods.limits import require_room
from reidlib.methods.linalg import squared_norms
from reidlib.methods.samples import Samples


class PSDML(PointToSet):
    """r^T M r, where r is what a video's frames leave unexplained of an image, and an SVM learns M.

    Parameters
    ----------
    n_components : int
        The size of the PCA.
    ridge : float
        Of the regression of an image on a video's frames.
    n_negatives : int
        The nearest wrong videos that each training image is paired with.
    C : float
        The SVM's cost of a violation.
    scaling : {"view", "pooled", "none"}
        See `Matcher`.
    """

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {"ridge": (0.03, 0.3), "C": (0.1, 1.0, 10.0)}

    def __init__(
        self,
        n_components: int = 150,
        *,
        ridge: float = 0.3,
        n_negatives: int = 20,
        C: float = 1.0,
        scaling: str = "view",
    ) -> None:
        self.n_components = n_components
        self.ridge = ridge
        self.n_negatives = n_negatives
        self.C = C
        self.scaling = scaling

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        require(min(self.ridge, self.n_negatives, self.C) > 0, "ridge, n_negatives and C must be above 0")
        require_room(len(probe.items), len(gallery))
        matched = probe.row_people[:, None] == gallery.item_people
        pairs = matched.sum() + len(matched) * min(self.n_negatives, (~matched).sum(axis=1).min())
        require_room(
            pairs,
            min(self.n_components, probe.width),
            "lower n_negatives, or keep fewer probe images",
        )
        self._fit_reduction(probe, gallery)
        X, sets = self._reduce(probe, gallery)
        lengths = np.column_stack([squared_norms(set_residuals(X, S, self.ridge)) for S in sets])
        paired = matched.copy()
        np.put_along_axis(paired, mismatches_in_order(lengths, matched)[:, : self.n_negatives], True, axis=1)
        R = np.vstack([set_residuals(X[rows], S, self.ridge) for rows, S in zip(paired.T, sets, strict=True)])
        values, vectors = np.linalg.eigh(svm_metric(R, ~matched.T[paired.T], self.C)[0])
        self.metric_ = vectors * np.maximum(values, 0) @ vectors.T

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        X, sets = self._reduce(probe, gallery)
        residuals = (set_residuals(X, S, self.ridge) for S in sets)
        return probe.averager @ np.column_stack([np.sum(R @ self.metric_ * R, axis=1) for R in residuals])


def set_residuals(X: np.ndarray, S: np.ndarray, ridge: float) -> np.ndarray:
    """Each row of X, less its nearest point on the affine hull of the rows of S.

    The ridge draws that point towards their mean. It applies to their covariance, so length earns nothing.
    """
    centre = S.mean(axis=0)
    X, S = X - centre, (S - centre) / np.sqrt(len(S))
    if len(S) > S.shape[1]:
        S = np.asarray(np.linalg.qr(S, mode="r"))  # the same regression from fewer rows
    return X - X @ S.T @ np.linalg.inv(S @ S.T + ridge * np.eye(len(S))) @ S


def svm_metric(R: np.ndarray, mismatched: np.ndarray, C: float) -> tuple[np.ndarray, float]:
    """M and b of the widest margin: r^T M r + b is at least 1 for a mismatch, and at most -1 for a match.

    Matches weigh as much in all as mismatches. Otherwise the answer on hard data is M = 0: "never a match".
    """
    svm = SVC(C=C, kernel="poly", degree=2, gamma=1, class_weight="balanced", tol=1e-8, max_iter=200 * len(R))
    svm.fit(R, mismatched)  # the kernel (r . s)^2, of which only the rows in use are formed
    support = R[svm.support_]
    return support.T * svm.dual_coef_ @ support, svm.intercept_[0]
