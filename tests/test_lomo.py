import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter
from skimage.color import rgb2hsv
from test_histlbp import PICTURES, noise

from reidlib.evaluation import Experiment
from reidlib.evaluation.record import record_evaluation
from reidlib.features import LOMO, make_descriptors
from reidlib.features.lomo import retinex_channels, retinex_value
from reidlib.methods import XQDA


def planes(image):
    return np.ascontiguousarray(np.moveaxis(image, 2, 0))


def plain_lomo(image):
    """Window by window, without Retinex. A value on a bin's edge goes up; one on a threshold stays inside."""

    def halve(plane):
        return (plane[::2, ::2] + plane[::2, 1::2] + plane[1::2, ::2] + plane[1::2, 1::2]) / 4

    def pool(codes, n):
        windows = sliding_window_view(codes.astype(int), (10, 10))[::5, ::5]
        return [np.max([np.bincount(w.ravel(), minlength=n) for w in row], axis=0) for row in windows]

    def siltp(grey, r):
        wide = np.pad(grey, r, "edge")
        around = wide[r:-r, 2 * r :], wide[: -2 * r, r:-r], wide[r:-r, : -2 * r], wide[2 * r :, r:-r]
        return sum(3**k * ((10 * n < 7 * grey) + 2 * (10 * n > 13 * grey)) for k, n in enumerate(around))

    hsv = np.minimum(np.floor(8 * rgb2hsv(image) + 1e-9), 7)
    grey, parts = np.floor(image @ [0.298936, 0.587043, 0.114021] + 0.5 + 1e-9), ([], [], [])
    for _ in range(3):
        parts[0].extend(pool(hsv @ [1, 8, 64], 512))
        parts[1].extend(pool(siltp(grey, 3), 81))
        parts[2].extend(pool(siltp(grey, 5), 81))
        hsv, grey = np.floor(halve(hsv)), halve(grey)
    return np.concatenate([np.log1p(part).ravel() / np.linalg.norm(np.log1p(part)) for part in parts])


@pytest.mark.parametrize("size", ["128x48", "128x64"])
def test_equals_the_authors_release_without_retinex(oracle, size):
    recorded = oracle("lomo")
    rows = LOMO(retinex=False)._describe(recorded[f"images_{size}"])  # the release does not resize
    np.testing.assert_allclose(rows, recorded[f"lomo_{size}"], rtol=0, atol=1e-7)


@pytest.mark.parametrize("name", PICTURES)
def test_agrees_with_the_plain_version_where_there_are_ties(name):
    image = PICTURES[name]()
    np.testing.assert_allclose(LOMO(retinex=False)(image[None])[0], plain_lomo(image), rtol=0, atol=1e-7)


@pytest.mark.parametrize("name", PICTURES)
def test_retinex_agrees_with_direct_blurs_and_changes_only_the_colour_part(name):
    image = PICTURES[name]()
    rgb = planes(image)
    value = rgb.max(axis=0) + 1.0
    logs = np.mean([np.log(value / gaussian_filter(value, sigma, truncate=6)) for sigma in (5, 20)], axis=0)
    levels = np.floor(np.clip(128.5 + 127.5 * (logs - logs.mean()) / (2 * max(logs.std(), 0.01)), 0, 255))
    gaps = np.abs(retinex_value(rgb) - levels * ((rgb + 1.0) / value) ** 2)
    assert gaps.max() < 1.501 and np.mean(gaps > 0.501) < 0.01
    versions = np.moveaxis(np.stack([retinex_channels(rgb), retinex_value(rgb)]), 1, 3)
    colour = LOMO(retinex=False)(versions)[:, :20480].sum(axis=0)
    colour /= np.linalg.norm(colour)
    texture = LOMO(retinex=False)(image[None])[0, 20480:]
    np.testing.assert_allclose(LOMO()(image[None])[0], np.concatenate([colour, texture]), atol=1e-6)


def test_retinex_on_channels_undoes_a_colour_cast():
    rgb = planes(PICTURES["walker"]())
    cast = (rgb * np.array([1, 0.8, 0.6])[:, None, None]).astype(np.uint8)
    assert np.abs(retinex_channels(cast) - retinex_channels(rgb).astype(int)).mean() < 3


def test_retinex_undoes_dim_light():
    image = PICTURES["walker"]()
    pair = np.stack([image, image // 2])
    with_it, without = (np.linalg.norm(np.subtract(*LOMO(on)(pair))) for on in (True, False))
    assert with_it < without / 2


def test_rows_are_float32_and_do_not_depend_on_the_batch():
    (descriptor,) = make_descriptors("lomo")
    images = np.stack([noise(seed)[:50, :20] for seed in range(3)])
    rows = descriptor(images)
    assert (rows.shape, rows.dtype, descriptor.blocks) == ((3, 26960), np.float32, (26960,))
    np.testing.assert_array_equal(rows[1:2], descriptor(images[1:2]))


def test_xqda_on_viper_is_near_the_published_40_percent(real):
    record = record_evaluation(Experiment(real("viper"), "lomo", splits=2), "xqda", XQDA())
    assert 37 < record["rank1"] < 47
