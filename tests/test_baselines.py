"""Each baseline's defining property, and agreement with the releases where they could be run."""

from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import logm
from scipy.optimize import approx_fprime
from sklearn.model_selection import ParameterGrid
from test_contract import assert_close, toy

from reidlib.errors import ReidError
from reidlib.methods import ISR, KISSME, LERM, PSDML, RDC, XQDA, Samples
from reidlib.methods.baselines import lerm
from reidlib.methods.baselines.isr import Ranker
from reidlib.methods.baselines.kissme import kiss_metric
from reidlib.methods.baselines.lasso import nonnegative_minimum
from reidlib.methods.baselines.pairs import metric_distances, pair_scatters
from reidlib.methods.baselines.psdml import set_residuals, svm_metric
from reidlib.methods.baselines.rdc import Comparisons
from reidlib.methods.linalg import normalise_rows

ORACLES = Path(__file__).parent / "oracles"
BASELINES = [KISSME, RDC, ISR, XQDA, PSDML, LERM]


def scatter(differences):
    return differences.T @ differences / len(differences)


def looped_scatters(probe, gallery):
    differences = probe.features[:, None] - gallery.features
    matched = probe.people[:, None] == gallery.people
    return scatter(differences[matched]), scatter(differences[~matched])


def uneven(seed, width=5):
    """Several rows a person on both sides, and people that one side lacks."""
    rng = np.random.default_rng(seed)
    return [Samples(rng.normal(size=(n, width)), rng.integers(i, i + 7, n)) for i, n in enumerate((23, 31))]


@pytest.mark.parametrize("method", BASELINES)
def test_the_grid_has_six_working_candidates_and_holds_the_defaults(method):
    candidates = [method(**settings) for settings in ParameterGrid(dict(method.grid))]
    assert len(candidates) == 6 and method().get_params() in [model.get_params() for model in candidates]
    assert all(np.isfinite(model.fit(*toy()).distances(*toy(1))).all() for model in candidates)


@pytest.mark.parametrize("method", BASELINES)
def test_uneven_and_tiny_training_sets_work(method):
    tiny = [side.of([0, 1]) for side in toy(rows=(1,))]
    for train in (uneven(0, 12), uneven(1, 12)[::-1], toy()[::-1], tiny):
        distances = method().fit(*train).distances(*toy(1)[::-1])
        assert distances.shape == (16, 16) and np.isfinite(distances).all()


@pytest.mark.parametrize("method", BASELINES)
def test_negative_settings_are_refused(method):
    for setting in method().get_params().keys() - {"scaling", "psd"}:
        with pytest.raises(ReidError, match=setting):
            method(**{setting: -1}).fit(*toy())


@pytest.mark.parametrize("seed", range(3))
def test_pair_scatters_equal_a_loop_over_pairs(seed):
    np.testing.assert_allclose(pair_scatters(*uneven(seed)), looped_scatters(*uneven(seed)), atol=1e-12)


@pytest.mark.parametrize("kind", ["raw", "psd"])
def test_kissme_matches_its_release(kind):
    oracle = np.load(ORACLES / "kissme.npz")
    pairs = oracle["matched_pairs"], oracle["mismatched_pairs"]
    M = kiss_metric(*(scatter(np.subtract(*oracle["train"][rows.T])) for rows in pairs), psd=kind == "psd")
    np.testing.assert_allclose(M, oracle[f"M_{kind}"], atol=1e-10)
    test = Samples(oracle["test_probe"]), Samples(oracle["test_gallery"])
    np.testing.assert_allclose(metric_distances(*test, np.eye(16), M), oracle[f"dist_{kind}"], atol=1e-9)


def test_kissme_is_a_log_likelihood_ratio():
    probe, gallery = uneven(0)
    d = probe.features[:, None] - gallery.features
    same, other = (np.sum(d @ np.linalg.inv(S) * d, axis=2) for S in looped_scatters(probe, gallery))
    model = KISSME(ridge=0, psd=False, scaling="none").fit(probe, gallery)
    assert_close(model.distances(probe, gallery), same - other)


def test_kissme_without_a_ridge_says_when_pairs_are_too_few():
    with pytest.raises(ReidError, match="lower n_components or raise ridge"):
        KISSME(ridge=0).fit(*toy(0, 200, (1,)))


