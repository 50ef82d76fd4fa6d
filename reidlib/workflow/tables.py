"""CSV in which text stays text: a spreadsheet runs no name, and 007 or NA comes back as it was written."""

import csv
import io
import re
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from reidlib.files import atomic

FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?|-?inf|nan")
QUOTED = re.compile(r'(?<![^,\r\n])"((?:[^"]|"")*)"')

Rows = list[dict[str, Any]]


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write the columns and any named index. Text that a spreadsheet would run gets a leading apostrophe."""

    def tidy(cell: Any) -> Any:
        if isinstance(cell, float):
            return float(f"{cell:.8g}")
        return f"'{cell}" if isinstance(cell, str | PurePath) and FORMULA.match(str(cell)) else cell

    table = table.reset_index(drop=not any(table.index.names)).map(tidy).rename(columns=tidy)
    with atomic(path) as scratch:
        table.to_csv(scratch, index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def read_csv(path: Path) -> pd.DataFrame:
    """Read what `write_csv` wrote, without its apostrophes. An empty cell is NaN."""
    columns = _columns(path.read_bytes())
    return pd.DataFrame({name: [np.nan if c == "" else c for c in cells] for name, cells in columns.items()})


def read_rows(data: bytes) -> Rows:
    """A table as one dictionary a row. An empty cell is "", so whole numbers beside it stay whole."""
    columns = _columns(data)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _columns(data: bytes) -> dict[str, list[Any]]:
    marked = QUOTED.sub(r'"""\1"', data.decode("utf-8-sig"))  # a quoted cell keeps its opening quote
    table = pd.read_csv(io.StringIO(marked), dtype=str, na_filter=False, index_col=False)
    return {_text(name): _typed(table[name].tolist()) for name in table}


def _typed(column: list[str]) -> list[Any]:
    """A column holds numbers or truth values only if every cell is unquoted and spelt so."""
    column = ["" if cell == '"' else cell for cell in column]
    cells = set(column) - {""}
    if all(map(NUMBER.fullmatch, cells)):
        return [cell and (int(cell) if cell.lstrip("-").isdecimal() else float(cell)) for cell in column]
    if cells <= {"True", "False"}:
        return [cell and cell == "True" for cell in column]
    return [_text(cell) for cell in column]


def _text(cell: str) -> str:
    cell = cell.removeprefix('"')
    return cell.removeprefix("'") if FORMULA.match(cell) else cell
