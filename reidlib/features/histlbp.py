"""Colour and LBP histograms of six stripes (Xiong et al., ECCV 2014), equal to those of their release."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from reidlib.features.base import Descriptor
from reidlib.jit import compiled

STRIPES, HEIGHT, STEP, WIDTH = 6, 22, 21, 48
GREY = np.array([0.298936, 0.587043, 0.114021]) / 255


@dataclass(frozen=True)
class HistLBP(Descriptor):
    """2580 numbers, none negative: six stripes' colour histograms (768), then their LBP histograms (1812).

    A stripe has 16 bins for each of R, G, B, H, S, V, Y and Cb, and the uniform local binary patterns of 8
    points at radius 1 (59 bins) and of 16 at radius 2 (243). Each histogram sums to 1, and then colour and
    texture are each scaled to length 1.
    """

    size = (128, WIDTH)
    blocks = (2580,)

    def _describe(self, images: np.ndarray) -> np.ndarray:
        grey = _grey(images)
        patterns = [_patterns(grey, r, *_circle(8 * r, r), _uniform_bins(8 * r)) for r in (1, 2)]
        texture = np.concatenate([counts / counts.sum(axis=-1, keepdims=True) for counts in patterns], -1)
        parts = [part.reshape(len(images), -1) for part in (_colours(images), texture)]
        return np.hstack([part / np.linalg.norm(part, axis=1, keepdims=True) for part in parts], dtype="f4")


@cache
def _circle(points: int, radius: int) -> tuple[np.ndarray, np.ndarray]:
    """Each neighbour's (top, left, bottom, right) offsets, and its four bilinear weights to 6 decimals."""
    angles = 2 * np.pi * np.arange(points) / points
    places = (radius * np.stack([-np.sin(angles), np.cos(angles)], axis=1)).round(12)
    y, x = (places % 1).T
    weights = np.round([(1 - x) * (1 - y), x * (1 - y), (1 - x) * y], 6)
    corners = np.hstack([np.floor(places), np.ceil(places)]).astype(np.int64)
    return corners, np.column_stack([*weights, (1 - weights.sum(axis=0)).round(6)])


@cache
def _uniform_bins(points: int) -> np.ndarray:
    """The bin of every code. Those with at most two changes round the circle have one each, in order."""
    codes = np.arange(2**points)
    changes = codes ^ (codes >> 1 | (codes & 1) << points - 1)
    uniform = sum(changes >> bit & 1 for bit in range(points)) <= 2
    return np.where(uniform, np.cumsum(uniform) - 1, np.sum(uniform)).astype(np.uint8)


@compiled()
def _grey(images: np.ndarray) -> np.ndarray:
    """Unrounded grey in [0, 1]. Equal pixels must give equal values, which BLAS does not promise."""
    return GREY[0] * images[..., 0] + GREY[1] * images[..., 1] + GREY[2] * images[..., 2]


@compiled(error_model="numpy")
def _colours(images: np.ndarray) -> np.ndarray:
    """Counts in (images, stripes, channels, 16). A value goes to the nearest of the release's bin centres."""
    counts, bins = np.zeros((len(images), STRIPES, 8, 16), np.int32), np.empty((8, WIDTH), np.uint8)
    for i in range(len(images)):
        for stripe in range(STRIPES):
            for y in range(STEP * stripe, STEP * stripe + HEIGHT):
                row = images[i, y]
                for x in range(WIDTH):
                    r, g, b = row[x, 0] * (1 / 255), row[x, 1] * (1 / 255), row[x, 2] * (1 / 255)
                    top = max(r, g, b)
                    chroma = top - min(r, g, b)
                    turn = g - b if top == r else (b - r + 2 * chroma if top == g else r - g + 4 * chroma)
                    hue = (turn + 6 * chroma * (turn < 0)) / max(6 * chroma, 1e-9)
                    bins[0, x], bins[1, x], bins[2, x] = _level(r), _level(g), _level(b)
                    bins[3, x], bins[4, x] = _level(hue), _level(chroma / max(top, 1e-9))
                    bins[5, x] = _level(top)
                    bins[6, x] = _nearest((65.481 * r + 128.553 * g + 24.966 * b) * (1 / 13.75))
                    bins[7, x] = _nearest((112 - 37.797 * r - 74.203 * g + 112 * b) * (1 / 14.0625))
                for x in range(WIDTH):
                    for channel in range(8):
                        counts[i, stripe, channel, bins[channel, x]] += 1
    return counts


@compiled()
def _nearest(place: float) -> np.int32:
    return np.int32(min(place + 0.5, 15.0))


@compiled()
def _level(value: float) -> np.int32:
    return _nearest(16 * (value - 1e-5))


@compiled(error_model="numpy")
def _patterns(
    grey: np.ndarray, radius: int, corners: np.ndarray, weights: np.ndarray, bins: np.ndarray
) -> np.ndarray:
    """Counts of the codes inside each stripe. As in the release, interpolation is rounded to 4 decimals."""
    counts = np.zeros((len(grey), STRIPES, np.int64(bins.max()) + 1), np.int32)
    codes = np.empty(HEIGHT * WIDTH - 2 * radius * (WIDTH + 1), np.int64)  # a stripe, as one run of pixels
    for i in range(len(grey)):
        pixels = grey[i].ravel()
        for stripe in range(STRIPES):
            first = (STEP * stripe + radius) * WIDTH + radius
            centre, codes[:] = pixels[first:], 0
            for bit in range(len(corners)):
                top, left, bottom, right = corners[bit]
                a, b = pixels[first + top * WIDTH + left :], pixels[first + top * WIDTH + right :]
                c, d = pixels[first + bottom * WIDTH + left :], pixels[first + bottom * WIDTH + right :]
                (wa, wb, wc, wd), between = weights[bit], top != bottom
                for k in range(len(codes)):
                    value = wa * a[k] + wb * b[k] + wc * c[k] + wd * d[k]
                    value = np.floor(value * 1e4 + 0.5) / 1e4 if between else value
                    codes[k] |= (value >= centre[k]) << bit
            for start in range(0, len(codes), WIDTH):
                for code in codes[start : start + WIDTH - 2 * radius]:
                    counts[i, stripe, bins[code]] += 1
    return counts
