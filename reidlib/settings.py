"""Build a method or a descriptor from settings that a user typed."""

import inspect
import sys
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from types import UnionType
from typing import Any, Union, cast, get_args, get_origin, get_type_hints

import numpy as np

from reidlib.errors import ReidError, choose

KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", type(None): "none"}


def check_settings(constructor: Callable[..., Any], settings: Mapping[str, Any]) -> None:
    """Refuse names that the constructor lacks, and values that do not suit its annotations."""
    hints = get_type_hints(constructor)
    known = {name: hints.get(name) for name in inspect.signature(constructor).parameters if name != "self"}
    for name, value in settings.items():
        hint = choose("setting", name, known)
        kinds = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
        if set(kinds) <= set(KINDS) and not any(_suits(value, kind) for kind in kinds):
            raise ReidError(f"{name} must be {' or '.join(KINDS[kind] for kind in kinds)}, not {value!r}")
        if name == "random_state" and isinstance(value, Integral) and not 0 <= int(value) < 2**32:
            raise ReidError(f"random_state must lie between 0 and 2**32 - 1, not {value}")


def _suits(value: Any, kind: type) -> bool:
    if isinstance(value, bool | np.bool_):
        return kind is bool
    if kind is float:
        return isinstance(value, Real) and abs(cast(float, value)) <= sys.float_info.max
    return isinstance(value, Integral if kind is int else kind)
