"""Frames kept as one video file, decoded by OpenCV's FFmpeg one at a time."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from reidlib.cache import cached
from reidlib.errors import ReidError

os.environ.setdefault(
    "OPENCV_FFMPEG_LOGLEVEL", "-8"
)  # a bad clip gets one line from us, and none from FFmpeg


@dataclass(frozen=True)
class Clip:
    """A video file as it is now: it is hashed and counted once, so make a new one if the file changes."""

    path: Path

    def __len__(self) -> int:
        return self._counts[0]

    @property
    def stated_length(self) -> int:
        """The number of frames by the file's header, which may be an estimate. `len` is the true number."""
        return self._counts[1]

    @property
    def cut_short(self) -> bool:
        """Whether clearly fewer frames decode than the header states."""
        return len(self) < 0.9 * self.stated_length - 1

    def rate(self) -> float:
        """Frames a second by the file's header, or at most 0 if it has none."""
        with self._open() as capture:
            return capture.get(cv2.CAP_PROP_FPS)

    def images(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        with self._open() as capture:
            position = -1
            for index in indices:
                while position < index and capture.grab():  # seeking is inexact in most formats
                    position += 1
                decoded, frame = capture.retrieve()
                if position != index or not decoded:
                    raise self._unreadable(f"frame {index} does not decode")
                yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)

    def digest(self) -> str:
        return self._digest

    @cached_property
    def _digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @cached_property
    def _counts(self) -> list[int]:
        return cached(self._count, self, "counts", self._digest).tolist()

    def _count(self) -> np.ndarray:
        with self._open() as capture:
            if not (length := sum(iter(capture.grab, False))):
                raise self._unreadable("no frame decodes")
            return np.array([length, max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))])

    @contextmanager
    def _open(self) -> Iterator[cv2.VideoCapture]:
        name = str(
            self.path.absolute()
        )  # FFmpeg would read a relative name such as "rtp:1.avi" as an address
        if name != name.encode(errors="replace").decode():
            raise ReidError(f"the path of the video {name!a} is not valid Unicode; rename it")
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        try:
            yield capture
        finally:
            capture.release()

    def _unreadable(self, cause: str) -> ReidError:
        return ReidError(f"cannot read the video {self.path} ({cause}); replace or remove it")
