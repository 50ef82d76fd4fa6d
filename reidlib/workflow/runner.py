"""Run one notebook through papermill, strictly: a run either leaves fresh results or says why not."""

import os
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any

import nbformat
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from papermill.engines import NBClientEngine
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook
from papermill.translators import translate_parameters

from reidlib.errors import ReidError, choose
from reidlib.files import scratch_folder, shipped, writing
from reidlib.workflow.client import Kernels
from reidlib.workflow.output_folder import RESULTS, check_free, check_owner, claimed, publish
from reidlib.workflow.parameters import check, declared, portable

KERNELSPEC = {"display_name": "Python 3", "language": "python", "name": "python3"}
RUNNING = (
    "REIDLIB_NOTEBOOK"  # tells a sweep's kernel where its notebook is, since a worker has only that copy
)
STARTS = 3  # kernels that start together can pick the same port
OUTPUT_PATIENCE = 120  # seconds for the last output of a cell that has ended; a cell itself has no limit


def shipped_notebooks() -> dict[str, Path]:
    """The numbered notebooks by name, in reading order."""
    return {path.stem: path for path in sorted(shipped("notebooks").glob("[0-9][0-9]_*.ipynb"))}


def find_notebook(notebook: str | Path) -> Path:
    """The file at this path, or the shipped notebook of this name."""
    path = Path(notebook).expanduser()
    if (running := os.environ.get(RUNNING)) and path.name in (Path(running).name, Path(running).stem):
        return Path(running)
    if path.is_file():
        return path
    return choose("notebook", str(notebook).removesuffix(".ipynb"), shipped_notebooks())


def read_notebook(path: Path) -> NotebookNode:
    """Load a notebook, and set it for the standard Python kernel."""
    try:
        notebook = load_notebook_node(nbformat.read(path, as_version=4))
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        raise ReidError(f"cannot read {path} as a notebook; give an .ipynb file saved by Jupyter") from error
    notebook.metadata.kernelspec = nbformat.from_dict(KERNELSPEC)
    return notebook


def open_notebook(notebook: str | Path) -> tuple[Path, NotebookNode, dict[str, Any]]:
    """The path, the cells and the parameters' types of a notebook that is fit to run."""
    path = find_notebook(notebook)
    source = read_notebook(path)
    kinds = declared(source, path.stem)
    if "output_dir" not in kinds:
        raise ReidError(f"{path.stem} has no parameter 'output_dir'; add it, and write {RESULTS} there")
    return path, source, kinds


def execute(
    notebook: NotebookNode,
    name: str,
    cwd: Path,
    kernels: Kernels | None = None,
    variables: Mapping[str, str] | None = None,
    first_line: str = "",
    bar: bool = True,
) -> str | None:
    """Run the cells in place, with these environment `variables`. Return None, or why it failed."""
    kernels = kernels or Kernels()
    run = partial(
        NBClientEngine.execute_notebook,
        notebook,
        kernel_name="python3",
        kernel_manager_class=kernels.manager(variables or {}, first_line),
        resources={"metadata": {"path": str(cwd)}},
        progress_bar=bar and {"desc": name, "leave": False, "disable": None},
        coalesce_streams=True,
        iopub_timeout=OUTPUT_PATIENCE,
    )
    for attempt in range(1, STARTS + 1):
        try:
            _interruptibly(run, kernels)
            break
        except DeadKernelError:
            return f"{name} failed in {last_cell(notebook)[0]}: the kernel died, perhaps for lack of memory"
        except CellTimeoutError:
            return f"{name} failed in {last_cell(notebook)[0]}: its output was lost; print less"
        except RuntimeError as error:
            if attempt == STARTS or kernels.stopped:
                return f"{name} failed: the kernel did not start ({error}); check that ipykernel is installed"
    place, cell = last_cell(notebook)
    if not cell.metadata.papermill.exception:
        return None
    causes = [f"{out.ename}: {out.evalue}" for out in cell.outputs if out.output_type == "error"]
    cause = " ".join(" ".join(causes).removeprefix("ReidError: ").split()).rstrip(":")
    return f"{name} failed in {place}: {cause[:600]}"


