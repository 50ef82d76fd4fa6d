"""Run the shipped notebooks that suit one data set, and write the report."""

import hashlib
import os
import sys
import time
from pathlib import Path

from reidlib import data
from reidlib.workflow.output_folder import check_free, claimed
from reidlib.workflow.report import INDEX, withdraw_report, write_report
from reidlib.workflow.runner import run_notebook, shipped_notebooks

OVERVIEW = "00_overview"  # runs last, so that its scoreboard sees this run
NEED_VIDEOS = {
    "01_data_preparation": "it is mostly about walking cycles",
    "02_phdl_derivation": "it derives PHDL, which matches an image to videos",
    "03_phdl_benchmark": "it benchmarks image-to-video matching",
    "04_phdl_sensitivity": "it scans PHDL's image-to-video settings",
    "05_phdl_convergence": "it follows PHDL's fit to videos",
}
NEED_PICTURES = {
    "01_data_preparation": "it turns pictures into features",
    "03_phdl_benchmark": "it compares descriptors of videos",
    "08_beyond_the_papers": "it compares descriptors",
    "12_many_cameras": "it compares descriptors",
}


def unsuited(dataset: data.Dataset) -> dict[str, str]:
    """The notebooks that cannot run on a data set, each with the reason."""
    needs = ((NEED_VIDEOS, dataset.stills, "stills"), (NEED_PICTURES, dataset.precomputed, "features"))
    return {
        name: f"{reason}, and {dataset.name} has only {content}"
        for table, applies, content in needs
        if applies
        for name, reason in table.items()
    }


def default_folder(dataset: data.Dataset, given: str | Path) -> Path:
    """`results/<name>`. A user's own data adds a hash of its place, since two sets may have one name."""
    if not dataset.own:
        return Path("results", dataset.name)
    place = hashlib.sha256(os.fsencode(Path(given).expanduser().resolve())).hexdigest()
    return Path("results", f"{dataset.name}-{place[:8]}")


def reproduce(dataset: str | Path = "synthetic", out: Path | None = None) -> Path:
    """Run each notebook and write the report. Those that need videos or pictures may be left out.

    Parameters
    ----------
    dataset : str or Path
        As for `reidlib.data.load`.
    out : Path, optional
        Each notebook gets a folder in it. The default is under `results`.

    Returns
    -------
    Path
        The report's first page.
    """
    loaded = data.load(str(dataset))
    out = Path(out or default_folder(loaded, dataset)).expanduser()
    if ".." in Path(dataset).parts:  # of an absolute path, the records keep only the last part
        dataset = os.path.abspath(Path(dataset).expanduser())  # noqa: PTH100 (a link keeps its name)
    left_out = {name: why for name, why in sorted(unsuited(loaded).items()) if name in shipped_notebooks()}
    notebooks = {name: path for name, path in shipped_notebooks().items() if name not in left_out}
    for name, reason in left_out.items():
        print(f"leaving out {name}: {reason}", file=sys.stderr)
    place = out.resolve() if ".." in out.parts else out
    with claimed(out):
        check_free(out, [INDEX, *(f"{name}.html" for name in notebooks)])
        executed = []
        for number, name in enumerate(sorted(notebooks, key=lambda name: name == OVERVIEW), 1):
            print(f"[{number}/{len(notebooks)}] {name} on {loaded.name}", file=sys.stderr)
            start = time.monotonic()
            own = {"folders": [place]} if name == OVERVIEW and not loaded.synthetic else {}
            executed.append(run_notebook(notebooks[name], {"dataset": dataset, **own}, place / name))
            withdraw_report(out)
            print(f"      done in {time.monotonic() - start:.0f} s", file=sys.stderr)
        return write_report(sorted(executed), out, loaded.name, loaded.synthetic, left_out)
