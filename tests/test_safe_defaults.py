"""The cache's bound, privacy, leftovers of killed commands, full disks, and reidlib's own output."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from test_cli import reidlib  # noqa: F401
from test_search import footage  # noqa: F401

from reidlib import files, jit
from reidlib.cache import cached, store
from reidlib.data import load
from reidlib.data.folders import MAX_DEPTH, find_tracklets
from reidlib.data.simulator import simulate
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment
from reidlib.search import search
from reidlib.search.model import Model
from reidlib.workflow import output_folder

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions or signals")
SMALL = simulate(3, n_frames=(2, 2))


@pytest.fixture(autouse=True)
def root(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("REIDLIB_CACHE", str(place := tmp_path_factory.mktemp("home") / "cache"))
    return place


def is_computed(key, size=7000):
    calls = []
    assert cached(lambda: calls.append(1) or np.full(size, key, "u1"), np.sum, key)[0] == key
    return bool(calls)


def names_in(place):
    return sorted(path.name for path in Path(place).iterdir())


def size_of(root):
    return sum(path.stat().st_size for path in root.rglob("*") if path.is_file())


def test_the_cache_keeps_to_its_limit_and_evicts_what_was_used_longest_ago(root, monkeypatch):
    monkeypatch.setenv("REIDLIB_CACHE_SIZE", "100kB")
    for key in range(40):
        for path in root.glob("*/*.npz"):  # time passes
            os.utime(path, (path.stat().st_mtime - 10,) * 2)
        assert is_computed(key) and not is_computed(0) and size_of(root) <= 100_000
    assert [is_computed(key) for key in (39, 38, 31, 1)] == [False, False, False, True]
    assert is_computed(99, 10**6) and size_of(root) > 50_000  # too large to keep, so it displaces nothing


def test_a_limit_of_zero_stores_nothing_and_a_bad_one_is_named(root, monkeypatch):
    monkeypatch.setenv("REIDLIB_CACHE_SIZE", "0")
    assert is_computed(1) and is_computed(1) and not root.exists()
    monkeypatch.setenv("REIDLIB_CACHE_SIZE", "lots")
    with pytest.raises(ReidError, match="such as 500MB"):
        is_computed(1)


def test_info_counts_and_clear_removes_only_entries(root, reidlib):  # noqa: F811
    assert "entries: 0\n" in reidlib("cache info")[1] and reidlib("cache clear")[0] == 0
    assert is_computed(1) and is_computed(2)
    mine = [root / "notes.txt", next(root.glob("??")) / "mine.npz"]
    for path in mine:
        path.touch()
    assert "entries: 2\n" in reidlib("cache info")[1] and "5.0 GB" in reidlib("cache info")[1]
    assert "removed 2 entries" in reidlib("cache clear")[1]
    assert is_computed(1) and all(path.exists() for path in mine)


def test_a_read_only_cache_serves_and_says_once_that_it_takes_nothing(monkeypatch, capsys):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    assert is_computed(1)
    for owner, name in ((Path, "touch"), (Path, "mkdir"), (os, "utime")):
        monkeypatch.setattr(owner, name, refuse)
    assert [is_computed(key) for key in (1, 2, 2, 1)] == [False, True, True, False]
    assert capsys.readouterr().err.count("not adding to the cache") == 1


@posix
def test_the_cache_models_and_sheets_are_private(root):
    (old := root / "ab").mkdir(parents=True)  # as an earlier release left it
    (old / f"{'ab' * 20}.npz").touch()
    Model.fit(SMALL, "euclidean").save("a.model")
    sheet = search("probe.png", "gallery", "a.model").save_sheet()
    made = [path for path in root.rglob("*") if old not in path.parents]
    assert len(made) > 5 and {
        path.stat().st_mode & 0o077 for path in (root, *made, sheet, Path("a.model"))
    } == {0}


def test_a_search_with_fusion_stores_one_row_a_tracklet(root):
    model = Model.fit(SMALL, "fusion", "whos")
    store.clear()
    search("probe.png", "gallery", model)
    assert size_of(root) < 4.4 * 4 * 2960  # three tracklets and the query


def test_a_contact_sheet_is_never_footage(tmp_path, monkeypatch):
    for name in ("cam1/a", "cam2/a"):
        shutil.copytree("gallery/hall/007", f"data/{name}")
    monkeypatch.chdir("data")
    sheet = search("../probe.png", "cam2").save_sheet()
    for place in ("cam1/a/x.png", "cam2/x.PNG", "x.png"):
        shutil.copy(sheet, place)
    assert sorted((m.name, m.frames) for m in search("../probe.png", ".").ranking) == [
        ("cam1/a", 3),
        ("cam2/a", 3),
    ]
    assert {tracklet.camera for tracklet in load(".").tracklets} == {"cam1", "cam2"}


def test_splits_and_depth_have_limits():
    with pytest.raises(ReidError, match="at most 1,000"):
        Experiment(simulate(4), splits=10**6)
    Path("many.json").write_text(json.dumps([{"train": ["001", "002"], "test": ["003", "004"]}] * 1001))
    with pytest.raises(ReidError, match="at most 1,000"):
        Experiment(simulate(4), splits="many.json")
    (deepest := Path("gallery", *"d" * MAX_DEPTH)).mkdir(parents=True)
    assert len(find_tracklets(Path("gallery")).tracklets) == 3
    (deepest / "d").mkdir()
    with pytest.raises(ReidError, match="over 50 folders deep"):
        find_tracklets(Path("gallery"))


def test_the_next_write_removes_what_a_killed_one_left_and_not_what_a_live_one_holds():
    hold = """import pathlib; from reidlib.files import *
with atomic(pathlib.Path("out/a.model")), scratch_folder(pathlib.Path("out")): print(flush=True); input()"""
    with subprocess.Popen([sys.executable, "-c", hold], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        with files.atomic(Path("out/b.model")):
            assert len(names_in("out")) == 3
        holder.kill()
    with files.atomic(Path("out/a.model")):
        pass
    assert names_in("out") == ["a.model", "b.model"]


def test_a_full_disk_names_the_place_and_the_cure(reidlib, monkeypatch):  # noqa: F811
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    status, _, errors = reidlib("fit --dataset synthetic --method euclidean --model m/a.model")
    assert status == 1 and f"cannot write {Path('m/a.model')} (No space left on device); free some" in errors
    assert names_in("m") == []


def test_a_file_system_without_locks_still_keeps_runs_apart(monkeypatch):
    def no_locks(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(output_folder, "FileLock", no_locks)
    for _ in range(2):
        with output_folder.claimed(Path("out")), pytest.raises(ReidError, match="another run is writing"):
            output_folder.claimed(Path("out")).__enter__()
    assert names_in("out") == [output_folder.LOCK]


def test_loops_compile_with_no_place_to_keep_them(monkeypatch):
    scope = {}
    exec("def double(x): return 2 * x", scope)  # it has no file, so no place for Numba's cache
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(scope["double"], cache=True)
    assert jit.compiled()(scope["double"])(2) == 4


def test_each_method_is_scored_and_another_repeated_option_is_refused(reidlib):  # noqa: F811
    printed = reidlib("evaluate --dataset synthetic --method xqda --method euclidean --splits 1 --json")[1]
    assert [json.loads(line)["method"] for line in printed.splitlines()] == ["xqda", "euclidean"]
    for command in (
        "fit --dataset synthetic --model a --method xqda --method kvasl",
        "course --out a --out b",
    ):
        status, _, errors = reidlib(command)
        assert status == 2 and "is given 2 times; keep one" in errors