@pytest.mark.parametrize("case", ["low", "high"])
def test_xqda_matches_its_release(case):
    oracle = np.load(ORACLES / "xqda.npz")

    def sides(part):
        names = (f"{case}_{part}_{side}" for side in ("probe", "gallery"))
        return [Samples(oracle[name], oracle[f"{name}_ids"]) for name in names]

    model, expected = XQDA(scaling="none").fit(*sides("train")), oracle[f"{case}_dist"]
    assert len(model.metric_) == oracle[f"{case}_n_components"]
    np.testing.assert_allclose(model.distances(*sides("test")), expected, atol=1e-8 * expected.max())


def test_xqdas_ridge_is_meant_for_blocks_of_length_one():
    train, test = ([s.with_features(s.features, (20, 30, 10)) for s in toy(i, 60, (1,))] for i in (0, 1))
    mean = np.vstack([side.features for side in train]).mean(axis=0)

    def by_hand(side):
        blocks = np.split(side.features - mean, [20, 50], axis=1)
        return side.with_features(np.hstack([normalise_rows(block) for block in blocks]))

    expected = XQDA(scaling="none").fit(*map(by_hand, train)).distances(*map(by_hand, test))
    assert_close(XQDA.preset("published").fit(*train).distances(*test), expected)


@pytest.mark.parametrize("width", [4, 25, 200])
@pytest.mark.parametrize("seed", range(4))
def test_the_lasso_meets_its_optimality_conditions(width, seed):
    rng = np.random.default_rng(seed)
    D = normalise_rows(rng.normal(size=(12, width)).repeat(5, axis=0) + 0.1 * rng.normal(size=(60, width)))
    G, b = D @ D.T, D @ rng.normal(size=width) - 0.1 * rng.random(60)
    for start in (np.zeros(60), nonnegative_minimum(G, b[::-1].copy(), np.zeros(60))):
        a = nonnegative_minimum(G, b, start)
        slope = G @ a - b
        assert a.any() and a.min() >= 0 and slope.min() > -1e-6 and abs(slope[a > 0]).max() < 1e-6


def test_isr_ranks_in_a_later_round_what_the_first_code_left_out():
    gallery = Samples(np.eye(4))
    probe = Samples(normalise_rows(np.array([[0.9, 0.4, 0.1, -0.1]])))
    first, second = list(Ranker(np.eye(4), gallery.items, 0.2).codes(probe.features[0]))[:2]
    assert (first > 0).tolist() == [True, True, False, False] and second[2] > 0
    places = ISR(scaling="none").fit(*uneven(0, 4)).distances(probe, gallery)[0]
    assert places.astype(int).tolist() == [1, 1, 2, 4] and places[0] < places[1]


def test_isr_prefers_a_video_that_rebuilds_the_probe_to_the_nearest_row():
    gallery = Samples([[1, 0, 0], [0, 1, 0], [1, 1, 1.0]], items=[0, 0, 1])
    places = ISR(scaling="none").fit(*uneven(0, 3)).distances(Samples([[1.0, 1, 0]]), gallery)[0]
    assert places[0] < places[1]


@pytest.mark.parametrize("frames", [1, 3, 9])
def test_psdml_measures_to_the_affine_hull(frames):
    rng = np.random.default_rng(frames)
    S, X = rng.normal(size=(frames, 5)), rng.normal(size=(4, 5))
    edges = (S - S[0]).T
    expected = X - S[0] - (edges @ np.linalg.lstsq(edges, (X - S[0]).T)[0]).T
    np.testing.assert_allclose(set_residuals(X, S, 1e-7), expected, atol=1e-4)
    assert_close(set_residuals(X, S.repeat(3, axis=0), 0.3), set_residuals(X, S, 0.3))


def test_psdmls_metric_leaves_a_margin_of_one():
    rng, mismatched = np.random.default_rng(0), np.arange(40) % 2 == 1
    R = rng.normal(size=(40, 3))
    R[:, 0] = 0.1 * R[:, 0] + mismatched
    M, b = svm_metric(R, mismatched, C=1e4)
    scores = np.sum(R @ M * R, axis=1) + b
    assert (scores[mismatched].min(), scores[~mismatched].max()) == pytest.approx((1, -1), abs=1e-3)


