"""What every entry of METHODS must do, at its default settings."""

import pickle
from copy import deepcopy
from functools import cache
from inspect import signature

import numpy as np
import pytest
from sklearn.base import clone

from reidlib.errors import ReidError
from reidlib.evaluation import score_ranking
from reidlib.methods import METHODS, Samples, make_method
from reidlib.settings import check_settings

pytestmark = pytest.mark.parametrize("name", METHODS)
PEOPLE = 16


def toy(seed=0, width=12, rows=(2, 3, 4)):
    """A probe image and a video for each person. The features are positive, as histograms are."""
    rng = np.random.default_rng(seed)
    people = 100 * seed + np.arange(PEOPLE)
    looks = rng.normal(size=(PEOPLE, 8)) @ np.random.default_rng(width).normal(size=(8, width)) / 3

    def side(items, cast):
        features = np.exp(0.3 * (looks[items] + cast + 0.15 * rng.normal(size=(len(items), width))))
        return Samples(features, people[items], items)

    videos = np.repeat(np.arange(PEOPLE), np.resize(rows, PEOPLE))
    return side(np.arange(PEOPLE), 0), side(videos, 0.1 * np.cos(np.arange(width)))


@cache
def fitted(name):
    return make_method(name).fit(*toy())


def learned(model):
    return {key: value for key, value in vars(model).items() if key not in model.get_params()}


def take(side, rows):
    return Samples(side.features[rows], side.people[rows], side.items[rows])


def rank1(model, probe, gallery):
    return score_ranking(model.distances(probe, gallery), probe.item_people, gallery.item_people).cmc[0]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6 * np.ptp(expected))


def test_settings_survive_fitting_and_cloning(name):
    model, fresh = fitted(name), make_method(name)
    assert vars(clone(model)) == vars(fresh) == model.get_params(deep=False)
    check_settings(type(model).__init__, model.get_params(deep=False))
    for preset in model.presets:
        assert model.presets[preset].items() <= make_method(name, preset).get_params().items()


def test_what_is_learned_is_plain_data_with_a_trailing_underscore(name):
    assert learned(fitted(name))
    for key, value in learned(fitted(name)).items():
        assert key.endswith("_") and not key.startswith("_")
        assert np.asarray(value).dtype.kind in "biufU", key


def test_distances_have_a_row_for_each_probe_and_a_column_for_each_video(name):
    probe, gallery = toy(1)
    full = fitted(name).distances(probe, gallery)
    assert full.shape == (PEOPLE, PEOPLE) and np.isfinite(full).all()
    assert fitted(name).distances(take(probe, [0, 1]), take(gallery, gallery.items < 5)).shape == (2, 5)


def test_every_row_of_a_video_can_count(name):
    probe, gallery = toy(1)
    for row in np.flatnonzero(gallery.items == 1):
        features = gallery.features.copy()
        features[row] = probe.features[0]
        before, after = (fitted(name).distances(probe, g) for g in (gallery, gallery.with_features(features)))
        assert after[0, 1] < before[0, 1]


@pytest.mark.parametrize(("width", "rows"), [(12, (2, 3, 4)), (12, (1,)), (200, (2, 3, 4))])
def test_beats_chance_on_new_people(name, width, rows):
    model = make_method(name).fit(*toy(0, width, rows))
    assert rank1(model, *toy(1, width, rows)) >= 8 / PEOPLE


def test_refitting_forgets_and_repeats_exactly(name):
    again = make_method(name).fit(*toy(2, width=9)).fit(*toy())
    np.testing.assert_equal(learned(again), learned(fitted(name)))


def test_a_pickled_model_gives_the_same_distances(name):
    model = fitted(name)
    assert_close(pickle.loads(pickle.dumps(model)).distances(*toy(1)), model.distances(*toy(1)))


def test_test_data_changes_nothing_learned_and_inputs_are_left_alone(name):
    train, test = toy(), toy(1)
    for side in train + test:
        side.features.flags.writeable = False
    model = make_method(name).fit(*train)
    before = deepcopy(vars(model))
    model.distances(*test)
    np.testing.assert_equal(vars(model), before)


