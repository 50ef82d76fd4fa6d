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
    return cached_each(lambda _: [compute()], code, [key])[0]


def cached_each(
    compute: Callable[[list[int]], Iterable[np.ndarray]],
    code: object,
    keys: Sequence[object],
    wanted: int | None = None,
) -> list[np.ndarray]:
    """As `cached`, for several arrays that are cheaper to make together. The first `wanted` are returned.

    If one of those is missing, `compute` is given the positions of all that are missing, and all are stored.
    """
    parts, wanted = code if isinstance(code, list) else [code], wanted or len(keys)
    version, own = library_version(parts), OwnCode(parts)
    names = [_name(version, key) if version and own.is_certain else "" for key in keys[:wanted]]
    entries = (store.read(name) if name else None for name in names)
    arrays = {i: entry.array for i, entry in enumerate(entries) if entry and own.matches(entry.inputs)}
    if missing := {i: name for i, name in enumerate(names) if i not in arrays}:
        if all(names) and store.is_writable():
            others = ((i, _name(version, keys[i])) for i in range(wanted, len(keys)))
            missing |= {i: name for i, name in others if not store.holds(name)}
        arrays |= zip(missing, compute(list(missing)), strict=True)
        if all(names) and (inputs := own.inputs()) is not None:
            for i, name in missing.items():
                store.write(name, store.Entry(arrays[i], inputs))
    return [
        arrays[i].copy() if i in missing else arrays[i] for i in range(wanted)
    ]  # a view would hold the rest


def _name(version: str, key: object) -> str:
    """An entry's name, or "" if the key holds something that cannot be hashed, such as a lambda."""
    try:
        return joblib.hash((version, key), "sha1")
    except (pickle.PicklingError, TypeError, AttributeError):
        return ""
