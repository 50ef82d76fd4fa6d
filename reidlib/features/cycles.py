"""Walking cycles from the flow energy profile (Liu et al., ICCV 2015, after Wang et al., ECCV 2014)."""

from collections.abc import Iterable
from itertools import pairwise

import cv2
import numpy as np


def flow_energy(frames: Iterable[np.ndarray]) -> np.ndarray:
    """Squared horizontal flow, summed over the lower half, for each consecutive pair of 128x64 RGB frames."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(1)
    legs = (cv2.cvtColor(frame[len(frame) // 2 :], cv2.COLOR_RGB2GRAY) for frame in frames)
    return np.array([np.square(flow.calc(a, b, None)[..., 0], dtype=float).sum() for a, b in pairwise(legs)])


def _dominant(energy: np.ndarray, step_frames: tuple[float, float]) -> tuple[float, complex]:
    """The frequency, in steps a frame, and the complex amplitude of the strongest sinusoid in the range."""
    n = len(energy)
    frequencies = np.linspace(1 / step_frames[1], min(1 / step_frames[0], 0.5), max(64, 2 * n))
    spectrum = np.exp(-2j * np.pi * np.outer(frequencies, np.arange(n))) @ (energy - energy.mean())
    best = np.abs(spectrum).argmax()
    return frequencies[best], 2 * spectrum[best] / n


def regulate(energy: np.ndarray, step_frames: tuple[float, float]) -> np.ndarray:
    """The sinusoid that stands for the profile, at the same times."""
    if len(energy) < 3:
        return energy.astype(float)
    frequency, amplitude = _dominant(energy, step_frames)
    return energy.mean() + (amplitude * np.exp(2j * np.pi * frequency * np.arange(len(energy)))).real


def find_cycles(energy: np.ndarray, step_frames: tuple[float, float]) -> np.ndarray:
    """Rows (t0, t1, t2): a minimum, a maximum and the next minimum. A cycle is frames t0 to t2 - 1."""
    if len(energy) < 3 or np.ptp(energy) == 0:
        return np.empty((0, 3), int)
    frequency, amplitude = _dominant(energy, step_frames)
    first = (0.5 - np.angle(amplitude) / (2 * np.pi)) % 1 / frequency
    times = np.floor(np.arange(first, len(energy), 0.5 / frequency) + 1).astype(int)
    return np.column_stack([times[:-2:2], times[1:-1:2], times[2::2]])
