import hashlib
from pathlib import Path

import numpy as np
import pytest

from reidlib.data import simulator
from reidlib.data.simulator import SimulatedFrames, body, drawing, simulate, simulated_tracklet
from reidlib.errors import ReidError


def test_everyone_passes_every_camera():
    data = simulate(n_people=12, n_cameras=3, n_frames=(2, 4))
    assert (data.name, data.synthetic, data.cameras) == ("synthetic", True, ("1", "2"))
    assert data.people(("1", "3")) == [f"{person:03d}" for person in range(1, 13)]
    assert len({t.name for t in data.tracklets}) == 36
    assert {len(t) for t in data.tracklets} == {2, 3, 4}
    assert all(data.step_frames[0] < t.frames.period < data.step_frames[1] for t in data.tracklets)


def test_a_frame_depends_on_neither_its_neighbours_nor_the_length():
    whole = simulated_tracklet(0, 7, 2, 10).read()
    assert (whole.shape, whole.dtype) == ((10, 128, 64, 3), np.uint8)
    np.testing.assert_array_equal(simulated_tracklet(0, 7, 2, 42_000).read(indices=[3, 9]), whole[[3, 9]])


def test_a_person_does_not_depend_on_the_crowd():
    few, many = simulate(n_people=4).view("2")[3], simulate(n_people=9, n_cameras=3).view("2")[3]
    np.testing.assert_array_equal(few.read(), many.read())


def test_there_is_no_frame_past_the_end():
    with pytest.raises(IndexError):
        simulated_tracklet(0, 1, 1, 5).read(indices=[5])


def test_pixels_are_the_same_in_every_build():
    """Stored notebook outputs rest on these pixels. After a change to the drawing, refresh both."""
    frames = np.concatenate([t.read() for t in simulate(n_people=10, n_frames=(5, 5)).tracklets])
    assert hashlib.sha256(frames.tobytes()).hexdigest()[:16] == "689a68cee3f39a53"


@pytest.mark.parametrize("other", [(1, 1, 1, 3), (0, 2, 1, 3), (0, 1, 2, 3), (0, 1, 1, 4)])
def test_every_setting_changes_the_pictures_and_the_digest(other):
    assert not np.array_equal(simulated_tracklet(*other).read(), simulated_tracklet(0, 1, 1, 3).read())
    assert SimulatedFrames(*other).digest() != SimulatedFrames(0, 1, 1, 3).digest()


@pytest.mark.parametrize("module", [simulator, drawing, body])
def test_the_digest_follows_the_drawing_code(module, monkeypatch, tmp_path):
    frames, copy = SimulatedFrames(0, 1, 1, 3), tmp_path / "copy.py"
    before, source = frames.digest(), Path(module.__file__).read_bytes()
    monkeypatch.setattr(simulator, "_source", simulator._source.__wrapped__)
    monkeypatch.setattr(module, "__file__", str(copy))
    copy.write_bytes(source)
    assert frames.digest() == before
    copy.write_bytes(source + b"WIDTH = 48\n")
    assert frames.digest() != before


def test_legs_are_widest_apart_at_the_stated_offset():
    look = simulator._look(0, 1)
    spans = [np.ptp(np.array(body.pose(look, p, np.pi / 2))[:, 2]) for p in np.arange(8) * np.pi / 8]
    assert np.argmax(spans) == 0


def test_every_fifth_person_dresses_like_the_one_before():
    third, fourth, fifth = (simulator._look(0, person) for person in (3, 4, 5))
    assert (fourth.top, fourth.trousers) == (fifth.top, fifth.trousers)
    assert fourth != fifth and third.top != fourth.top


def test_the_first_camera_is_warmer_than_the_second():
    data = simulate(n_people=10, n_frames=(1, 1))
    first, second = (np.mean([t.read() for t in data.view(c)], axis=(0, 1, 2, 3)) for c in data.cameras)
    assert first[0] / first[2] > 1.1 * second[0] / second[2]


@pytest.mark.parametrize(
    "settings", [{"n_people": 0}, {"n_cameras": 1}, {"n_frames": (0, 4)}, {"n_frames": (9, 4)}, {"seed": -1}]
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ReidError):
        simulate(**settings)
