"""An input's present state, as a short text that changes whenever the input does."""

import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from os import stat
from pathlib import Path

from reidlib.files import MANIFEST, cache_root

Input = tuple[str, str]  # a kind from STATES, and an absolute path or a variable's name
Stamp = tuple[int, int, int, int]  # inode, size, and the times of the last write and of any change

MAX_HASHED = 2**28  # bytes; a larger file goes by its stamp
MAX_FILES = 200_000  # that count towards a folder's state
CLOCK_TICK = 2 * 10**9  # nanoseconds, on the coarsest file systems


def stamp(path: str | Path) -> Stamp | None:
    """What the system records of a file's identity and changes, or None if there is no such file."""
    try:
        status = stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_digest(path: str | Path) -> str:
    """A file's SHA-256. It is read again unless its stamp proves that it has not changed."""
    if (found := stamp(path)) and time.time_ns() - max(found[2:]) > CLOCK_TICK:
        return _hash(os.fspath(path), found)
    return _hash.__wrapped__(os.fspath(path), found)


@lru_cache(2**18)
def _hash(path: str, _: Stamp | None) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(content: object) -> str:
    """A short hash of plain data."""
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]


def state(kind: str, name: str) -> str:
    """The state of one input."""
    try:
        return STATES[kind](name)
    except (OSError, ValueError):
        return "unreadable"


def files_under(folder: str) -> list[str]:
    """The files at any depth, up to MAX_FILES. Hidden ones and what reidlib or Python wrote are left out."""

    def walk() -> Iterator[str]:
        waiting, visited = [folder], {os.path.realpath(cache_root())}
        while waiting:
            place = waiting.pop()
            if (real := os.path.realpath(place)) not in visited and not stamp(Path(place, MANIFEST)):
                visited.add(real)
                entries = _entries(place) if os.access(place, os.R_OK) else []
                waiting += [entry.path for entry in entries if entry.is_dir()]
                yield from (entry.path for entry in entries if not entry.is_dir())

    return list(islice(walk(), MAX_FILES))


def named(texts: Iterable[str], folders: Iterable[Path]) -> set[Input]:
    """The files and folders that `texts` name from any of `folders`, other than those and their parents.

    A library written in C opens a file unseen, but the code that calls it mostly spells out the name.
    """
    starts, found = [folder.resolve() for folder in folders], set()
    for text in texts:
        if text.strip() and len(text) < 1000 and text.isprintable():
            for path in (os.path.normpath(start / os.path.expanduser(text)) for start in starts):
                if os.path.isfile(path):
                    found.add(("file", path))
                elif os.path.isdir(path) and not any(s.is_relative_to(Path(path).resolve()) for s in starts):
                    found.add(("folder", path))
    return found


def _entries(folder: str) -> list[os.DirEntry[str]]:
    kept = (e for e in os.scandir(folder) if not e.name.startswith(".") and e.name != "__pycache__")
    return sorted(kept, key=lambda entry: entry.name)


def _exists(path: str) -> str:
    return "folder" if os.path.isdir(path) else "present" if stamp(path) else "absent"


def _file(path: str) -> str:
    if not (os.path.isfile(path) and (found := stamp(path))):
        return _exists(path)
    return digest(found) if found[1] > MAX_HASHED else file_digest(path)[:16]


def _listing(folder: str) -> str:
    """The names in a folder, and its files' stamps. The current folder also holds logs, so names must do."""
    current = Path(folder).samefile(Path.cwd())
    return digest([(e.name, current or e.is_dir() or stamp(e.path)) for e in _entries(folder)])


def _package(path: str) -> str:
    """Sizes and dates only: installers link one file into many environments, which alters the rest."""
    paths = files_under(path) if os.path.isdir(path) else [path]
    return digest([(name, found[1:3]) for name in paths if (found := stamp(name))])


STATES: dict[str, Callable[[str], str]] = {
    "file": _file,
    "exists": _exists,
    "listing": _listing,
    "folder": lambda folder: digest([(name, stamp(name)) for name in files_under(folder)]),
    "package": _package,
    "variable": lambda name: digest(os.environ.get(name)),
    "directory": lambda _: str(Path.cwd()),
    "python": lambda _: digest((sys.version, sys.prefix)),
}
