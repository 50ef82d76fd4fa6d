"""STFV3D (Liu et al., ICCV 2015): a Fisher vector for each body-action unit of a walking cycle.

Unlike an image descriptor it is learned, so each split has a model of its own. docs/descriptors.md lists the
departures from the authors' release.
"""

import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from reidlib.cache import cached, cached_each
from reidlib.errors import ReidError
from reidlib.features.footage import Footage
from reidlib.features.stfv3d.fisher import (
    COMPONENTS,
    DIMENSIONS,
    fisher_vector,
    fit_mixture,
    fit_pca,
    moments,
    project,
)
from reidlib.features.stfv3d.units import FEATURES, UNITS, pixels
from reidlib.parallel import parallel_map

SAMPLE = 100  # training pixels from each unit of each video
WIDTH = UNITS * 2 * COMPONENTS * DIMENSIONS
UNIT = np.dtype(
    [
        ("centres", np.float32, FEATURES),
        ("axes", np.float32, (DIMENSIONS, FEATURES)),
        ("weights", float, COMPONENTS),
        ("means", float, (COMPONENTS, DIMENSIONS)),
        ("variances", float, (COMPONENTS, DIMENSIONS)),
    ]
)


class STFV3D(NamedTuple):
    """The PCA and the Gaussian mixture of each of the 24 units, stacked along the first axis.

    `np.savez(path, **model._asdict())` saves a model, and `STFV3D(**np.load(path))` restores it.

    Parameters
    ----------
    centres, axes : ndarray
        Each unit's PCA.
    weights, means, variances : ndarray
        Each unit's mixture.
    """

    centres: np.ndarray
    axes: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def fit(cls, videos: Iterable[Footage]) -> "STFV3D":
        """Learn from the middle cycle of each video. Give it the training people only."""
        videos = sorted(videos, key=lambda video: (video.tracklet.name, video.digest))
        if not videos:
            raise ReidError("STFV3D has no video to learn from; give it those of the training people")
        middles = parallel_map(_middle_cycle, videos, "cycles")
        key = [(v.tracklet.name, v.digest, cycle) for v, cycle in zip(videos, middles, strict=True)]
        units = cached(lambda: _fit(videos), CODE, "model", repr(key))
        return cls(*(units[name].copy() for name in cls._fields))

    def encode(self, video: Footage, others: Sequence["STFV3D"] = ()) -> np.ndarray:
        """18,432 numbers for each walking cycle, or one row for the whole video if it has no cycle.

        If the frames have to be read, the same pass fills the cache for the `others`.
        """
        models, cycles = [self, *(model for model in others if model is not self)], _cycles(video)

        def compute(chosen: list[int]) -> Iterable[np.ndarray]:
            return np.stack([_encode(video, cycle, [models[i] for i in chosen]) for cycle in cycles], axis=1)

        keys = [(video.digest, repr(cycles), tuple(model)) for model in models]
        return cached_each(compute, CODE, keys, wanted=1)[0]


def _cycles(video: Footage) -> list[list[int]]:
    return video.cycles().tolist() or [[0, len(video.tracklet) // 2, len(video.tracklet)]]


def _middle_cycle(video: Footage) -> list[int]:
    cycles = _cycles(video)
    return cycles[(len(cycles) - 1) // 2]


def training_pixels(video: Footage) -> np.ndarray:
    """Random pixels of each unit of the middle cycle: (units, features, pixels). No split changes them."""
    cycle, seed = _middle_cycle(video), zlib.crc32(video.tracklet.name.encode())

    def draw() -> np.ndarray:
        rng = np.random.default_rng(seed)
        units: list[list[np.ndarray]] = [[] for _ in range(UNITS)]
        for unit, points in pixels(video.tracklet, cycle):
            units[unit].append(rng.choice(points, SAMPLE, replace=False, axis=1))
        return np.stack([rng.choice(np.hstack(frames), SAMPLE, replace=False, axis=1) for frames in units])

    return cached(draw, CODE, "pixels", video.digest, cycle, seed)


def _fit(videos: list[Footage]) -> np.ndarray:
    samples = parallel_map(training_pixels, videos, "sampling pixels")

    def fit_unit(unit: int) -> tuple[np.ndarray, ...]:
        points = np.ascontiguousarray(np.hstack([sample[unit] for sample in samples]))
        pca = fit_pca(points)
        return *pca, *fit_mixture(project(points, *pca))

    return np.array(parallel_map(fit_unit, range(UNITS), "fitting mixtures"), UNIT)


def _encode(video: Footage, cycle: list[int], models: list[STFV3D]) -> np.ndarray:
    """One cycle's row under each model."""
    sums = np.zeros((len(models), UNITS, 3, COMPONENTS, DIMENSIONS))
    for unit, points in pixels(video.tracklet, cycle):
        for total, model in zip(sums, models, strict=True):
            centre, axes, *mixture = (array[unit] for array in model)
            total[unit] += moments(project(points, centre, axes), *mixture)
    rows = [[*map(fisher_vector, total, model.weights)] for total, model in zip(sums, models, strict=True)]
    return np.array(rows, np.float32).reshape(len(models), WIDTH)


CODE = [_encode, pixels, fit_pca]  # the cache watches the files that define these
