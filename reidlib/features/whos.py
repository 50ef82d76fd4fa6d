"""WHOS: weighted histograms of overlapping stripes (Lisanti et al., TPAMI 2015), which PHDL calls WHOSE.

The authors released features but no extractor, so this follows their description and cannot match exactly.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from reidlib.features.base import Descriptor
from reidlib.jit import compiled


@dataclass(frozen=True)
class WHOS(Descriptor):
    """2960 numbers: the square roots of 15 stripes' colour histograms (1920), then of a HOG (1040).

    A stripe is 16 rows high and starts every 8 rows. It has a hue-saturation histogram (8 x 8) and an RGB
    one (4 x 4 x 4), each summing to 1, in which pixels near the centre of the picture count most.
    The HOG leaves out an 8-pixel border, and has 4 unsigned orientations in 8-pixel cells and 2 x 2 blocks.
    The paper leaves the balance open. Before the root, colour and HOG are each scaled to sum to a half;
    unscaled, the HOG would hold seven eighths of the length.
    """

    size = (128, 64)
    blocks = (2960,)

    def _describe(self, images: np.ndarray) -> np.ndarray:
        n = len(images)
        bands = _colour_bands(images, centre_weights())
        stripes = bands[:, :-1] + bands[:, 1:]
        stripes /= stripes.sum(axis=-1, keepdims=True)
        cells = _gradient_cells(images, _orientations())[:, 1:-1, 1:-1]
        blocks = np.concatenate(
            [cells[:, :-1, :-1], cells[:, :-1, 1:], cells[:, 1:, :-1], cells[:, 1:, 1:]], -1
        )
        blocks /= np.sqrt((blocks**2).sum(axis=-1, keepdims=True) + 1e-6)
        halves = [part.reshape(n, -1) for part in (stripes, blocks)]
        halves = [half / np.maximum(2 * half.sum(axis=1, keepdims=True), 1e-12) for half in halves]
        return np.sqrt(np.hstack(halves), dtype=np.float32)


@cache
def centre_weights() -> np.ndarray:
    """The Epanechnikov bump on the ellipse inscribed in a 128 x 64 picture."""
    v, u = (np.arange(128) - 63.5) / 64, (np.arange(64) - 31.5) / 32
    return 0.75 * np.maximum(0, 1 - v[:, None] ** 2 - u**2)


@cache
def _orientations() -> np.ndarray:
    """The unsigned angle of every possible 8-bit gradient, in bins (0 to 4), at [gy + 255, gx + 255]."""
    g = np.arange(-255, 256)
    return (np.arctan2(g[:, None], g) * (4 / np.pi) % 4).astype(np.float32)


@compiled(error_model="numpy")
def _colour_bands(images: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Both weighted histograms of each 8-row band: (images, 16, 2, 64). Bins are found in whole numbers."""
    bands = np.zeros((len(images), 16, 2, 64))
    for i in range(len(images)):
        for y in range(128):
            for x in range(64):
                if weights[y, x] > 0:
                    r, g, b = (
                        np.int32(images[i, y, x, 0]),
                        np.int32(images[i, y, x, 1]),
                        np.int32(images[i, y, x, 2]),
                    )
                    top = np.maximum(r, np.maximum(g, b))
                    chroma = top - np.minimum(r, np.minimum(g, b))
                    turn = g - b if top == r else (b - r + 2 * chroma if top == g else r - g + 4 * chroma)
                    turn += 6 * chroma * (turn < 0)  # hue is turn / (6 chroma)
                    hue = np.uint32(4 * turn) // np.uint32(np.maximum(3 * chroma, 1))
                    saturation = min(np.uint32(8 * chroma) // np.uint32(np.maximum(top, 1)), np.uint32(7))
                    bands[i, y >> 3, 0, 8 * hue + saturation] += weights[y, x]
                    bands[i, y >> 3, 1, 16 * (r >> 6) + 4 * (g >> 6) + (b >> 6)] += weights[y, x]
    return bands


@compiled(error_model="numpy")
def _gradient_cells(images: np.ndarray, orientations: np.ndarray) -> np.ndarray:
    """Orientation histograms of the 14 x 6 cells, inside a rim that takes the spill: (images, 16, 8, 4).

    A pixel votes with its strongest channel's gradient, shared linearly among bins and among nearby cells.
    """
    cells, row = np.zeros((len(images), 16, 8, 4)), np.empty((8, 4))
    for i, image in enumerate(images):
        for y in range(8, 120):
            row[:] = 0
            for x in range(8, 56):
                gx = gy = best = np.int64(0)
                for c in range(3):
                    dx = np.int64(image[y, x + 1, c]) - np.int64(image[y, x - 1, c])
                    dy = np.int64(image[y + 1, x, c]) - np.int64(image[y - 1, x, c])
                    stronger = dx * dx + dy * dy > best
                    gx, gy = (dx if stronger else gx), (dy if stronger else gy)
                    best = np.maximum(best, dx * dx + dy * dy)
                angle = orientations[gy + 255, gx + 255]
                k, left, across = int(angle), (x - 4) >> 3, ((x - 4) % 8 + 0.5) / 8
                upper = np.sqrt(best) * (angle - k)
                lower = np.sqrt(best) - upper
                row[left, k] += lower * (1 - across)
                row[left, (k + 1) & 3] += upper * (1 - across)
                row[left + 1, k] += lower * across
                row[left + 1, (k + 1) & 3] += upper * across
            above, down = (y - 4) >> 3, ((y - 4) % 8 + 0.5) / 8
            for column in range(8):
                for k in range(4):
                    cells[i, above, column, k] += row[column, k] * (1 - down)
                    cells[i, above + 1, column, k] += row[column, k] * down
    return cells
