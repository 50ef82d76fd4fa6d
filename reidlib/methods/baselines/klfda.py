"""kLFDA: kernel local Fisher discriminant analysis (Xiong et al., ECCV 2014)."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import eigh

from reidlib.methods.base import require
from reidlib.methods.kernels import KernelMatcher, kernel_matrix, training_kernel
from reidlib.methods.linalg import mean_distances
from reidlib.methods.samples import Samples
from reidlib.methods.sharing import shared


class KLFDA(KernelMatcher):
    """One kernel projection for both cameras, which pulls a person's nearby samples together.

    Each direction has a within-person scatter of 1. Items are compared by the mean over their rows.

    Parameters
    ----------
    n_components : int
        The most directions to keep.
    kernel, width : str and float or None
        See `reidlib.methods.kernels`. None takes the width from the training samples.
    shrinkage : float
        How far the within-person scatter is moved towards a multiple of the identity.
    n_neighbours : int
        A sample's local scale is the distance to this neighbour.
    scaling : {"view", "pooled", "none"}
        See `Matcher`.
    """

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {"n_components": (40, 100), "shrinkage": (0.001, 0.01, 0.1)}

    def __init__(
        self,
        n_components: int = 100,
        *,
        kernel: str = "rbf",
        width: float | None = None,
        shrinkage: float = 0.01,
        n_neighbours: int = 6,
        scaling: str = "view",
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.width = width
        self.shrinkage = shrinkage
        self.n_neighbours = n_neighbours
        self.scaling = scaling

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        require(self.n_components >= 1, f"n_components must be at least 1, not {self.n_components}")
        require(self.n_neighbours >= 1, f"n_neighbours must be at least 1, not {self.n_neighbours}")
        require(0 < self.shrinkage <= 1, f"shrinkage must be above 0 and at most 1, not {self.shrinkage}")
        found = _scatters(probe, gallery, self.kernel, self.width, self.n_neighbours)
        self.samples_, self.width_, within, between = found
        n = len(within)
        size = max(np.trace(within), 1e-6 * np.trace(between)) / n  # a person's samples may all be equal
        within = (1 - self.shrinkage) * within + self.shrinkage * size * np.eye(n)
        values, vectors = eigh(between, within, subset_by_index=(max(0, n - self.n_components), n - 1))
        self.eigenvalues_, self.directions_ = values[::-1], vectors[:, ::-1].copy()

    def embed(self, probe: Samples, gallery: Samples) -> tuple[Samples, Samples]:
        """Both sides in the learned space."""
        probe, gallery = self.scale(probe, gallery)
        return self._embed(probe), self._embed(gallery)

    def _common_space(self, probe: Samples, gallery: Samples) -> tuple[Samples, Samples]:
        return self._embed(probe), self._embed(gallery)

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        return mean_distances(*self._common_space(probe, gallery))

    def _embed(self, side: Samples) -> Samples:
        K = kernel_matrix(self.kernel, side.features, self.samples_, self.width_)
        return side.with_features(K @ self.directions_)


@shared()
def _scatters(
    probe: Samples, gallery: Samples, kernel: str, width: float | None, n_neighbours: int
) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
    """The training rows, the kernel's width, and `local_scatters`."""
    rows, people = np.vstack([probe.features, gallery.features]), np.r_[probe.row_people, gallery.row_people]
    K, width = training_kernel(kernel, rows, width)
    return rows, width, *local_scatters(K, people, n_neighbours)


def local_scatters(K: np.ndarray, people: np.ndarray, n_neighbours: int) -> tuple[np.ndarray, np.ndarray]:
    """The within- and between-person scatters of the rows of K, where distant pairs count less."""
    n, same = len(K), people[:, None] == people
    squares = np.maximum(K.diagonal()[:, None] + K.diagonal() - 2 * K, 0)
    k = min(n_neighbours, n - 1)
    scales = np.sqrt(np.partition(squares, k, axis=1)[:, k] + 1e-12 * squares.max())
    affinity = np.exp(-squares / np.outer(scales, scales))
    within = same * affinity / same.sum(axis=1)
    between = np.where(same, affinity, 1) / n - within
    S_w, S_b = (K @ (np.diag(W.sum(axis=1)) - W) @ K for W in (within, between))
    return S_w, S_b
