"""From a table and its splits to the samples on each side: a pure function of the labels and the seed."""

import hashlib
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from reidlib.data.dataset import ALL, ANY, DRAWN, GALLERY, QUERY, TRAIN, Cameras, Dataset, Split, Tracklet
from reidlib.data.labels import natural_key, padded

Sides = tuple[list[Tracklet], list[Tracklet]]  # the probes, then the gallery


class Sample(NamedTuple):
    """A tracklet, or one `frame` of it. Samples of one `item` are ranked as one."""

    tracklet: Tracklet
    frame: int | None
    item: str


class Selection(NamedTuple):
    """One split's samples. `train` and `test` are each the probes and then the gallery.

    Two selections have the same `digest` if they have the same labels on each side.
    """

    train: tuple[list[Sample], list[Sample]]
    test: tuple[list[Sample], list[Sample]]
    digest: str


def select(
    dataset: Dataset, splits: Sequence[Split], cameras: Cameras, query: str = "image", seed: int = 0
) -> list[Selection]:
    """Choose the samples of each split. No picture is read.

    Parameters
    ----------
    dataset : Dataset
        The table.
    splits : sequence of Split
        Who trains and who is tested, as `make_splits` gives them.
    cameras : tuple of str
        A pair of cameras, `ALL` or `DRAWN`. docs/protocols.md describes each.
    query : {"image", "video"}
        A probe is one frame of a tracklet, or all of it. Among stills, "video" joins a person's pictures from
        one camera.
    seed : int
        Of every draw. A person's draw depends on no other person, and a split's on no later split.

    Returns
    -------
    list of Selection

    Examples
    --------
    >>> from reidlib.data.simulator import simulate
    >>> from reidlib.evaluation import make_splits
    >>> dataset = simulate(n_people=4, n_cameras=3)
    >>> (chosen,) = select(dataset, make_splits(dataset, 1)[0], ALL)
    >>> [len(side) for side in chosen.train + chosen.test]
    [2, 4, 6, 6]
    """
    own, labels = _by_person(dataset), canonical_labels(dataset)
    order = {tracklet.name: i for i, tracklet in enumerate(dataset.tracklets)}
    frames: dict[str, np.ndarray] = {}

    def samples(side: list[Tracklet], index: int, stills: bool, joined: bool) -> list[Sample]:
        for t in (t for t in side if stills and t.name not in frames):
            frames[t.name] = probe_frames(t, labels[t.name] if dataset.own else t.name, len(splits), seed)
        return [
            Sample(
                t,
                int(frames[t.name][index]) if stills else None,
                f"{t.camera}/{t.person}" if joined else t.name,
            )
            for t in sorted(side, key=lambda t: order[t.name])
        ]

    selections, multi_shot = [], dataset.stills and query == "video"
    for index, split in enumerate(splits):
        draws = _draws(own, split.train, [seed, index])
        train = _join(_training(dataset, cameras, shuffled, multi_shot) for shuffled in draws)
        if split.queries:
            test = _stated(dataset, cameras, split)
        else:
            test = _join(
                _testing(dataset, cameras, each, multi_shot)
                for each in _draws(own, split.test, [seed, index])
            )
            test[1].extend(_distractors(dataset, cameras, split))
        a, b, c, d = (
            samples(
                side, index, is_probe and query == "image", multi_shot and (is_probe or not split.queries)
            )
            for side, is_probe in zip(train + test, (True, False) * 2, strict=True)
        )
        content = [
            sorted((labels[t.name], frame or 0, frame is None, item == t.name) for t, frame, item in side)
            for side in (a, b, c, d)
        ]
        selections.append(Selection((a, b), (c, d), hashlib.sha256(repr(content).encode()).hexdigest()[:12]))
    return selections


def first_of_each_item(side: list[Sample]) -> list[Sample]:
    """One sample for each row, or column, of a matrix of distances."""
    firsts: dict[str, Sample] = {}
    for sample in side:
        firsts.setdefault(sample.item, sample)
    return list(firsts.values())


def probe_frames(tracklet: Tracklet, label: str, count: int, seed: int) -> np.ndarray:
    """The frame that stands for a tracklet in each of `count` splits."""
    if len(tracklet) == 1:
        return np.zeros(count, int)
    return (np.random.default_rng([seed, zlib.crc32(label.encode())]).random(count) * len(tracklet)).astype(
        int
    )


