"""Image files as they come."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from reidlib.data.images import read_image, resize
from reidlib.errors import ReidError

RGB = np.random.default_rng(0).integers(0, 256, (6, 4, 3), np.uint8)
GREY = RGB[..., 0]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("8.png", GREY),
        ("16.png", GREY.astype(np.uint16) * 257),
        ("16.tif", GREY.astype(np.uint16) * 257),
        ("float.tif", GREY.astype(np.float32) / 255),
    ],
)
def test_grey_of_any_depth(tmp_path, name, values):
    Image.fromarray(values).save(tmp_path / name)
    assert np.array_equal(read_image(tmp_path / name), np.dstack([GREY] * 3))


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bit_colour(tmp_path, name):
    cv2.imwrite(str(tmp_path / name), RGB[..., ::-1].astype(np.uint16) * 257)
    assert np.array_equal(read_image(tmp_path / name), RGB)


@pytest.mark.parametrize("mode", ["RGBA", "CMYK", "P"])
def test_other_colour_modes(tmp_path, mode):
    Image.fromarray(RGB).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / "a.tif")
    assert np.array_equal(read_image(tmp_path / "a.tif"), RGB)


@pytest.mark.parametrize(("mode", "options"), [("RGBA", {}), ("LA", {}), ("P", {"transparency": 0})])
def test_transparent_pixels_are_mid_grey(tmp_path, mode, options):
    Image.new(mode, (1, 1), 0).save(tmp_path / "a.png", **options)
    assert np.array_equal(resize(read_image(tmp_path / "a.png"), (8, 4)), np.full((8, 4, 3), 128))


def test_exif_rotation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_image(tmp_path / "a.png"), RGB)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("tag", [(296, 2, 2, b"2"), (531, 7, 2, b"ab"), (282, 2, 3, b"72")])
def test_a_mistyped_exif_tag_does_not_stop_the_rotation(tmp_path, suffix, tag):
    tags = b"".join(struct.pack("<HHI4s", *each) for each in ((274, 3, 1, b"\6"), tag))
    Image.new("RGB", (16, 8)).save(
        tmp_path / f"a.{suffix}", exif=b"Exif\0\0II*\0\x08\0\0\0\2\0" + tags + bytes(4)
    )
    assert read_image(tmp_path / f"a.{suffix}").shape == (16, 8, 3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_every_format_is_turned_once(tmp_path, suffix):
    exif, picture = Image.Exif(), np.repeat(np.uint8([0, 255]), 8)[:, None].repeat(8, axis=1)
    exif[0x0112] = 6
    Image.fromarray(np.rot90(picture)).save(tmp_path / f"a.{suffix}", exif=exif)
    assert np.allclose(read_image(tmp_path / f"a.{suffix}")[..., 0], picture, atol=20)


@pytest.mark.parametrize("value", [200.0, np.nan])
def test_floats_on_an_unknown_scale_are_refused(tmp_path, value):
    Image.new("F", (2, 2), value).save(tmp_path / "a.tif")
    with pytest.raises(ReidError, match="not 0 to 1"):
        read_image(tmp_path / "a.tif")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [8001, 10_000, 50_000])
def test_a_huge_image_is_refused_by_its_header(tmp_path, side):
    Image.fromarray(RGB).save(path := tmp_path / "a.png")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(ReidError, match="64 megapixels"):
        read_image(path)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.webp"])
def test_a_truncated_image_is_named(tmp_path, name):
    Image.fromarray(np.tile(RGB, (9, 9, 1))).save(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ReidError, match=name):
        read_image(path)
