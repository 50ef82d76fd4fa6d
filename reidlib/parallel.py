"""Parallel maps on threads. NumPy, OpenCV, Pillow and the Numba kernels all release the GIL."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")

MANY, QUICK = 100, 0.002  # jobs, and the seconds that each takes


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Show a bar on a terminal once the work has taken a second; stay silent elsewhere."""
    return tqdm(items, desc=label, total=total, delay=1, leave=False, disable=None, file=sys.stderr)


def parallel_map(function: Callable[[T], R], items: Iterable[T], label: str) -> list[R]:
    """Apply `function` to each item on all cores (`$LOKY_MAX_CPU_COUNT` lowers their number).

    BLAS runs on one thread meanwhile, so the results are the same on any number of cores.
    """
    jobs = list(items)
    with threadpool_limits(1):
        return list(progress(_results(function, jobs), label, len(jobs)))


def _results(function: Callable[[T], R], jobs: list[T]) -> Iterator[R]:
    """Many quick jobs, such as reads from the cache, stay on this thread. More would fight for the GIL."""
    done, start = 0, time.perf_counter()
    while len(jobs) >= MANY and done < len(jobs) and time.perf_counter() - start < QUICK * (done + 10):
        yield function(jobs[done])
        done += 1
    yield from Parallel(n_jobs=-1, backend="threading", return_as="generator")(
        map(delayed(function), jobs[done:])
    )
