"""The rules behind the verdicts, and the paper's settings and figures as the notebooks use them."""

import numpy as np
import pandas as pd
import pytest

from reidlib import claims, published
from reidlib.errors import ReidError
from reidlib.evaluation import summarise
from reidlib.methods import KVASL, PHDL
from reidlib.workflow.output import recorded

FORM = "phdl repaired"
LUCK = np.array([10.0, 50, 30, 70])  # shared by all methods, and far larger than any effect
NOISE = np.array([0.1, -0.1, 0.1, -0.1])


def scores(offsets):
    return pd.concat(
        pd.DataFrame({"method": name, "split": range(4), "rank1": LUCK + offset})
        for name, offset in offsets.items()
    )


def scans(moves):
    centres = {"alpha": 10, "n_components": 460, "lam": 0.1}
    points = {("alpha", 16): NOISE, ("n_components", 400): NOISE, ("lam", 0.05): NOISE} | moves
    return pd.concat(
        pd.DataFrame({"split": range(4), "rank1": LUCK + move, "rank10": LUCK}).assign(
            method=FORM, parameter=name, setting=setting, centre=centres[name], bounded=setting > 0.05
        )
        for (name, setting), move in (dict.fromkeys(centres.items(), 0) | points).items()
    )


@pytest.mark.parametrize(
    ("offset", "verdict"), [(-1 + NOISE, "holds"), (NOISE, "not settled"), (1 + NOISE, "fails")]
)
def test_the_strongest_baseline_decides_and_luck_is_paired_away(offset, verdict):
    offsets = {FORM: 0} | dict.fromkeys(published.BASELINES, -5 + NOISE) | {"xqda": offset}
    (row,) = claims.benchmark(scores(offsets)).itertuples()
    assert (row.verdict, row.of) == (verdict, "rank 1, lead over xqda")
    assert row.low < row.mean == pytest.approx(-offset.mean()) and row.mean < row.high


def test_a_sure_loss_outranks_a_larger_unsure_one():
    offsets = {f"{FORM} whos+stfv3d": 0, FORM: 3 + 100 * NOISE, f"{FORM} stfv3d": 1 + NOISE}
    (row,) = claims.benchmark(scores(offsets)).itertuples()
    assert (row.claim, row.verdict, row.mean) == ("both features beat either", "fails", pytest.approx(-1))


def test_each_form_is_judged_against_its_own_ablation():
    table = claims.benchmark(scores({FORM: 0, "phdl-w repaired": 1 + NOISE, "phdl": 9, "phdl-w": 8 + NOISE}))
    assert dict(zip(table["method"], table["verdict"], strict=True)) == {FORM: "fails", "phdl": "holds"}


def test_missing_runs_give_no_verdict():
    assert claims.benchmark(scores({FORM: 0, "xqda": -5 + NOISE})).empty
    assert claims.sensitivity(scans({}).query("parameter != 'lam'")).empty
    assert "lacks" in claims.describe(claims.benchmark(scores({"xqda": 0})))


def test_one_split_settles_nothing():
    table = claims.benchmark(scores({FORM: 0, "phdl-w repaired": -5}).query("split == 0"))
    assert list(table["verdict"]) == ["not settled"]


@pytest.mark.parametrize(
    ("point", "move", "verdict"),
    [
        (("alpha", 6), 1 + NOISE, "holds"),
        (("alpha", 6), 50 * NOISE, "not settled"),  # no change on average, but too noisy to tell
        (("alpha", 6), 3 + NOISE, "fails"),
        (("alpha", 100), -30 + NOISE, "holds"),  # the paper claims nothing there
        (("lam", 0.133333), -3 + NOISE, "fails"),
        (("lam", 0.006), -30 + NOISE, "holds"),
    ],
)
def test_insensitivity_needs_the_whole_interval_inside_the_margin(point, move, verdict):
    assert list(claims.sensitivity(scans({point: move}))["verdict"]) == ["holds", verdict]


def test_a_deciding_point_with_no_minimum_is_marked():
    table = claims.sensitivity(scans({("lam", 0.05): -3 + NOISE}))
    assert table["of"].iloc[-1] == "rank 1, change at lam=0.05 (no minimum)"


