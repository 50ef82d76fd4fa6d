"""A user's own method or descriptor, named as `module:Name`. The current folder is importable."""

import sys
import traceback
from collections.abc import Iterable
from functools import reduce
from importlib import import_module, invalidate_caches
from pathlib import Path
from threading import RLock
from typing import Any

from reidlib.cache.library_code import changed_since_start
from reidlib.errors import ReidError
from reidlib.inputs.recorder import origin
from reidlib.inputs.state import Stamp, stamp

# For each module imported here: the current folder then, and its file's stamp.
_loaded: dict[str, tuple[Path, Stamp | None]] = {}
_importing = RLock()


def is_own_name(name: str) -> bool:
    """Whether a name points into the user's code, and not into a table of built-in names."""
    return ":" in name


def label(thing: Any) -> str:
    """`module:Name` for a class or a function, or for the class of any other object."""
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{getattr(named, '__module__', type(named).__module__)}:{named.__qualname__}"


def load_named(name: str) -> Any:
    """The object that `module:Name` names. If the user's files have been edited, they are imported again."""
    module, _, attribute = name.partition(":")
    module = module.removesuffix(".py")
    if not all(part.isidentifier() for part in (*module.split("."), *attribute.split("."))):
        raise ReidError(
            f"cannot read {name!r}; write module:Name, as in mine:Method for mine.py in the current folder"
        )
    with _importing:
        found = _import(module)
    try:
        return reduce(getattr, attribute.split("."), found)
    except AttributeError as error:
        raise ReidError(f"{found.__file__ or module} has no {attribute}; check the name") from error


def _own_modules() -> dict[str, str]:
    """The file of each loaded module that is the user's, and that lies here or came through `load_named`."""
    files = {
        name: getattr(module, "__dict__", {}).get("__file__") for name, module in sys.modules.copy().items()
    }
    here = str(Path.cwd())
    return {
        name: file
        for name, file in files.items()
        if isinstance(file, str)
        and name != "__main__"
        and (name in _loaded or file.startswith(here))
        and origin(file) == "own"
    }


def _forget(names: Iterable[str]) -> None:
    for name in list(names):
        sys.modules.pop(name, None)
        _loaded.pop(name, None)


def _import(module: str) -> Any:
    here = Path.cwd()
    _forget(name for name, (folder, _) in _loaded.items() if folder != here)
    own = _own_modules()
    if any(
        _loaded[name][1] != stamp(file) if name in _loaded else changed_since_start(file)
        for name, file in own.items()
    ):
        _forget(own)  # all of them, since any may have imported the edited one
    invalidate_caches()
    others = sys.modules.keys() - {module}  # imported by hand, so a change of folder leaves them alone
    sys.path.insert(0, str(here))
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # bytecode misses an edit within a second
    try:
        return import_module(module)
    except Exception as error:  # whatever the user's module raises
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise ReidError(
                f"there is no module {module} in {here} or installed; check the name and the folder"
            ) from error
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if origin(frame.filename) == "own"
        ]
        place = f" at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
        raise ReidError(f"importing {module} failed{place} ({type(error).__name__}: {error})") from error
    finally:
        sys.dont_write_bytecode = writes
        sys.path.remove(str(here))
        sys.path += [str(here)] * (str(here) not in sys.path)  # for late imports, without hiding any package
        for name, file in _own_modules().items():
            if name not in others:
                _loaded.setdefault(name, (here, stamp(file)))
