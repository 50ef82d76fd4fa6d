"""Specification curves: each claim's verdict under every reading, and which choice moves it most."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from reidlib import claims, published
from reidlib.studies.readings import Paper, Reading
from reidlib.studies.specification import KEPT, Study, strongest

Tables = dict[
    str, pd.DataFrame
]  # "scores", "scans" and "settling", as notebooks 03 or 07, 04 and 05 write them
PHDL, KVASL = "phdl strongest", "kvasl strongest"
PHDL_NAMES = {"": PHDL, "without W": "phdl-w strongest"} | {
    f: f"{PHDL} {f}" for f in published.VIDEO_FEATURES
}
KVASL_NAMES = {"": KVASL, "shared": f"{KVASL} shared", "blind": f"{KVASL} blind"}
RUN = ["cameras", "split"]


def strongest_phdl(study: Study, variants: Sequence[str]) -> pd.DataFrame:
    """Each variant's rows under the strongest reading. Other descriptors choose their own PCA and scale."""
    best = strongest(study.held_out([""], study.shortlist()))
    near = {split: study.paper.near(reading, ["PCA", "scale"]) for split, reading in best.items()}
    others = [variant for variant in variants if study.paper.variants[variant].features]
    tables = [study.scores(best, [variant for variant in variants if variant not in others])]
    tables += [
        study.scores(strongest(study.held_out([other], near, quick=True)), [other]) for other in others
    ]
    return pd.concat(tables, ignore_index=True)


def phdl_tables(paper: Paper, rows: pd.DataFrame, baselines: pd.DataFrame) -> Tables:
    """One reading's rows, or the strongest's, in the form that `claims` reads."""
    points = rows[rows["variant"].str.contains("=")]
    parameter, setting = (points["variant"].str.split("=").str[part] for part in (0, 1))
    centre = parameter.map(paper.model().get_params())
    scans = points.assign(method=PHDL, parameter=parameter, setting=setting.astype(float), centre=centre)
    settling = rows[rows["variant"] == "20 iterations"].assign(method=PHDL)
    return {
        "scores": _named(rows, PHDL_NAMES, baselines),
        "scans": scans[["method", "parameter", "setting", "centre", *RUN, *KEPT, "bounded"]],
        "settling": settling[
            ["method", *RUN, *settling.columns.intersection([*claims.DIAGNOSES]), "bounded"]
        ],
    }


def judge_phdl(tables: Tables) -> pd.DataFrame:
    scans = tables["scans"]
    on_scans = [claims.sensitivity(scans, [10]), claims.choices(scans)] if len(scans) else []
    return _join([claims.benchmark(tables["scores"]), *on_scans, claims.convergence(tables["settling"])])


def phdl_curves(paper: Paper, rows: pd.DataFrame, baselines: pd.DataFrame) -> pd.DataFrame:
    """A row for each claim and reading, from `Study.every_reading`."""
    return _each(paper, rows, lambda _, own: judge_phdl(phdl_tables(paper, own, baselines)))


def strongest_kvasl(study: Study, baselines: pd.DataFrame) -> pd.DataFrame:
    """Each model's scores under its own strongest reading, so that no rival is held back by another's."""
    held_out = study.held_out(list(KVASL_NAMES))
    own = held_out[held_out["variant"] == ""]
    linear = own["reading"].map(lambda reading: "linear" in reading[0])
    pools = {
        name: (held_out[held_out["variant"] == variant], variant) for variant, name in KVASL_NAMES.items()
    }
    pools |= {f"{KVASL} rbf": (own[~linear], ""), f"{KVASL} linear": (own[linear], "")}
    tables = [
        study.scores(strongest(pool), [variant]).assign(variant=name)
        for name, (pool, variant) in pools.items()
        if len(pool)
    ]
    return _named(pd.concat(tables), {name: name for name in pools}, baselines)


def kvasl_curves(paper: Paper, rows: pd.DataFrame, baselines: pd.DataFrame) -> pd.DataFrame:
    """A row for each claim and reading. A linear reading also meets the same one with the RBF kernel."""
    rules = (claims.kvasl, claims.over_kissme)
    plain = dict(iter(rows[rows["variant"] == ""].groupby("reading")))

    def judge(reading: Reading, own: pd.DataFrame) -> pd.DataFrame:
        scores = [_named(own, KVASL_NAMES, baselines)]
        if "linear" in reading[0]:
            twins = {"linear": plain[reading], "rbf": plain["Q, RBF", *reading[1:]]}
            scores += [twin.assign(method=f"{KVASL} {kernel}") for kernel, twin in twins.items()]
        return _join([rule(pd.concat(scores)) for rule in rules])

    return _each(paper, rows, judge)


def digest(curves: pd.DataFrame) -> pd.DataFrame:
    """For each claim: its readings, how many hold and fail, the `choice` whose options lie most `apart`."""
    rows = []
    for claim, own in curves.groupby("claim", sort=False):
        choices = own.drop(columns=claims.COLUMNS, errors="ignore").dropna(axis=1)
        means = {choice: own["mean"].groupby(choices[choice]).mean().round(6) for choice in choices}
        apart = pd.Series({choice: found.max() - found.min() for choice, found in means.items()})
        counts = {verdict: int((own["verdict"] == verdict).sum()) for verdict in ("holds", "fails")}
        rows.append(
            {"claim": claim, "readings": len(own), **counts, "choice": apart.idxmax(), "apart": apart.max()}
        )
    return pd.DataFrame(rows)


def _named(rows: pd.DataFrame, names: Mapping[str, str], baselines: pd.DataFrame) -> pd.DataFrame:
    own = rows[rows["variant"].isin(names)]
    own = own.assign(method=own["variant"].map(names), chosen=own["reading"].str.join("; "))
    table = pd.concat([own, baselines], ignore_index=True)
    return table[["method", *RUN, *KEPT, "bounded", "chosen"]]


def _each(
    paper: Paper, rows: pd.DataFrame, judge: Callable[[Reading, pd.DataFrame], pd.DataFrame]
) -> pd.DataFrame:
    groups = dict(iter(rows.groupby("reading", sort=False)))
    options = {reading: dict(zip(paper.choices, reading, strict=True)) for reading in paper.readings()}
    tables = [judge(reading, groups[reading]).assign(**chosen) for reading, chosen in options.items()]
    return _join(tables).drop(columns="method")


def _join(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([table for table in tables if len(table)], ignore_index=True)
