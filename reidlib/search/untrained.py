"""Matching that needs no training. `benchmarks/untrained.py` measures it against the alternatives."""

from collections.abc import Sequence

import numpy as np

from reidlib.cache import cached
from reidlib.features import Descriptor, Footage, make_descriptors
from reidlib.parallel import parallel_map

FEATURES = "lomo+gog"


def untrained_distances(probe: Footage, gallery: Sequence[Footage]) -> np.ndarray:
    """The distance from a picture to each tracklet, averaged over the descriptors."""
    descriptors = make_descriptors(FEATURES)
    described = parallel_map(lambda f: [mean_row(f, d) for d in descriptors], [probe, *gallery], "describing")
    parts = [centred_cosine(rows[0][None], np.stack(rows[1:]))[0] for rows in zip(*described, strict=True)]
    return np.mean(parts, axis=0, dtype=float)


def mean_row(footage: Footage, descriptor: Descriptor) -> np.ndarray:
    """The mean row of a sample of frames. Only the mean is cached, so a later search reads little."""
    frames = [i for span in footage.spans("sample") for i in span]

    def compute() -> np.ndarray:
        return descriptor(footage.tracklet.read(descriptor.size, frames)).mean(axis=0)

    return cached(compute, [descriptor, mean_row], footage.digest, repr((descriptor, frames)))


def centred_cosine(probes: np.ndarray, gallery: np.ndarray, zeros: float = 1.0) -> np.ndarray:
    """One minus the cosine between rows, about the gallery's mean.

    The mean is taken as if the gallery held `zeros` more rows, all zero. The plain mean would leave nothing
    of a gallery of one.
    """
    centre = gallery.sum(axis=0) / (len(gallery) + zeros)
    X, Y = probes - centre, gallery - centre
    x, y = (np.sqrt(np.einsum("ij,ij->i", Z, Z)) for Z in (X, Y))
    return np.maximum(1 - np.einsum("ik,jk->ij", X, Y) / np.maximum(np.outer(x, y), 1e-30), 0)
