"""Parallel maps on threads. NumPy, OpenCV, Pillow and the Numba kernels all release the GIL."""

import sys
from collections.abc import Callable, Iterable
from typing import TypeVar

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Show a bar on a terminal once the work has taken a second; stay silent elsewhere."""
    return tqdm(items, desc=label, total=total, delay=1, leave=False, disable=None, file=sys.stderr)


def parallel_map(function: Callable[[T], R], items: Iterable[T], label: str) -> list[R]:
    """Apply `function` to each item on all cores (`$LOKY_MAX_CPU_COUNT` lowers their number).

    BLAS runs on one thread meanwhile, so the results are the same on any number of cores.
    """
    jobs = [delayed(function)(item) for item in items]
    with threadpool_limits(1):
        done = Parallel(n_jobs=-1, backend="threading", return_as="generator")(jobs)
        return list(progress(done, label, len(jobs)))
