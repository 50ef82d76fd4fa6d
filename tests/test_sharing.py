"""Sharing work and streaming rows save time and memory, and change no result."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from test_contract import assert_close, take, toy

from reidlib.data.simulator import simulate
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment, Tuned, evaluate
from reidlib.evaluation.results import score_trial
from reidlib.methods import KVASL, METHODS, PHDL, PSDML, XQDA, Euclidean, Fusion, Samples, make_method
from reidlib.methods.sharing import shared, sharing
from reidlib.methods.streamed import Streamed

OTHERS = {
    "phdl": [
        {"residual": 0.0},
        {"distance": "sum"},
        {"n_atoms": 5},
        {"n_components": 3},
        {"project": False},
        {"weighted_scatter": False},
        {"dictionary_step": "admm"},
        {"max_iter": 1},
        {"tol": 0.5},
        {"random_state": 1},
    ],
    "kvasl": [{"shared": True}, {"width": 3.0}, {"kernel": "chi2"}, {"residual": 0.0}],
    "klfda": [{"n_neighbours": 2}, {"width": 3.0}, {"kernel": "rbf-chi2"}],
}


def variants(name):
    changes = [*Tuned(make_method(name)).candidates(), *OTHERS.get(name, []), {"scaling": "none"}]
    changes += [{"n_components": 4}] * ("n_components" in make_method(name).get_params())
    return [make_method(name, **each) for each in changes]


def streamed(side):
    return Streamed(side.features.__getitem__, side.people, side.items, side.blocks)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("reidlib.methods.streamed.BATCH", 1)
    monkeypatch.setattr("reidlib.methods.streamed.HELD", 0)
    monkeypatch.setattr("reidlib.features.store.IN_MEMORY", 50_000)


@pytest.mark.parametrize("width", [12, 80])
@pytest.mark.parametrize("name", METHODS)
def test_shared_work_changes_no_distance(name, width):
    data, models = [(toy(seed, width), toy(seed + 1, width)) for seed in (0, 2)], variants(name)
    order = np.random.default_rng(width).permutation(2 * len(models)) % len(models)
    alone = [clone(model).fit(*data[0][0]).distances(*data[0][1]) for model in models]
    other = clone(models[0]).fit(*data[1][0]).distances(*data[1][1])
    with sharing():
        for i in order:
            np.testing.assert_array_equal(clone(models[i]).fit(*data[0][0]).distances(*data[0][1]), alone[i])
        np.testing.assert_array_equal(clone(models[0]).fit(*data[1][0]).distances(*data[1][1]), other)


def test_only_the_latest_calls_of_a_block_are_remembered():
    calls = []
    function = shared(kept=2)(lambda value: calls.append(value))
    with sharing():
        for value in "abacab":
            function(value)
    for _ in range(2):
        function("b")
    assert "".join(calls) == "abcbbb"


class Careless(Euclidean):
    def _distances(self, probe, gallery):
        probe.features[:, ::2] *= -1
        return super()._distances(probe, gallery)


@pytest.mark.parametrize("cores", [1, 2, 7])
def test_evaluate_scores_each_method_as_if_alone(monkeypatch, cores):
    monkeypatch.setattr("joblib.cpu_count", lambda: cores)
    experiment = Experiment(simulate(8), splits=3)
    methods = dict(enumerate([PHDL(4), PHDL(4, residual=0.0), PHDL(6), Careless(), Careless(), XQDA()]))
    alone = (
        {"method": name, "split": i} | score_trial(method, experiment.trial(i))
        for i in range(3)
        for name, method in methods.items()
    )
    tables = evaluate(experiment, methods), pd.DataFrame(alone)
    pd.testing.assert_frame_equal(
        *(t.drop(columns=["seconds", "split_digest"], errors="ignore") for t in tables)
    )


@pytest.mark.parametrize(
    "model", [*(make() for make in METHODS.values()), KVASL("chi2"), Tuned(PSDML())], ids=repr
)
def test_streamed_rows_give_the_same_distances(small_batches, model):
    rng = np.random.default_rng(0)
    train, test = ([take(s, rng.permutation(len(s.items))) for s in toy(seed)] for seed in (0, 1))
    expected = clone(model).fit(*train).distances(*test)
    assert_close(clone(model).fit(*map(streamed, train)).distances(*map(streamed, test)), expected)


def test_faults_are_found_in_any_batch(small_batches):
    probe, gallery = toy()
    gallery.features[40, 2] = np.nan
    with pytest.raises(ReidError, match="row 40 of the gallery"):
        Euclidean().fit(probe, streamed(gallery))
    gallery.features[:] = 1
    with pytest.raises(ReidError, match="is the same"):
        Euclidean().fit(probe, streamed(gallery))
    gallery.features[40] = 2
    assert Euclidean().fit(probe, streamed(gallery)).gallery_mean_[0] > 1


@pytest.mark.parametrize("name", ["svmml", "isr"])
def test_too_many_streamed_rows_are_refused_before_they_are_loaded(monkeypatch, name):
    model = make_method(name).fit(*toy())
    monkeypatch.setattr("reidlib.methods.limits.NEGLIGIBLE", 0)
    monkeypatch.setattr(
        "reidlib.memory.available", lambda: 8 * 4 * 32 * 12 + 8 * 4 * 16 * 16
    )  # for the means
    monkeypatch.setattr(Streamed, "features", property(lambda _: pytest.fail("the rows were loaded")))
    with pytest.raises(ReidError, match="of memory"):
        model.fit(*map(streamed, toy())).distances(*map(streamed, toy(1)))


def test_streamed_samples_behave_as_plain_ones():
    plain = toy()[1]
    side = streamed(plain)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(side)).features, plain.features)
    side.features[:] *= 2
    np.testing.assert_allclose(side.means(), 2 * plain.means())
    np.testing.assert_array_equal(side.of([3]).features, 2 * plain.of([3]).features)


@pytest.mark.parametrize(
    ("features", "rows"), [("whos", "frames"), ("whos+stfv3d", "cycles"), ("whos+stfv3d", "sample")]
)
def test_an_experiment_on_disk_gives_the_same_samples(request, features, rows):
    experiment = Experiment(simulate(4), features, splits=2)
    held = experiment.trial(1, rows)
    request.getfixturevalue("small_batches")
    again = pickle.loads(pickle.dumps(experiment)).trial(1, rows)
    for side, expected in zip(again.train + again.test, held.train + held.test, strict=True):
        assert isinstance(side, Streamed) and type(expected) is Samples
        for name in ("features", "people", "items", "blocks"):
            np.testing.assert_array_equal(getattr(side, name), getattr(expected, name))


def test_rows_need_no_cache_folder(small_batches, tmp_path, monkeypatch):
    people = np.arange(40)
    np.savez(tmp_path / "a.npz", features=np.eye(40, 999), ids=people // 2, cameras=people % 2)
    expected = np.asarray(Experiment(tmp_path / "a.npz").trial(0).test[1].features)
    monkeypatch.setenv("REIDLIB_CACHE", str(tmp_path / "a.npz" / "cache"))
    assert np.array_equal(Experiment(tmp_path / "a.npz").trial(0).test[1].features, expected)


@pytest.mark.parametrize("model", [Euclidean(), PSDML(8), Fusion()], ids=repr)
def test_frames_are_never_held_all_at_once(monkeypatch, model):
    monkeypatch.setattr("reidlib.methods.streamed.BATCH", 20_000)
    probe, gallery = toy(width=400, rows=(500,))
    tracemalloc.start()
    model.fit(probe, streamed(gallery)).distances(probe, streamed(gallery))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < gallery.features.nbytes / 4
