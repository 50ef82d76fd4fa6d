"""Score methods on an experiment, and summarise the scores.

A table of scores has a row for each method and split, and holds percentages in `rank1` to `rank50` and `map`.
Intervals are 95% Student intervals over splits. Splits share people, so an interval says how well the mean is
known for these people, and understates the spread on new ones.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby, product
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.base import clone

from reidlib.errors import ReidError, choose
from reidlib.evaluation.protocol import Experiment, Trial
from reidlib.evaluation.ranking import score_ranking
from reidlib.evaluation.tuning import Tuned, shares_work
from reidlib.methods import Matcher
from reidlib.methods.sharing import sharing
from reidlib.parallel import parallel_map, progress

RANKS = [f"rank{k}" for k in range(1, 51)]
HEADLINE = ["rank1", "rank5", "rank10", "rank20", "map"]


def score_trial(method: Matcher | Tuned, trial: Trial) -> dict[str, Any]:
    """Fit a fresh copy of the method on the training people, and score it on the test people."""
    start = time.thread_time()
    model = clone(method).fit(*trial.train)
    probe, gallery = trial.test
    ranking = score_ranking(model.distances(probe, gallery), probe.item_people, gallery.item_people)
    scores = dict(zip(RANKS, 100 * ranking.cmc, strict=True)) | {"map": 100 * ranking.map}
    if isinstance(model, Tuned):
        scores["chosen"] = " ".join(f"{name}={value}" for name, value in model.chosen_.items()) or "as given"
    return scores | {"bounded": getattr(model, "bounded_", True), "seconds": time.thread_time() - start}


def evaluate(experiment: Experiment, methods: Mapping[str, Matcher | Tuned]) -> pd.DataFrame:
    """Score each named method on every split. `bounded` is False where a fit's objective had no minimum.

    Neighbours of one class share the work that they have in common, which only the first's `seconds` count.
    """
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
    """A row for each group and metric: the `mean` over splits, and its interval from `low` to `high`."""
    long = scores.melt(list(by), list(metrics), var_name="metric")
    table = long.groupby([*by, "metric"], sort=False)["value"].agg(["mean", "sem", "count"])
    half = stdtrit(table["count"] - 1, 0.975) * table["sem"]
    mean = table["mean"]
    return pd.DataFrame({"mean": mean, "low": mean - half, "high": mean + half}).reset_index()


def curves(scores: pd.DataFrame) -> pd.DataFrame:
    """Each method's mean CMC curve, with a `rank` column and an interval."""
    table = summarise(scores, RANKS).rename(columns={"metric": "rank"})
    return table.assign(rank=table["rank"].str.removeprefix("rank").astype(int))


def paired(scores: pd.DataFrame, method: str, metric: str = "rank1") -> pd.DataFrame:
    """How far `method` is ahead of each other one. Differences are taken within a split, then summarised."""
    choose("method", method, dict.fromkeys(scores["method"]))
    wide = scores.pivot(index="split", columns="method", values=metric)[scores["method"].unique()]
    lead = wide.drop(columns=method).rsub(wide[method], axis=0).melt(var_name="over", value_name=metric)
    return summarise(lead.assign(method=method), [metric], ["method", "over"])


def display_table(summary: pd.DataFrame) -> pd.DataFrame:
    """A summary for reading: metrics as columns, and each cell as "mean ± half the interval"."""
    half = summary["high"] - summary["mean"]
    text = [
        f"{m:.1f}" + ("" if np.isnan(h) else f" ± {h:.1f}")
        for m, h in zip(summary["mean"], half, strict=True)
    ]
    keys = [column for column in summary if column not in ("metric", "mean", "low", "high")]
    cells = summary.assign(text=text).pivot_table("text", keys, "metric", aggfunc="first", sort=False)
    return cells.rename_axis(columns=None)
