"""Arrays on disk, found by a hash of everything that went into them."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from reidlib.files import atomic, cache_root


def cached(compute: Callable[[], np.ndarray], code: object, *key: object) -> np.ndarray:
    """Return `compute()`, from the cache if `key` and the source that defines `code` are unchanged.

    `key` must hold every input, as values whose `repr` is complete. Code with no source file, such as a class
    defined in a notebook, is never cached.
    """
    if (source := _source_digest(code.__module__)) is None:
        return compute()
    name = hashlib.sha256(repr((source, key)).encode()).hexdigest()
    path = cache_root() / name[:2] / f"{name}.npy"
    try:
        return np.load(path)
    except (OSError, ValueError, EOFError):  # absent, or cut short by a full disk or a power cut
        array = compute()
    with atomic(path) as scratch:
        np.save(scratch, array)
    return array


@cache
def _source_digest(module: str) -> str | None:
    """Hash a module, and the code that brings pictures to it."""
    if (file := getattr(sys.modules[module], "__file__", None)) is None:
        return None
    here = Path(__file__).parent
    files = [Path(file), here / "base.py", here / "extract.py", here.parent / "data" / "images.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
