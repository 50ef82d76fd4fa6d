"""Kernels between the rows of two arrays, and the scaling that the chi-square kernels need.

"linear" is x . y and "chi2" is sum 2 x y / (x + y). Each induces a squared distance d: |x - y|^2, and
sum (x - y)^2 / (x + y). "rbf" and "rbf-chi2" are exp(-d / width) of those two.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from reidlib.errors import choose
from reidlib.jit import compiled
from reidlib.methods.base import Matcher, require, require_samples
from reidlib.methods.cameras import thinned
from reidlib.methods.limits import require_room
from reidlib.methods.linalg import squared_norms
from reidlib.methods.samples import Samples
from reidlib.methods.scaling import scaled
from reidlib.methods.sharing import shared

MAX_ROWS = 2000  # beyond this many training rows, each video stands as its mean


@dataclass(frozen=True)
class Kind:
    histograms: bool  # built on chi-square, so the input must not be negative
    radial: bool  # exp(-d / width)


KERNELS = {
    "linear": Kind(histograms=False, radial=False),
    "rbf": Kind(histograms=False, radial=True),
    "chi2": Kind(histograms=True, radial=False),
    "rbf-chi2": Kind(histograms=True, radial=True),
}


@shared(kept=2)
def training_kernel(kernel: str, X: np.ndarray, width: float | None = None) -> tuple[np.ndarray, float]:
    """The kernel among training rows, and its width: by default the mean d between two different rows."""
    kind = choose("kernel", kernel, KERNELS)
    require(width is None or width > 0, f"width must be above 0, not {width}")
    require_kernel_room(len(X))
    K = _products(kind, X, X)
    if width is None:
        width = 2 * (len(X) * np.trace(K) - K.sum()) / max(1, len(X) * (len(X) - 1))
        require(width > 1e-12 * K.max(), "every training sample is the same; check the feature extraction")
    return (_radial(kind, K, X, X, width) if kind.radial else K), float(width)


@shared(kept=2)
def kernel_matrix(kernel: str, X: np.ndarray, Y: np.ndarray, width: float) -> np.ndarray:
    """k(x, y) for every row x of X and y of Y. Only the two RBF kernels read `width`."""
    kind = choose("kernel", kernel, KERNELS)
    require_room(len(X), len(Y), "pass fewer samples at a time", copies=3)
    K = _products(kind, X, Y)
    return _radial(kind, K, X, Y, width) if kind.radial else K


def require_kernel_room(count: int) -> None:
    """Refuse a training set too large for the matrices that a kernel method holds at its peak."""
    require_room(count, count, "keep fewer images a person, or use xqda", copies=9)


@shared()
def few_rows(probe: Samples, gallery: Samples) -> tuple[Samples, Samples]:
    """The training rows of a kernel method, whose time grows with the cube of their number."""
    if len(probe.items) + len(gallery.items) > MAX_ROWS:
        require_kernel_room(len(probe) + len(gallery))
        probe, gallery = (
            Samples(s.means(), s.item_people, None, s.blocks, None if s.cameras is None else s.item_cameras)
            for s in (probe, gallery)
        )
    return probe, gallery


class KernelMatcher(Matcher):
    """A method with a `kernel` setting. Centring would make histograms negative, so under the chi-square
    kernels any `scaling` but "none" means: give the blocks equal sums, and each row the sum 1.
    """

    kernel: str
    max_rows, pairwise = 4096, True

    def fit(self, probe: Samples, gallery: Samples) -> Self:
        require_samples(probe, gallery)
        probe, gallery = thinned(probe, gallery, self.max_rows)
        with self._budget(probe, gallery):
            return super().fit(*few_rows(probe, gallery))

    def _scaled(self, name: str, side: Samples, mean: np.ndarray, blocks: tuple[int, ...]) -> Samples:
        if not choose("kernel", self.kernel, KERNELS).histograms:
            return super()._scaled(name, side, mean, blocks)
        for rows in side.batches():
            _require_histograms(rows, f"the {name} features")
        return scaled(side, 0 * mean, blocks, "none" if self.scaling == "none" else "sum")


def _require_histograms(X: np.ndarray, what: str) -> None:
    require(
        X.min() >= 0,
        f"the chi-square kernels need histograms, but {what} have negative values; use kernel='rbf'",
    )


def _products(kind: Kind, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    symmetric = X is Y
    X = np.ascontiguousarray(X, dtype=float)
    Y = X if symmetric else np.ascontiguousarray(Y, dtype=float)
    require(X.shape[1] == Y.shape[1], f"cannot compare rows of {X.shape[1]} and {Y.shape[1]} features")
    if not kind.histograms:
        return X @ Y.T
    for side in (X, Y):
        _require_histograms(side, "these features")
    return _chi2(X, Y, symmetric)


def _radial(kind: Kind, K: np.ndarray, X: np.ndarray, Y: np.ndarray, width: float) -> np.ndarray:
    """exp(-d / width), in place, where d = k(x, x) + k(y, y) - 2 k(x, y)."""
    a, b = (np.asarray(side, dtype=float) for side in (X, Y))
    K *= 2
    K -= (a.sum(axis=1) if kind.histograms else squared_norms(a))[:, None]
    K -= b.sum(axis=1) if kind.histograms else squared_norms(b)
    K /= width
    return np.exp(np.minimum(K, 0, out=K), out=K)


@compiled(fastmath={"reassoc", "contract"}, error_model="numpy")
def _chi2(X: np.ndarray, Y: np.ndarray, symmetric: bool) -> np.ndarray:
    K = np.empty((len(X), len(Y)))
    for start in range(0, len(X), 16):  # a block of X stays in the cache while Y streams past
        for j in range(start if symmetric else 0, len(Y)):
            y = Y[j]
            for i in range(start, min(start + 16, len(X))):
                x, total = X[i], 0.0
                for k in range(len(x)):
                    total += x[k] * y[k] / (x[k] + y[k] + 1e-300)
                K[i, j] = 2 * total
                if symmetric:
                    K[j, i] = 2 * total
    return K
