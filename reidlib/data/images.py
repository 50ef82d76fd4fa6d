"""Image files to RGB arrays."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from reidlib.errors import ReidError


def read_image(path: Path) -> np.ndarray:
    """Decode a file to upright 8-bit RGB, shaped (height, width, 3)."""
    try:
        with Image.open(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip
                return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
            return np.asarray(image.convert("RGB"))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ReidError(f"cannot read the image {path} ({error}); replace or remove it") from error


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to (height, width) with antialiased bicubic weights, as MATLAB's `imresize` does."""
    if image.shape[:2] == size:
        return image
    return np.asarray(Image.fromarray(image).resize(size[::-1], Image.Resampling.BICUBIC))
