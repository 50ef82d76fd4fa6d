"""Verdicts on the papers' claims, from the tables that notebooks 03 to 05, 07 and 10 write.

Each function gives a row for each claim and form of the method: the `verdict`, the effect (`mean`) with its
interval (`low`, `high`), and what the effect is `of`. A claim whose runs are missing gets no row.

A claim of several comparisons holds if each does, on its own 95% interval. It fails if any does, which gives
luck several tries, so for that the intervals are widened until they all hold together with 95% confidence.
The row shows the worst comparison, with the interval that decided. A score at its ceiling settles nothing.

The thresholds below are ours. Neither paper states any.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from reidlib import published
from reidlib.evaluation.intervals import Estimate, lead, student

FORMS = ("phdl repaired", "phdl", "phdl published")
KVASL_FORMS = ("kvasl repaired", "kvasl", "kvasl published")
JUDGED, KVASL_JUDGED = ("phdl strongest", *FORMS, "phdl published+equal"), ("kvasl strongest", *KVASL_FORMS)
RANKS = (1, 5, 10, 20)
VERDICTS = ("fails", "not settled", "holds")
COLUMNS = ["claim", "method", "verdict", "mean", "low", "high", "of", "by_rank"]
UNBOUNDED, AT_CEILING = " (no minimum)", " (at the ceiling)"
MARGIN = 2.0  # points; the paper counts W's gain of a little over 2 as a real effect
SETTLED = 1.0  # percent of the objective
TOLERANCE = 5.0  # points; our descriptors and splits are not the authors' own
CEILING = 100 - MARGIN

Contest = tuple[
    str, str, str, Sequence[str]
]  # a claim, the form judged, the method that must lead, its rivals
Test = Callable[[Any, Any], Any]  # of the low and high ends of intervals


class Diagnosis(NamedTuple):
    """A claim that a measure of `studies.diagnostics` lies below a `limit`, or above it if `sign` is -1."""

    claim: str
    of: str
    limit: float
    sign: int = 1
    extent: tuple[float, float] = (0, 100)  # the values that the measure can take


DIAGNOSES = {
    "late": Diagnosis(
        "the energy levels off after 15 iterations", "% of Eq. 1's range covered later", SETTLED
    ),
    "change": Diagnosis(
        "the 20th iteration barely moves the objective", "% moved by that iteration", SETTLED, 1, (0, np.inf)
    ),
    "within": Diagnosis(
        "W shrinks the variation within a video", "change in its % of the variance", 0, 1, (-100, 100)
    ),
    "quick": Diagnosis("ADMM usually takes under 10 passes", "% of its runs", 50, -1),
    "burden": Diagnosis("W is the main cost of an iteration", "% of the operations", 50, -1),
}


def benchmark(scores: pd.DataFrame, ranks: Sequence[int] = RANKS) -> pd.DataFrame:
    """A method beats a rival if its paired lead is above zero at each rank. It fails if it loses at any.

    A rank at which both score above `CEILING` is left out. `by_rank` has the worst lead at each rank, with a
    star where that rank alone is settled.
    """
    contests: list[Contest] = []
    for form in JUDGED:
        contests += [
            ("PHDL beats the baselines", form, form, published.BASELINES),
            ("both features beat either", form, f"{form} whos+stfv3d", (form, f"{form} stfv3d")),
            ("W helps", form, form, (form.replace("phdl", "phdl-w"),)),
        ]
    return _judge(scores, contests, ranks)


def kvasl(scores: pd.DataFrame, ranks: Sequence[int] = RANKS) -> pd.DataFrame:
    """The KVASL paper's claims and two questions of ours, by the rule of `benchmark`.

    "blind" has one projection and one mean for both cameras, and "shared" still has a mean for each.
    """
    kernels = {form: (_with_rbf(form), form) for form in KVASL_JUDGED}
    kernels |= {name: (name, "kvasl") for name in ("kvasl chi2", "kvasl rbf-chi2")}
    contests: list[Contest] = [
        *(("per-view projections beat a blind shared one", f, f, [f"{f} blind"]) for f in KVASL_JUDGED),
        *(("per-view projections add to per-view means", f, f, [f"{f} shared"]) for f in KVASL_JUDGED),
        *(("the kernel helps", f, name, [f"{base} linear"]) for f, (name, base) in kernels.items()),
        *(("KVASL beats the baselines", f, f, published.KVASL_BASELINES) for f in KVASL_JUDGED),
    ]
    return _judge(scores, contests, ranks)


def over_kissme(scores: pd.DataFrame, ranks: Sequence[int] = published.RANKS["ethz"]) -> pd.DataFrame:
    """The comparison of the KVASL paper's Table 1, by the rule of `benchmark`."""
    return _judge(scores, [("KVASL beats KISSME", form, form, ["kissme"]) for form in KVASL_JUDGED], ranks)


