"""A data set is a table with a row for each tracklet: the pictures of one person passing one camera."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from reidlib.data.frames import FeatureRows, Frames, ImageFiles
from reidlib.data.images import resize
from reidlib.data.labels import clean, natural_key, person_key
from reidlib.errors import ReidError

if TYPE_CHECKING:
    import pandas as pd

TRAIN, QUERY, GALLERY = "train", "query", "gallery"
ANY = "any"  # the camera of a picture whose camera is unknown
Cameras = tuple[str, str]  # that of the queries, then that of the gallery; or one of the next two
DRAWN = (ANY, ANY)  # cameras are ignored, and each person's stills are divided at random
ALL = ("all", "all")  # every camera is on both sides


@dataclass(frozen=True)
class Tracklet:
    """One row of a data set: one person in one camera. A still is a tracklet of one frame.

    Parameters
    ----------
    name : str
        Unique within the data set.
    person : str
        The identity.
    camera : str
        The camera, or "any" if it is unknown.
    frames : Frames
        The pictures, or their precomputed features.
    role : {"", "train", "query", "gallery"}
        Where the data set puts it. With "", the protocol decides. A distractor is a "gallery" tracklet of a
        person who has no query.
    """

    name: str
    person: str
    camera: str
    frames: Frames
    role: str = ""

    def __len__(self) -> int:
        return len(self.frames)

    def stream(self, size: tuple[int, int], indices: Sequence[int] | None = None) -> Iterator[np.ndarray]:
        """Yield frames one at a time. The parameters are those of `read`."""
        chosen = range(len(self)) if indices is None else indices
        return (resize(image, size) for image in self.frames.images(chosen))

    def read(self, size: tuple[int, int] = (128, 64), indices: Sequence[int] | None = None) -> np.ndarray:
        """Frames in one array.

        Parameters
        ----------
        size : tuple of int
            The height and width to resize to.
        indices : sequence of int, optional
            Ascending frame numbers. The default is all.

        Returns
        -------
        ndarray of shape (frames, height, width, 3)
        """
        return np.stack(list(self.stream(size, indices)))


@dataclass(frozen=True)
class Split:
    """Who is learned from, and who is tested.

    Parameters
    ----------
    train, test : tuple of str
        Person ids. No one is in both.
    queries, gallery : frozenset of str
        The names of the test tracklets on each side, if the data states them. If not, the protocol chooses.
    """

    train: tuple[str, ...]
    test: tuple[str, ...]
    queries: frozenset[str] = frozenset()
    gallery: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if shared := sorted(set(self.train) & set(self.test)):
            raise ReidError(f"person {shared[0]!r} is in both halves of a split; keep each person in one")

    def __repr__(self) -> str:
        stated = f", {len(self.queries)} queries, {len(self.gallery)} in the gallery" * bool(self.queries)
        return f"Split(train={self.train}, test={self.test}{stated})"


@dataclass(frozen=True)
class Dataset:
    """A table of tracklets, and the few facts that a protocol needs beside it.

    Parameters
    ----------
    name : str
        What results call it.
    tracklets : tuple of Tracklet
        The rows.
    cameras : tuple of str
        The usual protocol: the query camera and the gallery camera, `ALL` or `DRAWN`.
    step_frames : tuple of float
        The shortest and longest walking step, in frames.
    splits_file : Path, optional
        The benchmark's own file of splits.
    synthetic : bool
        Whether it comes from the simulator.
    own : bool
        Whether it comes from a user's files.
    max_train : int, optional
        With a single-shot gallery, the most stills of a person that are trained on.
    max_probes : int, optional
        With a single-shot gallery, the most stills of a person that are queries.
    step_source : str
        Where `step_frames` comes from. If it starts with "assumed", an `Experiment` estimates it.
    reading : tuple of str
        How the labels were read.
    notes : tuple of str
        What was left out.
    faults : tuple of str
        What forbids the data's use.
    """

    name: str
    tracklets: tuple[Tracklet, ...]
    cameras: Cameras
    step_frames: tuple[float, float] = (10.0, 20.0)
    splits_file: Path | None = None
    synthetic: bool = False
    own: bool = False
    max_train: int | None = None
    max_probes: int | None = None
    step_source: str = "given"
    reading: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()

    def __repr__(self) -> str:
        frames = sum(map(len, self.tracklets))
        content = f"{frames} stills" if self.stills else f"{len(self.tracklets)} tracklets, {frames} frames"
        return f"Dataset({self.name!r}: {content})"

    @cached_property
    def stills(self) -> bool:
        """Whether every tracklet is one picture, or one row of features."""
        return all(isinstance(t.frames, ImageFiles | FeatureRows) and len(t) == 1 for t in self.tracklets)

    @property
    def precomputed(self) -> bool:
        """Whether it has features and no pictures."""
        return isinstance(self.tracklets[0].frames, FeatureRows)

    @cached_property
    def camera_names(self) -> list[str]:
        """The known cameras, in order."""
        return sorted({tracklet.camera for tracklet in self.tracklets} - {ANY}, key=natural_key)

    def table(self) -> "pd.DataFrame":
        """The rows for reading: each tracklet's `name`, `person`, `camera`, `role` and count of `frames`."""
        import pandas as pd

        rows = [(t.name, t.person, t.camera, t.role, len(t)) for t in self.tracklets]
        return pd.DataFrame(rows, columns=["name", "person", "camera", "role", "frames"])

    def view(self, camera: str) -> list[Tracklet]:
        """The tracklets of one camera.

        Parameters
        ----------
        camera : str
            A camera's name, or "any" for every tracklet.
        """
        if found := [tracklet for tracklet in self.tracklets if camera in (tracklet.camera, ANY)]:
            return found
        known = ", ".join(self.camera_names) or ANY
        raise ReidError(f"{self.name} has no camera {camera!r}; choose from {known}")

    def people(self, cameras: Cameras | None = None) -> list[str]:
        """The sorted ids of those who have a possible query, and a true match for it.

        Parameters
        ----------
        cameras : tuple of str, optional
            The protocol. The default is the data set's own.
        """
        cameras = cameras or self.cameras
        sides = [self.view(ANY if cameras == ALL else camera) for camera in cameras]
        seen: dict[str, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
        for side, barred in enumerate((GALLERY, QUERY)):
            for t in (t for t in sides[side] if t.role != barred):
                seen[t.person][side].add(t.name if ANY in (t.camera, *cameras) else t.camera)
        return sorted(
            (person for person, (a, b) in seen.items() if a and b and len(a | b) > 1), key=person_key
        )

    def usual_pair(self) -> Cameras:
        """For a protocol that does not pool cameras: the usual pair, or the one that shares most people.

        With fewer than two cameras there is no pair. Stills are then `DRAWN`, and videos pooled.
        """
        if self.cameras != ALL:
            return self.cameras
        probes, galleries = defaultdict(set), defaultdict(set)
        for t in self.tracklets:
            probes[t.camera].update([t.person] * (t.role != GALLERY))
            galleries[t.camera].update([t.person] * (t.role != QUERY))
        pairs = ((a, b) for a, b in permutations(self.camera_names, 2))
        none = DRAWN if self.stills and not any(t.role == QUERY for t in self.tracklets) else ALL
        return max(pairs, key=lambda pair: len(probes[pair[0]] & galleries[pair[1]]), default=none)

    def digest(self) -> str:
        """A hash of every label and picture. In `own` data names count too: they tell train from test."""
        rows = sorted((t.name if self.own else t.camera, t.person, t.frames.digest()) for t in self.tracklets)
        return hashlib.sha256(repr(rows).encode()).hexdigest()


def parse_cameras(cameras: str | Sequence[str]) -> Cameras:
    """Read "1,2" or ("1", "2") as the query camera and the gallery camera; "all" and "any,any" likewise."""
    names = tuple(clean(str(name)) for name in (cameras.split(",") if isinstance(cameras, str) else cameras))
    if names in (("all",), ALL):
        return ALL
    if names != DRAWN and (len(names) != 2 or names[0] == names[1] or ANY in names):
        raise ReidError(
            f"cameras must be all, or name two different cameras, probe first, such as 1,2; got {cameras!r}"
        )
    return names[0], names[1]
