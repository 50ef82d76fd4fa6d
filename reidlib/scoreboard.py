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
from reidlib.workflow.output import PROVENANCE
from reidlib.workflow.output_folder import RESULTS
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
KERNELS, READINGS = "07_kvasl_kernels", "10_every_reading"
TABLES = {BENCHMARK: "scores", SENSITIVITY: "scores", CONVERGENCE: "settling", KERNELS: "scores"}
IN_READINGS = TABLES | {SENSITIVITY: "scans"}  # the same tables, for the strongest reading
SPLITS = 10
NOT_TESTED = "not tested"
OURS = "Our question"
FORMS = {"strongest": "strongest reading", "repaired": "repaired", "published": "as printed"}
Rule = Callable[[pd.DataFrame], pd.DataFrame]


class Item(NamedTuple):
    """Something that a paper states.

    Parameters
    ----------
    paper, place, statement : str
        Which paper says it, where, and what.
    notebook : str
        The one whose tables answer it.
    rule : callable
        From such a table to verdicts.
    claim : str
        Which of the rule's claims.
    data, others : sequence of str
        What it was stated for, and what can only test its reach.
    """

    paper: str
    place: str
    statement: str
    notebook: str
    rule: Rule
    claim: str  # which of the rule's claims
    data: Sequence[str]
    others: Sequence[str] = ()


def _table(paper: str, place: str, dataset: str, methods: Iterable[str]) -> Item:
    """The rates of a printed table. Only the table's own data set can reproduce them."""
    tables, notebook = (published.RATES, BENCHMARK) if paper == "PHDL" else (published.STILL_RATES, KERNELS)
    cells = published.reported({dataset: {name: tables[dataset][name] for name in methods}})
    rate = cells.loc[cells["metric"] == "rank1", "mean"].max()
    statement = f"{len(cells)} matching rates, up to {rate:.2f}% at rank 1"
    statement += f" (our tolerance: {claims.TOLERANCE:g} points)"
    data = [label for key, label in PROTOCOLS.items() if key[0] == dataset]
    return Item(
        paper,
        place,
        statement,
        notebook,
        partial(claims.numbers, cells=cells),
        "the table is reproduced",
        data,
    )


_phdl, _kvasl = partial(Item, "PHDL", others=[WARD]), partial(Item, "KVASL", others=[PRID_STILLS])
_VIDEOS, _FIGURE_2 = (ILIDS_VID, PRID), (VIPER, ILIDS, CAVIAR, CAVIAR_CAMERAS)
_MARGIN, _LIMIT = f" (our margin: {claims.MARGIN:g} points)", f" (our limit: {claims.SETTLED:g}%)"


def _training(place: str, statement: str, measure: str) -> Item:
    return _phdl(
        place, statement, CONVERGENCE, claims.convergence, claims.DIAGNOSES[measure].claim, [ILIDS_VID]
    )


# fmt: off
ITEMS = [
    _table("PHDL", "Table 1", "ilids-vid", [*published.BASELINES, "phdl", "phdl stfv3d", "phdl whos+stfv3d"]),
    _table("PHDL", "Table 2", "prid2011", published.RATES["prid2011"]),
    _table("PHDL", "Table 3", "ilids-vid", ["phdl-w", "phdl"]),
    _phdl("Fig. 4", "PHDL beats all six baselines at each rank",
          BENCHMARK, claims.benchmark, "PHDL beats the baselines", _VIDEOS),
    _phdl("Tables 1, 2", "WHOS with STFV3D beats either alone",
          BENCHMARK, claims.benchmark, "both features beat either", _VIDEOS),
    _phdl("Table 3", "The projection W helps",
          BENCHMARK, claims.benchmark, "W helps", _VIDEOS),
    _training("Discussion", "W reduces the variation within a video", "within"),
    _phdl("Fig. 5(a)", "A dictionary of 120 atoms is enough" + _MARGIN,
          SENSITIVITY, claims.choices, "120 atoms suffice", [ILIDS_VID]),
    _phdl("Fig. 5(b, c, e)", "Rank 10 is stable over ranges of W's width, alpha and lambda" + _MARGIN,
          SENSITIVITY, claims.sensitivity, "the parameters are insensitive at rank 10", _VIDEOS),
    _phdl("Fig. 5(d)", "The chosen beta and eta are the best" + _MARGIN,
          SENSITIVITY, claims.choices, "beta and eta are best", [ILIDS_VID]),
    _training("Fig. 6", "The energy levels off after 15 iterations" + _LIMIT, "late"),
    _training("Complexity", "ADMM usually takes fewer than 10 passes", "quick"),
    _training("Complexity", "Updating W is the main cost, until it is precomputed", "burden"),
    _table("KVASL", "Table 1", "ethz", published.STILL_RATES["ethz"]),
    _kvasl("Table 1", "KVASL beats KISSME",
           KERNELS, claims.over_kissme, "KVASL beats KISSME", [ETHZ], others=[]),
    # Drawn views are alike, so they cannot answer the two about cameras.
    _kvasl("Fig. 2(a)", "A projection for each camera beats the same one for both", KERNELS, claims.kvasl,
           "per-view projections beat a blind shared one", [VIPER, CAVIAR_CAMERAS]),
    _kvasl("Fig. 2(b, c, d)", "KVASL beats KISSME, SVMML and kLFDA",
           KERNELS, claims.kvasl, "KVASL beats the baselines", _FIGURE_2),
    _kvasl(OURS, "Does it beat a shared projection that has each camera's mean?", KERNELS, claims.kvasl,
           "per-view projections add to per-view means", [VIPER, CAVIAR_CAMERAS]),
    _kvasl(OURS, "Does the RBF kernel beat a linear projection?",
           KERNELS, claims.kvasl, "the kernel helps", [*_FIGURE_2, ETHZ]),
]
# fmt: on


