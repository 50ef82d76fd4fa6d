import numpy as np
import pytest
from sklearn.model_selection import ParameterGrid
from test_contract import take, toy

from reidlib.errors import ReidError
from reidlib.evaluation import Tuned
from reidlib.methods import METHODS, PHDL, XQDA, Euclidean, Samples
from reidlib.methods.folds import person_folds


def held_out(sides, folds=5):
    return [set(held[0].item_people) for _, held in person_folds(*sides, folds)]


def test_each_person_is_held_out_once_and_never_fitted_meanwhile():
    folds = list(person_folds(*toy(), 5))
    assert sorted(person for _, held in folds for person in held[1].item_people) == list(range(16))
    for fitting, held in folds:
        for a, b in zip(fitting, held, strict=True):
            assert sorted([*a.item_people, *b.item_people]) == list(range(16))


def test_folds_ignore_names_and_order():
    rng = np.random.default_rng(0)
    shuffled = [take(side, rng.permutation(len(side.features))) for side in toy()]
    renamed = [Samples(side.features, 15 - side.people, side.items) for side in shuffled]
    assert [{15 - person for person in fold} for fold in held_out(renamed)] == held_out(toy())


def test_few_people_make_fewer_folds_or_an_error():
    assert [len(fold) for fold in held_out([side.of(range(5)) for side in toy()])] == [3, 2]
    with pytest.raises(ReidError, match="needs 4 training people"):
        held_out([side.of(range(3)) for side in toy()])


def test_the_better_setting_wins_and_is_refitted_on_everyone():
    probe, gallery = toy()
    gallery = gallery.with_features(gallery.features + 5 * np.cos(np.arange(12)))
    tuned = Tuned(Euclidean(scaling="none"), {"scaling": ["view"]}).fit(probe, gallery)
    assert tuned.chosen_ == {"scaling": "view"}
    expected = Euclidean().fit(probe, gallery).distances(probe, gallery)
    np.testing.assert_array_equal(tuned.distances(probe, gallery), expected)


def test_an_unbounded_candidate_is_never_chosen():
    tuned = Tuned(PHDL(8), {"lam": [1e-4, 1.0]}).fit(*toy())
    assert tuned.trials_["map"].isna().tolist() == [False, True, False] and tuned.bounded_


def test_a_grid_that_is_refused_whole_is_an_error():
    with pytest.raises(ReidError, match="XQDA refused every candidate in the grid: ridge"):
        Tuned(XQDA(), {"ridge": [-1, -2]}).fit(*toy())
    assert Tuned(XQDA(), {"ridge": [-1, XQDA().ridge]}).fit(*toy()).chosen_ == {}


def test_a_setting_that_the_user_gave_is_kept():
    assert not any("beta" in changes for changes in Tuned(PHDL(beta=0.5)).candidates())


@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if method.grid])
def test_every_method_gets_the_same_effort(name):
    assert len(Tuned(METHODS[name]()).candidates()) == len(ParameterGrid(METHODS[name].grid)) == 6


@pytest.mark.parametrize(("enough", "count"), [(1, 1), (4, 1), (5, 2), (13, 4), (14, 5), (300, 5), (None, 5)])
def test_folds_end_once_enough_people_were_held_out(enough, count):
    folds = [set(held[0].item_people) for _, held in person_folds(*toy(), 5, enough=enough)]
    assert folds == held_out(toy())[:count]
