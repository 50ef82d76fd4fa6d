"""Score methods on an experiment, and summarise the scores.

A table of scores has a row for each method and split, and holds percentages in `rank1` to `rank50`, `map`
and `minp`. Its `queries` column holds the per-query scores, from which `intervals` derives the uncertainty.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from reidlib.data.dataset import ANY
from reidlib.errors import ReidError, choose
from reidlib.evaluation.experiment import Experiment, Features, Trial
from reidlib.evaluation.intervals import DIGEST, Estimate, lead
from reidlib.evaluation.queries import QUERIES, pack
from reidlib.evaluation.ranking import Ranking, score_ranking
from reidlib.evaluation.tuning import Tuned, shares_work
from reidlib.methods import METHODS, Samples
from reidlib.methods.base import require
from reidlib.methods.sharing import sharing
from reidlib.methods.transformer import as_method
from reidlib.parallel import parallel_map, progress

RANKS = [f"rank{k}" for k in range(1, 51)]
HEADLINE = ["rank1", "rank5", "rank10", "rank20", "map"]
MAX_DISTANCES = 2**27  # that are held at once; beyond that, the probes are ranked a part at a time
Method = Any  # a Matcher, one that is Tuned or Reranked, or a scikit-learn transformer
Watch = Callable[
    [str, int, int, np.ndarray], None
]  # of a method's name, a split, the first query and the distances


def _rank(distances: np.ndarray, probe: Samples, gallery: Samples) -> Ranking:
    """The same-camera rule applies wherever cameras are known."""
    if probe.cameras is None or gallery.cameras is None:
        return score_ranking(distances, probe.item_people, gallery.item_people)
    own = np.where(probe.item_cameras == ANY, "", probe.item_cameras)
    return score_ranking(distances, probe.item_people, gallery.item_people, own, gallery.item_cameras)


def _row(ranking: Ranking, probe: Samples) -> dict[str, Any]:
    scores = dict(zip(RANKS, 100 * ranking.cmc, strict=True))
    return scores | {
        "map": 100 * ranking.map,
        "minp": 100 * ranking.minp,
        QUERIES: pack(ranking, probe.item_people),
    }


def score_distances(distances: np.ndarray, probe: Samples, gallery: Samples) -> dict[str, Any]:
    """One row of a table of scores."""
    return _row(_rank(distances, probe, gallery), probe)


def score_trial(
    method: Method, trial: Trial, watch: Callable[[int, np.ndarray], None] | None = None
) -> dict[str, Any]:
    """Fit a fresh copy of the method on the training people, and score it on the test people."""
    start, (probe, gallery), method = time.thread_time(), trial.test, as_method(method)
    if trial.train:
        model = clone(method).fit(*trial.train)
    elif getattr(method, "needs_training", True):
        free = " or ".join(name for name, kind in METHODS.items() if not kind.needs_training)
        raise ReidError(
            f"{type(method).__name__} must be trained, and the data has no training part; "
            f"add one, or use {free}"
        )
    else:
        model = clone(method).untrained(probe.blocks)
    together = getattr(model, "reads_test_set", False)
    rankings: list[Ranking] = []
    for part in probe.parts(1 if together else -(-len(probe) * len(gallery) // MAX_DISTANCES)):
        distances, first = model.distances(part, gallery), sum(len(ranking.ap) for ranking in rankings)
        rankings.append(_rank(distances, part, gallery))
        if watch:
            watch(first, distances)
    scores = _row(Ranking.joined(rankings), probe) | ({"reads_test_set": True} if together else {})
    if isinstance(model, Tuned):
        scores["chosen"] = " ".join(f"{name}={value}" for name, value in model.chosen_.items()) or "as given"
    return scores | {"bounded": getattr(model, "bounded_", True), "seconds": time.thread_time() - start}


def evaluate(
    experiment: Experiment | Sequence[Experiment],
    methods: Mapping[str, Method | tuple[Method, Features]],
    *,
    splits: int | None = None,
    video_rows: str | None = None,
    watch: Watch | None = None,
) -> pd.DataFrame:
    """Score each named method on every split.

    Parameters
    ----------
    experiment : Experiment or sequence of Experiment
        Several, as `Experiment.every_pair` gives them, are told apart by a `cameras` column.
    methods : mapping
        From a name to a method, or to a method and the descriptors that it gets in place of the experiment's.
        A scikit-learn transformer or pipeline is a method too.
    splits : int, optional
        Score only the first so many.
    video_rows : str, optional
        The same kind of rows for every method, in place of each one's own. See `Experiment.trial`.
    watch : Inspection, optional
        It is shown every matrix of distances.

    Returns
    -------
    DataFrame
        A row for each `method` and `split`: `rank1` to `rank50`, `map` and `minp` in percent, the per-query
        scores in `queries`, and the `split_digest`. `bounded` is False where a fit's objective had no
        minimum. Methods of one class share the work that they have in common, which only the first's
        `seconds` count.

    Examples
    --------
    >>> from reidlib.data.simulator import simulate
    >>> from reidlib.methods import XQDA
    >>> scores = evaluate(Experiment(simulate(n_people=8), splits=2), {"a": XQDA(), "b": (XQDA(), "histlbp")})
    >>> scores[["method", "split", "rank5"]].round()
      method  split  rank5
    0      a      0  100.0
    1      b      0  100.0
    2      a      1  100.0
    3      b      1  100.0
    """
    if not isinstance(experiment, Experiment):
        require(watch is None, "an Inspection follows one experiment; evaluate each by itself")
        tables = [
            evaluate(each, methods, splits=splits, video_rows=video_rows).assign(
                cameras=" to ".join(each.cameras)
            )
            for each in experiment
        ]
        return pd.concat(tables, ignore_index=True)
    if not methods:
        raise ReidError("there is no method to evaluate; name at least one")
    groups: dict[tuple[int, str], dict[str, Method]] = defaultdict(dict)  # by descriptors and kind of rows
    features: list[Features | None] = []
    for name, given in methods.items():
        method, own = given if isinstance(given, tuple) else (given, None)
        features += [own] * (own not in features)
        groups[features.index(own), video_rows or as_method(method).video_rows][name] = method
    described = [experiment if own is None else experiment.with_features(own) for own in features]
    n, cores = len(experiment.splits[:splits]), joblib.cpu_count()
    scored: dict[tuple[int, str], dict[str, Any]] = {}
    for first, ((which, kind), group) in progress([*product(range(0, n, cores), groups.items())], "splits"):
        trials = {i: described[which].trial(i, kind) for i in range(first, min(first + cores, n))}
        jobs = [*product(trials.items(), _families(group, cores // len(trials)))]
        found = parallel_map(lambda job: _score_family(*job[0], job[1], watch), jobs, "fitting")
        scored |= {
            (i, name): row
            for ((i, _), _), rows in zip(jobs, found, strict=True)
            for name, row in rows.items()
        }
    return pd.DataFrame(
        {"method": name, "split": i} | scored[i, name] | {DIGEST: selection.digest}
        for i, selection in enumerate(experiment.selections[:n])
        for name in methods
    )


def _families(methods: dict[str, Method], cores: int) -> Iterator[dict[str, Method]]:
    """The methods in groups that can share work. A group is cut so that each core gets a part."""
    families = defaultdict(list)
    for name, method in methods.items():
        families[type(method) if shares_work(method) else name].append((name, method))
    for family in families.values():
        size = -(-len(family) // cores)
        yield from (dict(family[start : start + size]) for start in range(0, len(family), size))


def _score_family(
    split: int, trial: Trial, family: dict[str, Method], watch: Watch | None
) -> dict[str, dict[str, Any]]:
    with sharing(len(family) > 1):
        return {
            name: score_trial(method, trial, watch and partial(watch, name, split))
            for name, method in family.items()
        }


def summarise(
    scores: pd.DataFrame, metrics: Sequence[str] = HEADLINE, by: Sequence[str] = ("method",)
) -> pd.DataFrame:
    """Means with 95% intervals for new people.

    Parameters
    ----------
    scores : DataFrame
        From `evaluate`.
    metrics : sequence of str
        Its columns to summarise.
    by : sequence of str
        Its columns that form the groups.

    Returns
    -------
    DataFrame
        A row for each group and `metric`: the `mean`, and its interval from `low` to `high`.
    """
    groups = [(keys, Estimate.of(rows, metrics)) for keys, rows in scores.groupby(list(by), sort=False)]
    return _tabulate(groups, metrics, by)


def _tabulate(groups: list[tuple[Any, Estimate]], metrics: Sequence[str], by: Sequence[str]) -> pd.DataFrame:
    values = [(keys, np.array([estimate.mean, *estimate.interval()])) for keys, estimate in groups]
    rows = [(*keys, metric, *ends[:, i]) for i, metric in enumerate(metrics) for keys, ends in values]
    return pd.DataFrame(rows, columns=[*by, "metric", "mean", "low", "high"])


def curves(scores: pd.DataFrame) -> pd.DataFrame:
    """Each method's mean CMC curve, with a `rank` column and an interval.

    Parameters
    ----------
    scores : DataFrame
        From `evaluate`.
    """
    table = summarise(scores, RANKS).rename(columns={"metric": "rank"})
    return table.assign(rank=table["rank"].str.removeprefix("rank").astype(int))


def paired(scores: pd.DataFrame, method: str, metric: str = "rank1") -> pd.DataFrame:
    """How far one method is ahead of each other one, with a 95% interval. It is paired by identity.

    Parameters
    ----------
    scores : DataFrame
        From `evaluate`, or several such tables joined. Runs whose splits have different digests are refused.
    method : str
        The method that leads.
    metric : str
        A column of `scores`.

    Returns
    -------
    DataFrame
        A row for each method that it is compared with, in `over`.
    """
    groups = dict(iter(scores.groupby("method", sort=False)))
    ours = choose("method", method, groups)
    leads = [((method, name), lead(ours, rows, [metric])) for name, rows in groups.items() if name != method]
    return _tabulate(leads, [metric], ["method", "over"])


def display_table(summary: pd.DataFrame) -> pd.DataFrame:
    """A summary for reading: metrics as columns, and each cell as "mean [low, high]".

    Parameters
    ----------
    summary : DataFrame
        From `summarise` or `paired`.
    """
    text = [
        f"{mean:.1f}" + ("" if np.isnan(low) else f" [{low:.1f}, {high:.1f}]")
        for mean, low, high in summary[["mean", "low", "high"]].to_numpy(float)
    ]
    keys = [column for column in summary if column not in ("metric", "mean", "low", "high")]
    cells = summary.assign(text=text).pivot_table("text", keys, "metric", aggfunc="first", sort=False)
    return cells.rename_axis(columns=None)
