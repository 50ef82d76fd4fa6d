"""The records in figures/ have their provenance, can be recomputed, and are what the pages quote."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

from reidlib import published
from reidlib.evaluation import Experiment, Tuned
from reidlib.evaluation.results import HEADLINE, score_trial
from reidlib.files import shipped
from reidlib.scoreboard import BENCHMARK, KERNELS, NOT_TESTED, find_runs, scoreboard
from reidlib.workflow import output_folder
from reidlib.workflow.output import LIBRARIES, recorded
from scripts import record_figures as figures
from scripts import write_pages as pages

FIGURES = shipped("figures")
RECORDS = sorted(path for path in FIGURES.glob("*/*") if path.is_dir())
each_record = pytest.mark.parametrize("path", RECORDS, ids=lambda path: "/".join(path.parts[-2:]))
each_page = pytest.mark.parametrize("page", pages.pages(), ids=lambda path: path.name)
MACHINE_PATH = re.compile(r"""(^|[\s"'=(,])(~?/[\w.-]+/|[A-Za-z]:\\)""")


def provenance(path):
    return json.loads((path / "provenance.json").read_bytes())


@each_record
def test_a_record_has_its_provenance(path):
    record = provenance(path)
    (job,) = [job for job in figures.JOBS if (job.dataset + job.protocol, job.notebook) == path.parts[-2:]]
    assert (record["dataset"], record["kind"]) == (job.dataset, "measured")
    assert re.fullmatch("[0-9a-f]{64}", record["data_digest"])
    splits = 1 if job.dataset == "market1501" else 10
    assert (record["splits"], record["seed"]) == (splits, 0) and record["splits_source"]
    assert record["parameters"].items() >= {"dataset": job.dataset, "seed": 0, **job.parameters}.items()
    assert record["command"].startswith(f"reidlib run {job.notebook} -p dataset={job.dataset} ")
    assert all(record["versions"][name] for name in ("reidlib", "python", "opencv", *LIBRARIES))


@each_record
def test_a_record_is_as_its_run_wrote_it_and_names_no_machine_path(path):
    files = [file for file in path.iterdir() if not file.name.startswith(".")]
    assert {file.name for file in files} <= set(output_folder.written(path)), "a file was added or edited"
    assert (path / "results.csv").is_file() and all(map(figures.belongs, files))
    for file in (file for file in files if file.suffix in (".csv", ".json")):
        assert not MACHINE_PATH.search(file.read_text(encoding="utf-8")), file.name


@pytest.mark.parametrize("text", ['"/home/a/b.json"', "-p splits=/data/b.json", r'"C:\\Users"', '"~/data/b"'])
def test_a_machine_path_is_caught(text):
    assert MACHINE_PATH.search(text)


@pytest.fixture(scope="module")
def board():
    return scoreboard(find_runs())


def test_every_record_counts_and_answers_its_rows(board):
    runs = find_runs()
    assert len(runs) >= 7 and not [run for run in runs if run.objection]
    assert NOT_TESTED not in set(board.loc[board["data"].isin(["WARD", "VIPeR"]), "verdict"])


@each_page
def test_a_page_quotes_the_records(page):
    text = page.read_text(encoding="utf-8")
    assert text.count("<!-- recorded") == len(pages.BLOCK.findall(text))
    assert pages.render(text) == text, "run `python -m scripts.write_pages`"


@each_page
def test_no_measured_rate_is_typed_by_hand(page):
    typed = pages.BLOCK.sub("", page.read_text(encoding="utf-8"))
    assert not re.findall(r"\d ± \d|\d\.\d \[\d|measured \| +\d+\.\d", typed)
    if page.name in ("README.md", "results.md"):
        assert not re.findall(r"(?<!Python )\b\d+\.\d+", typed)


def test_make_figures_repairs_a_stale_page(tmp_path, monkeypatch):
    fresh = pages.render("Text.\n<!-- recorded: headline -->\n<!-- end -->\nMore.\n")
    rate = recorded("viper", KERNELS).query("method == 'kvasl' and metric == 'rank1'")["mean"].item()
    assert f"| {rate:.1f} [" in fresh and fresh.endswith("More.\n")
    (page := tmp_path / "README.md").write_text(fresh.replace(f"{rate:.1f}", "99.9"), encoding="utf-8")
    monkeypatch.setattr(pages, "pages", lambda: [page])
    monkeypatch.setattr(figures, "record", lambda job, out: out)
    assert CliRunner().invoke(figures.main, ["viper", KERNELS]).exit_code == 0
    assert page.read_text(encoding="utf-8") == fresh


@pytest.mark.parametrize(
    ("published_as", "data", "verdict"),
    [
        ("PHDL beats all", "WARD", "fails"),
        ("The projection W|W reduces|The energy|A dictionary|The chosen beta", "WARD", "holds"),
        ("WHOS with STFV3D", "WARD", "not settled"),
        ("A projection for each camera", "VIPeR|CAVIAR|PRID", "not settled"),
        ("KVASL beats KISSME, SVMML", "VIPeR|CAVIAR4REID, cameras|PRID", "not settled"),
        ("KVASL beats KISSME, SVMML", "i-LIDS|CAVIAR4REID, drawn", "fails"),
        ("Does the RBF", "VIPeR", "holds"),
        ("Does the RBF", "i-LIDS|CAVIAR4REID, drawn|PRID", "fails"),
    ],
)
def test_the_findings_in_the_readme_are_the_verdicts(published_as, data, verdict, board):
    board = board[board["form"] == "strongest reading"]
    rows = board[board["published"].str.match(published_as) & board["data"].str.match(data)]
    assert set(rows["verdict"]) == {verdict}, "reword the README's findings, and this table"


def test_the_readme_has_the_ranks_and_the_readings_right(board):
    rows = board[board["form"] == "strongest reading"].set_index(["item", "data"]).sort_index()
    first, *later = rows.loc[("Fig. 2(a)", "VIPeR"), "by_rank"].split(" / ")
    assert first.startswith("-") and all(re.fullmatch(r"\+.*\*", lead) for lead in later)
    assert (rows.loc[("Fig. 4", "WARD"), ["readings", "fails"]] == 64).all()


@pytest.mark.parametrize(
    ("dataset", "notebook", "names"),
    [
        ("ward", BENCHMARK, ["phdl published", "phdl repaired", "phdl"]),
        ("viper", KERNELS, ["kvasl repaired", "kvasl"]),
    ],
)
def test_a_recorded_split_is_recomputed_from_the_pictures(real, dataset, notebook, names):
    experiment, record = Experiment(real(dataset)), provenance(FIGURES / dataset / notebook)
    assert experiment.settings()["data_digest"] == record["data_digest"]
    split, scores = 3, recorded(dataset, notebook, "scores")
    scores = (scores.query("cameras == '1 to 2'") if dataset == "ward" else scores).set_index(
        ["method", "split"]
    )
    for name in names:
        model = published.phdl_form(name, dataset) if dataset == "ward" else published.kvasl_form(name)
        assert model.get_params() == record["methods"][name]
        model = Tuned(model) if name in record["candidates"] else model
        trial = experiment.trial(split, model.video_rows)
        again, one_probe = score_trial(model, trial), 100 / len(trial.test[0])
        gaps = np.abs([again[metric] - scores.loc[(name, split), metric] for metric in HEADLINE])
        assert gaps.max() < 1.01 * one_probe and gaps[-1] < 0.5, name  # another BLAS may turn a near tie
