"""What `reidlib evaluate` does: score several methods alike, and on request write what a paper needs."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from reidlib.data import load
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment, Reranked, curves, evaluate
from reidlib.evaluation.record import describe_cameras, make_record
from reidlib.files import scratch_folder, writing
from reidlib.inspection import Inspection, check_picture_path, save_picture
from reidlib.published import reported_on
from reidlib.typeset import latex_table, markdown_table
from reidlib.workflow import output_folder
from reidlib.workflow.exchange import score_exported
from reidlib.workflow.tables import write_csv

OWNER = "evaluate"
FILES = (
    "scores.csv",
    "records.json",
    "table.tex",
    "table.md",
    "cmc.csv",
    "cmc.png",
    "cmc.pdf",
    "by_cameras.csv",
    "by_length.csv",
)


class Comparison:
    """`protocol` holds `Experiment`'s arguments. Paths that cannot be written are refused before any work."""

    def __init__(
        self,
        features: str | None,
        protocol: dict[str, Any],
        out: Path | None,
        failures: Path | None,
        disagreements: Path | None,
    ) -> None:
        self.out, self.failures, self.disagreements = out, failures, disagreements
        self._check_folder()
        dataset = load(protocol["dataset"])
        for path in filter(None, (failures, disagreements)):
            check_picture_path(path)
            if dataset.precomputed:
                raise ReidError(
                    f"{path} would show pictures, and {dataset.name} has only features; leave it out"
                )
        protocol = {**protocol, "dataset": dataset}
        self.own_features = features is None and not dataset.precomputed  # each method then takes its default
        self.experiment = Experiment(**protocol, features="whos" if features is None else features)
        self.seen = Inspection(self.experiment)
        self.scores: list[pd.DataFrame] = []
        self.records: list[dict[str, Any]] = []

    def run(
        self, methods: Mapping[str, Any], rerank: bool, distances: Path | None
    ) -> Iterator[dict[str, Any]]:
        """Yield each method's record as soon as it is known. Those of exported distances come last."""
        watch = self.seen if self.out or self.failures or self.disagreements else None
        exported = (
            list(score_exported(self.experiment, distances, watch).groupby("method")) if distances else []
        )
        if twice := [name for name, _ in exported if name in methods]:
            raise ReidError(f"{twice[0]} is both a method and a file of distances; rename the files")
        if self.disagreements and len(methods) + len(exported) < 2:
            raise ReidError("--disagreements needs two methods; give another")
        for name, method in methods.items():
            own = (
                self.experiment.with_features(getattr(method, "default_features", "whos"))
                if self.own_features
                else self.experiment
            )
            method = Reranked(method) if rerank else method
            yield self._add(own, evaluate(own, {name: method}, watch=watch), method)
        for _, scores in exported:
            yield self._add(self.experiment, scores, None)

    def _add(self, experiment: Experiment, scores: pd.DataFrame, method: Any) -> dict[str, Any]:
        self.records.append(make_record(experiment, scores, method, self.scores))
        self.scores.append(scores)
        return self.records[-1]

    def write(self) -> Iterator[Path]:
        """Write what was asked for, and yield each path."""
        names = [record["method"] for record in self.records]
        if self.out:
            self._write_folder(self.out)
            yield self.out
        if self.failures:
            save_picture(self.seen.failures(names[-1]), self.failures)
            yield self.failures
        if self.disagreements:
            save_picture(self.seen.disagreements(names[-2], names[-1]), self.disagreements)
            yield self.disagreements

    def _check_folder(self) -> None:
        if self.out:
            output_folder.check_free(self.out, FILES)
            output_folder.check_owner(self.out, OWNER)

    def _write_folder(self, out: Path) -> None:
        from reidlib import plots  # late, since Matplotlib is slow to load

        about, scores = self.records[0], pd.concat(self.scores).drop(columns="seconds", errors="ignore")
        caption = "{dataset} ({kind}), {}, {query} queries. Splits: {splits}, {splits_source}.".format(
            describe_cameras(about), **about
        )
        features = {record["method"]: record["features"] for record in self.records if record["parameters"]}
        shown = scores.assign(
            method=[
                f"{m}, {features[m]}" if features.get(m, "given") != "given" else m for m in scores["method"]
            ]
        )
        tables = {
            "scores": scores,
            "cmc": curves(shown),
            "by_cameras": self.seen.by_cameras(),
            "by_length": self.seen.by_length(),
        }
        texts = {"records.json": json.dumps(self.records, indent=1, default=repr) + "\n"}
        for name, typeset in (("table.tex", latex_table), ("table.md", markdown_table)):
            texts[name] = typeset(shown, reported=reported_on(about), caption=caption)
        title = plots.source(about) + ", re-ranked" * about["reads_test_set"]
        figure = plots.cmc(tables["cmc"].drop(columns=["low", "high"]), title=title).figure
        with output_folder.claimed(out), scratch_folder(out) as scratch, writing(out):
            self._check_folder()
            for name, text in texts.items():
                (scratch / name).write_text(text, encoding="utf-8")
            for name, table in tables.items():
                write_csv(table, scratch / f"{name}.csv")
            plots.save(figure, scratch / "cmc")
            (scratch / output_folder.mark(OWNER)).touch()
            output_folder.set_aside(out)
            output_folder.publish(scratch, out, keep_earlier=True)
