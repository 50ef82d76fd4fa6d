"""CMC and mean average precision of a distance matrix.

Tied distances score their expectation over all orders of the tie. A model that says the same of everyone
therefore scores chance, whatever the order of the gallery.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from reidlib.errors import ReidError
from reidlib.jit import compiled


@dataclass(frozen=True)
class Ranking:
    """Scores as fractions. `cmc[k - 1]` is the share of probes with a true match in their first k places.

    `ap` is each probe's average precision (the mean of the precision at each true match). It is NaN for a
    probe with no true match in the gallery; those are left out of both scores, and counted in `unmatched`.
    `ranks` is the best place that each probe's first true match can take, and `ties` counts the wrong items
    at the very same distance.
    """

    cmc: np.ndarray
    ap: np.ndarray
    ranks: np.ndarray
    ties: np.ndarray

    @property
    def map(self) -> float:
        return float(np.nanmean(self.ap))

    @property
    def unmatched(self) -> int:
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
    """Score (probes, gallery) distances. Given cameras, a probe's own person in its own camera is ignored."""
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
    hits, ap = np.zeros(max_rank), np.full(len(distances), np.nan)
    ranks, ties = np.zeros((2, len(distances)), int)
    for i, row in enumerate(distances):
        if np.isnan(row.min()):
            raise ReidError(f"the distances of probe {i} hold NaN; check the features and the fitted model")
        own = by_person[starts[i] : stops[i]]
        ap[i], ranks[i], ties[i] = _score_probe(row, own, cameras[0][i], cameras[1], hits)
    if np.isnan(ap).all():
        raise ReidError("no probe has a true match in another camera; check the person and camera ids")
    return Ranking(hits / np.isfinite(ap).sum(), ap, ranks, ties)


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
) -> tuple[float, int, int]:
    """Add one probe's CMC to `hits`, and return its AP, rank and ties. `own` indexes its person's items."""
    true, ignored = np.sort(row[own[cameras[own] != camera]]), row[own[cameras[own] == camera]]
    found, total, rank, ties = 0, 0.0, 0, 0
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
    return total / found if found else np.nan, rank, ties


@compiled()
def _count(row: np.ndarray, d: float) -> tuple[int, int]:
    """How many values are below `d`, and how many equal it. A pass for each true match beats a sort."""
    below = equal = np.int32(0)  # 32-bit counts fill the vector lanes
    for j in range(len(row)):
        below = np.int32(below + (row[j] < d))
        equal = np.int32(equal + (row[j] == d))
    return int(below), int(equal)
