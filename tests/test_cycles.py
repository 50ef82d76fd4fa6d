import numpy as np
import pytest

from reidlib.data.simulator import _scene, simulate
from reidlib.errors import ReidError
from reidlib.features.cycles import find_cycles, flow_energy, regulate


def profile(n_frames, period, offset):
    """The energy of legs that are at rest at the times offset + k * period."""
    return 3 - np.cos(2 * np.pi * (np.arange(n_frames - 1) + 0.5 - offset) / period)


@pytest.fixture(scope="module")
def walks():
    data = simulate(n_people=20, seed=3)
    return [
        (t.frames, find_cycles(flow_energy(t.stream((128, 64))), data.step_frames)) for t in data.tracklets
    ]


def in_full_view(truth):
    return not len(_scene(truth.seed, truth.person, truth.camera, truth.gap).obstacles)


def test_cycles_recover_the_simulated_period(walks):
    errors = np.array([abs(np.mean(c[:, 2] - c[:, 0]) - truth.period) for truth, c in walks])
    assert np.median(errors) < 0.3
    assert np.mean(errors < 1.2) >= 0.95  # an obstacle can hide the legs
    assert errors[[in_full_view(truth) for truth, _ in walks]].max() < 1.2


@pytest.mark.parametrize(("column", "phase"), [(0, 0), (1, 0.5), (2, 0)])
def test_cycles_start_with_legs_apart_and_peak_as_they_cross(walks, column, phase):
    steps = np.concatenate([(c[:, column] - truth.offset) / truth.period - phase for truth, c in walks])
    errors = np.abs(steps - np.round(steps))
    assert np.median(errors) < 0.06
    assert np.mean(errors < 0.2) >= 0.95
    assert errors[[in_full_view(truth) for truth, cycles in walks for _ in cycles]].max() < 0.2


def test_cycles_of_a_known_profile():
    assert find_cycles(profile(40, 12, 3), (10, 20)).tolist() == [[3, 9, 15], [15, 21, 27], [27, 33, 39]]


def test_cycles_may_reach_both_ends():
    assert find_cycles(profile(24, 8, 0), (6, 12)).tolist() == [[0, 4, 8], [8, 12, 16], [16, 20, 24]]


@pytest.mark.parametrize("period", [2.6, 3.3, 4.4, 5.7])
def test_short_steps_between_dft_bins_are_found(period):
    starts = find_cycles(profile(20, period, 1), (2.5, 6))[:, 0]
    np.testing.assert_allclose(starts, np.arange(1, 20.5 - period, period), atol=0.65)


def test_the_range_chooses_between_two_rhythms():
    energy = profile(61, 4, 0) + profile(61, 12, 0)
    for step_frames, period in [((2.5, 6), 4), ((10, 20), 12)]:
        np.testing.assert_allclose(regulate(energy, step_frames), 3 + profile(61, period, 0), atol=0.15)


@pytest.mark.parametrize("step_frames", [(2, 2), (2, 3), (2.5, 6), (10, 20), (7.3, 7.3)])
def test_cycles_of_any_profile_are_ordered_adjacent_and_inside(step_frames):
    rng = np.random.default_rng(0)
    for n_frames in range(1, 80):
        energy = rng.exponential(size=n_frames - 1)
        cycles = find_cycles(energy, step_frames)
        assert regulate(energy, step_frames).shape == energy.shape
        assert cycles.shape[1] == 3 and cycles.dtype.kind == "i"
        assert len(cycles) >= n_frames // step_frames[1] - 1
        assert np.all(np.diff(cycles) > 0) and np.all((cycles >= 0) & (cycles <= n_frames))
        assert np.all(
            np.abs(cycles[:, 2] - cycles[:, 0] - np.mean(step_frames)) <= np.ptp(step_frames) / 2 + 1
        )
        np.testing.assert_array_equal(cycles[1:, 0], cycles[:-1, 2])


@pytest.mark.parametrize("n_frames", [1, 2, 40])
def test_constant_frames_have_no_cycle(n_frames):
    textured = np.random.default_rng(0).integers(256, size=(128, 64, 3), dtype=np.uint8)
    for frame in (textured, np.zeros_like(textured)):
        energy = flow_energy(frame for _ in range(n_frames))
        np.testing.assert_allclose(energy, np.zeros(n_frames - 1), atol=1e-6)
        assert find_cycles(energy, (2.5, 6)).shape == (0, 3)


def test_energy_is_squared_horizontal_flow_of_the_lower_half():
    frame = np.random.default_rng(0).integers(256, size=(32, 16, 3), dtype=np.uint8).repeat(4, 0).repeat(4, 1)
    sideways, down = np.roll(frame, 2, axis=1), np.roll(frame, 2, axis=0)
    above = np.vstack([sideways[:64], frame[64:]])
    energies = [flow_energy([frame, moved])[0] / (64 * 64) for moved in (sideways, down, above)]
    np.testing.assert_allclose(energies, [4, 0, 0], atol=0.4)


@pytest.mark.parametrize("step_frames", [(1, 6), (20, 10), (2, np.inf), (np.nan, 5)])
def test_an_impossible_range_is_refused(step_frames):
    with pytest.raises(ReidError, match="at least 2 frames"):
        find_cycles(profile(40, 12, 3), step_frames)