def _interruptibly(run: Callable[[], object], kernels: Kernels) -> None:
    """On another thread, since on the main one nbclient would take Ctrl-C for a kernel's death."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run)
        try:
            wait([future])
        except BaseException:
            kernels.stop()
            raise
    future.result()


def last_cell(notebook: NotebookNode) -> tuple[str, NotebookNode]:
    """The last cell that started, named by its position in the source notebook and its first line."""
    cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.tags]
    started = [cell for cell in cells if cell.metadata.papermill.start_time]
    first_line = started[-1].source.strip().partition("\n")[0]
    return f"cell {len(started)} (`{first_line[:50]}`)", started[-1]


def execute_into(
    notebook: NotebookNode, name: str, values: dict[str, Any], scratch: Path, **options: Any
) -> str | None:
    """Run in the caller's folder with `scratch` for `output_dir`; record the values with no local path."""
    parameterize_notebook(notebook, values | {"output_dir": str(scratch)})
    failure = execute(notebook, name, Path.cwd(), **options)
    notebook.metadata.papermill.parameters = values = portable(values)
    injected = next(cell for cell in notebook.cells if "injected-parameters" in cell.metadata.tags)
    injected.source = translate_parameters("python3", "python", values, "Parameters")
    if failure is None and not (scratch / RESULTS).is_file():
        return f"{name} wrote no {RESULTS}; write that table into output_dir in its last cell"
    return failure


def destination(name: str, output_dir: str | None, out: Path | None) -> Path:
    """The one output folder that `--out` and the parameter `output_dir` name between them."""
    given = [Path(folder).expanduser() for folder in (out, output_dir) if folder]
    if len({folder.resolve() for folder in given}) > 1:
        raise ReidError(f"output_dir is {output_dir} but --out is {out}; give only --out")
    return given[0] if given else Path("results", name)


def keep_failed(notebook: NotebookNode, path: Path) -> None:
    """Save a failed notebook beside the earlier results, which stay as they are."""
    with scratch_folder(path.parent) as scratch:
        with writing(path):
            nbformat.write(notebook, scratch / path.name)
        publish(scratch, path.parent, keep_earlier=True)


def publish_or_keep(scratch: Path, out: Path) -> None:
    """Move a finished run into `out`, or into a new folder if a file of the user's is in the way."""
    try:
        publish(scratch, out)
    except ReidError as error:
        spare = Path(tempfile.mkdtemp(prefix="run-", dir=out))
        publish(scratch, spare)
        raise ReidError(f"{error} (this run's results are in {spare})") from error


def run_notebook(notebook: str | Path, parameters: Mapping[str, Any], out: Path | None = None) -> Path:
    """Run a notebook.

    Parameters
    ----------
    notebook : str or Path
        A shipped notebook's name, or a path.
    parameters : mapping
        Values for its parameters.
    out : Path, optional
        Where its files go once the run succeeds. The default is `results/<name>`.

    Returns
    -------
    Path
        The executed copy.
    """
    path, source, kinds = open_notebook(notebook)
    name = path.stem
    values = check(parameters, kinds, name)
    out = destination(name, values.get("output_dir"), out)
    executed, failed = out / f"{name}.ipynb", out / f"{name}.failed.ipynb"
    with claimed(out), scratch_folder(out) as scratch:
        check_free(out, [executed.name, failed.name, RESULTS])
        check_owner(out, name)
        if failure := execute_into(source, name, values | {"output_dir": str(out)}, scratch):
            try:
                keep_failed(source, failed)
            except ReidError as error:  # such as a full disk, which is then the likely cause
                raise ReidError(f"{failure} ({error})") from error
            raise ReidError(f"{failure} (see {failed})")
        with writing(executed):
            nbformat.write(source, scratch / executed.name)
        publish_or_keep(scratch, out)
    return executed
