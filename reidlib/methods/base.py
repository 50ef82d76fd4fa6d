"""The contract that every method keeps."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from reidlib.errors import ReidError, choose
from reidlib.methods.cameras import camera_means, camera_numbers, several_cameras, thinned
from reidlib.methods.joint import Joint, between_points
from reidlib.methods.limits import budget, require_room, require_usable
from reidlib.methods.samples import Samples
from reidlib.methods.scaling import anonymous, mean_row, scaled
from reidlib.settings import check_settings

Grid = Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]]  # as scikit-learn's ParameterGrid
SCALINGS = dict.fromkeys(("view", "pooled", "none"))
PART = 2**27  # numbers; a larger gallery is matched a part at a time
UNSTABLE = "bring its settings, such as scaling and ridge, nearer to their defaults"


class Matcher(BaseEstimator, ABC):
    """`fit(probe, gallery)` on training people, then `distances(probe, gallery)` on anyone.

    A subclass takes its settings in the constructor, writes `_fit` and `_distances`, and keeps what it learns
    in attributes that end in `_`, each an array, a number or a string. Both methods receive float64 features
    that have been checked, and scaled as `scaling` says.

    Attributes
    ----------
    scaling : {"view", "pooled", "none"}
        "view" subtracts each camera's training mean, then gives the blocks equal lengths and each row length
        1. "pooled" does the same with one mean for all. "none" leaves the features as they are.

    Examples
    --------
    >>> from reidlib.methods import Euclidean, Samples
    >>> seen = Samples([[1, 0], [0, 1]], people=["a", "b"])
    >>> Euclidean().fit(seen, seen).distances(seen, seen).round().tolist()
    [[0.0, 4.0], [4.0, 0.0]]
    """

    heterogeneous: ClassVar[bool] = False  # whether the two sides may have different descriptors
    video_rows: ClassVar[str] = "cycles"  # the rows of a video: "cycles", "frames", "sample" or "whole"
    default_features: ClassVar[str] = "whos"  # the descriptors it gets when none are named
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    grid: ClassVar[Grid] = {}  # what cross-validation tries; the defaults are among it
    row_copies: ClassVar[int] = 4  # the float64 copies of its rows that it holds at its peak
    max_rows: ClassVar[int | None] = None  # training sides of several cameras are thinned towards so many
    needs_training: ClassVar[bool] = True
    pairwise: ClassVar[bool] = (
        False  # whether a distance depends on no other gallery item, so a gallery can be cut
    )
    scaling: str = "view"
    cameras_ = np.empty(0, str)  # those that have a mean of their own, if the training sides mixed cameras

    @classmethod
    def preset(cls, name: str, **settings: Any) -> Self:
        """The method with a named group of settings, such as a paper's.

        Parameters
        ----------
        name : str
            One of the class's `presets`.
        **settings
            These override the preset's.
        """
        if not cls.presets:
            raise ReidError(f"{cls.__name__} has no presets; leave out preset={name}")
        return cls(**{**choose("preset", name, cls.presets), **settings})

    def fit(self, probe: Samples, gallery: Samples) -> Self:
        """Learn from the training people.

        Parameters
        ----------
        probe, gallery : Samples
            The two sides, with person ids. Each is one camera, unless its `cameras` say otherwise.

        Returns
        -------
        self
        """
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
        for learned in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, learned)
        self.probe_blocks_, self.gallery_blocks_ = np.array(probe.blocks), np.array(gallery.blocks)
        self._fit_means(probe, gallery)
        probe, gallery = thinned(probe, gallery, self.max_rows)
        try:
            with self._budget(probe, gallery):
                self._fit(*self.scale(probe, gallery))
        except BaseException as error:
            del self.probe_mean_  # half a fit must not pass for a model, or mix with an earlier one
            if isinstance(error, np.linalg.LinAlgError):
                raise ReidError(f"{type(self).__name__} met a singular matrix; {UNSTABLE}") from error
            raise
        return self

    def untrained(self, blocks: tuple[int, ...]) -> Self:
        """Get ready for rows of these `blocks` with no training at all. No mean is then subtracted."""
        require(not self.needs_training, f"{type(self).__name__} must be trained; call fit(probe, gallery)")
        check_settings(type(self).__init__, self.get_params(deep=False))
        choose("scaling", self.scaling, SCALINGS)
        self.probe_blocks_ = self.gallery_blocks_ = np.array(blocks)
        self.probe_mean_ = self.gallery_mean_ = np.zeros(sum(blocks))
        self._fit(nothing := Samples([self.probe_mean_]), nothing)
        return self

    def distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        """How far each probe is from each gallery item. Smaller means more alike.

        Parameters
        ----------
        probe, gallery : Samples
            Their person ids are never read.

        Returns
        -------
        ndarray of shape (probe items, gallery items)
        """
        self._require_fitted()
        require_samples(probe, gallery)
        with budget():
            require_room(len(probe), len(gallery), "pass fewer probes at a time")
            distances = self._compare(anonymous(probe), anonymous(gallery))
        require(np.isfinite(distances).all(), f"{type(self).__name__}'s distances overflowed; {UNSTABLE}")
        return distances

    def joint(self, probe: Samples, gallery: Samples) -> Joint:
        """For re-ranking: the distances among the items of the `probe` and then the `gallery`."""
        self._require_fitted()
        require_samples(probe, gallery)
        probe, gallery = self.scale(anonymous(probe), anonymous(gallery))
        if space := self._common_space(probe, gallery):
            return between_points(*space)
        require(
            probe.blocks == gallery.blocks,
            f"re-ranking {type(self).__name__} needs the same descriptor on both sides",
        )
        items = np.r_[probe.items, len(probe) + gallery.items]
        both = Samples(np.vstack([probe.features, gallery.features]), None, items, probe.blocks)
        return Joint(
            len(both),
            lambda some: self._distances(both.take((some.start <= items) & (items < some.stop)), both),
        )

    def _common_space(self, probe: Samples, gallery: Samples) -> tuple[Any, ...] | None:
        """Both scaled sides as points in one space, and its metric unless that is Euclidean.

        Without such a space, each item is compared as a probe with each item as a gallery item.
        """
        return None

    def _compare(self, probe: Samples, gallery: Samples) -> np.ndarray:
        found = []
        for part in _parts(gallery) if self.pairwise else [gallery]:
            with self._budget(probe, part):
                found.append(self._distances(*self.scale(probe, part)))
        return np.hstack(found) if found[1:] else found[0]

    def _require_fitted(self) -> None:
        if not hasattr(self, "probe_mean_"):
            raise ReidError(f"this {type(self).__name__} has not been fitted; call fit(probe, gallery) first")

    def scale(self, probe: Samples, gallery: Samples) -> tuple[Samples, Samples]:
        """The `probe` and the `gallery` as the method sees them."""
        return (
            self._scale("probe", probe, self.probe_mean_, self.probe_blocks_),
            self._scale("gallery", gallery, self.gallery_mean_, self.gallery_blocks_),
        )

    def _budget(self, *sides: Samples) -> AbstractContextManager[None]:
        return budget(self.row_copies * sum(side.rows_held * side.width for side in sides))

    def _centring(self, probe: Samples, gallery: Samples) -> str:
        """Which of `SCALINGS` decides the means."""
        return self.scaling

    def _fit_means(self, probe: Samples, gallery: Samples) -> None:
        choose("scaling", centring := self._centring(probe, gallery), SCALINGS)
        a, b = mean_row(probe), mean_row(gallery)
        if centring == "pooled":
            require(a.shape == b.shape, "scaling='pooled' needs the same descriptor on both sides")
            a = b = (a + b) / 2
        if centring == "view" and several_cameras(probe, gallery):
            self.cameras_ = cameras = np.union1d(probe.item_cameras, gallery.item_cameras)
            if probe.blocks == gallery.blocks:
                means = [camera_means(cameras, probe, gallery)] * 2
            else:
                means = [camera_means(cameras, side) for side in (probe, gallery)]
            self.probe_shifts_, self.gallery_shifts_ = (
                np.vstack([means[0], a]) - a,
                np.vstack([means[1], b]) - b,
            )
        self.probe_mean_, self.gallery_mean_ = (0 * a, 0 * b) if centring == "none" else (a, b)

    def _scale(self, name: str, side: Samples, mean: np.ndarray, blocks: np.ndarray) -> Samples:
        if side.width != len(mean):
            raise ReidError(
                f"the {name} has {side.width} features but the model was fitted on {len(mean)}; "
                "use the same descriptors for both"
            )
        return self._scaled(name, side, mean, tuple(blocks.tolist()))

    def _scaled(self, name: str, side: Samples, mean: np.ndarray, blocks: tuple[int, ...]) -> Samples:
        if len(self.cameras_):  # the last row of the shifts is for a camera that training did not see
            shifts = self.probe_shifts_ if name == "probe" else self.gallery_shifts_
            side = side.map(
                lambda rows, own: rows - shifts[own], side.blocks, camera_numbers(side, self.cameras_)
            )
        return scaled(side, mean, blocks, "none" if self.scaling == "none" else "length")

    @abstractmethod
    def _fit(self, probe: Samples, gallery: Samples) -> None: ...

    @abstractmethod
    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray: ...


class Embedder(Matcher):
    """A method that gives each item a row, so that a distance is 1 less an inner product.

    A subclass writes `_transform` in place of `_distances`. A search then stores that one row for a tracklet.
    """

    pairwise = True

    def transform(self, samples: Samples, side: str) -> np.ndarray:
        """The embedding of each item.

        Parameters
        ----------
        samples : Samples
            Their person ids are never read.
        side : {"probe", "gallery"}
            Where they stand.

        Returns
        -------
        ndarray of shape (items, dimensions)
        """
        self._require_fitted()
        choose("side", side, dict.fromkeys(("probe", "gallery")))
        require_usable(side, samples)
        return np.vstack([*self._embeddings(anonymous(samples), side)])

    def _embeddings(self, samples: Samples, side: str) -> Iterator[np.ndarray]:
        mean, blocks = (getattr(self, f"{side}_{name}_") for name in ("mean", "blocks"))
        for part in _parts(samples):
            with self._budget(part):
                points = self._transform(self._scale(side, part, mean, blocks), side == "gallery")
            yield points

    def _compare(self, probe: Samples, gallery: Samples) -> np.ndarray:
        probes = np.vstack([*self._embeddings(probe, "probe")])
        return np.hstack([1 - probes @ points.T for points in self._embeddings(gallery, "gallery")])

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        return 1 - self._transform(probe, False) @ self._transform(gallery, True).T

    @abstractmethod
    def _transform(self, side: Samples, is_gallery: bool) -> np.ndarray: ...


def _parts(side: Samples) -> Iterator[Samples]:
    return side.parts(-(-len(side.items) * side.width // PART))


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
