"""Per-query scores, and the intervals that come from them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from reidlib.errors import ReidError
from reidlib.evaluation import curves, display_table, paired, per_query, summarise
from reidlib.evaluation.queries import unpack
from reidlib.evaluation.results import RANKS, score_distances
from reidlib.methods import Samples
from reidlib.workflow.tables import read_csv, write_csv


def row(hits, people=None, **labels):
    """The scores of a split in which each query has rank 1 or the last rank."""
    people = np.arange(len(hits)) if people is None else np.asarray(people)
    side = Samples(np.ones((len(hits), 1)), people)
    return (
        {"method": "a", "split": 0}
        | labels
        | score_distances(np.diag(1.0 - 2 * np.asarray(hits)), side, side)
    )


def ends(table):
    return tuple(table.iloc[0][["low", "high"]])


@pytest.mark.parametrize("seed", range(5))
def test_per_query_scores_give_back_each_splits_scores_ties_included(seed):
    rng = np.random.default_rng(seed)
    probe, gallery = (Samples(np.ones((len(p), 1)), p) for p in (rng.integers(12, size=30), np.arange(10)))
    found = score_distances(rng.integers(4, size=(30, 10)), probe, gallery)
    queries, metrics = unpack(found["queries"]), [*RANKS, "map"]
    assert list(queries.identity) == [str(person) for person in probe.people if person < 10]
    np.testing.assert_allclose(queries.scores(metrics).mean(axis=0), [found[m] for m in metrics], atol=1e-4)


def test_the_tidy_table_has_a_row_for_each_query_and_survives_a_file(tmp_path):
    people = ["007", 'a,"b', "=1+1"]
    scores = pd.DataFrame([row([1, 0, 1], people), row([0, 0, 1], people, split=1)])
    write_csv(scores, tmp_path / "scores.csv")
    table = per_query(read_csv(tmp_path / "scores.csv"))
    assert list(table) == ["method", "split", "query", "identity", "rank", "ties", "ap", "inp"]
    assert list(table["identity"]) == 2 * people and list(table["rank"]) == [1, 3, 1, 3, 3, 1]
    with pytest.raises(ReidError, match="no per-query record"):
        per_query(scores.drop(columns="queries"))
    with pytest.raises(ReidError, match="damaged"):
        summarise(scores.assign(queries=scores["queries"].str[:20]))


@pytest.mark.parametrize("right", [0, 1, 150, 400, 500])
def test_one_split_of_independent_queries_gets_wilsons_interval(right):
    expected = stats.binomtest(right, 500).proportion_ci(method="wilson")
    found = ends(summarise(pd.DataFrame([row(np.arange(500) < right)])))
    assert found == pytest.approx(100 * np.array(expected), abs=0.02)


def test_a_lead_on_one_split_is_the_paired_t_test():
    a, b = np.random.default_rng(0).random((2, 40)) < [[0.6], [0.4]]
    scores = pd.DataFrame([row(a), row(b, method="b")])
    assert ends(paired(scores, "a")) == pytest.approx(
        stats.ttest_rel(100.0 * a, 100.0 * b).confidence_interval()
    )
    with pytest.raises(ReidError, match="choose from a, b"):
        paired(scores, "c")


def test_neither_more_splits_nor_more_pairs_of_cameras_of_the_same_people_buy_certainty():
    hits = np.arange(30) % 3 == 0
    once = ends(summarise(pd.DataFrame([row(hits)])))
    repeats = pd.DataFrame([row(hits, split=split, cameras=pair) for split in range(20) for pair in "xy"])
    assert ends(summarise(repeats)) == pytest.approx(once)
    strangers = pd.DataFrame([row(hits, np.arange(30) + 30 * split, split=split) for split in range(16)])
    assert np.ptp(ends(summarise(strangers))) < np.ptp(once) / 3


@pytest.mark.parametrize("seed", range(10))
def test_an_interval_holds_its_mean_stays_in_range_and_ignores_the_order_of_rows(seed):
    rng = np.random.default_rng(seed)
    rate = rng.choice([0, 0.05, 0.5, 0.95, 1])
    scores = pd.DataFrame(
        row(rng.random(4) < rate, rng.permutation(8)[:4], split=i) for i in range(2 + seed % 3)
    )
    for table in (scores, scores.drop(columns="queries")):
        found = summarise(table)
        assert found.eval("0 <= low <= mean <= high <= 100").all()
        pd.testing.assert_frame_equal(summarise(table[::-1]), found)


def test_a_lead_uses_common_splits_and_refuses_other_people():
    a = [row([1, 1, 0], split=0), row([0, 0, 0], split=1)]
    assert paired(pd.DataFrame([*a, row([1, 0, 0], method="b")]), "a")["mean"].item() == pytest.approx(
        100 / 3
    )
    for other, message in (({"people": [0, 1, 7]}, "different people"), ({"split": 2}, "no common split")):
        with pytest.raises(ReidError, match=message):
            paired(pd.DataFrame([*a, row([1, 0, 0], method="b", **other)]), "a")


def test_a_table_of_splits_alone_gets_nadeau_and_bengios_interval():
    scores = pd.DataFrame({"method": "a", "split": range(4), "rank1": [40.0, 42, 44, 46]})
    half = stats.t.ppf(0.975, 3) * scores["rank1"].std() * np.sqrt(1 / 4 + 1)
    assert ends(summarise(scores, ["rank1"])) == pytest.approx((43 - half, 43 + half))
    assert display_table(summarise(scores[:1], ["rank1"])).loc["a", "rank1"] == "40.0"


def test_tables_keep_their_order():
    scores = pd.DataFrame([row(np.arange(500) < 150, method="z"), row(np.arange(500) < 9)])
    table = display_table(summarise(scores))
    assert (list(table.index), list(table)) == (["z", "a"], ["rank1", "rank5", "rank10", "rank20", "map"])
    assert table.loc["z", "rank1"] == "30.0 [26.1, 34.2]"
    assert curves(scores).query("method == 'z'")["rank"].tolist() == list(range(1, 51))
