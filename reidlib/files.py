"""Where things are kept, and writes that an interrupt cannot leave half done."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def data_root() -> Path:
    """The folder of named data sets: `$REIDLIB_DATA`, or the user's data folder."""
    return Path(os.environ.get("REIDLIB_DATA") or platformdirs.user_data_dir("reidlib")).expanduser()


def cache_root() -> Path:
    """The folder of cached descriptors: `$REIDLIB_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("REIDLIB_CACHE") or platformdirs.user_cache_dir("reidlib")).expanduser()


def shipped(name: str) -> Path:
    """The `notebooks` or `figures` folder: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
