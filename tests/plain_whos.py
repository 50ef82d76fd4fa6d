"""WHOS from scikit-image and NumPy calls: the check on the fast version, and the peer it is timed against."""

import numpy as np
from skimage.color import rgb2hsv

ROWS, COLUMNS = np.mgrid[:128, :64]
WEIGHTS = 0.75 * np.maximum(0, 1 - ((ROWS - 63.5) / 64) ** 2 - ((COLUMNS - 31.5) / 32) ** 2)


def colour(image):
    """(15 stripes, 2 histograms, 64 bins), each summing to 1."""
    bins = np.minimum(8 * rgb2hsv(image)[..., :2] + 1e-9, 7).astype(int)  # a value on an edge goes up
    codes = bins @ (8, 1), (image // 64) @ (16, 4, 1)
    stripes = [slice(top, top + 16) for top in range(0, 113, 8)]
    counts = np.array([[np.bincount(c[s].ravel(), WEIGHTS[s].ravel(), 64) for c in codes] for s in stripes])
    return counts / counts.sum(axis=-1, keepdims=True)


def shares(pixels):
    """(cells, pixels): each pixel's linear share in each 8-pixel cell."""
    centres = np.arange(3.5, pixels, 8)
    return np.maximum(0, 1 - abs(np.arange(pixels) - centres[:, None]) / 8)


def hog(image):
    """(13 x 5 blocks, 16 values), each of length 1. scikit-image's own HOG does not share votes."""
    gy, gx = (2 * g[8:-8, 8:-8] for g in np.gradient(image.astype(float), axis=(0, 1)))
    strongest = (gx**2 + gy**2).argmax(axis=-1, keepdims=True)
    gy, gx = (np.take_along_axis(g, strongest, axis=-1)[..., 0] for g in (gy, gx))
    away = (np.arctan2(gy, gx) / (np.pi / 4) - np.arange(4)[:, None, None] + 2) % 4 - 2
    cells = shares(112) @ (np.hypot(gx, gy) * np.maximum(0, 1 - abs(away))) @ shares(48).T
    windows = np.lib.stride_tricks.sliding_window_view(cells, (2, 2), axis=(1, 2))
    blocks = np.moveaxis(windows, 0, -1).reshape(65, 16)
    return blocks / np.sqrt((blocks**2).sum(axis=-1, keepdims=True) + 1e-6)


def plain_whos(image):
    halves = colour(image).ravel(), hog(image).ravel()
    return np.sqrt(np.concatenate([half / (half.sum() or 1) / 2 for half in halves]))
