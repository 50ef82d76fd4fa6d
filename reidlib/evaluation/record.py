"""One method's evaluation as a plain record, which is what `reidlib evaluate` prints."""

from typing import Any

from reidlib import __version__
from reidlib.evaluation.protocol import Experiment
from reidlib.evaluation.results import HEADLINE, evaluate, summarise
from reidlib.methods import Matcher


def record_evaluation(experiment: Experiment, name: str, method: Matcher) -> dict[str, Any]:
    """The mean scores, their intervals, each split's scores, and the settings."""
    scores = evaluate(experiment, {name: method})
    summary = summarise(scores).set_index("metric")
    intervals = {metric: [row.low, row.high] for metric, row in summary.iterrows()}
    dataset = experiment.dataset
    on_cycles = method.video_rows == "cycles" and not (dataset.stills or dataset.ready_made)
    return {
        **summary["mean"].to_dict(),
        "ci95": intervals if summary["low"].notna().all() else None,
        "per_split": scores[["split", *HEADLINE]].to_dict("records"),
        "bounded": bool(scores["bounded"].all()),
        "method": name,
        "parameters": method.get_params(),
        **experiment.settings(),
        "used_whole": experiment.used_whole() if on_cycles else None,
        "single_shot": dataset.stills and dataset.single_shot,
        "notes": list(experiment.notes),
        "version": __version__,
    }


def as_text(record: dict[str, Any]) -> str:
    """The record for reading."""
    drawn = record["views"] != "cameras"
    views = "views are a seeded draw, not cameras" if drawn else "camera {} to {}".format(*record["cameras"])
    lines = [
        "{method} with {features} on {dataset}, {} ({kind})".format(views, **record),
        "{splits} splits: {splits_source}".format(**record),
    ]
    if record["distractors"]:
        lines.append("the gallery also holds {distractors} people whom no probe shows".format(**record))
    if record["used_whole"] is not None:
        lines.append(
            "{used_whole} of {videos} videos had no walking cycle and were used whole".format(**record)
        )
        if "step_frames" in record:
            lines.append("a walking step is taken to last {:g} to {:g} frames".format(*record["step_frames"]))
    if record["single_shot"]:
        lines.append("the test gallery holds one still of each person, drawn for each split")
    lines += record["notes"]
    if not record["bounded"]:
        lines.append("the objective has no minimum at these settings")
    for metric in HEADLINE:
        interval = "  95% interval {:.1f} to {:.1f}".format(*record["ci95"][metric]) if record["ci95"] else ""
        lines.append(f"{metric:<7}{record[metric]:6.2f}{interval}")
    return "\n".join(lines)
