"""One side of a matching problem, as plain arrays."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from reidlib.errors import ReidError


class Samples:
    """Feature rows with their labels. An *item* is what gets ranked: one image, or one video.

    Parameters
    ----------
    features : array_like of shape (rows, dimensions)
        One sample a row.
    people : array_like, optional
        An id for each row. Only `fit` needs them.
    items : array_like, optional
        Rows with the same label form one item. By default each row is an item of its own. Items are ordered
        by first appearance, and the attribute `items` holds each row's item number.
    blocks : tuple of int, optional
        The widths of the descriptors that lie side by side in a row.
    cameras : array_like, optional
        The camera of each row. Without them, a side is taken to be one camera.

    Examples
    --------
    >>> videos = Samples([[0, 1], [2, 3], [4, 4]], people=["a", "a", "b"], items=[7, 7, 3])
    >>> len(videos), videos.means().tolist()
    (2, [[1.0, 2.0], [4.0, 4.0]])
    """

    def __init__(
        self,
        features: ArrayLike,
        people: ArrayLike | None = None,
        items: ArrayLike | None = None,
        blocks: tuple[int, ...] | None = None,
        cameras: ArrayLike | None = None,
    ) -> None:
        self.features = np.asarray(features)
        if self.features.ndim != 2 or not self.features.size or self.features.dtype.kind not in "biuf":
            shape, kind = self.features.shape, self.features.dtype
            raise ReidError(f"features must be a table of numbers, one sample a row; got {kind} {shape}")
        rows, width = self.features.shape
        self._label(rows, people, items, (width,) if blocks is None else blocks, cameras)
        if self.width != width:
            raise ReidError(f"blocks add up to {self.width}, but a row has {width} features")

    def _label(
        self,
        rows: int,
        people: ArrayLike | None,
        items: ArrayLike | None,
        blocks: tuple[int, ...],
        cameras: ArrayLike | None,
    ) -> None:
        self.people = None if people is None else _one_per_row("people", people, rows)
        self.items = np.arange(rows) if items is None else _numbered(_one_per_row("items", items, rows))
        self.blocks = tuple(blocks)
        self.cameras = None if cameras is None else _one_per_row("cameras", cameras, rows).astype(str)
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
    def item_cameras(self) -> np.ndarray:
        """The camera of each item."""
        if self.cameras is None:
            raise ReidError("these samples have no cameras; pass Samples(features, people, cameras=cameras)")
        return self.cameras[np.unique(self.items, return_index=True)[1]]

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

    def map(
        self, function: Callable[..., np.ndarray], blocks: tuple[int, ...], *labels: np.ndarray
    ) -> "Samples":
        """The same labels on `function(rows, *labels)`, which maps each row alone to one of `blocks`."""
        return self.with_features(function(self.features, *labels), blocks)

    def split_blocks(self) -> list[np.ndarray]:
        """Views of `features`, one for each descriptor block."""
        return np.split(self.features, np.cumsum(self.blocks)[:-1], axis=1)

    def with_features(self, features: np.ndarray, blocks: tuple[int, ...] | None = None) -> "Samples":
        """The same labels on other `features`, made of these `blocks`."""
        return Samples(features, self.people, self.items, blocks, self.cameras)

    def take(self, rows: np.ndarray) -> "Samples":
        """Some `rows`, given by their numbers or by a mask."""
        people, cameras = (None if labels is None else labels[rows] for labels in (self.people, self.cameras))
        return Samples(self.features[rows], people, self.items[rows], self.blocks, cameras)

    def of(self, people: ArrayLike) -> "Samples":
        """The rows of the given `people`."""
        return self.take(np.isin(self.row_people, people))

    def parts(self, count: int) -> Iterator["Samples"]:
        """The items in order, in `count` runs of about equal length."""
        runs = np.array_split(np.arange(len(self)), min(count, len(self)))
        return (self.take(np.isin(self.items, run)) if count > 1 else self for run in runs)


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
