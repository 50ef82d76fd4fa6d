import json
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from test_dinov2 import deep, save_tiny_model

from reidlib.data.simulator import simulate
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment, Tuned
from reidlib.features import LOMO, WHOS, Footage
from reidlib.methods import METHODS, PHDL, XQDA, Euclidean, Samples, make_method
from reidlib.search import model as module
from reidlib.search.gallery import unlabelled
from reidlib.search.model import Model, Pictures
from reidlib.search.model_file import HEADER

DATASET = simulate(n_people=10, n_frames=(4, 5))
STORED = Path(__file__).parent / "stored"


@cache
def fitted(name="xqda"):
    return Model.fit(DATASET, name, "whos")


def distances(model, dataset=DATASET):
    return model.distances(Footage(dataset.view("1")[0]), [Footage(t) for t in dataset.view("2")])


@pytest.fixture
def path(tmp_path):
    fitted().save(tmp_path / "a.model")
    return tmp_path / "a.model"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members.pop(HEADER))
    change(header, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {HEADER: json.dumps(header)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_gives_the_same_distances_when_loaded(name, path, monkeypatch):
    fitted(name).save(path)
    loaded, expected = Model.load(path), distances(fitted(name))
    np.testing.assert_array_equal(distances(loaded), expected)
    assert loaded.method.get_params() == make_method(name).get_params() and loaded.trained_on["people"] == 10
    monkeypatch.setattr(module, "CHUNK", 3)
    np.testing.assert_allclose(distances(loaded), expected, atol=1e-6 * np.ptp(expected))


def test_a_search_sees_what_an_evaluation_sees_with_stfv3d_and_cycles(path):
    dataset = replace(simulate(n_people=3, n_frames=(9, 9)), step_frames=(3.0, 4.0))
    Model.fit(dataset, PHDL(n_atoms=3), "whos+stfv3d").save(path)
    model, experiment = Model.load(path), Experiment(dataset, "whos+stfv3d", splits=None)
    probe, gallery = experiment.training(0)
    assert model.step_frames == (3, 4) and gallery.sizes.max() > 1
    first = experiment.probes[0].tracklet
    picture = unlabelled(Pictures(first.read(indices=experiment.probe_frames(first))))
    found = model.distances(picture, [unlabelled(video.tracklet.frames) for video in experiment.videos])
    np.testing.assert_allclose(found, PHDL(n_atoms=3).fit(probe, gallery).distances(probe, gallery)[0], 1e-6)


@pytest.mark.parametrize("cameras", ["1,2", "2,1"])
def test_the_cached_embeddings_give_the_distances_of_fusion_itself(cameras):
    model, (probe, gallery) = Model.fit(DATASET, "fusion", "whos", cameras=cameras), map(DATASET.view, "12")
    rows = [WHOS()(tracklet.read()) for tracklet in gallery]
    videos = Samples(np.vstack(rows), items=np.repeat(range(10), [*map(len, rows)]))
    expected = model.method.distances(Samples(WHOS()(probe[0].read())[:1]), videos)[0]
    np.testing.assert_allclose(distances(model), expected, atol=1e-5)


def test_the_best_of_a_tuning_and_descriptor_settings_are_kept(path):
    tuned = Tuned(XQDA(ridge=-1), {"ridge": np.array([0.01])}, folds=2)
    Model.fit(DATASET, tuned, [LOMO(retinex=False)]).save(path)
    loaded = Model.load(path)
    assert (loaded.method.ridge, loaded.video_descriptors) == (0.01, [LOMO(retinex=False)])


def test_a_stored_file_of_version_1_still_opens():
    """Never write this file again: users hold others like it."""
    model = Model.load(STORED / "version1.model")
    frames = np.random.default_rng(1).integers(0, 256, (3, 1, 8, 4, 3), np.uint8)
    probe, *gallery = (unlabelled(Pictures(each)) for each in frames)
    np.testing.assert_allclose(model.distances(probe, gallery), [36.45, 38.75], rtol=1e-2)


def test_an_isr_model_that_states_no_shortlist_uses_every_row(path):
    fitted("isr").save(path)
    assert Model.load(path).method.shortlist == 1000
    rewrite(path, lambda header, _: header["method"]["settings"].pop("shortlist"))
    assert Model.load(path).method.shortlist is None


def test_a_changed_descriptor_or_method_is_detected(path, monkeypatch):
    describe = WHOS._describe
    with monkeypatch.context() as patch, pytest.raises(ReidError, match="descriptors now give other"):
        patch.setattr(WHOS, "_describe", lambda self, images: describe(self, images[:, :, ::-1].copy()))
        Model.load(path)
    monkeypatch.setattr(XQDA, "_distances", Euclidean._distances)
    with pytest.raises(ReidError, match="method now gives other"):
        Model.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(version=3), "upgrade reidlib"),
        (lambda header, _: header["method"].update(name="new"), "unknown method 'new'"),
        (lambda header, _: header.pop("video_rows"), "damaged"),
        (lambda _, members: members.pop("method/axes_.npy"), "damaged"),
    ],
)
def test_newer_and_incomplete_files_are_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(ReidError, match=message):
        Model.load(path)


def test_damage_anywhere_is_refused_or_harmless(path):
    whole, rng, expected = path.read_bytes(), np.random.default_rng(0), distances(fitted())
    for end in (100, len(whole) // 2, len(whole) - 30):
        path.write_bytes(whole[:end])
        with pytest.raises(ReidError, match="damaged"):
            Model.load(path)
    for place in [*rng.integers(len(whole), size=10), *rng.integers(-900, 1200, size=60)]:
        flipped = bytearray(whole)
        flipped[place] ^= 1 << rng.integers(8)
        path.write_bytes(flipped)
        try:
            loaded = Model.load(path)
        except ReidError:
            continue
        np.testing.assert_array_equal(distances(loaded), expected)


def test_a_pickle_is_neither_read_nor_written(path, tmp_path, monkeypatch):
    before = path.read_bytes()
    monkeypatch.setattr(fitted().method, "extra_", {"an": "object"}, raising=False)
    with pytest.raises(ValueError, match="allow_pickle"):
        fitted().save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]
    np.save(tmp_path / "object.npy", np.array({}))
    rewrite(
        path, lambda _, members: members.update({"method/x_.npy": (tmp_path / "object.npy").read_bytes()})
    )
    with pytest.raises(ReidError, match="allow_pickle"):
        Model.load(path)


def test_other_files_are_neither_read_nor_replaced(tmp_path):
    np.savez(tmp_path / "features.npz", x=[1])
    (tmp_path / "notes").write_text("mine")
    for other in list(tmp_path.iterdir()):
        before = other.read_bytes()
        for action in (Model.load, fitted().save):
            with pytest.raises(ReidError, match="not a reidlib model"):
                action(other)
        assert other.read_bytes() == before


@deep
def test_a_model_with_dinov2_opens_until_its_weights_change(tmp_path):
    model = Model.fit(DATASET, "euclidean", f"dinov2:{save_tiny_model(tmp_path / 'network')}")
    model.save(path := tmp_path / "a.model")
    np.testing.assert_array_equal(distances(Model.load(path)), distances(model))
    save_tiny_model(tmp_path / "network", seed=1)
    with pytest.raises(ReidError, match="have changed; restore them"):
        Model.load(path)
