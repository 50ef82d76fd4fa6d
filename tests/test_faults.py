"""Degenerate data, sizes past the limits, killed runs and shared folders."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from test_contract import assert_close, take
from test_contract import toy as people
from toys import SAVE, toy

from reidlib.data.simulator import simulate
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment
from reidlib.features import DINOv2
from reidlib.methods import METHODS, Samples, make_method
from reidlib.workflow import output_folder, reproduce, runner
from reidlib.workflow.output import Output
from reidlib.workflow.sweep import run_sweep
from reidlib.workflow.tables import read_csv, read_rows, write_csv

PROBE, GALLERY = SIDES = [side.of(range(6)) for side in people()]


def changed(change):
    return [side.with_features(change(side.features)) for side in SIDES]


def distances(name, sides, **settings):
    return make_method(name, **settings).fit(*sides).distances(*sides)


DEGENERATE = {
    "two people": (PROBE.of([0, 1]), GALLERY.of([0, 1])),
    "one-frame videos": (PROBE.of([0, 1]), take(GALLERY, [0, 2])),
    "equal sides": (PROBE, PROBE),
    "duplicate rows": [Samples(np.tile(s.features, (2, 1)), np.tile(s.people, 2)) for s in SIDES],
    "twins": [Samples(np.tile(s.features, (2, 1)), np.r_[s.people, s.people + 9]) for s in SIDES],
    "one entry varies": changed(lambda X: 1 + (np.arange(X.size) == 0).reshape(X.shape)),
    "one feature": changed(lambda X: X[:, :1]),
    "truth values": changed(lambda X: X > 1),
    "people on one side": (PROBE.of(range(4)), GALLERY.of(range(2, 6))),
    "several probes a person": (Samples(GALLERY.features, GALLERY.people), PROBE),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", METHODS)
class TestMethods:
    def test_degenerate_data_gives_finite_distances(self, name):
        for case, sides in DEGENERATE.items():
            found = distances(name, sides)
            assert found.shape == tuple(map(len, sides)) and np.isfinite(found).all(), case

    def test_the_unit_and_type_of_the_features_change_nothing(self, name):
        expected = distances(name, changed(lambda X: np.floor(60 * X)))
        for unit, kind in [(1, np.uint8), (2.0**120, np.float32), (2.0**-100, np.float32)]:
            assert_close(distances(name, changed(lambda X: (np.floor(60 * X) * unit).astype(kind))), expected)  # noqa: B023

    def test_a_scale_that_would_overflow_is_refused(self, name):
        for unit in (1e200, 1e-200):
            with pytest.raises(ReidError, match="rescale the features"):
                distances(name, changed(lambda X: X * unit))  # noqa: B023

    def test_an_absurd_size_is_cut_to_the_data_or_refused(self, name):
        for size in {"n_atoms", "n_components", "n_negatives", "n_neighbours"} & {*vars(make_method(name))}:
            if name == "phdl":
                with pytest.raises(ReidError, match=f"{size} must be .* at most 5,000"):
                    distances(name, SIDES, **{size: 10**12})
            else:
                assert_close(*(distances(name, SIDES, **{size: count}) for count in (10**12, 100)))


def test_a_failed_refit_leaves_no_model():
    model = make_method("kissme").fit(*people())
    with pytest.raises(ReidError, match="ridge"):
        model.set_params(ridge=-1).fit(*people(1))
    with pytest.raises(ReidError, match="not been fitted"):
        model.distances(*people())


def test_a_singular_matrix_is_one_line():
    with pytest.raises(ReidError, match="KLFDA met a singular matrix"):
        distances("klfda", SIDES, shrinkage=1e-300)


def test_the_record_names_a_deep_model_and_no_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(DINOv2, "__post_init__", lambda self: None)
    models = [DINOv2("lab/large", weights="a1"), DINOv2(str(tmp_path), weights="b2")]
    recorded = Experiment(simulate(4, n_frames=(2, 2)), models, splits=1).settings()["dinov2"]
    assert recorded == [{"model": "lab/large", "sha256": "a1"}, {"model": tmp_path.name, "sha256": "b2"}]


def test_each_column_comes_back_in_its_type(tmp_path):
    text = {"id": ["007", "7"], "camera": ["1", "2"], "word": ["True", "False"], "odd": ['"a",\n"', "NA"]}
    table = pd.DataFrame(text | {"rank": [1, 2], "score": [0.5, np.nan], "held": [True, False]})
    write_csv(table.assign(file=Path("=1+1")), path := tmp_path / "t.csv")
    pd.testing.assert_frame_equal(read_csv(path), table.assign(file="=1+1"))
    assert read_rows(path.read_bytes())[0] == {**table.iloc[0], "file": "=1+1"}
    assert "'=1+1" in path.read_text()


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(output_folder, "PATIENCE", 0)
    toy(Path("toy.ipynb"), SAVE, parameters='output_dir = ""\nseed = 0')
    return Path("out")


def direct(out, seed, *tables):
    """Start a run as Jupyter would, and write some tables."""
    output = Output(out, "toy.ipynb", {"seed": seed})
    for name in tables:
        output.table(name, pd.DataFrame({"seed": [seed]}))
    return output


def seeds(out):
    return {path.stem: read_csv(path)["seed"][0] for path in out.glob("*.csv")}


def test_a_held_folder_is_refused_until_its_holder_is_killed(out):
    hold = """import pathlib; from reidlib.workflow.output_folder import *
