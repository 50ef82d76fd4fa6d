"""Descriptors' rows, kept in memory while they are few and in a temporary file once they are many."""

import weakref
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryFile, gettempdir
from threading import Lock
from typing import Self

import numpy as np

from reidlib.files import cache_root, writing

IN_MEMORY = 2**28  # bytes


class FeatureStore:
    """Rows for `count` tracklets: `put` each, on any thread, then `finish`.

    `indices[i]` are the rows of tracklet i. The file has no name, so it ends with the process, however that
    ends.
    """

    def __init__(self, count: int) -> None:
        self._folder = _spill_folder()
        self._file = SpooledTemporaryFile(IN_MEMORY, dir=str(self._folder))  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock, self._count = Lock(), 0
        self.indices = [np.empty(0, int)] * count

    def put(self, tracklet: int, rows: np.ndarray) -> None:
        with self._lock:
            with writing(self._folder):
                self._file.write(rows.tobytes())
            self._row, self._count = np.dtype((rows.dtype, rows.shape[1:])), self._count + len(rows)
            self.indices[tracklet] = np.arange(self._count - len(rows), self._count)

    def finish(self) -> Self:
        self._spilled = self._file.tell() > IN_MEMORY
        with writing(self._folder):
            self._file.seek(0)  # which flushes it
        if not self._spilled:
            self._table = np.frombuffer(self._file.read(), self._row)
            self._file.close()
        return self

    def get(self, indices: np.ndarray) -> np.ndarray:
        """A copy of those rows. The file is mapped only meanwhile, so that its pages do not stay resident."""
        with self._lock:  # mapping moves the file's position
            table = np.memmap(self._file, self._row, "r") if self._spilled else self._table
        return np.asarray(table)[indices]


def _spill_folder() -> Path:
    """The cache's folder is the first choice, since the temporary one is often in memory."""
    with suppress(OSError):
        cache_root().mkdir(0o700, parents=True, exist_ok=True)
        TemporaryFile(dir=cache_root()).close()
        return cache_root()
    return Path(gettempdir())
