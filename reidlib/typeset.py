"""Tables of scores for a paper, in LaTeX and in Markdown."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from reidlib.errors import ReidError, choose
from reidlib.evaluation import summarise
from reidlib.evaluation.intervals import DIGEST, RUN
from reidlib.evaluation.queries import RATE

METRICS = ("rank1", "rank5", "rank10", "rank20", "map", "minp")
WORDS = {
    word: word.upper() for word in ("phdl", "kvasl", "kissme", "rdc", "isr", "xqda", "psdml", "lerm", "svmml")
}
WORDS |= {word: word.upper() for word in ("whos", "lomo", "gog", "stfv3d", "rbf")}
WORDS |= {
    "phdl-w": "PHDL-W",
    "klfda": "kLFDA",
    "euclidean": "Euclidean",
    "fusion": "Fusion",
    "dinov2": "DINOv2",
}
LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {"`": r"\textasciigrave{}", '"': "''"}
LATEX |= {
    c: f"\\text{name}{{}}"
    for c, name in zip(
        "\\~^<>|", ("backslash", "asciitilde", "asciicircum", "less", "greater", "bar"), strict=True
    )
}
Reported = Mapping[str, Mapping[str, float]]


class Marks(NamedTuple):
    """How one language writes plain text, bold text, an interval and a row's footnote."""

    text: Callable[[str], str]
    bold: str
    interval: str
    reported: str
    reranked: str


def proper_name(name: object) -> str:
    """A name with the built-in methods and descriptors spelt as in their papers.

    Parameters
    ----------
    name : object
        Such as "klfda lomo", which becomes "kLFDA LOMO". Other words stay as they are.
    """
    return re.sub(r"[^ +,]+", lambda word: WORDS.get(word[0], word[0]), str(name))


def latex_table(
    scores: pd.DataFrame,
    metrics: Sequence[str] = METRICS,
    reported: Reported | None = None,
    caption: str = "",
) -> str:
    """A booktabs table with 95% intervals, and the best measured score of each column in bold.

    Parameters
    ----------
    scores : DataFrame
        From `evaluate`. Runs on different splits are refused.
    metrics : sequence of str
        The columns.
    reported : mapping, optional
        Other authors' figures, as in `{"LOMO + XQDA": {"rank1": 43.79}}`. They stand apart, and are never
        bold.
    caption : str
        Plain text, which should name the data and the protocol.

    Returns
    -------
    str
    """
    stacked = (
        r"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{}\\[-2pt]{{\tiny [{}, {}]}}\end{{tabular}}"  # to fit a page
    )
    marks = Marks(_latex, r"\textbf{{{}}}", stacked, r"$^\dagger$", r"$^\ast$")
    head, blocks, notes = _cells(scores, metrics, reported, marks)
    lines = [r"\begin{table*}", r"\centering\footnotesize\setlength{\tabcolsep}{3pt}"]
    lines += [
        rf"\caption{{{' '.join([_latex(caption), *notes]).strip()}}}\smallskip",
        rf"\begin{{tabular}}{{l{'c' * len(metrics)}}}",
    ]
    for number, block in enumerate([[head], *blocks]):
        lines += [
            r"\midrule" if number else r"\toprule",
            *(rf"{{{name}}} & {' & '.join(cells)} \\" for name, *cells in block),
        ]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table*}", ""])


def markdown_table(
    scores: pd.DataFrame,
    metrics: Sequence[str] = METRICS,
    reported: Reported | None = None,
    caption: str = "",
) -> str:
    """The table of `latex_table`, in Markdown.

    Parameters
    ----------
    scores, metrics, reported, caption
        As for `latex_table`.

    Examples
    --------
    >>> scores = pd.DataFrame({"method": ["xqda", "my_idea"], "split": 0, "rank1": [40.0, 45.0]})
    >>> print(*markdown_table(scores, ["rank1"]).splitlines()[2:4], sep="\\n")
    | XQDA | 40.0 |
    | my\\_idea | **45.0** |
    """
    marks = Marks(_markdown, "**{}**", "{} [{}, {}]", "†", r"\*")
    head, blocks, notes = _cells(scores, metrics, reported, marks)
    rows = [head, [":--", *["--:"] * len(metrics)], *(row for block in blocks for row in block)]
    return (
        "".join(f"| {' | '.join(row)} |\n" for row in rows)
        + f"\n{' '.join([_markdown(caption), *notes]).strip()}\n"
    )


def _cells(
    scores: pd.DataFrame, metrics: Sequence[str], reported: Reported | None, marks: Marks
) -> tuple[list[str], list[list[list[str]]], list[str]]:
    """The heading, the blocks of reported and of measured rows, and the footnotes."""
    for metric in metrics:
        choose("metric", metric, dict.fromkeys(name for name in scores if RATE.fullmatch(name)))
    runs = [name for name in RUN if name in scores]
    if DIGEST in scores and (scores.groupby(runs)[DIGEST].nunique() > 1).any():
        raise ReidError(
            f"these methods were scored on different splits (see {DIGEST}); give each protocol its own table"
        )
    summary = summarise(scores, metrics).round(1)
    best = summary.groupby("metric")["mean"].max()
    reranked = (
        set(scores.loc[scores["reads_test_set"].eq(True), "method"]) if "reads_test_set" in scores else set()
    )
    measured = []
    for name, rows in summary.groupby("method", sort=False):
        cells = [marks.text(proper_name(name)) + marks.reranked * (name in reranked)]
        for metric, mean, low, high in rows[["metric", "mean", "low", "high"]].itertuples(index=False):
            text = (marks.bold if mean == best[metric] else "{}").format(f"{mean:.1f}")
            cells.append(text if np.isnan(low) else marks.interval.format(text, f"{low:.1f}", f"{high:.1f}"))
        measured.append(cells)
    others = [
        [
            marks.text(proper_name(name)) + marks.reported,
            *(f"{rates[m]:.1f}" if m in rates else "" for m in metrics),
        ]
        for name, rates in (reported or {}).items()
    ]
    notes = [
        marks.text(
            "Scores are in percent, with 95% intervals for new people. The best measured score is in bold."
        )
    ]
    notes += [f"{marks.reported}Reported by its authors, and not measured here."] * bool(others)
    notes += [f"{marks.reranked}Re-ranked, which reads the unlabelled test set."] * bool(reranked)
    head = [
        {"map": "mAP", "minp": "mINP"}.get(metric) or metric.replace("rank", "Rank-") for metric in metrics
    ]
    return ["Method", *head], [block for block in (others, measured) if block], notes


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(LATEX.get(c, c) for c in _one_line(text)))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_{}\[\]<>|&~$#!]", r"\\\g<0>", _one_line(text))
