"""LOMO: local maximal occurrence (Liao et al., CVPR 2015).

The authors released their Retinex only as a binary, so ours differs from it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from reidlib.features.base import Descriptor
from reidlib.jit import compiled

SPREAD = 2.0  # Retinex stretches this many standard deviations on each side of the mean to 0..255
COLOUR = 20480  # the width of the colour part
LOG_1P = np.log1p(np.arange(256))

kernel = compiled(error_model="numpy")


@dataclass(frozen=True)
class LOMO(Descriptor):
    """26,960 numbers in three parts of length 1: HSV colours, then SILTP textures at radii 3 and 5.

    Codes are counted in 10 x 10 windows at three scales, and each of the 40 rows of windows keeps a code's
    largest count, so that it matters little which way the person faces.

    Parameters
    ----------
    retinex : bool
        Even out the lighting before colours are counted, in two ways whose results are averaged.
    """

    retinex: bool = True

    size = (128, 48)
    blocks = (26960,)  # one block: scaling the centred parts apart would give texture too much weight

    def _describe(self, images: np.ndarray) -> np.ndarray:
        rows = np.empty((len(images), sum(self.blocks)), np.float32)
        for image, row in zip(images, rows, strict=True):
            rgb = np.ascontiguousarray(np.moveaxis(image, 2, 0))
            versions = (retinex_channels(rgb), retinex_value(rgb)) if self.retinex else (rgb,)
            colours = np.sum([_colours(_hsv_bins(version)) for version in versions], axis=0)
            row[:COLOUR] = colours / np.sqrt(np.square(colours).sum())
            _textures(row[COLOUR:], _grey(rgb))
        return rows


def retinex_channels(rgb: np.ndarray) -> np.ndarray:
    """Retinex on each of the 8-bit planes (3, h, w). It removes a colour cast, and greys a plain garment."""
    return _retinex(rgb)


def retinex_value(rgb: np.ndarray) -> np.ndarray:
    """Retinex on each pixel's largest channel, with its colour restored. It keeps garments, and casts."""
    return _restore_colour(rgb.reshape(3, -1), _retinex(rgb.max(axis=0)).ravel()).reshape(rgb.shape)


def _retinex(planes: np.ndarray) -> np.ndarray:
    """The mean log ratio of each value to two Gaussian surrounds (Jobson et al., 1997), in 8 bits."""
    values = planes + 1.0
    return _stretch(np.log(values**2 / (_blur(values, 5) * _blur(values, 20))).ravel()).reshape(planes.shape)


@compiled(fastmath=True)
def _stretch(logs: np.ndarray) -> np.ndarray:
    total = squares = 0.0
    for i in range(len(logs)):
        total += logs[i]
        squares += logs[i] * logs[i]
    mean, levels = total / len(logs), np.empty(len(logs), np.uint8)
    gain = 127.5 / (SPREAD * np.sqrt(max(squares / len(logs) - mean * mean, 4e-4)))  # flat stays flat
    for i in range(len(logs)):
        levels[i] = np.int32(min(max(128.5 + gain * (logs[i] - mean), 0.0), 255.0))
    return levels


def _blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    down, across = _waves(plane.shape[-2], sigma), _waves(plane.shape[-1], sigma)
    return down.T @ (down @ plane @ across.T) @ across


@cache
def _waves(n: int, sigma: float) -> np.ndarray:
    """W, where W'W blurs n values with mirrored ends: the few cosines that survive it."""
    frequencies = np.arange(0, 4.5 / sigma, np.pi / n)[:, None]
    W = np.cos(frequencies * (np.arange(n) + 0.5)) * np.exp(-((sigma * frequencies) ** 2) / 4)
    return W * np.sqrt(np.where(frequencies > 0, 2, 1) / n)


