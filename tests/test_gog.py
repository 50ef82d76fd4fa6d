import json

import numpy as np
import pytest
from test_contract import toy
from test_histlbp import PICTURES, noise

from reidlib.evaluation import Experiment
from reidlib.evaluation.record import record_evaluation
from reidlib.features import GOG, gog, make_descriptors
from reidlib.files import data_root
from reidlib.methods import XQDA


def plain_flatten(m, S):
    """The definition, in float64 with LAPACK. As in the fast version, the last axis counts the Gaussians."""
    m, S = m.T.astype(float), S.T.astype(float)
    S, d = np.triu(S) + np.triu(S, 1).transpose(0, 2, 1), m.shape[1]
    ends = np.hstack([m, np.ones((len(m), 1))])
    P = np.pad(S, ((0, 0), (0, 1), (0, 1))) + ends[:, :, None] * ends[:, None]
    values, vectors = np.linalg.eigh(P * np.linalg.det(S)[:, None, None] ** (-1 / (d + 1)))
    log_P = (vectors * np.log(values)[:, None]) @ vectors.transpose(0, 2, 1)
    i, j = np.triu_indices(d + 1)
    return (log_P[:, i, j] * np.where(i == j, 1, 1.4142)).T


def test_equals_the_authors_release(oracle):
    recorded = oracle("gog")
    expected = [recorded[f"gog_{space}"] for space in ("rgb", "lab", "hsv", "nrng")]
    (descriptor,) = make_descriptors("gog")
    assert descriptor.blocks == tuple(block.shape[1] for block in expected)
    np.testing.assert_allclose(descriptor(recorded["images"]), np.hstack(expected), rtol=0, atol=1e-4)


@pytest.mark.parametrize("rank", [0, 1, 3, 8])
def test_small_logarithms_equal_the_definition_even_with_repeated_eigenvalues(rank):
    rng = np.random.default_rng(rank)
    A = rng.normal(size=(8, rank, 101)) * 10 ** rng.uniform(-4, 0, 101)
    S = np.einsum("ikn,jkn->ijn", A, A)
    S += 0.001 * np.maximum(np.trace(S), 0.01) * np.eye(8)[..., None]
    m, S = (rng.random((8, 101)) * rng.integers(0, 2, (8, 101))).astype(np.float32), S.astype(np.float32)
    np.testing.assert_allclose(gog.flatten_gaussians(m, S), plain_flatten(m, S), rtol=0, atol=5e-4)


@pytest.mark.parametrize("name", [*PICTURES, "red"])
def test_float32_is_enough_for_flat_and_saturated_pictures(name, monkeypatch):
    image = np.full((128, 48, 3), (255, 0, 0), np.uint8) if name == "red" else PICTURES[name]()
    row = GOG()(image[None])
    assert np.isfinite(row).all()
    monkeypatch.setattr(gog, "flatten_gaussians", plain_flatten)
    np.testing.assert_allclose(row, GOG()(image[None]), rtol=0, atol=1e-3)


def test_rows_are_float32_and_do_not_depend_on_the_batch():
    images = np.stack([noise(seed)[:50, :20] for seed in range(3)])
    rows = GOG()(images)
    assert (rows.shape, rows.dtype) == ((3, 27622), np.float32)
    np.testing.assert_array_equal(rows[1:2], GOG()(images[1:2]))


@pytest.mark.parametrize(("rows", "scaling"), [((1,), "pooled"), ((1, 3), "view")])
def test_xqda_scales_stills_as_the_gog_release_does_and_videos_by_camera(rows, scaling):
    train, test = toy(0, rows=rows), toy(1, rows=rows)
    expected = XQDA(scaling=scaling).fit(*train).distances(*test)
    np.testing.assert_array_equal(XQDA().fit(*train).distances(*test), expected)


def test_xqda_on_viper_gives_the_releases_score_on_its_first_split(real, tmp_path):
    dataset, splits = real("viper"), data_root() / "splits" / "viper_splits.json"
    if not splits.is_file():
        pytest.skip("the GOG release's splits are not under REIDLIB_DATA")
    first = tmp_path / "first.json"
    first.write_text(json.dumps(json.loads(splits.read_text())[:1]))
    record = record_evaluation(Experiment(dataset, "gog", splits=first), "xqda", XQDA())
    assert record["rank1"] == pytest.approx(48.42, abs=0.33)  # one probe in 316
