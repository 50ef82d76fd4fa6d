"""A data set is a list of tracklets: the pictures of one person passing one camera."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from reidlib.data.images import read_image, resize
from reidlib.errors import ReidError

ANY = "any"  # the camera of a picture with no label; as a view, it holds every picture
DRAWN = (ANY, ANY)  # in place of two cameras: each person's pictures are dealt to the two views at random


class Frames(Protocol):
    """A source of pictures in time order, read on demand."""

    def __len__(self) -> int: ...

    def images(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        """Yield the frames at the ascending `indices`, as 8-bit RGB of any size."""

    def digest(self) -> str:
        """A hash that changes whenever a picture does."""


def pinned(frames: Frames) -> Frames:
    """The frames as they are now. Their digest stays, and a file that no longer has it is refused."""
    return frames.pinned() if hasattr(frames, "pinned") else frames


def changed(path: Path) -> ReidError:
    """The error for a file that differs from when it was pinned."""
    return ReidError(f"{path} has changed since it was first read; run again, or make a new Experiment")


@dataclass(frozen=True)
class ImageFiles:
    """Frames kept as one image file each. Once they are pinned, `hashes` has each file's SHA-256."""

    paths: tuple[Path, ...]
    hashes: tuple[bytes, ...] = field(default=(), repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.paths)

    def images(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        return map(self._image, indices)

    def digest(self) -> str:
        return hashlib.sha256(b"".join(self.pinned().hashes)).hexdigest()

    def pinned(self) -> "ImageFiles":
        hashes = self.hashes or tuple(hashlib.sha256(path.read_bytes()).digest() for path in self.paths)
        return ImageFiles(self.paths, hashes)

    def _image(self, index: int) -> np.ndarray:
        path = self.paths[index]
        if not self.hashes:
            return read_image(path)
        with suppress(FileNotFoundError):
            if hashlib.sha256(content := path.read_bytes()).digest() == self.hashes[index]:
                return read_image(path, content)
        raise changed(path)


@dataclass(frozen=True)
class Tracklet:
    """One person in one camera. `name` is unique within the data set.

    `side` is "probe" or "gallery" if the tracklet may stand on that side only.
    """

    name: str
    person: str
    camera: str
    frames: Frames
    side: str = ""

    def __len__(self) -> int:
        return len(self.frames)

    def stream(self, size: tuple[int, int], indices: Sequence[int] | None = None) -> Iterator[np.ndarray]:
        """Yield frames (all of them by default) one at a time, resized to (height, width)."""
        chosen = range(len(self)) if indices is None else indices
        return (resize(image, size) for image in self.frames.images(chosen))

    def read(self, size: tuple[int, int] = (128, 64), indices: Sequence[int] | None = None) -> np.ndarray:
        """The same frames in one array, shaped (frames, height, width, 3)."""
        return np.stack(list(self.stream(size, indices)))


@dataclass(frozen=True)
class Split:
    """Person ids to learn from, and person ids to test on."""

    train: tuple[str, ...]
    test: tuple[str, ...]

    def __post_init__(self) -> None:
        if shared := sorted(set(self.train) & set(self.test)):
            raise ReidError(f"person {shared[0]!r} is in both halves of a split; keep each person in one")


@dataclass(frozen=True)
class Dataset:
    """Tracklets, and the facts about them that a protocol needs.

    `cameras` is the usual (probe, gallery) pair. `step_frames` is the shortest and longest walking step, in
    frames. `splits_file` is the benchmark's own file of splits, if the user has it. With `distractors`, the
    people whom only the gallery camera saw are in every test gallery.

    In a set of `stills` each tracklet is one picture. `max_train` and `max_probes` then limit how many of a
    person's pictures are trained on (over both views) and used as probes; by default all are. The test
    gallery holds one picture a person if `single_shot`.

    The rest describes a user's `own` data. `split` is the division that its folders make. With `ready_made`
    it has features and no pictures. `notes` count what was left out, and `faults` forbid its use.
    """

    name: str
    tracklets: tuple[Tracklet, ...]
    cameras: tuple[str, str]
    step_frames: tuple[float, float] = (10.0, 20.0)
    splits_file: Path | None = None
    synthetic: bool = False
    distractors: bool = False
    stills: bool = False
    max_train: int | None = None
    max_probes: int | None = None
    single_shot: bool = True
    own: bool = False
    split: Split | None = None
    ready_made: bool = False
    notes: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()

    def __repr__(self) -> str:
        frames = sum(map(len, self.tracklets))
        content = f"{frames} stills" if self.stills else f"{len(self.tracklets)} tracklets, {frames} frames"
        return f"Dataset({self.name!r}: {content})"

    def view(self, camera: str) -> list[Tracklet]:
        """The tracklets of one camera."""
        if found := [tracklet for tracklet in self.tracklets if camera in (tracklet.camera, ANY)]:
            return found
        known = ", ".join(sorted({tracklet.camera for tracklet in self.tracklets}))
        raise ReidError(f"{self.name} has no camera {camera!r}; choose from {known}")

    def sides(self, cameras: tuple[str, str]) -> tuple[list[Tracklet], list[Tracklet]]:
        """The tracklets that can be probes, and those that can be in the gallery."""
        probes, gallery = map(self.view, cameras)
        return [t for t in probes if t.side != "gallery"], [t for t in gallery if t.side != "probe"]

    def people(self, cameras: tuple[str, str] | None = None) -> list[str]:
        """The sorted ids of those whom both cameras saw. Drawn views need two tracklets of a person."""
        if (cameras or self.cameras) == DRAWN:
            counts = Counter(t.person for t in self.tracklets if not t.side)
            return sorted(person for person, n in counts.items() if n > 1)
        probe, gallery = ({t.person for t in side} for side in self.sides(cameras or self.cameras))
        return sorted(probe & gallery)

    def digest(self) -> str:
        """A hash of every label and picture. In `own` data names count too: they tell train from test."""
        rows = sorted((t.name if self.own else t.camera, t.person, t.frames.digest()) for t in self.tracklets)
        return hashlib.sha256(repr(rows).encode()).hexdigest()
