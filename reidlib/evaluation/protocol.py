"""From a data set to training and test samples, under the data set's own protocol."""

import hashlib
import zlib
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reidlib.data import Dataset, Split, Tracklet, load
from reidlib.data.arrays import Rows
from reidlib.data.dataset import ANY, DRAWN
from reidlib.data.labels import clean, counted
from reidlib.errors import ReidError
from reidlib.evaluation.ready_made import Given, GivenFootage
from reidlib.evaluation.screening import screen
from reidlib.evaluation.splits import make_splits
from reidlib.evaluation.views import choose_views, distractors
from reidlib.features import STFV3D, WHOS, Descriptor, DINOv2, Footage, feature_names, make_descriptors
from reidlib.features.shelf import Shelf
from reidlib.features.stfv3d import WIDTH
from reidlib.methods import Samples
from reidlib.methods.streamed import stream
from reidlib.parallel import parallel_map


class Trial(NamedTuple):
    """One split's samples: `train` and `test` are each a (probe, gallery) pair, and share no person."""

    train: tuple[Samples, Samples]
    test: tuple[Samples, Samples]


class Experiment:
    """A data set, a pair of cameras, descriptors and splits: everything but the method.

    In each split the probe is one frame, drawn afresh, from each tracklet of the first camera. The gallery
    is the videos of the second. `cameras` is a pair or a text such as "1,2". `splits` is a number or a file;
    0 takes the usual number, which is 10, or 3 on the simulator. None trains on everyone and tests no one.

    On a set of stills each picture is an item of one row, and the test gallery holds one picture a person.
    Where `cameras` is `DRAWN`, as it is on sets with no camera labels, the two views are a seeded draw.

    `features` names the videos' descriptors, such as "whos+stfv3d". A still has no STFV3D, so the images get
    the others, or WHOS if there is no other. A file of ready-made features takes the place of the default.

    `notes` counts, line by line, whatever the experiment leaves out.
    """

    def __init__(
        self,
        dataset: Dataset | str | Path,
        features: str | Sequence[Descriptor] = "whos",
        *,
        cameras: str | Sequence[str] | None = None,
        splits: int | str | Path | None = 10,
        seed: int = 0,
    ) -> None:
        self.video_descriptors = make_descriptors(features)
        self.uses_stfv3d = isinstance(features, str) and "stfv3d" in feature_names(features)
        if not (self.video_descriptors or self.uses_stfv3d):
            raise ReidError("no descriptor was given; name one, such as whos")
        self.descriptors = self.video_descriptors or [WHOS()]
        self.dataset = dataset if isinstance(dataset, Dataset) else load(dataset)
        self.cameras = camera_pair(cameras or self.dataset.cameras)
        if self.dataset.stills and self.uses_stfv3d:
            raise ReidError(f"stfv3d describes videos, and {self.dataset.name} has only stills; use whos")
        if isinstance(rows := self.dataset.tracklets[0].frames, Rows):
            if features != "whos":
                raise ReidError(
                    f"{features} needs pictures, and {self.dataset.name} has only features; name none"
                )
            self.descriptors = self.video_descriptors = [Given(rows.features.shape[1])]
        if seed < 0:
            raise ReidError(f"the seed must be at least 0, not {seed}")
        self.seed, self._asked = seed, (features, splits)
        usable = screen(self.dataset, self.cameras)
        self.splits, self.splits_source = _splits(usable, splits, seed, self.cameras)
        self.distractors = distractors(usable, self.cameras)
        views = (choose_views(usable, self.cameras, s, [seed, i]) for i, s in enumerate(self.splits))
        self._chosen = [[{tracklet.name for tracklet in side} for side in sides] for sides in views]
        self.probes, self.videos = (
            self._open(usable, set().union(*side)) for side in zip(*self._chosen, strict=True)
        )
        named = {person for split in self.splits for person in split.train + split.test}
        absent = [person for person in usable.people(self.cameras) if person not in named]
        self.notes = usable.notes + counted("left out, people who are in no split", absent)
        self._described: dict[str, Shelf] = {}  # the probes' "stills", and each kind of the videos' rows

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_described": {}}

    def with_features(self, features: str | Sequence[Descriptor]) -> "Experiment":
        """The same splits and probes, with other descriptors."""
        return Experiment(self.dataset, features, cameras=self.cameras, splits=self._asked[1], seed=self.seed)

    def every_pair(self) -> list["Experiment"]:
        """The same experiment on each ordered pair of the data set's cameras. Drawn views have only one."""
        if self.cameras == DRAWN:
            return [self]
        features, splits = self._asked
        again = partial(Experiment, self.dataset, features, splits=splits, seed=self.seed)
        pairs = permutations(sorted({tracklet.camera for tracklet in self.dataset.tracklets} - {ANY}), 2)
        return [self if pair == self.cameras else again(cameras=pair) for pair in pairs]

    def _open(self, usable: Dataset, names: set[str]) -> list[Footage]:
        tracklets = [tracklet for tracklet in usable.tracklets if tracklet.name in names]
        footage = GivenFootage if usable.ready_made else Footage
        return parallel_map(lambda tracklet: footage(tracklet, usable.step_frames), tracklets, "reading")

    def settings(self) -> dict[str, Any]:
        """What was run, and on exactly which pictures."""
        content = sorted((f.tracklet.camera, f.tracklet.person, f.digest) for f in self.probes + self.videos)
        names = [type(descriptor).__name__.lower() for descriptor in self.video_descriptors]
        deep = [descriptor for descriptor in self.video_descriptors if isinstance(descriptor, DINOv2)]
        models = [
            {"model": Path(d.model).name if Path(d.model).is_dir() else d.model, "sha256": d.weights}
            for d in deep
        ]
        own = {"step_frames": list(self.dataset.step_frames), "notes": list(self.notes)}
        return {
            "dataset": self.dataset.name,
            "kind": "synthetic" if self.dataset.synthetic else "measured",
            "data_digest": hashlib.sha256(repr(content).encode()).hexdigest(),
            "features": "+".join(names + ["stfv3d"] * self.uses_stfv3d),
            **({"dinov2": models} if models else {}),
            "cameras": list(self.cameras),
            "views": "seeded draw" if self.cameras == DRAWN else "cameras",
            "videos": 0 if self.dataset.stills else len(self.videos),
            "distractors": len(self.distractors),
            "splits": len(self.splits),
            "splits_source": self.splits_source,
            "seed": self.seed,
            **(own if self.dataset.own else {}),
        }

    def probe_frames(self, tracklet: Tracklet) -> np.ndarray:
        """The frame that stands for a tracklet in each split. It depends on no other tracklet."""
        rng = np.random.default_rng([self.seed, zlib.crc32(tracklet.name.encode())])
        return (rng.random(len(self.splits)) * len(tracklet)).astype(int)

    def used_whole(self) -> int:
        """The number of gallery videos in which no walking cycle was found. A still is not a video."""
        if self.dataset.stills or self.dataset.ready_made:
            return 0
        return sum(parallel_map(lambda video: not len(video.cycles()), self.videos, "cycles"))

    @cached_property
    def stfv3d_models(self) -> list[STFV3D]:
        """Each split's STFV3D, fitted on both cameras' videos of its training people."""
        footage = self.probes + self.videos
        return [STFV3D.fit(f for f in footage if f.tracklet.person in split.train) for split in self.splits]

    def trial(self, index: int, video_rows: str = "cycles") -> Trial:
        """The samples of one split, with a row for each of a video's "cycles" or "frames", or the "whole"."""
        gallery, split = self._gallery(index, video_rows), self.splits[index]
        test = self._probe(index, split.test), gallery(split.test + self.distractors)
        return Trial((self._probe(index, split.train), gallery(split.train)), test)

    def training(self, index: int, video_rows: str = "cycles") -> tuple[Samples, Samples]:
        """The training half of `trial`, which is all there is with `splits=None`."""
        people = self.splits[index].train
        return self._probe(index, people), self._gallery(index, video_rows)(people)

    def row_kind(self, video_rows: str) -> str:
        """What a row is when a method asks for `video_rows`. A still is always whole."""
        return "whole" if self.dataset.stills and video_rows in ("cycles", "frames") else video_rows

    def _probe(self, index: int, people: Sequence[str]) -> Samples:
        def describe(footage: Footage) -> np.ndarray:
            """A row for each frame that some split draws."""
            spans = [range(i, i + 1) for i in np.unique(self.probe_frames(footage.tracklet)).tolist()]
            return np.hstack([footage.describe(descriptor, spans) for descriptor in self.descriptors])

        if "stills" not in self._described:
            self._described["stills"] = Shelf(describe, self.probes, "describing images")
            self._drawn = [
                np.unique(self.probe_frames(f.tracklet), return_inverse=True)[1] for f in self.probes
            ]
        shelf = self._described["stills"]
        places = [rows[drawn[[index]]] for rows, drawn in zip(shelf.places, self._drawn, strict=True)]
        return _samples(
            self.probes, [(shelf, places)], _blocks(self.descriptors), self._chosen[index][0], people
        )

    def _gallery(self, index: int, rows: str) -> Callable[[Sequence[str]], Samples]:
        """The function from people to their gallery samples in one split."""

        def describe(video: Footage) -> np.ndarray:
            spans = video.spans(rows)
            return np.hstack([video.describe(descriptor, spans) for descriptor in self.video_descriptors])

        def encode(video: Footage) -> np.ndarray:
            cycles = models[index].encode(video, models)  # the other splits' rows wait in the cache
            return cycles if rows == "cycles" else cycles.mean(axis=0, keepdims=True)

        if self.uses_stfv3d and rows == "frames":
            raise ReidError("this method needs a row for each frame, and stfv3d has none; leave stfv3d out")
        rows, parts, blocks = self.row_kind(rows), [], _blocks(self.video_descriptors)
        if self.video_descriptors:
            if rows not in self._described:
                self._described[rows] = Shelf(describe, self.videos, "describing the gallery")
            parts.append(self._described[rows])
        if self.uses_stfv3d:
            models = self.stfv3d_models
            parts.append(Shelf(encode, self.videos, "encoding videos"))
            blocks += (WIDTH,)
        return partial(
            _samples, self.videos, [(part, part.places) for part in parts], blocks, self._chosen[index][1]
        )


