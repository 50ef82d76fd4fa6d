"""What a user's own descriptor depends on: modules, the files that it reads, and the values that it uses."""

import json
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from reidlib.cache.library_code import changed_since_start, installed
from reidlib.cache.reach import Reach
from reidlib.inputs.recorder import Recorder, named_in, origin
from reidlib.inputs.state import Input, digest, files_under, named, state

BUILT_IN = {f"reidlib.features.{name}" for name in ("dinov2", "gog", "histlbp", "lomo", "whos")}
DESCRIPTOR = "reidlib.features.base"

_recorder: ContextVar[Recorder | None] = ContextVar("recorder", default=None)
_recorders: dict[type, Recorder] = {}  # all that a class has read, since it may keep what it loaded
_scratch: dict[type, set[str]] = defaultdict(set)  # values that a class changes itself, such as a counter
_folders: dict[str, tuple[float, str | None]] = {}  # when to scan a folder again, and its state


def is_own(part: object) -> bool:
    """Whether this is a descriptor that reidlib does not ship, even if it was added to the package."""
    kinds = [kind.__module__ for kind in type(part).__mro__]
    return DESCRIPTOR in kinds and kinds[0] not in BUILT_IN


@contextmanager
def recording(descriptor: object) -> Iterator[None]:
    """Note what a user's descriptor reads in the block."""
    token = _recorder.set(_recorder_of(descriptor) if is_own(descriptor) else None)
    try:
        yield
    finally:
        _recorder.reset(token)


class OwnCode:
    """The user's descriptors among `parts`, as they are just before an array is read or computed."""

    def __init__(self, parts: Sequence[object]) -> None:
        self.parts = [part for part in parts if is_own(part)]
        self.values, states = self._look() if self.parts else ({}, [])
        self.is_certain = states is not None

    def matches(self, inputs: str) -> bool:
        """Whether all is as it was when an entry was stored with these `inputs`."""
        if not self.parts:
            return True
        packages, values, states = json.loads(inputs or '["", {}, []]')
        return (
            packages == digest(installed())
            and all(self.values.get(name, then) == then for name, then in values.items())
            and all(_settled_state(kind, name) == then for kind, name, then in states)
        )

    def inputs(self) -> str | None:
        """What to store with an array that has just been computed, or None if it must not be stored."""
        if not self.parts:
            return ""
        after, states = self._look()
        for part in self.parts:
            _scratch[type(part)].update(name for name, then in self.values.items() if after.get(name) != then)
        scratch = set().union(*(_scratch[type(part)] for part in self.parts))
        values = {name: then for name, then in self.values.items() if name not in scratch}
        return None if states is None else json.dumps([digest(installed()), values, states])

    def _look(self) -> tuple[dict[str, str], list[tuple[str, str, str | None]] | None]:
        """The values that the code can reach, and the state of each input, or None for those if in doubt."""
        reach, recorders = Reach(self.parts), [_recorder_of(part) for part in self.parts]
        found = set().union(*(recorder.seen.copy() for recorder in recorders))
        if not all(map(os.path.isfile, reach.files)) or any(kind == "doubt" for kind, _ in found):
            return reach.values, None  # such as a class that was defined in a notebook
        found |= {("file", file) for file in reach.files} | _own_modules() | named(reach.texts, [Path.cwd()])
        found |= {item for file in reach.files for item in _named_in_file(file, Path.cwd())}
        written = set().union(*(recorder.written.copy() for recorder in recorders))
        kept = sorted(item for item in found if item[0] != "package" and item[1] not in written)
        states = [(kind, name, _settled_state(kind, name)) for kind, name in kept]
        return reach.values, None if any(then is None for *_, then in states) else states


def _recorder_of(descriptor: object) -> Recorder:
    _listen()
    kind = type(descriptor)
    return _recorders.get(kind) or _recorders.setdefault(kind, Recorder(lambda kind, name: None))


@cache
def _listen() -> None:
    def forward(name: str, arguments: tuple[Any, ...]) -> None:
        if recorder := _recorder.get():
            recorder.event(name, arguments)

    sys.addaudithook(forward)


def _own_modules() -> set[Input]:
    """Every module of the user's that is loaded, but the script: importing one again leaves no trace."""
    return _module_files(len(sys.modules), next(reversed(sys.modules.copy())))


@cache
def _module_files(*_: object) -> set[Input]:
    """The source, and the bytecode too, which Python keeps after an edit within a second of the last."""
    modules = [
        getattr(m, "__dict__", {}) for m in sys.modules.copy().values() if m is not sys.modules["__main__"]
    ]
    own = [m for m in modules if isinstance(file := m.get("__file__"), str) and origin(file) == "own"]
    paths = (path for m in own for path in (m["__file__"], m.get("__cached__")) if path)
    return {("file", os.path.abspath(path)) for path in paths if os.path.isfile(path)}


@cache
def _named_in_file(file: str, _: Path) -> set[Input]:
    """A module may have read these as it was imported, before anything was recorded."""
    with suppress(SyntaxError, ValueError):  # an extension module
        return named_in(compile(Path(file).read_bytes(), file, "exec"))
    return set()


def _settled_state(kind: str, name: str) -> str | None:
    """An input's state, or None if this process may have seen another one."""
    if kind != "folder":
        return None if not name.endswith(".pyc") and changed_since_start(name) else state(kind, name)
    if (start := time.monotonic()) >= _folders.get(name, (0, None))[0]:
        found = None if any(map(changed_since_start, files_under(name))) else state(kind, name)
        _folders[name] = start + 10 * (time.monotonic() - start), found  # a large one, for every picture
    return _folders[name][1]
