import csv
import json
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import dask
import distributed  # noqa: F401 (loads its settings before a test changes them)
import psutil
import pytest
from toys import PARAMETERS, toy

from reidlib.errors import ReidError
from reidlib.workflow import client, runner
from reidlib.workflow.sweep import Sweep, backends, point, run_sweep
from reidlib.workflow.sweep.grid import expand, with_config
from reidlib.workflow.sweep.point import Outcome
from reidlib.workflow.sweep.summary import join, to_draw
from reidlib.workflow.tables import read_rows

# Each run leaves its kernel's process id in started-SEED, and waits or dies if a file tells it to.
CELL = """\
import os, time
from pathlib import Path
Path(f"started-{seed}").write_text(str(os.getpid()))
while Path(f"hold-{seed}").exists():
    time.sleep(0.05)
if Path(f"die-{seed}").exists():
    os._exit(1)
cores = os.environ["LOKY_MAX_CPU_COUNT"]
_ = Path(output_dir, "results.csv").write_text(f"id,score,cores\\n007,{seed * alpha},{cores}\\nNA,-1,0\\n")
"""
SWEEP = [sys.executable, "-m", "reidlib", "sweep", "toy.ipynb", "--out", "out"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """Work in a folder with a toy notebook, and a copy of the library that a test may edit."""
    shutil.copytree(point.PACKAGE, tmp_path / "lib" / "reidlib", ignore=shutil.ignore_patterns("*.tmp.*"))
    monkeypatch.setattr(point, "PACKAGE", tmp_path / "lib" / "reidlib")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lib"))
    monkeypatch.chdir(tmp_path)
    toy(Path("toy.ipynb"), CELL, parameters=PARAMETERS.replace('"synthetic"', '"frames"'))


@pytest.fixture
def ran(monkeypatch):
    """Stand in for kernels, and list the values that were run."""

    def run(job, *_):
        calls.append(job.values)
        table = f"metric,mean\nrank1,{job.values.get('seed', 0)}\n".encode()
        return Outcome({"results.csv": table, "toy.ipynb": job.notebook.encode()}, None)

    calls = []
    monkeypatch.setattr(backends, "run_point", run)
    monkeypatch.setattr("reidlib.workflow.sweep.plot", lambda *_: None)
    return calls


@pytest.fixture
def start():
    """Start processes that end with the test."""

    def launch(command, **options):
        processes.append(subprocess.Popen(command, **{"stderr": subprocess.DEVNULL} | options))
        return processes[-1]

    processes = []
    yield launch
    for process in processes:
        process.kill()
        process.communicate()


def sweep(grid, fixed=None, out="out", **options):
    return run_sweep("toy.ipynb", grid, fixed, Path(out), **options)


def column(name, path="out/results.csv"):
    return [row[name] for row in csv.DictReader(Path(path).read_text().splitlines())]


def until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def kernel_of(seed):
    until(lambda: (path := Path(f"started-{seed}")).exists() and path.read_text())
    return psutil.Process(int(Path(f"started-{seed}").read_text()))


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def points(grid):
    return expand(grid, runner.open_notebook("toy.ipynb")[2], "toy")


@pytest.mark.parametrize(
    ("name", "text", "values"),
    [
        *[("alpha", "1e-3, 2", [0.001, 2.0]), ("tune", "no,True", [False, True])],
        *[("cameras", text, ["1,2", "1,3"]) for text in ("[1,2],[1,3]", "'1,2',\"1,3\"", [(1, 2), "1,3"])],
        *[("sizes", "[1,2],3,[]", [[1, 2], [3], []]), ("limit", "none,1", [None, 1.0])],
        *[("dataset", "007,NA,it's,''", ["007", "NA", "it's", ""]), ("seed", range(2), [0, 1])],
    ],
)
def test_grid_values(name, text, values):
    assert repr([values[name] for values in points({name: text})]) == repr(values)


@pytest.mark.parametrize(
    ("grid", "fixed", "message"),
    [
        *[({}, {}, "nothing to sweep"), ({"sed": "1"}, {}, "did you mean"), ({"seed": "1,x"}, {}, "be int")],
        *[({"seed": text}, {}, "cannot read") for text in ("", "1,,2", "[1,2", "1]", "'1", [], 3)],
        *[({"alpha": "0.1,1e-1"}, {}, "twice"), ({"seed": "1"}, {"seed": "2"}, "both swept and fixed")],
        *[({"output_dir": "a,b"}, {}, "cannot be swept"), ({"seed": "1"}, {"alpha": "x"}, "be float")],
        ({"seed": range(10**9), "alpha": range(10**9)}, {}, "over the limit"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_runs(ran, grid, fixed, message):
    with pytest.raises(ReidError, match=message):
        sweep(grid, fixed)
    assert not ran and not Path("out").exists()


@pytest.mark.parametrize("grid", [{"cameras": "1,2"}, {"dataset": "synthetic,wadr"}])
def test_a_shipped_notebook_has_its_data_checked_first(ran, grid):
    with pytest.raises(ReidError, match=r"two different cameras|wadr"):
        run_sweep("05_phdl_convergence", grid)
    assert not ran


def test_yaml_values_take_their_parameters_types_and_flags_override_them():
    path = Path("sweep.yaml")
    path.write_text("grid: {dataset: [no], seed: [010], alpha: [1e-3], tune: [no]}\nparameters: {limit: 1}")
    grid, fixed = with_config({"limit": "2"}, {"tune": "yes"}, path)
    assert points(grid) == [{"dataset": "no", "seed": 10, "alpha": 0.001, "limit": 2}]
    assert fixed == {"tune": "yes"}
    for bad in ("", "seed: [1]", "grid: [1]", "grid: {a: [1}", "grid: {a: [1], a: [2]}"):
        path.write_text(bad)
        with pytest.raises(ReidError, match="write it as"):
            with_config({}, {}, path)
    path.write_text("parameters: {dataset: données}", encoding="cp1252")
    with pytest.raises(ReidError, match="save it as UTF-8"):
        with_config({}, {}, path)


def test_text_stays_text_and_clashing_columns_are_both_kept():
    rows = read_rows(b'id,note,seed,camera,point\n007,NA,-1.50,"1e3",a\n12,\'=1,,"2",b\n')
    table = join({"key": {"seed": 5, "sizes": [1, 2]}}, {"key": rows})
    assert list(table) == ["sweep_seed", "sizes", "id", "note", "seed", "camera", "point", "sweep_point"]
    assert table.to_numpy().tolist() == [
        [5, "[1, 2]", "007", "NA", -1.5, "1e3", "a", "key"],
        [5, "[1, 2]", "12", "=1", "", "2", "b", "key"],
    ]


def test_the_plot_takes_each_methods_last_step():
    rows = read_rows(b"method,step,metric,mean\na,9,rank1,3\na,1,rank1,1\nb,1,rank1,2\n")
    drawn, note = to_draw(join({"key": {"seed": 5}}, {"key": rows}), ["seed"])
    assert drawn[["x", "curve", "mean"]].to_numpy().tolist() == [[5, "a", 3], [5, "b", 2]]
    assert note == "at the largest step"


def test_another_grid_reuses_points_and_leaves_no_stale_row(ran):
    for seeds, runs in (("1,2", 2), ("3,2,1", 3), ("2", 3), ("1,3", 3)):
        sweep({"seed": seeds})
        assert column("seed") == column("mean") == seeds.split(",") and len(ran) == runs
    sweep({"seed": "1", "alpha": "0.5,2"})  # the first is the default
    assert len(ran) == 4


@pytest.mark.parametrize("changed", ["frames/a.png", "my.json", "lib/reidlib/errors.py", "version", "cell"])
def test_a_point_reruns_when_an_input_changes(ran, monkeypatch, changed):
    Path("frames").mkdir()
    for name in ("frames/a.png", "my.json"):
        Path(name).write_text("1")
    for _ in range(2):
        sweep({"seed": "1"}, {"splits": "my.json"})
    assert len(ran) == 1
    if changed == "version":
        monkeypatch.setattr(point, "__version__", "99")
    elif changed == "cell":
        Path("toy.ipynb").write_text(Path("toy.ipynb").read_text().replace("0.05", "0.06"))
    else:
        Path(changed).write_text("2")
    sweep({"seed": "1"}, {"splits": "my.json"})
    assert len(ran) == 2


def test_a_machine_with_other_code_or_data_refuses_the_point():
    (job,) = Sweep("toy.ipynb", {"seed": "1"}, {}, Path("out")).points.values()
    assert "not 99" in point.run_point(replace(job, library="99")).failure
    assert "missing or differs" in point.run_point(replace(job, data={("splits", "a.json"): "1"})).failure


@pytest.mark.parametrize("name", ["results.csv", "points.csv", "points/*/results.csv"])
def test_an_edited_file_is_left_alone(ran, name):
    sweep({"seed": "1"})
    (path := next(Path("out").glob(name))).write_text("mine")
    with pytest.raises(ReidError, match="not as reidlib wrote it"):
        sweep({"seed": "1,2"})
    assert path.read_text() == "mine" and len(ran) == 1


def test_a_lower_thread_limit_of_the_users_stays(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("NUMBA_NUM_THREADS", "64")
    limits = client.thread_limits(4)
    assert (limits["OMP_NUM_THREADS"], limits["NUMBA_NUM_THREADS"]) == ("2", "4")


def test_a_kernel_that_does_not_start_is_tried_again(monkeypatch):
    def refuse(*_, **__):
        attempts.append(1)
        raise RuntimeError("port in use")

    attempts = []
    monkeypatch.setattr(runner.NBClientEngine, "execute_notebook", refuse)
    assert "did not start" in runner.execute(runner.read_notebook(Path("toy.ipynb")), "toy", Path())
    assert len(attempts) == 3


def test_a_dead_kernel_fails_one_point_and_only_that_reruns(monkeypatch):
    monkeypatch.setattr(backends.joblib, "cpu_count", lambda: 6)
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
    Path("die-1").touch()
    with pytest.raises(ReidError, match=r"1 of 2 points failed, first seed=1: .* the kernel died"):
        sweep({"seed": "1,2"}, jobs=2)
    assert column("status", "out/points.csv") == ["failed", "done"]
    assert (column("id"), column("cores")) == (["007", "NA"], ["3", "0"])
    for name in ("die-1", "started-2"):
        Path(name).unlink()
    sweep({"seed": "1,2"})
    assert column("score") == ["0.5", "-1.0", "1.0", "-1.0"] and not Path("started-2").exists()
    assert [path.name for path in Path("out").rglob("*.ipynb")] == ["toy.ipynb"] * 2
    assert Path("out/results.png").is_file()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("sent", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_an_interrupt_keeps_finished_points_and_leaves_no_kernel(
    start, ran, monkeypatch, tmp_path, sent, status
):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    sweep({"seed": "9"})
    Path("hold-2").touch()
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 (background jobs ignore it)
    command = start([*SWEEP, "--grid", "seed=1,2,3"], preexec_fn=restore)
    held = kernel_of(2)
    until(lambda: column("status", "out/points.csv") == ["done", "not run", "not run"])
    command.send_signal(getattr(signal, sent))
    assert command.wait(120) == status
    until(lambda: ended(held))
    assert len(list(temporary.glob(".running-*"))) == (sent == "SIGKILL")
    assert not Path("out/results.csv").exists() or set(column("seed")) == {"1"}
    sweep({"seed": "1,2,3"})
    assert [values["seed"] for values in ran] == [9, 2, 3]


def test_a_missing_extra_or_scheduler_is_one_line(monkeypatch):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ReidError, match="cannot reach"):
            sweep({"seed": "1"}, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(ReidError, match=r"\[cluster\]"):
            sweep({"seed": "1"}, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")


def test_a_cluster_that_loses_a_worker_gives_the_local_table(start, monkeypatch):
    program = [sys.executable, "-m", "dask"]
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    loopback += ["--scheduler-file", "scheduler.json"]
    start([*program, "scheduler", "--port", "0", *loopback])
    workers = [start([*program, "worker", "--nthreads", "1", "--no-nanny", *loopback]) for _ in range(2)]
    until(lambda: (path := Path("scheduler.json")).exists() and path.read_text().endswith("}"))
    address = json.loads(Path("scheduler.json").read_text())["address"]
    with backends.connect(address) as client:
        client.wait_for_workers(2, timeout=180)
    with monkeypatch.context() as patch, pytest.raises(ReidError, match=r"worker .* has reidlib .* not 99"):
        patch.setattr(point, "__version__", "99")
        sweep({"seed": "1"}, scheduler=address)

    Path("hold-2").touch()
    command = start([*SWEEP, "--grid", "seed=1,2,3", "--scheduler", address], stderr=None)
    held = kernel_of(2)
    next(worker for worker in workers if worker.pid == held.ppid()).kill()
    until(lambda: ended(held))
    Path("hold-2").unlink()
    assert command.wait(180) == 0
    Path("started-1").unlink()
    sweep({"seed": "1,2,3"}, scheduler=address)
    assert not Path("started-1").exists()
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert sweep({"seed": "1,2,3"}, out="local", jobs=2).read_bytes() == Path("out/results.csv").read_bytes()
    assert column("seed") == list("112233") and len(list(Path("out").glob("points/*/toy.ipynb"))) == 3
