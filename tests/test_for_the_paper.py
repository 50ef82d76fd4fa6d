"""Comparisons, exported lists, tables, figures and ranked results."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from made_up import write
from PIL import Image
from scipy.io import savemat
from test_cli import reidlib  # noqa: F401
from test_many_cameras import WALKERS, network

from reidlib import plots
from reidlib.data import load
from reidlib.data.simulator import simulate
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment, Reranked, curves, evaluate, paired, per_query, score_ranking
from reidlib.files import shipped
from reidlib.inspection import Inspection, save_picture
from reidlib.methods import XQDA, Euclidean
from reidlib.methods.linalg import squared_distances
from reidlib.typeset import latex_table, markdown_table
from reidlib.workflow.exchange import export_splits, score_exported

NASTY = r"[a]_b & 5% \input{x} $^~#<|>--*`"


@pytest.fixture(scope="module")
def compared():
    experiment = Experiment(WALKERS, cameras="all", splits=2)
    methods = {"euclidean": Euclidean(), NASTY: XQDA(), "mine:Method": Reranked(XQDA())}
    return evaluate(experiment, methods, watch=(seen := Inspection(experiment))), seen


def test_several_methods_get_paired_leads_and_files(reidlib):  # noqa: F811
    command = "evaluate --dataset synthetic --method euclidean --method xqda --splits 2"
    first, second = map(json.loads, reidlib(f"{command} --json")[1].splitlines())
    assert first["leads"] == [] and second["leads"][1]["mean"] == pytest.approx(second["map"] - first["map"])
    assert not list(Path().iterdir())
    for _ in range(2):
        status, out, _ = reidlib(f"{command} --rerank --out o --failures f.png --disagreements d.png")
        assert status == 0 and "paired lead over euclidean in map" in out and "read the whole test set" in out
    assert "Re-ranked" in Path("o/table.tex").read_text() and [p.name for p in Path("o").glob("*.png")] == [
        "cmc.png"
    ]
    assert Image.open("f.png").width == Image.open("d.png").width
    Path("o/table.tex").write_text("my edits")
    assert reidlib(f"{command} --out o")[:2] == (1, "") and Path("o/table.tex").read_text() == "my edits"


SAVERS = {
    "npy": np.save,
    "mat": lambda path, D: savemat(path, {"distmat": D, "k": 3}),
    "csv": lambda path, D: np.savetxt(path, D, delimiter=","),
    "txt": lambda path, D: pd.DataFrame(D).to_csv(
        path, sep=";", decimal=",", header=False, index=False, encoding="utf-16", quoting=csv.QUOTE_ALL
    ),
}


@pytest.mark.parametrize(
    ("suffix", "options"),
    [*zip(SAVERS, [{}, {"cameras": "all"}, {"query": "video"}, {"cameras": "any,any"}], strict=True)],
)
def test_distances_that_come_back_score_as_if_computed_here(tmp_path, suffix, options):
    experiment = Experiment(network(tmp_path, turn=0.3), splits=2, **options)
    for folder in export_splits(experiment, tmp_path / "lists").glob("split?"):
        items = [
            pd.get_dummies(pd.read_csv(folder / f"{side}.csv")["item"], dtype=float).T
            for side in ("query", "gallery")
        ]
        a, b = (own.to_numpy() / own.sum(axis=1).to_numpy()[:, None] for own in items)
        distances = (
            a
            @ squared_distances(*(np.load(folder / f"{side}_features.npy") for side in ("query", "gallery")))
            @ b.T
        )
        SAVERS[suffix](folder / f"theirs.{suffix}", distances)
        assert not set(pd.read_csv(folder / "train.csv")["person"]) & set(
            pd.read_csv(folder / "query.csv")["person"]
        )
    scores = pd.concat(
        [
            score_exported(experiment, tmp_path / "lists"),
            evaluate(experiment, {"ours": Euclidean(scaling="none")}),
        ]
    )
    assert (
        paired(scores, "ours", "map")[["mean", "high"]].abs().max(axis=None)
        < 1e-6
        < 100 - scores["map"].max()
    )


def test_exported_lists_name_the_pictures_and_guard_the_scoring(reidlib, tmp_path):  # noqa: F811
    write(tmp_path, {f"data/{c}/{p}/{n}.png": p for c in "ab" for p in range(1, 10) for n in range(3)})
    assert reidlib("export --dataset data --splits 2 --out lists")[0] == 0
    query, gallery = (pd.read_csv(f"lists/split1/{side}.csv") for side in ("query", "gallery"))
    assert (len(query), len(gallery), gallery["item"].nunique()) == (5, 15, 5)
    assert all(
        Path(row.path) == tmp_path / f"data/a/{row.person}/{row.frame}.png" for row in query.itertuples()
    )

    def score(options=""):
        _, out, err = reidlib(f"evaluate --dataset data --splits 2 --distances lists --json {options}")
        return err or json.loads(out.splitlines()[-1])

    assert "holds no distances" in score()
    np.save("lists/split0/x.npy", 1 - np.eye(5))
    assert "split1 has 0 files for x" in score()
    for matrix, message in (
        (np.ones((5, 15)), "the lists need (5, 5)"),
        (np.full((5, 5), np.nan), "hold NaN"),
    ):
        np.save("lists/split1/x.npy", matrix)
        assert message in score()
    np.save("lists/split1/x.npy", 1 - np.eye(5))
    assert score("--method euclidean")["leads"][0]["over"] == "euclidean" and score()["rank1"] == 100
    assert (
        "lists other samples" in score("--seed 1")
        and "is not empty" in reidlib("export --dataset data --out lists")[2]
    )


def test_tables_mark_the_best_and_keep_names_as_text(compared):
    scores, reported = compared[0], {"LOMO + XQDA": {"rank1": 100.0}}
    best = f"{scores.groupby('method')['map'].mean().max():.1f}"
    latex, markdown = (
        table(scores, ["rank1", "map"], reported, "50% & more") for table in (latex_table, markdown_table)
    )
    assert rf"\textbf{{{best}}}" in latex and f"**{best}**" in markdown and "**100.0**" not in markdown
    assert (
        r"{LOMO + XQDA$^\dagger$} & 100.0 &  \\" + "\n" + r"\midrule" in latex
        and r"mine:Method$^\ast$" in latex
    )
    assert r"\input" not in latex and r"50\% \& more" in latex and "{Method} & Rank-1 & mAP" in latex
    assert {row.replace(r"\|", "").count("|") for row in markdown.splitlines()[:6]} == {4}
    with pytest.raises(ReidError, match="different splits"):
        latex_table(pd.concat([scores, evaluate(Experiment(WALKERS, splits=1), {"b": XQDA()})]))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
@pytest.mark.parametrize("nasty", [True, False])
def test_the_latex_compiles_and_fits_a_page(compared, tmp_path, nasty):
    scores = compared[0] if nasty else compared[0].query("method == 'euclidean'")
    table = latex_table(scores, reported={NASTY if nasty else "LOMO + XQDA": {"map": 1}}, caption=NASTY)
    (tmp_path / "a.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}" + table + r"\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "a.pdf").is_file() and (nasty or "Overfull" not in (tmp_path / "a.log").read_text())


def test_a_cmc_figure_is_sorted_and_each_curve_has_its_own_look(compared):
    rates = curves(compared[0])
    many = pd.concat([rates, *(rates.assign(method=rates["method"] + str(i)) for i in range(5))])
    ax = plots.cmc(rates)
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    firsts = [float(label.partition("%")[0]) for label in labels]
    assert firsts == sorted(firsts, reverse=True) and any(label.endswith("% Euclidean") for label in labels)
    assert ax.get_ylim()[0] > 0
    assert len({(line.get_color(), line.get_marker()) for line in plots.cmc(many).lines}) == 18
    (own,) = (line for line in ax.lines if "mine" in line.get_label())
    assert own.get_color() not in {colour for colour, *_ in plots.STYLES.values()}
    plt.close("all")


def test_a_camera_pair_scores_as_its_part_of_the_distances(tmp_path, monkeypatch):
    monkeypatch.setattr("reidlib.evaluation.results.MAX_DISTANCES", 2000)
    experiment = Experiment(network(tmp_path, turn=0.3), cameras="all", splits=1)
    evaluate(experiment, {"a": Euclidean()}, watch=(seen := Inspection(experiment)))
    train, (probe, gallery) = experiment.trial(0)
    sides = probe.take(probe.cameras == "2"), gallery.take(gallery.cameras == "0")
    expected = score_ranking(Euclidean().fit(*train).distances(*sides), *(side.people for side in sides))
    table = seen.by_cameras().set_index(["query_camera", "gallery_camera", "metric"])["mean"]
    assert len(table) == 24 and table["2", "0", "map"] == pytest.approx(100 * expected.map, abs=1e-3)


def test_lengths_fall_into_ordered_groups():
    experiment = Experiment(simulate(24, n_frames=(1, 9)), splits=1)
    evaluate(experiment, {"a": Euclidean()}, watch=(seen := Inspection(experiment)))
    ends = [int(end) for group in seen.by_length()["frames"].unique() for end in group.split(" to ")]
    lengths = [len(sample.tracklet) for sample in experiment.selections[0].test[1]]
    assert ends == sorted(ends) and (ends[0], ends[-1]) == (min(lengths), max(lengths)) and len(ends) > 3


def test_ranked_results_mark_the_true_matches_of_the_worst_query(compared, tmp_path):
    scores, seen = compared
    worst = per_query(scores).query("method == 'euclidean'")["rank"].max()
    bars = np.asarray(picture := seen.failures("euclidean", 1))[24 + 128 + 2, 90::68][:10]
    assert min(worst, 11) == 1 + np.argmax([*(bars[:, 1] > bars[:, 0]), True]) > 1
    assert seen.disagreements("euclidean", NASTY, 2).height > 3 * picture.height
    with pytest.raises(ReidError, match="recorded figures"):
        save_picture(picture, shipped("figures") / "ward/a.png")
    root = write(tmp_path, {f"{c}/{p}.png": p for c in "ab" for p in range(4)})
    save_picture(picture, root / "a/failures.png")
    assert len(load(root).tracklets) == 8
    with pytest.raises(ReidError, match="exists"):
        save_picture(picture, root / "a/1.png")
