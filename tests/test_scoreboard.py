"""Which runs fill in which rows of the scoreboard, with fabricated records."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from reidlib import claims, published
from reidlib import scoreboard as module
from reidlib.errors import ReidError
from reidlib.files import shipped
from reidlib.scoreboard import BENCHMARK, ITEMS, KERNELS, NOT_TESTED, find_runs, readable, scoreboard
from reidlib.workflow.tables import read_csv, write_csv
from scripts import record_figures as figures

NOISE = np.tile([-0.15, 0.15], 5)  # its interval is 0.38 either way, and 0.78 among 45 comparisons


@pytest.fixture(autouse=True)
def recorded(tmp_path, monkeypatch):
    """An empty `figures/`."""
    monkeypatch.setattr(module, "shipped", lambda name: tmp_path / name)
    return tmp_path / "figures"


def as_reported(dataset, shift=0.0, spread=1.0):
    """Scores whose means are a table's own, plus `shift`, for the repaired and the printed form."""
    rows = {}
    for name, rates in (published.RATES | published.STILL_RATES)[dataset].items():
        first, _, rest = name.partition(" ")
        for form in ("repaired", "published") if first in ("phdl", "phdl-w", "kvasl") else ("",):
            ranks = zip(published.RANKS[dataset], rates, strict=True)
            columns = {f"rank{k}": rate + shift + spread * NOISE for k, rate in ranks}
            rows[" ".join(filter(None, [first, form, rest]))] = pd.DataFrame(columns)
    return pd.concat(rows, names=["method", "split"]).reset_index()


def fabricate(folder, dataset, scores, parameters=(), **facts):
    """A finished run, with the provenance of a real record but for what is given."""
    stills = dataset in ("ethz", "ilids")
    source = shipped("figures") / (f"caviar4reid/{KERNELS}" if stills else f"ward/{BENCHMARK}")
    record = json.loads((source / "provenance.json").read_bytes()) | {"dataset": dataset} | facts
    record["parameters"] |= {"dataset": dataset, **dict(parameters)}
    for name in ("scores", "results"):
        write_csv(scores, folder / f"{name}.csv")
    (folder / "provenance.json").write_text(json.dumps(record))


def judged(*folders):
    board = scoreboard(find_runs(folders))
    return board[board["verdict"] != NOT_TESTED]


def tables(board):
    rows = board[board["published"].str.contains("matching rates")]
    return set(zip(rows["paper"], rows["item"], rows["verdict"], strict=True))


def test_every_table_and_result_figure_has_a_row_and_none_is_tested_without_runs():
    board = scoreboard([])
    assert set(board["verdict"]) == {NOT_TESTED} and len(readable(board)) == len(ITEMS)
    places = board["item"].str.replace(r"\(.*", "", regex=True).groupby(board["paper"]).agg(set)
    assert places["PHDL"] >= {"Table 1", "Table 2", "Table 3", "Fig. 4", "Fig. 5", "Fig. 6"}
    assert places["KVASL"] == {"Table 1", "Fig. 2", "Our question"}


@pytest.mark.parametrize(
    ("dataset", "label", "paper", "items", "count"),
    [
        ("ilids-vid", "iLIDS-VID", "PHDL", ["Table 1", "Table 3"], 5),
        ("prid2011", "PRID 2011", "PHDL", ["Table 2"], 3),
        ("ethz", "ETHZ", "KVASL", ["Table 1"], 3),
    ],
)
def test_a_run_fills_in_its_own_rows_whatever_its_folder(tmp_path, dataset, label, paper, items, count):
    fabricate(tmp_path / "results/ward/anything", dataset, as_reported(dataset))
    assert judged().empty
    board = judged(tmp_path / "results")
    assert set(board["data"]) == {label} and board["papers_data"].all() and len(board) == 2 * count
    assert tables(board) == {(paper, item, "holds") for item in items}
    assert list(board.loc[board["verdict"] != "holds", "item"]) == ["Our question"] * 2 * (dataset == "ethz")


def test_make_figures_fills_in_ilids(recorded, monkeypatch):
    scores = read_csv(shipped("figures") / "viper" / KERNELS / "scores.csv")
    monkeypatch.setattr(
        figures, "run_notebook", lambda _, given, out: fabricate(out, given["dataset"], scores)
    )
    for job in figures.select(["ilids", KERNELS]):
        figures.record(job, recorded)
    board = judged()
    assert set(board["data"]) == {"i-LIDS"} and set(board["item"]) == {"Our question", "Fig. 2(b, c, d)"}


def test_make_figures_has_a_job_for_every_row():
    jobs = {(job.notebook, job.dataset) for job in figures.JOBS}
    names = {label: key[0] for key, label in module.PROTOCOLS.items()}
    assert {(item.notebook, names[data]) for item in ITEMS for data in (*item.data, *item.others)} <= jobs


