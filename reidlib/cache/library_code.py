"""The version of the library's code, and of the packages, behind a cached array."""

import os
import re
import sys
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import psutil

from reidlib.inputs.recorder import LIBRARY, PACKAGES
from reidlib.inputs.state import digest, file_digest, stamp

PIPELINE = "reidlib.features.footage"  # brings pictures to a descriptor
IMPORT = re.compile(r"^\s*(?:from|import) (reidlib[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)
NUMERICAL = re.compile(r"(numpy|scipy|numba|pillow|opencv\w*|torch|transformers)-.*-info", re.IGNORECASE)


def _process_start() -> int:
    """In nanoseconds, a little before Python can have loaded a module of the user's."""
    start = psutil.Process().create_time()
    if sys.platform == "linux":  # where it counts from a boot time in whole seconds
        start += time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
    return int(1e9 * (min(start + 0.02, time.time())))


STARTED = _process_start()


def changed_since_start(path: str | Path) -> bool:
    """Whether this process may hold an earlier version of a file than the one on disk."""
    found = stamp(path)
    return bool(found and any(STARTED < moment <= time.time_ns() + 10**9 for moment in found[2:]))


def library_version(parts: Sequence[object]) -> str:
    """A hash of the library's modules that these functions and instances can reach, or "" if in doubt."""
    modules = {owner.__module__ for part in parts for owner in (part, *type(part).__mro__)}
    return _version(tuple(sorted(name for name in modules | {PIPELINE} if name.startswith("reidlib."))))


@cache
def installed() -> dict[str, int]:
    """The date of each installed distribution, and of each single module among them."""
    folders = (folder for folder in PACKAGES if os.path.isdir(folder))
    entries = (e for folder in folders for e in os.scandir(folder) if e.name.endswith(("-info", ".py")))
    return dict(sorted((entry.name, entry.stat().st_mtime_ns) for entry in entries))


def _version(modules: tuple[str, ...]) -> str:
    if modules not in _versions or _versions[modules][0] != _reloads(modules):
        paths = _imported_by(modules)
        packages = [name for name in installed() if NUMERICAL.fullmatch(name)]
        found = digest([packages, [file_digest(path) for path in paths]])
        _versions[modules] = _reloads(modules), "" if any(map(changed_since_start, paths)) else found
    return _versions[modules][1]


_versions: dict[tuple[str, ...], tuple[list[object], str]] = {}


def _reloads(modules: tuple[str, ...]) -> list[object]:
    """Something that changes if a file does, since Jupyter's autoreload would then run the new code."""
    return [stamp(path) for path in _imported_by(modules)]


@cache
def _imported_by(modules: tuple[str, ...]) -> list[str]:
    """The files of these modules, and of all in the library that they import, late imports included."""
    waiting, paths = list(modules), set[Path]()
    while waiting:
        place = LIBRARY.joinpath(*waiting.pop().split(".")[1:])
        path = place / "__init__.py" if place.is_dir() else place.with_suffix(".py")
        if path not in paths and path.is_file():
            paths.add(path)
            for module, names in IMPORT.findall(path.read_text(encoding="utf-8")):
                waiting += [module, *(f"{module}.{name}" for name in re.findall(r"\w+", names))]
    return sorted(map(str, paths))
