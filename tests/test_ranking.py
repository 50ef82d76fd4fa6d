from itertools import permutations

import numpy as np
import pytest

from reidlib.errors import ReidError
from reidlib.evaluation import score_ranking


def problem(seed, probes=12, gallery=30, levels=5):
    """Distances with many ties, then people and cameras. Every probe has a true match."""
    rng = np.random.default_rng(seed)
    people, cameras = rng.integers(3, size=gallery), rng.integers(2, size=gallery)
    twins = rng.integers(gallery, size=probes)
    distances = rng.integers(levels, size=(probes, gallery)).astype(float)
    return distances, people[twins], people, 1 - cameras[twins], cameras


def enumerate_orders(row, true):
    """The mean CMC and AP over every order of the gallery that sorts the row."""
    orders = [list(order) for order in permutations(range(len(row)))]
    hits = np.array([true[order] for order in orders if sorted(row) == row[order].tolist()])
    found = hits.cumsum(axis=1)
    return (found > 0).mean(axis=0), (hits * found / np.arange(1, len(row) + 1)).sum() / hits.sum()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_agrees_with_torchreid(oracle, dtype):
    data = oracle("ranking")
    labels = (data[name] for name in ("query_ids", "gallery_ids", "query_cams", "gallery_cams"))
    ranking = score_ranking(data["dist"].astype(dtype), *labels)
    np.testing.assert_allclose(ranking.cmc, data["cmc"], atol=1e-7)
    np.testing.assert_allclose(ranking.ap, data["ap"], atol=1e-12)
    assert ranking.map == pytest.approx(data["mAP"], abs=1e-12)
    assert ranking.unmatched == (~data["valid"]).sum() == 5


def test_ties_score_the_mean_over_their_orders():
    for seed in range(80):
        distances, person, people, camera, cameras = case = problem(seed, 1, 6, levels=1 + seed % 4)
        kept = (people != person) | (cameras != camera)
        cmc, ap = enumerate_orders(distances[0, kept], people[kept] == person)
        ranking = score_ranking(*case, max_rank=8)
        np.testing.assert_allclose(ranking.cmc, np.pad(cmc, (0, 8 - len(cmc)), constant_values=1))
        assert ranking.map == pytest.approx(ap)


@pytest.mark.parametrize("value", [0.0, -3.0, np.inf])
def test_a_collapsed_model_scores_chance(value):
    people, ranks = np.arange(60), np.arange(1, 61)
    ranking = score_ranking(np.full((60, 60), value), people, people)
    np.testing.assert_allclose(ranking.cmc, ranks[:50] / 60)
    assert ranking.map == pytest.approx(np.mean(1 / ranks))


@pytest.mark.parametrize("seed", range(10))
def test_order_names_and_monotone_maps_change_nothing(seed):
    distances, a, b, a_cameras, b_cameras = case = problem(seed)
    rng, names = np.random.default_rng(seed), np.array(["z", "10", "9"])
    i, j = rng.permutation(len(a)), rng.permutation(len(b))
    before = score_ranking(*case)
    after = score_ranking(
        np.exp(distances[i][:, j]) - 9, names[a[i]], names[b[j]], a_cameras[i], b_cameras[j]
    )
    np.testing.assert_allclose(after.cmc, before.cmc)
    np.testing.assert_allclose(after.ap, before.ap[i])
    assert (np.diff(before.cmc) >= 0).all() and before.cmc[-1] == 1


def test_close_distances_are_not_ties_and_the_input_is_left_alone():
    distances = np.array([[1 + 1e-12, 1.0]])
    assert score_ranking(distances, [1], [0, 1]).map == 1
    assert distances[0, 0] > distances[0, 1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("nan", [np.nan, -np.nan])
def test_nan_is_an_error_even_for_a_probe_without_a_match(dtype, nan):
    distances = np.full((2, 300), np.inf, dtype)
    distances[1, 7] = nan
    with pytest.raises(ReidError, match="probe 1 hold NaN"):
        score_ranking(distances, [0, -1], np.arange(300))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((2, 3)), [0, 1, 2], [0, 1]), "shape"),
        ((np.ones(2), [0, 1], 0), "shape"),
        ((np.ones((0, 2)), [], [0, 1]), "shape"),
        ((np.ones((1, 1)), [0], [0], [0]), "need cameras"),
        ((np.ones((1, 1)), [0], [1]), "no probe has a true match"),
        ((np.ones((1, 1)), [0], [0], [3], [3]), "no probe has a true match"),
        ((np.ones((1, 2)), [np.nan], [np.nan, 1]), "missing"),
        ((np.ones((1, 2)), ["a"], ["a", None]), "missing"),
        (([[1j]], [0], [0]), "real numbers"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(ReidError, match=message):
        score_ranking(*arguments)
