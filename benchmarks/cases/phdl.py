"""PHDL at the size of iLIDS-VID: 150 people, 750 cycles, 20 iterations."""

import tracemalloc
from collections.abc import Iterator

import numpy as np
from harness import Row, cpu_time

from reidlib.methods import PHDL, Samples
from reidlib.reference import phdl as literal


def training_set(video_width: int = 2960) -> tuple[Samples, Samples]:
    """Synthetic rows of full rank, in float32 as descriptors are: a person's look, plus noise."""
    rng, people = np.random.default_rng(0), np.arange(150)
    looks = rng.normal(size=(150, 40))

    def side(items: np.ndarray, width: int) -> Samples:
        rows = looks[items] @ rng.normal(size=(40, width)) + 6 * rng.normal(size=(len(items), width))
        return Samples(rows.astype(np.float32), items, items)

    return side(people, 2960), side(np.repeat(people, 5), video_width)


def fit(data: tuple[Samples, Samples], preset: str | None = None) -> PHDL:
    """A fit that cannot stop early."""
    model = PHDL.preset(preset) if preset else PHDL()
    return model.set_params(max_iter=20, tol=0.0).fit(*data)


def time_phdl_fit() -> Iterator[Row]:
    data = training_set()
    X, Y = literal.as_columns(*fit(data).scale(*data))
    rng, w = np.random.default_rng(0), literal.Weights()
    peer = cpu_time(lambda: literal.fit(X, Y, literal.initialise(X, Y, 120, 460, rng), w, n_iter=20), 1)
    against = "literal transcription"
    yield Row("PHDL fit, 2960 dimensions, defaults", cpu_time(lambda: fit(data)), peer, against, 20)
    yield Row("The same, as published", cpu_time(lambda: fit(data, "published")), peer, against, 20)


def time_phdl_wide() -> Iterator[Row]:
    narrow, wide = training_set(), training_set(21392)
    limit, ours = 3 * cpu_time(lambda: fit(narrow)), cpu_time(lambda: fit(wide))
    yield Row("PHDL fit, 21,392 video dimensions", ours, limit, "3 fits at 2960", 1)
    tracemalloc.start()
    fit(wide)
    peak = tracemalloc.get_traced_memory()[1] + sum(side.features.nbytes for side in wide)
    tracemalloc.stop()
    yield Row("The same, peak array memory with input", peak / 1e9, 1, "limit", 1, "GB")
