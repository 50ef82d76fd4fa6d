"""Run the shipped notebooks that suit one data set, and write the report."""

import sys
import time
from pathlib import Path

from reidlib import data
from reidlib.workflow.folder import check_free
from reidlib.workflow.report import INDEX, write_report
from reidlib.workflow.runner import run_notebook, shipped_notebooks

NEED_VIDEOS = {
    "01_data_preparation": "it is mostly about walking cycles",
    "02_phdl_derivation": "it derives PHDL, which matches an image to videos",
    "03_phdl_benchmark": "it benchmarks image-to-video matching",
    "04_phdl_sensitivity": "it scans PHDL's image-to-video settings",
    "05_phdl_convergence": "it follows PHDL's fit to videos",
}


def reproduce(dataset: str | Path = "synthetic", out: Path | None = None) -> Path:
    """Run each notebook into `out/<notebook>/` and return the report's first page.

    `out` is `results/<data set>` by default. A set of stills leaves out the notebooks that need videos.
    """
    loaded = data.load(str(dataset))
    out = Path(out or Path("results", Path(loaded.name).name)).expanduser()
    notebooks = shipped_notebooks()
    for name in sorted(notebooks.keys() & NEED_VIDEOS.keys()) if loaded.stills else ():
        print(f"leaving out {name}: {NEED_VIDEOS[name]}, and {loaded.name} has only stills", file=sys.stderr)
        del notebooks[name]
    check_free(out, [INDEX, *(f"{name}.html" for name in notebooks)])
    executed = []
    for number, (name, path) in enumerate(notebooks.items(), 1):
        print(f"[{number}/{len(notebooks)}] {name} on {loaded.name}", file=sys.stderr)
        start = time.monotonic()
        executed.append(run_notebook(path, {"dataset": dataset}, out / name))
        print(f"      done in {time.monotonic() - start:.0f} s", file=sys.stderr)
    return write_report(executed, out, loaded.name, loaded.synthetic)
