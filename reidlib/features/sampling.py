"""A fixed number of frames from a video, so that a long one costs no more than a short one."""

import numpy as np

FRAMES = 8


def sample_spans(length: int) -> list[range]:
    """The middle frame of each of `FRAMES` equal stretches; every frame of a shorter video."""
    middles = np.unique((2 * np.arange(FRAMES) + 1) * length // (2 * FRAMES))
    return [range(i, i + 1) for i in middles.tolist()]
