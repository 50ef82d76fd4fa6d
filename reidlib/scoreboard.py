"""A verdict on each claim, table and figure of both papers, from the runs that are on disk.

`reidlib.claims` has the rules. This module says which runs count, and which data can answer which item.
"""

import json
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from reidlib import claims, published
from reidlib.errors import ReidError
from reidlib.files import shipped
from reidlib.workflow.folder import RESULTS
from reidlib.workflow.output import PROVENANCE
from reidlib.workflow.parameters import defaults
from reidlib.workflow.runner import find_notebook, read_notebook
from reidlib.workflow.tables import read_csv

ILIDS_VID, PRID, WARD = "iLIDS-VID", "PRID 2011", "WARD"
VIPER, ILIDS, ETHZ, PRID_STILLS = "VIPeR", "i-LIDS", "ETHZ", "PRID 2011 stills"
CAVIAR, CAVIAR_CAMERAS = "CAVIAR4REID, drawn views", "CAVIAR4REID, cameras"
PROTOCOLS = {  # a data set, its probe camera and its gallery camera
    ("ilids-vid", "1", "2"): ILIDS_VID,
    ("prid2011", "1", "2"): PRID,
    ("ward", "1", "2"): WARD,
    ("viper", "1", "2"): VIPER,
    ("ilids", "any", "any"): ILIDS,
    ("ethz", "any", "any"): ETHZ,
    ("prid2011-stills", "1", "2"): PRID_STILLS,
    ("caviar4reid", "any", "any"): CAVIAR,
    ("caviar4reid", "1", "2"): CAVIAR_CAMERAS,
}
BENCHMARK, SENSITIVITY, CONVERGENCE = "03_phdl_benchmark", "04_phdl_sensitivity", "05_phdl_convergence"
KERNELS = "07_kvasl_kernels"
TABLES = {BENCHMARK: "scores", SENSITIVITY: "scores", CONVERGENCE: "settling", KERNELS: "scores"}
SPLITS = 10
NOT_TESTED = "not tested"
FORMS = {"repaired": "repaired", "published": "as printed"}


class Item(NamedTuple):
    """Something that a paper states. `data` is what it was stated for; `others` can only test its reach."""

    paper: str
    place: str
    statement: str
    notebook: str
    rule: Callable[[pd.DataFrame], pd.DataFrame]
    claim: str  # which of the rule's claims
    data: Sequence[str]
    others: Sequence[str] = ()


def _table(paper: str, place: str, dataset: str, methods: Iterable[str]) -> Item:
    """The rates of a printed table. Only the table's own data set can reproduce them."""
    tables, notebook = (published.RATES, BENCHMARK) if paper == "PHDL" else (published.STILL_RATES, KERNELS)
    cells = published.reported({dataset: {name: tables[dataset][name] for name in methods}})
    rate = tables[dataset][paper.lower()][0]
    statement = f"{len(cells)} matching rates, with {paper} at {rate:.2f}% at rank 1"
    data = [label for key, label in PROTOCOLS.items() if key[0] == dataset]
    return Item(
        paper, place, statement, notebook, partial(claims.numbers, cells=cells), "the rates recur", data
    )


_phdl, _kvasl = partial(Item, "PHDL", others=[WARD]), partial(Item, "KVASL", others=[PRID_STILLS])
_VIDEOS, _FIGURE_2 = (ILIDS_VID, PRID), (VIPER, ILIDS, CAVIAR, CAVIAR_CAMERAS)
# fmt: off
ITEMS = [
    _table("PHDL", "Table 1", "ilids-vid", [*published.BASELINES, "phdl", "phdl stfv3d", "phdl whos+stfv3d"]),
    _table("PHDL", "Table 2", "prid2011", published.RATES["prid2011"]),
    _table("PHDL", "Table 3", "ilids-vid", ["phdl-w", "phdl"]),
    _phdl("Fig. 4", "PHDL beats all six baselines",
          BENCHMARK, claims.benchmark, "PHDL beats the baselines", _VIDEOS),
    _phdl("Tables 1, 2", "WHOS with STFV3D beats either alone",
          BENCHMARK, claims.benchmark, "both features beat either", _VIDEOS),
    _phdl("Table 3", "The projection W helps",
          BENCHMARK, claims.benchmark, "W helps", _VIDEOS),
    _phdl("Fig. 5(a)", "A dictionary of 120 atoms is enough",
          SENSITIVITY, claims.choices, "120 atoms suffice", [ILIDS_VID]),
    _phdl("Fig. 5(b, c, e)", "Rank 10 is stable over ranges of W's width, alpha and lambda",
          SENSITIVITY, claims.sensitivity, "the parameters are insensitive at rank 10", _VIDEOS),
    _phdl("Fig. 5(d)", "The chosen beta and eta are the best",
          SENSITIVITY, claims.choices, "beta and eta are best", [ILIDS_VID]),
    _phdl("Fig. 6", "Training converges within 20 iterations",
          CONVERGENCE, claims.convergence, "PHDL converges in 20 iterations", [ILIDS_VID]),
    _table("KVASL", "Table 1", "ethz", published.STILL_RATES["ethz"]),
    _kvasl("Table 1", "KVASL beats KISSME",
           KERNELS, claims.over_kissme, "KVASL beats KISSME", [ETHZ], others=[]),
    _kvasl("Fig. 1", "A kernel beats a linear projection",
           KERNELS, claims.kvasl, "the kernel helps", [*_FIGURE_2, ETHZ]),
    # Drawn views are alike, so they cannot answer this one.
    _kvasl("Fig. 2(a)", "A projection for each camera beats a shared one",
           KERNELS, claims.kvasl, "per-view projections beat a shared one", [VIPER, CAVIAR_CAMERAS]),
    _kvasl("Fig. 2(b, c, d)", "KVASL beats KISSME, SVMML and kLFDA",
           KERNELS, claims.kvasl, "KVASL beats the baselines", _FIGURE_2),
]
# fmt: on


