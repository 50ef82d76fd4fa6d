"""From tracklets to rows of descriptors, through the cache. Frames stream, so length costs no memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from reidlib.cache import cached, cached_each
from reidlib.data.dataset import ANY, Tracklet
from reidlib.data.frames import FeatureRows, Frames, pinned
from reidlib.errors import choose
from reidlib.features.base import Descriptor
from reidlib.features.cycles import find_cycles, flow_energy

BATCH = 32  # pictures that a descriptor gets at a time
SAMPLE = 8  # frames that stand for a video, so that a long one costs no more than a short one


class Footage:
    """A tracklet as it is now: a picture that changes later is refused, so make a new one then.

    Parameters
    ----------
    tracklet : Tracklet
        The pictures.
    step_frames : tuple of float
        The shortest and longest walking step, in frames.
    """

    def __init__(self, tracklet: Tracklet, step_frames: tuple[float, float] = (10.0, 20.0)) -> None:
        self.tracklet, self.step_frames = replace(tracklet, frames=pinned(tracklet.frames)), step_frames
        self.digest = self.tracklet.frames.digest()

    def energy(self) -> np.ndarray:
        """The flow energy profile."""
        return cached(lambda: flow_energy(self.tracklet.stream((128, 64))), flow_energy, self.digest)

    def cycles(self) -> np.ndarray:
        """Rows of (start, peak, stop) frames, one for each walking cycle. There may be none."""
        return find_cycles(self.energy(), self.step_frames)

    def spans(self, rows: str) -> list[range]:
        """The frames behind each row.

        Parameters
        ----------
        rows : {"cycles", "frames", "sample", "whole"}
            A sample is the middle frame of each of 8 equal stretches. A video with no cycle is taken whole.
        """
        n = len(self.tracklet)
        ways: dict[str, Callable[[], list[range]]] = {
            "cycles": lambda: [range(start, stop) for start, _, stop in self.cycles().tolist()],
            "frames": lambda: single_frames(range(n)),
            "sample": lambda: single_frames(sorted({(2 * k + 1) * n // (2 * SAMPLE) for k in range(SAMPLE)})),
            "whole": list,
        }
        return choose("kind of video rows", rows, ways)() or [range(n)]

    def describe(self, descriptor: Descriptor, spans: Sequence[range]) -> np.ndarray:
        """The mean descriptor of the frames in each span.

        Parameters
        ----------
        descriptor : Descriptor
            What describes a frame.
        spans : sequence of range
            Frame numbers. The spans ascend and do not overlap.
        """
        return describe_together(descriptor, [(self, spans)])[0]


def unlabelled(frames: Frames) -> Footage:
    """Footage of an unknown person."""
    return Footage(Tracklet("", "", ANY, frames))


def single_frames(frames: Sequence[int]) -> list[range]:
    """A span for each of these frames."""
    return [range(i, i + 1) for i in frames]


def describe_together(
    descriptor: Descriptor, jobs: Sequence[tuple[Footage, Sequence[range]]]
) -> list[np.ndarray]:
    """`Footage.describe` for several tracklets, whose pictures share batches."""
    precomputed = [
        (f.tracklet.frames, spans) for f, spans in jobs if isinstance(f.tracklet.frames, FeatureRows)
    ]
    if precomputed:
        return [np.stack([rows.features[span].mean(axis=0) for span in spans]) for rows, spans in precomputed]
    keys = [(footage.digest, descriptor.cache_key, str([*spans])) for footage, spans in jobs]
    return cached_each(lambda missing: _means(descriptor, [jobs[i] for i in missing]), descriptor, keys)


def _means(descriptor: Descriptor, jobs: Sequence[tuple[Footage, Sequence[range]]]) -> list[np.ndarray]:
    frames = (
        frame
        for footage, spans in jobs
        for frame in footage.tracklet.stream(descriptor.size, [i for span in spans for i in span])
    )
    means = [np.zeros((len(spans), sum(descriptor.blocks)), np.float32) for _, spans in jobs]
    owners = (
        (mean, len(span))
        for own, (_, spans) in zip(means, jobs, strict=True)
        for mean, span in zip(own, spans, strict=True)
        for _ in span
    )
    while batch := list(islice(frames, BATCH)):
        for row, (mean, count) in zip(descriptor(np.stack(batch)), owners, strict=False):
            mean += row / count
    return means
