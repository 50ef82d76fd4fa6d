"""Output folders. A manifest of hashes tells the files that reidlib wrote from the user's own."""

import hashlib
import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from reidlib.errors import ReidError
from reidlib.files import atomic

MANIFEST = ".reidlib-manifest.json"
RESULTS = "results.csv"

Entries = set[tuple[str, str]]  # (relative path, SHA-256)


def entry(folder: Path, name: str) -> tuple[str, str]:
    path = folder / name
    return name, hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def read_manifest(folder: Path) -> Entries:
    path = folder / MANIFEST
    try:
        return set(map(tuple, json.loads(path.read_bytes()))) if path.exists() else set()
    except (ValueError, TypeError) as error:
        raise ReidError(f"{path} is damaged; choose another folder with --out") from error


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
        if path.exists():
            raise ReidError(
                f"{path} is not as reidlib wrote it; move it, or choose another folder with --out"
            )


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield an empty scratch folder inside `folder`, from which files move without being copied."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".running-", dir=folder.absolute())
    except OSError as error:
        raise ReidError(f"cannot write to {folder} ({error.strerror}); choose another with --out") from error
    with scratch as path:
        yield Path(path)


def publish(scratch: Path, folder: Path, keep_earlier: bool = False) -> None:
    """Move the files of `scratch` into `folder`, in place of those of the last run.

    The manifest lists both runs during the move, and the results table arrives last.
    """
    names = [path.relative_to(scratch).as_posix() for path in scratch.rglob("*") if path.is_file()]
    check_free(folder, names)
    new = {entry(scratch, name) for name in names}
    old = {entry(folder, name) for name in written(folder)}
    write_manifest(folder, old | new)
    for name in sorted(names, key=lambda name: name == RESULTS):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).replace(folder / name)
    earlier = {item for item in old if item[0] not in names}
    if not keep_earlier:
        for name, _ in earlier:
            (folder / name).unlink()
    write_manifest(folder, new | earlier if keep_earlier else new)
