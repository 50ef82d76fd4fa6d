"""Numba, as every compiled loop of the library uses it."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` without the GIL. The machine code is kept on disk, if there is a place to write it."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(function, cache=True, nogil=True, **options)
        except RuntimeError:  # a read-only install, and no home folder
            return numba.njit(function, nogil=True, **options)

    return decorate