@pytest.mark.parametrize(
    ("change", "bounded", "verdict"),
    [
        (-0.5 + NOISE, True, "holds"),
        (-1 + NOISE, True, "not settled"),
        (-2 + NOISE, True, "fails"),
        (50 * NOISE, True, "fails"),  # rises and falls do not cancel
        (-0.5 + NOISE, [True, True, True, False], "holds"),
    ],
)
def test_the_stricter_question_needs_a_small_step(change, bounded, verdict):
    runs = pd.DataFrame({"method": FORM, "change": change, "bounded": bounded})
    (row,) = claims.convergence(runs).itertuples()
    assert row.verdict == verdict and row.of.endswith("(no minimum)") != np.all(bounded)


def test_each_claim_about_training_has_its_own_side_of_its_limit():
    def verdicts(**measures):
        runs = pd.DataFrame({name: value + NOISE for name, value in measures.items()})
        return list(claims.convergence(runs.assign(method=FORM, bounded=True))["verdict"])

    assert verdicts(late=0.3, change=-0.3, within=-5, quick=90, burden=80) == ["holds"] * 5
    assert verdicts(late=3, change=-3, within=5, quick=10, burden=20) == ["fails"] * 5
    wild = pd.DataFrame({"method": FORM, "change": 0.0, "bounded": True, "quick": [0, 100, 100.0]})
    assert claims.convergence(wild).iloc[-1][["low", "high"]].tolist() == [0, 100]


def test_many_comparisons_get_no_extra_chances_to_fail():
    slight = 0.5 + NOISE  # a loss that one comparison alone would settle
    assert claims.over_kissme(scores({"kvasl": 0, "kissme": slight}))["verdict"].item() == "fails"
    table = claims.benchmark(scores({FORM: 0} | dict.fromkeys(published.BASELINES, slight)))
    assert table["verdict"].item() == "not settled" and table["high"].item() > 0
    table = claims.benchmark(scores({FORM: 0} | dict.fromkeys(published.BASELINES, -slight)))
    assert table["verdict"].item() == "holds" and table["low"].item() > 0


def test_a_score_at_its_ceiling_settles_nothing():
    table = scores({"kvasl": 0, "kissme": -5 + NOISE}).assign(rank10=[99.0] * 4 + [100.0] * 4)
    (row,) = claims.over_kissme(table).itertuples()
    assert (row.verdict, row.by_rank) == ("holds", "+5.0* / ceiling")
    assert claims.over_kissme(table, [10])["verdict"].item() == "not settled"
    (row,) = claims.sensitivity(scans({}).assign(rank10=100.0), [10]).itertuples()
    assert row.verdict == "not settled" and row.of.endswith("(at the ceiling)")


@pytest.mark.parametrize(
    ("notebook", "table", "rule"),
    [
        ("03_phdl_benchmark", "scores", claims.benchmark),
        ("04_phdl_sensitivity", "scores", claims.sensitivity),
        ("05_phdl_convergence", "settling", claims.convergence),
    ],
)
def test_recorded_verdicts_follow_from_recorded_scores(notebook, table, rule):
    verdicts = recorded("ward", notebook, "claims")
    assert FORM in set(verdicts["method"])
    again = rule(recorded("ward", notebook, table))
    pd.testing.assert_frame_equal(
        again, verdicts.astype({"by_rank": object}).fillna({"by_rank": ""}), check_dtype=False, atol=1e-4
    )


def test_forms_take_the_papers_sizes_and_the_published_one_stays_as_printed():
    repaired = published.phdl_form("phdl-w repaired", "prid2011", alpha=1.0)
    expected = PHDL.preset("repaired", n_atoms=180, n_components=380, alpha=1.0, project=False)
    assert repaired.get_params() == expected.get_params()
    printed = published.phdl_form("phdl published", "prid2011", alpha=1.0)
    assert printed.get_params() == PHDL.preset("published-prid2011").get_params()
    assert published.phdl_form("phdl", "ward").get_params() == PHDL().get_params()
    with pytest.raises(ReidError, match="unknown form of PHDL"):
        published.phdl_form("phdl mended", "ward")


