"""Descriptors, on simulated frames that are already in memory."""

from collections.abc import Callable, Iterator

import numpy as np
from harness import Row, cpu_time, scaled
from plain_histlbp import plain_histlbp
from plain_whos import plain_whos

from reidlib.data.simulator import simulate
from reidlib.features import GOG, LOMO, WHOS, Descriptor, HistLBP


def frames(size: tuple[int, int]) -> np.ndarray:
    """One batch of 32 pictures."""
    return np.concatenate([tracklet.read(size, [0]) for tracklet in simulate(n_people=16).tracklets])


def against_plain(name: str, descriptor: Descriptor, plain: Callable[[np.ndarray], np.ndarray]) -> Row:
    images = frames(descriptor.size)
    ours, peer = cpu_time(lambda: descriptor(images), 10), cpu_time(lambda: [*map(plain, images)], 10)
    each = 1000 / len(images)
    return Row(f"{name}, per image", ours * each, peer * each, "scikit-image and NumPy", 4, "ms")


def against_release(name: str, descriptor: Descriptor, seconds: float, target: float) -> Row:
    images = frames(descriptor.size)
    ours = cpu_time(lambda: descriptor(images), 5) / len(images)
    against = "authors' code under Octave, scaled"
    return Row(f"{name}, per image", 1000 * ours, 1000 * scaled(seconds), against, target, "ms")


def time_whos() -> Iterator[Row]:
    yield against_plain("WHOS", WHOS(), plain_whos)


def time_histlbp() -> Iterator[Row]:
    yield against_plain("histlbp", HistLBP(), plain_histlbp)


def time_lomo() -> Iterator[Row]:
    yield against_release("LOMO with Retinex", LOMO(), 0.040, 30)


def time_gog() -> Iterator[Row]:
    yield against_release("GOG in four colour spaces", GOG(), 1.23, 20)
