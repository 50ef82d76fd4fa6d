"""The HTML report: an index of figures and tables, and a page for each executed notebook."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import nbformat
from nbconvert import HTMLExporter

from reidlib import __version__
from reidlib.files import scratch_folder, writing
from reidlib.workflow.output_folder import RESULTS, publish, written
from scripts.refresh_notebooks import drop_widgets

INDEX = "index.html"
ROWS_SHOWN = 25


def shorten(cell: str) -> str:
    """Round a long decimal to four significant digits; leave ids such as `007` alone. Cut a long text."""
    if len(cell) > 200:
        return cell[:40] + "…"
    return f"{float(cell):.4g}" if re.fullmatch(r"-?\d+\.\d{5,}(e[-+]\d+)?", cell) else cell


def read_table(path: Path) -> dict[str, Any]:
    """The header and the first rows of a CSV file, as text."""
    csv.field_size_limit(2**31 - 1)  # a cell of per-query scores is long
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = list(csv.reader(file)) or [[]]
    shown = [list(map(shorten, row)) for row in rows[:ROWS_SHOWN]]
    return {"header": header, "rows": shown, "length": len(rows)}


def section(executed: Path, notebook: nbformat.NotebookNode) -> dict[str, Any]:
    """What the index shows of one run: its title, its figures, and its tables with the results first."""
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    heading = re.search(r"^# +(.+)", prose, re.MULTILINE)
    names = sorted(written(executed.parent), key=lambda name: name != RESULTS)
    return {
        "name": executed.stem,
        "title": heading[1] if heading else executed.stem,
        "figures": [name for name in names if name.endswith(".png")],
        "tables": {name: read_table(executed.parent / name) for name in names if name.endswith(".csv")},
    }


def as_page(notebook: nbformat.NotebookNode, name: str, pages: Sequence[str]) -> str:
    """A notebook as HTML. Its links to notebooks lead to their `pages`, or become text if there is none."""

    def relink(link: re.Match[str]) -> str:
        return f"[{link[1]}]({link[2]}.html)" if link[2] in pages else link[1]

    notebook.metadata.pop("widgets", None)  # with no kernel, their sliders would do nothing
    for cell in notebook.cells:
        drop_widgets(cell)
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"\[([^][]+)\]\((\w+)\.ipynb\)", relink, cell.source)
    exporter = HTMLExporter(exclude_input_prompt=True, exclude_output_prompt=True)
    exporter.log.setLevel("ERROR")  # it warns of every plot that has no alternative text
    page, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": name}})
    page = page.replace('class="dataframe"', 'class="dataframe tex2jax_ignore"')  # a name is no formula
    return page.replace("automatic: true", "automatic: false", 1)  # MathJax's line breaks tear tables apart


def withdraw_report(out: Path) -> None:
    """Remove an earlier report's pages, once the results that they show have been replaced."""
    for name in written(out):
        if name.endswith(".html"):
            (out / name).unlink()


def write_report(
    executed: Sequence[Path], out: Path, dataset: str, synthetic: bool, left_out: Mapping[str, str]
) -> Path:
    """Write the pages for notebooks that ran into `out/<name>/`, and return the index."""
    notebooks = {path: nbformat.read(path, as_version=4) for path in executed}
    templates = jinja2.Environment(loader=jinja2.PackageLoader("reidlib.workflow", ""), autoescape=True)
    index = templates.get_template("report.html").render(
        sections=[section(path, notebook) for path, notebook in notebooks.items()],
        dataset=dataset,
        synthetic=synthetic,
        left_out=left_out,
        results=RESULTS,
        version=__version__,
    )
    with scratch_folder(out) as scratch:
        for path, notebook in notebooks.items():
            page = as_page(notebook, path.stem, [other.stem for other in executed])
            with writing(out):
                (scratch / f"{path.stem}.html").write_text(page, encoding="utf-8")
        with writing(out):
            (scratch / INDEX).write_text(index, encoding="utf-8")
        publish(scratch, out, keep_earlier=True)
    return out / INDEX