@kernel
def _restore_colour(rgb: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Pixels of the new values. Each channel's ratio to the largest is squared, which deepens colours."""
    out, one = np.empty_like(rgb), np.float32(1)
    for c in range(3):
        for i in range(len(levels)):
            ratio = (rgb[c, i] + one) / (max(rgb[0, i], rgb[1, i], rgb[2, i]) + one)
            out[c, i] = np.int32(levels[i] * ratio * ratio + one / np.float32(2))
    return out


@kernel
def _hsv_bins(rgb: np.ndarray) -> np.ndarray:
    """Hue, saturation and value, each in 8 bins. Edges are exact: float32 holds these whole numbers."""
    bins = np.empty(rgb.shape, np.int32)
    flat, out, f = rgb.reshape(3, -1), bins.reshape(3, -1), np.float32
    for i in range(flat.shape[1]):
        r, g, b = f(flat[0, i]), f(flat[1, i]), f(flat[2, i])
        top = max(r, g, b)
        chroma = top - min(r, g, b)
        turn = g - b if top == r else (b - r + f(2) * chroma if top == g else r - g + f(4) * chroma)
        turn = turn + f(6) * chroma if turn < 0 else turn
        out[0, i] = np.int32(f(4) * turn / max(f(3) * chroma, f(1)))
        out[1, i] = np.int32(min(f(8) * chroma / max(top, f(1)), f(7)))
        out[2, i] = np.int32(min(f(8) * top / f(255), f(7)))
    return bins


@kernel
def _grey(rgb: np.ndarray) -> np.ndarray:
    r, g, b = rgb[0], rgb[1], rgb[2]
    return ((298936 * r + 587043 * g + 114021 * b + 500000) / 1e6).astype(np.int32)


@kernel
def _colours(bins: np.ndarray) -> np.ndarray:
    counts, row = np.zeros((40, 512), np.uint8), np.empty(COLOUR, np.float32)
    h, s, v, at = bins[0], bins[1], bins[2], 0
    for _ in range(3):
        _pool(counts[at:], (h + 8 * s + 64 * v).astype(np.uint16))
        at += len(h) // 5 - 1
        h, s, v = _halve(h, 2), _halve(s, 2), _halve(v, 2)
    _unit_logs(row, counts.ravel())
    return row


@kernel
def _textures(rows: np.ndarray, grey: np.ndarray) -> None:
    near, far, at = np.zeros((40, 81), np.uint8), np.zeros((40, 81), np.uint8), 0
    for _ in range(3):
        _pool(near[at:], _siltp(grey, 3))
        _pool(far[at:], _siltp(grey, 5))
        at += len(grey) // 5 - 1
        grey = _halve(grey, 0)  # SILTP compares ratios, so sums serve as means
    _unit_logs(rows[: near.size], near.ravel())
    _unit_logs(rows[near.size :], far.ravel())


@kernel
def _halve(plane: np.ndarray, shift: int) -> np.ndarray:
    """The sums of 2 x 2 squares, shifted right."""
    half = np.empty((plane.shape[0] // 2, plane.shape[1] // 2), np.int32)
    for y in range(half.shape[0]):
        a, b = plane[2 * y], plane[2 * y + 1]
        for x in range(half.shape[1]):
            half[y, x] = (a[2 * x] + a[2 * x + 1] + b[2 * x] + b[2 * x + 1]) >> shift
    return half


@kernel
def _siltp(grey: np.ndarray, radius: int) -> np.ndarray:
    """Four digits in base 3: is the pixel to the right, above, left, below 30% darker (1) or lighter (2)?"""
    height, width = grey.shape
    codes, wide = np.empty(grey.shape, np.uint16), np.empty(width + 2 * radius, np.int32)
    right = wide[2 * radius :]
    for y in range(height):
        up, down = max(y - radius, 0), min(y + radius, height - 1)
        for x in range(len(wide)):
            wide[x] = grey[y, min(max(x - radius, 0), width - 1)]
        for x in range(width):
            c = grey[y, x]
            codes[y, x] = (
                _digit(right[x], c)
                + 3 * _digit(grey[up, x], c)
                + 9 * _digit(wide[x], c)
                + 27 * _digit(grey[down, x], c)
            )
    return codes


@kernel
def _digit(neighbour: int, centre: int) -> int:
    scaled = np.int32(10 * neighbour)
    return 1 if scaled < np.int32(7 * centre) else 2 if scaled > np.int32(13 * centre) else 0


@kernel
def _pool(peaks: np.ndarray, codes: np.ndarray) -> None:
    """Each code's largest count in each row of windows. A window is 2 x 2 cells of 5 x 5 pixels."""
    rows, columns, n = codes.shape[0] // 5, codes.shape[1] // 5, peaks.shape[1]
    cells = np.zeros((rows, columns, n), np.uint8)
    for y in range(5 * rows):
        for dx in range(5):
            for j in range(columns):
                cells[y // 5, j, codes[y, 5 * j + dx]] += 1
    for i in range(rows - 1):
        for j in range(columns - 1):
            for k in range(n):
                count = cells[i, j, k] + cells[i, j + 1, k] + cells[i + 1, j, k] + cells[i + 1, j + 1, k]
                peaks[i, k] = max(peaks[i, k], np.uint8(count))


@kernel
def _unit_logs(out: np.ndarray, counts: np.ndarray) -> None:
    """log(1 + count), scaled to length 1."""
    total = 0.0
    for i in range(len(counts)):
        total += LOG_1P[counts[i]] ** 2
    table = (LOG_1P / np.sqrt(total)).astype(np.float32)
    for i in range(len(counts)):
        out[i] = table[counts[i]]
