"""The baseline that learns nothing but each camera's mean."""

import numpy as np

from reidlib.methods.base import Matcher
from reidlib.methods.linalg import mean_distances
from reidlib.methods.samples import Samples


class Euclidean(Matcher):
    """Squared distance between centred, unit-length descriptors, averaged over a video's rows.

    Parameters
    ----------
    scaling : {"view", "pooled", "none"}
        See `Matcher`.
    """

    row_copies, needs_training, pairwise = 2, False, True

    def __init__(self, *, scaling: str = "view") -> None:
        self.scaling = scaling

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        """The base class has already taken the means."""

    def _common_space(self, probe: Samples, gallery: Samples) -> tuple[Samples, Samples]:
        return probe, gallery

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        return mean_distances(probe, gallery)
