"""Intervals for the score that a method would get on new people.

Splits reuse the same people, so they are not independent trials. The unit that was sampled is the identity.
The variance of a mean is therefore taken between identities, each with all of its queries in all splits.
That holds the fitted models fixed, so a share of the variance between splits is added for the luck of who
trained them. Lesson 09 measures this rule against others on the simulator.

A table with no per-query scores gets the correction of Nadeau and Bengio (Machine Learning, 2003) for
splits into halves, which is wider than it need be.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from reidlib.data.labels import padded
from reidlib.errors import ReidError
from reidlib.evaluation.queries import QUERIES, RATE, has_queries, unpack

TRAINING_SHARE = 0.1  # of the variance between splits; more splits do not average it away
DIGEST = "split_digest"
RUN = ("split", "cameras")  # the columns that tell one method's rows apart


@dataclass(frozen=True)
class Estimate:
    """The mean of some metrics, with what its error is made of. Arrays have a column for each metric.

    `splits` has each split's mean. `pulls` has, for each of `identities`, how far its queries move the mean;
    both are empty if there are no per-query scores. `rates` marks the metrics that lie between 0 and 100.
    """

    splits: np.ndarray
    identities: np.ndarray
    pulls: np.ndarray
    rates: np.ndarray

    @classmethod
    def of(cls, rows: pd.DataFrame, metrics: Sequence[str]) -> Self:
        """From one method's rows. Those of one `split`, such as its pairs of cameras, are averaged."""
        values = rows[list(metrics)].to_numpy(float)
        split = np.unique(rows["split"], return_inverse=True)[1] if "split" in rows else np.arange(len(rows))
        splits = _sums(split, values) / np.bincount(split)[:, None]
        rates = np.array([bool(RATE.fullmatch(metric)) for metric in metrics])
        if not (rates.all() and has_queries(rows)):
            return cls(splits, np.empty(0), np.empty((0, len(metrics))), rates)
        runs = [*map(unpack, rows[QUERIES])]
        written, owner = np.unique(np.concatenate([run.identity for run in runs]), return_inverse=True)
        identities, same = np.unique([*map(padded, written)], return_inverse=True)
        shares = 1 / (len(splits) * np.bincount(split)[split])
        scores = (run.scores(metrics) for run in runs)
        errors = [(s - s.mean(axis=0)) * share / len(s) for s, share in zip(scores, shares, strict=True)]
        return cls(splits, identities, _sums(same[owner], np.vstack(errors)), rates)

    @property
    def mean(self) -> np.ndarray:
        return self.splits.mean(axis=0)

    @property
    def degrees(self) -> int:
        """The degrees of freedom of `error`."""
        return (len(self.identities) or len(self.splits)) - 1

    @property
    def error(self) -> np.ndarray:
        """The standard error of the mean, or NaN with only one identity or split to go by."""
        if not self.degrees:
            return np.full_like(self.mean, np.nan)
        between = self.splits.var(axis=0, ddof=1) if len(self.splits) > 1 else 0 * self.mean
        if not len(self.identities):
            return np.sqrt((1 / len(self.splits) + 1) * between)
        return np.sqrt((self.pulls**2).sum(axis=0) * (1 + 1 / self.degrees) + TRAINING_SHARE * between)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The 95% interval. A rate gets Wilson's, for as many independent queries as would give its error."""
        low, high = student(self.mean, self.error, self.degrees)
        if not (self.rates.all() and len(self.identities) > 1):
            return np.where(self.rates, low.clip(0, 100), low), np.where(self.rates, high.clip(0, 100), high)
        p, variance = (self.mean / 100).clip(0, 1), (self.error / 100) ** 2
        known = (variance > 1e-20) & (p * (1 - p) > 1e-12)
        count = np.divide(p * (1 - p), variance, out=np.full_like(p, len(self.identities)), where=known)
        c = stdtrit(self.degrees, 0.975) ** 2 / count
        half = np.sqrt(c * p * (1 - p) + c**2 / 4)
        low, high = (100 * ((p + c / 2 + sign * half) / (1 + c)).clip(0, 1) for sign in (-1, 1))
        return np.minimum(low, self.mean), np.maximum(high, self.mean)


def lead(ours: pd.DataFrame, theirs: pd.DataFrame, metrics: Sequence[str]) -> Estimate:
    """How far one method's rows are ahead of another's, on the splits that both were scored on."""
    keys = [key for key in RUN if key in ours]
    a, b = ([*zip(*(rows[key] for key in keys), strict=True)] for rows in (ours, theirs))
    if not (common := set(a) & set(b)):
        raise ReidError("these methods were scored on no common split; evaluate them on one experiment")
    ours, theirs = (rows.loc[[run in common for run in runs]] for rows, runs in ((ours, a), (theirs, b)))
    if all(DIGEST in rows and rows[DIGEST].notna().all() for rows in (ours, theirs)):
        own, other = ({*zip(*(rows[key] for key in [*keys, DIGEST]), strict=True)} for rows in (ours, theirs))
        if own != other:
            raise ReidError(
                f"these methods were scored on different splits (see {DIGEST}); evaluate them with the same "
                "labels, cameras, query and seed"
            )
    if not (has_queries(ours) and has_queries(theirs)):
        ours, theirs = (rows.drop(columns=QUERIES, errors="ignore") for rows in (ours, theirs))
    first, second = Estimate.of(ours, metrics), Estimate.of(theirs, metrics)
    if not np.array_equal(first.identities, second.identities):
        raise ReidError("these methods were scored on different people; evaluate them on one experiment")
    no_rates = np.zeros_like(first.rates)
    return Estimate(first.splits - second.splits, first.identities, first.pulls - second.pulls, no_rates)


def student(
    mean: np.ndarray, error: np.ndarray, degrees: int | np.ndarray, comparisons: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """An interval such that so many `comparisons` all hold with 95% confidence, by Bonferroni's rule."""
    half = stdtrit(degrees, 1 - 0.025 / comparisons) * error
    return mean - half, mean + half


def _sums(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(groups, column) for column in values.T])
