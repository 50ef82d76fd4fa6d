"""Frames kept as one video file, decoded by OpenCV's FFmpeg one at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from reidlib.cache import cached
from reidlib.data.containers import is_truncated
from reidlib.data.frames import changed
from reidlib.errors import ReidError
from reidlib.inputs.state import Stamp, file_digest, stamp

os.environ.setdefault(
    "OPENCV_FFMPEG_LOGLEVEL", "-8"
)  # a bad clip gets one line from us, and none from FFmpeg


RETRIES = 100  # further frames that are tried after one fails to decode


@dataclass(frozen=True)
class Clip:
    """A video file. Once it is pinned, `sha256` is its hash, and other content is refused."""

    path: Path
    sha256: str = field(default="", repr=False, compare=False)

    def __len__(self) -> int:
        return _counts(self.path, self.digest())[0]

    @property
    def cut_short(self) -> bool:
        """Whether frames are lost, to damage or to the file's end. A header's count alone proves nothing."""
        length, stated, resumes = _counts(self.path, self.digest())
        return bool(resumes) or (length != stated and is_truncated(self.path))

    def rate(self) -> float:
        """Frames a second by the file's header, or at most 0 if it has none."""
        with self._open() as capture:
            return capture.get(cv2.CAP_PROP_FPS)

    def images(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        opened = self._check()
        with self._open() as capture:
            position = -1
            for index in indices:
                while position < index and capture.grab():  # seeking is inexact in most formats
                    position += 1
                decoded, frame = capture.retrieve()
                if self.sha256 and stamp(self.path) != opened:
                    raise changed(self.path)
                if position != index or not decoded:
                    raise self._unreadable(f"frame {index} does not decode")
                yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)

    def digest(self) -> str:
        return self.sha256 or file_digest(self.path)

    def pinned(self) -> "Clip":
        return Clip(self.path, self.digest())

    def _check(self) -> Stamp | None:
        """The file's stamp, once its content is known to be what was pinned. FFmpeg reads it for itself."""
        found = stamp(self.path)
        if self.sha256 and not (found and file_digest(self.path) == self.sha256):
            raise changed(self.path)
        return found

    def _count(self) -> np.ndarray:
        """The frames that decode, the header's estimate of them, and whether any decodes after a failure."""
        opened = self._check()
        with self._open() as capture:
            if not (length := sum(iter(capture.grab, False))):
                raise self._unreadable("no frame decodes")
            stated = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
            resumes = length < stated and any(capture.grab() for _ in range(RETRIES))
        if stamp(self.path) != opened:
            raise changed(self.path)
        return np.array([length, stated, resumes])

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


@lru_cache(2**18)
def _counts(path: Path, sha256: str) -> list[int]:
    clip = Clip(path, sha256)
    return cached(clip._count, clip, "counts", sha256).tolist()
