"""Samples that are too many to hold at once, such as every frame of thousands of videos."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from reidlib.methods.limits import require_room
from reidlib.methods.samples import Samples

Reader = Callable[[np.ndarray], np.ndarray]  # from row numbers to those rows

HELD = 2**25  # the most numbers that are simply read into memory
BATCH = 2**20  # numbers at a time, which stay in the processor's cache


def stream(
    read: Reader,
    people: np.ndarray | None,
    items: np.ndarray,
    blocks: tuple[int, ...],
    cameras: np.ndarray | None = None,
) -> Samples:
    """The samples whose rows `read` gives: plain if they are few, and otherwise read on demand."""
    if len(items) * sum(blocks) <= HELD:
        return Samples(read(np.arange(len(items))), people, items, blocks, cameras)
    return Streamed(read, people, items, blocks, cameras)


class Streamed(Samples):
    """`batches`, `means`, `map` and `take` hold a few rows at a time.

    Asking for `features` holds them all.
    """

    def __init__(
        self,
        read: Reader,
        people: ArrayLike | None,
        items: np.ndarray,
        blocks: tuple[int, ...],
        cameras: ArrayLike | None = None,
    ) -> None:
        self._source = read
        self._label(len(items), people, items, blocks, cameras)

    def __reduce__(self) -> tuple[Any, ...]:
        return Samples, (self.features, self.people, self.items, self.blocks, self.cameras)

    @property
    def rows_held(self) -> int:
        return len(self)  # each item's mean

    @cached_property
    def features(self) -> np.ndarray:  # type: ignore[override]
        require_room(len(self.items), self.width)
        table = np.empty((len(self.items), self.width), self._source(np.arange(1)).dtype)
        for rows in self._runs():
            table[rows] = self._source(rows)
        return table

    def batches(self) -> Iterator[np.ndarray]:
        return map(self._read, self._runs())

    def means(self) -> np.ndarray:
        means = np.zeros((len(self), self.width))
        for rows in self._runs():
            items, local = np.unique(self.items[rows], return_inverse=True)
            weights = sparse.csr_array((1 / self.sizes[items][local], (local, np.arange(len(rows)))))
            means[items] += weights @ self._read(rows)
        return means

    def map(
        self, function: Callable[..., np.ndarray], blocks: tuple[int, ...], *labels: np.ndarray
    ) -> Samples:
        def read(rows: np.ndarray) -> np.ndarray:
            return function(self._read(rows), *(each[rows] for each in labels))

        return Streamed(read, self.people, self.items, blocks, self.cameras)

    def take(self, rows: np.ndarray) -> Samples:
        kept = np.arange(len(self.items))[rows]
        people, cameras = (None if labels is None else labels[kept] for labels in (self.people, self.cameras))
        return stream(lambda some: self._read(kept[some]), people, self.items[kept], self.blocks, cameras)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        return self.features[rows] if "features" in vars(self) else self._source(rows)

    def _runs(self) -> list[np.ndarray]:
        size = max(16, BATCH // self.width)
        return np.split(np.arange(len(self.items)), range(size, len(self.items), size))
