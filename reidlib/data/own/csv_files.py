"""The header and the rows of a CSV file, as people save them."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from reidlib.data.own.entries import ALIASES, MAYBE_ROLE, hold_roles
from reidlib.errors import ReidError

SEPARATORS = ",;\t|"


class Sheet(NamedTuple):
    """The `header` in lower case, the column of each kind of label, and the lines below the header."""

    header: list[str]
    columns: dict[str, int]
    separator: str
    lines: list[str]
    header_line: int

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and the cells of each row that is not blank."""
        reader, line = (
            csv.reader(self.lines, delimiter=self.separator, skipinitialspace=True),
            self.header_line + 1,
        )
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield line, cells + [""] * (len(self.header) - len(cells))
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise ReidError(f"line {line} is not CSV ({error}); check its quotation marks") from error

    def labels(self, cells: list[str]) -> dict[str, str]:
        """One row's labels by kind. Only a track or a frame may be empty."""
        if any(map(str.strip, cells[len(self.header) :])):
            raise ReidError("it has more cells than the header; quote any text that holds the separator")
        found = {kind: cells[column].strip() for kind, column in self.columns.items()}
        if any("\n" in text for text in found.values()):
            raise ReidError("a cell runs over several lines; check its quotation marks")
        if empty := [kind for kind, text in found.items() if not text and kind not in ("track", "frame")]:
            raise ReidError(f"the {empty[0]} is empty; fill it in, or remove the row")
        return found


def open_sheet(path: Path) -> Sheet:
    """The header is the first line that names the person and one more column. Titles may stand above it."""
    data = path.read_bytes()
    try:
        lines = io.StringIO(data.decode(json.detect_encoding(data)), newline=None).readlines()
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise ReidError(f'line {line} is not UTF-8 text; save the file as "CSV UTF-8"') from error
    headers = [
        (columns, names, separator, number)
        for number, line in enumerate(lines[:100], 1)
        for separator in SEPARATORS
        if "person" in (columns := _columns(names := _names(line, separator))) and len(names) > 1
    ]
    if not headers:
        raise ReidError("it has no column named person; give it a header such as path,person,camera")
    columns, names, separator, number = max(headers, key=lambda header: min(len(header[0]), 3))
    if twice := [names[column] for column in columns.values() if names.count(names[column]) > 1]:
        raise ReidError(f"line {number} has two columns named {twice[0]}; rename one")
    sheet = Sheet(names, columns, separator, lines[number:], number)
    for column in (names.index(name) for name in MAYBE_ROLE if name in names and "role" not in columns):
        if hold_roles(cells[column].strip() for _, cells in sheet.rows()):
            columns["role"] = column
    if "camera" in columns and not any(cells[columns["camera"]].strip() for _, cells in sheet.rows()):
        names[columns.pop("camera")] = ""  # a column left empty says that cameras are unknown
    return sheet


def _names(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    names = [cell.strip().casefold() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _columns(names: list[str]) -> dict[str, int]:
    """A kind's own name comes before its aliases.

    A bare id or y often means something else, so it comes last.
    """
    columns, present = {}, set(names)
    for kind, aliases in ALIASES.items():
        if found := [
            name for name in (kind, *sorted(aliases, key=("id", "y").__contains__)) if name in present
        ]:
            columns[kind] = names.index(found[0])
    return columns
