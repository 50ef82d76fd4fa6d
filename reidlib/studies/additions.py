"""Our two additions to the papers' models, given to a baseline."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from reidlib.evaluation import Tuned
from reidlib.methods import Euclidean, Matcher, Samples
from reidlib.methods.residual import explained_axes, residual_distances


class WithAdditions(BaseEstimator):
    """A method whose embeddings are scaled to length 1, plus the residual distance.

    Parameters
    ----------
    method : Matcher or Tuned
        Lengths are taken from each side's training mean. A method with a kernel must have `embed`.
    residual : float
        The weight of the residual distance.
    """

    def __init__(self, method: Matcher | Tuned, residual: float = 2.0) -> None:
        self.method = method
        self.residual = residual

    @property
    def video_rows(self) -> str:
        return self.method.video_rows

    def fit(self, probe: Samples, gallery: Samples) -> Self:
        fitted = clone(self.method).fit(probe, gallery)
        self.fitted_ = getattr(fitted, "best_", fitted)
        self.scaler_ = Euclidean().fit(probe, gallery)
        self.explained_ = explained_axes(*self.scaler_.scale(probe, gallery))
        if hasattr(self.fitted_, "embed"):
            self.unit_ = Euclidean().fit(*self.fitted_.embed(probe, gallery))
        return self

    def distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        if hasattr(self.fitted_, "embed"):
            distances = self.unit_.distances(*self.fitted_.embed(probe, gallery))
        else:
            distances = self._from_distances(probe, gallery)
        if self.explained_.size:
            scaled = self.scaler_.scale(probe, gallery)
            distances += self.residual * residual_distances(*scaled, self.explained_)
        return distances

    def _from_distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        """For a linear metric, whose distances to the means give the lengths and the inner products."""
        between = self.fitted_.distances
        a = Samples([self.scaler_.probe_mean_], blocks=probe.blocks)
        b = Samples([self.scaler_.gallery_mean_], blocks=gallery.blocks)
        to_b, from_a = between(probe, b), between(a, gallery)
        products = (to_b + from_a - between(probe, gallery) - between(a, b)) / 2
        return 2 - 2 * products / np.sqrt(np.maximum(to_b * from_a, 1e-300))
