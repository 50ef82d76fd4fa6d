"""Arrays on disk, found by a hash of everything that went into them."""

import hashlib
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import joblib
import numpy as np

from reidlib.errors import ReidError
from reidlib.files import atomic, cache_root

HERE = Path(__file__).parent
PIPELINE = (HERE / "extract.py", HERE.parent / "data" / "images.py")  # brings pictures to a descriptor
STARTED = time.time()


def cached(compute: Callable[[], np.ndarray], code: object, *key: object) -> np.ndarray:
    """Return `compute()`, from the cache if `key` (every input) and the source of `code` are unchanged.

    `code` is a function or an instance. It is not cached if it has no source file (a class in a notebook), or
    if the file was edited after this process started, since either version may be the one that runs.
    """
    if not (sources := _sources(code)):
        return compute()
    name = joblib.hash(([_digest(path) for path in sources], key), "sha1")
    path = cache_root() / name[:2] / f"{name}.npz"
    try:
        with path.open("rb") as file:
            return np.load(file)["array"]
    except Exception:  # absent or damaged: the archive has a checksum, and its readers raise many kinds
        pass
    array = compute()
    try:
        with atomic(path) as scratch:
            np.savez(scratch, array=array)
    except OSError as error:
        raise ReidError(
            f"cannot write to the cache ({error}); set REIDLIB_CACHE to another folder"
        ) from error
    return array


def _sources(code: object) -> list[Path]:
    """The files that define `code` and its base classes, or none if they may differ from what runs."""
    modules = dict.fromkeys(owner.__module__ for owner in (code, *type(code).__mro__))
    files = [getattr(sys.modules.get(name), "__file__", "") for name in modules if name != "builtins"]
    paths = [*(Path(file or "") for file in files), *PIPELINE]
    trusted = all(path.is_file() and not STARTED < path.stat().st_mtime < time.time() for path in paths)
    return paths if trusted else []


@cache
def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
