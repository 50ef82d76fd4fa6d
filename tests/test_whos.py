import numpy as np
import pytest
from plain_whos import plain_whos

from reidlib.data.images import resize
from reidlib.data.simulator import simulated_tracklet
from reidlib.errors import ReidError
from reidlib.features import WHOS, make_descriptors

COLOUR = 1920


def noise(seed, shape=(128, 64), levels=range(256)):
    return np.random.default_rng(seed).choice(np.array(levels, np.uint8), (*shape, 3))


PICTURES = {
    "walker": lambda: simulated_tracklet(0, 1, 1, 1).read()[0],
    "noise": lambda: noise(0),
    "dark": lambda: noise(1, levels=range(9)),
    "bin edges": lambda: noise(2, levels=(0, 32, 63, 64, 96, 127, 128, 191, 192, 255)),
    "steepest gradients": lambda: noise(3, levels=(0, 255)),
    "grey": lambda: noise(4)[..., [0, 0, 0]],
    "black": lambda: noise(0, levels=[0]),
    "white": lambda: noise(0, levels=[255]),
}


@pytest.mark.parametrize("name", PICTURES)
def test_agrees_with_the_plain_version(name):
    image = PICTURES[name]()
    np.testing.assert_allclose(WHOS()(image[None])[0], plain_whos(image), atol=1e-5)


def test_rows_are_float32_and_do_not_depend_on_the_batch():
    images = np.stack([noise(seed) for seed in range(3)])
    rows = WHOS()(images)
    assert (rows.shape, rows.dtype, sum(WHOS().blocks)) == ((3, 2960), np.float32, 2960)
    np.testing.assert_array_equal(rows[1:2], WHOS()(images[1:2]))


def test_colour_and_gradients_weigh_the_same():
    halves = np.split(WHOS()(noise(0)[None])[0], [COLOUR])
    assert [half @ half for half in halves] == pytest.approx([0.5, 0.5], abs=1e-5)


def test_colours_ignore_mirroring_and_the_corners():
    image = noise(0)
    changed = image[:, ::-1].copy()
    changed[:8, :8] = 0
    a, b = WHOS()(np.stack([image, changed]))
    np.testing.assert_allclose(a[:COLOUR], b[:COLOUR], atol=1e-6)
    assert not np.allclose(a[COLOUR:], b[COLOUR:], atol=1e-3)


def test_a_band_of_rows_moves_only_the_two_stripes_that_hold_it():
    images = np.stack([noise(0)] * 2)
    images[1, 40:48] = (255, 0, 0)
    a, b = WHOS()(images)[:, :COLOUR].reshape(2, 15, -1)
    assert np.flatnonzero(abs(a - b).max(axis=1) > 1e-6).tolist() == [4, 5]


@pytest.mark.parametrize("shape", [(1, 1), (128, 48), (300, 90)])
def test_other_sizes_are_resized(shape):
    image = noise(0, shape)
    np.testing.assert_array_equal(WHOS()(image[None]), WHOS()(resize(image, (128, 64))[None]))


def test_read_only_and_strided_arrays_are_accepted():
    view = noise(0)[None, :, :, ::-1]
    view.flags.writeable = False
    np.testing.assert_array_equal(WHOS()(view), WHOS()(view.copy()))


@pytest.mark.parametrize(
    "images", [noise(0), noise(0)[None] / 255, noise(0)[None, ..., :1], np.zeros((0, 128, 64, 3), np.uint8)]
)
def test_other_arrays_are_refused(images):
    with pytest.raises(ReidError, match="uint8"):
        WHOS()(images)


@pytest.mark.parametrize(("text", "message"), [("sift", "choose from whos"), ("whos+whos", "twice")])
def test_bad_descriptor_names_are_refused(text, message):
    with pytest.raises(ReidError, match=message):
        make_descriptors(text)
