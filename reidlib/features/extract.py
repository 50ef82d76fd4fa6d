"""From a tracklet to rows of descriptors, through the cache. Frames stream, so length costs no memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from reidlib.cache import cached
from reidlib.data.dataset import Tracklet, pinned
from reidlib.errors import choose
from reidlib.features.base import Descriptor
from reidlib.features.cycles import find_cycles, flow_energy
from reidlib.features.sampling import sample_spans

BATCH = 32


class Footage:
    """A tracklet as it is now: a picture that changes later is refused, so make a new one then."""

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
        """The frames behind each row: "cycles", "frames", "sample" or "whole". With no cycle, "whole"."""
        n = len(self.tracklet)
        ways: dict[str, Callable[[], list[range]]] = {
            "cycles": lambda: [range(start, stop) for start, _, stop in self.cycles().tolist()],
            "frames": lambda: [range(i, i + 1) for i in range(n)],
            "sample": lambda: sample_spans(n),
            "whole": list,
        }
        return choose("kind of video rows", rows, ways)() or [range(n)]

    def describe(self, descriptor: Descriptor, spans: Sequence[range]) -> np.ndarray:
        """The mean descriptor of the frames in each span. Spans ascend and do not overlap."""
        key = self.digest, descriptor.cache_key, str([*spans])
        return cached(lambda: self._means(descriptor, spans), descriptor, *key)

    def _means(self, descriptor: Descriptor, spans: Sequence[range]) -> np.ndarray:
        frames = self.tracklet.stream(descriptor.size, [i for span in spans for i in span])
        owners = (k for k, span in enumerate(spans) for _ in span)
        means = np.zeros((len(spans), sum(descriptor.blocks)), np.float32)
        while batch := list(islice(frames, BATCH)):
            for row, k in zip(descriptor(np.stack(batch)), owners, strict=False):
                means[k] += row / len(spans[k])
        return means
