"""Per-query scores. They travel as JSON in the `queries` column of a table of scores.

So they stay with their split when the table is filtered, joined or saved as CSV.
"""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from reidlib.errors import ReidError
from reidlib.evaluation.ranking import Ranking

QUERIES = "queries"
RATE = re.compile(r"rank\d+|map|minp")  # the metrics that are a mean over queries, in percent


class Queries(NamedTuple):
    """For each query of one split: its person, and the rank, ties, AP and INP that `Ranking` gives it."""

    identity: np.ndarray
    rank: np.ndarray
    ties: np.ndarray
    ap: np.ndarray
    inp: np.ndarray

    def scores(self, metrics: Sequence[str]) -> np.ndarray:
        """A (queries, metrics) table in percent. A tie shares the credit among its places."""
        ranks = np.array([int(metric.removeprefix("rank")) if "rank" in metric else 0 for metric in metrics])
        hits = np.clip((ranks - self.rank[:, None] + 1) / (self.ties[:, None] + 1), 0, 1)
        return 100 * np.where(
            ranks, hits, np.where(np.equal(metrics, "map"), self.ap[:, None], self.inp[:, None])
        )


def pack(ranking: Ranking, people: np.ndarray) -> str:
    """The queries that have a true match. `ties` is left out if all zero, and `ap` and `inp` if 1 / rank."""
    matched = np.isfinite(ranking.ap)
    ranks, ties, ap = ranking.ranks[matched], ranking.ties[matched], ranking.ap[matched]
    columns = {"identity": people[matched].astype(str), "rank": ranks}
    columns |= {"ties": ties} if ties.any() else {}
    columns |= {} if np.allclose(ap, 1 / ranks) else {"ap": ap.round(6), "inp": ranking.inp[matched].round(4)}
    return json.dumps({name: values.tolist() for name, values in columns.items()}, separators=(",", ":"))


@lru_cache(4096)
def unpack(cell: str) -> Queries:
    try:
        columns = json.loads(cell)
        ranks = np.array(columns["rank"])
        ties, ap = columns.get("ties", 0 * ranks), columns.get("ap", 1 / ranks)
        inp = columns.get("inp", np.nan * ranks if "ap" in columns else ap)
        return Queries(np.array(columns["identity"]), ranks, *map(np.array, (ties, ap, inp)))
    except (ValueError, LookupError, TypeError) as error:
        raise ReidError("the `queries` column is damaged; use the table as it was written") from error


def has_queries(scores: pd.DataFrame) -> bool:
    return QUERIES in scores and bool(scores[QUERIES].notna().all())


def per_query(scores: pd.DataFrame) -> pd.DataFrame:
    """The scores of each query.

    Parameters
    ----------
    scores : DataFrame
        From `evaluate`.

    Returns
    -------
    DataFrame
        A row for each method, split and `query`: the `split_digest`, its `identity`, the `rank` of its first
        match, the `ties` with that, `ap` and `inp`.
    """
    if not has_queries(scores):
        raise ReidError("these scores have no per-query record; compute them again with `evaluate`")
    labels = [name for name in scores if not RATE.fullmatch(name) and name not in (QUERIES, "seconds")]
    tables = [pd.DataFrame(unpack(cell)._asdict()) for cell in scores[QUERIES]]
    repeated = scores[labels].iloc[np.repeat(range(len(scores)), [*map(len, tables)])]
    queries = pd.concat(tables).reset_index(names="query")
    return pd.concat([repeated.reset_index(drop=True), queries], axis=1)
