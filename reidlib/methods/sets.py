"""What the point-to-set methods share: an image is a point, and a video is the set of its frames."""

from typing import ClassVar

import numpy as np

from reidlib.methods.base import Matcher, require
from reidlib.methods.linalg import normalise_rows, principal_axes
from reidlib.methods.samples import Samples


class PointToSet(Matcher):
    """Reduces both sides by one PCA. It is fitted on each item's mean, so long videos cost it nothing."""

    video_rows: ClassVar[str] = "frames"
    n_components: int

    def _fit_reduction(self, probe: Samples, gallery: Samples) -> None:
        require(self.n_components >= 1, f"n_components must be at least 1, not {self.n_components}")
        means = np.vstack([probe.means(), gallery.means()])
        self.centre_, self.axes_ = principal_axes(means, self.n_components)

    def _reduce(self, probe: Samples, gallery: Samples) -> tuple[np.ndarray, list[np.ndarray]]:
        """The probe's rows, and the rows of each gallery item, all reduced and of length 1."""
        X, Y = (normalise_rows(s.features @ self.axes_ - self.centre_ @ self.axes_) for s in (probe, gallery))
        return X, np.split(Y[np.argsort(gallery.items, kind="stable")], np.cumsum(gallery.sizes)[:-1])
