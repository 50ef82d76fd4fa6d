"""Which tracklets stand on the probe side of a split, and which on the gallery side."""

import zlib
from collections import defaultdict

import numpy as np

from reidlib.data.dataset import DRAWN, Dataset, Split, Tracklet

Views = tuple[list[Tracklet], list[Tracklet]]


def distractors(dataset: Dataset, cameras: tuple[str, str]) -> tuple[str, ...]:
    """The people who are in every test gallery although no probe shows them."""
    in_gallery = {tracklet.person for tracklet in dataset.view(cameras[1]) if dataset.distractors}
    return tuple(sorted(in_gallery - set(dataset.people(cameras))))


def choose_views(dataset: Dataset, cameras: tuple[str, str], split: Split, seed: list[int]) -> Views:
    """The probe and gallery tracklets of a split's people and of the distractors. None is on both sides.

    Every video is used. Stills are shuffled, by a draw that depends on no other person, and the test gallery
    is single-shot: it holds one of each person.
    """
    train, extra, own = set(split.train), distractors(dataset, cameras), defaultdict(list)
    for tracklet in sorted(dataset.tracklets, key=lambda tracklet: tracklet.name):
        own[tracklet.person].append(tracklet)
    probes, gallery = [], []
    for person in split.train + split.test + extra:
        tracklets = own[person]
        if dataset.stills and len(tracklets) > 1:
            rng = np.random.default_rng([*seed, zlib.crc32(person.encode())])
            tracklets = [tracklets[i] for i in rng.permutation(len(tracklets))]
        if cameras != DRAWN:
            a, b = ([t for t in tracklets if t.camera == camera] for camera in cameras)
        else:
            cut = len(tracklets) // 2 if person in train else 1
            a, b = tracklets[cut:], tracklets[:cut]
        if dataset.stills and person in train:
            each = dataset.max_train and dataset.max_train // 2
            a, b = a[:each], b[:each]
        elif dataset.stills:
            a, b = a[: dataset.max_probes], b[:1]
        probes += a
        gallery += b
    return probes, gallery
