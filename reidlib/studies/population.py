"""Many simulated people, described by a few frames each."""

from collections.abc import Sequence

import numpy as np

from reidlib.data.simulator import DRIFT_FRAMES, simulated_tracklet
from reidlib.features import WHOS
from reidlib.parallel import parallel_map


def population(
    people: int, frames: Sequence[int], seed: int = 0, gap: float = 1.0, drift: float = 0.0
) -> list[np.ndarray]:
    """For each camera, WHOS as (people, frames, features). `frames` says how many each camera gives.

    They are evenly spaced over one period of the drift, so that none is special.
    """
    whos = WHOS()

    def describe(person: int) -> list[np.ndarray]:
        tracklets = (simulated_tracklet(seed, person, c, DRIFT_FRAMES, gap, drift) for c in (1, 2))
        places = ([(person + i * DRIFT_FRAMES // n) % DRIFT_FRAMES for i in range(n)] for n in frames)
        return [whos(tracklet.read(whos.size, own)) for tracklet, own in zip(tracklets, places, strict=True)]

    return [
        np.array(rows)
        for rows in zip(*parallel_map(describe, range(1, people + 1), "simulating"), strict=True)
    ]
