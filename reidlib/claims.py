"""Verdicts on the papers' claims, from the tables of splits that notebooks 03 to 05 and 07 write.

Each function gives a row for each claim and form of the method: the `verdict`, the effect (`mean`) with its
95% interval (`low`, `high`), and what the effect is `of`. A claim of several comparisons takes the worst
verdict among them, and shows the worst comparison. A claim whose runs are missing gets no row.
"""

from collections.abc import Iterable, Sequence

import pandas as pd

from reidlib import published
from reidlib.evaluation import paired, summarise

FORMS = ("phdl repaired", "phdl", "phdl published")  # the first one judges the paper
KVASL_FORMS = ("kvasl repaired", "kvasl", "kvasl published")
VERDICTS = ("fails", "not settled", "holds")
COLUMNS = ["claim", "method", "verdict", "mean", "low", "high", "of"]
UNBOUNDED = " (no minimum)"
MARGIN = 2.0  # points; the paper counts W's gain of a little over 2 as a real effect
SETTLED = 1.0  # percent of the objective, in one iteration
TOLERANCE = 5.0  # points; our descriptors and splits are not the authors' own
Contest = tuple[
    str, str, str, Sequence[str]
]  # a claim, the form judged, the method that must lead, its rivals


def benchmark(scores: pd.DataFrame) -> pd.DataFrame:
    """A method beats a rival if the whole interval of its paired lead at rank 1 is above zero.

    It fails to if the whole interval is below zero. Otherwise the comparison is not settled.
    """
    contests: list[Contest] = []
    for form in FORMS:
        contests += [
            ("PHDL beats the baselines", form, form, published.BASELINES),
            ("both features beat either", form, f"{form} whos+stfv3d", (form, f"{form} stfv3d")),
            ("W helps", form, form, (form.replace("phdl", "phdl-w"),)),
        ]
    return _judge(scores, contests)


def kvasl(scores: pd.DataFrame, rank: int = 1) -> pd.DataFrame:
    """The KVASL paper's claims, by the rule of `benchmark`. Each form meets itself with one thing changed.

    The paper's kernel is the RBF, which a name without a kernel means. Each other kernel has its own row.
    """
    kernels = (*KVASL_FORMS, "kvasl chi2", "kvasl rbf-chi2")
    rivals: dict[str, dict[str, Sequence[str]]] = {
        "per-view projections beat a shared one": {form: [f"{form} shared"] for form in KVASL_FORMS},
        "the kernel helps": {k: [f"{k if k in KVASL_FORMS else 'kvasl'} linear"] for k in kernels},
        "KVASL beats the baselines": dict.fromkeys(KVASL_FORMS, published.KVASL_BASELINES),
    }
    contests = [(claim, form, form, others) for claim in rivals for form, others in rivals[claim].items()]
    return _judge(scores, contests, rank)


def over_kissme(scores: pd.DataFrame) -> pd.DataFrame:
    """The comparison of the KVASL paper's Table 1, by the rule of `benchmark`."""
    return _judge(scores, [("KVASL beats KISSME", form, form, ["kissme"]) for form in KVASL_FORMS])


