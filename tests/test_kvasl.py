from itertools import islice

import numpy as np
import pytest
from scipy.linalg import block_diag, eigh
from test_contract import PEOPLE, assert_close, rank1, take, toy

from reidlib.errors import ReidError
from reidlib.methods import KVASL, Samples
from reidlib.methods.kernels import KERNELS, kernel_matrix, training_kernel
from reidlib.methods.kvasl import MUS
from reidlib.methods.kvasl_solver import Problem
from reidlib.reference import kvasl as paper

LAM, MU = 0.05, 0.002
solvers = pytest.mark.parametrize("solver", ["closed", "descent"])
sharing = pytest.mark.parametrize("shared", [False, True])


def stills(seed=0):
    return toy(seed, rows=(1,))


def random_point():
    rng = np.random.default_rng(0)
    kernels = [training_kernel("rbf", side.features)[0] for side in stills()]
    return tuple(rng.normal(size=(2, 3, PEOPLE))), tuple(paper.centred(K, K) for K in kernels)


def test_the_trace_form_is_the_pairwise_loss():
    assert paper.eq1(*random_point(), LAM, MU) == pytest.approx(paper.pairwise_loss(*random_point(), LAM, MU))


@pytest.mark.parametrize("order", [1, -1])
def test_eq2_passes_finite_differences(order):
    Q, K = (pair[::order] for pair in random_point())
    for step in np.random.default_rng(1).normal(size=(5, *Q[0].shape)):
        up, down = (paper.pairwise_loss((Q[0] + s, Q[1]), K, LAM, MU) for s in (step, -step))
        assert (up - down) / 2 == pytest.approx(np.sum(step * paper.eq2(Q, K, LAM, MU)))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("steps", [0, 1, 37, 300])
def test_the_matrix_power_is_the_literal_descent_and_eq4(kernel, steps):
    model = KVASL.preset("published", kernel=kernel, lam=LAM, mu=MU, steps=steps).fit(*stills())
    K, K_test = [], []
    for train, test in zip(model.scale(*stills()), model.scale(*stills(1)), strict=True):
        raw, width = training_kernel(kernel, train.features)
        K.append(paper.centred(raw, raw))
        K_test.append(paper.centred(kernel_matrix(kernel, test.features, train.features, width), raw))
    Q = next(islice(paper.eq3(K, LAM, MU), steps, None))
    assert_close(model.distances(*stills(1)), paper.eq4(Q, K_test) / np.sum(np.square(Q)))


@sharing
@pytest.mark.parametrize("width", [5, 60])
@pytest.mark.parametrize(("steps", "mu"), [(0, MU), (1, MU), (37, 0.0), (37, MU)])
def test_the_linear_model_is_the_literal_descent_on_l_from_the_identity(shared, width, steps, mu):
    train, test = (toy(seed, width, rows=(1,)) for seed in (0, 1))
    model = KVASL.preset("published-linear", shared=shared, lam=LAM, mu=mu, steps=steps, scaling="none").fit(
        *train
    )
    means = [side.features.mean(axis=0) for side in train]
    X, new = ([(side.features - m).T for side, m in zip(half, means, strict=True)] for half in (train, test))
    L = next(islice(paper.linear_descent(X, LAM, mu, shared), steps, None))
    literal = (((L[0] @ new[0]).T[:, None] - (L[1] @ new[1]).T) ** 2).sum(axis=2)
    found = model.distances(*test)
    assert_close(found / found.sum(), literal / literal.sum())


@pytest.mark.parametrize("settings", [{}, {"solver": "closed"}, {"solver": "descent-L", "kernel": "linear"}])
def test_the_blind_baseline_embeds_a_picture_alike_in_either_camera(settings):
    picture = stills(1)[0]
    assert_close(
        *(side.features for side in KVASL.preset("blind", **settings).fit(*stills()).embed(picture, picture))
    )
    a, b = KVASL.preset("published", shared=True, **settings).fit(*stills()).embed(picture, picture)
    assert not np.allclose(a.features, b.features, rtol=1e-3, atol=0)


def test_without_centring_the_descent_sees_the_kernel_as_it_is():
    model = KVASL.preset("published", centring="none", scaling="none", lam=LAM, steps=20).fit(*stills())
    K, K_test = [], []
    for train, test in zip(stills(), stills(1), strict=True):
        raw, width = training_kernel("rbf", train.features)
        K.append(raw)
        K_test.append(kernel_matrix("rbf", test.features, train.features, width))
    Q = next(islice(paper.eq3(K, LAM, 0), 20, None))
    assert_close(model.distances(*stills(1)), paper.eq4(Q, K_test) / np.sum(np.square(Q)))


@pytest.mark.parametrize(
    ("settings", "cure"),
    [({"solver": "descent-L"}, "kernel='linear'"), ({"centring": "pooled"}, "shared=True")],
)
def test_a_setting_that_needs_another_names_it(settings, cure):
    with pytest.raises(ReidError, match=cure):
        KVASL(**settings).fit(*stills())


def video_problem(shared):
    probe, gallery = toy()
    groups = [np.vstack([probe.features, gallery.features])] if shared else [probe.features, gallery.features]
    return Problem(
        block_diag(*(training_kernel("rbf", X)[0] for X in groups)), probe.people, gallery.people, shared
    )