def canonical_labels(dataset: Dataset) -> dict[str, str]:
    """For each tracklet's name, what any file format would give: camera number, person and count."""
    numbers = {camera: i for i, camera in enumerate([ANY, *dataset.camera_names])}
    counts: Counter[str] = Counter()
    labels = {}
    for t in (t for own in _by_person(dataset).values() for t in own):
        label = f"{numbers[t.camera]}/{padded(t.person)}"
        labels[t.name] = label + f"/{counts[label]}" * bool(counts[label])
        counts[label] += 1
    return labels


def _by_person(dataset: Dataset) -> dict[str, list[Tracklet]]:
    own = defaultdict(list)
    for tracklet in sorted(dataset.tracklets, key=lambda tracklet: natural_key(tracklet.name)):
        own[tracklet.person].append(tracklet)
    return own


def _draws(
    own: dict[str, list[Tracklet]], people: Sequence[str], seed: list[int]
) -> Iterator[list[Tracklet]]:
    """Each person's tracklets in a random order."""
    for person in people:
        rng = np.random.default_rng([*seed, zlib.crc32(padded(person).encode())])
        yield [own[person][i] for i in rng.permutation(len(own[person]))]


def _join(parts: Iterator[Sides]) -> Sides:
    found = list(parts)
    return [t for probes, _ in found for t in probes], [t for _, gallery in found for t in gallery]


def _in_pair(own: list[Tracklet], cameras: Cameras) -> Sides:
    probes = [t for t in own if t.camera == cameras[0] and t.role != GALLERY]
    return probes, [t for t in own if t.camera == cameras[1] and t.role != QUERY]


def _training(dataset: Dataset, cameras: Cameras, own: list[Tracklet], multi_shot: bool) -> Sides:
    """Under `ALL`, whole cameras go to each side, so that a probe's matches are from other cameras."""
    seen = list(dict.fromkeys(t.camera for t in own))
    if cameras not in (ALL, DRAWN):
        probes, gallery = _in_pair(own, cameras)
    elif cameras == ALL and len(seen) > 1 and ANY not in seen:
        first = seen[: len(seen) // 2]
        probes, gallery = [t for t in own if t.camera in first], [t for t in own if t.camera not in first]
    else:
        probes, gallery = own[len(own) // 2 :], own[: len(own) // 2]
    each = dataset.max_train and dataset.max_train // 2
    return (probes, gallery) if multi_shot else (probes[:each], gallery[:each])


def _testing(dataset: Dataset, cameras: Cameras, own: list[Tracklet], multi_shot: bool) -> Sides:
    """Under `ALL`, a tracklet is on both sides, and the same-camera rule keeps it from matching itself."""
    if cameras == ALL and all(t.camera != ANY for t in own):
        return own, own
    if cameras in (ALL, DRAWN):
        cut = len(own) // 2 if multi_shot else len(own) - 1 if cameras == ALL else 1
        probes, gallery = own[cut:], own[:cut]
    else:
        probes, gallery = _in_pair(own, cameras)
    single_shot = dataset.stills and cameras != ALL and not multi_shot
    return (probes[: dataset.max_probes], gallery[:1]) if single_shot else (probes, gallery)


def _stated(dataset: Dataset, cameras: Cameras, split: Split) -> Sides:
    """The stated gallery, and the stated queries that have a true match in it."""
    probes, gallery = (dataset.view(ANY if cameras == ALL else camera) for camera in cameras)
    gallery, seen = [t for t in gallery if t.name in split.gallery], defaultdict(set)
    for t in gallery:
        seen[t.person].add(t.camera)
    return [t for t in probes if t.name in split.queries and seen[t.person] - ({t.camera} - {ANY})], gallery


def _distractors(dataset: Dataset, cameras: Cameras, split: Split) -> list[Tracklet]:
    """Those that the table marks and, beside a training part, the test people who have no match."""
    if not split.test:
        return []
    has_training, used = any(t.role == TRAIN for t in dataset.tracklets), {*split.train, *split.test}
    roles = (GALLERY, "") if has_training else (GALLERY,)
    return [
        t
        for t in dataset.view(ANY if cameras == ALL else cameras[1])
        if t.role in roles and t.person not in used
    ]
