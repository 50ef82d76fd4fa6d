"""Find pictures that are copies of one another, even after resizing or lossy compression.

A copy keeps a picture's fine texture, and another shot of the same person does not. So a signature holds the
sign of each pixel of a thumbnail against its neighbours, and the picture's coarse colours.
"""

import hashlib
from collections.abc import Iterator

import cv2
import numpy as np
from PIL import Image

from reidlib.cache import cached
from reidlib.data.frames import FeatureRows, Frames, ImageFiles, pinned

SIGNATURE = np.dtype([("hash", np.uint64), ("texture", np.int8, 32 * 16), ("colours", np.uint8, 4 * 2 * 3)])
COLOUR_SHIFT = 6  # the most that compression moves a coarse colour, in levels of 255


def signature(picture: np.ndarray) -> np.ndarray:
    """Of a picture, or of a row of features, which gets only its hash."""
    found = np.zeros((), SIGNATURE)
    found["hash"] = int.from_bytes(
        hashlib.sha256(repr(picture.shape).encode() + picture.tobytes()).digest()[:8]
    )
    if picture.ndim == 3:
        image = Image.fromarray(picture)
        grey = np.asarray(image.convert("L").convert("F").resize((16, 32), Image.Resampling.LANCZOS))
        found["texture"] = np.sign((grey - cv2.blur(grey, (3, 3))).round(2)).ravel()
        found["colours"] = np.asarray(image.resize((2, 4), Image.Resampling.BOX)).ravel()
    return found


def contents(frames: Frames, start: int = 0) -> Iterator[np.ndarray]:
    """The pictures from `start` on, or their rows of features."""
    if isinstance(frames, FeatureRows):
        return iter(frames.features[start:])
    return frames.images(range(start, len(frames)))


def signatures(frames: Frames) -> np.ndarray:
    """The signature of each frame. One picture is quicker to decode than to find in the cache."""
    if isinstance(frames, FeatureRows) or (isinstance(frames, ImageFiles) and len(frames) == 1):
        return np.array([*map(signature, contents(frames))])
    frames = pinned(frames)
    return cached(lambda: np.array([*map(signature, contents(frames))]), signature, frames.digest())


def copies_among(found: np.ndarray, likeness: float) -> Iterator[tuple[int, int]]:
    """The pairs (i, j) of one person's signatures, with j before i, that show the same picture.

    Their textures must agree by `likeness`, a cosine, and far better than that picture agrees with the rest.
    """
    textures = found["texture"].astype(np.float32)
    textured = np.count_nonzero(textures, axis=1) > 0.8 * textures.shape[1]  # flat drawings are all alike
    textures *= textured[:, None] / np.sqrt(textures.shape[1])
    for start in range(0, len(found), 1024):
        block = textures[start : start + 1024] @ textures.T
        for row in np.flatnonzero((block > likeness).sum(axis=1) > 1):
            i, cosines = start + row, block[row]
            near = np.flatnonzero(cosines[:i] > likeness)
            usual = np.sort(cosines)[(len(found) - 3) // 2] if len(found) > 2 else 0
            shifts = abs(found["colours"][near].astype(int) - found["colours"][i]).max(axis=1, initial=0)
            yield from (
                (int(i), int(j))
                for j in near[(shifts <= COLOUR_SHIFT) & (1 - cosines[near] < 0.7 * (1 - usual))]
            )