@sharing
def test_with_videos_the_loss_counts_every_pair_of_people_equally(shared):
    problem, owner = video_problem(shared), toy()[1].people
    Q = np.random.default_rng(0).normal(size=(3, len(problem.K)))
    a, b = np.split(problem.K @ Q.T, [PEOPLE])
    d = np.array([[np.sum((x - b[owner == j]) ** 2, axis=1).mean() for j in range(PEOPLE)] for x in a])
    loss = (
        d.diagonal().mean() - LAM * d[~np.eye(PEOPLE, dtype=bool)].mean() + MU * np.trace(Q @ problem.K @ Q.T)
    )
    assert np.trace(Q @ problem.hessian(LAM, MU) @ Q.T) == pytest.approx(loss)


@sharing
def test_the_closed_form_is_the_least_loss_at_a_fixed_scale(shared):
    problem = video_problem(shared)
    K, H, Q = problem.K, problem.hessian(0, MU), next(problem.solve([MU]))
    scatter = (K * problem.weights) @ K + MU * K
    rho = 1 - eigh(H + 1e-12 * np.eye(len(K)), scatter + 1e-12 * np.eye(len(K)))[0][: len(Q)]
    assert len(Q) == PEOPLE - 1
    Q = Q / rho[:, None] / (1 if shared else np.sqrt(2))
    np.testing.assert_allclose(Q @ scatter @ Q.T, np.eye(len(Q)), atol=1e-4)
    np.testing.assert_allclose(Q @ H @ Q.T, np.diag(1 - rho), atol=1e-4)


@solvers
@sharing
@pytest.mark.parametrize("kernel", KERNELS)
def test_every_form_works_on_histograms_and_ignores_their_order(kernel, solver, shared):
    model = KVASL(kernel, solver=solver, shared=shared).fit(*toy())
    assert rank1(model, *toy(1)) >= 0.5
    before, rng = model.distances(*toy(1)), np.random.default_rng(0)
    model.fit(*(take(side, rng.permutation(len(side.features))) for side in toy()))
    assert_close(model.distances(*toy(1)), before)


@sharing
@pytest.mark.parametrize("lam", [0.0, 0.001, 0.5])
@pytest.mark.parametrize("people", [4, 8, 9, PEOPLE])
def test_descent_never_collapses_however_many_steps_are_allowed(people, lam, shared):
    for seed in range(2, 6):
        train = [side.of(side.item_people[:people]) for side in toy(seed)]
        start, stopped = (
            KVASL(solver="descent", shared=shared, lam=lam, max_steps=limit).fit(*train)
            for limit in (0, 10**30)
        )
        assert start.steps_ == 0 and rank1(stopped, *toy(1)) >= 0.7 * rank1(start, *toy(1))


def test_descent_that_is_not_stopped_collapses():
    model = KVASL.preset("published", lam=0.1, steps=10**9).fit(*toy())
    spread = np.linalg.svd(model.embed(*toy(1))[0].features, compute_uv=False)
    assert spread[1] < 1e-6 * spread[0] and rank1(model, *toy(1)) < 0.4


@solvers
def test_only_a_projection_for_each_view_undoes_a_mirrored_camera(solver):
    def mirrored(seed):
        probe, gallery = toy(seed)
        return probe, gallery.with_features(-gallery.features)

    own, shared = (KVASL("linear", solver=solver, shared=s).fit(*mirrored(0)) for s in (False, True))
    assert rank1(own, *mirrored(1)) >= 0.5 > rank1(shared, *mirrored(1))


@sharing
def test_repeating_a_persons_images_or_adding_a_stranger_changes_nothing(shared):
    probe, gallery = toy()
    rows = np.r_[np.arange(PEOPLE), 0, 0, 5]
    more = Samples(probe.features[rows], np.r_[probe.people[rows[:-1]], 99])
    model = KVASL(shared=shared, width=5.0, mu=MU, residual=0, scaling="none")
    assert_close(*(model.fit(side, gallery).distances(*toy(1)) for side in (more, probe)))


@pytest.mark.parametrize("kernel", ["chi2", "rbf-chi2"])
def test_negative_features_are_refused_by_the_chi_square_kernels(kernel):
    probe, gallery = toy()
    model = KVASL(kernel).fit(probe, gallery)
    for step in (model.distances, model.fit):
        with pytest.raises(ReidError, match="gallery features have negative values"):
            step(probe, gallery.with_features(gallery.features - 1))


def test_bad_settings_and_sizes_are_refused():
    many = Samples(np.ones((10**6, 1)), np.arange(10**6))
    for settings, data, message in [
        ({"lam": 1.0}, toy(), "lam must"),
        ({"mu": -1.0}, toy(), "mu must"),
        ({"max_steps": -1}, toy(), "max_steps must"),
        ({"steps": 5}, toy(), "needs solver='descent'"),
        ({"width": 1e30}, toy(), "cannot tell"),
        ({"shared": True}, (toy()[0], toy(width=13)[1]), "same descriptor"),
        ({}, (many, many), "of memory"),
    ]:
        with pytest.raises(ReidError, match=message):
            KVASL(**settings).fit(*data)


def test_too_few_people_to_validate_leave_the_first_candidate():
    few = [side.of(range(3)) for side in toy()]
    assert KVASL().fit(*few).mu_ == MUS[0] and KVASL(solver="descent").fit(*few).steps_ == 0


@sharing
def test_noisier_views_get_a_larger_mu(shared):
    def chosen(noise):
        rng = np.random.default_rng(0)
        looks = rng.normal(size=(90, 60)) * 0.9 ** np.arange(60)
        sides = (Samples(looks + noise * rng.normal(size=looks.shape), np.arange(90)) for _ in range(2))
        return KVASL("linear", shared=shared).fit(*sides).mu_

    assert chosen(0.01) < chosen(0.3)
