"""One method's evaluation as a plain record, which is what `reidlib evaluate` prints."""

from typing import Any

from reidlib import __version__
from reidlib.data.dataset import ALL, DRAWN
from reidlib.evaluation.experiment import Experiment
from reidlib.evaluation.results import HEADLINE, evaluate, summarise
from reidlib.methods import Matcher

METRICS = [*HEADLINE, "minp"]


def record_evaluation(experiment: Experiment, name: str, method: Matcher) -> dict[str, Any]:
    """The mean scores, their intervals, each split's scores, and the settings."""
    scores = evaluate(experiment, {name: method})
    summary = summarise(scores, METRICS).set_index("metric")
    intervals = {metric: [row.low, row.high] for metric, row in summary.iterrows()}
    first, dataset = experiment.selections[0], experiment.dataset
    on_cycles = experiment.row_kind(method.video_rows) == "cycles"
    drawn_gallery = (
        experiment.cameras != ALL and experiment.query == "image" and not experiment.splits[0].queries
    )
    return {
        **summary["mean"].to_dict(),
        "ci95": intervals if summary["low"].notna().all() else None,
        "per_split": scores[["split", *METRICS, "split_digest"]].to_dict("records"),
        "bounded": bool(scores["bounded"].all()),
        "method": name,
        "parameters": method.get_params(),
        **experiment.settings(),
        "used_whole": experiment.used_whole() if on_cycles else None,
        "single_shot": dataset.stills and drawn_gallery,
        "trained": all(first.train),
        "queries": len({sample.item for sample in first.test[0]}),
        "gallery": len({sample.item for sample in first.test[1]}),
        "reading": list(dataset.reading),
        "notes": list(experiment.notes),
        "version": __version__,
    }


def as_text(record: dict[str, Any]) -> str:
    """The record for reading."""
    named = {ALL: "all cameras pooled", DRAWN: "views are a seeded draw, not cameras"}
    views = named.get(tuple(record["cameras"]), "camera {} to {}".format(*record["cameras"]))
    lines = [
        "{method} with {features} on {dataset}, {} ({kind})".format(views, **record),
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
    if not record["bounded"]:
        lines.append("the objective has no minimum at these settings")
    for metric in METRICS:
        interval = "  95% interval {:.1f} to {:.1f}".format(*record["ci95"][metric]) if record["ci95"] else ""
        lines.append(f"{metric:<7}{record[metric]:6.2f}{interval}")
    return "\n".join(lines)
