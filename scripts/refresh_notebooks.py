"""Rewrite the outputs stored in notebooks: `python -m scripts.refresh_notebooks [NAME...]`."""

import os
import re
import sys
import tempfile
from pathlib import Path

import nbformat

from reidlib.errors import ReidError
from reidlib.files import atomic
from reidlib.workflow.runner import KERNELSPEC, execute, find_notebook, read_notebook, shipped_notebooks

WIDGET = "application/vnd.jupyter.widget-view+json"


def drop_widgets(cell: nbformat.NotebookNode) -> None:
    """Remove the outputs that only a running kernel can show."""
    if cell.cell_type == "code":
        cell.outputs = [output for output in cell.outputs if WIDGET not in output.get("data", {})]


def tidy(cell: nbformat.NotebookNode) -> None:
    """Remove what differs between two runs of a cell: timings, widget ids and memory addresses."""
    cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.tags else {}
    drop_widgets(cell)
    if cell.cell_type == "code":
        for data in (output.data for output in cell.outputs if "text/plain" in output.get("data", {})):
            data["text/plain"] = re.sub(r" at 0x[0-9a-fA-F]+", " at 0x0", data["text/plain"])


def refresh(path: Path) -> None:
    """Run a notebook with its defaults in its own folder, as nbval does, and store the outputs."""
    notebook = read_notebook(path)
    if failure := execute(notebook, path.stem, path.absolute().parent):
        raise ReidError(failure)
    notebook.metadata = {"kernelspec": KERNELSPEC, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        tidy(cell)
    with atomic(path) as scratch:
        scratch.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")


def main(names: list[str]) -> None:
    """Refresh the named notebooks, or all, from an empty cache so that no output is stale."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["REIDLIB_CACHE"] = cache
        for path in [find_notebook(name) for name in names or shipped_notebooks().values()]:
            print(f"refreshing {path.stem}", file=sys.stderr)
            refresh(path)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except ReidError as error:
        sys.exit(f"Error: {error}")
