from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.ndimage import correlate1d
from scipy.stats import rankdata
from skimage.color import rgb2hsv
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from reidlib.data import Tracklet
from reidlib.data.simulator import SimulatedFrames, simulate, simulated_tracklet
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment
from reidlib.features import STFV3D, Footage
from reidlib.features.stfv3d import fisher, training_pixels, units
from reidlib.methods import PHDL

DATASET = simulate(n_people=4, n_frames=(30, 34))


@pytest.fixture(scope="module")
def experiment():
    return Experiment(DATASET, "stfv3d+whos", splits=2)


@pytest.fixture(scope="module")
def model(experiment):
    return experiment.stfv3d_models[0]


def plain_units(tracklet, t0, t1, t2):
    """Each unit's pixels as rows, in double precision."""
    hsv = np.stack([rgb2hsv(frame) for frame in tracklet.read()])
    for frame in hsv:
        frame[..., 2] = ((rankdata(frame[..., 2]) - 0.5) // 128 / 63).reshape(128, 64)
    upper = [(23, 4, 43, 24), (6, 24, 33, 70), (20, 24, 46, 70), (33, 24, 59, 70)]
    low, high = [*upper, (6, 71, 32, 124), (33, 71, 59, 124)], [*upper, *[(20, 71, 46, 124)] * 2]
    cuts, found = [t0, (t0 + t1) // 2, t1, (t1 + t2) // 2, t2], {}
    for piece in range(4):
        times = list(range(cuts[piece], cuts[piece + 1])) or [cuts[piece]]
        first = [(2, [-1, 0, 0, 0, 1]), (1, [-1, 0, 0, 0, 1]), (0, [-1, 0, 1])]
        second = [(2, [-1, 0, 2, 0, -1]), (1, [-1, 0, 2, 0, -1]), (0, [-1, 2, -1])]
        filtered = [correlate1d(hsv[times], taps, axis, mode="nearest") for axis, taps in first + second]
        volume = np.concatenate([hsv[times], *filtered], axis=-1)
        for part in range(6):
            rows = []
            for i, t in enumerate(times):
                corners = zip(low[part], high[part], strict=True)
                x1, y1, x2, y2 = (int(np.interp(t, [t0, t1, t2], [a, b, a]) + 1e-9) for a, b in corners)
                y, x = (grid.ravel() for grid in np.mgrid[y1 : y2 + 1, x1 : x2 + 1])
                place = (
                    (x - x1 + 1) / (x2 - x1 + 1),
                    (y - y1 + 1) / (y2 - y1 + 1),
                    0 * x + (i + 1) / len(times),
                )
                rows.append(np.column_stack([*place, volume[i, y - 1, x - 1]]))
            found[part, piece] = np.vstack(rows)
    return [found[key] for key in sorted(found)]


def plain_fisher(x, centre, axes, weights, means, variances):
    mixture = GaussianMixture(32, covariance_type="diag")
    mixture.weights_, mixture.means_, mixture.precisions_cholesky_ = weights, means, variances**-0.5
    x = (x - centre) @ axes.T
    g, z = mixture.predict_proba(x)[..., None], (x[:, None] - means) / np.sqrt(variances)
    by_mean = (g * z).mean(axis=0) / np.sqrt(weights)[:, None]
    by_variance = (g * (z**2 - 1)).mean(axis=0) / np.sqrt(2 * weights)[:, None]
    vector = np.concatenate([by_mean, by_variance], axis=None)
    vector = np.sign(vector) * np.sqrt(np.abs(vector))
    return vector / np.linalg.norm(vector)


@pytest.mark.parametrize("cycle", [(3, 8, 14), (1, 2, 3), (0, 1, 3), (4, 6, 7), (2, 4, 7)])
def test_a_row_matches_the_literal_definition(model, cycle):
    video = Footage(simulated_tracklet(0, 9, 2, 14))
    video.cycles = lambda: np.array([cycle])
    plain = [*map(plain_fisher, plain_units(video.tracklet, *cycle), *model)]
    (row,) = model.encode(video)
    assert row.shape == (18432,)
    assert np.linalg.norm(row.reshape(24, -1) - plain, axis=1).max() < 1e-3


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_unit_is_fitted_as_scikit_learn_fits_it(experiment, model):
    footage = experiment.probes + experiment.videos
    train = [video for video in footage if video.tracklet.person in experiment.splits[0].train]
    points = np.hstack([training_pixels(video)[9] for video in train]).T.astype(float)
    pca = PCA(12, svd_solver="full").fit(points)
    np.testing.assert_allclose(model.axes[9], pca.components_, atol=1e-5)
    x = pca.transform(points)
    mixture = GaussianMixture(
        32,
        covariance_type="diag",
        tol=0,
        max_iter=50,
        init_params="random",
        weights_init=np.full(32, 1 / 32),
        means_init=x[np.arange(32) * len(x) // 32],
        precisions_init=np.tile(1 / (x.var(axis=0) + 1e-6), (32, 1)),
    ).fit(x)
    np.testing.assert_allclose(model.weights[9], mixture.weights_, atol=1e-4)
    np.testing.assert_allclose(model.means[9], mixture.means_, atol=1e-3)
    np.testing.assert_allclose(model.variances[9], mixture.covariances_, rtol=1e-2)


def test_the_fast_exponential_is_accurate():
    x = np.linspace(-60, 0, 601, dtype=np.float32)
    np.testing.assert_allclose([*map(fisher._exp, x)], np.exp(x.astype(float)), rtol=1e-5, atol=1e-7)


def test_the_phases_of_any_cycle_cover_it_and_none_is_empty():
    for stop in range(1, 12):
        for peak in range(stop):
            phases = units.phases((5, 5 + peak, 5 + stop))
            assert all(phases) and {t for phase in phases for t in phase} == set(range(5, 5 + stop))
            assert min(peak, stop - peak) < 2 or sum(map(len, phases)) == stop


@dataclass(frozen=True)
class Flat:
    length: int

    def __len__(self):
        return self.length

    def images(self, indices):
        return (np.zeros((40, 20, 3), np.uint8) for _ in indices)

    def digest(self):
        return repr(self)


@pytest.mark.parametrize("frames", [SimulatedFrames(0, 1, 1, 1), SimulatedFrames(0, 1, 1, 3), Flat(9)])
def test_a_video_with_no_cycle_is_learned_from_and_gives_one_row(model, frames):
    video = Footage(Tracklet("a", "1", "1", frames))
    assert not len(video.cycles())
    for fitted in (model, STFV3D.fit([video])):
        np.testing.assert_allclose(np.linalg.norm(fitted.encode(video).reshape(24, 768), axis=1), 1, 1e-5)


def test_a_saved_model_encodes_alike(model, tmp_path, monkeypatch):
    video = Footage(simulated_tracklet(0, 7, 2, 5))
    expected = model.encode(video)
    np.savez(tmp_path / "model.npz", **model._asdict())
    monkeypatch.setenv("REIDLIB_CACHE", str(tmp_path))
    with np.load(tmp_path / "model.npz", allow_pickle=False) as arrays:
        np.testing.assert_array_equal(STFV3D(**arrays).encode(video), expected)


def test_the_blocks_are_whos_then_stfv3d_with_equal_lengths(experiment):
    both = experiment.trial(1)
    whos, alone = (Experiment(DATASET, name, splits=2).trial(1).test for name in ("whos", "stfv3d"))
    assert both.test[1].blocks == (2960, 18432) and experiment.settings()["features"] == "whos+stfv3d"
    np.testing.assert_equal(both.test[1].split_blocks(), [whos[1].features, alone[1].features])
    np.testing.assert_equal([both.test[0].features, alone[0].features], [whos[0].features] * 2)
    for block in PHDL().fit(*both.train).scale(*both.test)[1].split_blocks():
        np.testing.assert_allclose(np.linalg.norm(block, axis=1), 0.5**0.5)


def test_a_whole_video_is_the_mean_of_its_cycles_and_frames_are_refused(experiment):
    cycles, whole = (experiment.trial(0, rows).test[1] for rows in ("cycles", "whole"))
    assert cycles.sizes.max() > 1
    np.testing.assert_allclose(whole.features[:, 2960:], cycles.means()[:, 2960:], atol=1e-6)
    with pytest.raises(ReidError, match="leave stfv3d out"):
        experiment.trial(0, "frames")


@pytest.mark.parametrize("camera", "12")
@pytest.mark.parametrize("half", ["train", "test"])
def test_only_the_training_people_shape_a_split(experiment, half, camera):
    people = getattr(experiment.splits[0], half)
    tracklets = tuple(
        simulated_tracklet(1, int(t.person), int(camera), 5)
        if t.person in people and t.camera == camera
        else t
        for t in DATASET.tracklets
    )
    (other,) = Experiment(replace(DATASET, tracklets=tracklets), "stfv3d", splits=1).stfv3d_models
    assert [*map(np.array_equal, other, experiment.stfv3d_models[0])] == [half == "test"] * 5


def test_each_split_is_encoded_by_its_own_model_on_any_number_of_threads(experiment, tmp_path, monkeypatch):
    split, expected = experiment.splits[1], experiment.trial(1).test[1].split_blocks()[1]
    assert split != experiment.splits[0]
    monkeypatch.setenv("REIDLIB_CACHE", str(tmp_path))
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    with threadpool_limits(1):
        footage = experiment.videos + experiment.probes
        model = STFV3D.fit(video for video in footage if video.tracklet.person in split.train)
        rows = [model.encode(video) for video in experiment.videos if video.tracklet.person in split.test]
    np.testing.assert_array_equal(np.vstack(rows), expected)


def test_one_pass_serves_every_split_and_later_experiments(tmp_path, monkeypatch):
    monkeypatch.setenv("REIDLIB_CACHE", str(tmp_path))
    Experiment(DATASET, "whos+stfv3d", splits=2).trial(1)
    monkeypatch.setattr(SimulatedFrames, "images", lambda *_: pytest.fail("a frame was read again"))
    monkeypatch.setattr("reidlib.features.stfv3d.fit_mixture", lambda _: pytest.fail("fitted again"))
    assert Experiment(DATASET, "stfv3d", splits=2).trial(0).test[1].blocks == (18432,)


def test_bad_requests_are_refused():
    for features, message in [("stfv3d+stfv3d", "twice"), ("stfv", "stfv3d"), ([], "no descriptor")]:
        with pytest.raises(ReidError, match=message):
            Experiment(DATASET, features)
    with pytest.raises(ReidError, match="no video"):
        STFV3D.fit([])
