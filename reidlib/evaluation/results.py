"""Score methods on an experiment, and summarise the scores.

A table of scores has a row for each method and split, and holds percentages in `rank1` to `rank50` and `map`.
Its `queries` column holds the per-query scores, from which `intervals` derives the uncertainty.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby, product
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from reidlib.errors import ReidError, choose
from reidlib.evaluation.intervals import Estimate, lead
from reidlib.evaluation.protocol import Experiment, Trial
from reidlib.evaluation.queries import QUERIES, pack
from reidlib.evaluation.ranking import score_ranking
from reidlib.evaluation.tuning import Tuned, shares_work
from reidlib.methods import Matcher, Samples
from reidlib.methods.sharing import sharing
from reidlib.parallel import parallel_map, progress

RANKS = [f"rank{k}" for k in range(1, 51)]
HEADLINE = ["rank1", "rank5", "rank10", "rank20", "map"]


def score_distances(
    distances: np.ndarray, probe: Samples, gallery: Samples, *cameras: Sequence[Any]
) -> dict[str, Any]:
    """One row of a table of scores. `cameras` are both sides', for the camera rule."""
    ranking = score_ranking(distances, probe.item_people, gallery.item_people, *cameras)
    scores = dict(zip(RANKS, 100 * ranking.cmc, strict=True))
    return scores | {"map": 100 * ranking.map, QUERIES: pack(ranking, probe.item_people)}


def score_trial(method: Matcher | Tuned, trial: Trial) -> dict[str, Any]:
    """Fit a fresh copy of the method on the training people, and score it on the test people."""
    start = time.thread_time()
    model = clone(method).fit(*trial.train)
    scores = score_distances(model.distances(*trial.test), *trial.test)
    if isinstance(model, Tuned):
        scores["chosen"] = " ".join(f"{name}={value}" for name, value in model.chosen_.items()) or "as given"
    return scores | {"bounded": getattr(model, "bounded_", True), "seconds": time.thread_time() - start}


def evaluate(
    experiment: Experiment | Sequence[Experiment], methods: Mapping[str, Matcher | Tuned]
) -> pd.DataFrame:
    """Score each named method on every split. `bounded` is False where a fit's objective had no minimum.

    Neighbours of one class share the work that they have in common, which only the first's `seconds` count.
    Several experiments, as `Experiment.every_pair` gives them, are told apart by a `cameras` column.
    """
    if not isinstance(experiment, Experiment):
        tables = [evaluate(each, methods).assign(cameras=" to ".join(each.cameras)) for each in experiment]
        return pd.concat(tables, ignore_index=True)
    if not methods:
        raise ReidError("there is no method to evaluate; name at least one")
    n, cores, rows = len(experiment.splits), joblib.cpu_count(), []
    kinds = {method.video_rows for method in methods.values()}
    for first in progress(range(0, n, cores), "splits"):  # hold only enough splits to fill the cores
        indices = range(first, min(first + cores, n))
        trials = [{kind: experiment.trial(i, kind) for kind in kinds} for i in indices]
        jobs = product(trials, _families([*methods.values()], cores // len(indices)))
        scored = chain.from_iterable(parallel_map(lambda job: _score_family(*job), jobs, "fitting"))
        labels = ({"method": name, "split": i} for i in indices for name in methods)
        rows += [label | row for label, row in zip(labels, scored, strict=True)]
    return pd.DataFrame(rows)


def _families(methods: list[Matcher | Tuned], cores: int) -> Iterator[list[Matcher | Tuned]]:
    """The methods in order, in runs that can share work. A run is cut so that each core gets a part."""
    for _, run in groupby(methods, lambda method: type(method) if shares_work(method) else id(method)):
        family = list(run)
        size = -(-len(family) // cores)
        yield from (family[start : start + size] for start in range(0, len(family), size))


def _score_family(trials: dict[str, Trial], family: list[Matcher | Tuned]) -> list[dict[str, Any]]:
    with sharing(len(family) > 1 and shares_work(family[0])):
        return [score_trial(method, trials[method.video_rows]) for method in family]


def summarise(
    scores: pd.DataFrame, metrics: Sequence[str] = HEADLINE, by: Sequence[str] = ("method",)
) -> pd.DataFrame:
    """A row for each group and metric: the `mean`, and its 95% interval from `low` to `high`."""
    groups = [(keys, Estimate.of(rows, metrics)) for keys, rows in scores.groupby(list(by), sort=False)]
    return _tabulate(groups, metrics, by)


def _tabulate(groups: list[tuple[Any, Estimate]], metrics: Sequence[str], by: Sequence[str]) -> pd.DataFrame:
    values = [(keys, np.array([estimate.mean, *estimate.interval()])) for keys, estimate in groups]
    rows = [(*keys, metric, *ends[:, i]) for i, metric in enumerate(metrics) for keys, ends in values]
    return pd.DataFrame(rows, columns=[*by, "metric", "mean", "low", "high"])


def curves(scores: pd.DataFrame) -> pd.DataFrame:
    """Each method's mean CMC curve, with a `rank` column and an interval."""
    table = summarise(scores, RANKS).rename(columns={"metric": "rank"})
    return table.assign(rank=table["rank"].str.removeprefix("rank").astype(int))


def paired(scores: pd.DataFrame, method: str, metric: str = "rank1") -> pd.DataFrame:
    """How far `method` is ahead of each other one, with a 95% interval. It is paired by identity."""
    groups = dict(iter(scores.groupby("method", sort=False)))
    ours = choose("method", method, groups)
    leads = [((method, name), lead(ours, rows, [metric])) for name, rows in groups.items() if name != method]
    return _tabulate(leads, [metric], ["method", "over"])


def display_table(summary: pd.DataFrame) -> pd.DataFrame:
    """A summary for reading: metrics as columns, and each cell as "mean [low, high]"."""
    text = [
        f"{mean:.1f}" + ("" if np.isnan(low) else f" [{low:.1f}, {high:.1f}]")
        for mean, low, high in summary[["mean", "low", "high"]].to_numpy(float)
    ]
    keys = [column for column in summary if column not in ("metric", "mean", "low", "high")]
    cells = summary.assign(text=text).pivot_table("text", keys, "metric", aggfunc="first", sort=False)
    return cells.rename_axis(columns=None)
