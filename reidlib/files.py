"""Where things are kept, and writes that an interrupt or a kill cannot leave half done."""

import os
import platform
import re
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from reidlib.errors import ReidError

MANIFEST = ".reidlib-manifest.json"  # lists what reidlib wrote in an output folder
SOFTWARE = "reidlib"  # starts the Software tag of every PNG that reidlib writes
SCRATCH = re.compile(r"\.running-(?P<host>[0-9a-f]{8})-(?P<process>\d{1,9})-[0-9a-f]{8}(\.\w+)?")
HOST = f"{zlib.crc32(platform.node().encode(errors='replace')):08x}"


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
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal of a write into one line with the place and the cure."""
    try:
        yield
    except OSError as error:
        place = Path(*(part for part in path.parts if not SCRATCH.fullmatch(part)))
        cure = "free some space, check the permissions, or choose another place"
        raise ReidError(f"cannot write {place} ({error.strerror or error}); {cure}") from error


@contextmanager
def atomic(path: Path, private: bool = False, tidy: bool = True) -> Iterator[Path]:
    """Yield a scratch file with the same suffix, which replaces `path` only if the block succeeds.

    Only its owner can read a `private` file. `tidy` first removes what killed writers left beside it.
    """
    scratch = path.with_name(_scratch_name() + path.suffix * path.suffix[1:].isalnum())
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if tidy:
            remove_abandoned(path.parent)
        try:
            scratch.touch(0o600 if private else 0o666, exist_ok=False)
            yield scratch
            scratch.replace(path)
        finally:
            remove(scratch)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield an empty private folder in `parent`. If this process is killed, the next such call removes it."""
    scratch = parent.absolute() / _scratch_name()
    try:
        with writing(parent):
            parent.mkdir(parents=True, exist_ok=True)
            remove_abandoned(parent)
            scratch.mkdir(0o700)
        yield scratch
    finally:
        remove(scratch)


def scratch_in(folder: Path) -> list[Path]:
    """The scratch files and folders in `folder`, whoever made them."""
    return [path for path in folder.glob(".running-*") if SCRATCH.fullmatch(path.name)]


def remove_abandoned(folder: Path) -> None:
    """Remove the scratch files and folders whose process, on this machine, has ended."""
    for path in scratch_in(folder):
        import psutil

        _, host, process, _ = path.name.split("-")
        with suppress(psutil.AccessDenied):
            try:
                ended = psutil.Process(int(process)).status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                ended = True
            if host == HOST and ended:
                remove(path)


def remove(path: Path) -> None:
    """Delete a file or a folder, as far as the system allows."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _scratch_name() -> str:
    return f".running-{HOST}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
