"""Walking cycles from the flow energy profile (Liu et al., ICCV 2015, after Wang et al., ECCV 2014).

Legs move fastest as they cross and rest when widest apart, so the energy of their optical flow rises and
falls once a step. A cycle is one period of the sinusoid that fits it: one step, not a full stride.

Departures from the STFV3D release of Liu et al.:

- Flow is DIS (Kroeger et al., ECCV 2016) on grey frames, not Ce Liu's variational flow on RGB. Only a
  frequency and a phase are kept, and DIS is fast.
- The range of step lengths is an argument. The release fixes it at 10 to 20 frames.
- The profile is not filtered. The release's 5-tap Gaussian (a band-pass for short sequences) leaves the phase
  as it is and weakens high frequencies, which hides steps of a few frames.
- The DFT is zero-padded. The release's plain DFT fits a whole number of steps to the sequence.
- Extrema are solved for and rounded to the nearest frame, with each energy placed midway between its two
  frames. They may fall on either end of the sequence; the release keeps interior ones only.
- Frames that never change have no cycle.

As in the release, nothing tests how well the sinusoid fits: noise is cut into pieces of a plausible length.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import cv2
import numpy as np

from reidlib.errors import ReidError

SPARSE_STEP = (2.5, 6.0)  # frames, in footage that is too sparse to show the rhythm of walking


def flow_energy(frames: Iterable[np.ndarray]) -> np.ndarray:
    """Squared horizontal flow, summed over the lower half, for each consecutive pair of 128x64 RGB frames."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(1)
    legs = (cv2.cvtColor(frame[len(frame) // 2 :], cv2.COLOR_RGB2GRAY) for frame in frames)
    fields = (flow.calc(a, b, None) for a, b in pairwise(legs))  # type: ignore[call-overload]
    return np.array([np.square(field[..., 0], dtype=float).sum() for field in fields])


def _dominant(energy: np.ndarray, step_frames: tuple[float, float]) -> tuple[float, complex]:
    """The period and complex amplitude of the strongest sinusoid in the range. A flat profile has none."""
    shortest, longest = step_frames
    if not 2 <= shortest <= longest < np.inf:
        raise ReidError(f"step_frames is {step_frames}; give (shortest, longest), both at least 2 frames")
    if len(energy) < 3 or np.ptp(energy) == 0:
        return longest, 0j
    size = 32 * max(len(energy), int(longest))
    bins = np.arange(round(size / longest), round(size / shortest) + 1)
    spectrum = np.fft.rfft(energy - energy.mean(), size)[bins]
    best = np.abs(spectrum).argmax()
    return size / bins[best], 2 * spectrum[best] / len(energy)


def regulate(energy: np.ndarray, step_frames: tuple[float, float]) -> np.ndarray:
    """The sinusoid that stands for the profile, one value for each of `energy`."""
    period, amplitude = _dominant(energy, step_frames)
    wave = amplitude * np.exp(2j * np.pi * np.arange(len(energy)) / period)
    return energy.sum() / max(len(energy), 1) + wave.real


def find_cycles(energy: np.ndarray, step_frames: tuple[float, float]) -> np.ndarray:
    """Rows (t0, t1, t2) of frame numbers: a minimum, a maximum and the next minimum. There may be no row.

    A cycle is frames t0 to t2 - 1. `step_frames` is the shortest and longest step to look for.
    """
    period, amplitude = _dominant(energy, step_frames)
    if amplitude == 0:
        return np.empty((0, 3), int)
    minimum = (0.5 - np.angle(amplitude) / (2 * np.pi)) * period + 0.5  # energy[i] lies at time i + 0.5
    times = np.arange((minimum + 0.5) % period, len(energy) + 2, period / 2).astype(int)  # nearest frames
    return np.column_stack([times[:-2:2], times[1:-1:2], times[2::2]])


def estimate_step(profiles: Sequence[np.ndarray]) -> tuple[float, float] | None:
    """The range of a step in frames, from many videos' energy profiles, or None if they do not tell.

    A peak in their mean spectrum is the rhythm of walking. If there is none, and the energy varies about as
    much over a few frames as over many, the frames are too far apart to resolve a step.
    """
    from scipy.ndimage import gaussian_filter1d  # late, since a search needs none of these
    from scipy.signal import detrend
    from scipy.stats import rankdata

    ranked = [detrend(rankdata(profile)) for profile in profiles if len(profile) >= 8 and np.ptp(profile)]
    signals = [x / x.std() for x in ranked if x.std() > 1e-6]
    if sum(map(len, signals)) < 100:
        return None
    size = 4 * max(128, *map(len, signals))
    power = gaussian_filter1d(sum(abs(np.fft.rfft(x, size)) ** 2 for x in signals), size / 100)
    longest = min(40, np.median([*map(len, signals)]) / 1.5)
    bins = np.arange(int(size / longest), int(size / 2.3))
    flanks = np.maximum(power[(0.6 * bins).astype(int)], power[np.minimum(1.4 * bins, size // 2).astype(int)])
    if len(peaks := bins[power[bins] > (1.3 + 10 / np.sqrt(sum(map(len, signals)))) * flanks]):
        period = size / peaks[power[peaks].argmax()]
        found = round(1.4 * period) / 2, round(2.8 * period) / 2
        return max(found, SPARSE_STEP)  # a shorter period cannot be told from its own harmonics
    slow, quick = (
        power[int(size / most) : int(size / least)].mean() for least, most in ((10, 20), SPARSE_STEP)
    )
    return SPARSE_STEP if slow < 2 * quick else None
