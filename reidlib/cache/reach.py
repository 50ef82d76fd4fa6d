"""Follow a descriptor's methods to the user's functions, modules and global values, as they are in memory."""

import hashlib
import sys
from collections.abc import Iterable
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from reidlib.inputs.recorder import constants, origin
from reidlib.inputs.state import digest

PLAIN = (type(None), Number, np.generic, str, bytes, range, slice, Enum, PurePath)


class Reach:
    """`values` has a hash for each name that the code uses, `files` its source, and `texts` its strings.

    A file's content does not show a value that was set from outside, as by `helper.GAIN = 2`.
    """

    def __init__(self, descriptors: Iterable[object]) -> None:
        self.values: dict[str, str] = {}
        self.files: set[str] = set()
        self.texts: set[str] = set()
        self._visited: dict[int, object] = {}  # holding each keeps its id in use
        for descriptor in descriptors:
            self._add_file(type(descriptor).__module__)
            self._describe(type(descriptor))
            self._describe(descriptor.__getstate__())

    def _name(self, name: str, value: Any) -> None:
        if name not in self.values:
            self.values[name] = ""
            self.values[name] = digest(self._describe(value))

    def _add_file(self, module: str) -> None:
        self.files.add(getattr(sys.modules.get(module), "__file__", None) or "")

    def _describe(self, value: Any) -> object:
        """Plain data that stands for a value. An object of another library's is known by its type alone."""
        if isinstance(value, PLAIN):
            self.texts.update([str(value)] if isinstance(value, str | PurePath) else [])
            return repr(value)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if id(value) in self._visited:
            return getattr(value, "__qualname__", "")
        self._visited[id(value)] = value
        match value:
            case dict() | list() | tuple():
                items = value.copy().items() if isinstance(value, dict) else value
                return [self._describe(item) for item in items]
            case set() | frozenset():
                return sorted(repr(self._describe(item)) for item in value)
            case FunctionType():
                self._function(value)
            case type():
                self._class(value)
            case property():
                return self._describe(value.fget)
            case partial():
                return self._describe((value.func, value.args, value.keywords))
            case MethodType() | staticmethod() | classmethod():
                return self._describe(value.__func__)
            case _ if _is_own(type(value).__module__) or type(value).__module__ in ("argparse", "types"):
                return self._describe((type(value), getattr(value, "__dict__", None)))
            case _ if isinstance(inner := getattr(value, "__dict__", {}).get("__wrapped__"), FunctionType):
                return self._describe(inner)  # under functools.cache or Numba
        return getattr(value, "__qualname__", type(value).__qualname__)

    def _class(self, kind: type) -> None:
        for base in kind.__mro__:
            if _is_own(base.__module__):
                self._add_file(base.__module__)
                for name, value in vars(base).copy().items():
                    if callable(value) or not name.startswith(("__", "_abc")):
                        self._name(f"{base.__module__}.{base.__qualname__}.{name}", value)

    def _function(self, function: FunctionType) -> None:
        code, scope = function.__code__, function.__globals__
        if not _is_own(module := scope.get("__name__", "")):
            self._describe(vars(function).get("__wrapped__"))  # under a library's decorator
            return
        self._add_file(module)
        literals = [code, *constants(code)]
        codes = [item for item in literals if isinstance(item, CodeType)]
        names = sorted({name for item in codes for name in item.co_names})
        body = [item.co_code for item in codes], sorted(repr(x) for x in literals if isinstance(x, PLAIN))
        enclosed = [cell.cell_contents for cell in function.__closure__ or () if "empty" not in repr(cell)]
        given = self._describe((function.__defaults__, function.__kwdefaults__, enclosed))
        self.values[f"{module}.{function.__qualname__}:{code.co_firstlineno}"] = digest((body, names, given))
        scopes = [
            scope,
            *(vars(sys.modules[name]) for name in names if name in sys.modules and _is_own(name)),
        ]
        for found in scopes:  # which grows, as `helper.other.GAIN` is followed
            for name in (name for name in names if name in found):
                if not isinstance(value := found[name], ModuleType):
                    self._name(f"{found['__name__']}.{name}", value)
                elif _is_own(value.__name__) and not any(vars(value) is known for known in scopes):
                    scopes.append(vars(value))
            if found.get("__file__"):
                self.files.add(found["__file__"])


def _is_own(module: str) -> bool:
    """Whether a module is the user's. A notebook's has no file."""
    if module.partition(".")[0] in sys.stdlib_module_names:
        return False
    return origin(getattr(sys.modules.get(module), "__file__", None) or "") == "own"
