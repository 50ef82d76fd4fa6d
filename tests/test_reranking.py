import numpy as np
import pytest
from made_up import looks
from sklearn.decomposition import PCA
from test_contract import toy
from test_many_cameras import network

from reidlib.data.simulator import simulate
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment, Reranked, Tuned, evaluate, rerank
from reidlib.methods import KVASL, METHODS, PHDL, XQDA, Euclidean, Fusion, Samples, Transformed


@pytest.mark.parametrize("block", [2**24, 3000])
@pytest.mark.parametrize("offset", [0, 100])
def test_equals_torchreid(oracle, monkeypatch, block, offset):
    monkeypatch.setattr("reidlib.methods.joint.BLOCK", block)
    data = oracle("rerank")
    found = rerank(*(data[side].astype(float) + offset for side in ("query", "gallery")))
    np.testing.assert_allclose(found, data["dist"], atol=2e-5)


def test_a_method_with_no_common_space_gives_the_same(oracle, monkeypatch):
    monkeypatch.setattr("reidlib.methods.joint.BLOCK", 30_000)
    monkeypatch.setattr(Euclidean, "_common_space", lambda *_: None)
    data = oracle("rerank")
    np.testing.assert_allclose(rerank(data["query"], data["gallery"]), data["dist"], atol=2e-5)


@pytest.mark.parametrize("model", [*(make() for make in METHODS.values()), Transformed(PCA(5))], ids=repr)
def test_the_joint_distances_hold_the_methods_own(model):
    probe, gallery = toy(1)
    joint, expected = model.fit(*toy()).joint(probe, gallery), model.distances(probe, gallery)
    found = joint.rows(slice(0, 16))[:, 16:]
    if type(model).__name__ != "ISR":  # whose distances depend on the whole gallery
        np.testing.assert_allclose(found, expected, atol=1e-4 * np.ptp(expected))
    np.testing.assert_allclose(
        joint.at(np.array([0, 3]), np.array([17, 20])), found[[0, 3], [1, 4]], atol=1e-4 * np.ptp(found)
    )
    assert np.isfinite(Reranked(model, 4, 2).fit(*toy()).distances(probe, gallery)).all()


@pytest.mark.parametrize(
    "model", [Euclidean(), Tuned(XQDA(scaling="view")), Fusion(learner="regression"), PCA(10)], ids=repr
)
def test_it_helps_where_people_have_several_pictures_and_says_what_it_read(tmp_path, model):
    experiment = Experiment(network(tmp_path, 60, 4, 2, turn=0.12), cameras="all", splits=1)
    plain, reranked = evaluate(experiment, {"a": model, "b": Reranked(model, 8, 3)}).to_dict("records")
    assert (
        reranked["map"] > plain["map"]
        and reranked["reads_test_set"] is True
        and np.isnan(plain["reads_test_set"])
    )


@pytest.mark.parametrize("model", [PHDL(4), KVASL()], ids=repr)
def test_the_papers_methods_are_reranked_across_descriptors(model):
    experiment = Experiment(simulate(8, n_frames=(12, 12)), "stfv3d", splits=1)
    assert evaluate(experiment, {"a": Reranked(model)})["rank5"].item() == pytest.approx(100)


@pytest.mark.parametrize("seed", range(5))
def test_order_changes_nothing_and_tiny_or_equal_sets_are_finite(seed):
    rng = np.random.default_rng(seed)
    query, gallery = looks(rng.integers(1, 9, 12), seed, 1), looks(rng.integers(1, 9, 50), seed + 9, 1)
    i, j = rng.permutation(12), rng.permutation(50)
    np.testing.assert_allclose(
        rerank(query[i], gallery[j], 6, 3), rerank(query, gallery, 6, 3)[i][:, j], atol=1e-5
    )
    assert (
        np.isfinite(rerank(query[:1], gallery[: seed + 1])).all()
        and np.isfinite(rerank(0 * query, 0 * gallery)).all()
    )


def test_bad_settings_are_refused():
    with pytest.raises(ReidError, match="k1 and k2"):
        Reranked(XQDA(), k1=0).fit(*toy())
    with pytest.raises(ReidError, match="call fit"):
        Reranked(XQDA()).distances(Samples([[1]]), Samples([[1]]))
