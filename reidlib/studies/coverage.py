"""Whether an interval means what it says, measured where new people never run out."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from reidlib.evaluation.intervals import Estimate, lead, student
from reidlib.evaluation.results import score_distances
from reidlib.methods import Samples
from reidlib.methods.linalg import mean_distances, normalise_rows, principal_axes
from reidlib.studies.population import population

AXES, UNLABELLED = 40, 100  # the descriptor is reduced on so many people, who are then set aside


def _between_splits(estimate: Estimate, overlap: float) -> tuple[np.ndarray, np.ndarray]:
    count = len(estimate.splits)
    return student(
        estimate.mean, estimate.splits.std(axis=0, ddof=1) * np.sqrt(1 / count + overlap), count - 1
    )


RULES: dict[str, Callable[[Estimate], tuple[np.ndarray, np.ndarray]]] = {
    "splits as independent trials": lambda estimate: _between_splits(estimate, 0),
    "Nadeau and Bengio's correction": lambda estimate: _between_splits(estimate, 1),
    "identities alone": lambda e: student(e.mean, np.linalg.norm(e.pulls, axis=0), e.degrees),
    "identities and splits (the library)": Estimate.interval,
}


class World:
    """A large population, from which each study draws its own few people.

    Its two methods are exactly as good as each other: one learner, given either of two gallery frames.
    """

    def __init__(self, size: int = 1500, seed: int = 0) -> None:
        sides = population(UNLABELLED + size, (2, 2), seed, drift=0.5)
        _, axes = principal_axes(np.vstack([side[:UNLABELLED, 0] for side in sides]).astype(float), AXES)
        self.probes, self.galleries = (side[UNLABELLED:] @ axes for side in sides)

    def study(self, people: int, splits: int, rng: np.random.Generator) -> pd.DataFrame:
        """The table of scores that one laboratory would get, for the methods "a" and "b"."""
        drawn, rows = rng.choice(len(self.probes), people, replace=False), []
        for split in range(splits):
            train, test = np.array_split(rng.permutation(drawn), 2)
            probes = self.probes[np.r_[train, test], rng.integers(2, size=people)]
            for frame, method in enumerate("ab"):
                sides = _whiten(probes, self.galleries[np.r_[train, test], frame], len(train))
                probe, gallery = (Samples(side, test) for side in sides)
                found = score_distances(mean_distances(probe, gallery), probe, gallery)
                rows.append(
                    {"method": method, "split": split, "rank1": found["rank1"], "queries": found["queries"]}
                )
        return pd.DataFrame(rows)


def calibrate(world: World, studies: int, people: int = 60, seed: int = 0) -> pd.DataFrame:
    """For each rule, over many studies of 10 splits, in percent and points of rank 1.

    covers: how often the 95% interval holds the true score, which is the mean of all the studies.
    false alarms: how often the two equal methods are called different.
    width: of the interval for the score.
    narrowing: how much the score's or the lead's interval shrinks at 100 splits, whichever shrinks more.
    """
    rng = np.random.default_rng(seed)

    def ends(scores: pd.DataFrame) -> np.ndarray:
        """(rules, the score and the lead, low and high)."""
        a, b = (scores[scores["method"] == method] for method in "ab")
        estimates = Estimate.of(a, ["rank1"]), lead(a, b, ["rank1"])
        return np.array([[rule(estimate) for estimate in estimates] for rule in RULES.values()])[..., 0]

    tables = [world.study(people, 100 if i < studies / 25 else 10, rng) for i in range(studies)]
    firsts = [table[table["split"] < 10] for table in tables]
    few = np.array([*map(ends, firsts)])
    many = np.array(
        [ends(table) for table, first in zip(tables, firsts, strict=True) if len(table) > len(first)]
    )
    truth = np.array([np.mean([table["rank1"].mean() for table in firsts]), 0])
    inside = 100 * ((few[..., 0] <= truth) & (truth <= few[..., 1])).mean(axis=0)
    before, after = (np.ptp(found[: len(many)], axis=-1).mean(axis=0) for found in (few, many))
    columns = {"covers": inside[:, 0], "false alarms": 100 - inside[:, 1]}
    columns |= {
        "width": np.ptp(few[:, :, 0], axis=-1).mean(axis=0),
        "narrowing": 100 * (1 - after / before).max(axis=1),
    }
    return pd.DataFrame(columns, pd.Index(RULES, name="rule"))


def _whiten(probes: np.ndarray, gallery: np.ndarray, trained: int) -> list[np.ndarray]:
    """A quick relative of KISSME. It learns from the first rows, and returns the embeddings of the others."""
    a, b = (side - side[:trained].mean(axis=0) for side in (probes, gallery))
    scatter = (a - b)[:trained].T @ (a - b)[:trained]
    factor = np.linalg.cholesky(scatter + 0.3 * scatter.diagonal().mean() * np.eye(len(scatter)))
    return [normalise_rows(np.linalg.solve(factor, side[trained:].T).T) for side in (a, b)]