def numbers(scores: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """A table is reproduced if each of its `cells` has a measured mean within `TOLERANCE` of the printed one.

    It is not if some cell's whole interval is further away. `cells` are rows of `published.reported`.
    """
    rows, family = [], "kvasl" if "kvasl" in set(cells["method"]) else "phdl"
    groups = _by_method(scores)
    for form in ("strongest", "repaired", "published"):
        names = cells["method"].str.replace(rf"^({family}\S*)", rf"\1 {form}", regex=True).map(_with_rbf)
        if set(names) <= groups.keys():
            gaps = pd.DataFrame(
                _effects(Estimate.of(groups[name], [metric]))[0]
                | {"of": f"{metric.replace('rank', 'rank ')} of {name}, measured minus reported"}
                for name, metric in zip(names, cells["metric"], strict=True)
            )
            gaps["mean"] -= cells["mean"].to_numpy()
            tests = (lambda low, high: abs(low + high) / 2 <= TOLERANCE), _beyond(TOLERANCE)
            rows.append(
                _worst("the table is reproduced", f"{family} {form}", gaps, *tests, -gaps["mean"].abs())
            )
    return pd.DataFrame(rows, columns=COLUMNS)


def changes(scores: pd.DataFrame, metric: str = "rank10") -> pd.DataFrame:
    """For each scanned `setting`, the paired change in a score from that at the scan's `centre`."""
    point, rows = ["method", "parameter", "centre", "setting"], []
    groups: dict[Any, pd.DataFrame] = dict(iter(scores.groupby(point, sort=False)))
    for (method, parameter, centre, setting), own in groups.items():
        if setting != centre:
            base = groups[method, parameter, centre, centre]
            facts = {"bounded": own["bounded"].all(), "ceiling": _at_ceiling(own, base, [metric])[0]}
            labels = dict(zip(point, (method, parameter, centre, setting), strict=True))
            rows.append(labels | {"metric": metric} | _effects(lead(own, base, [metric]))[0] | facts)
    table = pd.DataFrame(rows, columns=[*point, "metric", "mean", "error", "degrees", "bounded", "ceiling"])
    low, high = _ends(table)
    return table.assign(low=low, high=high)


def sensitivity(scores: pd.DataFrame, ranks: Sequence[int] = (10, 1)) -> pd.DataFrame:
    """A setting does not matter if the whole interval of the paired change lies within `MARGIN` of zero.

    It matters if the whole interval lies beyond. Only the ranges that the paper calls stable count, and each
    must have been scanned. The paper's rank is 10, which saturates on a small gallery. Rank 1 is ours.
    """
    rows = []
    for rank in ranks:
        table = _moves(scores, rank)
        table = table.loc[[published.stable(r.parameter, r.setting, r.centre) for r in table.itertuples()]]
        for form in JUDGED:
            moves = table[table["method"] == form]
            if set(moves["parameter"]) == published.STABLE.keys():
                tests = (lambda low, high: (low > -MARGIN) & (high < MARGIN)), _beyond(MARGIN)
                claim = f"the parameters are insensitive at rank {rank}"
                rows.append(_worst(claim, form, moves, *tests, -moves["mean"].abs()))
    return pd.DataFrame(rows, columns=COLUMNS)


def choices(scores: pd.DataFrame) -> pd.DataFrame:
    """The paper's choice is as good as any if no scanned value's interval reaches a gain of `MARGIN` on it.

    It is not if some value's whole interval is beyond that gain. Both are at rank 10, as in Fig. 5.
    """
    rows, table = [], _moves(scores, 10)
    tests = (lambda _, high: high < MARGIN), (lambda low, _: low > MARGIN)
    for claim, scanned in (("120 atoms suffice", {"n_atoms"}), ("beta and eta are best", {"beta", "eta"})):
        for form in JUDGED:
            moves = table[(table["method"] == form) & table["parameter"].isin(scanned)]
            if set(moves["parameter"]) == scanned:
                rows.append(_worst(claim, form, moves, *tests, -moves["mean"]))
    return pd.DataFrame(rows, columns=COLUMNS)


def convergence(runs: pd.DataFrame) -> pd.DataFrame:
    """The claims about training. Each holds if its whole interval is on the right side of its limit.

    The paper's energy is Eq. 1. "change" is our stricter question, on what the updates descend.
    """
    rows, groups = [], _by_method(runs)
    for measure, (claim, of, limit, sign, extent) in DIAGNOSES.items():
        tests = (lambda _, high, x=limit: high < x), (lambda low, _, x=limit: low > x)
        for form in (form for form in JUDGED if form in groups and measure in runs):
            if (own := groups[form])[measure].notna().all():
                own = own.assign(change=own["change"].abs())
                note = UNBOUNDED if measure == "change" and not own["bounded"].all() else ""
                size = pd.DataFrame(_effects(Estimate.of(own, [measure]))).assign(of=of + note)
                holds, fails = tests[::sign]
                row = _worst(claim, form, size, holds, fails, size["mean"])
                rows.append(row | {end: np.clip(row[end], *extent) for end in ("low", "high")})
    return pd.DataFrame(rows, columns=COLUMNS)


def describe(verdicts: pd.DataFrame) -> str:
    """Verdicts as text, with a heading for each claim."""
    lines = []
    for claim, rows in verdicts.groupby("claim", sort=False):
        lines.append(f"Claim: {claim}")
        for row in rows.to_dict("records"):
            text = "  {method:20} {verdict:12} {mean:+z.1f} ({low:+z.1f} to {high:+z.1f}): {of}"
            lines.append(text.format_map(row) + (f"; by rank {row['by_rank']}" if row["by_rank"] else ""))
    return "\n".join(lines) or "This run lacks the methods or settings that the claims compare."


def _with_rbf(form: str) -> str:
    """A name with no kernel means the RBF, except that the strongest reading is free to be linear."""
    return f"{form} rbf" if form == "kvasl strongest" else form


def _by_method(scores: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    return dict(iter(scores.groupby("method", sort=False)))


def _effects(estimate: Estimate) -> list[dict[str, Any]]:
    pairs = zip(estimate.mean, estimate.error, strict=True)
    return [
        {"mean": mean, "error": error, "degrees": estimate.degrees, "ceiling": False} for mean, error in pairs
    ]


def _ends(effects: pd.DataFrame, comparisons: int = 1) -> tuple[np.ndarray, np.ndarray]:
    mean, error, degrees = effects[["mean", "error", "degrees"]].to_numpy(float).T
    return student(mean, error, degrees, comparisons)


def _at_ceiling(ours: pd.DataFrame, theirs: pd.DataFrame, metrics: list[str]) -> np.ndarray:
    return np.minimum(*(rows[metrics].to_numpy().mean(axis=0) for rows in (ours, theirs))) > CEILING


def _beyond(margin: float) -> Test:
    return lambda low, high: (low > margin) | (high < -margin)


def _moves(scores: pd.DataFrame, rank: int) -> pd.DataFrame:
    table = changes(scores, f"rank{rank}")
    table["of"] = [
        f"rank {rank}, change at {r.parameter}={r.setting:g}" + ("" if r.bounded else UNBOUNDED)
        for r in table.itertuples()
    ]
    return table


def _judge(scores: pd.DataFrame, contests: Iterable[Contest], ranks: Sequence[int]) -> pd.DataFrame:
    rows, groups = [], _by_method(scores)
    ranks = [rank for rank in ranks if f"rank{rank}" in scores]
    metrics, tests = [f"rank{rank}" for rank in ranks], ((lambda low, _: low > 0), (lambda _, high: high < 0))

    def decide(claim: str, form: str, leads: pd.DataFrame) -> dict[str, Any]:
        open_leads = leads if leads["ceiling"].all() else leads[~leads["ceiling"]]
        return _worst(claim, form, open_leads, *tests, open_leads["mean"])

    for claim, form, method, rivals in contests:
        if {method, *rivals} <= groups.keys():
            leads = pd.DataFrame(
                effect | {"rank": rank, "ceiling": ceiling, "of": f"rank {rank}, lead over {rival}"}
                for rival in rivals
                for rank, effect, ceiling in zip(
                    ranks,
                    _effects(lead(groups[method], groups[rival], metrics)),
                    _at_ceiling(groups[method], groups[rival], metrics),
                    strict=True,
                )
            )
            each = (_mark(decide(claim, form, own)) for _, own in leads.groupby("rank"))
            rows.append(decide(claim, form, leads) | {"by_rank": " / ".join(each) if len(ranks) > 1 else ""})
    return pd.DataFrame(rows, columns=COLUMNS)


def _mark(row: dict[str, Any]) -> str:
    if row["of"].endswith(AT_CEILING):
        return "ceiling"
    return f"{row['mean']:+z.1f}" + "*" * (row["verdict"] != "not settled")


def _worst(
    claim: str, form: str, effects: pd.DataFrame, holds: Test, fails: Test, order: pd.Series
) -> dict[str, Any]:
    """The comparison with the worst verdict; among several, the lowest in `order`."""
    alone, together, ceiling = _ends(effects), _ends(effects, len(effects)), effects["ceiling"].to_numpy(bool)
    grades = np.where(ceiling, 1, np.where(fails(*together), 0, 1 + holds(*alone)))
    i = np.lexsort([order.round(4), grades])[0]
    low, high = (end[i] for end in (alone if grades[i] == 2 else together))
    of = effects["of"].iloc[i] + AT_CEILING * int(ceiling[i])
    return dict(
        zip(
            COLUMNS,
            (claim, form, VERDICTS[grades[i]], effects["mean"].iloc[i], low, high, of, ""),
            strict=True,
        )
    )
