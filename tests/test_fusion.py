import numpy as np
import pytest

from reidlib.errors import ReidError
from reidlib.evaluation import score_ranking
from reidlib.methods import Euclidean, Fusion, Samples, fusion
from reidlib.methods.fusion import regression, subspace


def sides(people, seed, width=60, rows=3, swap=False):
    """Looks, plus strong noise along six fixed directions. `swap` shuffles the second camera's features."""
    rng = np.random.default_rng(seed)
    looks, nuisance = rng.normal(size=(people, width)), np.random.default_rng(99).normal(size=(6, width))

    def side(count, order):
        who = np.repeat(np.arange(people), count)
        X = looks[who] + rng.normal(size=(len(who), 6)) @ nuisance + 0.3 * rng.normal(size=(len(who), width))
        return Samples(X[:, order], who, who, (width // 3, width - width // 3))

    return side(1, slice(None)), side(rows, slice(None, None, -1 if swap else 1))


def rank1(model, probe, gallery):
    return score_ranking(model.distances(probe, gallery), probe.item_people, gallery.item_people).cmc[0]


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def literal(model, train, test):
    """The four steps with explicit features: shared dimensions, then each camera's own."""
    shared, own = np.sqrt(model.coupling), np.sqrt(1 - model.coupling)

    def lift(X, camera):
        return np.kron([shared, own * (camera == 0), own * (camera == 1)], unit(X))

    X = np.vstack([lift(side.features, camera) for camera, side in enumerate(model.scale(*train))])
    people = np.concatenate([side.people for side in train])
    means = np.array([X[people == person].mean(axis=0) for person in np.unique(people)])
    values, vectors = np.linalg.eigh((X - means[people]).T @ (X - means[people]))
    whiten = vectors / np.sqrt(1 + values / model.ridge)
    _, singular, axes = np.linalg.svd(means @ whiten)
    weights = np.full(len(axes), float(model.residual))
    weights[: len(singular)] = (1 + subspace.DAMPING) / (
        singular**2 / np.mean(singular**2) + subspace.DAMPING
    )
    embed = whiten @ axes.T * np.sqrt(weights)
    a, b = (unit(lift(side.means(), camera) @ embed) for camera, side in enumerate(model.scale(*test)))
    hubs = np.sort(unit(X[: len(train[0])] @ embed) @ b.T, axis=0)[-fusion.NEIGHBOURS :].mean(axis=0)
    return 1 - a @ b.T + model.hubness * hubs


@pytest.mark.parametrize(("coupling", "residual"), [(1, 1), (1, 0), (0.75, 0.2), (0.5, 0.5)])
def test_the_kernel_form_equals_the_literal_one(coupling, residual):
    train, test = sides(10, 0), sides(7, 1)
    model = Fusion(coupling, residual).fit(*train)
    np.testing.assert_allclose(model.distances(*test), literal(model, train, test), atol=1e-4)


def test_whitening_removes_the_nuisance_that_defeats_plain_distances():
    train, test = sides(20, 0), sides(50, 1)
    assert rank1(Fusion().fit(*train), *test) > 0.95
    assert rank1(Fusion(ridge=1e9).fit(*train), *test) < 0.7
    assert rank1(Euclidean().fit(*train), *test) < 0.7


def test_validation_gives_cameras_their_own_dimensions_when_they_disagree():
    train, test = (sides(n, seed, width=24, rows=1, swap=True) for n, seed in ((150, 0), (50, 1)))
    model = Fusion().fit(*train)
    assert model.coupling_ < 1
    assert rank1(model, *test) > rank1(Fusion(1, 1).fit(*train), *test) + 0.2


def test_validation_keeps_the_residual_when_people_are_few():
    assert Fusion().fit(*sides(16, 0, width=300)).residual_ == 1


def test_a_given_setting_is_kept_while_the_other_is_chosen():
    model = Fusion(coupling=0.9).fit(*sides(16, 0))
    assert model.coupling_ == 0.9 and model.residual_ in fusion.RESIDUALS


@pytest.mark.parametrize("rows", [1, 3])
def test_two_training_people_are_enough(rows):
    probe, gallery = sides(9, 1, rows=rows)
    distances = Fusion().fit(*sides(2, 0, rows=rows)).distances(probe, gallery)
    assert np.isfinite(distances).all() and np.ptp(distances) > 0.1


def test_people_seen_by_one_camera_only_can_train():
    probe, gallery = sides(30, 0)
    assert rank1(Fusion().fit(probe.of(range(22)), gallery.of(range(8, 30))), *sides(50, 1)) > 0.95


def test_a_large_training_set_keeps_one_row_a_video(monkeypatch):
    monkeypatch.setattr("reidlib.methods.kernels.MAX_ROWS", 100)
    model = Fusion(learner="subspace").fit(*sides(30, 0))
    assert len(model.rows_) == 60 and rank1(model, *sides(50, 1)) > 0.95


@pytest.mark.parametrize(
    ("name", "value"), [("coupling", 0), ("coupling", 1.1), ("residual", -1), ("ridge", 0), ("hubness", 2)]
)
def test_settings_out_of_range_are_refused(name, value):
    with pytest.raises(ReidError, match=name):
        Fusion(**{name: value}).fit(*sides(4, 0))


def test_left_out_scores_are_those_of_fitting_without_the_person(monkeypatch):
    monkeypatch.setattr(regression, "BLOCK", 7)
    rng = np.random.default_rng(0)
    X, people = unit(rng.normal(size=(30, 9))).astype("f4"), rng.permutation(30) % 6
    fitted = regression.regress(regression.gram_matrix(X), people)
    K, targets, out = np.exp(X @ X.T - 1), (np.eye(6)[people] - 1 / 6) / 5**0.25, people == 2
    scores = K[out][:, ~out] @ np.linalg.solve(
        K[~out][:, ~out] + regression.RIDGE * np.eye(25), targets[~out]
    )
    scores[:, 2] = 0
    expected = unit(np.sign(scores) * abs(scores) ** regression.ROOT @ fitted.axes)
    np.testing.assert_allclose(fitted.strangers[out], expected, atol=1e-3)


def test_a_sketch_keeps_cosines(monkeypatch):
    monkeypatch.setattr(regression, "SKETCH", 2000)
    rng = np.random.default_rng(0)
    X = 1e40 * (rng.normal(size=(20, 9000)) + rng.normal(size=9000))
    rows = regression.sketch(Samples(X), regression.sketch_plan(9000))
    assert rows.shape == (20, 2000) and abs(rows @ rows.T - unit(X) @ unit(X).T).max() < 0.1


def curved(people, seed):
    """A picture shows a person's look or its negative, which no linear map can undo."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(people), 3)
    looks = rng.normal(size=(people, 6))[who]
    return [
        Samples(looks * rng.choice([-1, 1], (len(who), 1)) + 0.1 * rng.normal(size=looks.shape), who)
        for _ in "ab"
    ]


def test_with_many_rows_validation_chooses_the_learner(monkeypatch):
    monkeypatch.setattr("reidlib.methods.kernels.MAX_ROWS", 100)
    assert Fusion().fit(*sides(30, 0)).learner_ == "subspace"
    model, test = Fusion().fit(*curved(150, 0)), curved(30, 1)
    assert model.learner_ == "regression" and len(model.rows_) == 900
    assert rank1(model, *test) > 0.9


@pytest.mark.parametrize("learner", ["subspace", "regression"])
def test_a_distance_is_one_less_the_product_of_the_transforms(learner):
    model, (probe, gallery) = Fusion(learner=learner).fit(*sides(10, 0)), sides(7, 1)
    products = model.transform(probe, "probe") @ model.transform(gallery, "gallery").T
    np.testing.assert_allclose(model.distances(probe, gallery), 1 - products)
