"""The cache's folder: private to its owner, bounded in size, and never needed for a result."""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reidlib.errors import ReidError
from reidlib.files import atomic, cache_root, remove_abandoned, writing
from reidlib.memory import size_text

DEFAULT_SIZE = "5GB"
UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
SHARD, ENTRY = "[0-9a-f]" * 2, "[0-9a-f]" * 40 + ".npz"
# This file has a byte for each block in use. Processes append to it, so none has to scan or lock the cache.
USAGE, BLOCK = ".reidlib-usage", 4096
KEPT = 0.9  # the share of the limit that an eviction leaves

_refused: set[Path] = set()  # folders that took no entry
_evicting = threading.Lock()
_storing = ContextVar("storing", default=True)


class Entry(NamedTuple):
    """An array, and as JSON what the user's own code contributed to it."""

    array: np.ndarray
    inputs: str


def size_limit() -> int:
    """In bytes: `$REIDLIB_CACHE_SIZE`, or the default."""
    text = os.environ.get("REIDLIB_CACHE_SIZE") or DEFAULT_SIZE
    if not (match := re.fullmatch(r"\s*(\d{1,15}(?:\.\d+)?)\s*([kmgt]?)b?\s*", text.lower())):
        raise ReidError(f"cannot read REIDLIB_CACHE_SIZE={text!r}; give a size such as 500MB or 20GB, or 0")
    return int(float(match[1]) * UNITS[match[2]])


def holds(name: str) -> bool:
    return os.access(_place(name), os.F_OK)


def read(name: str) -> Entry | None:
    """The entry, which now counts as the newest, or None."""
    try:
        with _place(name).open("rb") as file, np.load(file) as arrays:
            entry = Entry(arrays["array"], arrays["inputs"].tobytes().decode() if "inputs" in arrays else "")
    except Exception:  # absent or damaged: the archive has a checksum, and its readers raise many kinds
        return None
    with suppress(OSError):
        os.utime(_place(name))
    return entry


def is_writable() -> bool:
    """Whether an entry would be kept, as far as is known."""
    return _storing.get() and size_limit() > 0 and cache_root() not in _refused


@contextmanager
def reading_only() -> Iterator[None]:
    """Store nothing from this thread, for steps on the way to a smaller result that is stored itself."""
    token = _storing.set(False)
    try:
        yield
    finally:
        _storing.reset(token)


def write(name: str, entry: Entry) -> None:
    """Store an entry and keep to the limit. If the folder is full or read-only, say so once and go on."""
    if not is_writable() or entry.array.nbytes > KEPT * size_limit():
        return
    root, path = cache_root(), _place(name)
    inputs = {"inputs": np.frombuffer(entry.inputs.encode(), np.uint8)} if entry.inputs else {}
    try:
        with writing(root):
            _prepare(root)
            path.parent.mkdir(0o700, exist_ok=True)
            with atomic(path, private=True, tidy=False) as scratch:
                np.savez(scratch, array=entry.array, **inputs)  # type: ignore[arg-type]
                blocks = _blocks(scratch.stat().st_size)
            with (root / USAGE).open("ab") as usage:
                usage.write(bytes(blocks))
            if _is_full(root):
                with _evicting:
                    if _is_full(root):
                        _evict(KEPT * size_limit())
    except ReidError as error:
        if not (holds(name) or root in _refused):  # Windows cannot replace an entry that another is reading
            _refused.add(root)
            cause = getattr(error.__cause__, "strerror", error)
            print(f"reidlib: not adding to the cache in {root} ({cause}); see REIDLIB_CACHE", file=sys.stderr)


def info() -> str:
    """Where the cache is, and how full."""
    sizes = [size for _, size, _ in _entries()]
    return (
        f"folder:  {cache_root()} (REIDLIB_CACHE)\n"
        f"entries: {len(sizes):,}\n"
        f"size:    {size_text(sum(sizes))}\n"
        f"limit:   {size_text(size_limit())} (REIDLIB_CACHE_SIZE)"
    )


def clear() -> str:
    """Remove every entry, and no other file. Return a line that says how much went."""
    sizes = [size for _, size, _ in _entries()]
    with writing(cache_root()):
        for _, _, path in _entries():
            path.unlink(missing_ok=True)
        if cache_root().is_dir():
            _evict(0)
    return f"removed {len(sizes):,} entries, {size_text(sum(sizes))}, from {cache_root()}"


def _place(name: str) -> Path:
    return cache_root() / name[:2] / f"{name}.npz"


def _blocks(size: int) -> int:
    return -(-size // BLOCK)


def _is_full(root: Path) -> bool:
    return (root / USAGE).stat().st_size * BLOCK > size_limit()


def _prepare(root: Path) -> None:
    """On first use, close the folder to other users, unless it also holds other things, and count it."""
    with _evicting:
        if not (root / USAGE).exists():
            root.mkdir(0o700, parents=True, exist_ok=True)
            ours = {path.parent for _, _, path in _entries()}
            for folder in ours | ({root} if ours == set(root.iterdir()) else set()):
                with suppress(OSError):  # another's folder, or a file system with no permissions
                    folder.chmod(0o700)
            _evict(size_limit())


def _entries() -> list[tuple[int, int, Path]]:
    """The time of last use, the size and the path of each entry, oldest first."""
    found = []
    for path in cache_root().glob(f"{SHARD}/{ENTRY}"):
        with suppress(FileNotFoundError):  # another process has evicted it
            status = path.stat()
            found.append((status.st_mtime_ns, status.st_size, path))
    return sorted(found)


def _evict(target: float) -> None:
    """Remove the entries that were used longest ago until `target` bytes remain, and count the rest."""
    entries = _entries()
    blocks = sum(_blocks(size) for _, size, _ in entries)
    for _, size, path in entries:
        if blocks * BLOCK <= target:
            break
        with suppress(OSError):
            path.unlink(missing_ok=True)
            blocks -= _blocks(size)
    for shard in cache_root().glob(SHARD):
        remove_abandoned(shard)
    with atomic(cache_root() / USAGE, private=True) as scratch:
        scratch.write_bytes(bytes(blocks))
