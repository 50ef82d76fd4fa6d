"""Arrays on disk, found by a hash of everything that went into them."""

import pickle
from collections.abc import Callable, Iterable, Sequence

import joblib
import numpy as np

from reidlib.cache import store
from reidlib.cache.library_code import library_version
from reidlib.cache.own_code import OwnCode


def cached(compute: Callable[[], np.ndarray], code: object, *key: object) -> np.ndarray:
    """Return `compute()`, from the cache if `key` (every argument) and all behind `code` are unchanged.

    `code` is a function, an instance or a list of them. Where that is in doubt, nothing is read or stored.
    """
    return cached_among(lambda _: [compute()], code, [key])


def cached_among(
    compute: Callable[[list[int]], Iterable[np.ndarray]], code: object, keys: Sequence[object]
) -> np.ndarray:
    """As `cached`, for the first of several arrays that are cheaper to make together.

    If the first is missing, `compute` is given the positions of all that are missing, and all are stored.
    """
    parts = code if isinstance(code, list) else [code]
    version, own = library_version(parts), OwnCode(parts)
    first = version and own.is_certain and _name(version, keys[0])
    if not first:
        return next(iter(compute([0])))
    if (entry := store.read(first)) and own.matches(entry.inputs):
        return entry.array
    missing = {0: first}
    if store.is_writable():
        others = ((i, _name(version, key)) for i, key in enumerate(keys) if i)
        missing |= {i: name for i, name in others if not store.holds(name)}
    arrays = list(compute(list(missing)))
    if (inputs := own.inputs()) is not None:
        for name, array in zip(missing.values(), arrays, strict=True):
            store.write(name, store.Entry(array, inputs))
    return arrays[0].copy()  # a view would keep the others in memory


def _name(version: str, key: object) -> str:
    """An entry's name, or "" if the key holds something that cannot be hashed, such as a lambda."""
    try:
        return joblib.hash((version, key), "sha1")
    except (pickle.PicklingError, TypeError, AttributeError):
        return ""