class Run(NamedTuple):
    """A finished run of a notebook that the scoreboard reads.

    Parameters
    ----------
    folder : Path
        Its output.
    notebook, data : str
        What was run, and on which benchmark.
    objection : str
        Why it does not count, or "".
    """

    folder: Path
    notebook: str
    data: str
    objection: str


def find_runs(folders: Iterable[str | Path] = ()) -> list[Run]:
    """The runs in `figures/`, and then further ones. Provenance alone says what a run is.

    Parameters
    ----------
    folders : iterable of str or Path
        Searched at any depth.
    """
    given = [Path(folder).expanduser() for folder in folders]
    if missing := [folder for folder in given if not folder.is_dir()]:
        raise ReidError(f"there is no folder {missing[0]}; name one that `reidlib reproduce` wrote")
    runs = (_read(folder) for root in [shipped("figures"), *given] for folder in _finished(root))
    return [run for run in runs if run.notebook in (*TABLES, READINGS)]


def scoreboard(runs: Iterable[Run]) -> pd.DataFrame:
    """A row for each item, data set and form.

    The strongest reading's row also says in how many `readings` the claim `holds` and `fails`, and which
    `choice` matters most: the mean effects of its options lie so far `apart`.

    Parameters
    ----------
    runs : iterable of Run
        Of two that answer the same row, the later one counts.
    """
    folders = {(run.notebook, run.data): run.folder for run in runs if not run.objection}

    @cache
    def table(notebook: str, data: str, name: str) -> pd.DataFrame | None:
        path = folders[notebook, data] / f"{name}.csv" if (notebook, data) in folders else None
        return read_csv(path) if path and path.is_file() else None

    @cache
    def judge(rule: Rule, notebook: str, data: str, strongest: bool) -> dict[Any, Any]:
        found = (
            table(READINGS, data, IN_READINGS[notebook])
            if strongest
            else table(notebook, data, TABLES[notebook])
        )
        return {} if found is None else rule(found).set_index(["claim", "method"]).to_dict("index")

    def verdict(item: Item, data: str, form: str) -> dict[str, Any]:
        verdicts = judge(item.rule, item.notebook, data, form == "strongest")
        name = f"{item.paper.lower()} {form}"  # "published+equal" is as printed too, and the stronger
        row: dict[str, Any] = verdicts.get(
            (item.claim, f"{name}+equal"), verdicts.get((item.claim, name), {})
        )
        if row and form == "strongest" and (digest := table(READINGS, data, "digest")) is not None:
            return row | digest.set_index("claim").to_dict("index").get(item.claim, {})  # type: ignore[operator]
        return row

    rows = [
        {"paper": item.paper, "item": item.place, "published": item.statement, "data": data}
        | {"papers_data": data in item.data, "form": label, "verdict": NOT_TESTED}
        | verdict(item, data, form)
        for item in ITEMS
        for data in (*item.data, *item.others)
        for form, label in FORMS.items()
    ]
    keys = ["paper", "item", "published", "data", "papers_data", "form"]
    return pd.DataFrame(
        rows, columns=[*keys, *claims.COLUMNS[2:], "readings", "holds", "fails", "choice", "apart"]
    )


def readable(board: pd.DataFrame) -> pd.DataFrame:
    """A scoreboard as text, without the printed presets. An item's untested data sets share a row.

    Parameters
    ----------
    board : DataFrame
        From `scoreboard`.
    """
    strongest, repaired = (board[board["form"] == FORMS[form]] for form in ("strongest", "repaired"))
    columns = {
        "strongest reading": [*map(as_text, strongest.to_dict("records"))],
        "all readings": [*map(_spread, strongest.to_dict("records"))],
        "repaired": [*map(as_text, repaired.to_dict("records"))],
    }
    rows = strongest.assign(
        published=strongest["item"] + ": " + strongest["published"],
        data=strongest["data"].where(strongest["papers_data"], strongest["data"] + " (not the paper's data)"),
    )[["paper", "published", "data"]].assign(**columns)
    alike = rows.groupby(["paper", "published", *columns], sort=False, as_index=False)
    return alike.agg({"data": "; ".join})[rows.columns]


def as_text(row: dict[Any, Any]) -> str:
    """A verdict with its effect.

    Parameters
    ----------
    row : dict
        Of a table of verdicts.
    """
    if row["verdict"] == NOT_TESTED:
        return NOT_TESTED
    text = "{verdict}: {mean:+z.1f} ({low:+z.1f} to {high:+z.1f}), {of}".format_map(row)
    return text + (f"; by rank {row['by_rank']}" if row["by_rank"] else "")


def _spread(row: dict[Any, Any]) -> str:
    if pd.isna(row["readings"]):
        return ""
    holds, fails = (f"{row[verdict] / row['readings']:.0%}" for verdict in ("holds", "fails"))
    most = "{choice} matters most, by {apart:.1f}".format_map(row)
    return f"holds in {holds} of {row['readings']:.0f}, fails in {fails}; {most}"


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
        judged = notebook in (*TABLES, READINGS)
        return Run(folder, notebook, data, _objection(record, notebook, data) if judged else "")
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
    if data == WARD and "camera_pairs" not in record:
        return "it is on one of WARD's six pairs of cameras; set all_pairs=true"
    usual, given = _defaults(notebook), record["parameters"]
    free = {"dataset", "cameras", "splits", "all_pairs", "thorough", *(["tune"] if given.get("tune") else [])}
    changed = [name for name, value in given.items() if name not in free and value != usual.get(name)]
    return f"it changes {', '.join(changed)}" if changed else ""


@cache
def _defaults(notebook: str) -> dict[str, Any]:
    return defaults(read_notebook(find_notebook(notebook)), notebook)
