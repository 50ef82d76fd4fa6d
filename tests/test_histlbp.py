import numpy as np
import pytest
from plain_histlbp import plain_histlbp

from reidlib.data.simulator import simulated_tracklet
from reidlib.features import HistLBP, make_descriptors


def noise(seed, levels=range(256)):
    return np.random.default_rng(seed).choice(np.array(levels, np.uint8), (128, 48, 3))


PICTURES = {
    "walker": lambda: simulated_tracklet(0, 1, 1, 1).read((128, 48))[0],
    "noise": lambda: noise(0),
    "dark": lambda: noise(1, range(9)),
    "bin edges": lambda: noise(2, (0, 7, 8, 32, 64, 96, 128, 247, 248)),
    "pure colours": lambda: noise(3, (0, 255)),
    "grey": lambda: noise(4)[..., [0, 0, 0]],
    "black": lambda: noise(0, [0]),
    "white": lambda: noise(0, [255]),
}


def test_equals_the_authors_release(oracle):
    recorded = oracle("histlbp")
    (descriptor,) = make_descriptors("histlbp")
    np.testing.assert_allclose(descriptor(recorded["images"]), recorded["histlbp"], rtol=0, atol=1e-7)


@pytest.mark.parametrize("name", PICTURES)
def test_agrees_with_the_plain_version_where_there_are_ties(name):
    image = PICTURES[name]()
    (row,) = HistLBP()(image[None])
    np.testing.assert_allclose(row, plain_histlbp(image), rtol=0, atol=1e-6)
    assert row.min() >= 0


def test_rows_are_float32_and_do_not_depend_on_the_batch():
    images = np.stack([noise(seed)[:50, :20] for seed in range(3)])
    rows = HistLBP()(images)
    assert (rows.shape, rows.dtype, sum(HistLBP().blocks)) == ((3, 2580), np.float32, 2580)
    np.testing.assert_array_equal(rows[1:2], HistLBP()(images[1:2]))
