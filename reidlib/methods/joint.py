"""The distances among all test items, probes and gallery together, without holding them all."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from reidlib.methods.samples import Samples

BLOCK = 2**24  # distances at a time


class Joint(NamedTuple):
    """Of `count` items.

    `rows` gives the distances from some to all, and `pairs`, if there is one, from i to j.
    """

    count: int  # type: ignore[assignment]
    rows: Callable[[slice], np.ndarray]
    pairs: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None

    def blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        """The first item of each block of rows, and the block in float32."""
        size = max(1, BLOCK // self.count)
        for start in range(0, self.count, size):
            yield (
                start,
                np.ascontiguousarray(self.rows(slice(start, min(start + size, self.count))), np.float32),
            )

    def at(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """The distances from items i, which ascend, to items j."""
        if self.pairs:
            return self.pairs(i, j)
        found = np.empty(len(i), np.float32)
        for start, block in self.blocks():
            own = slice(*np.searchsorted(i, [start, start + len(block)]))
            found[own] = block[i[own] - start, j[own]]
        return found


def between_points(probe: Samples, gallery: Samples, metric: np.ndarray | None = None) -> Joint:
    """The mean of d^T M d over the differences d between two items' rows.

    Without a `metric`, M is the identity.
    """

    def squares(rows: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", rows if metric is None else rows @ metric, rows)

    centre = next(gallery.batches()).mean(axis=0)  # about which float32 loses least
    sides = [side.map(lambda rows: rows - centre, side.blocks) for side in (probe, gallery)]
    own = np.hstack([side.averager @ np.hstack([*map(squares, side.batches())]) for side in sides]).astype(
        np.float32
    )
    parts = (part for side in sides for part in side.parts(1 + len(side) * side.width // BLOCK))
    means = np.vstack([part.means().astype(np.float32) for part in parts])
    mapped = means if metric is None else (means @ metric).astype(np.float32)

    def rows(some: slice) -> np.ndarray:
        found = (-2 * mapped[some]) @ means.T
        found += own
        return np.add(found, own[some, None], out=found)

    def pairs(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        starts = np.searchsorted(i, np.arange(len(own) + 1))
        return (
            own[i]
            + own[j]
            - 2 * np.hstack([means[j[a:b]] @ x for x, a, b in zip(mapped, starts, starts[1:], strict=False)])
        )

    return Joint(len(own), rows, pairs)
