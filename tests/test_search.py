import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from test_cli import reidlib  # noqa: F401
from test_clips import write_clip

from reidlib.data.simulator import simulated_tracklet
from reidlib.errors import ReidError
from reidlib.features import GOG, LOMO
from reidlib.search import search

SEARCH = "search probe.png --gallery gallery"


def frames(person):
    return simulated_tracklet(0, person, 2, 3).read()


def save(path, frame):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(frame).save(path)


@pytest.fixture(autouse=True)
def footage(tmp_path, monkeypatch):
    """A folder of frames, a clip and a picture, and a probe of the person in the clip."""
    monkeypatch.chdir(tmp_path)
    for i, frame in enumerate(frames(1)):
        save(f"gallery/hall/007/{i}.BMP", frame)
    write_clip(tmp_path / "gallery/café.avi", frames(2))
    save("gallery/=1+1.png", frames(3)[0])
    save("probe.png", frames(2)[1])


def test_each_kind_of_tracklet_is_found():
    for person, name, length in ((1, "hall/007", 3), (2, "café.avi", 3), (3, "=1+1.png", 1)):
        save("probe.png", frames(person)[2])
        ranking = search("probe.png", "gallery").ranking
        assert (ranking[0].name, ranking[0].frames) == (name, length)
        assert [m.rank for m in ranking] == [1, 2, 3] and ranking[0].distance < ranking[1].distance


def test_a_gallery_too_large_for_memory_ranks_the_same(monkeypatch):
    held = search("probe.png", "gallery").ranking
    monkeypatch.setattr("reidlib.search.untrained.BATCH", 2)
    monkeypatch.setattr("reidlib.features.store.IN_MEMORY", 1)
    for match, expected in zip(search("probe.png", "gallery").ranking, held, strict=True):
        assert match.name == expected.name and match.distance == pytest.approx(expected.distance, abs=1e-5)


def test_galleries_of_one_and_two():
    assert search("gallery/=1+1.png", "gallery/=1+1.png").ranking[0].distance == pytest.approx(0, abs=1e-4)
    assert search("probe.png", "gallery/=1+1.png").ranking[0].distance > 0.01
    shutil.rmtree("gallery/hall")
    assert [match.name for match in search("probe.png", "gallery").ranking] == ["café.avi", "=1+1.png"]


def test_a_second_search_describes_nothing_but_what_changed(monkeypatch):
    first = search("probe.png", "gallery").ranking
    with monkeypatch.context() as patch:
        for descriptor in (LOMO, GOG):
            patch.setattr(descriptor, "_describe", None)
        assert search("probe.png", "gallery").ranking == first
    for path in Path("gallery/hall/007").iterdir():  # the same names, sizes and times
        before = path.stat()
        save(path, frames(2)[1])
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert search("probe.png", "gallery").ranking[0].name == "hall/007" != first[0].name


def test_an_untrained_search_leaves_the_slow_imports_alone():
    code = "import sys, reidlib.search; print({'sklearn', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_unreadable_picture_is_named():
    Path("gallery/hall/007/1.BMP").write_bytes(b"BM")
    with pytest.raises(ReidError, match=r"cannot read the image .*1\.BMP"):
        search("probe.png", "gallery")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_names_stay_text_and_skipped_files_are_told():
    Path("gallery/=1+1.png").rename("gallery/a\n\x1b[2J" + "<b>" * 60 + ".png")
    Path("gallery/notes.txt").touch()
    matches = search("probe.png", "gallery")
    assert "a\\n\\x1b[2J<b>" in matches.text() and matches.text().splitlines()[5:] == ["skipped notes.txt"]
    assert matches.sheet(2).height < matches.sheet().height


def test_sheets_replace_only_sheets_and_stay_out_of_the_gallery(tmp_path, monkeypatch):
    save(mine := Path("results/search/probe-1.png"), frames(1)[0])
    before, matches = mine.read_bytes(), search("probe.png", "gallery")
    written = matches.save_sheet()
    assert written == mine.with_name("probe-2.png") == matches.save_sheet(written)
    for path, message in (
        (mine, "not a contact sheet"),
        ("gallery/a.png", "in the gallery"),
        ("a.jpg", "PNG"),
    ):
        with pytest.raises(ReidError, match=message):
            matches.save_sheet(path)
    assert mine.read_bytes() == before
    monkeypatch.chdir("gallery")
    assert search("../probe.png", ".").save_sheet() == tmp_path.resolve() / "gallery-matches/probe-1.png"


def test_fit_then_search_from_the_command_line(reidlib):  # noqa: F811
    fitted = reidlib("fit --dataset synthetic --model m --features whos -p scaling=pooled")
    assert fitted[::2] == (0, "")
    assert fitted[1].startswith("m: fusion with whos, from 8 people\nheld out, 8 people: rank 1 of ")
    status, out, err = reidlib(f"{SEARCH} --model m --top 2 --sheet s.png --json")
    record, expected = json.loads(out), search("probe.png", "gallery", "m").ranking
    assert (status, err, record["tracklets"], record["sheet"]) == (0, "", 3, "s.png")
    assert record["matches"] == [match._asdict() for match in expected[:2]] and Path("s.png").is_file()
    assert expected[0].name == "café.avi" and reidlib(SEARCH)[1].splitlines()[1].endswith("café.avi")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit --dataset synthetic --model probe.png", "not a reidlib model"),
        (f"{SEARCH} --model probe.png", "not a reidlib model"),
        (f"{SEARCH} --sheet probe.png", "not a contact sheet"),
        (f"{SEARCH} --top 0", "--top"),
        ("search gallery/café.avi --gallery gallery", "cannot read the image"),
        ("search probe.png --gallery absent", "does not exist"),
    ],
)
def test_a_mistake_is_one_line(reidlib, command, message):  # noqa: F811
    before = np.asarray(Image.open("probe.png"))
    status, out, err = reidlib(command)
    assert status and not out and message in err and err.count("\n") == 1
    np.testing.assert_array_equal(Image.open("probe.png"), before)
