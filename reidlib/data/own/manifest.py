"""A CSV file with a row for each sample: a manifest of pictures and clips, or a table of features."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from reidlib.data.clips import Clip
from reidlib.data.folders import CLIPS
from reidlib.data.frames import ImageFiles
from reidlib.data.labels import clean, counted, natural_key
from reidlib.data.own.csv_files import Sheet, open_sheet
from reidlib.data.own.entries import Entry, Reading, named_as, require_no_hidden_queries, role_of
from reidlib.data.own.feature_rows import group_rows
from reidlib.errors import ReidError

WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,30})(?:[.,]00?)?")  # "1,000" could be 1 or 1000
INDEX = re.compile(r"|index|unnamed: \d+|id")  # the row numbers that pandas and spreadsheets add
SERIES = 8  # so many columns such as f0, f1 and f2 are features, even beside a path


class Row(NamedTuple):
    file: Path
    labels: tuple[str, str, str, str]  # camera, person, track, role
    frame: int | None


def read_csv(path: Path) -> Reading:
    """Each row that cannot be used becomes one of the `faults`, which names its line."""
    sheet = open_sheet(path)
    spare = [
        i
        for i, name in enumerate(sheet.header)
        if i not in sheet.columns.values() and not INDEX.fullmatch(name)
    ]
    families = defaultdict(list)
    for i in spare:
        families[re.sub(r"[0-9]+", "0", sheet.header[i])].append(i)
    series = max(families.values(), key=len, default=[])
    features = (
        series
        if len(series) >= (SERIES if "path" in sheet.columns else 2)
        else []
        if "path" in sheet.columns
        else spare
    )
    if "path" not in sheet.columns and not features:
        raise ReidError(
            "it has no column named path, and none of features; give it a header path,person,camera"
        )
    if "camera" not in sheet.columns and (
        others := [sheet.header[i] for i in sorted({*spare} - {*features})]
    ):
        raise ReidError(
            f"it has no column named camera, but has {others[0]!r}; rename that if it gives the cameras, "
            "or add a camera column with one value throughout if they are unknown"
        )
    if "role" not in sheet.columns:
        require_no_hidden_queries(sheet.header[i] for i in spare)
    how = "the columns " + named_as((sheet.header[i], kind) for kind, i in sheet.columns.items())
    return _read_features(sheet, features, how) if features else _read_manifest(sheet, path.parent, how)


def _read_features(sheet: Sheet, columns: list[int], how: str) -> Reading:
    rows, labels, places, faults = [], defaultdict(list), [], []
    decimal = "." if sheet.separator == "," else ","
    for line, cells in sheet.rows():
        try:
            found = sheet.labels(cells)
            if found.get("track") == "":
                raise ReidError("the track is empty; fill it in, or remove the column")
            rows.append(np.array([cells[i].replace(decimal, ".") for i in columns], float))
        except ValueError as error:
            cure = (
                ""
                if isinstance(error, ReidError)
                else "; give each feature a column of numbers, or add a column named path"
            )
            faults.append(f"line {line}: {error}{cure}")
        else:
            places.append(f"line {line}")
            for kind, text in found.items():
                labels[kind].append(re.sub(r"^(-?[0-9]+)[.,]0$", r"\1", clean(text)))
    reading = group_rows(
        np.reshape(rows, (-1, len(columns))), labels, places, f"{how}, beside {len(columns)} features"
    )
    return reading._replace(faults=(*faults, *reading.faults))


def _read_manifest(sheet: Sheet, folder: Path, how: str) -> Reading:
    lines: dict[Row, int] = {}
    owners: dict[object, int] = {}  # the line that first named a file, or a frame of a tracklet
    faults, repeats = [], []
    for line, cells in sheet.rows():
        try:
            row = _row(folder, sheet.labels(cells))
            file = row.file, row.labels[3] == "query"  # some benchmarks list their queries in the gallery too
            place = file if row.frame is None or _is_clip(row.file) else (row.labels, row.frame)
            if row in lines:
                repeats.append(f"line {line}")
            elif (first := owners.setdefault(file, line)) != line:
                raise ReidError(f"line {first} gives the same file other labels; keep one of the two")
            elif (first := owners.setdefault(place, line)) != line:
                raise ReidError(f"line {first} has the same frame number; tell them apart by a track column")
            else:
                lines[row] = line
        except ReidError as error:
            faults.append(f"line {line}: {error}")
    kinds = sheet.columns.keys()
    stills = not kinds & {"track", "frame"} and (
        "camera" not in kinds or any(r.labels[3] == "query" for r in lines)
    )
    tracks = defaultdict(list)
    for row in lines:
        tracks[row.labels, (stills or _is_clip(row.file)) and row.file].append(row)
    tracked = {row.labels[:2] for row in lines if row.labels[2] and not _is_clip(row.file)}
    for (labels, alone), rows in tracks.items():
        if len(blank := [lines[row] for row in rows if row.frame is None]) not in (0, len(rows)):
            faults.append(f"line {blank[0]}: the frame is empty; number all of a tracklet's frames, or none")
        if not (alone or labels[2]) and labels[:2] in tracked:
            faults += (
                f"line {lines[row]}: the track is empty, and this person's other rows have one; fill it in"
                for row in rows
            )
    entries = [*map(_entry, sorted(tracks.values(), key=lambda rows: natural_key(str(rows[0].file))))]
    if stills:
        entries = [entry._replace(track=str(i)) for i, entry in enumerate(entries)]
    how += "; each row is a still" if stills else "; rows with the same labels form a tracklet"
    return Reading(entries, how, counted("left out, rows that repeat an earlier row", repeats), tuple(faults))


def _is_clip(file: Path) -> bool:
    return file.suffix.lower() in CLIPS


def _entry(rows: list[Row]) -> Entry:
    files = tuple(row.file for row in sorted(rows, key=lambda r: (r.frame or 0, natural_key(str(r.file)))))
    camera, person, track, role = rows[0].labels
    return Entry(camera, person, track, Clip(files[0]) if _is_clip(files[0]) else ImageFiles(files), role)


def _row(folder: Path, cells: dict[str, str]) -> Row:
    camera, person, track, role, frame = (
        clean(cells.get(kind, "")) for kind in ("camera", "person", "track", "role", "frame")
    )
    if not (number := WHOLE_NUMBER.fullmatch(frame)) and frame:
        raise ReidError(f"the frame is {frame!r}; give a whole number in plain digits")
    if role and not role_of(role):
        raise ReidError(f"the role is {role!r}; write train, query, gallery or test")
    return Row(
        _file(folder, cells["path"]),
        (camera, person, track, role_of(role)),
        int(number[1]) if number else None,
    )


def _file(folder: Path, written: str) -> Path:
    """Systems differ in their slashes, and in whether an accent is stored apart from its letter."""
    text = written.replace("\\", "/")
    for spelling in (text, normalize("NFC", text), normalize("NFD", text)):
        if os.path.isfile(file := folder / spelling):  # noqa: PTH113 (pathlib raises on a long name)
            return file.parent.resolve() / file.name
    raise ReidError(f"there is no file {written!r}; give a path that is absolute or relative to the manifest")
