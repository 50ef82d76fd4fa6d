"""Scoring."""

from collections.abc import Iterator

import numpy as np
from harness import Row, cpu_time, scaled

from reidlib.evaluation import score_ranking


def time_ranking() -> Iterator[Row]:
    """The size of Market-1501: 750 people in 6 cameras."""
    rng, shape = np.random.default_rng(0), (3368, 15913)
    distances = rng.random(shape, dtype=np.float32)
    labels = [rng.integers(count, size=n) for count in (750, 6) for n in shape]
    ours = cpu_time(lambda: score_ranking(distances, *labels))
    yield Row("CMC and mAP, 3368 x 15,913", ours, scaled(3.27), "torchreid's Cython evaluator, scaled", 10)
