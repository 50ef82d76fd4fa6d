"""Descriptors, on simulated frames that are already in memory."""

from collections.abc import Callable, Iterator

import numpy as np
from harness import Row, cpu_time
from plain_histlbp import plain_histlbp
from plain_whos import plain_whos

from reidlib.data.simulator import simulate
from reidlib.features import WHOS, Descriptor, HistLBP


def frames(size: tuple[int, int]) -> np.ndarray:
    """One batch of 32 pictures."""
    return np.concatenate([tracklet.read(size, [0]) for tracklet in simulate(n_people=16).tracklets])


def against_plain(name: str, descriptor: Descriptor, plain: Callable[[np.ndarray], np.ndarray]) -> Row:
    images = frames(descriptor.size)
    ours, peer = cpu_time(lambda: descriptor(images), 10), cpu_time(lambda: [*map(plain, images)], 10)
    each = 1000 / len(images)
    return Row(f"{name}, per image", ours * each, peer * each, "scikit-image and NumPy", 4, "ms")


def time_whos() -> Iterator[Row]:
    yield against_plain("WHOS", WHOS(), plain_whos)


def time_histlbp() -> Iterator[Row]:
    yield against_plain("histlbp", HistLBP(), plain_histlbp)
