"""A CSV manifest: a row for each picture or clip, with `path`, `person`, `camera`, `track` and `frame`."""

import csv
import io
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from reidlib.data.clips import Clip
from reidlib.data.dataset import DRAWN, Dataset, ImageFiles
from reidlib.data.folders import CLIPS, natural_key
from reidlib.data.labels import Entry, clean, counted, make_tracklets
from reidlib.errors import ReidError

REQUIRED, OPTIONAL = ("path", "person", "camera"), ("track", "frame")
WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,30})(?:[.,]00?)?")  # "1,000" could be 1 or 1000


class Row(NamedTuple):
    file: Path
    labels: tuple[str, str, str]  # camera, person, track
    frame: int | None


def read_manifest(path: Path) -> Dataset:
    """Each row that cannot be used becomes one of the data set's `faults`, which names its line."""
    lines: dict[Row, int] = {}
    owners: dict[object, int] = {}  # the line that first named a file, or a frame of a tracklet
    faults, repeats = [], []
    for line, header, cells in _records(path):
        try:
            row = _row(path.parent, header, cells)
            place = row.file if row.frame is None or _is_clip(row.file) else (row.labels, row.frame)
            if row in lines:
                repeats.append(f"line {line}")
            elif (first := owners.setdefault(row.file, line)) != line:
                raise ReidError(f"line {first} gives the same file other labels; keep one of the two")
            elif (first := owners.setdefault(place, line)) != line:
                raise ReidError(f"line {first} has the same frame number; tell them apart by a track column")
            else:
                lines[row] = line
        except ReidError as error:
            faults.append(f"line {line}: {error}")
    tracks = defaultdict(list)
    for row in lines:
        tracks[row.labels, _is_clip(row.file) and row.file].append(row)
    for rows in tracks.values():
        if len(blank := [lines[row] for row in rows if row.frame is None]) not in (0, len(rows)):
            faults.append(f"line {blank[0]}: the frame is empty; number all of a tracklet's frames, or none")
    entries = map(_entry, sorted(tracks.values(), key=lambda rows: natural_key(str(rows[0].file))))
    notes = counted("left out, rows that repeat an earlier row", repeats)
    return Dataset("", make_tracklets(entries), DRAWN, notes=notes, faults=tuple(faults))


def _is_clip(file: Path) -> bool:
    return file.suffix.lower() in CLIPS


def _entry(rows: list[Row]) -> Entry:
    files = tuple(row.file for row in sorted(rows, key=lambda r: (r.frame or 0, natural_key(str(r.file)))))
    return *rows[0].labels, Clip(files[0]) if _is_clip(files[0]) else ImageFiles(files)


def _records(path: Path) -> Iterator[tuple[int, list[str], list[str]]]:
    """The line number, the header and the cells of each row that is not blank."""
    data = path.read_bytes()
    try:
        lines = io.StringIO(data.decode(json.detect_encoding(data)), newline=None).readlines()
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise ReidError(f'{path}: line {line} is not UTF-8 text; save the file as "CSV UTF-8"') from error
    start, separator, header = _header(path, lines)
    reader, line = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True), start + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, header, [cell.strip() for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise ReidError(f"{path}: line {line} is not CSV ({error}); check its quotation marks") from error


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The first line that names the columns, and the separator by which it does. Titles may stand above."""
    missing = list(REQUIRED)
    for number, line in enumerate(lines[:100], 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:50_000]], delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip().casefold() for cell in cells]
            missing = min(missing, [name for name in REQUIRED if name not in names], key=len)
            if not missing:
                if twice := [name for name in REQUIRED + OPTIONAL if names.count(name) > 1]:
                    raise ReidError(f"{path}: line {number} has two columns named {twice[0]}; rename one")
                while not names[-1]:
                    names.pop()
                return number, separator, names
    raise ReidError(f"{path} has no column named {' or '.join(missing)}; give it a header path,person,camera")


def _row(folder: Path, header: list[str], cells: list[str]) -> Row:
    if any(cells[len(header) :]):
        raise ReidError("it has more cells than the header; quote any text that holds the separator")
    if any("\n" in cell for name, cell in zip(header, cells, strict=False) if name in REQUIRED + OPTIONAL):
        raise ReidError("a cell runs over several lines; check its quotation marks")
    cell = dict.fromkeys(REQUIRED + OPTIONAL, "") | dict(zip(header, cells, strict=False))
    if empty := [name for name in REQUIRED if not cell[name]]:
        raise ReidError(f"the {empty[0]} is empty; fill it in, or remove the row")
    if not (number := WHOLE_NUMBER.fullmatch(cell["frame"])) and cell["frame"]:
        raise ReidError(f"the frame is {cell['frame']!r}; give a whole number in plain digits")
    labels = clean(cell["camera"]), clean(cell["person"]), clean(cell["track"])
    return Row(_file(folder, cell["path"]), labels, int(number[1]) if number else None)


def _file(folder: Path, written: str) -> Path:
    """Systems differ in their slashes, and in whether an accent is stored apart from its letter."""
    text = written.replace("\\", "/")
    for spelling in (text, normalize("NFC", text), normalize("NFD", text)):
        if os.path.isfile(file := folder / spelling):  # noqa: PTH113 (pathlib raises on a long name)
            return file.parent.resolve() / file.name
    raise ReidError(f"there is no file {written!r}; give a path that is absolute or relative to the manifest")
