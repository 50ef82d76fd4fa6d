"""What a notebook leaves behind: tables, each plot beside its data, and a record of how to repeat the run."""

import json
import platform
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from reidlib import __version__, plots
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment
from reidlib.files import scratch_folder, shipped, writing
from reidlib.methods import Matcher
from reidlib.workflow import output_folder
from reidlib.workflow.live import LiveParameters
from reidlib.workflow.output_folder import ELSEWHERE, RESULTS
from reidlib.workflow.parameters import portable
from reidlib.workflow.runner import find_notebook, read_notebook
from reidlib.workflow.tables import read_csv, write_csv

PROVENANCE = "provenance.json"
LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "pillow", "matplotlib")


class Output:
    """A notebook's output folder: `out = Output(output_dir, "03_phdl_benchmark", globals())`.

    The first write, and the first after a parameter has changed, moves an earlier run to `previous/`. A file
    of the user's is never replaced.

    Parameters
    ----------
    output_dir : str or Path
        The folder.
    notebook : str or Path
        A shipped notebook's name, or a path.
    values : mapping
        The notebook's variables. Only its parameters are read, and they are read afresh each time.
    """

    def __init__(self, output_dir: str | Path, notebook: str | Path, values: Mapping[str, Any]) -> None:
        path = find_notebook(notebook)
        self.notebook, self._name = portable(str(notebook)), path.stem
        self._live = LiveParameters(read_notebook(path), path.stem, values)
        self._fixed_folder = None if values.get("output_dir") is output_dir else output_dir
        self._run: object = None  # the folder and the parameters of the files in `_manifest`
        self._manifest = output_folder.Entries()  # as this run last left it
        self._live.read()
        output_folder.check_free(self.folder, [RESULTS, PROVENANCE])
        output_folder.check_owner(self.folder, self._name)

    @property
    def folder(self) -> Path:
        """Where the files go."""
        return Path(self._live.folder() if self._fixed_folder is None else self._fixed_folder).expanduser()

    @property
    def parameters(self) -> dict[str, Any]:
        """The notebook's parameters as they are now, with no local path."""
        return portable(self._live.read(used=self._live.kinds))

    @contextmanager
    def _writing(self) -> Iterator[Path]:
        """Yield a scratch folder, whose files join those of this run if the block succeeds."""
        self._live.require_fresh()
        if self._run != (run := (self.folder, self._live.read())):
            self._run, self._manifest = run, output_folder.Entries()
        with output_folder.claimed(self.folder), scratch_folder(self.folder) as scratch:
            if self._manifest and self._manifest != output_folder.read_manifest(self.folder):
                raise ReidError(f"{self.folder} changed during this run; start from the top, or {ELSEWHERE}")
            with writing(self.folder):
                yield scratch
            if not self._manifest:
                output_folder.check_owner(self.folder, self._name)
                output_folder.set_aside(self.folder)
                (scratch / output_folder.mark(self._name)).touch()
            output_folder.publish(scratch, self.folder, keep_earlier=True)
            self._manifest = output_folder.read_manifest(self.folder)

    def settings(self, method: type[Matcher]) -> dict[str, Any]:
        """The parameters that are settings of `method`. One left at None keeps the method's default."""
        found = self._live.read(used=method().get_params())
        return {name: found[name] for name in method().get_params() if found.get(name) is not None}

    def table(self, name: str, table: pd.DataFrame) -> None:
        """Write `<name>.csv`."""
        with self._writing() as scratch:
            write_csv(table, scratch / f"{name}.csv")

    def text(self, name: str, text: str) -> None:
        """Write a file of `text` under this `name`, such as a table in LaTeX."""
        with self._writing() as scratch:
            (scratch / name).write_text(text, encoding="utf-8", newline="\n")

    def figure(self, name: str, figure: Figure, table: pd.DataFrame) -> None:
        """Show a figure, and write it as PNG and PDF beside the table it was drawn from."""
        with self._writing() as scratch, plots.theme():
            write_csv(table, scratch / f"{name}.csv")
            plots.save(figure, scratch / name)
            display(figure)

    def command(self) -> str:
        """The shell command that repeats this run."""
        texts = {name: v if isinstance(v, str) else json.dumps(v) for name, v in self.parameters.items()}
        options = [word for name, text in texts.items() for word in ("-p", f"{name}={text}")]
        return shlex.join(["reidlib", "run", self.notebook, *options])

    def finish(
        self, results: pd.DataFrame, experiment: Experiment | Sequence[Experiment], **facts: Any
    ) -> None:
        """Write the provenance, with any further `facts`, and then the results, which mark a finished run.

        Several experiments are one data set's pairs of cameras.
        """
        first, *others = experiment if isinstance(experiment, Sequence) else [experiment]
        if others:
            facts |= {"camera_pairs": 1 + len(others), "all_cameras_digest": first.dataset.digest()}
        versions = {"reidlib": __version__, "python": platform.python_version(), "opencv": cv2.__version__}
        record = {
            "command": self.command(),
            **{name: portable(value) for name, value in first.settings().items()},
            "parameters": self.parameters,
            **facts,
            "versions": versions | {name: version(name) for name in LIBRARIES},
        }
        for note in first.notes:  # what was left out
            print(note)
        with self._writing() as scratch:
            text = json.dumps(record, indent=1, default=repr) + "\n"
            (scratch / PROVENANCE).write_text(text, encoding="utf-8", newline="\n")
            write_csv(results, scratch / RESULTS)


def recorded(dataset: str, notebook: str, table: str = "results") -> pd.DataFrame | None:
    """A table that `make figures` recorded on a benchmark, or None if there is none.

    Parameters
    ----------
    dataset, notebook : str
        The folders in `figures/`.
    table : str
        The name of a CSV file there.
    """
    path = shipped("figures") / dataset / notebook / f"{table}.csv"
    return read_csv(path) if path.is_file() else None
