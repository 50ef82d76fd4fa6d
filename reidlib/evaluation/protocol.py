"""The image-to-video protocol of the PHDL paper: from a data set to training and test samples."""

import hashlib
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reidlib.data import Dataset, Tracklet, load
from reidlib.errors import ReidError
from reidlib.evaluation.splits import make_splits
from reidlib.features import Descriptor, Footage, make_descriptors
from reidlib.methods import Samples
from reidlib.parallel import parallel_map


class Trial(NamedTuple):
    """One split's samples: `train` and `test` are each a (probe, gallery) pair, and share no person."""

    train: tuple[Samples, Samples]
    test: tuple[Samples, Samples]


class Experiment:
    """A data set, a pair of cameras, descriptors and splits: everything but the method.

    In each split the probe is one frame, drawn afresh, from each tracklet of the first camera. The gallery
    is the videos of the second. `cameras` is a pair or a text such as "1,2". `splits` is a number or a file;
    0 takes the usual number, which is 10, or 3 on the simulator.
    """

    def __init__(
        self,
        dataset: Dataset | str,
        features: str | Sequence[Descriptor] = "whos",
        *,
        cameras: str | Sequence[str] | None = None,
        splits: int | str | Path = 10,
        seed: int = 0,
    ) -> None:
        self.descriptors = make_descriptors(features)
        self.dataset = dataset if isinstance(dataset, Dataset) else load(dataset)
        self.cameras = camera_pair(cameras or self.dataset.cameras)
        if seed < 0:
            raise ReidError(f"the seed must be at least 0, not {seed}")
        self.seed = seed
        splits = splits or (3 if self.dataset.synthetic else 10)
        self.splits, self.splits_source = make_splits(self.dataset, splits, seed=seed, cameras=self.cameras)
        people = {person for split in self.splits for person in split.train + split.test}
        self.probes, self.videos = (
            parallel_map(self._open, [t for t in self.dataset.view(c) if t.person in people], "reading")
            for c in self.cameras
        )
        self._stills: list[np.ndarray] = []
        self._galleries: dict[str, Samples] = {}

    def _open(self, tracklet: Tracklet) -> Footage:
        return Footage(tracklet, self.dataset.step_frames)

    def settings(self) -> dict[str, Any]:
        """What was run, and on exactly which pictures."""
        content = sorted((f.tracklet.camera, f.tracklet.person, f.digest) for f in self.probes + self.videos)
        return {
            "dataset": self.dataset.name,
            "kind": "synthetic" if self.dataset.synthetic else "measured",
            "data_digest": hashlib.sha256(repr(content).encode()).hexdigest(),
            "features": "+".join(type(descriptor).__name__.lower() for descriptor in self.descriptors),
            "cameras": list(self.cameras),
            "videos": len(self.videos),
            "splits": len(self.splits),
            "splits_source": self.splits_source,
            "seed": self.seed,
        }

    def probe_frames(self, tracklet: Tracklet) -> np.ndarray:
        """The frame that stands for a tracklet in each split. It depends on no other tracklet."""
        rng = np.random.default_rng([self.seed, zlib.crc32(tracklet.name.encode())])
        return (rng.random(len(self.splits)) * len(tracklet)).astype(int)

    def used_whole(self) -> int:
        """The number of gallery videos in which no walking cycle was found."""
        return sum(parallel_map(lambda video: not len(video.cycles()), self.videos, "cycles"))

    def trial(self, index: int, video_rows: str = "cycles") -> Trial:
        """The samples of one split, with a row for each of a video's "cycles" or "frames", or the "whole"."""
        probe, gallery, split = self._probe(index), self._gallery(video_rows), self.splits[index]
        return Trial(*((probe.of(people), gallery.of(people)) for people in (split.train, split.test)))

    def _probe(self, index: int) -> Samples:
        def describe(footage: Footage) -> np.ndarray:
            frames, order = np.unique(self.probe_frames(footage.tracklet), return_inverse=True)
            return self._describe(footage, [range(i, i + 1) for i in frames.tolist()])[order]

        self._stills = self._stills or parallel_map(describe, self.probes, "describing images")
        return self._samples(self.probes, [rows[index : index + 1] for rows in self._stills])

    def _gallery(self, rows: str) -> Samples:
        if rows not in self._galleries:
            described = parallel_map(
                lambda v: self._describe(v, v.spans(rows)), self.videos, "describing videos"
            )
            self._galleries[rows] = self._samples(self.videos, described)
        return self._galleries[rows]

    def _describe(self, footage: Footage, spans: list[range]) -> np.ndarray:
        return np.hstack([footage.describe(descriptor, spans) for descriptor in self.descriptors])

    def _samples(self, footage: list[Footage], rows: list[np.ndarray]) -> Samples:
        items = np.repeat(np.arange(len(rows)), [len(r) for r in rows])
        people = np.array([f.tracklet.person for f in footage])[items]
        blocks = tuple(width for descriptor in self.descriptors for width in descriptor.blocks)
        return Samples(np.vstack(rows), people, items, blocks)


def camera_pair(cameras: str | Sequence[str]) -> tuple[str, str]:
    """Read "1,2" or ("1", "2") as a probe camera and a gallery camera."""
    names = [str(name).strip() for name in (cameras.split(",") if isinstance(cameras, str) else cameras)]
    if len(names) != 2 or names[0] == names[1]:
        raise ReidError(f"cameras must name two different cameras, probe first, such as 1,2; got {cameras!r}")
    return names[0], names[1]
