"""The fast PHDL against the literal one, and the mathematics that both rest on."""

import re
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigvalsh

from reidlib.errors import ReidError
from reidlib.methods import PHDL, Samples
from reidlib.methods.dictionary import admm, coordinate_descent
from reidlib.methods.phdl_solver import coupling, smallest_safe_lambda
from reidlib.reference import phdl as paper

SAFE = paper.Weights(lam=0.2)
STEPS = {"admm": paper.admm, "exact": paper.atom_by_atom}


def people(seed, n=8, p=30, q=45, cycles=(1, 5)):
    """One image and one video a person, seen through two unrelated maps that all seeds share."""
    maps, rng = np.random.default_rng(99), np.random.default_rng(seed)
    look, owner = rng.normal(size=(n, 4)), np.repeat(np.arange(n), rng.integers(*cycles, size=n))
    images = look @ maps.normal(size=(4, p)) + 0.5 * rng.normal(size=(n, p))
    videos = look[owner] @ maps.normal(size=(4, q)) + 0.5 * rng.normal(size=(len(owner), q))
    return Samples(images, np.arange(n)), Samples(videos, owner, owner)


def published(**settings):
    return PHDL.preset("published", **{"n_atoms": 5, "n_components": 12} | settings)


def literal_run(model, data):
    """The literal iterates, and each one's terms. The paper's start is drawn by the literal code too."""
    X, Y = paper.as_columns(*model.scale(*data))
    q1, rng = model.n_components if model.project else None, np.random.default_rng(model.random_state)
    start = paper.initialise(X, Y, model.n_atoms, q1, rng)
    if model.start == "span":
        start = paper.model_of(PHDL(**model.get_params() | {"max_iter": 0}).fit(*data))
    w = paper.Weights(model.alpha, model.beta, model.lam, model.eta)
    run = paper.iterates(
        X, Y, start, w, weighted_scatter=model.weighted_scatter, dictionary_step=STEPS[model.dictionary_step]
    )
    states = list(islice(run, model.n_iter_ + 1))
    return states, [paper.descended_terms(X, Y, state, w) for state in states]


@pytest.mark.parametrize("max_iter", [0, 1, 6])
@pytest.mark.parametrize("start", ["random", "span"])
@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        pytest.param({}, {}, id="as printed"),
        pytest.param({}, {"n_atoms": 14, "n_components": 16}, id="more atoms than people"),
        pytest.param({}, {"n_atoms": 10, "n_components": 6}, id="more atoms than components"),
        pytest.param({}, {"n_components": 40}, id="more components than cycles"),
        pytest.param({"p": 5, "q": 13, "n": 12}, {}, id="more samples than dimensions"),
        pytest.param({"q": 13, "n": 12, "cycles": (3, 6)}, {}, id="many more cycles than dimensions"),
        pytest.param({"cycles": (3, 4)}, {}, id="equal cycle counts"),
        pytest.param({"cycles": (1, 2)}, {}, id="one cycle each"),
        pytest.param({"n": 2}, {"lam": 0.3}, id="two people"),
        pytest.param({}, {"alpha": 2.0, "beta": 0.3, "lam": 0.2, "eta": 0.4}, id="other weights"),
        pytest.param({}, {"weighted_scatter": True}, id="weighted scatter"),
        pytest.param({}, {"dictionary_step": "exact", "lam": 0.2}, id="exact dictionaries"),
        pytest.param({}, {"project": False}, id="PHDL-W"),
        pytest.param({}, {"project": False, "n_atoms": 14}, id="PHDL-W with more atoms than people"),
    ],
)
def test_fast_equals_literal(shape, settings, max_iter, start):
    train, test = people(0, **shape), people(1, **shape)
    model = published(max_iter=max_iter, start=start, **settings).fit(*train)
    states, terms = literal_run(model, train)
    tolerance = {"rtol": 1e-5, "atol": 1e-5 if model.dictionary_step == "exact" else 1e-8}
    assert model.n_iter_ == max_iter
    assert_allclose(model.history_.drop(columns="total"), terms, **tolerance)
    for fast, literal in zip(paper.model_of(model), states[-1], strict=False):
        if literal is not None:
            assert_allclose(fast, literal, **tolerance)
    expected = paper.distances(states[-1], *paper.as_columns(*model.scale(*test)), model.lam)
    assert_allclose(model.distances(*test), expected, **tolerance)
    assert_allclose(model.set_params(distance="mean").distances(*test), expected / test[1].sizes, **tolerance)


