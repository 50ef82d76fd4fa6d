"""A notebook's tables, plots and provenance."""

import csv
import json
import shlex

import matplotlib as mpl
import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest

from reidlib import plots
from reidlib.data.simulator import simulate
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment
from reidlib.methods import METHODS, PHDL
from reidlib.workflow import output
from reidlib.workflow.output import Output, recorded
from reidlib.workflow.parameters import check, declared, parse_assignments
from reidlib.workflow.tables import read_csv, write_csv
from scripts import record_figures as figures

CELL = (
    'output_dir = ""\nsplits: int | str = 0\nlabel = ""\nnames = ["a"]\nflag = False\nlam: float | None = 1.0'
)
VALUES = {"splits": 0, "label": "it's $(x); a=b", "names": ["p q", "1,2"], "flag": True, "lam": None}
TABLE = pd.DataFrame(
    {"method": ["phdl", "phdl", r"$\x$"], "rank": [1, 2, 1], "mean": [5.0, 7, 3], "low": 1.0, "high": 9.0}
)


@pytest.fixture
def notebook(tmp_path):
    cell = nbformat.v4.new_code_cell(CELL, metadata={"tags": ["parameters"]})
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "toy.ipynb")
    return tmp_path / "toy.ipynb"


@pytest.fixture(scope="module")
def experiment():
    return Experiment(simulate(4, n_frames=(2, 2)), splits=0)


def test_the_command_gives_back_the_parameters(notebook, tmp_path):
    words = shlex.split(Output(tmp_path, notebook, VALUES | {"other": object()}).command())
    assert words[:3] == ["reidlib", "run", "toy.ipynb"] and set(words[3::2]) == {"-p"}
    assert check(parse_assignments(words[4::2]), declared(nbformat.read(notebook, 4), "toy"), "toy") == VALUES


def test_provenance_names_the_data_and_no_folder(notebook, experiment, tmp_path):
    Output(tmp_path / "out", notebook, VALUES | {"splits": tmp_path / "my.json"}).finish(TABLE, experiment)
    text = (tmp_path / "out/provenance.json").read_text()
    record = json.loads(text)
    assert tmp_path.name not in text and "output_dir" not in text
    assert record.items() >= experiment.settings().items()
    assert (record["kind"], record["splits"], record["parameters"]["splits"]) == ("synthetic", 3, "my.json")
    assert record["versions"]["numpy"] == np.__version__


def test_no_results_without_provenance(notebook, experiment, tmp_path):
    with pytest.raises(TypeError):
        Output(tmp_path / "out", notebook, VALUES).finish(TABLE, experiment, fact={(1, 2): "no key"})
    assert list((tmp_path / "out").glob("[!.]*")) == []


def test_text_stays_text_and_comes_back(tmp_path):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("=+-@\t\r\n '\",a"), 3)) + "x" for _ in range(500)] + ["NA"]
    table = pd.DataFrame({"=name": texts, "score": -1.5})
    write_csv(table.set_index("=name"), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    assert not [row for row in rows if row[0].lstrip().startswith(tuple("=+-@"))]
    assert {row[1] for row in rows[1:]} == {"-1.5"}
    pd.testing.assert_frame_equal(read_csv(tmp_path / "t.csv"), table)


def test_a_figure_is_repeatable_and_leaves_no_state(notebook, tmp_path):
    plt.switch_backend("agg")
    before = dict(mpl.rcParams)
    for run in "ab":
        figure, axes = plots.panels(3)
        plots.cmc(TABLE, axes[0])
        plots.intervals(TABLE, "rank", "method", axes[1])
        plots.strip(np.zeros((2, 8, 4, 3), np.uint8), ["a", r"$\x$"], axes[2])
        Output(tmp_path / run, notebook, VALUES).figure("plot", figure, TABLE)
    assert [list(ax.lines[0].get_xydata()[1]) for ax in axes[:2]] == [[2, 7], [7, 0.875]]
    assert dict(mpl.rcParams) == before and not plt.get_fignums()
    for name in ("plot.csv", "plot.png", "plot.pdf"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_each_method_has_its_own_fixed_look():
    looks = [plots.style(name) for name in plots.STYLES]
    assert METHODS.keys() <= plots.STYLES.keys()
    assert len({look["color"] for look in looks}) == len({look["marker"] for look in looks}) == len(looks)
    assert plots.style("PHDL", 3) == plots.style("phdl")
    assert plots.style("kvasl rbf", 3)["color"] == plots.style("kvasl")["color"]


def test_recorded_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "shipped", lambda name: tmp_path / name)
    assert recorded("ward", "toy") is None
    write_csv(TABLE, tmp_path / "figures/ward/toy/results.csv")
    pd.testing.assert_frame_equal(recorded("ward", "toy"), TABLE, check_dtype=False)


def test_a_setting_left_at_none_keeps_the_default(notebook, tmp_path):
    assert Output(tmp_path, notebook, VALUES).settings(PHDL) == {}
    assert Output(tmp_path, notebook, VALUES | {"lam": 2}).settings(PHDL) == {"lam": 2.0}


def test_only_benchmarks_that_are_present_are_recorded(tmp_path, monkeypatch):
    monkeypatch.setenv("REIDLIB_DATA", str(tmp_path))
    with pytest.raises(ReidError, match="nothing to record"):
        figures.select([])
    with pytest.raises(ReidError, match="unknown data set or notebook 'wart'"):
        figures.select(["wart"])
    (tmp_path / "ward/frames").mkdir(parents=True)
    assert {job.dataset for job in figures.select([])} == {"ward"}
    assert [job[:2] for job in figures.select(["03_phdl_benchmark"])] == [("ward", "03_phdl_benchmark")]
    assert {job.dataset for job in figures.select(["prid2011"])} == {"prid2011"}


def test_a_record_replaces_the_last_and_holds_only_results(tmp_path, monkeypatch):
    always = ["provenance.json", "results.csv"]
    never = ["toy.ipynb", "no_table.png", "simulator_people.png", "simulator_people.csv"]

    def run(notebook, parameters, out):
        for name in always + never + parameters["files"]:
            (out / name).touch()

    monkeypatch.setattr(figures, "run_notebook", run)
    folder = figures.record(figures.Job("ward", "toy", {"files": ["old.csv"]}), tmp_path)
    (folder / "mine.csv").touch()
    new = ["cmc.csv", "cmc.pdf", "cmc.png"]
    figures.record(figures.Job("ward", "toy", {"files": new}), tmp_path)
    assert sorted(path.name for path in (tmp_path / "ward/toy").glob("[!.]*")) == [*new, "mine.csv", *always]


def test_a_data_sets_name_is_not_read_as_mathematics():
    title = plots.source({"dataset": r"a$\x$", "kind": "measured"})
    assert title == plots.plain(title) == r"a\$\x\$ (measured)"


def test_names_reach_ticks_and_legends_as_text():
    table = TABLE.assign(method=["_a", "_a", r"$\x$"], rank=["$a$", r"$\x$", "b"])
    figure, axes = plots.panels(2)
    plots.lines(table, "rank", ax=axes[0])
    plots.intervals(table, "rank", "method", axes[1])
    figure.draw_without_rendering()
    plt.close(figure)
    assert [text.get_text() for text in axes[0].get_xticklabels()] == [r"\$\x\$", r"\$a\$", "b"]
    for ax in axes:
        assert [text.get_text() for text in ax.get_legend().texts] == ["\u200b_a", r"\$\x\$"]


def test_a_folder_named_like_a_benchmark_is_not_recorded_as_it(tmp_path):
    assert output.portable(str(tmp_path / "viper")) == "./viper"
