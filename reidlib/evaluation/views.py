"""Which tracklets stand on the probe side of a split, and which on the gallery side."""

import zlib
from collections import defaultdict

import numpy as np

from reidlib.data.dataset import DRAWN, Dataset, Split, Tracklet

Views = tuple[list[Tracklet], list[Tracklet]]


def distractors(dataset: Dataset, cameras: tuple[str, str]) -> tuple[str, ...]:
    """The people who are in every test gallery although no probe shows them."""
    if not dataset.distractors:
        return ()
    others = {*dataset.people(cameras), *(dataset.split.train if dataset.split else ())}
    return tuple(sorted({t.person for t in dataset.sides(cameras)[1]} - others))


def choose_views(dataset: Dataset, cameras: tuple[str, str], split: Split, seed: list[int]) -> Views:
    """The probe and gallery tracklets of a split's people and of the distractors. None is on both sides."""
    train, own = set(split.train), defaultdict(list)
    for tracklet in sorted(dataset.tracklets, key=lambda tracklet: tracklet.name):
        own[tracklet.person].append(tracklet)
    people = split.train + split.test + distractors(dataset, cameras)
    views = [_deal(dataset, cameras, own[person], person in train, seed) for person in people]
    return [t for probes, _ in views for t in probes], [t for _, gallery in views for t in gallery]


def _deal(
    dataset: Dataset, cameras: tuple[str, str], own: list[Tracklet], training: bool, seed: list[int]
) -> Views:
    """One person's two views, by a draw that depends on no other person.

    Every video is used. Of stills, the test gallery takes one if the data set is single-shot.
    """
    rng = np.random.default_rng([*seed, zlib.crc32(own[0].person.encode())])
    own = [own[i] for i in rng.permutation(len(own))]
    if cameras == DRAWN:
        cut = len(own) // 2 if training else 1
        probes, gallery = own[cut:], own[:cut]
    else:
        probes, gallery = ([t for t in own if t.camera == camera] for camera in cameras)
    probes, gallery = [t for t in probes if t.side != "gallery"], [t for t in gallery if t.side != "probe"]
    if not (dataset.stills and dataset.single_shot):
        return probes, gallery
    each = dataset.max_train and dataset.max_train // 2
    return (probes[:each], gallery[:each]) if training else (probes[: dataset.max_probes], gallery[:1])
