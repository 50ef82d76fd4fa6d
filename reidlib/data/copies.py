"""Find pictures that are the same by content, whatever their files' names and formats."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reidlib.cache import cached
from reidlib.data.arrays import Rows
from reidlib.data.dataset import Frames, pinned


def fingerprint(picture: np.ndarray) -> int:
    """A 64-bit hash of an array's shape and values."""
    return int.from_bytes(hashlib.sha256(repr(picture.shape).encode() + picture.tobytes()).digest()[:8])


def contents(frames: Frames, start: int = 0) -> Iterator[np.ndarray]:
    """The pictures from `start` on, or the rows of features that stand for them."""
    return (
        iter(frames.features[start:])
        if isinstance(frames, Rows)
        else frames.images(range(start, len(frames)))
    )


def fingerprints(frames: Frames) -> list[int]:
    """The fingerprint of each frame."""
    frames = pinned(frames)

    def compute() -> np.ndarray:
        return np.fromiter(map(fingerprint, contents(frames)), np.uint64)

    return (compute() if isinstance(frames, Rows) else cached(compute, fingerprint, frames.digest())).tolist()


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
