"""The checks that a method makes before memory runs out or the arithmetic overflows."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from reidlib import memory
from reidlib.errors import ReidError
from reidlib.methods.samples import Samples
from reidlib.methods.sharing import shared

FEWER = "keep fewer samples a person, or fewer people"
NEGLIGIBLE = 2**24  # bytes
MAX_SIZE = 1e50  # fourth powers of the features must stay within float64


class NoRoom(ReidError):
    """Too little memory. It is no fault of a setting, so a search over settings must not pass over it."""


@dataclass
class Budget:
    """In bytes: what one fit needs for copies of its rows, and for the matrices that it has asked for."""

    rows: int = 0
    matrices: int = 0
    granted: int = 0  # its share of the memory; 0 while it needs little, or waits
    free: int = 0  # the most that it has seen available, which is from before it took any


_budgets: dict[int, Budget] = {}  # by thread
_changed = threading.Condition()


@contextmanager
def budget(numbers: int = 0) -> Iterator[None]:
    """Count this many float64 `numbers` towards each `require_room` in the block, on this thread."""
    thread = threading.get_ident()
    with _changed:
        outermost = thread not in _budgets
        own = _budgets.setdefault(thread, Budget())
    try:
        own.rows = max(own.rows, 8 * numbers)
        _reserve(own, "the features", FEWER)
        yield
    finally:
        if outermost:
            with _changed:
                del _budgets[thread]
                _changed.notify_all()


def require_room(rows: int, columns: int, cure: str = FEWER, copies: float = 4) -> None:
    """Refuse unless there is memory for `copies` float64 matrices of this shape, beside the fit's rows.

    If there would be, but for fits on other threads, wait for those to end.
    """
    with budget():
        own = _budgets[threading.get_ident()]
        own.matrices = max(own.matrices, int(8 * copies * int(rows) * int(columns)))
        _reserve(own, f"matrices of {rows:,} by {columns:,}", cure)


def _reserve(own: Budget, what: str, cure: str) -> None:
    if (need := own.rows + own.matrices) <= max(own.granted, NEGLIGIBLE):
        return
    with _changed:
        own.granted = 0  # so two fits that both want more never wait for each other
        _changed.notify_all()
        while True:
            own.free = max(own.free, memory.available())
            others = sum(other.granted for other in _budgets.values())
            if need + others <= own.free:
                own.granted = need
                return
            if not others:
                raise NoRoom(
                    f"this needs about {memory.size_text(need)} of memory for {what}, and "
                    f"{memory.size_text(own.free)} is available; {cure}"
                )
            _changed.wait()


@shared(kept=4)
def require_usable(name: str, side: Samples) -> None:
    """Refuse NaN, infinity, and a scale at which every distance would come out the same."""
    sizes = np.concatenate([np.maximum(X.max(axis=1), -X.min(axis=1).astype(float)) for X in side.batches()])
    if not (finite := np.isfinite(sizes)).all():
        raise ReidError(f"row {finite.argmin()} of the {name} features holds NaN or infinity; fix or drop it")
    size = float(sizes.max())
    if size and not 1 / MAX_SIZE <= size <= MAX_SIZE:
        raise ReidError(
            f"the largest {name} feature has size {size:.0e}, outside {1 / MAX_SIZE:.0e} to {MAX_SIZE:.0e}; "
            "rescale the features"
        )
