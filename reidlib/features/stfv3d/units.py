"""Body-action units (Liu et al., ICCV 2015): six parts of the body in four phases of a walking cycle."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np

from reidlib.data.dataset import Tracklet

PHASES, UNITS, FEATURES = 4, 24, 24

# Head, arm, torso, arm, leg, leg: (left, top, right, bottom), counted from 1 with both ends included.
UPPER = [(23, 4, 43, 24), (6, 24, 33, 70), (20, 24, 46, 70), (33, 24, 59, 70)]
APART = np.array([*UPPER, (6, 71, 32, 124), (33, 71, 59, 124)])
CROSSED = np.array([*UPPER, (20, 71, 46, 124), (20, 71, 46, 124)])


def phases(cycle: Sequence[int]) -> list[range]:
    """The frames of each quarter of a (start, peak, stop) cycle. An empty one borrows the next frame."""
    start, peak, stop = cycle
    cuts = start, (start + peak) // 2, peak, (peak + stop) // 2, stop
    return [range(a, max(b, a + 1)) for a, b in pairwise(cuts)]


def boxes(cycle: Sequence[int], frame: int) -> np.ndarray:
    """The six boxes in one frame. The legs are apart at the ends of the cycle and cross at its peak."""
    start, peak, stop = cycle
    done, whole = (frame - start, peak - start) if frame < peak else (stop - frame, stop - peak)
    return APART + (CROSSED - APART) * done // whole


def pixels(tracklet: Tracklet, cycle: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    """For each part in each frame of a cycle, its unit's number and its pixels' features, (24, pixels).

    The features are x, y and t within the unit, then the planes of `_planes`.
    """
    for phase, frames in enumerate(phases(cycle)):
        windows = _with_neighbours(map(_colours, tracklet.stream((128, 64), frames)))
        for t, window in enumerate(windows):
            planes = _planes(*window)
            for part, (left, top, right, bottom) in enumerate(boxes(cycle, frames[t]).tolist()):
                height, width = bottom - top + 1, right - left + 1
                points = np.empty((FEATURES, height, width), np.float32)
                points[0] = np.arange(1, width + 1) / width
                points[1] = np.arange(1, height + 1)[:, None] / height
                points[2] = (t + 1) / len(frames)
                points[3:] = planes[:, top - 1 : bottom, left - 1 : right]
                yield PHASES * part + phase, points.reshape(FEATURES, -1)


def _colours(image: np.ndarray) -> np.ndarray:
    """Hue, saturation and value as planes in [0, 1], with the value equalised to 64 levels."""
    hue, saturation, value = cv2.split(cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2HSV))
    value = value.astype(np.intp)
    counts = np.bincount(value.ravel())
    levels = 32 * (2 * counts.cumsum() - counts) // value.size  # by the middle rank of equal values
    return np.stack([hue / 360, saturation, (levels / 63)[value]], dtype=np.float32)


def _with_neighbours(frames: Iterator[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each frame between the one before and the one after. The ends stand in for their missing neighbours."""
    before = now = next(frames)
    for after in frames:
        yield before, now, after
        before, now = now, after
    yield before, now, now


def _planes(before: np.ndarray, now: np.ndarray, after: np.ndarray) -> np.ndarray:
    """21 planes: the three colours, their first differences along x, y and t, then their second ones."""
    wide = np.pad(now, ((0, 0), (2, 2), (2, 2)), "edge")
    pairs = (wide[:, 2:-2, :-4], wide[:, 2:-2, 4:]), (wide[:, :-4, 2:-2], wide[:, 4:, 2:-2]), (before, after)
    return np.concatenate([now, *(b - a for a, b in pairs), *(2 * now - a - b for a, b in pairs)])
