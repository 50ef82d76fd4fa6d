"""What the point-to-set methods share: an image is a point, and a video is the set of its frames."""

from typing import ClassVar

import numpy as np

from reidlib.methods.base import Matcher, require
from reidlib.methods.linalg import normalise_rows, principal_axes
from reidlib.methods.samples import Samples
from reidlib.methods.sharing import shared


class PointToSet(Matcher):
    """Reduces both sides by one PCA. It is fitted on each item's mean, so long videos cost it nothing."""

    video_rows: ClassVar[str] = "frames"
    max_rows, pairwise = 4096, True
    n_components: int

    def _fit_reduction(self, probe: Samples, gallery: Samples) -> None:
        require(self.n_components >= 1, f"n_components must be at least 1, not {self.n_components}")
        self.centre_, self.axes_ = _axes(probe, gallery, self.n_components)

    def _reduce(self, probe: Samples, gallery: Samples) -> tuple[np.ndarray, list[np.ndarray]]:
        """The probe's rows, and the rows of each gallery item, all reduced and of length 1."""
        X, Y = (_reduced(side, self.centre_, self.axes_) for side in (probe, gallery))
        return X, np.split(Y[np.argsort(gallery.items, kind="stable")], np.cumsum(gallery.sizes)[:-1])


@shared()
def _axes(probe: Samples, gallery: Samples, count: int) -> tuple[np.ndarray, np.ndarray]:
    return principal_axes(np.vstack([probe.means(), gallery.means()]), count)


@shared(kept=4)
def _reduced(side: Samples, centre: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return normalise_rows(np.vstack([rows @ axes for rows in side.batches()]) - centre @ axes)
