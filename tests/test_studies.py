"""Readings are chosen on training people, and their curves follow the rules of the verdicts."""

import numpy as np
import pandas as pd
import pytest
from test_contract import assert_close, toy

from reidlib import claims, published
from reidlib.data.simulator import simulate
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment, evaluate
from reidlib.methods import KISSME, KVASL, PHDL, Euclidean, Samples
from reidlib.methods.linalg import normalise_rows
from reidlib.reference import phdl as paper
from reidlib.studies import curves, readings
from reidlib.studies.additions import WithAdditions
from reidlib.studies.diagnostics import diagnose, eq1
from reidlib.studies.specification import Study, strongest


def features(path, spoiled=()):
    """Three cameras and 24 people. The `spoiled` ones are noise."""
    rng = np.random.default_rng(0)
    ids, cameras = np.repeat(np.arange(24), 6), np.tile([1, 1, 2, 2, 3, 3], 24)
    rows = rng.normal(size=(24, 20))[ids] + rng.normal(size=(144, 20)) + cameras[:, None]
    rows = np.where(np.isin(ids, [*map(int, spoiled)])[:, None], rng.normal(size=rows.shape), rows)
    np.savez(path, features=rows, ids=ids, cameras=cameras, tracklets=np.arange(144) // 2)
    return path


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    return Experiment(features(tmp_path_factory.mktemp("data") / "a.npz"), cameras="1,2", splits=2)


def test_no_reading_changes_what_a_paper_prints():
    phdl, kvasl = readings.phdl("ward"), readings.kvasl()
    assert (len(phdl.readings()), len(kvasl.readings())) == (64, 36)
    open_to_choice = {"pca", "scaling", "cycles", "n_atoms", "atoms_per_person", "start", "max_iter"}
    assert all(phdl.settings(reading, "").keys() < open_to_choice for reading in phdl.readings())
    assert phdl.model().get_params() == PHDL.preset("published").get_params()
    for model in (kvasl.model(**kvasl.settings(reading, "")) for reading in kvasl.readings()):
        assert model.solver != "closed" and not (model.unit_length or model.residual or model.shared)


def test_the_test_people_play_no_part_in_choosing_a_reading(tmp_path):
    first = Experiment(features(tmp_path / "a.npz"), cameras="1,2", splits=1)
    second = Experiment(features(tmp_path / "b.npz", first.splits[0].test), cameras="1,2", splits=1)
    studies = [Study(readings.kvasl().varying(["unknowns"]), each.every_pair()) for each in (first, second)]
    pd.testing.assert_frame_equal(*(study.held_out(["", "blind"]) for study in studies))
    before, after = (study.every_reading([""])["map"].mean() for study in studies)
    assert before > after + 10


def test_the_strongest_is_the_best_held_out_and_a_tie_goes_to_the_first():
    held_out = pd.DataFrame({"split": [0, 0, 1, 1], "reading": [("a",), ("b",)] * 2, "map": [1, 2, 3, 3]})
    assert strongest(held_out) == {0: ("b",), 1: ("a",)}


def test_a_readings_scores_are_those_of_evaluate_on_every_pair(experiment):
    pairs = experiment.every_pair()
    assert len({each.cameras for each in pairs}) == 6 and experiment in pairs
    study = Study(readings.phdl("").varying([]), pairs[:2])
    found = study.scores(dict.fromkeys(range(2), study.paper.readings()[0]), ["", "without W"])
    models = {n: published.phdl_form(f"{n} published+equal", "") for n in ("phdl", "phdl-w")}
    columns = ["cameras", "split", "queries"]
    assert found[columns].equals(evaluate(pairs[:2], models)[columns])


def test_a_dictionary_by_the_person_follows_the_people_of_each_fit(experiment):
    sizes, own = [], readings.phdl("").varying(["atoms"])
    spy = own._replace(model=lambda **settings: sizes.append(settings["n_atoms"]) or own.model(**settings))
    study = Study(spy, experiment.every_pair()[:2])
    assert [*map(len, study.shortlist().values())] == [1, 1] and set(sizes) == {120, round(0.8 * 8)}
    study.every_reading([""])
    assert set(sizes) == {120, round(0.8 * 8), round(0.8 * 12)}


def test_every_claim_gets_a_verdict_under_every_reading(experiment):
    baselines = evaluate(experiment, dict.fromkeys((*published.BASELINES, "svmml", "klfda"), Euclidean()))
    baselines = baselines.assign(cameras="1 to 2")
    study = Study(readings.kvasl().varying(["unknowns", "lambda"]), [experiment])
    every = curves.kvasl_curves(study.paper, study.every_reading(list(study.paper.variants)), baselines)
    assert list(curves.digest(every)["readings"]) == [9, 9, 9, 9, 6]
    assert len(claims.kvasl(curves.strongest_kvasl(study, baselines))) == 4

    study = Study(readings.phdl("").varying(["PCA"]), [experiment])
    variants = [name for name, variant in study.paper.variants.items() if not variant.features]
    digest = curves.digest(curves.phdl_curves(study.paper, study.every_reading(variants), baselines))
    assert len(digest) == 10 and set(digest["readings"]) == {2}


def test_the_digest_counts_verdicts_and_finds_the_choice_that_matters():
    curve = pd.DataFrame({"claim": "c", "start": list("abab"), "scale": list("aabb"), "mean": [-9, -8, 1, 2]})
    (row,) = curves.digest(curve.assign(verdict=["fails", "fails", "not settled", "holds"])).to_dict(
        "records"
    )
    assert row == {"claim": "c", "readings": 4, "holds": 1, "fails": 2, "choice": "scale", "apart": 10}


def test_the_diagnoses_are_those_of_the_literal_iterates():
    train, test = toy(), toy(1)
    model = PHDL.preset("published", n_atoms=6, n_components=8).fit(*train)
    (X, Y), (_, Z) = (paper.as_columns(*model.scale(*half)) for half in (train, test))
    run = paper.iterates(X, Y, paper.initialise(X, Y, 6, 8, np.random.default_rng(0)), paper.Weights())
    states = [next(run) for _ in range(21)]
    energy = np.array([sum(paper.eq1_terms(X, Y, state, paper.Weights())) for state in states])
    np.testing.assert_allclose(eq1(model, len(Y)), energy, rtol=1e-5)

    def within(videos):
        return sum(paper.square(paper.centred(v)) for v in videos) / paper.square(
            paper.centred(np.hstack(videos))
        )

    found = diagnose(model, train, test)
    assert found["late"] == pytest.approx(100 * np.ptp(energy[15:]) / np.ptp(energy), rel=1e-4)
    assert found["within"] == pytest.approx(
        100 * (within(paper.project(states[-1].W, Z)) - within(Z)), rel=1e-4
    )
    assert len(model.admm_passes_) == 40


def test_a_baseline_gets_the_very_additions_that_our_default_has():
    train, test = toy(rows=(1,)), toy(1, rows=(1,))
    added = WithAdditions(KVASL.preset("repaired", mu=0.01)).fit(*train).distances(*test)
    assert_close(added, KVASL(mu=0.01).fit(*train).distances(*test))

    plain = KISSME().fit(*train)
    embed = plain.axes_ @ np.linalg.cholesky(plain.metric_)
    unit = [Samples(normalise_rows(side.features @ embed)) for side in plain.scale(*test)]
    expected = 2 - 2 * unit[0].features @ unit[1].features.T
    assert_close(WithAdditions(KISSME(), residual=0).fit(*train).distances(*test), expected)


def test_the_gap_parts_the_cameras_and_the_drift_parts_the_frames():
    def colours(**knobs):
        return np.array(
            [
                t.read(indices=[0, 15, 30]).mean(axis=(1, 2))
                for t in simulate(4, 2, (40, 40), **knobs).tracklets
            ]
        )

    gaps = [
        np.linalg.norm(c[:4].mean(axis=(0, 1)) - c[4:].mean(axis=(0, 1)))
        for c in (colours(gap=0), colours(gap=2))
    ]
    assert gaps[1] > 2 * gaps[0]
    assert colours(drift=1).std(axis=1).mean() > 2 * colours().std(axis=1).mean()
    with pytest.raises(ReidError, match="from 0 to 5"):
        simulate(gap=-1)
