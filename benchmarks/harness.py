"""What a case needs: a clock, the yardstick, and a row of the table."""

import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

YARDSTICK_THEN = 2.04  # seconds, on the machine and the day that the peers were timed


class Row(NamedTuple):
    """Our cost beside a peer's or a limit. The target is met if `peer / ours` is at least `target`."""

    work: str
    ours: float
    peer: float
    against: str
    target: float
    unit: str = "s"


def cpu_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of several runs, which leaves out compilation unless there is only one."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


@cache
def yardstick() -> float:
    """The CPU time of `argsort` along the rows of a random 3368 x 15,913 float32 matrix."""
    matrix = np.random.default_rng(0).random((3368, 15913), dtype=np.float32)
    return cpu_time(lambda: np.argsort(matrix, axis=1))


def scaled(seconds: float) -> float:
    """A peer's recorded time, as it would be on this machine."""
    return seconds * yardstick() / YARDSTICK_THEN
