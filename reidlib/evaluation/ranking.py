"""CMC, mean average precision and mINP of a distance matrix.

Tied distances score their expectation over all orders of the tie. A model that says the same of everyone
therefore scores chance, whatever the order of the gallery.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from reidlib.errors import ReidError
from reidlib.jit import compiled


@dataclass(frozen=True)
class Ranking:
    """Scores as fractions.

    Parameters
    ----------
    cmc : ndarray
        `cmc[k - 1]` is the share of probes with a true match in their first k places.
    ap : ndarray
        Each probe's average precision: the mean of the precision at each true match. It is NaN for a probe
        with no true match in the gallery. Those are left out of every score, and counted in `unmatched`.
    ranks : ndarray
        The best place that each probe's first true match can take.
    ties : ndarray
        The number of wrong items at the very same distance as that match.
    inp : ndarray
        Each probe's inverse negative penalty (Ye et al., arXiv:2001.04193): the precision at its last true
        match.
    """

    cmc: np.ndarray
    ap: np.ndarray
    ranks: np.ndarray
    ties: np.ndarray
    inp: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Ranking"]) -> "Ranking":
        """The ranking of all the probes of several `parts`."""
        weights = [len(part.ap) - part.unmatched for part in parts]
        each = (np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)[1:])
        return (
            parts[0] if len(parts) == 1 else cls(np.average([part.cmc for part in parts], 0, weights), *each)
        )

    @property
    def minp(self) -> float:
        """The mean of `inp`."""
        return float(np.nanmean(self.inp))

    @property
    def map(self) -> float:
        """The mean of `ap`."""
        return float(np.nanmean(self.ap))

    @property
    def unmatched(self) -> int:
        """The number of probes with no true match."""
        return int(np.isnan(self.ap).sum())


def score_ranking(
    distances: ArrayLike,
    probe_people: ArrayLike,
    gallery_people: ArrayLike,
    probe_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
    *,
    max_rank: int = 50,
) -> Ranking:
    """Score a matrix of distances.

    Parameters
    ----------
    distances : array_like of shape (probes, gallery)
        Smaller is more alike.
    probe_people, gallery_people : array_like
        The identities.
    probe_cameras, gallery_cameras : array_like, optional
        If they are given, a probe's own person in its own camera is ignored: the same-camera rule.
    max_rank : int
        The length of the CMC curve.

    Returns
    -------
    Ranking

    Examples
    --------
    >>> ranking = score_ranking([[0.1, 0.2, 0.3, 0.4]], ["a"], ["a", "b", "c", "a"], max_rank=2)
    >>> ranking.cmc.tolist(), ranking.map, ranking.minp
    ([1.0, 1.0], 0.75, 0.5)
    """
    distances = np.asarray(distances)
    if distances.dtype.kind not in "biuf":
        raise ReidError(f"distances must be real numbers, not {distances.dtype}")
    if max_rank < 1:
        raise ReidError(f"max_rank must be at least 1, not {max_rank}")
    distances = np.asarray(distances, np.float32 if distances.dtype == np.float32 else float, order="C")
    people = _shared_codes("people", probe_people, gallery_people, distances.shape)
    if probe_cameras is None and gallery_cameras is None:
        probe_cameras, gallery_cameras = np.zeros_like(people[0]), np.ones_like(people[1])
    cameras = _shared_codes("cameras", probe_cameras, gallery_cameras, distances.shape)
    by_person = np.argsort(people[1])
    starts, stops = (np.searchsorted(people[1][by_person], people[0], side) for side in ("left", "right"))
    hits, (ap, inp) = np.zeros(max_rank), np.empty((2, len(distances)))
    ranks, ties = np.zeros((2, len(distances)), int)
    for i, row in enumerate(distances):
        if np.isnan(row.min()):
            raise ReidError(f"the distances of probe {i} hold NaN; check the features and the fitted model")
        own = by_person[starts[i] : stops[i]]
        ap[i], inp[i], ranks[i], ties[i] = _score_probe(row, own, cameras[0][i], cameras[1], hits)
    if np.isnan(ap).all():
        raise ReidError("no probe has a true match in another camera; check the person and camera ids")
    return Ranking(hits / np.isfinite(ap).sum(), ap, ranks, ties, inp)


def _shared_codes(
    name: str, probe: ArrayLike | None, gallery: ArrayLike | None, shape: tuple[int, ...]
) -> list[np.ndarray]:
    probe, gallery = np.asarray(probe), np.asarray(gallery)
    if probe.ndim != 1 or gallery.ndim != 1 or probe.shape + gallery.shape != shape or 0 in shape:
        raise ReidError(
            f"distances of shape {shape} need {name} for each probe and each gallery item; "
            f"got shapes {probe.shape} and {gallery.shape}"
        )
    codes = pd.factorize(np.concatenate([probe, gallery]))[0]
    if codes.min() < 0:
        raise ReidError(f"the {name} hold a missing value; give every probe and gallery item an id")
    return np.split(codes, [len(probe)])


@compiled()
def _score_probe(
    row: np.ndarray, own: np.ndarray, camera: int, cameras: np.ndarray, hits: np.ndarray
) -> tuple[float, float, int, int]:
    """Add one probe's CMC to `hits`, and return its AP, INP, rank and ties. `own` is its person's items."""
    true, ignored = np.sort(row[own[cameras[own] != camera]]), row[own[cameras[own] == camera]]
    found, total, rank, ties, before, size, right = 0, 0.0, 0, 0, 0, 0, 0
    while found < len(true):  # one pass for each group of equal distances that holds a true match
        d = true[found]
        before, size = _count(row, d)
        ignored_before, ignored_size = _count(ignored, d)
        before, size = before - ignored_before, size - ignored_size
        right = np.searchsorted(true, d, side="right") - found
        others = (right - 1) / max(size - 1, 1)  # given one true match, the chance that another place has one
        for j in range(size):
            total += right / size * (found + 1 + j * others) / (before + j + 1)
        if found == 0:
            missed, rank, ties = 1.0, before + 1, size - right
            for j in range(len(hits) - before):
                missed *= max(size - right - j, 0) / max(size - j, 1)
                hits[before + j] += 1 - missed
        found += right
    if not found:
        return np.nan, np.nan, 0, 0
    inp, chance = 0.0, right / size  # that the last true match has the last place in its group
    for place in range(size, right - 1, -1):
        inp += chance * found / (before + place)
        chance *= (place - right) / max(place - 1, 1)
    return total / found, inp, rank, ties


@compiled()
def _count(row: np.ndarray, d: float) -> tuple[int, int]:
    """How many values are below `d`, and how many equal it. A pass for each true match beats a sort."""
    below = equal = np.int32(0)  # 32-bit counts fill the vector lanes
    for j in range(len(row)):
        below = np.int32(below + (row[j] < d))
        equal = np.int32(equal + (row[j] == d))
    return int(below), int(equal)