def test_ward_reproduces_no_table_even_with_its_numbers_and_in_its_folder(recorded):
    fabricate(recorded / "ilids-vid" / BENCHMARK, "ward", as_reported("ilids-vid"))
    board = judged()
    assert len(board) and not tables(board) and not board["papers_data"].any()
    shown = readable(scoreboard(find_runs()))
    assert set(shown.loc[shown["repaired"] != NOT_TESTED, "data"]) == {"WARD (not the paper's data)"}


def test_ward_counts_only_with_all_its_pairs_of_cameras(recorded):
    fabricate(recorded / "a", "ward", as_reported("ilids-vid"))
    record = json.loads((path := recorded / "a/provenance.json").read_bytes())
    del record["camera_pairs"]
    path.write_text(json.dumps(record))
    assert "all_pairs=true" in find_runs()[0].objection


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"kind": "synthetic"}, "synthetic"),
        ({"dataset": "ilids-vid (own)"}, "not on a benchmark"),
        ({"cameras": ["2", "1"]}, "usual cameras"),
        ({"splits": 3}, "10 splits"),
        ({"splits_source": "file (easy.json)"}, "10 splits"),
        ({"parameters": {"seed": 7}}, "changes seed"),
        ({"parameters": {"features": "gog"}}, "changes features"),
        ({"parameters": {"tune": False}}, "changes tune"),
        ({"parameters": {"lam": 0.5, "methods": ["phdl"]}}, "changes methods, lam"),
    ],
)
def test_an_unusual_run_never_counts(recorded, changes, reason):
    fabricate(recorded / "ilids-vid", scores=as_reported("ilids-vid"), **{"dataset": "ilids-vid"} | changes)
    assert reason in find_runs()[0].objection and judged().empty


def test_the_usual_protocol_counts_when_spelt_out(recorded):
    spelt = {"cameras": "1,2", "splits": 10, "tune": True}
    fabricate(recorded / "a", "prid2011", as_reported("prid2011"), spelt, splits_source="official (a.mat)")
    assert tables(judged()) == {("PHDL", "Table 2", "holds")}


def test_our_defaults_earn_the_paper_no_verdict(recorded):
    scores = as_reported("ilids-vid").loc[lambda table: ~table["method"].str.contains("published")]
    fabricate(recorded / "a", "ilids-vid", scores.replace(" repaired", "", regex=True))
    assert judged().empty


def test_a_later_run_wins_and_a_superseded_or_unfinished_one_is_ignored(recorded, tmp_path):
    fabricate(recorded / "a", "ethz", as_reported("ethz"))
    for name in ("previous", ".running-1", "unfinished"):
        fabricate(tmp_path / "mine" / name, "ethz", as_reported("ethz", -20))
    (tmp_path / "mine/unfinished/results.csv").unlink()
    assert tables(judged(tmp_path / "mine")) == {("KVASL", "Table 1", "holds")}
    shutil.copytree(tmp_path / "mine/previous", tmp_path / "mine/done")
    assert tables(judged(tmp_path / "mine")) == {("KVASL", "Table 1", "fails")}


def test_a_missing_folder_or_damaged_record_is_named(recorded, tmp_path):
    with pytest.raises(ReidError, match=r"no folder .*absent"):
        find_runs([tmp_path / "absent"])
    fabricate(recorded / "a", "ethz", as_reported("ethz"))
    for text in ("{", "[]", "{}"):
        (recorded / "a/provenance.json").write_text(text)
        with pytest.raises(ReidError, match=r"cannot read .*provenance\.json"):
            find_runs()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("shift", "spread", "verdict"),
    [(4.9, 1, "holds"), (5.5, 1, "not settled"), (6, 1, "fails"), (6, 5, "not settled")],
)
def test_the_rule_for_a_table(sign, shift, spread, verdict):
    cells = published.reported().query("dataset == 'prid2011'")
    scores = as_reported("prid2011", spread=spread)
    scores.loc[scores["method"] == "phdl repaired stfv3d", "rank10"] += sign * shift
    repaired, printed = claims.numbers(scores, cells).to_dict("records")
    assert (repaired["verdict"], printed["verdict"]) == (verdict, "holds")
    assert repaired["mean"] == pytest.approx(sign * shift) and "10 of phdl repaired stfv3d" in repaired["of"]
    assert claims.numbers(scores[scores["method"] != "rdc"], cells).empty


@pytest.mark.parametrize(("gain", "verdict"), [(-9, "holds"), (1, "holds"), (2, "not settled"), (3, "fails")])
def test_the_rule_for_a_chosen_value(gain, verdict):
    scan = {"method": "phdl repaired", "parameter": "n_atoms", "centre": 120, "bounded": True}
    points = {15: 10 + NOISE, 120: 50, 240: 50 + gain + NOISE}
    scores = pd.concat(
        pd.DataFrame(scan | {"split": range(10), "setting": value, "rank10": rate})
        for value, rate in points.items()
    )
    assert list(claims.choices(scores)["verdict"]) == [verdict]
