"""Arrays on disk, found by a hash of everything that went into them."""

import hashlib
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

import joblib
import numpy as np

from reidlib.errors import ReidError
from reidlib.files import atomic, cache_root

HERE = Path(__file__).parent
PIPELINE = (HERE / "features" / "extract.py", HERE / "data" / "images.py")  # brings pictures to a descriptor
STARTED = time.time()


def cached(compute: Callable[[], np.ndarray], code: object, *key: object) -> np.ndarray:
    """Return `compute()`, from the cache if `key` (every input) and the source of `code` are unchanged.

    `code` is a function, an instance or a list of them. It is not cached if it has no source file (a class in
    a notebook), or if the file was edited after this process started, since either version may be running.
    """
    return cached_among(lambda _: [compute()], code, [key])


def cached_among(
    compute: Callable[[list[int]], Iterable[np.ndarray]], code: object, keys: Sequence[object]
) -> np.ndarray:
    """As `cached`, for the first of several arrays that are cheaper to make together.

    If the first is missing, `compute` is given the positions of all that are missing, and all are stored.
    """
    if not (sources := _sources(code)):
        return next(iter(compute([0])))
    version = [_digest(path) for path in sources]

    def place(key: object) -> Path:
        name = joblib.hash((version, key), "sha1")
        return cache_root() / name[:2] / f"{name}.npz"

    try:
        with place(keys[0]).open("rb") as file:
            return np.load(file)["array"]
    except Exception:  # absent or damaged: the archive has a checksum, and its readers raise many kinds
        pass
    missing = {i: path for i, path in enumerate(map(place, keys)) if i == 0 or not path.exists()}
    arrays = list(compute(list(missing)))
    for path, array in zip(missing.values(), arrays, strict=True):
        _store(path, array)
    return arrays[0].copy()  # a view would keep the others in memory


def _store(path: Path, array: np.ndarray) -> None:
    try:
        with atomic(path) as scratch:
            np.savez(scratch, array=array)
    except OSError as error:
        raise unwritable(error) from error


def unwritable(error: OSError) -> ReidError:
    """The error for a cache that is full or read-only."""
    return ReidError(f"cannot write to the cache ({error}); set REIDLIB_CACHE to another folder")


def _sources(code: object) -> list[Path]:
    """The files that define `code` and its base classes, or none if they may differ from what runs."""
    parts = code if isinstance(code, list) else [code]
    modules = dict.fromkeys(owner.__module__ for part in parts for owner in (part, *type(part).__mro__))
    files = [getattr(sys.modules.get(name), "__file__", "") for name in modules if name != "builtins"]
    paths = [*(Path(file or "") for file in files), *PIPELINE]
    trusted = all(path.is_file() and not STARTED < path.stat().st_mtime < time.time() for path in paths)
    return paths if trusted else []


@cache
def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
