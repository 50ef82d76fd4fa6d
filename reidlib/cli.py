"""The command line. It only parses arguments, and imports late so that `--help` is quick."""

import errno
import io
import json
import signal
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reidlib import __version__
from reidlib.errors import ReidError

if TYPE_CHECKING:
    from reidlib.methods import Matcher

FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
DATASET_HELP = "A name from `reidlib data list`, or a path: a folder, or a .csv, .npz, .mat or .h5 file."
parameters = click.option(
    "-p", "assignments", multiple=True, metavar="NAME=VALUE", help="A setting; repeatable."
)
cameras = click.option(
    "--cameras", metavar="A,B|all", help="The probe camera and the gallery camera, or all pooled."
)
features = click.option(
    "--features", metavar="F[+F]", help="The descriptors, or module:Name.  [default: the method's own]"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class Command(click.Command):
    """Refuses an option that is given twice, of which click would keep the last without a word."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise click.UsageError(f"{option.opts[0]} is given {given.count(option)} times; keep one")
        return super().parse_args(ctx, args)


class Group(click.Group):
    command_class, group_class = Command, type


class Terminated(BaseException):
    """A signal to end. It unwinds the stack as Ctrl-C does, so that kernels stop and scratch files go."""


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Reproduce and study PHDL and KVASL, two person re-identification papers."""


@cli.command()
@click.option("--dataset", default="synthetic", show_default=True, help=DATASET_HELP)
@click.option("--out", type=FOLDER, help="Where to write.  [default: results/DATASET]")
def reproduce(dataset: str, out: Path | None) -> None:
    """Run the notebooks; write them, their figures and tables, and an HTML report."""
    from reidlib.workflow.reproduce import reproduce

    click.echo(f"The results are in {reproduce(dataset, out)}")


@cli.command()
@click.argument("notebook")
@parameters
@click.option("--out", type=FOLDER, help="Where to write.  [default: results/NOTEBOOK]")
def run(notebook: str, assignments: tuple[str, ...], out: Path | None) -> None:
    """Run one notebook, given by its name or its path."""
    from reidlib.workflow.parameters import parse_assignments
    from reidlib.workflow.runner import run_notebook

    click.echo(run_notebook(notebook, parse_assignments(assignments), out))


@cli.command()
@click.argument("notebook")
@click.option("--grid", "axes", multiple=True, metavar="NAME=V1,V2...", help="Values to sweep; repeatable.")
@parameters
@click.option("--config", type=FILE, help="A YAML file with `grid` and `parameters`. Flags override it.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Kernels at a time.  [default: 1]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler instead.")
@click.option("--out", type=FOLDER, help="Where to write.  [default: results/NOTEBOOK-sweep]")
def sweep(
    notebook: str,
    axes: tuple[str, ...],
    assignments: tuple[str, ...],
    config: Path | None,
    jobs: int | None,
    scheduler: str | None,
    out: Path | None,
) -> None:
    """Run a notebook at every point of a grid. Repeat the command to resume."""
    from reidlib.workflow.parameters import parse_assignments
    from reidlib.workflow.sweep import run_sweep
    from reidlib.workflow.sweep.grid import with_config

    grid, fixed = with_config(parse_assignments(axes), parse_assignments(assignments), config)
    click.echo(run_sweep(notebook, grid, fixed, out, jobs=jobs, scheduler=scheduler))


def protocol(command: Callable[..., None]) -> Callable[..., None]:
    """The options that decide an experiment's samples."""
    options = (
        click.option("--dataset", required=True, help=DATASET_HELP),
        cameras,
        click.option(
            "--query",
            type=click.Choice(["image", "video"]),
            help="One frame, or a whole tracklet (multi-shot).",
        ),
        click.option(
            "--splits", metavar="N|FILE", default="10", show_default=True, help="How many splits, or a file."
        ),
        click.option(
            "--seed",
            type=click.IntRange(0),
            default=0,
            show_default=True,
            help="For splits and probe frames.",
        ),
    )
    return reduce(lambda decorated, option: option(decorated), reversed(options), command)


@cli.command()
@protocol
@click.option("--method", "methods", multiple=True, help="Such as phdl, xqda or module:Name; repeatable.")
@features
@parameters
@click.option(
    "--rerank", is_flag=True, help="Apply k-reciprocal re-ranking, which reads the unlabelled test set."
)
@click.option(
    "--distances", type=FOLDER, help="Also score the matrices in this folder from `reidlib export`."
)
@click.option("--out", type=FOLDER, help="Write LaTeX and Markdown tables, a CMC figure and breakdowns here.")
@click.option("--failures", type=NEW_FILE, help="Write a PNG of the last method's worst queries.")
@click.option("--disagreements", type=NEW_FILE, help="Write a PNG of where the last two methods differ most.")
@as_json
def evaluate(
    methods: tuple[str, ...],
    features: str | None,
    assignments: tuple[str, ...],
    rerank: bool,
    distances: Path | None,
    out: Path | None,
    failures: Path | None,
    disagreements: Path | None,
    as_json: bool,
    **protocol: Any,
) -> None:
    """Score each method on the same splits, with its paired lead over those before it.

    `-p` applies to all.
    """
    if not (methods or distances):
        raise click.UsageError("Missing option '--method', or '--distances'.")
    if rerank and distances:
        raise click.UsageError("--rerank needs the distances within each side too; leave out --distances")
    matchers = {method: _matcher(method, assignments) for method in methods}
    from reidlib.evaluation.record import as_text
    from reidlib.workflow.comparison import Comparison

    comparison = Comparison(features, protocol, out, failures, disagreements)
    for number, record in enumerate(comparison.run(matchers, rerank, distances)):
        click.echo(json.dumps(record, default=repr) if as_json else "\n" * bool(number) + as_text(record))
    for path in comparison.write():
        click.echo(f"wrote {path}", err=True)


@cli.command()
@protocol
@click.option("--out", type=FOLDER, required=True, help="A new folder.")
def export(out: Path, **protocol: Any) -> None:
    """Write each split's train, query and gallery lists, for code in another language."""
    from reidlib.evaluation import Experiment
    from reidlib.workflow.exchange import export_splits

    click.echo(export_splits(Experiment(**protocol), out))


@cli.command()
@click.option("--dataset", required=True, help=DATASET_HELP)
@click.option("--model", "path", required=True, type=NEW_FILE, help="The file to write.")
@click.option("--method", default="fusion", show_default=True, help="Such as xqda, phdl or module:Name.")
@features
@parameters
@cameras
def fit(
    dataset: str,
    path: Path,
    method: str,
    features: str | None,
    assignments: tuple[str, ...],
    cameras: str | None,
) -> None:
    """Train a method on a data set's people, check it on some held out, and save it for `reidlib search`."""
    from reidlib.search.model import Model
    from reidlib.search.model_file import check_model_path

    check_model_path(path)
    model = Model.fit(dataset, _matcher(method, assignments), features, cameras=cameras)
    model.save(path)
    for note in model.notes:
        click.echo(note, err=True)
    click.echo("{}: {} with {features}, from {people} people".format(path, method, **model.trained_on))
    click.echo(model.held_out or "there are too few people to hold any out, so the labels are not checked")


@cli.command()
@click.argument("image", type=FILE)
@click.option("--gallery", required=True, type=click.Path(path_type=Path), help="A folder of tracklets.")
@click.option("--model", type=FILE, help="A file from `reidlib fit`.  [default: untrained matching]")
@click.option(
    "--top", type=click.IntRange(1), default=10, metavar="K", help="Matches to show.  [default: 10]"
)
@click.option("--method", metavar="module:Name", help="Your own method again, if the model has one.")
@click.option("--features", metavar="module:Name[+...]", help="Your own descriptors again, likewise.")
@click.option("--sheet", type=NEW_FILE, help="The contact sheet.  [default: a new PNG in results/search]")
@as_json
def search(
    image: Path,
    gallery: Path,
    model: Path | None,
    method: str | None,
    features: str | None,
    top: int,
    sheet: Path | None,
    as_json: bool,
) -> None:
    """Rank a gallery's tracklets for the person in one picture.

    A tracklet is a folder of frames, a video clip, or a picture directly in the gallery. It shows one person,
    already cropped: reidlib does no detection or tracking.
    """
    from reidlib.search import search
    from reidlib.search.sheet import check_sheet_path, printable

    if sheet:
        check_sheet_path(sheet, gallery)
    if (method or features) and not model:
        raise click.UsageError("--method and --features name the code of a --model; `reidlib fit` makes one")
    names = map(str.strip, [method or "", *(features or "").split("+")])
    matches = search(
        image, gallery, model, [name for name in names if ":" in name and not name.startswith("dinov2:")]
    )
    written = str(matches.save_sheet(sheet, top))
    record = matches.record(top) | {"model": model and str(model), "sheet": written}
    click.echo(json.dumps(record) if as_json else f"{matches.text(top)}\ncontact sheet: {printable(written)}")


@cli.command()
@click.option("--out", type=FOLDER, default="course", show_default=True, help="Where to write.")
def course(out: Path) -> None:
    """Write students' copies of the notebooks, without solutions. No file is replaced."""
    from reidlib.workflow.handouts import write_course

    for line in write_course(out):
        click.echo(line)


def _matcher(method: str, assignments: tuple[str, ...]) -> "Matcher":
    from reidlib.methods import make_method
    from reidlib.workflow.parameters import literal, parse_assignments

    typed = parse_assignments(assignments)
    preset = typed.pop("preset", None)
    return make_method(method, preset, **{name: literal(text) for name, text in typed.items()})


@cli.group()
def data() -> None:
    """List, fetch and check data sets."""


@data.command("list")
def list_data() -> None:
    """Show the named data sets, and which are present."""
    from reidlib.data.benchmarks import listing

    click.echo(listing())


@data.command()
@click.argument("name")
@click.option("--archive", type=FILE, help="Unpack this archive instead of downloading.")
def fetch(name: str, archive: Path | None) -> None:
    """Download a benchmark, verify it and unpack it."""
    from reidlib.data.fetch import fetch

    click.echo(fetch(name, archive))


@data.command()
@click.argument("dataset")
def check(dataset: str) -> None:
    """Summarise a data set and list its problems."""
    from reidlib.data import load
    from reidlib.evaluation.check import check

    report = check(load(dataset, strict=False))
    click.echo(report)
    sys.exit(1 if report.problems else 0)


@cli.group()
def cache() -> None:
    """Show or empty the cache of descriptors."""


@cache.command()
def info() -> None:
    """Show the cache's folder, size and limit."""
    from reidlib.cache import store

    click.echo(store.info())


@cache.command()
def clear() -> None:
    """Remove every cached descriptor, and no other file."""
    from reidlib.cache import store

    click.echo(store.clear())


def main() -> None:
    """Run a command. A user's mistake ends in one line, not a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal's encoding lacks is spelt out
        sys.stdout.reconfigure(errors="backslashreplace")
    for ending in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, _terminate)
    try:
        cli(standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except ReidError as error:
        _fail(str(error), 1)
    except OSError as error:
        _fail(str(error) + "; free some space" * (error.errno in (errno.ENOSPC, errno.EDQUOT)), 1)
    except Terminated as ended:
        _fail("terminated", 128 + ended.args[0])
    except MemoryError:
        _fail("out of memory; use smaller settings or less data", 1)
    except click.Abort:
        _fail("interrupted", 130)


def _terminate(number: int, _: object) -> None:
    raise Terminated(number)


def _fail(message: str, status: int) -> None:
    click.echo(f"reidlib: {' '.join(message.splitlines())}", err=True)
    sys.exit(status)
