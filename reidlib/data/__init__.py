"""Data sets: the public benchmarks, a simulator, and users' own."""

import os
from dataclasses import replace
from pathlib import Path

from reidlib.data.benchmarks import BENCHMARKS, load_benchmark
from reidlib.data.dataset import Dataset, Split, Tracklet
from reidlib.data.own import load_own
from reidlib.errors import ReidError

__all__ = ["Dataset", "Split", "Tracklet", "load"]


def load(name: str | Path, *, strict: bool = True) -> Dataset:
    """Read a data set's table. No picture is decoded yet.

    Parameters
    ----------
    name : str or Path
        "synthetic", a benchmark in `$REIDLIB_DATA/<name>`, or a path: a folder, a CSV file, or features in a
        .npz, .mat or .h5 file. Write "./ward" for a folder that has a benchmark's name.
    strict : bool
        If False, entries that cannot be used are listed in `faults`, and not raised.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> load("synthetic").table().head(2)
           name person camera role  frames
    0  cam1/001    001      1           34
    1  cam1/002    002      1           24
    """
    if name == "synthetic":
        from reidlib.data.simulator import LESSONS, simulate

        return simulate(**LESSONS)
    if isinstance(name, str) and name in BENCHMARKS:
        return load_benchmark(name)
    if not os.path.exists(path := os.path.expanduser(name)):  # noqa: PTH110, PTH111 (pathlib raises on odd text)
        names = ", ".join(["synthetic", *BENCHMARKS])
        raise ReidError(f"unknown data set {str(name)!r}; choose from {names}, or give a path that exists")
    dataset = load_own(Path(path).absolute())
    if dataset.name in ("synthetic", *BENCHMARKS):  # reported figures go by name
        dataset = replace(dataset, name=f"{dataset.name} (own)")
    if strict and dataset.faults:
        more = f" (`reidlib data check` lists all {len(dataset.faults)} faults)" * (len(dataset.faults) > 1)
        raise ReidError(f"{name}: {dataset.faults[0]}{more}")
    return dataset
