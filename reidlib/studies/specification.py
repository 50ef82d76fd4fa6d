"""Run a paper under many readings, and find the strongest on training people."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from reidlib import published
from reidlib.evaluation import Experiment, Trial
from reidlib.evaluation.queries import QUERIES
from reidlib.evaluation.results import score_distances
from reidlib.methods import PHDL, Samples
from reidlib.methods.folds import person_folds
from reidlib.methods.linalg import principal_axes
from reidlib.methods.sharing import sharing
from reidlib.parallel import parallel_map
from reidlib.studies.diagnostics import diagnose
from reidlib.studies.readings import Paper, Reading

FOLDS = 3
KEPT = [*(f"rank{k}" for k in (1, 5, 10, 15, 20, 50)), "map", QUERIES]
Fit = tuple[Reading, str]  # and a variant
Run = tuple[int, int]  # a pair of cameras and a split


class Study:
    """A paper under many readings.

    Its tables have a row for each `reading`, `variant`, pair of `cameras` and `split`.

    Parameters
    ----------
    paper : Paper
        The readings.
    experiments : sequence of Experiment
        One, or those of `Experiment.every_pair`.
    """

    def __init__(self, paper: Paper, experiments: Sequence[Experiment]) -> None:
        self.paper, self.experiments = paper, experiments
        self.splits = range(len(experiments[0].splits))
        self._described: dict[str, Sequence[Experiment]] = {}
        self._known: dict[Run, dict[str, dict[str, Any]]] = {}

    def held_out(
        self, variants: Sequence[str], among: Mapping[int, list[Reading]] | None = None, quick: bool = False
    ) -> pd.DataFrame:
        """Each reading's mAP on folds of each split's training people.

        The variants share their descriptors. `among` gives each split's candidates, which are all by default.
        If `quick`, several pairs of cameras take one fold each.
        """
        experiments = self._experiments(self.paper.variants[variants[0]].features)

        def validate(split: int) -> list[dict[str, Any]]:
            fits = list(product(among[split] if among else self.paper.readings(), variants))
            rows: list[dict[str, Any]] = []
            for pair, experiment in enumerate(experiments):
                folds = [*person_folds(*experiment.training(split), FOLDS, experiment.seed)]
                for fold in [folds[pair % len(folds)]] if quick and len(experiments) > 1 else folds:
                    rows += self._score(Trial(*fold), fits, {})
            return [row | {"split": split} for row in rows]

        table = _table(parallel_map(validate, self.splits, "choosing readings"))
        return table.groupby(["variant", "split", "reading"], sort=False, as_index=False)[["map"]].mean()

    def shortlist(self) -> dict[int, list[Reading]] | None:
        """With several pairs of cameras, the best fifth of each split's readings after a quick round."""
        if len(self.experiments) == 1:
            return None
        table = self.held_out([""], quick=True).sort_values("map", ascending=False, kind="stable")
        count = -(-len(self.paper.readings()) // 5)
        return {split: list(table.loc[table["split"] == split, "reading"][:count]) for split in self.splits}

    def scores(self, readings: Mapping[int, Reading], variants: Sequence[str]) -> pd.DataFrame:
        """Test scores on every pair of cameras, with the reading that is given for each split."""
        runs = product(range(len(self.experiments)), readings)
        return self._run({run: [(readings[run[1]], variant) for variant in variants] for run in runs})

    def every_reading(self, variants: Sequence[str]) -> pd.DataFrame:
        """Test scores under all readings. To save time, the splits take one pair of cameras each, in turn."""
        fits = list(product(self.paper.readings(), variants))
        return self._run({(split % len(self.experiments), split): fits for split in self.splits})

    def _experiments(self, features: str) -> Sequence[Experiment]:
        """With their videos described, so that no two threads do it."""
        if features not in self._described:
            self._described[features] = [
                each.with_features(features) if features else each for each in self.experiments
            ]
            for each in self._described[features]:
                each.trial(0)
        return self._described[features]

    def _run(self, plan: Mapping[Run, Sequence[Fit]]) -> pd.DataFrame:
        needed = (self.paper.variants[variant].features for _, variant in next(iter(plan.values())))
        experiments = {features: self._experiments(features) for features in needed}

        def score(run: Run, features: str) -> list[dict[str, Any]]:
            experiment = experiments[features][run[0]]
            fits = [fit for fit in plan[run] if self.paper.variants[fit[1]].features == features]
            rows = self._score(experiment.trial(run[1]), fits, self._known.setdefault(run, {}))
            return [row | {"cameras": " to ".join(experiment.cameras), "split": run[1]} for row in rows]

        return _table(parallel_map(lambda job: score(*job), product(plan, experiments), "fitting readings"))

    def _score(
        self, trial: Trial, fits: Sequence[Fit], known: dict[str, dict[str, Any]]
    ) -> Iterator[dict[str, Any]]:
        """Fits that come to the same model are made once."""
        reduced = cache(lambda count: trial if count is None else _after_pca(trial, count))
        with sharing():
            for reading, variant in fits:
                settings = self.paper.settings(reading, variant)
                count = settings.pop("pca", None)
                if share := settings.pop("atoms_per_person", None):
                    settings.setdefault(
                        "n_atoms", max(1, round(share * len(set(trial.train[0].item_people))))
                    )
                model = self.paper.model(**settings)
                if (
                    key := repr((count, self.paper.variants[variant].features, model.get_params()))
                ) not in known:
                    train, test = reduced(count)
                    found = score_distances(model.fit(*train).distances(*test), *test)
                    known[key] = {name: found[name] for name in KEPT} | {
                        "bounded": getattr(model, "bounded_", True)
                    }
                    if (
                        isinstance(model, PHDL)
                        and model.project
                        and model.n_iter_ >= published.PHDL_ITERATIONS
                    ):
                        known[key] |= diagnose(model, train, test)
                yield {"reading": reading, "variant": variant} | known[key]


def strongest(held_out: pd.DataFrame) -> dict[int, Reading]:
    """For each split, the reading with the best held-out mAP. A tie goes to the first.

    Parameters
    ----------
    held_out : DataFrame
        Rows of `Study.held_out`.
    """
    best = held_out.loc[held_out["map"].round(6).groupby(held_out["split"]).idxmax()]
    return dict(zip(best["split"], best["reading"], strict=True))


def _table(parts: Iterable[Iterable[dict[str, Any]]]) -> pd.DataFrame:
    return pd.DataFrame([row for part in parts for row in part])


def _after_pca(trial: Trial, count: int) -> Trial:
    """Each side on the leading principal axes of its own training rows."""

    def reduce(train: Samples, test: Samples) -> list[Samples]:
        centre, axes = principal_axes(np.asarray(train.features, float), count)
        return [side.with_features((side.features - centre) @ axes) for side in (train, test)]

    (a, x), (b, y) = map(reduce, *trial)
    return Trial((a, b), (x, y))
