"""Where a sweep's points run. Each back end yields (key, outcome) as points finish, and stops when closed."""

import logging
import sys
from collections.abc import Generator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from typing import Any

import joblib

from reidlib.errors import ReidError
from reidlib.workflow.kernel import Kernels
from reidlib.workflow.point import Outcome, Point, library, run_point

Outcomes = Generator[tuple[str, Outcome], None, None]


def outcome(future: Any) -> Outcome:
    """A future's result. Whatever went wrong around one point is that point's failure alone."""
    if error := future.exception():
        return Outcome({}, " ".join(f"{type(error).__name__}: {error}".split()))
    return future.result()


def run_here(points: Mapping[str, Point], jobs: int) -> Outcomes:
    """Run `jobs` kernels at a time, each on its share of the cores. A thread only waits for its kernel."""
    cores, kernels = max(1, joblib.cpu_count() // min(jobs, len(points))), Kernels()
    with ThreadPoolExecutor(jobs) as pool:
        try:
            keys = {pool.submit(run_point, point, cores, kernels): key for key, point in points.items()}
            for future in as_completed(keys):
                yield keys.pop(future), outcome(future)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            kernels.stop()


def connect(address: str) -> Any:
    """A Dask client."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ReidError("--scheduler needs Dask; run `pip install '.[cluster]'` in the checkout") from error
    for name in ("distributed", "distributed.client"):  # they log tracebacks for errors that we report
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        cure = "start `dask scheduler` and give the address that it prints"
        raise ReidError(f"cannot reach a Dask scheduler at {address} ({error}); {cure}") from error


def check_workers(client: Any) -> None:
    """Refuse a cluster with another reidlib. A worker that joins later is checked at each point."""
    ours, workers = library(), client.run(library, on_error="return")
    for worker, theirs in workers.items():
        if theirs != ours:
            found = f"reidlib {theirs}" if isinstance(theirs, str) else f"no usable reidlib ({theirs})"
            raise ReidError(f"the worker {worker} has {found}, not {ours}; install this one there")
    if not workers:
        print("The scheduler has no worker yet; waiting for `dask worker`.", file=sys.stderr)


def run_on_cluster(points: Mapping[str, Point], address: str) -> Outcomes:
    """Run a one-core kernel for each thread of each worker. Dask reruns the points of a lost worker."""
    with connect(address) as client:
        from distributed import as_completed

        try:
            check_workers(client)
            keys = dict(zip(client.map(run_point, list(points.values()), pure=False), points, strict=True))
            for future in as_completed(keys, loop=client.loop):
                yield keys.pop(future), outcome(future)
                future.release()
        except (CancelledError, OSError) as error:
            raise ReidError(f"lost the scheduler at {address}; repeat the command to resume") from error
