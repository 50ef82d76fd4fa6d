"""A cached row is served only for the very pictures, code and files that it came from."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from test_cache import Frozen, footage, mean, store  # noqa: F401
from test_clips import reds, write_clip

from reidlib.data.clips import Clip
from reidlib.data.dataset import Tracklet
from reidlib.errors import ReidError
from reidlib.features import WHOS, Footage

MINE = """\
import numpy as np
import helper
from reidlib.features import Descriptor

class Mine(Descriptor):
    size, blocks = (4, 4), (1,)

    def __init__(self, extra=None):
        self.extra = extra

    def _describe(self, images):
        import late
        with open("calls.log", "a") as log:
            log.write("x")
        total = helper.gain() + late.SHIFT + np.loadtxt(f"weights{1}.txt") + (self.extra or int)()
        return np.full((len(images), 1), total, np.float32)
"""
HELPER = """\
import io, deeper
GAIN, EARLY = 1, io.StringIO(open("early.txt").read())
def gain():
    return GAIN + deeper.X + int(EARLY.getvalue())
"""
FILES = {"mine.py": MINE, "helper.py": HELPER, "deeper.py": "X = 0", "late.py": "SHIFT = 0"}
FILES |= {"weights1.txt": "0", "early.txt": "0", "calls.log": ""}
SCRIPT = """\
from pathlib import Path
import helper, mine
from reidlib.data.dataset import Tracklet
from reidlib.data.frames import ImageFiles
from reidlib.features import Footage
def row(*settings):
    video = Footage(Tracklet("", "", "", ImageFiles((Path("0.bmp"),))))
    print(int(video.describe(mine.Mine(*settings), [range(1)])[0, 0]))
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run code in a new process. Return the rows that it printed, and how many of them were computed."""
    monkeypatch.chdir(tmp_path)
    footage(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)

    def run(code="row()"):
        before = len(Path("calls.log").read_text())
        time.sleep(0.05)  # a file that changes as a process starts is in doubt
        printed = subprocess.check_output([sys.executable, "-B", "-c", SCRIPT + code], text=True)
        return [*map(int, printed.split())], len(Path("calls.log").read_text()) - before

    return run


def test_an_edit_at_any_depth_is_noticed_by_the_next_process(run):
    assert [run("row(); row()"), run()] == [([1, 1], 1), ([1], 0)]
    for total, name in enumerate(["deeper.py", "late.py", "weights1.txt", "early.txt"], 2):
        Path(name).write_text(FILES[name].replace("0", "1"))
        assert [run(), run()] == [([total], 1), ([total], 0)], name


def test_a_value_set_from_outside_and_a_function_as_a_setting_count(run):
    code = "row(); helper.GAIN = 5; row(); row(lambda: 1); row(lambda: 2)\n"
    code += "def f(): return 3\nrow(f)\ndef f(): return 4\nrow(f)"
    assert run(code)[0] == [1, 5, 6, 7, 8, 9]


def test_rows_of_code_that_was_edited_under_a_running_process_are_not_kept(run):
    edit = "import os; Path('deeper.py').write_text('X = 7'); os.utime('deeper.py', (0, 0)); row()"
    assert [run(edit), run()] == [([1], 1), ([8], 1)]


def test_new_pixels_are_never_stored_under_the_old_hash(tmp_path):
    video = footage(tmp_path / "a")
    backup = shutil.copytree(tmp_path / "a", tmp_path / "backup")
    footage(tmp_path / "a", (90, 90, 90))
    with pytest.raises(ReidError, match=r"0\.bmp has changed since it was first read"):
        mean(video, Frozen())
    assert mean(footage(backup), Frozen()) == 30


def test_folders_that_swap_names_are_noticed(tmp_path):
    video, _ = footage(tmp_path / "a"), footage(tmp_path / "b", (90, 90, 90))
    for old, new in ("ac", "ba", "cb"):
        (tmp_path / old).rename(tmp_path / new)
    with pytest.raises(ReidError, match="has changed"):
        mean(video, Frozen())


def test_a_clip_that_is_replaced_is_refused_by_old_footage_and_seen_by_new(tmp_path):
    tracklet = Tracklet("a", "p", "1", Clip(write_clip(tmp_path / "a.avi", reds(5))))
    old = Footage(tracklet)
    started = old.tracklet.frames.images([0, 1])
    assert len(tracklet) == len(old.tracklet) == 5 and next(started).shape == (64, 32, 3)
    write_clip(tmp_path / "a.avi", reds(9)[2:])
    for read in (lambda: next(started), lambda: old.describe(WHOS(), [range(1)])):
        with pytest.raises(ReidError, match="has changed"):
            read()
    new = Footage(tracklet)
    assert len(new.tracklet) == 7 and new.digest != old.digest
    np.testing.assert_allclose(mean(new, Frozen()), 50, atol=3)
