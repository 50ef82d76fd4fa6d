"""Write the recorded results into the README and the docs: `python -m scripts.write_pages`.

A block starts with the line `<!-- recorded: NAME -->` and ends with `<!-- end -->`.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from reidlib import claims, published
from reidlib.errors import choose
from reidlib.evaluation import display_table, summarise
from reidlib.files import atomic, shipped
from reidlib.scoreboard import (
    BENCHMARK,
    KERNELS,
    NOT_TESTED,
    PROTOCOLS,
    READINGS,
    as_text,
    find_runs,
    readable,
    scoreboard,
)
from reidlib.workflow.output import PROVENANCE
from reidlib.workflow.tables import read_csv

BLOCK = re.compile(r"^(<!-- recorded: (\S+) -->\n).*?^(<!-- end -->)", re.DOTALL | re.MULTILINE)
BEYOND, MANY_CAMERAS = "08_beyond_the_papers", "12_many_cameras"
RANKS = ["rank1", "rank5", "rank10", "rank20"]


def markdown(table: pd.DataFrame) -> str:
    """A table's columns in Markdown."""
    rows = [list(table.columns), ["---"] * table.shape[1], *table.fillna("").to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def scores(dataset: str, notebook: str, table: str = "scores") -> pd.DataFrame:
    """A recorded table of splits, which the pages cannot do without."""
    return read_csv(shipped("figures") / dataset / notebook / f"{table}.csv")


def rank_1(table: pd.DataFrame) -> pd.Series:
    """Each method's rank 1 and its interval, as text."""
    return display_table(summarise(table, ["rank1"]))["rank1"]


def headline() -> str:
    """Each paper's model among its rivals, on one benchmark each."""
    columns = {}
    for heading, dataset, notebook, model, baselines in (
        ("PHDL, on WARD", "ward", BENCHMARK, "phdl", published.BASELINES),
        ("KVASL, on VIPeR", "viper", KERNELS, "kvasl", published.KVASL_BASELINES),
    ):
        own = scores(dataset, notebook)
        means = own.groupby("method")["rank1"].mean()
        best, added = means[list(baselines)].idxmax(), means.filter(like="+additions").idxmax()
        whos, readings, others = (rank_1(scores(dataset, name)) for name in (notebook, READINGS, BEYOND))
        columns[heading] = {
            "Plain distance, minus each camera's mean": whos["euclidean"],
            "The paper's model as printed, on its strongest reading": readings[f"{model} strongest"],
            "The paper's model, repaired": whos[f"{model} repaired"],
            "The best of the paper's baselines": f"{whos[best]} (`{best}`)",
            "The model with our additions (the default)": whos[model],
            "The best baseline with our additions": f"{whos[added]} (`{added}`)",
            "Our `fusion`, on WHOS, LOMO and GOG": others["fusion"],
            "The same with DINOv2": others["fusion with dinov2"],
        }
    return markdown(pd.DataFrame(columns).reset_index(names="Measured rank 1 (%)"))


def reported() -> str:
    """The papers' own best rates."""
    (ilids, both), (prid, _), (ethz, linear) = map(published.best, ("ilids-vid", "prid2011", "ethz"))
    return (
        f"**Reported** by the papers, on other data and so not comparable: PHDL, with {both}, has a rank 1 "
        f"of {ilids:.2f} on iLIDS-VID and {prid:.2f} on PRID 2011. "
        f"KVASL, with {linear}, has {ethz:.2f} on ETHZ."
    )


def repairs() -> str:
    """What each change to PHDL is worth on WARD."""
    table = display_table(scores("ward", "02_phdl_derivation", "worth")).reset_index()
    names = {"method": "Change", "over": "From", "rank1": "Measured change in rank 1 (points)"}
    return markdown(table.rename(columns=names))


def not_run() -> str:
    """The papers' benchmarks that have no record."""
    board = scoreboard(find_runs())
    untested = (board["verdict"] == NOT_TESTED).groupby(board["data"], sort=False).all()
    return f"Not run, for lack of the data: {', '.join(untested.index[untested]) or 'none'}."


def verdicts(paper: str) -> str:
    """One paper's part of the scoreboard."""
    rows = readable(scoreboard(find_runs())).set_index("paper").loc[paper]
    rows["published"] = rows["published"].mask(rows["published"].duplicated())
    return markdown(rows.rename(columns=str.capitalize))


def across(notebook: str) -> str:
    """Every method's rank 1 on each benchmark that has a record."""
    folders = {(run.notebook, run.data): run.folder for run in find_runs() if not run.objection}
    columns = {}
    for data in (data for data in PROTOCOLS.values() if (notebook, data) in folders):
        tables = (
            read_csv(folders[n, data] / "scores.csv") for n in (notebook, READINGS) if (n, data) in folders
        )
        rates = pd.concat(map(rank_1, tables))
        columns[data] = rates[~rates.index.duplicated()]
    return markdown(pd.concat(columns, axis=1).reset_index(names="Measured rank 1 (%)"))


def rates(summary: pd.DataFrame) -> str:
    """A summary with a column for each metric."""
    table = display_table(summary).reset_index()
    return markdown(
        table.rename(
            columns=lambda name: (
                {"map": "mAP", "minp": "mINP"}.get(name) or name.replace("rank", "rank ").capitalize()
            )
        )
    )


def beyond() -> str:
    """Notebook 08's first table."""
    tables = [
        scores(name, BEYOND, "results").assign(data=PROTOCOLS[name, "1", "2"]) for name in ("viper", "ward")
    ]
    table = pd.concat(tables)[["data", "method", "metric", "mean", "low", "high"]]
    return rates(table[table["metric"].isin(RANKS)])


def market() -> str:
    """Notebook 12's first table, beside other authors' figures."""
    tables = [scores(name, MANY_CAMERAS, "results") for name in ("market1501", "market1501-reranking")]
    return rates(published.beside_market(pd.concat(tables)))


def market_claims() -> str:
    """Each paper's scores and verdicts on Market-1501."""
    parts = []
    kvasl, fixed = (scores("market1501", MANY_CAMERAS, name) for name in ("kvasl", "phdl"))
    tuned = scores("market1501-readings", MANY_CAMERAS, "readings")
    phdl = pd.concat([tuned, fixed[~fixed["method"].isin(tuned["method"])]])
    for table, rule in ((kvasl, claims.kvasl), (phdl, claims.benchmark)):
        verdicts = rule(table)
        cells = verdicts[["claim", "method"]].assign(verdict=[*map(as_text, verdicts.to_dict("records"))])
        parts += [
            rates(summarise(table, ["rank1", "rank10", "map"])),
            markdown(cells.rename(columns=str.capitalize)),
        ]
    return "\n\n".join(parts)


def checks() -> str:
    """Our runs of other authors' pipelines, beside their figures for the same benchmark."""
    xqda = scores("viper", BEYOND).query("method in ('xqda gog', 'xqda lomo')")
    summary = summarise(pd.concat([xqda, scores("viper", KERNELS, "klfda_check")]), RANKS)
    return rates(published.beside(summary, "viper", "measured", published.STILL_RATES))


def records() -> str:
    """What each record was run on."""
    rows = []
    for path in sorted(shipped("figures").glob(f"*/*/{PROVENANCE}")):
        record = json.loads(path.read_bytes())
        if record["parameters"].get("parts") == ["readings"]:
            record = record["phdl_protocol"]
        rows.append(
            {
                "Folder in `figures/`": f"`{path.parts[-3]}/{path.parts[-2]}`",
                "Cameras": "every pair"
                if "camera_pairs" in record
                else " to ".join(record["cameras"]).replace("all to all", "all"),
                "Splits": "{splits}, {splits_source}".format_map(record),
                "Data digest": f"`{record['data_digest'][:12]}`",
            }
        )
    return markdown(pd.DataFrame(rows))


BLOCKS: dict[str, Callable[[], str]] = {
    "headline": headline,
    "reported": reported,
    "repairs": repairs,
    "not-run": not_run,
    "phdl-verdicts": lambda: verdicts("PHDL"),
    "kvasl-verdicts": lambda: verdicts("KVASL"),
    "videos": lambda: across(BENCHMARK),
    "stills": lambda: across(KERNELS),
    "beyond": beyond,
    "market": market,
    "market-claims": market_claims,
    "checks": checks,
    "records": records,
}


def render(text: str) -> str:
    """The text with each block as the records give it."""
    return BLOCK.sub(lambda m: f"{m[1]}\n{choose('block', m[2], BLOCKS)()}\n\n{m[3]}", text)


def pages() -> list[Path]:
    """The README and the manual. An installed package has neither."""
    root = shipped("figures").parent
    return [*root.glob("README.md"), *sorted(root.glob("docs/*.md"))]


def rewrite() -> None:
    """Bring every page's blocks up to date."""
    for path in pages():
        if (text := render(old := path.read_text(encoding="utf-8"))) != old:
            with atomic(path) as scratch:
                scratch.write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    rewrite()