def test_reported_rows_stand_beside_the_papers_own_data_sets_only():
    summary = summarise(scores({"euclidean": 0, f"{FORM} stfv3d": 1, "phdl stfv3d": 2}), ["rank1"])
    table = published.beside(summary, "ilids-vid", "measured").query("metric == 'rank1'")
    assert list(table["source"]) == ["measured", "measured", "measured", "reported"]
    assert list(table["mean"]) == [40, 41, 42, 24.83]
    assert set(published.beside(summary, "ward", "measured")["source"]) == {"measured"}


def test_each_kvasl_meets_itself_with_one_thing_changed():
    offsets = {
        "kvasl": 9,
        "kvasl blind": 3 + NOISE,
        "kvasl shared": 10 + NOISE,
        "kvasl linear": 8 + NOISE,
        "kvasl chi2": 7,
        "kvasl published": 0,
        "kvasl published shared": -1 + NOISE,
        "kvasl published linear": NOISE,
        "kvasl repaired": 5,  # it has no variant to meet, and kLFDA is missing from the baselines
        "kissme": NOISE,
        "svmml": NOISE,
    }
    table = claims.kvasl(scores(offsets))
    assert table[["claim", "method", "verdict"]].to_numpy().tolist() == [
        ["per-view projections beat a blind shared one", "kvasl", "holds"],
        ["per-view projections add to per-view means", "kvasl", "fails"],
        ["per-view projections add to per-view means", "kvasl published", "holds"],
        ["the kernel helps", "kvasl", "holds"],
        ["the kernel helps", "kvasl published", "not settled"],
        ["the kernel helps", "kvasl chi2", "fails"],
    ]
    table = claims.kvasl(scores(offsets | {"klfda": 7 + NOISE})).tail(3)
    assert list(table["verdict"]) == ["fails", "holds", "fails"]


def test_a_verdict_belongs_to_a_rank():
    crossing = scores({"kvasl": 0, "kvasl shared": 1 + NOISE}).assign(rank10=lambda t: 100 - t["rank1"])
    assert [claims.kvasl(crossing, [rank])["verdict"].item() for rank in (1, 10)] == ["fails", "holds"]
    assert claims.kvasl(crossing)[["verdict", "by_rank"]].to_numpy().tolist() == [["fails", "-1.0* / +1.0*"]]


def test_a_kvasl_name_spells_its_settings():
    expected = KVASL.preset("published", kernel="rbf-chi2", shared=True, mu=0.1)
    assert (
        published.kvasl_form("kvasl published rbf-chi2 shared", mu=0.1).get_params() == expected.get_params()
    )
    assert published.kvasl_form("kvasl").get_params() == KVASL("rbf", solver="closed").get_params()
    for name in ("kvasl cubic", "kvasl2"):
        with pytest.raises(ReidError, match="unknown form of KVASL"):
            published.kvasl_form(name)


def test_the_ethz_table_stands_beside_ethz_only():
    summary = summarise(scores({"kissme": 0, "kvasl published": 1, "kvasl": 2, "kvasl linear": 3}), ["rank1"])
    table = published.beside(summary, "ethz", "measured", published.STILL_RATES).query("metric == 'rank1'")
    assert list(table["mean"]) == [40, 65.51, 41, 42, 70.55, 43, 78.77]
    assert set(published.beside(summary, "viper", "measured", published.STILL_RATES)["source"]) == {
        "measured"
    }


@pytest.mark.parametrize(
    "folder", ["viper", "prid2011-stills", "caviar4reid", "caviar4reid-cameras", "ilids"]
)
def test_recorded_kvasl_verdicts_follow_from_recorded_scores(folder):
    verdicts = recorded(folder, "07_kvasl_kernels", "claims")
    assert set(verdicts.pop("views")) == {"seeded draw" if folder in ("caviar4reid", "ilids") else "cameras"}
    again = claims.kvasl(recorded(folder, "07_kvasl_kernels", "scores")).reset_index(drop=True)
    assert again["claim"].nunique() == 4
    pd.testing.assert_frame_equal(again, verdicts, check_dtype=False, atol=1e-4)


def test_the_recorded_klfda_is_within_four_points_of_its_authors():
    rates = recorded("viper", "07_kvasl_kernels", "klfda_check").groupby("method")["rank1"].mean()
    assert len(rates) == 3 and (abs(rates - published.STILL_RATES["viper"]["klfda histlbp"][0]) < 4).all()
