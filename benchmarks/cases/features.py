"""Descriptors, on simulated frames that are already in memory."""

from collections.abc import Iterator

import numpy as np
from harness import Row, cpu_time
from plain_whos import plain_whos

from reidlib.data.simulator import simulate
from reidlib.features import WHOS


def frames(size: tuple[int, int]) -> np.ndarray:
    """One batch of 32 pictures."""
    return np.concatenate([tracklet.read(size, [0]) for tracklet in simulate(n_people=16).tracklets])


def time_whos() -> Iterator[Row]:
    images = frames(WHOS.size)
    ours, peer = cpu_time(lambda: WHOS()(images), 10), cpu_time(lambda: [*map(plain_whos, images)], 10)
    each = 1000 / len(images)
    yield Row("WHOS, per image", ours * each, peer * each, "scikit-image and NumPy", 4, "ms")
