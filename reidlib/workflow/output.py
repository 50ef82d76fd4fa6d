"""What a notebook leaves behind: tables, each plot beside its data, and a record of how to repeat the run."""

import csv
import json
import platform
import re
import shlex
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from reidlib import __version__, plots
from reidlib.evaluation import Experiment
from reidlib.files import atomic, shipped
from reidlib.methods import Matcher
from reidlib.workflow.folder import RESULTS
from reidlib.workflow.parameters import check, declared
from reidlib.workflow.runner import find_notebook, read_notebook

PROVENANCE = "provenance.json"
LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "pillow", "matplotlib")
FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


class Output:
    """A notebook's output folder: `out = Output(output_dir, "03_phdl_benchmark", globals())`.

    `notebook` is a name or a path, as for `reidlib run`. Of `values`, only its parameters are recorded.
    """

    def __init__(self, output_dir: str | Path, notebook: str | Path, values: Mapping[str, Any]) -> None:
        self.folder, self.notebook = Path(output_dir).expanduser(), portable(str(notebook))
        path = find_notebook(notebook)
        kinds = declared(read_notebook(path), path.stem)
        given = {name: values[name] for name in kinds if name != "output_dir"}
        self.parameters = {name: portable(value) for name, value in check(given, kinds, path.stem).items()}

    def settings(self, method: type[Matcher]) -> dict[str, Any]:
        """The parameters that are settings of `method`. One left at None keeps the method's default."""
        names = method().get_params()
        return {name: value for name, value in self.parameters.items() if name in names and value is not None}

    def table(self, name: str, table: pd.DataFrame) -> None:
        """Write `<name>.csv`."""
        write_csv(table, self.folder / f"{name}.csv")

    def figure(self, name: str, figure: Figure, table: pd.DataFrame) -> None:
        """Show a figure, and write it as PNG and PDF beside the table it was drawn from."""
        self.table(name, table)
        with plots.theme():
            for suffix, metadata in (("png", {"Software": None}), ("pdf", {"CreationDate": None})):
                with atomic(self.folder / f"{name}.{suffix}") as path:
                    figure.savefig(path, dpi=200, bbox_inches="tight", metadata=metadata)
            display(figure)
        plt.close(figure)

    def command(self) -> str:
        """The shell command that repeats this run."""
        texts = {name: v if isinstance(v, str) else json.dumps(v) for name, v in self.parameters.items()}
        options = [word for name, text in texts.items() for word in ("-p", f"{name}={text}")]
        return shlex.join(["reidlib", "run", self.notebook, *options])

    def finish(self, results: pd.DataFrame, experiment: Experiment, **facts: Any) -> None:
        """Write the provenance, with any further `facts`, and then the results, which mark a finished run."""
        versions = {"reidlib": __version__, "python": platform.python_version(), "opencv": cv2.__version__}
        record = {
            "command": self.command(),
            **{name: portable(value) for name, value in experiment.settings().items()},
            "parameters": self.parameters,
            **facts,
            "versions": versions | {name: version(name) for name in LIBRARIES},
        }
        with atomic(self.folder / PROVENANCE) as path:
            path.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8", newline="\n")
        write_csv(results, self.folder / RESULTS)


def portable(value: Any) -> Any:
    """Cut an absolute path down to its last part, so that a record names no folder of this machine."""
    if isinstance(value, list):
        return [portable(item) for item in value]
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write the columns and any named index. Text that a spreadsheet would run gets a leading apostrophe."""

    def tidy(cell: Any) -> Any:
        if isinstance(cell, float):
            return float(f"{cell:.8g}")
        return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell

    table = table.reset_index(drop=not any(table.index.names)).map(tidy).rename(columns=tidy)
    with atomic(path) as scratch:
        table.to_csv(scratch, index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def read_csv(path: Path) -> pd.DataFrame:
    """Read what `write_csv` wrote, without its apostrophes."""

    def restore(cell: Any) -> Any:
        return cell.removeprefix("'") if isinstance(cell, str) and FORMULA.match(cell) else cell

    return pd.read_csv(path, keep_default_na=False, na_values=[""]).map(restore).rename(columns=restore)


def recorded(dataset: str, notebook: str, table: str = "results") -> pd.DataFrame | None:
    """A table that `make figures` recorded on a benchmark, or None if there is none."""
    path = shipped("figures") / dataset / notebook / f"{table}.csv"
    return read_csv(path) if path.is_file() else None
