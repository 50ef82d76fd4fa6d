import importlib
import os
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image

from reidlib.data.dataset import Tracklet
from reidlib.data.frames import ImageFiles
from reidlib.features import WHOS, Descriptor, Footage
from reidlib.features.footage import BATCH

CALLS = []
SOURCE = """\
from reidlib.features import WHOS
class Mine(WHOS):
    def _describe(self, images):
        return 0 * super()._describe(images) + {}
"""


class Plain(Descriptor):
    """Not a dataclass, so its repr says nothing of its settings."""

    size, blocks = (4, 4), (3,)

    def __init__(self, gain=1):
        self.gain = gain

    def _describe(self, images):
        CALLS.append(len(images))
        return images.mean(axis=(1, 2)) * np.mean(self.gain)


@dataclass(frozen=True)
class Frozen(Plain):
    gain: object = 1


@dataclass(frozen=True, slots=True)
class Slotted(Plain):
    gain: object = 1


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    CALLS.clear()
    monkeypatch.setenv("REIDLIB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def footage(folder, shades=(10, 20, 60)):
    folder.mkdir(exist_ok=True)
    paths = tuple(folder / f"{i}.bmp" for i in range(len(shades)))
    for path, shade in zip(paths, shades, strict=True):
        Image.new("RGB", (4, 4), (shade,) * 3).save(path)
        os.utime(path, (0, 0))
    return Footage(Tracklet(folder.name, "p", "1", ImageFiles(paths)))


def mean(video, descriptor):
    return video.describe(descriptor, video.spans("whole"))[0, 0]


def test_the_same_pictures_elsewhere_are_found(tmp_path):
    assert mean(footage(tmp_path / "a"), Frozen()) == mean(footage(tmp_path / "b"), Frozen()) == 30
    assert CALLS == [3]


def test_a_changed_image_of_the_same_size_and_date_is_noticed(tmp_path):
    assert mean(footage(tmp_path), Frozen()) == 30
    assert mean(footage(tmp_path, (10, 20, 90)), Frozen()) == 40


@pytest.mark.parametrize("kind", [Frozen, Plain, Slotted])
def test_settings_are_part_of_the_key(tmp_path, kind):
    video, spike = footage(tmp_path), np.ones(2000)
    spike[1000] = 2001  # in the part that a repr leaves out
    assert [mean(video, kind(gain)) for gain in (1, 3, np.ones(2000), spike, 3)] == [30, 90, 30, 60, 90]
    assert len(CALLS) == 4


def test_spans_and_descriptors_are_part_of_the_key(tmp_path):
    video = footage(tmp_path)
    assert [video.describe(Frozen(), [range(i, i + 2)])[0, 0] for i in (0, 1)] == [15, 40]
    assert video.describe(WHOS(), [range(2)]).shape == (1, 2960)


def test_means_are_right_across_batches(tmp_path):
    spans = [range(1, BATCH - 2), range(BATCH - 2, BATCH + 9), range(BATCH + 12, 2 * BATCH + 9)]
    rows = footage(tmp_path, range(2 * BATCH + 10)).describe(Frozen(), spans)
    np.testing.assert_allclose(rows[:, 0], [np.mean(span) for span in spans], rtol=1e-5)
    assert max(CALLS) == BATCH


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: bytes(len(data)),
        lambda data: data.replace(b"'shape': (", b"'shape': ["),
        lambda data: data.replace(np.float32(30).tobytes(), bytes(4)),
    ],
    ids=["empty", "cut short", "zeroed", "header", "values"],
)
def test_a_damaged_entry_is_replaced(tmp_path, store, damage):
    video = footage(tmp_path)
    mean(video, Frozen())
    (entry,) = store.glob("*/*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert mean(video, Frozen()) == mean(video, Frozen()) == 30
    assert len(CALLS) == 2


def test_a_cache_that_cannot_be_written_names_the_cure(tmp_path, store, capsys):
    store.touch()
    assert mean(footage(tmp_path), Frozen()) == 30 and "see REIDLIB_CACHE" in capsys.readouterr().err


def test_a_class_without_a_source_file_is_not_cached(tmp_path, store):
    namespace = {"__name__": "a_notebook"}
    exec(SOURCE.format(7), namespace)
    assert mean(footage(tmp_path), namespace["Mine"]()) == pytest.approx(7)
    assert not store.exists()


def test_edited_code_is_noticed(tmp_path, store, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    video, file = footage(tmp_path), tmp_path / "mine.py"

    def edit(value):
        file.write_text(SOURCE.format(value))
        os.utime(file, (0, 0))
        return mean(video, importlib.reload(importlib.import_module("mine")).Mine())

    try:
        assert [edit(3), edit(6), edit(9)] == [3, 6, 9]
    finally:
        del sys.modules["mine"]
