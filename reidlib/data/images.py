"""Image files to RGB arrays."""

import io
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from reidlib.errors import ReidError
from reidlib.files import SOFTWARE

MAX_PIXELS = 64_000_000
UNREAD = dict.fromkeys((b"heic", b"heix", b"mif1", b"msf1"), "HEIC") | {b"avif": "AVIF"}  # by their brand
BACKDROP = (128, 128, 128)  # what shows through transparent pixels

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # our own limit is lower
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # damaged tags; damaged pixels raise an error


def read_image(path: Path, content: bytes | None = None) -> np.ndarray:
    """Decode a file, or the `content` that was read from it, to upright 8-bit RGB: (height, width, 3)."""
    try:
        with Image.open(path if content is None else io.BytesIO(content)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.filename = ""  # or Pillow would map the file, which scrambles a rotated TIFF
            image.getexif()
            image.info.pop("exif", None)  # or Pillow would write the tags again, and fail on a mistyped one
            ImageOps.exif_transpose(image, in_place=True)
            return _rgb(image)
    except Image.DecompressionBombError as error:
        limit = f"the limit of {MAX_PIXELS // 10**6} megapixels"
        raise ReidError(f"the image {path} is over {limit}; crop it to the person") from error
    except Image.UnidentifiedImageError as error:
        if kind := UNREAD.get((content or path.read_bytes())[8:12]):
            raise ReidError(
                f"cannot read the image {path}, which is {kind}; save it as JPEG or PNG"
            ) from error
        raise ReidError(f"cannot read the image {path} (unknown format); replace or remove it") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise ReidError(f"cannot read the image {path} ({error}); replace or remove it") from error


def is_our_output(path: Path) -> bool:
    """Whether a picture is a contact sheet or a figure that reidlib wrote, wherever it has been put."""
    if path.suffix.lower() == ".png":
        with suppress(OSError), path.open("rb", buffering=0) as file:
            return b"tEXtSoftware\0" + SOFTWARE.encode() in file.read(128)
    return False


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):  # deep grey, which convert() would clip
        return np.repeat(_eight_bits(np.asarray(image))[..., None], 3, axis=2)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, BACKDROP), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def _eight_bits(grey: np.ndarray) -> np.ndarray:
    """Integers run from 0 to 65535, and floats from 0 to 1."""
    floats = grey.dtype.kind == "f"
    low, high = (-0.5, 1.5) if floats else (0, 65535)  # resampling overshoots a little
    if not low <= grey.min() <= grey.max() <= high:
        expected = "0 to 1" if floats else "0 to 65535"
        raise ValueError(f"its values run from {grey.min():g} to {grey.max():g}, not {expected}")
    return (np.rint(255 * grey.clip(0, 1)) if floats else grey >> 8).astype(np.uint8)


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to (height, width) with antialiased bicubic weights, as MATLAB's `imresize` does."""
    if image.shape[:2] == size:
        return image
    return np.asarray(Image.fromarray(image).resize(size[::-1], Image.Resampling.BICUBIC))
