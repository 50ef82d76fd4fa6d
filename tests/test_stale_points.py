"""A sweep reuses a point only while all that its kernel read is unchanged."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from toys import toy

from reidlib.inputs.log import Inputs, changes, other_copy, read_log
from reidlib.workflow.sweep import run_sweep
from reidlib.workflow.tables import read_csv

SAVE = 'from pathlib import Path\n_ = Path(output_dir, "results.csv").write_text(f"score\\n{score}\\n")'


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr("reidlib.workflow.sweep.plot", lambda *_: None)


def write(name, text):
    """Every version gets one date, so an edit of the same size shows in the content alone."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".png"):
        Image.new("L", (1, 1), int(text)).save(name)
    else:
        Path(name).write_text(text)
    os.utime(name, (10**9, 10**9))


def recorded(code):
    """The inputs of some code, in a process that is set up as a sweep's kernel is."""
    log = Path("../log/inputs").absolute()
    log.parent.mkdir()
    start = f"from reidlib.inputs.log import start; start({str(log)!r}, [])\nexec({code!r})"
    subprocess.run([sys.executable, "-c", start], check=True)
    return read_log(log)


CASES = {
    "a module": ("import mine", "mine.py"),
    "a late import, two deep": ("import outer\nouter.late()", "deep/inner.py"),
    "a module outside this folder": ("import sys; sys.path.append('..'); import far", "../far.py"),
    "a module that was absent": ("try:\n    import extra\nexcept ImportError:\n    pass", "extra.py"),
    "a module that hides an installed one": ("import yaml", "yaml.py"),
    "a file that a package reads": ("import numpy; numpy.loadtxt('da' + str('ta/a.csv'))", "data/a.csv"),
    "a file that was absent": ("import os; os.path.exists('new' + str(1))", "new1"),
    "a new file in a listed folder": ("import glob; glob.glob('data/*.csv')", "data/b.csv"),
    "a picture that OpenCV reads": ("import cv2; cv2.imread(f'mask{1}.png')", "mask1.png"),
    "a named file that C reads": ("name = 'data/a.csv'", "data/a.csv"),
    "a named folder that C reads": ("name = 'data'", "data/a.csv"),
}


@pytest.mark.parametrize("case", CASES)
def test_an_input_is_noticed_and_nothing_else_is(case):
    for name in ("mine.py", "deep/inner.py", "../far.py", "data/a.csv", "mask1.png"):
        write(name, "1")
    write("outer.py", "def late():\n    import deep.inner")
    code, name = CASES[case]
    inputs = recorded(code)
    for unrelated in ("notes.txt", "other.py"):
        write(unrelated, "1")
    assert changes([inputs]) == [""]
    write(name, "2")
    assert changes([inputs])[0].endswith(" changed")


def test_a_variable_and_the_current_folder_are_inputs(monkeypatch):
    inputs = recorded("import os; os.getenv('GAIN')")
    with monkeypatch.context() as patch:
        patch.setenv("GAIN", "2")
        assert changes([inputs]) == ["GAIN changed"]
    monkeypatch.chdir("..")
    assert changes([inputs]) == ["the current folder changed"]


def test_an_installed_package_is_an_input():
    inputs = recorded("import yaml")
    (package,) = (item for item in inputs.states if item[0] == "package" and Path(item[1]).name == "yaml")
    assert changes([Inputs([package]), Inputs([[*package[:2], "older"]])]) == ["", f"{package[1]} changed"]


@pytest.mark.parametrize(
    ("code", "doubt"),
    [
        ("import subprocess, sys; subprocess.run([sys.executable, '-V'])", "another process"),
        ("import joblib; joblib.Parallel(2)(joblib.delayed(abs)(i) for i in (1, 2))", "another process"),
        ("import socket; socket.getaddrinfo('127.0.0.1', 1)", "network"),
        ("open('a').read(); open('a', 'w').write('2')", "a changed while it ran"),
        ("import time; open('a').read(); time.sleep(0.02); open('a', 'w').write('1')", "while it ran"),
        (
            "import tempfile\nwith tempfile.NamedTemporaryFile() as f: f.write(b'1'); open(f.name).read()",
            "^$",
        ),
        ("open('b', 'w').write('1'); open('b').read(); open('log', 'a').write('x')", "^$"),
    ],
)
def test_what_cannot_be_seen_is_a_doubt(code, doubt):
    write("a", "1")
    assert re.search(doubt, recorded(code).doubt)


def test_a_run_with_no_log_is_a_doubt():
    assert read_log(Path("absent")).doubt


def test_a_workers_other_copy_is_named(monkeypatch):
    write("mine.py", "1")
    inputs = recorded("import mine")
    write("../client/mine.py", "1")
    monkeypatch.chdir("../client")
    assert other_copy(inputs) == ""
    write("mine.py", "2")
    assert other_copy(inputs) == "mine.py"


def test_fixing_a_module_or_an_array_gives_the_new_scores(capsys):
    def sweep():
        score = read_csv(run_sweep("toy.ipynb", {"seed": [0]}, {"dataset": "f.npz"}, Path("out")))["score"]
        return score.item(), "1 reused" in capsys.readouterr().err

    def save(extra):
        np.savez("f.npz", features=np.eye(8, 3), ids=np.arange(8) // 2, cameras=np.arange(8) % 2, extra=extra)

    toy(Path("toy.ipynb"), "import mine, numpy\nscore = mine.X + numpy.load(dataset)['extra']", SAVE)
    write("mine.py", "X = 1")
    subprocess.run([sys.executable, "-m", "py_compile", "mine.py"], check=True)
    save(10)
    assert [sweep(), sweep()] == [(11, False), (11, True)]
    write("mine.py", "X = 2")
    assert sweep() == (12, False)
    save(20)
    assert [sweep(), sweep()] == [(22, False), (22, True)]


def test_a_lesson_is_reused(capsys):
    for _ in range(2):
        run_sweep("09_classic_mistakes", {"seed": [0]}, {"splits": 1}, Path("out"))
    assert "1 reused" in capsys.readouterr().err
