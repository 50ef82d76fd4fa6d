import json
import subprocess
import sys

import numpy as np
import pytest
from toys import SAVE, toy

from reidlib import __version__
from reidlib.cli import main
from reidlib.data import simulator
from reidlib.errors import ReidError
from reidlib.evaluation.results import HEADLINE
from reidlib.settings import check_settings

SMALL = simulator.simulate(n_people=8, n_frames=(3, 4))
PHDL = "evaluate --dataset synthetic --method phdl"


@pytest.fixture
def reidlib(monkeypatch, capsys, tmp_path):
    """Run a command on a small simulation, and return its exit status, output and errors."""
    monkeypatch.setattr(simulator, "simulate", lambda **_: SMALL)
    monkeypatch.setenv("REIDLIB_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def run(command):
        monkeypatch.setattr(sys, "argv", ["reidlib", *command.split()])
        try:
            main()
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run


def test_json_holds_the_means_the_splits_and_the_settings(reidlib):
    status, out, err = reidlib(
        f"{PHDL} --splits 3 --cameras 2,1 -p n_atoms=3 -p tol=1e-3 -p project=false --json"
    )
    record = json.loads(out)
    assert (status, err) == (0, "")
    assert [row["split"] for row in record["per_split"]] == [0, 1, 2]
    for metric in HEADLINE:
        assert record[metric] == pytest.approx(np.mean([row[metric] for row in record["per_split"]]))
        assert record["ci95"][metric][0] <= record[metric] <= record["ci95"][metric][1]
    assert (record["rank5"], record["cameras"], record["kind"]) == (100, ["2", "1"], "synthetic")
    assert {"n_atoms": 3, "tol": 0.001, "project": False}.items() <= record["parameters"].items()


def test_text_agrees_with_json(reidlib):
    command = "evaluate --dataset synthetic --method euclidean --splits 2"
    (status, text, _), record = reidlib(command), json.loads(reidlib(f"{command} --json")[1])
    assert status == 0
    assert "(synthetic)" in text and "seeded halves (seed 0)" in text and "8 of 8 videos" in text
    rows = [line.split()[:2] for line in text.splitlines()[-6:]]
    assert rows == [[metric, f"{record[metric]:.2f}"] for metric in [*HEADLINE, "minp"]]


def test_the_seed_decides_the_result(reidlib):
    a, b, c = (json.loads(reidlib(f"{PHDL} --splits 3 --seed {seed} --json")[1]) for seed in (1, 1, 2))
    assert a == b and a["per_split"] != c["per_split"]


def test_one_split_from_a_file_has_an_interval_from_its_queries(reidlib, tmp_path):
    (tmp_path / "{x}.json").write_text('[{"train": ["001", "002", "003"], "test": ["004", "005"]}]')
    record = json.loads(reidlib(f"{PHDL} --splits {{x}}.json --json")[1])
    assert (record["videos"], record["splits_source"]) == (5, "file ({x}.json)")
    low, high = record["ci95"]["rank1"]
    assert 0 <= low <= record["rank1"] <= high <= 100 and high - low > 90  # two people settle nothing
    text = reidlib(f"{PHDL} --splits {{x}}.json")[1]
    assert "rank1" in text and "95% interval" in text


def test_an_unbounded_fit_says_so(reidlib):
    assert "no minimum" in reidlib(f"{PHDL} --splits 1 -p preset=published -p max_iter=2")[1]
    assert "no minimum" not in reidlib(f"{PHDL} --splits 1")[1]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evalute", "No such command"),
        ("evaluate --method phdl", "--dataset"),
        ("evaluate --dataset synthetic --method phd", "choose from"),
        ("evaluate --dataset wart --method phdl", "choose from synthetic"),
        ("evaluate --dataset ward --method phdl", "reidlib data fetch ward"),
        (f"{PHDL} --features sift", "choose from whos"),
        (f"{PHDL} --cameras 1,9", "choose from 1, 2"),
        (f"{PHDL} --splits 0", "1 or more"),
        (f"{PHDL} --splits 1.50", "no splits file 1.50"),
        (f"{PHDL} --seed -1", "--seed"),
        (f"{PHDL} -p alpha", "NAME=VALUE"),
        (f"{PHDL} -p atoms=3", "n_atoms"),
        (f"{PHDL} -p name=3", "unknown setting"),
        (f"{PHDL} -p n_atoms=2.5", "whole number"),
        (f"{PHDL} -p n_atoms=true", "whole number"),
        (f"{PHDL} -p n_atoms=0", "at least 1"),
        (f"{PHDL} -p alpha=inf", "a number"),
        (f"{PHDL} -p project=maybe", "true or false"),
        (f"{PHDL} -p random_state=-1", "random_state"),
        (f"{PHDL} -p lam=1e-6", "no minimum"),
        (f"{PHDL} -p preset=paper", "published"),
        (f"{PHDL} -p preset=[1]", "preset"),
        ("run no_such_notebook", "no_such_notebook"),
        ("data fetch ward --archive absent.zip", "absent.zip"),
        ("data check ward", "reidlib data fetch ward"),
    ],
)
def test_a_mistake_is_one_line(reidlib, command, message):
    status, out, err = reidlib(command)
    assert status and not out
    assert err.startswith("reidlib: ") and err.count("\n") == 1 and message in err


@pytest.mark.parametrize(
    ("error", "expected"),
    [(KeyboardInterrupt(), 130), (MemoryError(), 1), (OSError("disk full"), 1), (ReidError("a\nb"), 1)],
)
def test_other_stops_have_no_traceback(reidlib, monkeypatch, error, expected):
    def fail(**_):
        raise error

    monkeypatch.setattr(simulator, "simulate", fail)
    status, _, err = reidlib(PHDL)
    assert status == expected and len(err.strip().splitlines()) == 1


def test_help_and_version(reidlib):
    assert "evaluate" in reidlib("")[1] and "--splits" in reidlib("evaluate -h")[1]
    assert __version__ in reidlib("--version")[1]


def test_a_real_process_exits_with_the_error():
    done = subprocess.run([sys.executable, "-m", "reidlib", "evalute"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_a_container_setting_is_not_taken_for_its_element():
    def method(sizes: list[int], pair: tuple[float, float], limit: int | None): ...

    check_settings(method, {"sizes": [1, 2], "pair": (0.1, 1), "limit": np.int64(3)})
    with pytest.raises(ReidError, match="limit must be a whole number or none"):
        check_settings(method, {"limit": [1]})


def test_output_dir_alone_names_the_folder(reidlib, tmp_path):
    toy(tmp_path / "toy.ipynb", SAVE)
    assert reidlib("run toy.ipynb -p output_dir=mine")[0] == 0
    assert (tmp_path / "mine/results.csv").is_file() and not (tmp_path / "results").exists()
