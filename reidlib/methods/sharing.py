"""Work that several fits on the same samples have in common, done once.

A search over settings repeats most of each fit: the scaling, the Gram matrices, their eigenvectors. Inside
`with sharing():`, a `shared` function remembers its latest results. Elsewhere it simply runs.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")

_memory: ContextVar[dict[object, dict[Hashable, Any]] | None] = ContextVar("memory", default=None)


@contextmanager
def sharing(enabled: bool = True) -> Iterator[None]:
    """Share work in this thread until the block ends. Meanwhile no argument or result may be changed."""
    token = _memory.set({} if enabled else None)
    try:
        yield
    finally:
        _memory.reset(token)


def shared(kept: int = 1) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Mark a pure function, whose `kept` latest results are worth their memory."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def recall(*args: P.args, **kwargs: P.kwargs) -> R:
            if (memory := _memory.get()) is None:
                return function(*args, **kwargs)
            calls, given = memory.setdefault(function, {}), (*args, *kwargs.values())
            key = (*kwargs, *map(_key, given))
            if key not in calls and len(calls) == kept:
                del calls[next(iter(calls))]
            calls[key] = calls.pop(key, None) or (function(*args, **kwargs), given)  # keeps the ids in use
            return calls[key][0]

        return recall

    return decorate


def _key(value: Any) -> Hashable:
    """Settings and vectors go by their values. Samples and matrices go by identity."""
    if isinstance(value, np.ndarray):
        return (value.dtype, value.tobytes()) if value.ndim == 1 else id(value)
    return value
