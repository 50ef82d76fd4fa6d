"""The one exception for mistakes that a user can put right."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class ReidError(ValueError):
    """Bad input or settings. The message is one line that names the cause and the cure."""


def choose(kind: str, name: str, table: Mapping[str, T]) -> T:
    """Return `table[name]`, or say which names there are."""
    if name not in table:
        raise ReidError(f"unknown {kind} {name!r}; choose from {', '.join(table)}")
    return table[name]