def numbers(scores: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """A table is reproduced if each of its `cells` has a measured mean within `TOLERANCE` of the printed one.

    It is not if some cell's whole interval is further away. `cells` are rows of `published.reported`.
    """
    rows, family = [], "kvasl" if "kvasl" in set(cells["method"]) else "phdl"
    measured = summarise(scores, list(cells["metric"].unique()))
    for form in ("repaired", "published"):
        names = cells["method"].str.replace(rf"^({family}\S*)", rf"\1 {form}", regex=True)
        gaps = measured.merge(cells.assign(method=names), on=["method", "metric"], suffixes=("", "_printed"))
        if len(gaps) == len(cells):
            ends = ["mean", "low", "high"]
            gaps[ends] = gaps[ends].sub(gaps["mean_printed"], axis=0)
            gaps["of"] = gaps["metric"].str.replace("rank", "rank ") + " of " + gaps["method"]
            gaps["of"] += ", measured less reported"
            size, far = gaps["mean"].abs(), (gaps["low"] > TOLERANCE) | (gaps["high"] < -TOLERANCE)
            rows.append(_worst("the rates recur", f"{family} {form}", gaps, size <= TOLERANCE, far, -size))
    return pd.DataFrame(rows, columns=COLUMNS)


def changes(scores: pd.DataFrame, metric: str = "rank10") -> pd.DataFrame:
    """For each scanned `setting`, the paired change in a score from that at the scan's `centre`."""
    keys, at_centre = ["method", "parameter", "split"], scores["setting"] == scores["centre"]
    moved = scores[~at_centre].merge(scores.loc[at_centre, [*keys, metric]], on=keys, suffixes=("", "_0"))
    moved[metric] -= moved[f"{metric}_0"]
    point = ["method", "parameter", "centre", "setting"]
    return summarise(moved, [metric], point).join(moved.groupby(point)["bounded"].all(), on=point)


def sensitivity(scores: pd.DataFrame) -> pd.DataFrame:
    """A setting does not matter if the whole interval of the paired change lies within `MARGIN` of zero.

    It matters if the whole interval lies beyond. Only the ranges that the paper calls stable count, and each
    must have been scanned. Rank 1 is judged beside the paper's rank 10, which saturates on a small gallery.
    """
    rows = []
    for rank in (10, 1):
        table = _moves(scores, rank)
        table = table.loc[[published.stable(r.parameter, r.setting, r.centre) for r in table.itertuples()]]
        for form in FORMS:
            moves = table[table["method"] == form]
            if set(moves["parameter"]) == published.STABLE.keys():
                inside = (moves["low"] > -MARGIN) & (moves["high"] < MARGIN)
                beyond = (moves["low"] > MARGIN) | (moves["high"] < -MARGIN)
                claim = f"the parameters are insensitive at rank {rank}"
                rows.append(_worst(claim, form, moves, inside, beyond, -moves["mean"].abs()))
    return pd.DataFrame(rows, columns=COLUMNS)


def choices(scores: pd.DataFrame) -> pd.DataFrame:
    """The paper's choice is as good as any if no scanned value's interval reaches a gain of `MARGIN` on it.

    It is not if some value's whole interval is beyond that gain. Both are at rank 10, as in Fig. 5.
    """
    rows, table = [], _moves(scores, 10)
    for claim, scanned in (("120 atoms suffice", {"n_atoms"}), ("beta and eta are best", {"beta", "eta"})):
        for form in FORMS:
            moves = table[(table["method"] == form) & table["parameter"].isin(scanned)]
            if set(moves["parameter"]) == scanned:
                holds, fails = moves["high"] < MARGIN, moves["low"] > MARGIN
                rows.append(_worst(claim, form, moves, holds, fails, -moves["mean"]))
    return pd.DataFrame(rows, columns=COLUMNS)


def convergence(runs: pd.DataFrame) -> pd.DataFrame:
    """PHDL has converged if the whole interval of the 20th iteration's `change` is smaller than `SETTLED`.

    It has not if the whole interval is larger, or if any run's objective has no minimum.
    """
    rows, claim = [], f"PHDL converges in {published.PHDL_ITERATIONS} iterations"
    for form in FORMS:
        if len(own := runs[runs["method"] == form]):
            bounded = own["bounded"].all()
            size = summarise(own.assign(change=own["change"].abs()), ["change"])
            size["of"] = "objective, % moved by that iteration" + ("" if bounded else UNBOUNDED)
            holds, fails = size["high"] < SETTLED, (size["low"] > SETTLED) | (not bounded)
            rows.append(_worst(claim, form, size, holds, fails, size["mean"]))
    return pd.DataFrame(rows, columns=COLUMNS)


def describe(verdicts: pd.DataFrame) -> str:
    """Verdicts as text, with a heading for each claim."""
    lines = []
    for claim, rows in verdicts.groupby("claim", sort=False):
        lines.append(f"Claim: {claim}")
        for row in rows.to_dict("records"):
            text = "  {method:15} {verdict:12} {mean:+.1f} ({low:+.1f} to {high:+.1f}): {of}"
            lines.append(text.format_map(row))
    return "\n".join(lines) or "This run lacks the methods or settings that the claims compare."


def _moves(scores: pd.DataFrame, rank: int) -> pd.DataFrame:
    table = changes(scores, f"rank{rank}")
    table["of"] = [f"rank {rank}, change at {r.parameter}={r.setting:g}" for r in table.itertuples()]
    table.loc[~table["bounded"], "of"] += UNBOUNDED
    return table


def _judge(scores: pd.DataFrame, contests: Iterable[Contest], rank: int = 1) -> pd.DataFrame:
    rows = []
    for claim, form, method, rivals in contests:
        if {method, *rivals} <= set(scores["method"]):
            leads = paired(scores[scores["method"].isin([method, *rivals])], method, f"rank{rank}")
            leads["of"] = f"rank {rank}, lead over " + leads["over"]
            rows.append(_worst(claim, form, leads, leads["low"] > 0, leads["high"] < 0, leads["mean"]))
    return pd.DataFrame(rows, columns=COLUMNS)


def _worst(
    claim: str, form: str, effects: pd.DataFrame, holds: pd.Series, fails: pd.Series, order: pd.Series
) -> pd.Series:
    """The comparison with the worst verdict; among several, the lowest in `order`."""
    grade = (1 + holds.astype(int)).mask(fails, 0)
    row = effects.assign(grade=grade, order=order.round(4)).sort_values(["grade", "order"]).iloc[0]
    return pd.Series({**row, "claim": claim, "method": form, "verdict": VERDICTS[row["grade"]]})[COLUMNS]
