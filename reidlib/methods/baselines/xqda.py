"""XQDA: cross-view quadratic discriminant analysis (Liao et al., CVPR 2015)."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from reidlib.methods.base import Matcher, require
from reidlib.methods.baselines.pairs import metric_distances, pair_scatters, project
from reidlib.methods.linalg import TriangularSpan, WholeSpace, any_span
from reidlib.methods.samples import Samples
from reidlib.methods.sharing import shared


class XQDA(Matcher):
    """KISSME's metric, in the subspace where mismatched pairs differ more than matched ones.

    `XQDA.preset("published")` pools for videos too.

    Parameters
    ----------
    ridge : float
        Added to the matched scatter. As in the release, it is meant for blocks of length 1 each.
    scaling : str
        "auto" is "pooled" between single pictures, as in the GOG release, and "view" for videos.
    """

    max_rows, pairwise = 8192, True
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"published": {"ridge": 0.001, "scaling": "pooled"}}
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {
        "ridge": (0.0003, 0.001, 0.003),
        "scaling": ("auto", "pooled"),
    }

    def __init__(self, *, ridge: float = 0.001, scaling: str = "auto") -> None:
        self.ridge = ridge
        self.scaling = scaling

    def _centring(self, probe: Samples, gallery: Samples) -> str:
        videos = max(probe.sizes.max(), gallery.sizes.max()) > 1
        return self.scaling if self.scaling != "auto" else "view" if videos else "pooled"

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        require(self.ridge > 0, f"ridge must be above 0, not {self.ridge}")
        span, S_I, S_E = _scatters(probe, gallery)
        S_I = S_I + np.eye(len(S_I)) * self.ridge / (1 if self.scaling == "none" else len(probe.blocks))
        W = discriminant_directions(S_I, S_E)
        self.metric_ = np.linalg.inv(W.T @ S_I @ W) - np.linalg.inv(W.T @ S_E @ W)
        self.axes_ = span.lift(W)

    def _common_space(self, probe: Samples, gallery: Samples) -> tuple[Samples, Samples, np.ndarray]:
        return project(probe, self.axes_), project(gallery, self.axes_), self.metric_

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        return metric_distances(probe, gallery, self.axes_, self.metric_)


@shared()
def _scatters(probe: Samples, gallery: Samples) -> tuple[TriangularSpan | WholeSpace, np.ndarray, np.ndarray]:
    """Coordinates, and in them the scatters of matched and of mismatched differences."""
    span = any_span(np.vstack([probe.features, gallery.features]))
    X, Z = np.split(span.coordinates, [len(probe.features)])
    return span, *pair_scatters(probe.with_features(X), gallery.with_features(Z))


def discriminant_directions(S_I: np.ndarray, S_E: np.ndarray) -> np.ndarray:
    """The left singular vectors of inv(S_I) S_E whose values exceed 1, and at least the first.

    The paper says eigenvectors; this is what its release computes.
    """
    ratio = np.linalg.solve(S_I, S_E)
    squares, vectors = np.linalg.eigh(ratio @ ratio.T)
    return np.ascontiguousarray(vectors[:, -max(1, int(np.sum(squares > 1))) :])
