"""Run a notebook over a grid. A point's folder is named by a hash of its settings, so a sweep resumes."""

import json
import sys
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

import nbformat

from reidlib import plots
from reidlib.data import load
from reidlib.data.dataset import parse_cameras
from reidlib.errors import ReidError
from reidlib.files import scratch_folder, writing
from reidlib.inputs.log import Inputs, changes
from reidlib.workflow.output import PROVENANCE
from reidlib.workflow.output_folder import RESULTS, check_free, claimed, publish, read_manifest, written
from reidlib.workflow.parameters import check, defaults
from reidlib.workflow.runner import destination, open_notebook, shipped_notebooks
from reidlib.workflow.sweep.backends import changes_on_cluster, run_here, run_on_cluster
from reidlib.workflow.sweep.grid import expand
from reidlib.workflow.sweep.point import Outcome, Point, content, digest, library, sources
from reidlib.workflow.sweep.summary import cell, join, plot
from reidlib.workflow.tables import Rows, read_rows, write_csv

POINTS, PLOT = "points.csv", "results.png"
INPUTS = ".reidlib-inputs.json"
BATCH = 200  # points whose inputs are checked together
QUICK = 0.5  # seconds; tables that take longer to write are not written after every point


class Sweep:
    """The checked points of a grid, by key, and what is known of each."""

    def __init__(
        self, notebook: str | Path, grid: Mapping[str, Any], parameters: Mapping[str, Any], out: Path | None
    ) -> None:
        path, source, kinds = open_notebook(notebook)
        if both := sorted(grid.keys() & parameters.keys()):
            raise ReidError(f"the parameter {both[0]!r} is both swept and fixed; keep one")
        self.name, fixed = path.stem, check(parameters, kinds, path.stem)
        self.out = destination(f"{self.name}-sweep", fixed.pop("output_dir", None), out)
        combinations, unset = expand(grid, kinds, self.name), defaults(source, self.name) | {"output_dir": ""}
        if path.resolve() in map(Path.resolve, shipped_notebooks().values()):
            check_data([unset | fixed | values for values in combinations])
        for code in (c for c in source.cells if c.cell_type == "code"):
            code.update(outputs=[], execution_count=None)
        text, version, hashed = nbformat.writes(source), library(), cache(content)
        cells = digest([self.name, [(c.cell_type, c.source, c.metadata.tags) for c in source.cells]])
        self.grid: dict[str, dict[str, Any]] = {}
        self.points: dict[str, Point] = {}
        for values in combinations:
            data = {named: hashed(*named) for named in sources(unset | fixed | values)}
            key = digest([unset | fixed | values, cells, version, sorted(data.items())])
            given = fixed | values | {"output_dir": str(self.folder(key))}
            self.grid[key], self.points[key] = values, Point(self.name, text, given, version, data)
        self.rows: dict[str, Rows] = {}
        self.failures: dict[str, str] = {}
        self.outdated = Counter[str]()  # why finished points must run again

    def folder(self, key: str) -> Path:
        return self.out / "points" / key

    def describe(self, key: str) -> str:
        return " ".join(f"{name}={cell(value)}" for name, value in self.grid[key].items())

    def resume(self, scheduler: str | None = None) -> dict[str, Point]:
        """Read the points that are finished and still true, and return the others.

        Refuse if a file of the user's is in the way.
        """
        check_free(self.out, [RESULTS, POINTS, PLOT])
        if written(self.out) and POINTS not in dict(read_manifest(self.out)):
            raise ReidError(f"{self.out} holds the results of a single run; choose another folder with --out")
        finished, executed = [], f"{self.name}.ipynb"
        for key in self.points:
            if {RESULTS, INPUTS} <= {*written(self.folder(key))} and (self.folder(key) / executed).is_file():
                finished.append(key)
            else:
                check_free(self.folder(key), [RESULTS, executed, f"{self.name}.failed.ipynb"])
        for first in range(0, len(finished), BATCH):
            keys = finished[first : first + BATCH]
            runs = [Inputs(*json.loads((self.folder(key) / INPUTS).read_bytes())) for key in keys]
            reasons = changes_on_cluster(runs, scheduler) if scheduler else changes(runs)
            for key, reason in zip(keys, reasons, strict=True):
                if reason:
                    check_free(self.folder(key))
                    self.outdated[reason] += 1
                else:
                    self.rows[key] = read_rows((self.folder(key) / RESULTS).read_bytes())
        return {key: point for key, point in self.points.items() if key not in self.rows}

    def keep(self, key: str, outcome: Outcome) -> None:
        """Store a point's files, and note its rows or its failure."""
        files, failure = outcome.files | {INPUTS: json.dumps(outcome.inputs).encode()}, outcome.failure
        try:
            rows = [] if failure else read_rows(files[RESULTS])
        except ValueError as error:
            failure = f"its {RESULTS} is not a table ({' '.join(str(error).split())}); write it as UTF-8 CSV"
            files = {f"{self.name}.failed.ipynb": files[f"{self.name}.ipynb"]}
        with claimed(self.folder(key)), scratch_folder(self.folder(key)) as scratch, writing(self.out):
            for name, data in files.items():
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name).write_bytes(data)
            publish(scratch, self.folder(key))
        if failure:
            self.failures[key] = failure
        else:
            self.rows[key] = rows

    def status(self, key: str) -> str:
        return "done" if key in self.rows else "failed" if key in self.failures else "not run"

    def title(self) -> str:
        """The notebook, and the data behind its numbers where the points recorded that."""
        origins = set()
        for key in self.rows:
            with suppress(OSError, ValueError, KeyError, TypeError):
                origins.add(plots.source(json.loads((self.folder(key) / PROVENANCE).read_bytes())))
        return ", ".join([self.name, *sorted(origins)])

    def write(self, with_plot: bool = False) -> None:
        """Replace the sweep's tables and plot with those of this grid's finished points."""
        states = {k: [{"status": self.status(k), "error": self.failures.get(k, "")}] for k in self.grid}
        with scratch_folder(self.out) as scratch:
            write_csv(join(self.grid, states), scratch / POINTS)
            if self.rows:
                write_csv(table := join(self.grid, self.rows), scratch / RESULTS)
                if with_plot:
                    plot(table, len(next(iter(self.grid.values()))), self.title(), scratch / PLOT)
            publish(scratch, self.out)


