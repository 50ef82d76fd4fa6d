"""The short way from a data set to a method's samples: table, splits, selection, rows."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from functools import cached_property, partial
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from reidlib.data import Dataset, Tracklet, load
from reidlib.data.dataset import ALL, DRAWN, parse_cameras
from reidlib.data.frames import FeatureRows
from reidlib.errors import ReidError, choose
from reidlib.evaluation.protocol import Sample, canonical_labels, probe_frames, select
from reidlib.evaluation.screening import screen, unused, with_steps
from reidlib.evaluation.splits import everyone, make_splits
from reidlib.features import (
    STFV3D,
    WHOS,
    Descriptor,
    DINOv2,
    Footage,
    descriptor_name,
    feature_names,
    make_descriptors,
)
from reidlib.features.footage import single_frames
from reidlib.features.rows import Precomputed, store_images, store_videos
from reidlib.features.stfv3d import WIDTH
from reidlib.features.store import FeatureStore
from reidlib.methods import Samples
from reidlib.methods.streamed import stream
from reidlib.parallel import parallel_map

Features = str | Sequence[Descriptor]
Sides = tuple[Samples, Samples]


class Trial(NamedTuple):
    """One split's samples.

    Parameters
    ----------
    train, test : tuple of Samples
        Each is the probes and then the gallery. They share no person. `train` is empty if the data has no
        training part.
    """

    train: Sides
    test: Sides


class Experiment:
    """A data set, a protocol and descriptors: everything but the method.

    Parameters
    ----------
    dataset : Dataset, str or Path
        A table, or what `reidlib.data.load` takes.
    features : str or sequence of Descriptor
        Such as "whos+stfv3d". A still has no STFV3D, so it gets the others, or WHOS if there is no other.
        Precomputed features take the place of the default.
    cameras : str or pair of str, optional
        "1,2" for probes from camera 1 and a gallery from camera 2, "all" to pool the cameras, or "pair" for
        `Dataset.usual_pair`. The default is the data set's own protocol.
    query : {"image", "video"}, optional
        Whether a probe is one frame or a whole tracklet. Among stills, "video" is multi-shot. The default is
        "image", unless the data states its queries and they are videos.
    splits : int, str, Path or None
        A number or a file. 0 takes 10, or 3 on the simulator. None trains on everyone who may be trained on.
    seed : int
        Of the splits, and of every draw within them.

    Attributes
    ----------
    splits : list of Split
        The people of each split.
    selections : list of Selection
        The samples of each split, and its digest.
    probes, videos : list of Footage
        The tracklets that some split puts among the probes, and in the gallery.
    notes : tuple of str
        A count of each kind of thing that is left out.

    Examples
    --------
    >>> from reidlib.data.simulator import simulate
    >>> experiment = Experiment(simulate(n_people=6, n_cameras=3), cameras="all", splits=2)
    >>> experiment.trial(0, "whole").test
    (Samples(9 items, 9 rows, 2960 features), Samples(9 items, 9 rows, 2960 features))
    """

    def __init__(
        self,
        dataset: Dataset | str | Path,
        features: Features = "whos",
        *,
        cameras: str | Sequence[str] | None = None,
        query: str | None = None,
        splits: int | str | Path | None = 10,
        seed: int = 0,
    ) -> None:
        if seed < 0:
            raise ReidError(f"the seed must be at least 0, not {seed}")
        self.dataset = dataset if isinstance(dataset, Dataset) else load(dataset)
        self._choose_descriptors(features)
        self.seed, self._splits_asked = seed, splits
        pair = self.dataset.usual_pair() if cameras == "pair" else parse_cameras(cameras) if cameras else None
        if splits is None:
            self.splits, self.splits_source = everyone(self.dataset, pair)
        else:
            count = splits or (3 if self.dataset.synthetic else 10)
            self.splits, self.splits_source = make_splits(self.dataset, count, seed=seed, cameras=pair)
        stated = bool(self.splits[0].queries)
        self.cameras = pair or (ALL if stated else self.dataset.cameras)
        self.query = query or ("video" if stated and not self.dataset.stills else "image")
        choose("query", self.query, dict.fromkeys(("image", "video")))
        self.dataset = with_steps(self.dataset)
        usable = screen(self.dataset, self.cameras, self.splits)
        self.selections = select(usable, self.splits, self.cameras, self.query, seed)
        self._labels = canonical_labels(usable) if usable.own else {}
        sides = [{s.tracklet.name for x in self.selections for s in x.train[i] + x.test[i]} for i in (0, 1)]
        used = [t for t in usable.tracklets if t.name in sides[0] or t.name in sides[1]]
        self._footage = parallel_map(lambda tracklet: Footage(tracklet, usable.step_frames), used, "reading")
        self.probes, self.videos = ([f for f in self._footage if f.tracklet.name in side] for side in sides)
        queried = {person for split in self.splits for person in split.train + split.test}
        self.distractors = tuple(sorted({f.tracklet.person for f in self.videos} - queried))
        self.notes = usable.notes + unused(usable, self.cameras, self.splits, used)
        self._stores: dict[Hashable, tuple[Descriptor, FeatureStore]] = {}

    def _choose_descriptors(self, features: Features) -> None:
        self._features, self.video_descriptors = features, make_descriptors(features)
        self.uses_stfv3d = isinstance(features, str) and "stfv3d" in feature_names(features)
        if isinstance(rows := self.dataset.tracklets[0].frames, FeatureRows):
            if features != "whos":
                raise ReidError(
                    f"{features} needs pictures, and {self.dataset.name} has only features; name none"
                )
            self.video_descriptors = [Precomputed(rows.features.shape[1])]
        if not (self.video_descriptors or self.uses_stfv3d):
            raise ReidError("no descriptor was given; name one, such as whos")
        if self.dataset.stills and self.uses_stfv3d:
            raise ReidError(f"stfv3d describes videos, and {self.dataset.name} has only stills; use whos")
        self.descriptors = self.video_descriptors or [WHOS()]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stores": {}}

    def with_features(self, features: Features) -> "Experiment":
        """The same splits and samples with other descriptors. Rows that the two have in common are shared.

        Parameters
        ----------
        features : str or sequence of Descriptor
            As for the constructor.
        """
        other = copy(self)
        other._stores = self._stores
        other._choose_descriptors(features)
        return other

    def every_pair(self) -> list["Experiment"]:
        """The same experiment on each ordered pair of the data set's cameras, if it is on a pair itself."""
        if self.cameras in (DRAWN, ALL):
            return [self]
        same: dict[str, Any] = {"query": self.query, "splits": self._splits_asked, "seed": self.seed}
        again = partial(Experiment, self.dataset, self._features, **same)
        return [
            self if pair == self.cameras else again(cameras=pair)
            for pair in permutations(self.dataset.camera_names, 2)
        ]

    def settings(self) -> dict[str, Any]:
        """What was run, and on exactly which pictures."""
        data = self.dataset
        content = sorted((f.tracklet.camera, f.tracklet.person, f.digest) for f in self.probes + self.videos)
        names = ["given" if data.precomputed else descriptor_name(d) for d in self.video_descriptors]
        deep = [descriptor for descriptor in self.video_descriptors if isinstance(descriptor, DINOv2)]
        models = [
            {"model": Path(d.model).name if Path(d.model).is_dir() else d.model, "sha256": d.weights}
            for d in deep
        ]
        own = {
            "step_frames": list(data.step_frames),
            "step_source": data.step_source,
            "notes": list(self.notes),
        }
        return {
            "dataset": data.name,
            "kind": "synthetic" if data.synthetic else "measured",
            "data_digest": hashlib.sha256(repr(content).encode()).hexdigest(),
            "features": "+".join(names + ["stfv3d"] * self.uses_stfv3d),
            **({"dinov2": models} if models else {}),
            "cameras": list(self.cameras),
            "views": "seeded draw" if self.cameras == DRAWN else "cameras",
            "query": self.query,
            "videos": 0 if data.stills else len(self.videos),
            "distractors": len(self.distractors),
            "splits": len(self.splits),
            "splits_source": self.splits_source,
            "split_digests": [selection.digest for selection in self.selections],
            "seed": self.seed,
            **(own if data.own else {}),
        }

    def probe_frames(self, tracklet: Tracklet) -> np.ndarray:
        """The frame that stands for a tracklet in each split.

        Parameters
        ----------
        tracklet : Tracklet
            One of the data set's.
        """
        return probe_frames(
            tracklet, self._labels.get(tracklet.name, tracklet.name), len(self.splits), self.seed
        )

    def used_whole(self) -> int:
        """The number of gallery videos in which no walking cycle was found. A still is not a video."""
        if self.row_kind("cycles") != "cycles":
            return 0
        return sum(parallel_map(lambda video: not len(video.cycles()), self.videos, "cycles"))

    @cached_property
    def stfv3d_models(self) -> list[STFV3D]:
        """Each split's STFV3D, fitted on the videos of its training people."""
        return [
            STFV3D.fit(f for f in self._footage if f.tracklet.person in split.train) for split in self.splits
        ]

    def trial(self, index: int, video_rows: str = "cycles") -> Trial:
        """The samples of one split.

        Parameters
        ----------
        index : int
            The split, counted from 0.
        video_rows : {"cycles", "frames", "sample", "whole"}
            What a video has a row for.
        """
        train, test, _ = self.selections[index]
        if not all(test):
            raise ReidError("this split has no test people; use `training`, or ask for splits")
        sides = self._samples(index, self.row_kind(video_rows), train + test if all(train) else test)
        return Trial(cast(Sides, sides[:-2]), cast(Sides, sides[-2:]))

    def training(self, index: int, video_rows: str = "cycles") -> Sides:
        """The training half of `trial`, whose parameters it takes. It is all there is with `splits=None`."""
        if not all(train := self.selections[index].train):
            raise ReidError(f"{self.dataset.name} has no one to train on; give it a training part")
        return cast(Sides, self._samples(index, self.row_kind(video_rows), train))

    def row_kind(self, video_rows: str) -> str:
        """What a row is when a method asks for `video_rows`. Precomputed rows are not pooled into cycles."""
        if self.dataset.stills and video_rows in ("cycles", "frames"):
            return "whole"
        return "frames" if self.dataset.precomputed and video_rows == "cycles" else video_rows

    def _samples(self, index: int, kind: str, sides: Sequence[list[Sample]]) -> tuple[Samples, ...]:
        """Each side's rows: a video's are of one `kind`, and a probe frame has one."""
        videos = self._footage if self.query == "video" or self.dataset.stills else self.videos
        kind = "whole" if self.dataset.stills else kind
        stores = [self._store(descriptor, kind, videos) for descriptor in self.video_descriptors]
        if self.uses_stfv3d:
            stores.append(store_videos(self.stfv3d_models[index], videos, kind, self.stfv3d_models))
        blocks = _blocks(self.video_descriptors) + (WIDTH,) * self.uses_stfv3d
        found = []
        for side in sides:
            if side[0].frame is None or self.dataset.stills:
                found.append(self._read(side, videos, stores, blocks))
            else:
                stills = [self._store(descriptor, "drawn", self.probes) for descriptor in self.descriptors]
                found.append(self._read(side, self.probes, stills, _blocks(self.descriptors), self._drawn))
        return tuple(found)

    @cached_property
    def _drawn(self) -> dict[str, list[int]]:
        """The frames of each probe tracklet that some split draws."""
        return {f.tracklet.name: sorted(set(self.probe_frames(f.tracklet).tolist())) for f in self.probes}

    def _store(self, descriptor: Descriptor, kind: str, footage: list[Footage]) -> FeatureStore:
        try:
            key = hash(descriptor), descriptor, kind
        except TypeError:  # a setting such as a list
            key = id(descriptor), None, kind  # type: ignore[assignment]
        if key not in self._stores:
            spans = parallel_map(
                lambda f: single_frames(self._drawn[f.tracklet.name]) if kind == "drawn" else f.spans(kind),
                footage,
                kind,
            )
            self._stores[key] = descriptor, store_images(descriptor, [*zip(footage, spans, strict=True)])
        return self._stores[key][1]

    def _read(
        self,
        side: list[Sample],
        footage: list[Footage],
        stores: list[FeatureStore],
        blocks: tuple[int, ...],
        drawn: dict[str, list[int]] | None = None,
    ) -> Samples:
        """The stores' rows side by side. A single row repeats beside several."""
        place = {f.tracklet.name: i for i, f in enumerate(footage)}
        indices = [[store.indices[place[sample.tracklet.name]] for sample in side] for store in stores]
        if drawn:
            picks = [[drawn[tracklet.name].index(frame or 0)] for tracklet, frame, _ in side]
            indices = [[rows[pick] for rows, pick in zip(own, picks, strict=True)] for own in indices]
        sizes = [*map(len, indices[0])]
        columns = [
            np.concatenate([r if len(r) == n else r.repeat(n) for r, n in zip(own, sizes, strict=True)])
            for own in indices
        ]

        def read(rows: np.ndarray) -> np.ndarray:
            parts = [store.get(own[rows]) for store, own in zip(stores, columns, strict=True)]
            return np.hstack(parts) if parts[1:] else parts[0]

        people, items, cameras = np.repeat(
            [(t.person, item, t.camera) for t, _, item in side], sizes, axis=0
        ).T
        return stream(read, people, items, blocks, None if self.cameras == DRAWN else cameras)


def _blocks(descriptors: Iterable[Descriptor]) -> tuple[int, ...]:
    return tuple(width for descriptor in descriptors for width in descriptor.blocks)
