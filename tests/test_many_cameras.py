"""The pooled protocol, video queries, and the methods on any number of cameras."""

from itertools import combinations

import numpy as np
import pytest
from made_up import looks, score
from sklearn.base import clone

from reidlib.data import load
from reidlib.data.simulator import simulate
from reidlib.evaluation import Experiment, Tuned, evaluate, per_query, score_ranking, summarise
from reidlib.evaluation.results import score_trial
from reidlib.methods import KVASL, METHODS, XQDA, Euclidean, Fusion, Samples, make_method
from reidlib.methods.cameras import thinned
from reidlib.methods.kvasl_solver import Problem
from reidlib.search.model import Model

WALKERS = simulate(10, 3, (3, 4))


def network(path, people=24, cameras=4, shots=2, turn=0.0, unknown=False):
    """Each camera adds a large offset of its own. With `turn`, it also mixes the features in its own way."""
    ids, seen = np.divmod(np.repeat(np.arange(people * cameras), shots), cameras)
    rng, X = np.random.default_rng(1), looks(ids + 1, noise=0.3, width=12)
    mixes = np.eye(12) + turn * rng.normal(size=(cameras, 12, 12))
    X = np.einsum("ij,ijk->ik", X, mixes[seen]) + (0 if unknown else 4) * rng.normal(size=(cameras, 12))[seen]
    np.savez(path / "a.npz", features=X, ids=ids + 1, **({} if unknown else {"cameras": seen}))
    return load(path / "a.npz")


def by_hand(distances, probe, gallery):
    """Rank 1, mAP and mINP by sorting, under the same-camera rule."""
    found = []
    for row, person, camera in zip(distances, probe.item_people, probe.item_cameras, strict=True):
        order = [
            j
            for j in np.argsort(row)
            if (gallery.item_people[j], gallery.item_cameras[j]) != (person, camera)
        ]
        places = 1 + np.flatnonzero(gallery.item_people[order] == person)
        precisions = np.arange(1, len(places) + 1) / places
        found.append((places[0] == 1, precisions.mean(), precisions[-1]))
    return 100 * np.mean(found, axis=0)


@pytest.mark.parametrize("query", ["image", "video"])
@pytest.mark.parametrize("stills", [True, False])
def test_pooled_scores_are_those_of_sorting_by_hand(tmp_path, stills, query):
    experiment = Experiment(
        network(tmp_path, turn=0.3) if stills else WALKERS, cameras="all", query=query, splits=1
    )
    train, test = experiment.trial(0)
    expected = by_hand(Euclidean().fit(*train).distances(*test), *test)
    scores = evaluate(experiment, {"a": Euclidean()})
    np.testing.assert_allclose(scores.loc[0, ["rank1", "map", "minp"]].astype(float), expected)
    assert 100 * per_query(scores)["inp"].mean() == pytest.approx(expected[2], abs=1e-2) != 100
    assert summarise(scores, ["minp"]).eval("low < mean < high").all()
    assert len(test[0]) == len(test[1]) == (15 if not stills else 96 if query == "image" else 48)


def test_training_pairs_are_from_different_cameras_and_use_everything_once(tmp_path):
    for chosen in Experiment(network(tmp_path), cameras="all", splits=3).selections:
        a, b = ({(s.tracklet.person, s.tracklet.camera) for s in side} for side in chosen.train)
        assert not a & b and len(a | b) == 48 and sum(map(len, chosen.train)) == 96


@pytest.mark.parametrize("query", ["image", "video"])
@pytest.mark.parametrize("cameras", [None, "all"])
def test_with_unknown_cameras_no_picture_is_on_both_sides(tmp_path, cameras, query):
    data = network(tmp_path, unknown=True)
    chosen = Experiment(data, cameras=cameras, query=query).selections[0]
    names = [sample.tracklet.name for side in chosen.train + chosen.test for sample in side]
    assert len(names) == len(set(names)) and score(data, cameras=cameras, query=query)["rank1"] > 95


@pytest.mark.parametrize("name", METHODS)
def test_every_method_takes_any_cameras_and_either_query(tmp_path, name):
    method = make_method(name, **({"scaling": "view"} if name == "xqda" else {}))
    for query in ("image", "video"):
        assert score(network(tmp_path), method, cameras="all", query=query)["rank1"] > 70
    assert score(WALKERS, method, cameras="all", query="video")["gallery"] == 15