def _splits(
    dataset: Dataset, splits: int | str | Path | None, seed: int, cameras: tuple[str, str]
) -> tuple[list[Split], str]:
    if splits is not None:
        return make_splits(dataset, splits or (3 if dataset.synthetic else 10), seed=seed, cameras=cameras)
    if len(people := dataset.people(cameras)) < 2:
        raise ReidError(f"training needs at least 2 people seen on both sides, and there are {len(people)}")
    return [Split(tuple(people), ())], "everyone trains"


def _blocks(descriptors: list[Descriptor]) -> tuple[int, ...]:
    return tuple(width for descriptor in descriptors for width in descriptor.blocks)


def _samples(
    footage: list[Footage],
    parts: list[tuple[Shelf, list[np.ndarray]]],
    blocks: tuple[int, ...],
    names: set[str],
    people: Sequence[str],
) -> Samples:
    """The rows of `parts` side by side, for the tracklets in `names` that show one of `people`.

    A part is a shelf and each tracklet's places on it. A single row repeats beside several.
    """
    wanted = set(people)
    kept = [i for i, f in enumerate(footage) if f.tracklet.name in names and f.tracklet.person in wanted]
    if not kept:
        raise ReidError("this split has no test people; use `training`, or ask for splits")
    sizes = [len(places) for places in parts[0][1]]
    items = np.repeat(kept, [sizes[i] for i in kept])
    columns = [
        (shelf, np.concatenate([np.resize(places[i], sizes[i]) for i in kept])) for shelf, places in parts
    ]

    def read(rows: np.ndarray) -> np.ndarray:
        first, *others = (shelf.get(places[rows]) for shelf, places in columns)
        return np.hstack([first, *others]) if others else first

    return stream(read, np.array([f.tracklet.person for f in footage])[items], items, blocks)


def camera_pair(cameras: str | Sequence[str]) -> tuple[str, str]:
    """Read "1,2" or ("1", "2") as a probe camera and a gallery camera. "any,any" is `DRAWN`."""
    names = [clean(str(name)) for name in (cameras.split(",") if isinstance(cameras, str) else cameras)]
    if tuple(names) != DRAWN and (len(names) != 2 or names[0] == names[1] or ANY in names):
        raise ReidError(f"cameras must name two different cameras, probe first, such as 1,2; got {cameras!r}")
    return names[0], names[1]