with claimed(out := pathlib.Path("out")), scratch_folder(out): print(flush=True); input()"""
    starts = [
        lambda: runner.run_notebook("toy.ipynb", {}, out),
        lambda: run_sweep("toy.ipynb", {"seed": [1]}, out=out),
        lambda: reproduce.reproduce("synthetic", out),
        lambda: direct(out, 1, "a"),
    ]
    with subprocess.Popen([sys.executable, "-c", hold], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        for start in starts:
            with pytest.raises(ReidError, match="another run is writing"):
                start()
        assert list(out.glob(".running-*"))
        holder.kill()
    direct(out, 1, "a")
    assert seeds(out) == {"a": 1} and not list(out.glob(".running-*"))


@pytest.mark.parametrize("moves", range(5))
def test_an_interrupted_move_never_mixes_two_runs_under_a_results_table(out, monkeypatch, moves):
    def publish(seed):
        with output_folder.scratch_folder(out) as scratch:
            for name in ("a", "results", f"only{seed}"):
                (scratch / f"{name}.csv").write_text(f"seed\n{seed}\n")
            output_folder.publish(scratch, out)

    def replace(path, target, left=iter(range(moves)), real=Path.replace):  # noqa: B008
        if next(left, None) is None:
            raise KeyboardInterrupt
        return real(path, target)

    publish(1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace)
        publish(2)
    assert "results" not in seeds(out) or seeds(out) in [
        {"a": s, "results": s, f"only{s}": s} for s in (1, 2)
    ]
    publish(3)
    assert seeds(out) == {"a": 3, "results": 3, "only3": 3}


@pytest.mark.parametrize("name", ["results", "a"])
def test_a_direct_run_leaves_the_users_file_alone(out, name):
    out.mkdir()
    (out / f"{name}.csv").write_text("seed\n9\n")
    with pytest.raises(ReidError, match="not as reidlib wrote it"):
        direct(out, 1, "a")
    assert seeds(out) == {name: 9}


def test_a_direct_run_keeps_the_last_finished_one_whole_and_apart(out):
    direct(out, 1, "a", "a", "b").finish(
        pd.DataFrame({"seed": [1]}), SimpleNamespace(settings=dict, notes=())
    )
    second = direct(out, 2, "a", "c")
    direct(out, 3, "a")
    with pytest.raises(ReidError, match="changed during this run"):
        second.table("b", pd.DataFrame())
    assert seeds(out) == {"a": 3} and seeds(out / "previous") == {"a": 1, "b": 1, "results": 1}
    assert json.loads((out / "previous/provenance.json").read_text())["parameters"] == {"seed": 1}
    with pytest.raises(ReidError, match="another notebook"):
        Output(out, toy(Path("other.ipynb"), parameters='output_dir = ""'), {})


def test_a_command_may_follow_a_direct_run_and_a_report_is_never_stale(out, monkeypatch):
    def execute(notebook, name, values, scratch):
        direct(scratch, 2, "results")
        return "it failed" if name in failing else None

    data = SimpleNamespace(name="<i>", synthetic=False, stills=True, precomputed=False)
    notebooks = {name: toy(Path(f"{name}.ipynb")) for name in ("01_data_preparation", "one", "two")}
    monkeypatch.setattr(runner, "execute_into", execute)
    monkeypatch.setattr(reproduce, "shipped_notebooks", lambda: notebooks)
    monkeypatch.setattr(reproduce.data, "load", lambda name: data)
    failing = []
    direct(Path("single"), 1, "a", "results")
    assert seeds(runner.run_notebook("toy.ipynb", {}, Path("single")).parent) == {"results": 2}

    index = reproduce.reproduce("x", out).read_text(encoding="utf-8")
    assert "01_data_preparation was left out: it is mostly about walking cycles, and &lt;i&gt; has" in index
    failing.append("two")
    with pytest.raises(ReidError, match="it failed"):
        reproduce.reproduce("y", out)
    assert not list(out.glob("*.html")) and seeds(out / "two") == {"results": 2}