def test_lerm_compares_sets_by_the_log_euclidean_distance():
    def literal(S):
        m = S.mean(axis=0)[:, None]
        P = np.block([[scatter(S - m.T) + m @ m.T, m], [m.T, 1]])
        return logm(P + 0.01 * np.trace(P) * np.eye(5))

    A, B = np.split(np.random.default_rng(0).normal(size=(8, 4)), [7])
    ours = np.linalg.norm(lerm.log_gaussian(A, 0.01) - lerm.log_gaussian(B, 0.01))
    assert ours == pytest.approx(np.linalg.norm(literal(A) - literal(B)))


def test_lerm_joins_points_and_sets_that_share_no_axes():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(12, 12)))[0]
    probe, gallery = toy()
    gallery = gallery.with_features(gallery.features @ rotation)
    assert (LERM().fit(probe, gallery).distances(probe, gallery).argmin(axis=1) == np.arange(16)).all()


def test_lerms_scatters_are_mean_squared_distances_of_pairs(monkeypatch):
    monkeypatch.setattr(lerm, "BETAS", (0, 0))
    probe, gallery = uneven(0)
    X, Y = probe.features, gallery.features
    padded = probe.with_features(np.c_[X, 0 * X]), gallery.with_features(np.c_[0 * Y, Y])
    ours = lerm.scatters(X, Y, (X @ X.T, Y @ Y.T), (probe.people, gallery.people))
    np.testing.assert_allclose(ours, looped_scatters(*padded), atol=1e-12)


def test_rdcs_gradient_matches_finite_differences():
    comparisons, rng = Comparisons(*uneven(0), 4), np.random.default_rng(0)
    comparisons.earlier += rng.normal(size=len(comparisons.earlier))
    D, w = comparisons.differences, rng.normal(size=5) / 3
    expected = approx_fprime(w, lambda v: comparisons.loss(D @ v))
    np.testing.assert_allclose(comparisons.slopes(D @ w) @ D, expected, atol=1e-5)


def test_rdc_lowers_the_loss_of_relative_comparisons_with_orthogonal_vectors():
    probe, gallery = (Samples(X, np.arange(16)) for X in np.random.default_rng(0).normal(size=(2, 16, 30)))
    model = RDC(n_negatives=15, max_iter=10).fit(probe, gallery)
    W, distances = model.vectors_, model.distances(probe, gallery)
    assert len(W) > 1 and (np.diff(model.losses_) < 0).all()
    np.testing.assert_allclose(np.triu(W @ W.T, 1), 0, atol=1e-9)
    margins = (distances.diagonal()[:, None] - distances)[~np.eye(16, dtype=bool)]
    assert np.logaddexp(0, margins).mean() == pytest.approx(model.losses_[-1])


def test_rdc_is_not_misled_when_the_nearest_mismatches_are_nearer_than_the_match():
    rng = np.random.default_rng(0)

    def people(count):
        looks = rng.normal(size=(count, 20))
        return [Samples(looks + 1.5 * rng.normal(size=looks.shape), np.arange(count)) for _ in range(2)]

    distances = RDC().fit(*people(200)).distances(*people(200))
    assert np.mean(distances.diagonal()[:, None] < distances) > 0.7


@pytest.mark.parametrize("seed", range(4))
def test_isr_rebuilds_each_probe_from_its_nearest_rows(seed):
    rng = np.random.default_rng(seed)
    probes, rows = (normalise_rows(rng.normal(size=(n, 8))) for n in (5, 60))
    model = ISR(shortlist=20, scaling="none").fit(*uneven(0, 8))
    found = model.distances(Samples(probes), Samples(rows))
    for probe, places in zip(probes, found, strict=True):
        near, far = np.split(np.argsort(-rows @ probe), [20])
        alone = model.set_params(shortlist=None).distances(Samples([probe]), Samples(rows[near]))[0]
        np.testing.assert_allclose(places[near], alone, atol=1e-6)
        assert places[near].max() < places[far].min() and (np.diff(places[far]) > 0).all()


def test_rdc_distances_are_the_papers():
    probe, gallery = uneven(1)
    model = RDC(scaling="none").fit(*uneven(0))
    expected = ((abs(probe.features[:, None] - gallery.features) @ model.vectors_.T) ** 2).sum(axis=2)
    assert len(model.vectors_) > 1
    assert_close(model.distances(probe, gallery), expected)
