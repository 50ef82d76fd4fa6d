"""Data sets: the public benchmarks, a simulator, and users' own."""

import os
from pathlib import Path

from reidlib.data.benchmarks import BENCHMARKS, load_benchmark
from reidlib.data.dataset import Dataset, Split, Tracklet
from reidlib.errors import ReidError

__all__ = ["Dataset", "Split", "Tracklet", "load"]


def load(name: str | Path, *, strict: bool = True) -> Dataset:
    """Load `synthetic`, a benchmark from `$REIDLIB_DATA/<name>`, or a path. No picture is read yet.

    A path is a folder, a CSV manifest, or features in a .npz or .mat file. Write "./ward" for a folder that
    has a benchmark's name. Unless `strict`, entries that cannot be used are listed in `faults`, not raised.
    """
    if name == "synthetic":
        from reidlib.data.simulator import LESSONS, simulate

        return simulate(**LESSONS)
    if isinstance(name, str) and name in BENCHMARKS:
        return load_benchmark(name)
    if not os.path.exists(path := os.path.expanduser(name)):  # noqa: PTH110, PTH111 (pathlib raises on odd text)
        names = ", ".join(["synthetic", *BENCHMARKS])
        raise ReidError(f"unknown data set {str(name)!r}; choose from {names}, or give a path that exists")
    from reidlib.data.own import load_own

    dataset = load_own(Path(path).absolute())
    if strict and dataset.faults:
        more = f" (`reidlib data check` lists all {len(dataset.faults)} faults)" * (len(dataset.faults) > 1)
        raise ReidError(f"{name}: {dataset.faults[0]}{more}")
    return dataset
