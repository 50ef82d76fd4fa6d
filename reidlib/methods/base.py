"""The contract that every method keeps."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from reidlib.errors import ReidError, choose
from reidlib.methods.limits import require_usable
from reidlib.methods.room import budget, require_room
from reidlib.methods.samples import Samples
from reidlib.methods.scaling import anonymous, mean_row, scaled
from reidlib.settings import check_settings

Grid = Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]]  # as scikit-learn's ParameterGrid
UNSTABLE = "bring its settings, such as scaling and ridge, nearer to their defaults"


class Matcher(BaseEstimator, ABC):
    """`fit(probe, gallery)` on training people, then `distances(probe, gallery)` on anyone.

    A subclass takes its settings in the constructor, writes `_fit` and `_distances`, and keeps what it learns
    in attributes that end in `_`, each an array, a number or a string. Both methods receive float64 features
    that have been checked, and scaled as the `scaling` setting says:

    "view": subtract each side's own training mean, then give the blocks equal lengths and each row length 1.
    "pooled": the same, with one mean for both sides.
    "none": leave the features as they are.
    """

    heterogeneous: ClassVar[bool] = False  # whether the two sides may have different descriptors
    video_rows: ClassVar[str] = "cycles"  # the rows of a video: "cycles", "frames", "sample" or "whole"
    default_features: ClassVar[str] = "whos"  # the descriptors it gets when none are named
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    grid: ClassVar[Grid] = {}  # what cross-validation tries; the defaults are among it
    row_copies: ClassVar[int] = 4  # the float64 copies of its rows that it holds at its peak
    scaling: str = "view"

    @classmethod
    def preset(cls, name: str, **settings: Any) -> Self:
        """The method with a named group of settings, such as a paper's; keywords override them."""
        if not cls.presets:
            raise ReidError(f"{cls.__name__} has no presets; leave out preset={name}")
        return cls(**{**choose("preset", name, cls.presets), **settings})

    def fit(self, probe: Samples, gallery: Samples) -> Self:
        """Learn from the two cameras' samples of the training people."""
        check_settings(type(self).__init__, self.get_params(deep=False))
        require_samples(probe, gallery)
        shared = len(set(probe.item_people.tolist()) & set(gallery.item_people.tolist()))
        if shared < 2:
            raise ReidError(f"training needs at least 2 people seen on both sides, and there are {shared}")
        if not self.heterogeneous and probe.blocks != gallery.blocks:
            raise ReidError(
                f"{type(self).__name__} needs the same descriptor on both sides, but the probe has "
                f"{sum(probe.blocks)} features and the gallery {sum(gallery.blocks)}; use one, or use PHDL"
            )
        for name, side in (("probe", probe), ("gallery", gallery)):
            if _all_equal(side):
                raise ReidError(f"every training {name} sample is the same; check the feature extraction")
        self.probe_blocks_, self.gallery_blocks_ = np.array(probe.blocks), np.array(gallery.blocks)
        self.probe_mean_, self.gallery_mean_ = self._means(probe, gallery)
        try:
            with self._budget(probe, gallery):
                self._fit(*self.scale(probe, gallery))
        except BaseException as error:
            del self.probe_mean_  # half a fit must not pass for a model, or mix with an earlier one
            if isinstance(error, np.linalg.LinAlgError):
                raise ReidError(f"{type(self).__name__} met a singular matrix; {UNSTABLE}") from error
            raise
        return self

    def distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        """A (probe items, gallery items) matrix; smaller means more alike. Person ids are never read."""
        if not hasattr(self, "probe_mean_"):
            raise ReidError(f"this {type(self).__name__} has not been fitted; call fit(probe, gallery) first")
        require_samples(probe, gallery)
        with self._budget(probe, gallery):
            require_room(len(probe), len(gallery), "pass fewer probes at a time")
            distances = self._distances(*self.scale(anonymous(probe), anonymous(gallery)))
        require(np.isfinite(distances).all(), f"{type(self).__name__}'s distances overflowed; {UNSTABLE}")
        return distances

    def scale(self, probe: Samples, gallery: Samples) -> tuple[Samples, Samples]:
        """Both sides as the method sees them."""
        return (
            self._scale("probe", probe, self.probe_mean_, self.probe_blocks_),
            self._scale("gallery", gallery, self.gallery_mean_, self.gallery_blocks_),
        )

    def _budget(self, *sides: Samples) -> AbstractContextManager[None]:
        return budget(self.row_copies * sum(side.rows_held * side.width for side in sides))

    def _means(self, probe: Samples, gallery: Samples) -> tuple[np.ndarray, np.ndarray]:
        choose("scaling", self.scaling, dict.fromkeys(("view", "pooled", "none")))
        a, b = mean_row(probe), mean_row(gallery)
        if self.scaling == "pooled":
            require(a.shape == b.shape, "scaling='pooled' needs the same descriptor on both sides")
            a = b = (a + b) / 2
        return (0 * a, 0 * b) if self.scaling == "none" else (a, b)

    def _scale(self, name: str, side: Samples, mean: np.ndarray, blocks: np.ndarray) -> Samples:
        if side.width != len(mean):
            raise ReidError(
                f"the {name} has {side.width} features but the model was fitted on {len(mean)}; "
                "use the same descriptors for both"
            )
        return self._scaled(name, side, mean, tuple(blocks.tolist()))

    def _scaled(self, name: str, side: Samples, mean: np.ndarray, blocks: tuple[int, ...]) -> Samples:
        return scaled(side, mean, blocks, "none" if self.scaling == "none" else "length")

    @abstractmethod
    def _fit(self, probe: Samples, gallery: Samples) -> None: ...

    @abstractmethod
    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray: ...


def require(condition: object, message: str) -> None:
    """Refuse a setting unless `condition` holds."""
    if not condition:
        raise ReidError(message)


def require_samples(probe: Samples, gallery: Samples) -> None:
    """Refuse bare arrays, and features that no method can use."""
    for name, side in (("probe", probe), ("gallery", gallery)):
        require(isinstance(side, Samples), f"the {name} must be Samples(features, people), not a bare array")
        require_usable(name, side)


def _all_equal(side: Samples) -> bool:
    first = next(side.batches())[0]
    return all((X[-1] == first).all() and (first == X).all() for X in side.batches())
