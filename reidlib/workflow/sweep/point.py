"""One point of a sweep: what its results depend on, and a run that returns its files as bytes."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import nbformat

from reidlib import __version__
from reidlib.data import load
from reidlib.errors import ReidError
from reidlib.files import scratch_folder
from reidlib.inputs.log import Inputs, read_log
from reidlib.inputs.state import file_digest
from reidlib.workflow.client import Kernels, thread_limits
from reidlib.workflow.runner import RUNNING, execute_into, read_notebook

PACKAGE = Path(__file__).parents[2]

Source = tuple[str, str]  # a parameter's name, and text in its value that may name data


@dataclass(frozen=True)
class Point:
    """All that another machine needs to run a point, and to tell that it has the same library and data."""

    name: str
    notebook: str  # as JSON
    values: dict[str, Any]
    library: str
    data: dict[Source, str]


class Outcome(NamedTuple):
    """The files that a run left, by relative path, one line on why it failed if it did, and what it read."""

    files: dict[str, bytes]
    failure: str | None
    inputs: Inputs = Inputs()


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=repr).encode()).hexdigest()[:16]


def files_in(folder: Path, pattern: str = "*") -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in folder.rglob(pattern) if path.is_file()}


def library() -> str:
    """The version of reidlib and a hash of its source, whichever line ends that has."""
    code = {name: path.read_text(encoding="utf-8") for name, path in files_in(PACKAGE, "*.py").items()}
    return f"{__version__} (source {digest(code)})"


def sources(values: Mapping[str, Any]) -> Iterator[Source]:
    """Each piece of text among the values, since any may name a file."""
    for name, value in values.items():
        if isinstance(value, str) and value:
            yield name, value
        elif isinstance(value, list | tuple | dict):
            for item in value.values() if isinstance(value, dict) else value:
                yield from sources({name: item})


def content(name: str, text: str) -> str:
    """A hash of the data set or the file that `text` names, or "" if it names neither."""
    path = os.path.expanduser(text)  # noqa: PTH111 (pathlib raises on text such as "~x", or long text)
    if name == "dataset":
        with suppress(ReidError):
            data = load(text)
            splits = data.splits_file and file_digest(data.splits_file)
            return digest([data.digest(), data.cameras, data.step_frames, splits])
        if os.path.isdir(path):  # noqa: PTH112
            return digest({inner: file_digest(file) for inner, file in files_in(Path(path)).items()})
    return file_digest(Path(path)) if os.path.isfile(path) else ""  # noqa: PTH113


def mismatch(point: Point) -> str | None:
    """Why a run here and now would not be the point that was asked for."""
    if (here := library()) != point.library:
        return f"it met reidlib {here}, not {point.library}; keep one version in place on every machine"
    for (name, text), expected in point.data.items():
        if content(name, text) != expected:
            return f"the data of {name}={text} is missing or differs; keep one copy in place on every machine"
    return None


def run_point(point: Point, cores: int = 1, kernels: Kernels | None = None) -> Outcome:
    """Run in a temporary folder, so that the machine needs no sight of the sweep's own."""
    if failure := mismatch(point):
        return Outcome({}, failure)
    with scratch_folder(Path(tempfile.gettempdir())) as temporary:
        path, scratch = Path(temporary, f"{point.name}.ipynb"), Path(temporary, "out")
        path.write_text(point.notebook, encoding="utf-8")
        scratch.mkdir()
        notebook, variables = read_notebook(path), thread_limits(cores) | {RUNNING: str(path)}
        log = temporary / "inputs.log"
        record = f"from reidlib.inputs.log import start; start({str(log)!r}, {[*variables]!r})"
        options = {"kernels": kernels, "variables": variables, "first_line": record, "bar": False}
        failure = execute_into(notebook, point.name, point.values, scratch, **options)
        executed = nbformat.writes(notebook).encode()
        if failure:
            return Outcome({f"{point.name}.failed.ipynb": executed}, failure)
        files = {name: file.read_bytes() for name, file in files_in(scratch).items()}
        inputs = Inputs(doubt="its data changed while it ran") if mismatch(point) else read_log(log)
        return Outcome(files | {path.name: executed}, None, inputs)