def test_the_presets_start_as_the_paper_does_with_atoms_outside_the_span():
    data = people(0)
    assert {settings["start"] for settings in PHDL.presets.values()} == {"random"}
    atoms, X = (
        published(max_iter=0).fit(*data).image_dictionary_,
        published().fit(*data).scale(*data)[0].features,
    )
    assert_allclose(np.linalg.norm(atoms, axis=0), 1)
    assert np.linalg.norm(np.linalg.pinv(X) @ X @ atoms) ** 2 < 0.5 * 5


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_papers_start_is_exact_at_any_scale_of_the_features(scale):
    data = [side.with_features(scale * side.features) for side in people(0)]
    model = published(max_iter=0, scaling="none").fit(*data)
    for fast, literal in zip(paper.model_of(model), literal_run(model, data)[0][0], strict=False):
        assert_allclose(fast, literal, atol=1e-8)


def test_equal_cycles_are_evenly_spaced_and_make_the_sum_harmless():
    probe, gallery = people(0, cycles=(1, 9))
    own = [np.flatnonzero(gallery.items == i) for i in range(len(gallery))]
    rows = np.concatenate([r[[len(r) // 4, 3 * len(r) // 4]] for r in own])
    two = Samples(gallery.features[rows], gallery.people[rows], gallery.items[rows])
    expected = published(scaling="none", distance="mean").fit(probe, two).distances(probe, two)
    assert_allclose(
        published(scaling="none", cycles=2).fit(probe, gallery).distances(probe, gallery), 2 * expected
    )
    with pytest.raises(ReidError, match="cycles must be at least 1"):
        published(cycles=0).fit(probe, gallery)


def test_unit_codes_are_the_literal_codes_at_length_one():
    model, test = published(lam=0.2, distance="mean", unit_codes=True).fit(*people(0)), people(1)
    (D_I, D_V, W), (X, Z) = paper.model_of(model), paper.as_columns(*model.scale(*test))
    A, *G = (M / np.linalg.norm(M, axis=0) for M in [paper.eq3(D_I, X, 0.2), *paper.eq4(D_V, W, Z, 0.2)])
    assert_allclose(model.distances(*test), [[paper.dis(a, G_i) for G_i in G] for a in A.T], atol=1e-10)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cycles", [(1, 2), (2, 3), (1, 5)])
@pytest.mark.parametrize("project", [True, False])
def test_the_span_start_depends_neither_on_the_axes_nor_on_the_order(seed, cycles, project):
    rng, data, moved = np.random.default_rng(seed), people(seed, cycles=cycles), []
    for side in data:
        turn = np.linalg.qr(rng.normal(size=2 * side.features.shape[1:]))[0]
        moved.append(Samples(side.features[::-1] @ turn, side.people[::-1], side.items[::-1]))
    before, after = (
        published(project=project, max_iter=3, start="span").fit(*d).distances(*d) for d in (data, moved)
    )
    assert_allclose(after[::-1, ::-1], before, rtol=1e-6)


def test_literal_fit_runs_algorithm_1_from_the_papers_start():
    X, Y = paper.as_columns(*people(0))
    start = paper.initialise(X, Y, 5, 12, np.random.default_rng(0))
    assert_allclose(start.W.T @ start.W, np.eye(12), atol=1e-12)
    assert_allclose(np.linalg.norm(start.D_V, axis=0), 1)
    assert paper.g(start.W, Y) < 1e-20
    states = list(islice(paper.iterates(X, Y, start, SAFE), 4))
    assert_allclose(paper.fit(X, Y, start, SAFE, n_iter=3).W, states[3].W)


@pytest.mark.parametrize("seed", range(3))
def test_each_literal_update_is_stationary_for_eq1_with_n_beta(seed):
    rng, (X, Y) = np.random.default_rng(seed), paper.as_columns(*people(seed))
    s = next(paper.iterates(X, Y, paper.initialise(X, Y, 5, 12, rng), SAFE))

    def slope(name, value, terms=paper.descended_terms):
        """Along a random direction. A central difference is exact for a quadratic."""
        parts = value if name == "B" else [value]
        step = [rng.normal(size=part.shape) for part in parts]
        ends = ([part + t * e for part, e in zip(parts, step, strict=True)] for t in (1, -1))
        up, down = (sum(terms(X, Y, s._replace(**{name: v if name == "B" else v[0]}), SAFE)) for v in ends)
        return abs(up - down) / 2

    A, B = paper.eq5(X, s.D_I, s.B, SAFE), paper.eq6(Y, s.D_V, s.W, s.A, SAFE)
    printed, weighted = (paper.eq12(paper.eq12_factor(Y, SAFE, flag), s.D_V, s.B) for flag in (False, True))
    assert max(slope("A", A), slope("B", B), slope("W", weighted)) < 1e-8
    assert min(slope("A", A, paper.eq1_terms), slope("B", B, paper.eq1_terms), slope("W", printed)) > 1e-6


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("step", ["exact", "descent"])
@pytest.mark.parametrize("settings", [{}, {"n_atoms": 14}, {"project": False}])
def test_feasible_steps_never_raise_the_objective(seed, step, settings):
    model = published(lam=0.2, weighted_scatter=True, dictionary_step=step, **settings).fit(*people(seed))
    total = model.history_["total"].to_numpy()
    assert model.bounded_
    assert np.diff(total).max() < 1e-10
    assert 0 < total[-1] < total[0] / 2
    for D in (model.image_dictionary_, model.video_dictionary_):
        assert np.linalg.norm(D, axis=0).max() < 1 + 1e-9


def test_several_images_and_videos_a_person_and_distractors_descend_too():
    rng, items = np.random.default_rng(0), np.repeat(np.arange(9), [1, 2, 3] * 3)
    probe = Samples(rng.normal(size=(8, 20)), [0, 0, 0, 1, 2, 2, 3, 7])
    gallery = Samples(rng.normal(size=(18, 25)), np.array([3, 0, 1, 1, 2, 2, 2, 8, 9])[items], items)
    model = published(lam=0.5, weighted_scatter=True, dictionary_step="exact").fit(probe, gallery)
    assert model.bounded_
    assert np.diff(model.history_["total"]).max() < 1e-10


@pytest.mark.parametrize("seed", range(10))
def test_safe_lambda_solves_the_closed_form_for_equal_cycle_counts(seed):
    rng = np.random.default_rng(seed)
    (n, k), beta, eta = rng.integers(2, 40, size=2), rng.uniform(0.1, 2), rng.uniform(0.01, 1)
    lam, c = smallest_safe_lambda(np.eye(n, dtype=bool), np.full(n, k), beta, eta), beta * (1 - eta)
    assert lam > 0
    assert (c + lam) * (c + k * lam) == pytest.approx((beta * (1 + eta / (n - 1))) ** 2)


@pytest.mark.parametrize("seed", range(4))
def test_safe_lambda_is_where_the_literal_hessian_turns_indefinite(seed):
    rng, n = np.random.default_rng(seed), 4
    cycles, beta, eta = rng.integers(1, 4, size=n), rng.uniform(0.1, 2), rng.uniform(0.05, 1)
    safe = smallest_safe_lambda(np.eye(n, dtype=bool), cycles, beta, eta)

    def form(z):
        """n beta d at one-atom codes z."""
        A, *B = np.split(z[None], n + np.cumsum([0, *cycles[:-1]]), axis=1)
        return n * beta * paper.d(A, B, eta)

    axes = np.eye(n + cycles.sum())
    H = np.array([[(form(u + v) - form(u - v)) / 4 for u in axes] for v in axes])
    assert safe == pytest.approx(-np.linalg.eigvalsh(H)[0])


def test_without_repulsion_every_lambda_is_safe():
    assert smallest_safe_lambda(np.eye(5, dtype=bool), np.arange(1, 6), 0.8, 0.0) == pytest.approx(0)


def test_the_objective_runs_away_at_the_published_lambda():
    model = published(max_iter=60, weighted_scatter=True, dictionary_step="descent").fit(*people(0))
    assert not model.bounded_
    assert model.history_["total"].iloc[-1] < -1e3


@pytest.mark.parametrize("seed", range(4))
def test_refusal_names_a_lambda_that_is_safe_and_no_larger_than_needed(seed):
    data = people(seed)
    with pytest.raises(ReidError, match="no minimum") as refusal:
        published(allow_unbounded=False).fit(*data)
    named = float(re.search(r"use lam=([\d.]+)", str(refusal.value))[1])
    assert published(allow_unbounded=False, lam=named, max_iter=1).fit(*data).bounded_
    with pytest.raises(ReidError, match="no minimum"):
        published(allow_unbounded=False, lam=0.99 * named).fit(*data)


@pytest.mark.parametrize("settings", [{}, {"beta": 5.0, "eta": 0.9}])
@pytest.mark.parametrize("cycles", [(1, 2), (1, 9)])
def test_the_default_lambda_is_bounded(settings, cycles):
    model = PHDL(5, **settings).fit(*people(0, cycles=cycles))
    assert model.bounded_
    assert model.history_["total"].min() >= 0


def test_divergence_is_an_error_and_never_nan():
    with pytest.raises(ReidError, match="diverged"):
        published(beta=5.0, eta=0.9, max_iter=5000, dictionary_step="descent").fit(*people(0))


@pytest.mark.parametrize("tol", [0.1, 0.003])
def test_fitting_stops_at_the_first_small_change(tol):
    model = published(lam=0.2, tol=tol, max_iter=500).fit(*people(0))
    change = model.history_["total"].pct_change().abs().to_numpy()[1:]
    assert model.converged_
    assert model.n_iter_ == len(change)
    assert change[-1] < tol <= change[:-1].min()
    cut_short = published(lam=0.2, tol=tol, max_iter=model.n_iter_ - 1).fit(*people(0))
    assert not cut_short.converged_
    assert_allclose(cut_short.history_, model.history_.iloc[:-1])


@pytest.mark.parametrize(("p", "q"), [(12, 200), (200, 12)])
def test_unrelated_descriptors_of_different_widths_are_matched(p, q):
    train, test = people(0, n=40, p=p, q=q), people(1, n=40, p=p, q=q)
    model = published(alpha=0.1, lam=0.1, n_components=10, distance="mean").fit(*train)
    assert [M.shape for M in paper.model_of(model)] == [(p, 5), (10, 5), (q, 10)]
    assert np.linalg.matrix_rank(model.projection_) <= 5
    assert np.mean(model.distances(*test).argmin(axis=1) == np.arange(40)) > 0.4  # chance is 0.025


def test_the_mean_distance_ignores_how_often_a_video_repeats():
    probe, gallery = people(1)
    rows = np.concatenate([np.arange(len(gallery.items)), np.flatnonzero(gallery.items == 0)])
    longer = Samples(gallery.features[rows], items=gallery.items[rows])
    for distance, factor in (("mean", 1), ("sum", 2)):
        model = published(lam=0.2, distance=distance).fit(*people(0))
        assert_allclose(model.distances(probe, longer)[:, 0], factor * model.distances(probe, gallery)[:, 0])


def dictionary_problem(seed):
    """Data large enough that some atoms press against their bound."""
    rng = np.random.default_rng(seed)
    X, A, D = rng.normal(size=(20, 30)), rng.normal(size=(6, 30)), rng.normal(size=(20, 6))
    return 1.3 * X, A, D / np.linalg.norm(D, axis=0)


@pytest.mark.parametrize("seed", range(5))
def test_coordinate_descent_meets_the_optimality_conditions(seed):
    X, A, start = dictionary_problem(seed)
    D = coordinate_descent(start, X @ A.T, A @ A.T)
    pull, lengths = (X - D @ A) @ A.T, np.linalg.norm(D, axis=0)
    multipliers = (pull * D).sum(axis=0)
    assert_allclose(pull, D * multipliers, atol=1e-4)
    assert_allclose(multipliers * (1 - lengths), 0, atol=1e-4)
    assert multipliers.min() > -1e-4 and multipliers.max() > 0.1 and lengths.max() < 1 + 1e-12


@pytest.mark.parametrize("seed", range(5))
def test_admm_is_the_literal_one_and_ends_near_the_optimum(seed):
    X, A, start = dictionary_problem(seed)
    (D, _), best = (solve(start, X @ A.T, A @ A.T) for solve in (admm, coordinate_descent))
    assert_allclose(D, paper.admm(X, A, start), atol=1e-10)
    assert paper.square(X - D @ A) == pytest.approx(paper.square(X - best @ A), rel=0.01)
    assert np.linalg.norm(D, axis=0).max() < 1.01
    feasible = D / np.maximum(1, np.linalg.norm(D, axis=0))
    assert paper.square(X - feasible @ A) >= paper.square(X - best @ A) - 1e-8


@pytest.mark.parametrize("seed", range(20))
def test_the_safe_lambda_from_stand_ins_is_that_of_the_whole_graph(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 40)
    images, videos = (
        rng.permutation(np.r_[0, 1, np.arange(size).repeat(rng.integers(0, 3, size))]) for _ in "XY"
    )
    matched, cycles, eta = images[:, None] == videos, rng.integers(1, 3, len(videos)), seed % 5 / 4
    C = coupling(matched, eta)
    L = np.block([[np.diag(C.sum(axis=1)), -C], [-C.T, np.diag(C.sum(axis=0))]])
    lowest = eigvalsh(0.8 * L, np.diag(np.r_[np.ones(len(images)), cycles]))[0]
    assert smallest_safe_lambda(matched, cycles, 0.8, eta) == pytest.approx(max(0, -lowest), abs=1e-12)