@pytest.mark.parametrize(
    "model", [*(make() for make in METHODS.values()), Fusion(learner="regression")], ids=repr
)
def test_row_order_parts_and_unseen_cameras(tmp_path, monkeypatch, model):
    train, (probe, gallery) = Experiment(network(tmp_path), cameras="all").trial(0)
    expected = model.fit(*train).distances(probe, gallery)
    monkeypatch.setattr("reidlib.methods.base.PART", 300)
    shuffled = (side.take(np.random.default_rng(0).permutation(len(side))) for side in train)
    np.testing.assert_allclose(
        clone(model).fit(*shuffled).distances(probe, gallery), expected, atol=1e-3 * np.ptp(expected)
    )
    unseen = Samples(probe.features, cameras=["new"] * len(probe))
    np.testing.assert_array_equal(
        model.distances(unseen, gallery), model.distances(Samples(probe.features), gallery)
    )


def test_each_cameras_mean_is_what_removes_its_offset(tmp_path):
    assert score(network(tmp_path), Euclidean(scaling="pooled"), cameras="all")["map"] < 40
    assert score(network(tmp_path), Tuned(XQDA(), {"scaling": ["view"]}), cameras="all")["map"] > 90


def test_ranking_the_probes_in_parts_changes_no_score(tmp_path, monkeypatch):
    trial = Experiment(network(tmp_path, turn=0.3), cameras="all").trial(0)
    whole = score_trial(Euclidean(), trial)
    monkeypatch.setattr("reidlib.evaluation.results.MAX_DISTANCES", 1000)
    assert score_trial(Euclidean(), trial) | {"seconds": 0} == pytest.approx(whole | {"seconds": 0})


@pytest.mark.parametrize("preset", ["repaired", "published", "published-linear"])
def test_kvasl_learns_a_projection_for_each_camera(tmp_path, preset):
    data = network(tmp_path, people=120, shots=1, turn=1.0)
    own, shared = (KVASL.preset(preset, kernel="linear", shared=shared) for shared in (False, True))
    assert score(data, own, cameras="all")["map"] > 30 + score(data, shared, cameras="all")["map"]


def test_kvasls_loss_on_many_views_is_the_sum_over_their_pairs():
    rng = np.random.default_rng(0)
    people = [rng.integers(6, size=n) for n in (7, 5, 9)]
    X, Q, lam = rng.normal(size=(21, 30)), rng.normal(size=(4, 21)), 0.3
    problem = Problem(X @ X.T, *people[:2], True, "view", people[2:])
    points = np.split(problem.inputs @ Q.T, [7, 12])
    costs = {True: [], False: []}
    for a, b in combinations(range(3), 2):
        for p, q in ((p, q) for p in set(people[a]) for q in set(people[b])):
            costs[p == q].append(
                ((points[a][people[a] == p, None] - points[b][people[b] == q]) ** 2).sum(2).mean()
            )
    literal = 3 / 2 * (np.mean(costs[True]) - lam * np.mean(costs[False]))
    assert np.trace(Q @ problem.hessian(lam, 0) @ Q.T) == pytest.approx(literal)


def test_a_camera_with_too_few_people_gets_no_projection(tmp_path):
    probe, gallery = Experiment(network(tmp_path), cameras="all").training(0)
    rare = Samples(probe.features, probe.people, cameras=["rare", *probe.cameras[1:]])
    assert list(KVASL().fit(rare, gallery).view_cameras_) == ["0", "1", "2", "3"]


@pytest.mark.parametrize(("limit", "each"), [(10, 1), (100, 2), (143, 2), (144, 3), (None, 5)])
def test_thinning_keeps_every_person_in_every_camera(tmp_path, limit, each):
    sides = thinned(*Experiment(network(tmp_path, shots=5), cameras="all").training(0), limit)
    labels = np.concatenate([np.char.add(side.people, side.cameras) for side in sides])
    assert np.unique(labels, return_counts=True)[1].tolist() == [each] * 48


def test_a_model_of_several_cameras_survives_its_file(tmp_path):
    for method in (KVASL(), Fusion(learner="regression")):
        (model := Model.fit(simulate(7, 3, (2, 2)), method, "whos", cameras="all")).save(tmp_path / "a.model")
        test = Experiment(WALKERS, cameras="all").trial(0, "sample").test
        np.testing.assert_array_equal(
            Model.load(tmp_path / "a.model").method.distances(*test), model.method.distances(*test)
        )


def test_market_has_the_fields_queries_and_gallery(real):
    chosen = Experiment(real("market1501")).selections[0]
    assert (sum(map(len, chosen.train)), *map(len, chosen.test)) == (12_936, 3368, 15_913)


def test_minp_of_ties_is_the_mean_over_their_orders():
    rng = np.random.default_rng(0)
    for _ in range(20):
        row, people = rng.integers(3, size=7), np.r_[0, rng.integers(2, size=6)]
        broken = score_ranking(row + 0.5 * rng.random((4000, 7)), np.zeros(4000, int), people)
        assert score_ranking([row], [0], people).minp == pytest.approx(broken.minp, abs=0.015)
