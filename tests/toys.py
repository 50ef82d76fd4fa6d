"""Small notebooks for the tests of the runner."""

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

PARAMETERS = """\
dataset = "synthetic"
seed = 0  # a comment with k=20
output_dir = "results"
splits: int | str = 3
cameras: str = ""
methods: list[str] = ["phdl"]
sizes = [10, 20]
pair: tuple[int, str] = (1, "a")
alpha = 0.5
tune = True
limit: float | None = None
extra = None
"""
SAVE = """\
from pathlib import Path
out = Path(output_dir)
out.mkdir(exist_ok=True)
_ = (out / "results.csv").write_text(f"seed\\n{seed}\\n")
"""


def toy(path, *sources, parameters=PARAMETERS):
    """Write a notebook whose own cells start at number 3."""
    cells = [new_markdown_cell("# A toy"), new_code_cell(parameters, metadata={"tags": ["parameters"]})]
    path.parent.mkdir(exist_ok=True)
    nbformat.write(new_notebook(cells=[*cells, *map(new_code_cell, sources)]), path)
    return path
