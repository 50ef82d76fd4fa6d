"""The model file: a ZIP archive of a JSON header and NumPy arrays. docs/search.md gives the format."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from reidlib import __version__
from reidlib.errors import ReidError
from reidlib.files import atomic

HEADER, FORMAT, VERSION = "reidlib-model.json", "reidlib model", 2


def check_model_path(path: Path) -> None:
    """Refuse the path of any file but a model."""
    if os.path.lexists(path) and not _is_model(path):
        raise ReidError(f"{path} exists and is not a reidlib model; choose another name, or remove it")


def write_model(path: Path, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Write the whole file, or leave what was there."""
    check_model_path(path)
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__, **header}
    with atomic(path, private=True) as scratch, scratch.open("wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, indent=1, default=_plain))
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
        file.flush()
        os.fsync(file.fileno())


def read_model(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays. Every member's checksum is verified."""
    if not path.is_file():
        raise ReidError(f"there is no model file {path}; make one with `reidlib fit`")
    if not _is_model(path):
        raise ReidError(f"{path} is not a reidlib model; make one with `reidlib fit`")
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(HEADER))
            if header["version"] > VERSION:
                raise ReidError(
                    f"{path} has model format {header['version']}, and this reidlib reads up to {VERSION}; "
                    "upgrade reidlib"
                )
            names = [name for name in archive.namelist() if name != HEADER]
            return header, {name.removesuffix(".npy"): _read_array(archive, name) for name in names}
    except (ReidError, MemoryError):
        raise
    except Exception as error:  # the readers of ZIP, JSON and NPY raise many kinds
        raise damaged(path, error) from error


def damaged(path: Path, cause: object) -> ReidError:
    """The error for a model that cannot be read."""
    return ReidError(f"the model {path} is damaged ({cause}); restore it from a copy, or fit it again")


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is only tested at a member's end
            raise ValueError(f"{name} is longer than its array")
        return array


def _is_model(path: Path) -> bool:
    """Whether a file starts as ours do, even if it was cut short, or is a model that was zipped again."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(30 + len(HEADER))
    if start.startswith(b"PK") and start.endswith(HEADER.encode()):
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return HEADER in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Path):
        return str(value)
    raise ReidError(f"cannot save the setting {value!r}; use a number, a text or a list")
