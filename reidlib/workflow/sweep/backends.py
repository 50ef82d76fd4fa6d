"""Where a sweep's points run. Each back end yields (key, outcome) as points finish, and stops when closed."""

import logging
import sys
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from typing import Any

import joblib

from reidlib.errors import ReidError
from reidlib.inputs.log import Inputs, changes, other_copy
from reidlib.workflow.client import Kernels
from reidlib.workflow.sweep.point import Outcome, Point, library, run_point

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


def changes_on_cluster(runs: Sequence[Inputs], address: str) -> list[str]:
    """As `changes`, where the points ran. Workers may each have a copy, so one that is unchanged will do."""
    with connect(address) as client:
        try:
            check_workers(client)
            client.wait_for_workers(1)
            answers = zip(*client.run(changes, runs).values(), strict=True)
        except (CancelledError, OSError) as error:
            raise lost(address) from error
    return [min(reasons) or differs(run) for run, reasons in zip(runs, answers, strict=True)]


def differs(run: Inputs) -> str:
    """Why a worker's result would not be that of the files on this machine, or ""."""
    name = other_copy(run)
    return name and f"the worker's {name} differs from yours; keep one copy in place on every machine"


def lost(address: str) -> ReidError:
    return ReidError(f"lost the scheduler at {address}; repeat the command to resume")


def run_on_cluster(points: Mapping[str, Point], address: str) -> Outcomes:
    """Run a one-core kernel for each thread of each worker. Dask reruns the points of a lost worker."""
    with connect(address) as client:
        from distributed import as_completed

        try:
            check_workers(client)
            keys = dict(zip(client.map(run_point, list(points.values()), pure=False), points, strict=True))
            for future in as_completed(keys, loop=client.loop):
                found = outcome(future)
                yield keys.pop(future), Outcome({}, why) if (why := differs(found.inputs)) else found
                future.release()
        except (CancelledError, OSError) as error:
            raise lost(address) from error
