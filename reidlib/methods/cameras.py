"""What changes when a side holds several cameras: each gets a mean, and repeated pictures can be thinned."""

import numpy as np
import pandas as pd

from reidlib.methods.samples import Samples
from reidlib.methods.sharing import shared

PRIOR_ROWS = 1  # a camera's mean counts so many rows at the overall mean, in case it has few of its own


def several_cameras(*sides: Samples) -> bool:
    """Whether any side mixes cameras. If not, a side is a camera, as in both papers."""
    return all(side.cameras is not None for side in sides) and any(
        len(set(side.item_cameras)) > 1 for side in sides
    )


@shared(kept=2)
def camera_means(cameras: np.ndarray, *sides: Samples) -> np.ndarray:
    """The mean row of each of the sorted `cameras`, over these sides."""
    sums, counts = np.zeros((len(cameras), sides[0].width)), np.zeros((len(cameras), 1))
    for side in sides:
        members, start = cameras[:, None] == side.item_cameras[side.items], 0
        counts += members.sum(axis=1, keepdims=True)
        for rows in side.batches():
            sums += members[:, start : start + len(rows)].astype(float) @ rows
            start += len(rows)
    return (sums + PRIOR_ROWS * sums.sum(axis=0) / counts.sum()) / (counts + PRIOR_ROWS)


def camera_numbers(side: Samples, known: np.ndarray) -> np.ndarray:
    """For each row, the position of its camera among the `known`, or -1."""
    return np.full(len(side.items), -1) if side.cameras is None else pd.Index(known).get_indexer(side.cameras)


def content_marks(side: Samples) -> np.ndarray:
    """A number for each row that orders the rows by what they hold, whatever their names and places."""
    direction = np.cos(np.arange(side.width) ** 2.0)
    return np.hstack([rows @ direction for rows in side.batches()])


def evenly_few(groups: np.ndarray, marks: np.ndarray, sizes: np.ndarray, limit: int) -> np.ndarray:
    """A mask that keeps equally many from each group: at least one, and as many as `limit` has room for.

    `sizes` is what each member counts towards the limit. Those with the smallest last digits of their `marks`
    are kept, which is as good as a draw.
    """
    places = (
        pd.Series(marks / (marks.std() or 1) * 1e3 % 1).groupby(groups).rank(method="first").to_numpy(int)
    )
    totals = np.bincount(places, sizes).cumsum()
    return places <= max(1, np.searchsorted(totals, limit, side="right") - 1)


@shared()
def thinned(probe: Samples, gallery: Samples, limit: int | None) -> tuple[Samples, Samples]:
    """Sides of several cameras, with as many items of a person in a camera as `limit` rows allow."""
    sides = probe, gallery
    if limit is None or len(probe.items) + len(gallery.items) <= limit or not several_cameras(*sides):
        return sides
    labels = [
        (i, *pair) for i, s in enumerate(sides) for pair in zip(s.item_people, s.item_cameras, strict=True)
    ]
    marks = np.hstack([side.averager @ content_marks(side) for side in sides])
    keep = evenly_few(pd.factorize(pd.Series(labels))[0], marks, np.r_[probe.sizes, gallery.sizes], limit)
    return probe.take(keep[: len(probe)][probe.items]), gallery.take(keep[len(probe) :][gallery.items])
