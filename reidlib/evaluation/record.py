"""One method's evaluation as a plain record, which is what `reidlib evaluate` prints."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from reidlib import __version__
from reidlib.data.dataset import ALL, DRAWN
from reidlib.evaluation.experiment import Experiment
from reidlib.evaluation.results import HEADLINE, evaluate, paired, summarise

METRICS = [*HEADLINE, "minp"]


def record_evaluation(experiment: Experiment, name: str, method: Any) -> dict[str, Any]:
    """Evaluate one method, and give its record."""
    return make_record(experiment, evaluate(experiment, {name: method}), method)


def make_record(
    experiment: Experiment, scores: pd.DataFrame, method: Any, earlier: Sequence[pd.DataFrame] = ()
) -> dict[str, Any]:
    """One method's means and intervals, each split's scores, the settings, and its `leads` over others.

    The method is None for distances that came from a file.
    """
    name = scores["method"].iloc[0]
    leads = pd.concat(
        [paired(pd.concat([scores, *earlier]), name, metric) for metric in ("rank1", "map")]
    ).drop(columns="method")
    summary = summarise(scores, METRICS).set_index("metric")
    intervals = {metric: [row.low, row.high] for metric, row in summary.iterrows()}
    first, dataset = experiment.selections[0], experiment.dataset
    on_cycles = method and experiment.row_kind(method.video_rows) == "cycles"
    drawn_gallery = (
        experiment.cameras != ALL and experiment.query == "image" and not experiment.splits[0].queries
    )
    return {
        **summary["mean"].to_dict(),
        "ci95": intervals if summary["low"].notna().all() else None,
        "per_split": scores[["split", *METRICS, "split_digest"]].to_dict("records"),
        "bounded": bool(scores["bounded"].all()),
        "method": name,
        "parameters": method.get_params() if method else {},
        **experiment.settings() | ({} if method else {"features": "distances from a file"}),
        "reads_test_set": "reads_test_set" in scores,
        "leads": leads.astype(object).where(leads.notna(), None).to_dict("records"),
        "used_whole": experiment.used_whole() if on_cycles else None,
        "single_shot": dataset.stills and drawn_gallery,
        "trained": all(first.train) or not method,
        "queries": len({sample.item for sample in first.test[0]}),
        "gallery": len({sample.item for sample in first.test[1]}),
        "reading": list(dataset.reading),
        "notes": list(experiment.notes),
        "version": __version__,
    }


def describe_cameras(record: dict[str, Any]) -> str:
    """A record's protocol in words."""
    named = {ALL: "all cameras pooled", DRAWN: "views are a seeded draw, not cameras"}
    return named.get(tuple(record["cameras"]), "camera {} to {}".format(*record["cameras"]))


def as_text(record: dict[str, Any]) -> str:
    """The record for reading."""
    lines = [
        "{method} with {features} on {dataset}, {} ({kind})".format(describe_cameras(record), **record),
        "{splits} splits: {splits_source}".format(**record).replace(
            "1 splits", "1 split", record["splits"] == 1
        ),
        "{queries} {query} queries and a gallery of {gallery}".format(**record)
        + " in the first" * (record["splits"] > 1),
        *record["reading"],
    ]
    if not record["trained"]:
        lines.append("there is no training part, so no mean is subtracted")
    if record["distractors"]:
        lines.append("ids in the gallery that no probe shows: {distractors}".format(**record))
    if record["used_whole"] is not None:
        lines.append(
            "{used_whole} of {videos} videos had no walking cycle and were used whole".format(**record)
        )
        if "step_frames" in record:
            lines.append(
                "a walking step lasts {:g} to {:g} frames ({step_source})".format(
                    *record["step_frames"], **record
                )
            )
    if record["single_shot"]:
        lines.append("the test gallery holds one still of each person, drawn for each split")
    lines += record["notes"]
    if record["reads_test_set"]:
        lines.append("re-ranking read the whole test set, without its labels")
    if not record["bounded"]:
        lines.append("the objective has no minimum at these settings")
    for metric in METRICS:
        interval = "  95% interval {:.1f} to {:.1f}".format(*record["ci95"][metric]) if record["ci95"] else ""
        lines.append(f"{metric:<7}{record[metric]:6.2f}{interval}")
    for lead in record["leads"]:
        interval = "" if lead["low"] is None else ", 95% interval {low:+z.1f} to {high:+z.1f}".format(**lead)
        lines.append("paired lead over {over} in {metric}: {mean:+z.1f}".format(**lead) + interval)
    return "\n".join(lines)
