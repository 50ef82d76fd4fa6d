"""Descriptors' rows, kept in memory while they are few and in a temporary file once they are many."""

import weakref
from collections.abc import Callable, Sequence
from tempfile import SpooledTemporaryFile
from threading import Lock

import numpy as np

from reidlib.cache import unwritable
from reidlib.features.extract import Footage
from reidlib.files import cache_root
from reidlib.parallel import parallel_map

IN_MEMORY = 2**28  # bytes


class Shelf:
    """The rows that `describe` gives to each tracklet. `places[i]` holds the row numbers of tracklet i.

    The file is in the cache's folder. It has no name, so it ends with the process, however that ends.
    """

    def __init__(
        self, describe: Callable[[Footage], np.ndarray], footage: Sequence[Footage], label: str
    ) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY, dir=str(cache_root()))  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock, self._count = Lock(), 0
        self.places = parallel_map(lambda each: self._put(describe(each)), footage, label)
        self._spilled = self._file.tell() > IN_MEMORY
        self._file.seek(0)  # which flushes it
        if not self._spilled:
            self._table = np.frombuffer(self._file.read(), self._row)
            self._file.close()

    def _put(self, rows: np.ndarray) -> np.ndarray:
        with self._lock:
            try:
                if self._file.tell() + rows.nbytes > IN_MEMORY:
                    cache_root().mkdir(parents=True, exist_ok=True)
                self._file.write(rows.tobytes())
            except OSError as error:
                raise unwritable(error) from error
            self._row, self._count = np.dtype((rows.dtype, rows.shape[1:])), self._count + len(rows)
            return np.arange(self._count - len(rows), self._count)

    def get(self, places: np.ndarray) -> np.ndarray:
        """A copy of those rows. The file is mapped only meanwhile, so that its pages do not stay resident."""
        table = np.memmap(self._file, self._row, "r") if self._spilled else self._table
        return np.asarray(table)[places]
