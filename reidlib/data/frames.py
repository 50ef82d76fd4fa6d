"""What a tracklet holds: pictures that are read on demand, or rows of precomputed features."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from reidlib.data.images import read_image
from reidlib.errors import ReidError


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


@dataclass(frozen=True, eq=False)
class FeatureRows:
    """Precomputed features, a row for each frame. The pictures themselves are not at hand."""

    features: np.ndarray

    def __len__(self) -> int:
        return len(self.features)

    def images(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        raise ReidError("this needs pictures, and the data set has only features; give a folder or manifest")

    def digest(self) -> str:
        return hashlib.sha256(repr(self.features.shape).encode() + self.features.tobytes()).hexdigest()


@dataclass(frozen=True)
class Subset:
    """The frames of `source` at the ascending positions `kept`."""

    source: Frames
    kept: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.kept)

    def images(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        return self.source.images([self.kept[i] for i in indices])

    def pinned(self) -> "Subset":
        return Subset(pinned(self.source), self.kept)

    def digest(self) -> str:
        return hashlib.sha256(repr((self.source.digest(), self.kept)).encode()).hexdigest()
