"""Record results on the real benchmarks: `python -m scripts.record_figures [NAME...]`."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from reidlib.data.benchmarks import vacant
from reidlib.errors import ReidError, choose
from reidlib.files import data_root, scratch_folder, shipped
from reidlib.workflow.output import PROVENANCE
from reidlib.workflow.output_folder import check_free, publish
from reidlib.workflow.runner import run_notebook
from scripts import write_pages


class Job(NamedTuple):
    dataset: str
    notebook: str
    parameters: dict[str, Any]
    protocol: str = ""  # ends the data set's folder name, for a second run of one notebook
    splits_file: str = ""  # used if it is in `$REIDLIB_DATA/splits`


VIDEO = ("ward", "ilids-vid", "prid2011")
STILLS = ("viper", "caviar4reid", "prid2011-stills", "ilids", "ethz")
JOBS = [
    *(Job(dataset, "01_data_preparation", {}) for dataset in VIDEO),
    Job("ward", "02_phdl_derivation", {"all_pairs": True}),
    *(
        Job(dataset, notebook, {"all_pairs": dataset == "ward"})
        for notebook in ("03_phdl_benchmark", "04_phdl_sensitivity", "05_phdl_convergence")
        for dataset in VIDEO
    ),
    Job("viper", "06_kvasl_derivation", {}),
    *(Job(dataset, "07_kvasl_kernels", {}) for dataset in STILLS),
    Job("caviar4reid", "07_kvasl_kernels", {"cameras": "1,2"}, "-cameras"),
    Job("viper", "08_beyond_the_papers", {"deep": True}, splits_file="viper_splits.json"),
    Job("ward", "08_beyond_the_papers", {"deep": True, "all_pairs": True}),
    *(
        Job(dataset, "10_every_reading", {"all_pairs": dataset == "ward", "thorough": True})
        for dataset in VIDEO
    ),
    *(Job(dataset, "10_every_reading", {}) for dataset in STILLS),
    Job("caviar4reid", "10_every_reading", {"cameras": "1,2"}, "-cameras"),
    Job("market1501", "12_many_cameras", {"deep": True}),
    Job("market1501", "12_many_cameras", {"parts": ["readings"]}, "-readings"),
    Job("market1501", "12_many_cameras", {"parts": ["reranking"], "deep": True}, "-reranking"),
]


def select(names: Sequence[str]) -> list[Job]:
    """The jobs for the named data sets and notebooks. With no data set named, those that are present."""
    datasets = dict.fromkeys(job.dataset for job in JOBS)
    notebooks = dict.fromkeys(job.notebook for job in JOBS)
    for name in names:
        choose("data set or notebook", name, datasets | notebooks)
    present = {name for name in datasets if not vacant(data_root() / name.removesuffix("-stills"))}
    wanted, chosen = datasets.keys() & names or present, notebooks.keys() & names or notebooks
    if jobs := [job for job in JOBS if job.dataset in wanted and job.notebook in chosen]:
        return jobs
    raise ReidError(f"there is nothing to record from {data_root()}; see `reidlib data list`")


def belongs(path: Path) -> bool:
    """Whether a file is a record: provenance, a table or the plot of one, and not from the simulator."""
    tabled = path.suffix in (".csv", ".png", ".pdf") and path.with_suffix(".csv").is_file()
    return path.name == PROVENANCE or (tabled and not path.name.startswith("simulator_"))


def record(job: Job, root: Path) -> Path:
    """Run one job, and put its records in `root/<data set>/<notebook>/` in place of the earlier ones."""
    folder = root / (job.dataset + job.protocol) / Path(job.notebook).stem
    check_free(folder)
    run = Path(tempfile.mkdtemp(prefix="reidlib-"))  # it outlives a failure, whose message points into it
    splits = data_root() / "splits" / job.splits_file
    given = {"splits": str(splits.absolute())} if splits.is_file() else {}
    run_notebook(job.notebook, {"dataset": job.dataset, **given, **job.parameters}, run)
    with scratch_folder(folder) as scratch:
        for path in filter(belongs, run.iterdir()):
            shutil.copyfile(path, scratch / path.name)
        publish(scratch, folder)
    shutil.rmtree(run)
    return folder


@click.command()
@click.argument("names", nargs=-1)
@click.option("--out", type=click.Path(path_type=Path), default=shipped("figures"), help="Where to write.")
def main(names: tuple[str, ...], out: Path) -> None:
    """Run the notebooks on the benchmarks that are present. NAMES are data sets or notebooks to keep to."""
    try:
        for job in select(names):
            click.echo(f"{job.notebook} on {job.dataset}", err=True)
            click.echo(record(job, out))
            if out == shipped("figures"):
                write_pages.rewrite()  # after each job, since a later one may fail
    except ReidError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
