"""Matching that needs no training. `benchmarks/untrained.py` measures it against the alternatives."""

from collections.abc import Sequence

import numpy as np

from reidlib.cache import cached
from reidlib.features import Descriptor, Footage, make_descriptors
from reidlib.features.store import FeatureStore
from reidlib.parallel import parallel_map

FEATURES = "lomo+gog"
BATCH = 128  # tracklets in memory at a time


def untrained_distances(probe: Footage, gallery: Sequence[Footage]) -> np.ndarray:
    """The distance from a picture to each tracklet, averaged over the descriptors."""
    return np.mean([_distances(probe, gallery, d) for d in make_descriptors(FEATURES)], axis=0, dtype=float)


def _distances(probe: Footage, gallery: Sequence[Footage], descriptor: Descriptor) -> np.ndarray:
    """Centred cosines, about the mean that the gallery would have with one more row, all zero.

    The plain mean would leave nothing of a gallery of one.
    """
    store = FeatureStore(len(gallery))
    parallel_map(
        lambda i: store.put(i, mean_row(gallery[i], descriptor)[None]), range(len(gallery)), "describing"
    )
    batches = np.split(np.concatenate(store.finish().indices), range(BATCH, len(gallery), BATCH))
    centre = np.sum([store.get(rows).sum(axis=0) for rows in batches], axis=0) / (len(gallery) + 1)
    x = mean_row(probe, descriptor)[None]
    return np.hstack([centred_cosine(x, store.get(rows), centre)[0] for rows in batches])


def mean_row(footage: Footage, descriptor: Descriptor) -> np.ndarray:
    """The mean row of a sample of frames. Only the mean is cached, so a later search reads little."""
    frames = [i for span in footage.spans("sample") for i in span]

    def compute() -> np.ndarray:
        return descriptor(footage.tracklet.read(descriptor.size, frames)).mean(axis=0)

    return cached(compute, [descriptor, mean_row], footage.digest, repr((descriptor, frames)))


def centred_cosine(probes: np.ndarray, gallery: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """One minus the cosine between rows, about `centre`."""
    X, Y = probes - centre, gallery - centre
    x, y = (np.sqrt(np.einsum("ij,ij->i", Z, Z)) for Z in (X, Y))
    return np.maximum(1 - np.einsum("ik,jk->ij", X, Y) / np.maximum(np.outer(x, y), 1e-30), 0)
