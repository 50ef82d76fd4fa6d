"""How features are centred and scaled before a method sees them."""

from functools import reduce

import numpy as np

from reidlib.methods.linalg import normalise_rows
from reidlib.methods.samples import Samples
from reidlib.methods.sharing import shared


@shared(kept=2)
def mean_row(side: Samples) -> np.ndarray:
    """The mean of all rows."""
    return reduce(np.add, (X.sum(axis=0, dtype=float) for X in side.batches())) / len(side.items)


@shared(kept=4)
def scaled(side: Samples, mean: np.ndarray, blocks: tuple[int, ...], norm: str) -> Samples:
    """Subtract `mean`, then give each row a "length" or a "sum" of 1, in equal parts for the blocks.

    The norm "none" only subtracts.
    """

    def scale(rows: np.ndarray) -> np.ndarray:
        rows = rows - mean
        for block in np.split(rows, np.cumsum(blocks)[:-1], axis=1):
            if norm == "length":
                normalise_rows(block, length=len(blocks) ** -0.5)
            elif norm == "sum":
                sums = block.sum(axis=1, keepdims=True)
                block /= len(blocks) * np.where(sums > 0, sums, 1)
        return rows

    return side.map(scale, blocks)


@shared(kept=2)
def anonymous(side: Samples) -> Samples:
    """The same rows and items, without person ids."""
    side = side.map(lambda rows: rows, side.blocks)
    side.people = None
    vars(side).pop("item_people", None)
    return side
