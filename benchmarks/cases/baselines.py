"""XQDA against its release, and every baseline on one split of the size of iLIDS-VID."""

from collections.abc import Iterator

import numpy as np
from harness import Row, cpu_time, scaled

from reidlib.methods import XQDA, Samples, make_method

ROWS_PER_VIDEO = {"cycles": 5, "frames": 70}


def people(count: int, rows: int, width: int, seed: int = 0) -> tuple[Samples, Samples]:
    """An image and `rows` video rows for each person, in float32: a look of 40 numbers, plus noise."""
    rng, basis = np.random.default_rng(seed), np.random.default_rng(width).normal(size=(40, width))
    looks = (rng.normal(size=(count, 40)) @ basis).astype(np.float32)

    def side(items: np.ndarray) -> Samples:
        return Samples(looks[items] + 6 * rng.standard_normal((len(items), width), np.float32), items, items)

    return side(np.arange(count)), side(np.arange(count).repeat(rows))


def time_xqda() -> Iterator[Row]:
    data = people(316, 1, 26960)
    ours = cpu_time(lambda: XQDA().fit(*data))
    yield Row("XQDA fit, 632 x 26,960", ours, scaled(2.53), "authors' code under Octave, scaled", 5)


def one_split(name: str) -> Row:
    model = make_method(name)
    train, test = (people(150, ROWS_PER_VIDEO[model.video_rows], 2960, seed) for seed in (0, 1))
    ours = cpu_time(lambda: model.fit(*train).distances(*test))
    return Row(f"{type(model).__name__}, fit and distances, 150 people", ours, 30, "limit", 1)


def time_baseline_split() -> Iterator[Row]:
    return map(one_split, ("kissme", "rdc", "isr", "xqda", "psdml", "lerm"))