def check_data(points: list[dict[str, Any]]) -> None:
    """Refuse data sets and cameras on which a shipped notebook would fail."""
    loaded = cache(load)
    for dataset, cameras in dict.fromkeys((point["dataset"], point.get("cameras")) for point in points):
        loaded(dataset).people(parse_cameras(cameras) if cameras else None)


def run_sweep(
    notebook: str | Path,
    grid: Mapping[str, Any],
    parameters: Mapping[str, Any] | None = None,
    out: Path | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Path:
    """Run the points of a grid that are not done yet.

    If any point fails, the others still run and are written, and then ReidError is raised.

    Parameters
    ----------
    notebook : str or Path
        A shipped notebook's name, or a path.
    grid : mapping
        Each swept parameter's values.
    parameters : mapping, optional
        Values for all points.
    out : Path, optional
        The sweep's folder.
    jobs : int, optional
        Kernels at a time.
    scheduler : str, optional
        The address of a Dask scheduler to run on.

    Returns
    -------
    Path
        The joined table.
    """
    if jobs is not None and (scheduler is not None or jobs < 1):
        raise ReidError("give --jobs as 1 or more, or --scheduler, but not both")
    if scheduler == "":
        raise ReidError("--scheduler is empty; give the address that `dask scheduler` prints")
    sweep = Sweep(notebook, grid, parameters or {}, out)
    with claimed(sweep.out):
        return _run(sweep, jobs, scheduler)


def _run(sweep: Sweep, jobs: int | None, scheduler: str | None) -> Path:
    pending, total = sweep.resume(scheduler), len(sweep.points)
    print(f"{sweep.name}: {total} points, {len(sweep.rows)} reused, {len(pending)} to run", file=sys.stderr)
    for reason, count in sweep.outdated.most_common(3):
        print(f"{count} cannot be reused: {reason}", file=sys.stderr)
    if pending:
        sweep.write()  # rows of an earlier grid go now, in case this process is killed
        outcomes = run_on_cluster(pending, scheduler) if scheduler else run_here(pending, jobs or 1)
        due = 0.0
        try:
            with closing(outcomes):
                for key, outcome in outcomes:
                    sweep.keep(key, outcome)
                    count, state = len(sweep.rows) + len(sweep.failures), sweep.failures.get(key, "done")
                    if doubt := outcome.inputs.doubt:
                        state += f" (it will not be reused: {doubt})"
                    if (start := time.monotonic()) >= due:
                        sweep.write()
                        due = start + 10 * took if (took := time.monotonic() - start) > QUICK else 0
                    print(f"[{count}/{total}] {sweep.describe(key)}: {state}", file=sys.stderr)
        finally:
            sweep.write()
    sweep.write(with_plot=True)
    if failed := [key for key in sweep.points if key in sweep.failures]:
        raise ReidError(
            f"{len(failed)} of {total} points failed, first {sweep.describe(failed[0])}: "
            f"{sweep.failures[failed[0]]} (see {sweep.out / POINTS}; repeat the command to retry them)"
        )
    return sweep.out / RESULTS
