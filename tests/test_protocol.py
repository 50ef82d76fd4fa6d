from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from reidlib.data.dataset import parse_cameras
from reidlib.data.simulator import simulate, simulated_tracklet
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment, evaluate, paired
from reidlib.methods import METHODS, PHDL, Euclidean, Samples, make_method

DATASET = simulate(n_people=9, n_frames=(22, 26))


@pytest.fixture(scope="module")
def experiment():
    return Experiment(DATASET, splits=3)


@pytest.fixture(scope="module")
def other_test_pictures(experiment):
    """The same experiment, but the test people of its first split look different and walk for less long."""
    tracklets = tuple(
        simulated_tracklet(1, int(t.person), int(t.camera), 5) if t.person in experiment.splits[0].test else t
        for t in DATASET.tracklets
    )
    return Experiment(replace(DATASET, tracklets=tracklets), splits=3)


def test_no_person_is_on_both_sides(experiment):
    for i, split in enumerate(experiment.splits):
        train, test = ([set(side.people) for side in half] for half in experiment.trial(i))
        assert train == [set(split.train)] * 2 and test == [set(split.test)] * 2
        assert not train[0] & test[0] and train[0] | test[0] == set(DATASET.people())


def test_a_probe_is_one_frame_of_the_first_camera_and_a_video_is_of_the_second(experiment):
    (describe,), (probe, gallery) = experiment.descriptors, experiment.trial(1, "whole").test
    still, video = (next(t for t in DATASET.view(c) if t.person == probe.people[0]) for c in "12")
    frames = experiment.probe_frames(still)
    assert len(set(frames)) > 1
    np.testing.assert_array_equal(probe.features[0], describe(still.read(indices=[frames[1]]))[0])
    np.testing.assert_allclose(gallery.features[0], describe(video.read()).mean(axis=0), atol=1e-5)


def test_a_video_has_a_row_for_each_cycle_or_frame_or_is_used_whole(other_test_pictures):
    experiment = other_test_pictures
    cycles = {video.tracklet.person: len(video.cycles()) for video in experiment.videos}
    assert experiment.used_whole() == list(cycles.values()).count(0) >= 5
    for _, gallery in experiment.trial(0):
        assert gallery.sizes.tolist() == [max(1, cycles[person]) for person in gallery.item_people]
    assert experiment.trial(0, "frames").test[1].sizes.tolist() == [5] * 5


@pytest.mark.parametrize("name", METHODS)
def test_the_pictures_of_test_people_change_nothing_learned(experiment, other_test_pictures, name):
    a, b = (e.trial(0, METHODS[name].video_rows) for e in (experiment, other_test_pictures))
    assert not np.allclose(a.test[0].features, b.test[0].features)
    np.testing.assert_equal(*(vars(make_method(name).fit(*trial.train)) for trial in (a, b)))


def test_evaluate_fits_each_split_on_its_training_people_only(experiment):
    seen = []

    class Spy(Euclidean):
        def _fit(self, probe, gallery):
            seen.append(tuple(sorted({*probe.people, *gallery.people})))

    evaluate(experiment, {"spy": (spy := Spy())})
    assert sorted(seen) == sorted(split.train for split in experiment.splits)
    assert vars(spy) == vars(Spy())


def test_a_collapsed_method_scores_chance(experiment):
    class Collapsed(Euclidean):
        def _distances(self, probe, gallery):
            assert probe.people is None and gallery.people is None
            return np.zeros((len(probe), len(gallery)))

    np.testing.assert_allclose(evaluate(experiment, {"none": Collapsed()})["rank1"], [100 / 5] * 3)


def test_more_splits_only_add_to_the_end(experiment):
    a, b = (e.trial(0, "whole").test[0] for e in (experiment, Experiment(DATASET, splits=1)))
    np.testing.assert_array_equal(a.features, b.features)


def test_the_record_identifies_the_pictures(experiment, other_test_pictures):
    a, b = experiment.settings(), other_test_pictures.settings()
    assert [key for key in a if a[key] != b[key]] == [
        "data_digest",
        "split_digests",
    ]  # other lengths, so other frames


def test_scores_do_not_depend_on_threads(experiment, monkeypatch):
    def scores(threads):
        monkeypatch.setenv("LOKY_MAX_CPU_COUNT", str(threads))
        with threadpool_limits(threads):
            table = evaluate(experiment, {name: make_method(name) for name in METHODS})
        return table.drop(columns="seconds").sort_values(["method", "split"], ignore_index=True)

    pd.testing.assert_frame_equal(scores(1), scores(2), check_exact=True)


@pytest.mark.parametrize("name", METHODS)
def test_a_direct_fit_ranks_alike_on_one_and_two_blas_threads(name):
    rng = np.random.default_rng(0)
    looks, videos = rng.random((36, 600)), np.repeat(np.arange(36), 2)  # enough for BLAS to share the work
    sides = [Samples(looks[i] + 3 * rng.random((len(i), 600)), i, i) for i in (np.arange(36), videos)]
    train, test = ([side.of(people) for side in sides] for people in np.split(np.arange(36), [24]))

    def distances(threads):
        with threadpool_limits(threads):
            return make_method(name).fit(*train).distances(*test)

    one, two = distances(1), distances(2)
    np.testing.assert_allclose(one, two, atol=1e-8 * np.ptp(one))
    np.testing.assert_array_equal(one.argsort(kind="stable"), two.argsort(kind="stable"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cameras": "1,1"}, "two different cameras"),
        ({"cameras": "1"}, "two different cameras"),
        ({"cameras": "1,3"}, "no camera '3'"),
        ({"seed": -1}, "seed"),
        ({"splits": -1}, "1 or more"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ReidError, match=message):
        Experiment(DATASET, **settings)


def test_no_methods_is_refused(experiment):
    with pytest.raises(ReidError, match="no method"):
        evaluate(experiment, {})


def test_phdl_beats_euclidean_by_ten_points_on_ward(real):
    scores = evaluate(Experiment(real("ward"), cameras="1,2"), {"phdl": PHDL(), "euclidean": Euclidean()})
    assert paired(scores, "phdl")["mean"].item() >= 10


def test_a_camera_name_may_be_typed_with_a_separate_accent():
    assert parse_cameras("entre\N{COMBINING ACUTE ACCENT}e, b") == ("entrée", "b")
