"""The log of a kernel's inputs: written inside the kernel, and read once it has ended."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, wraps
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any, NamedTuple

from reidlib.inputs.recorder import Recorder, callers, origin
from reidlib.inputs.state import stamp, state


class Inputs(NamedTuple):
    """The kind, name and state of each input of a run. With a `doubt`, the run is never reused."""

    states: Sequence[Sequence[str]] = ()
    doubt: str = ""


def changes(runs: Sequence[Inputs]) -> list[str]:
    """For each run, why it could give another result here and now, or ""."""
    now = cache(state)
    altered = (
        (_changed(kind, name) for kind, name, then in run.states if now(kind, name) != then) for run in runs
    )
    return [run.doubt or next(found, "") for run, found in zip(runs, altered, strict=True)]


def other_copy(run: Inputs) -> str:
    """A file that a worker read from its current folder, and that has other content in ours, or ""."""
    folder = next((then for kind, _, then in run.states if kind == "directory"), "")
    for kind, name, then in run.states:
        if kind == "file" and Path(name).is_relative_to(folder):
            ours = Path(name).relative_to(folder)
            if ours.is_file() and state(kind, str(ours)) != then:
                return str(ours)
    return ""


def read_log(log: Path) -> Inputs:
    """The inputs of a run that has ended. One that changed meanwhile is a doubt."""
    try:
        lines = [json.loads(line) for line in log.read_bytes().splitlines()]
    except (OSError, ValueError):
        lines = []
    if not lines:
        return Inputs(doubt="its inputs were not recorded")
    states = []
    for kind, name, then in lines:
        if kind == "doubt":
            return Inputs(doubt=name)
        states.append([kind, name, state(kind, name)])
        if _mark(kind, name) != then:
            return Inputs(doubt=f"{_changed(kind, name)} while it ran")
    return Inputs(sorted(states))


def start(log: str, own_variables: Sequence[str]) -> None:
    """Record this process's inputs in the file `log`, apart from that file's folder and `own_variables`."""
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def write(kind: str, name: str) -> None:
        os.write(descriptor, json.dumps([kind, name, kind == "doubt" or _mark(kind, name)]).encode() + b"\n")

    recorder = Recorder(write, (Path(log).parent,))

    def looked_for(path: Any, *_: Any) -> None:
        if origin(callers()[-1]) in ("own", "reidlib"):
            recorder.note_path("exists", path)

    def looked_up(_: Any, name: str) -> None:
        if origin(callers()[-1]) == "own" and name not in own_variables:
            recorder.note("variable", name)

    for kind, name in (("python", ""), ("directory", ""), ("variable", "PYTHONPATH")):
        recorder.note(kind, name)
    _watch(os, "stat", recorder, looked_for)  # neither of these has an audit event
    _watch(type(os.environ), "__getitem__", recorder, looked_up)
    sys.meta_path.insert(0, _Imports(recorder))  # type: ignore[arg-type]
    _compile_own_modules_afresh()
    sys.addaudithook(recorder.event)


class _Imports:
    """Finds no module. It notes the places of the user's where a new file would change what is imported."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.opencv = recorder, False

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        self.recorder.quietly(self._note, name, path)

    def _note(self, name: str, path: Sequence[str] | None) -> None:
        last = name.rpartition(".")[2]
        for folder in sys.path if path is None else path:
            if origin(os.path.abspath(folder) + os.sep) == "own":
                for file in (f"{last}.py", f"{last}/__init__.py"):
                    self.recorder.note_path("exists", Path(folder, file))
        if not self.opencv and hasattr(sys.modules.get("cv2"), "imread"):  # as it loads its submodules
            self.opencv = True
            _watch(sys.modules["cv2"], "imread", self.recorder, self._read)

    def _read(self, path: Any = None, *_: Any) -> None:
        self.recorder.note_path("file", path)


def _watch(owner: Any, name: str, recorder: Recorder, note: Callable[..., None]) -> None:
    """Have a function tell `note` of its arguments before it runs."""
    function = getattr(owner, name)

    @wraps(function)
    def watched(*arguments: Any, **options: Any) -> Any:
        if arguments:
            recorder.quietly(note, *arguments)
        return function(*arguments, **options)

    setattr(owner, name, watched)
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if function in able:
            able.add(watched)


def _compile_own_modules_afresh() -> None:
    """Python would run old bytecode after an edit that keeps a file's size and the second of its date."""
    stored = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> Any:
        if origin(loader.path) != "own":
            return stored(loader, name)
        return loader.source_to_code(loader.get_data(loader.path), loader.path)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def _mark(kind: str, name: str) -> Any:
    """What must be the same after a run as when it first met the input. A stamp shows an undone edit too."""
    if kind == "package":
        return [
            list(found[1:3]) for path in (name, Path(name, "__init__.py")) if (found := _file_stamp(path))
        ]
    return [state(kind, name), list((kind == "file" and _file_stamp(name)) or ())]


def _file_stamp(path: str | Path) -> tuple[int, ...] | None:
    return stamp(path) if os.path.isfile(path) else None


def _changed(kind: str, name: str) -> str:
    with suppress(ValueError):
        name = str(Path(name).relative_to(Path.cwd()))
    return {"python": "Python", "directory": "the current folder"}.get(kind, name) + " changed"
