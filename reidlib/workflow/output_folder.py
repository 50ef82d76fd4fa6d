"""Output folders. A manifest of hashes tells the files that reidlib wrote from the user's own."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from reidlib.errors import ReidError
from reidlib.files import MANIFEST, atomic, remove, scratch_folder, scratch_in, writing

LOCK = ".reidlib-lock"
RESULTS = "results.csv"
PATIENCE = 2.0  # seconds to wait for a folder that another run holds
ELSEWHERE = "choose another folder with --out or output_dir"

Entries = set[tuple[str, str]]  # (relative path, SHA-256)


def entry(folder: Path, name: str) -> tuple[str, str]:
    path = folder / name
    return name, hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def read_manifest(folder: Path) -> Entries:
    path = folder / MANIFEST
    try:
        return set(map(tuple, json.loads(path.read_bytes()))) if path.exists() else set()
    except (ValueError, TypeError) as error:
        raise ReidError(f"{path} is damaged; {ELSEWHERE}") from error


def write_manifest(folder: Path, entries: Entries) -> None:
    with atomic(folder / MANIFEST) as path:
        path.write_text(json.dumps(sorted(entries), indent=1))


def written(folder: Path) -> list[str]:
    """The files in `folder` that reidlib wrote and that nobody has changed since."""
    return sorted({name for name, digest in read_manifest(folder) if entry(folder, name)[1] == digest})


def check_free(folder: Path, names: Iterable[str] = ()) -> None:
    """Refuse if `names`, or the files of the last run, hold anything of the user's."""
    others = {*names, *dict(read_manifest(folder))} - set(written(folder))
    for path in sorted(folder / name for name in others):
        if path.exists() or path.is_symlink():
            raise ReidError(f"{path} is not as reidlib wrote it; move it, or {ELSEWHERE}")


def mark(notebook: str) -> str:
    """The empty file that tells whose results a folder holds, where there is no executed notebook."""
    return f".reidlib-from-{notebook}"


def check_owner(folder: Path, notebook: str) -> None:
    """Refuse a folder that holds the results of anything but this notebook."""
    signs = {f"{notebook}.ipynb", f"{notebook}.failed.ipynb", mark(notebook)}
    if written(folder) and not signs & dict(read_manifest(folder)).keys():
        raise ReidError(f"{folder} holds the results of another notebook; {ELSEWHERE}")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`, and clear the scratch folders that killed ones left there."""
    with ExitStack() as held:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / LOCK).touch()
        busy = f"another run is writing to {folder}; wait for it, or {ELSEWHERE}"
        try:
            held.enter_context(FileLock(folder.absolute() / LOCK, timeout=PATIENCE))
        except Timeout as error:
            raise ReidError(busy) from error
        except (OSError, NotImplementedError):  # a file system with no locks: a scratch folder stands for one
            own = held.enter_context(scratch_folder(folder))
            if others := [path for path in scratch_in(folder) if path.name != own.name]:
                raise ReidError(f"{busy}; if that run has ended, remove {others[0]}") from None
        else:
            for leftover in scratch_in(folder):
                remove(leftover)
        yield


def publish(scratch: Path, folder: Path, keep_earlier: bool = False) -> None:
    """Move the files of `scratch` into `folder`, in place of those of the last run.

    The manifest lists both runs during the move. The old results table leaves first and the new one arrives
    last, so a table never stands beside files of another run.
    """
    files = (path for path in scratch.rglob("*") if path.is_file() and path.name not in (MANIFEST, LOCK))
    names = [path.relative_to(scratch).as_posix() for path in files]
    check_free(folder, names)
    new = {entry(scratch, name) for name in names}
    old = {entry(folder, name) for name in written(folder)}
    write_manifest(folder, old | new)
    earlier = {item for item in old if item[0] not in names}
    for name in sorted(dict(old), key=lambda name: name != RESULTS):
        if not keep_earlier or (name == RESULTS and name in names):
            (folder / name).unlink()
    for name in sorted(names, key=lambda name: name == RESULTS):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).replace(folder / name)
    write_manifest(folder, new | earlier if keep_earlier else new)


def set_aside(folder: Path) -> None:
    """Clear `folder` of reidlib's files. A finished run goes to `previous/`, in place of the one there."""
    with scratch_folder(folder) as scratch, writing(folder):
        if RESULTS in (names := written(folder)):
            for name in names:
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(folder / name, scratch / name)
            publish(scratch, folder / "previous")
        publish(scratch, folder)
