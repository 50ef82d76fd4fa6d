"""Whether labels match better than chance, and how well a method does on people whom it has not seen."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from reidlib.errors import ReidError
from reidlib.evaluation.ranking import score_ranking
from reidlib.methods import Euclidean, Samples
from reidlib.methods.folds import person_folds

FOLDS, HELD_OUT = 3, 50  # the folds end once so many people have been held out
FEWEST_TO_SCORE, FEWEST_TO_REFUSE = 8, 12  # people; with fewer, right labels often look like false ones
EVIDENCE = 2.33  # standard errors, which false labels reach once in a hundred tries
CLEAR_RANK = 0.38  # a mean of `person_ranks` that passes too, since few people cannot give that much evidence


class HeldOut(NamedTuple):
    """Scores in percent on so many held-out `people`, and the rank 1 that guessing would give."""

    people: int
    rank1: float
    map: float
    chance: float

    def __str__(self) -> str:
        return (
            "held out, {people} people: rank 1 of {rank1:.1f} (chance {chance:.1f}), mAP of {map:.1f}".format(
                **self._asdict()
            )
        )


def person_ranks(distances: np.ndarray, probes: np.ndarray, gallery: np.ndarray) -> np.ndarray:
    """For each person on both sides, the share of gallery people who are nearer than they are themselves."""
    rows = Samples(distances, items=probes, people=probes)
    columns = Samples(rows.means().T, items=gallery, people=gallery)
    means, own = columns.means().T, rows.item_people[:, None] == columns.item_people
    means, true = means[own.any(axis=1)], means[own][:, None]
    return ((means < true).sum(axis=1) + (means == true).sum(axis=1) / 2) / means.shape[1]


def lead_over_chance(ranks: np.ndarray) -> float:
    """In standard errors. Under false labels each of `person_ranks` is uniform between 0 and 1."""
    return float((0.5 - ranks.mean()) * np.sqrt(12 * len(ranks)))


def validate(method: Any, probe: Samples, gallery: Samples) -> HeldOut | None:
    """Score a method on folds of its training people, or return None if they are too few.

    Labels are refused if neither the method nor the plain distance matches them better than chance.
    """
    if (count := len(np.intersect1d(probe.item_people, gallery.item_people))) < FEWEST_TO_SCORE:
        return None
    scores, ranks = [], []
    for fitting, held in person_folds(probe, gallery, FOLDS, enough=HELD_OUT):
        try:
            distances = clone(method).fit(*fitting).distances(*held)
        except ReidError:  # a setting may need all the people; any other fault recurs in the full fit
            return None
        people = held[0].item_people, held[1].item_people
        ranking = score_ranking(distances, *people)
        scores.append((ranking.cmc[0], ranking.map, np.mean(people[0][:, None] == people[1])))
        ranks.append(person_ranks(distances, *people))
    held_out = HeldOut(
        sum(map(len, ranks)), *(100 * np.average(scores, axis=0, weights=[*map(len, ranks)])).tolist()
    )
    if count >= FEWEST_TO_REFUSE and not (_passes(np.concatenate(ranks)) or _plainly_passes(probe, gallery)):
        raise ReidError(
            f"the labels match no better than chance ({held_out}); "
            "an id must mean one person in every camera, "
            "which a tracker's numbers do not, and folders must be camera/person. "
            "`reidlib data check` says how "
            "they were read"
        )
    return held_out


def _passes(ranks: np.ndarray) -> bool:
    return lead_over_chance(ranks) > EVIDENCE or bool(ranks.mean() < CLEAR_RANK)


def _plainly_passes(probe: Samples, gallery: Samples) -> bool:
    """The plain distance learns nothing from the labels, so it can be tried on everyone at once."""
    if gallery.blocks[: len(probe.blocks)] != probe.blocks:
        return False
    sides = probe, gallery.map(lambda rows: rows[:, : probe.width], probe.blocks)
    distances = Euclidean().fit(*sides).distances(*sides)
    return _passes(person_ranks(distances, probe.item_people, gallery.item_people))
