"""histlbp from NumPy and scikit-image: the check on the fast version, and the peer it is timed against."""

from functools import cache

import numpy as np
from skimage.color import rgb2hsv, rgb2ycbcr

K = np.arange(16)
CENTRES = [K / 16 + 1e-5] * 6 + [(16 + 13.75 * K) / 255, (16 + 14.0625 * K) / 255]


def colour(stripe):
    planes = np.dstack([stripe / 255, rgb2hsv(stripe), rgb2ycbcr(stripe)[..., :2] / 255]).reshape(-1, 8).T
    nearest = (np.searchsorted((c[1:] + c[:-1]) / 2, p) for p, c in zip(planes, CENTRES, strict=True))
    return np.concatenate([np.bincount(bins, minlength=16) for bins in nearest])


@cache
def uniform(points):
    """The codes whose ones make a single run round the circle."""
    runs = ["1" * n + "0" * (points - n) for n in range(points + 1)]
    return sorted({int(run[i:] + run[:i], 2) for run in runs for i in range(points)})


def patterns(grey, points, r):
    def at(y, x):
        return grey[r + y : 22 - r + y, r + x : 48 - r + x]

    codes = 0
    for bit in range(points):
        place = r * np.exp(-2j * np.pi * bit / points)
        if bit % (points // 4):
            (y, v), (x, u) = divmod(place.imag, 1), divmod(place.real, 1)
            y, x, w = int(y), int(x), np.round([(1 - u) * (1 - v), u * (1 - v), (1 - u) * v], 6)
            value = w[0] * at(y, x) + w[1] * at(y, x + 1) + w[2] * at(y + 1, x)
            value = np.round(value + (1 - w.sum()) * at(y + 1, x + 1), 4)
        else:
            value = at(round(place.imag), round(place.real))
        codes = codes + (value >= at(0, 0)) * 2**bit
    counts = np.bincount(codes.ravel(), minlength=2**points)[uniform(points)]
    return np.append(counts, codes.size - counts.sum()) / codes.size


def plain_histlbp(image):
    grey = sum(w / 255 * image[..., c] for c, w in enumerate([0.298936, 0.587043, 0.114021]))
    stripes = [slice(top, top + 22) for top in range(0, 106, 21)]
    colours = np.concatenate([colour(image[s]) for s in stripes])
    texture = np.concatenate([patterns(grey[s], 8 * r, r) for s in stripes for r in (1, 2)])
    return np.concatenate([part / np.linalg.norm(part) for part in (colours, texture)])
