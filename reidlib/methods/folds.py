"""Folds over training people, for choosing settings without touching the test people."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from reidlib.methods.base import require
from reidlib.methods.samples import Samples

Sides = tuple[Samples, Samples]

ENOUGH = 300  # held-out people: twice as many as all of PHDL's folds hold on iLIDS-VID


def held_out_people(
    probe: Samples, gallery: Samples, folds: int, seed: int = 0, enough: int | None = ENOUGH
) -> list[np.ndarray]:
    """The people of each fold. Each person seen on both sides is held out once, until `enough` have been.

    A fold holds at least 2 people, so there may be fewer folds than asked. People are dealt in an order that
    comes from their features, so neither their names nor the order of the rows matters.
    """
    rng = np.random.default_rng(seed)
    direction = rng.normal(size=probe.width)
    marks = pd.Series(np.hstack([X @ direction for X in probe.batches()])).groupby(probe.row_people).max()
    people = marks[marks.index.isin(gallery.row_people)].sort_values(kind="stable").index.to_numpy()
    require(folds >= 2, f"folds must be at least 2, not {folds}")
    require(len(people) >= 4, f"cross-validation needs 4 training people on both sides, not {len(people)}")
    require(enough is None or enough >= 1, f"enough must be at least 1, not {enough}")
    groups = np.array_split(rng.permutation(people), min(folds, len(people) // 2))
    return groups[: 1 + np.searchsorted(np.cumsum([*map(len, groups)]), enough or len(people))]


def person_folds(
    probe: Samples, gallery: Samples, folds: int, seed: int = 0, enough: int | None = ENOUGH
) -> Iterator[tuple[Sides, Sides]]:
    """Yield (fitting, held-out) samples for each fold of `held_out_people`."""
    for held in held_out_people(probe, gallery, folds, seed, enough):
        rest = (side.of(side.item_people[~np.isin(side.item_people, held)]) for side in (probe, gallery))
        yield (next(rest), next(rest)), (probe.of(held), gallery.of(held))
