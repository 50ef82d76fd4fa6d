"""One side of a matching problem, as plain arrays."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from reidlib.errors import ReidError


class Samples:
    """Feature rows with their labels. An *item* is what gets ranked: one image, or one video.

    features: (rows, dimensions).
    people: an id for each row. Only `fit` needs them.
    items: rows with the same label form one item. By default each row is an item of its own.
        Items are ordered by first appearance, and `self.items` holds each row's item number.
    blocks: the widths of the descriptors that lie side by side in a row.
    """

    def __init__(
        self,
        features: ArrayLike,
        people: ArrayLike | None = None,
        items: ArrayLike | None = None,
        blocks: tuple[int, ...] | None = None,
    ) -> None:
        self.features = np.asarray(features)
        if self.features.ndim != 2 or not self.features.size or self.features.dtype.kind not in "biuf":
            shape, kind = self.features.shape, self.features.dtype
            raise ReidError(f"features must be a table of numbers, one sample a row; got {kind} {shape}")
        rows, width = self.features.shape
        self._label(rows, people, items, (width,) if blocks is None else blocks)
        if self.width != width:
            raise ReidError(f"blocks add up to {self.width}, but a row has {width} features")

    def _label(
        self, rows: int, people: ArrayLike | None, items: ArrayLike | None, blocks: tuple[int, ...]
    ) -> None:
        self.people = None if people is None else _one_per_row("people", people, rows)
        self.items = np.arange(rows) if items is None else _numbered(_one_per_row("items", items, rows))
        self.blocks = tuple(blocks)
        if self.people is not None and np.any(self.item_people[self.items] != self.people):
            raise ReidError("one item holds rows of two people; give each video a label of its own")

    def __repr__(self) -> str:
        return f"Samples({len(self)} items, {len(self.items)} rows, {self.width} features)"

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def width(self) -> int:
        """The number of features in a row."""
        return sum(self.blocks)

    @property
    def rows_held(self) -> int:
        """The number of rows that a method is sure to hold in memory at once."""
        return len(self.items)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of rows in each item."""
        return np.bincount(self.items)

    @property
    def row_people(self) -> np.ndarray:
        """The person of each row."""
        if self.people is None:
            raise ReidError("these samples have no person ids; pass Samples(features, people)")
        return self.people

    @cached_property
    def item_people(self) -> np.ndarray:
        """The person of each item."""
        return self.row_people[np.unique(self.items, return_index=True)[1]]

    @cached_property
    def averager(self) -> sparse.csr_array:
        """The (items, rows) matrix that averages the rows of each item."""
        return sparse.csr_array((1 / self.sizes[self.items], (self.items, np.arange(len(self.items)))))

    def means(self) -> np.ndarray:
        """The mean row of each item."""
        return self.averager @ self.features

    def batches(self) -> Iterator[np.ndarray]:
        """All the rows, in order, in one array or several."""
        yield self.features

    def map(self, function: Callable[[np.ndarray], np.ndarray], blocks: tuple[int, ...]) -> "Samples":
        """The same labels on `function(rows)`, which treats each row alone and gives rows of `blocks`."""
        return self.with_features(function(self.features), blocks)

    def split_blocks(self) -> list[np.ndarray]:
        """Views of `features`, one for each descriptor block."""
        return np.split(self.features, np.cumsum(self.blocks)[:-1], axis=1)

    def with_features(self, features: np.ndarray, blocks: tuple[int, ...] | None = None) -> "Samples":
        """The same labels on other features."""
        return Samples(features, self.people, self.items, blocks)

    def of(self, people: ArrayLike) -> "Samples":
        """The rows of the given people."""
        keep = np.isin(self.row_people, people)
        return Samples(self.features[keep], self.row_people[keep], self.items[keep], self.blocks)


def _one_per_row(name: str, labels: ArrayLike, rows: int) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.shape != (rows,):
        raise ReidError(
            f"there are {rows} rows of features but {name} has shape {labels.shape}; give one a row"
        )
    return labels


def _numbered(labels: np.ndarray) -> np.ndarray:
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return first.argsort().argsort()[inverse]
