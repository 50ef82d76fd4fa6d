"""A scikit-learn transformer or pipeline, as a method."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from reidlib.errors import ReidError
from reidlib.methods.base import Matcher
from reidlib.methods.linalg import mean_distances
from reidlib.methods.samples import Samples


class Transformed(Matcher):
    """Squared distances between a transformer's outputs.

    `evaluate`, `Tuned` and `module:Name` wrap a transformer themselves.

    Parameters
    ----------
    transformer : estimator
        It is fitted on the rows of both sides, with their people as the classes. A `random_state` of None is
        taken as 0.
    scaling : {"view", "pooled", "none"}
        What happens to the rows first. See `Matcher`.
    """

    pairwise = True

    def __init__(self, transformer: Any = None, scaling: str = "view") -> None:
        self.transformer = transformer
        self.scaling = scaling

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        classes = np.unique(np.r_[probe.row_people, gallery.row_people], return_inverse=True)[1]
        unseeded = [
            name
            for name, value in self.transformer.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        seeded = clone(self.transformer).set_params(**dict.fromkeys(unseeded, 0))
        try:
            self.transformer_ = seeded.fit(np.vstack([probe.features, gallery.features]), classes)
        except (ValueError, TypeError) as error:  # how scikit-learn refuses a setting
            raise ReidError(f"{type(self.transformer).__name__} cannot be fitted: {error}") from error

    def _common_space(self, probe: Samples, gallery: Samples) -> tuple[Samples, Samples]:
        def transform(side: Samples) -> Samples:
            parts = map(self.transformer_.transform, side.batches())
            return side.with_features(
                np.vstack([p.toarray() if sparse.issparse(p) else np.asarray(p) for p in parts])
            )

        return transform(probe), transform(gallery)

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        return mean_distances(*self._common_space(probe, gallery))


def as_method(given: Any) -> Any:
    """A method as it is, or a transformer wrapped as one."""
    if isinstance(given, type):
        raise ReidError(f"{given.__name__} is a class; give an instance, such as {given.__name__}()")
    if all(hasattr(given, name) for name in ("fit", "distances", "video_rows")):
        return given
    if all(hasattr(given, name) for name in ("fit", "transform", "get_params")):
        return Transformed(given)
    raise ReidError(
        f"a {type(given).__name__} is not a method; give a Matcher, "
        "or a scikit-learn transformer or pipeline. "
        "A function that embeds pictures is a descriptor"
    )
