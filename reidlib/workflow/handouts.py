"""Students' copies of the notebooks, derived from the solutions. `reidlib.course` gives the format."""

import re
from collections.abc import Iterator
from pathlib import Path

import nbformat

from reidlib.files import atomic
from reidlib.workflow.runner import shipped_notebooks

SOLUTION = re.compile(r"# BEGIN SOLUTION\n.*?# END SOLUTION", re.DOTALL)
BLANK = "raise NotImplementedError  # your answer replaces this line"


def student_copy(path: Path) -> nbformat.NotebookNode:
    """The notebook without its solutions and outputs."""
    notebook = nbformat.read(path, as_version=4)
    notebook.cells = [cell for cell in notebook.cells if "solution" not in cell.metadata.get("tags", [])]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(source=SOLUTION.sub(BLANK, cell.source), outputs=[], execution_count=None)
    return notebook


def write_course(out: Path) -> Iterator[str]:
    """Write the copies that `out` lacks, and yield a line for each. A file already there may hold answers."""
    for path in shipped_notebooks().values():
        target = out.expanduser() / path.name
        if target.exists() or target.is_symlink():
            yield f"kept  {target} (already there; move it to get a fresh copy)"
            continue
        with atomic(target) as scratch:
            nbformat.write(student_copy(path), scratch)
        yield f"wrote {target}"
