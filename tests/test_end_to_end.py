"""Short runs of whole commands. `make lowest` also runs these on the oldest versions that are allowed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from ipywidgets import IntSlider
from test_clips import write_clip
from toys import SAVE, toy

from reidlib import plots
from reidlib.data.simulator import simulate
from reidlib.workflow import reproduce
from reidlib.workflow.runner import shipped_notebooks


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reidlib(*words, **variables):
    command, environment = [sys.executable, "-m", "reidlib", *words], os.environ | variables
    done = subprocess.run(command, capture_output=True, timeout=400, env=environment)
    assert done.returncode == 0, done.stderr
    return (done.stdout + done.stderr).decode(errors="replace")


def test_a_report_on_clips_holds_no_local_path(tmp_path, monkeypatch):
    for tracklet in simulate(n_people=12, n_frames=(24, 24)).tracklets:
        write_clip(tmp_path / f"secret place/clips/{tracklet.name}.avi", tracklet.read())
    names = ["00_overview", "01_data_preparation", "06_kvasl_derivation"]
    monkeypatch.setattr(reproduce, "shipped_notebooks", lambda: {n: shipped_notebooks()[n] for n in names})
    index = reproduce.reproduce(tmp_path / "secret place/clips", tmp_path / "report")
    assert all(f"{name}.html" in index.read_text(encoding="utf-8") for name in names)
    for path in (path for path in index.parent.rglob("*") if path.is_file()):
        for place in (tmp_path.name, "secret place", str(Path(plots.__file__).parent)):
            assert place.encode() not in path.read_bytes(), path


def test_cells_with_output_widgets_end():
    start = "from ipywidgets import interactive\ndef show(x=1):\n    print(x)"
    toy(Path("widgets.ipynb"), start, *["interactive(show)"] * 150, SAVE)
    reidlib("run", "widgets.ipynb", "--out", "out")
    assert Path("out/results.csv").is_file()


def test_a_sweep_is_reused_until_a_module_changes():
    toy(Path("toy.ipynb"), "import mine", SAVE)
    for text, reused in (("a = 1", 0), ("a = 1", 1), ("a = 2", 0)):
        Path("mine.py").write_text(text)
        assert f"{reused} reused" in reidlib("sweep", "toy.ipynb", "--grid", "seed=1", "--out", "out")


def test_a_name_that_the_terminal_cannot_show_is_spelt_out():
    stored = Path(__file__).parent / "stored/c29e2fd"
    Path("gallery").mkdir()
    Path("gallery/行人.png").write_bytes((stored / "query.png").read_bytes())
    printed = reidlib("search", str(stored / "query.png"), "--gallery", "gallery", PYTHONIOENCODING="cp1252")
    assert r"\u884c\u4eba.png" in printed


def test_a_slider_redraws_its_figure():
    def draw(height):
        figure, ax = plots.panels()
        ax.plot([0, height], [0, height**2])
        return figure

    slider, picture = plots.explore(draw, height=IntSlider(1)).children
    first = bytes(picture.value)
    slider.value = 2
    assert first.startswith(b"\x89PNG") and bytes(picture.value) != first and slider.description == "height"