def test_a_probes_distances_depend_on_no_other_probe_and_no_label(name):
    probe, gallery = toy(1)
    alone = fitted(name).distances(
        Samples(probe.features[3:4]), Samples(gallery.features, items=gallery.items)
    )
    assert_close(alone, fitted(name).distances(probe, gallery)[3:4])


def test_the_order_of_test_samples_changes_nothing(name):
    rng, test = np.random.default_rng(0), toy(1)
    shuffled = [take(side, rng.permutation(len(side.features))) for side in test]
    original = np.ix_(*(side.item_people - 100 for side in shuffled))
    assert_close(fitted(name).distances(*shuffled), fitted(name).distances(*test)[original])


def test_the_order_of_training_samples_changes_nothing(name):
    rng = np.random.default_rng(0)
    model = make_method(name).fit(*(take(side, rng.permutation(len(side.features))) for side in toy()))
    assert_close(model.distances(*toy(1)), fitted(name).distances(*toy(1)))


def test_the_names_of_people_change_nothing(name):
    names = np.random.default_rng(0).permutation(PEOPLE).astype(str)
    model = make_method(name).fit(*(Samples(s.features, names[s.people], names[s.items]) for s in toy()))
    assert_close(model.distances(*toy(1)), fitted(name).distances(*toy(1)))


def test_some_constant_features_do_no_harm(name):
    def padded(seed):
        return [s.with_features(np.c_[s.features, np.tile((0, 1), (len(s.features), 1))]) for s in toy(seed)]

    assert rank1(make_method(name).fit(*padded(0)), *padded(1)) >= 8 / PEOPLE


def test_a_gallery_of_identical_videos_scores_chance(name):
    probe, gallery = toy(1, rows=(2,))
    same = gallery.with_features(np.tile(gallery.features[:2], (PEOPLE, 1)))
    assert rank1(fitted(name), probe, same) == pytest.approx(1 / PEOPLE)


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_is_refused(name, side, value):
    data = toy()
    data[side].features[5, 2] = value
    for step in (make_method(name).fit, fitted(name).distances):
        with pytest.raises(ReidError, match=f"row 5 of the {('probe', 'gallery')[side]}"):
            step(*data)


def test_useless_training_sets_are_refused(name):
    probe, gallery = toy()
    for data, message in [
        ((probe.of([0]), gallery.of([0])), "at least 2 people"),
        ((probe, toy(1)[1]), "at least 2 people"),
        ((probe.with_features(np.ones_like(probe.features)), gallery), "is the same"),
        ((probe, gallery.with_features(np.zeros_like(gallery.features))), "is the same"),
        ((Samples(probe.features), gallery), "no person ids"),
        ((probe.features, gallery.features), "must be Samples"),
    ]:
        with pytest.raises(ReidError, match=message):
            make_method(name).fit(*data)


def test_mismatched_dimensions_are_refused(name):
    probe, wider = toy()[0], toy(width=13)[1]
    with pytest.raises(ReidError, match="has 13 features but the model was fitted on 12"):
        fitted(name).distances(probe, wider)
    if METHODS[name].heterogeneous:
        assert make_method(name).fit(probe, wider).distances(probe, wider).shape == (PEOPLE, PEOPLE)
    else:
        with pytest.raises(ReidError, match="same descriptor"):
            make_method(name).fit(probe, wider)


def test_an_unfitted_model_says_so(name):
    with pytest.raises(ReidError, match="call fit"):
        make_method(name).distances(*toy())


def test_a_bad_setting_is_refused_by_name(name):
    with pytest.raises(ReidError, match="unknown setting 'colour'"):
        make_method(name, colour=1)
    for setting in signature(METHODS[name]).parameters:
        for value in ("nonsense", np.nan):
            with pytest.raises(ReidError, match=setting):
                make_method(name, **{setting: value}).fit(*toy())