class Run(NamedTuple):
    """A finished run of a notebook that the scoreboard reads. It counts unless it has an `objection`."""

    folder: Path
    notebook: str
    data: str
    objection: str


def find_runs(folders: Iterable[str | Path] = ()) -> list[Run]:
    """The runs in `figures/`, then those at any depth in `folders`. Provenance alone says what a run is."""
    given = [Path(folder).expanduser() for folder in folders]
    if missing := [folder for folder in given if not folder.is_dir()]:
        raise ReidError(f"there is no folder {missing[0]}; name one that `reidlib reproduce` wrote")
    runs = (_read(folder) for root in [shipped("figures"), *given] for folder in _finished(root))
    return [run for run in runs if run.notebook in TABLES]


def scoreboard(runs: Iterable[Run]) -> pd.DataFrame:
    """A row for each item, data set and form. Of two runs that answer the same row, the later one counts."""
    folders = {(run.notebook, run.data): run.folder for run in runs if not run.objection}

    @cache
    def judge(rule: Callable[[pd.DataFrame], pd.DataFrame], notebook: str, data: str) -> dict[Any, Any]:
        if (notebook, data) not in folders:
            return {}
        verdicts = rule(read_csv(folders[notebook, data] / f"{TABLES[notebook]}.csv"))
        return verdicts.set_index(["claim", "method"]).to_dict("index")

    rows = [
        {"paper": item.paper, "item": item.place, "published": item.statement, "data": data}
        | {"papers_data": data in item.data, "form": label, "verdict": NOT_TESTED}
        | judge(item.rule, item.notebook, data).get((item.claim, f"{item.paper.lower()} {form}"), {})
        for item in ITEMS
        for data in (*item.data, *item.others)
        for form, label in FORMS.items()
    ]
    keys = ["paper", "item", "published", "data", "papers_data", "form"]
    return pd.DataFrame(rows, columns=[*keys, "verdict", "mean", "low", "high", "of"])


def readable(board: pd.DataFrame) -> pd.DataFrame:
    """A scoreboard as text, with the forms side by side, and one row for an item's untested data sets."""
    cells = board.assign(
        published=board["item"] + ": " + board["published"],
        data=board["data"].where(board["papers_data"], board["data"] + " (not the paper's data)"),
        text=[_cell(row) for row in board.to_dict("records")],
    )
    wide = cells.pivot_table("text", ["paper", "published", "data"], "form", aggfunc="first", sort=False)
    rows = wide.reset_index().rename_axis(columns=None)
    alike = rows.groupby(["paper", "published", *FORMS.values()], sort=False, as_index=False)
    return alike.agg({"data": "; ".join})[rows.columns]


def _cell(row: dict[Any, Any]) -> str:
    if row["verdict"] == NOT_TESTED:
        return NOT_TESTED
    return "{verdict}: {mean:+.1f} ({low:+.1f} to {high:+.1f}), {of}".format_map(row)


def _finished(root: Path) -> Iterator[Path]:
    """Folders with results and their provenance, less superseded runs and those still being written."""
    for folder in sorted(path.parent for path in root.rglob(PROVENANCE)):
        aside = any(part == "previous" or part.startswith(".") for part in folder.relative_to(root).parts)
        if not aside and (folder / RESULTS).is_file():
            yield folder


def _read(folder: Path) -> Run:
    try:
        record = json.loads((folder / PROVENANCE).read_bytes())
        notebook = Path(shlex.split(record["command"])[2]).stem
        data = PROTOCOLS.get((record["dataset"], *record["cameras"]), "")
        return Run(folder, notebook, data, _objection(record, notebook, data) if notebook in TABLES else "")
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ReidError(f"cannot read {folder / PROVENANCE}; run its notebook again, or remove it") from error


def _objection(record: dict[str, Any], notebook: str, data: str) -> str:
    """Why a run does not count, or "". Anything that could be picked for its result must be the default."""
    if record["kind"] != "measured":
        return "it is synthetic"
    if not data:
        return "it is not on a benchmark with its usual cameras"
    if record["splits"] != SPLITS or not record["splits_source"].startswith(("official", "seeded")):
        return f"it is not on the usual {SPLITS} splits"
    usual, given = _defaults(notebook), record["parameters"]
    free = {"dataset", "cameras", "splits", "all_pairs", *(["tune"] if given.get("tune") else [])}
    changed = [name for name, value in given.items() if name not in free and value != usual.get(name)]
    return f"it changes {', '.join(changed)}" if changed else ""


@cache
def _defaults(notebook: str) -> dict[str, Any]:
    return defaults(read_notebook(find_notebook(notebook)), notebook)
