"""KISSME: a metric from a likelihood ratio of pair differences (Köstinger et al., CVPR 2012)."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from reidlib.methods.base import Matcher, require
from reidlib.methods.baselines.pairs import metric_distances, pair_scatters, project
from reidlib.methods.linalg import joint_axes, positive_eigh
from reidlib.methods.samples import Samples


class KISSME(Matcher):
    """After PCA, M = inv(S1) - inv(S0), for the scatters of matched and of mismatched differences.

    Parameters
    ----------
    n_components : int
        The size of the PCA.
    ridge : float
        Added to both scatters, in units of the mean eigenvalue of S0. The release has none, and so needs many
        more matched pairs than components.
    psd : bool
        Raise the eigenvalues of M that are not positive, so that no distance is negative.
    scaling : {"view", "pooled", "none"}
        See `Matcher`.
    """

    max_rows, pairwise = 8192, True
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {"n_components": (100, 200), "ridge": (0.03, 0.1, 0.3)}

    def __init__(
        self, n_components: int = 200, *, ridge: float = 0.1, psd: bool = True, scaling: str = "view"
    ) -> None:
        self.n_components = n_components
        self.ridge = ridge
        self.psd = psd
        self.scaling = scaling

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        require(self.n_components >= 1, f"n_components must be at least 1, not {self.n_components}")
        require(self.ridge >= 0, f"ridge must be at least 0, not {self.ridge}")
        _, self.axes_ = joint_axes(probe, gallery, self.n_components)
        S1, S0 = pair_scatters(*(side.with_features(side.features @ self.axes_) for side in (probe, gallery)))
        ridge = self.ridge * S0.diagonal().mean() * np.eye(len(S0))
        self.metric_ = kiss_metric(S1 + ridge, S0 + ridge, self.psd)

    def _common_space(self, probe: Samples, gallery: Samples) -> tuple[Samples, Samples, np.ndarray]:
        return project(probe, self.axes_), project(gallery, self.axes_), self.metric_

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        return metric_distances(probe, gallery, self.axes_, self.metric_)


def kiss_metric(S1: np.ndarray, S0: np.ndarray, psd: bool) -> np.ndarray:
    """M for which d^T M d is twice the log odds that the difference d is a mismatch, up to a constant."""
    require(
        all(len(positive_eigh(S)[0]) == len(S) for S in (S1, S0)),
        f"the training pairs span fewer than {len(S1)} dimensions; lower n_components or raise ridge",
    )
    M = np.linalg.inv(S1) - np.linalg.inv(S0)
    if not psd:
        return M
    values, vectors = np.linalg.eigh(M)
    return vectors * np.where(values > 1e-10, values, 1e-6) @ vectors.T
