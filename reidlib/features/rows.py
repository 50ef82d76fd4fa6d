"""The one builder of rows, for experiments and for search: descriptors side by side, on chosen frames."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from reidlib.cache.store import reading_only, size_limit
from reidlib.errors import ReidError
from reidlib.features.base import Descriptor
from reidlib.features.footage import BATCH, Footage, describe_together
from reidlib.features.stfv3d import STFV3D
from reidlib.features.store import FeatureStore
from reidlib.parallel import parallel_map

Job = tuple[Footage, Sequence[range]]  # a tracklet, and the frames behind each of its rows


@dataclass(frozen=True)
class Precomputed(Descriptor):
    """Whatever made a file's features."""

    width: int

    @property
    def blocks(self) -> tuple[int, ...]:
        return (self.width,)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return self._describe(images)

    def _describe(self, images: np.ndarray) -> np.ndarray:
        raise ReidError("precomputed features cannot describe a new picture; use a data set of pictures")


def store_images(descriptor: Descriptor, jobs: Sequence[Job]) -> FeatureStore:
    """Describe many tracklets on all cores. Rows that would flush most of the cache are not added to it."""
    frames = np.cumsum([sum(map(len, spans)) for _, spans in jobs])
    batches = np.split(np.arange(len(jobs)), 1 + np.flatnonzero(np.diff((frames - 1) // BATCH)))
    size = 4 * sum(descriptor.blocks) * sum(len(spans) for _, spans in jobs)
    store, caching = FeatureStore(len(jobs)), reading_only if 2 * size > size_limit() else nullcontext

    def describe(batch: np.ndarray) -> None:
        with caching():
            for i, rows in zip(batch, describe_together(descriptor, [jobs[i] for i in batch]), strict=True):
                store.put(i, rows)

    parallel_map(describe, batches, f"describing with {type(descriptor).__name__}")
    return store.finish()


def encode(model: STFV3D, video: Footage, kind: str, others: Sequence[STFV3D] = ()) -> np.ndarray:
    """STFV3D's rows of one `kind`. It describes cycles, so for other kinds their mean stands in."""
    if kind == "frames":
        raise ReidError("this method needs a row for each frame, and stfv3d has none; leave stfv3d out")
    cycles = model.encode(video, others)
    return cycles if kind == "cycles" else cycles.mean(axis=0, keepdims=True)


def store_videos(
    model: STFV3D, videos: Sequence[Footage], kind: str, others: Sequence[STFV3D] = ()
) -> FeatureStore:
    """Encode many videos on all cores. The rows of the `others` are left in the cache."""
    store = FeatureStore(len(videos))
    parallel_map(
        lambda i: store.put(i, encode(model, videos[i], kind, others)), range(len(videos)), "encoding videos"
    )
    return store.finish()


def describe(
    video: Footage, kind: str, descriptors: Sequence[Descriptor], model: STFV3D | None = None
) -> np.ndarray:
    """One tracklet's rows of a `kind`, as in `Footage.spans`. A single row repeats beside several."""
    spans = video.spans(kind)
    parts = [video.describe(descriptor, spans) for descriptor in descriptors]
    parts += [encode(model, video, kind)] if model else []
    return np.hstack([np.resize(part, (len(parts[0]), part.shape[1])) for part in parts])
