"""What users stored with a release still opens, and gives the answers that it gave. See stored/write.py."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from reidlib import claims
from reidlib.evaluation import summarise
from reidlib.methods import METHODS
from reidlib.scoreboard import find_runs
from reidlib.search import search
from reidlib.search.model import Model
from reidlib.workflow import output_folder
from reidlib.workflow.tables import read_csv

RELEASE = Path(__file__).parent / "stored" / "c29e2fd"
ANSWERS = json.loads((RELEASE / "answers.json").read_bytes())


def assert_same_answers(name, model):
    found = {m.name: m.distance for m in search(RELEASE / "query.png", RELEASE / "gallery", model).ranking}
    assert list(found) == list(ANSWERS[name])
    expected = list(ANSWERS[name].values())
    np.testing.assert_allclose(list(found.values()), expected, atol=0.01 * np.ptp(expected), rtol=0)


def test_every_released_method_has_a_stored_model():
    stored = {type(Model.load(path).method) for path in RELEASE.glob("*.model")}
    assert len(stored) == 12 and stored <= set(METHODS.values())
    assert {path.stem for path in RELEASE.glob("*.model")} == ANSWERS.keys()
    assert Model.load(RELEASE / "phdl-stfv3d.model").stfv3d


@pytest.mark.parametrize("name", ANSWERS)
def test_a_model_gives_the_same_answers_and_can_be_saved_again(name, tmp_path):
    assert_same_answers(name, RELEASE / f"{name}.model")
    Model.load(RELEASE / f"{name}.model").save(tmp_path / "again.model")
    assert_same_answers(name, tmp_path / "again.model")


def test_a_result_folder_gives_the_same_means_and_verdict():
    scores, results = (read_csv(RELEASE / "run" / f"{name}.csv") for name in ("scores", "results"))
    summary = summarise(scores)
    assert summary[["method", "metric"]].equals(results[["method", "metric"]])
    np.testing.assert_allclose(summary["mean"], results["mean"], atol=1e-4)
    assert (
        summary["low"] <= results["low"].clip(0) + 1e-4
    ).all()  # without per-query scores, it must be wide
    assert (summary["high"] >= results["high"].clip(upper=100) - 1e-4).all()
    assert claims.benchmark(scores)["verdict"].tolist() == ["not settled"]
    (run,) = (run for run in find_runs([RELEASE]) if run.folder == RELEASE / "run")
    assert (run.notebook, run.objection) == ("03_phdl_benchmark", "it is synthetic")


def test_a_later_run_knows_a_result_folder_as_its_own_and_keeps_it_whole(tmp_path):
    out = shutil.copytree(RELEASE / "run", tmp_path / "run")
    with output_folder.claimed(out):
        output_folder.check_free(out, ["results.csv", "scores.csv", "provenance.json"])
        output_folder.check_owner(out, "03_phdl_benchmark")
        output_folder.set_aside(out)
    for path in (RELEASE / "run").glob("[!.]*"):
        assert (out / "previous" / path.name).read_bytes() == path.read_bytes()
