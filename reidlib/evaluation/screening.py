"""What is checked in the pictures before an experiment: copies, shared people, and the length of a step."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from reidlib.data.clips import Clip
from reidlib.data.copies import SIGNATURE, copies_among, signatures
from reidlib.data.dataset import ALL, ANY, DRAWN, QUERY, TRAIN, Cameras, Dataset, Split, Tracklet
from reidlib.data.frames import FeatureRows, Subset
from reidlib.data.labels import counted, padded
from reidlib.data.own.assembly import RESTARTED
from reidlib.errors import ReidError
from reidlib.evaluation.chance import lead_over_chance, person_ranks
from reidlib.features import Footage
from reidlib.features.cycles import estimate_step
from reidlib.methods.linalg import squared_distances
from reidlib.parallel import parallel_map

# The likeness of textures that makes a copy. One camera's neighbouring frames are alike without being copies.
ACROSS_CAMERAS, UNKNOWN_CAMERAS = 0.65, 0.8
STEP_VIDEOS, STEP_LENGTH = 60, 200  # how many videos, and frames of each, a step is estimated from
Frame = tuple[Tracklet, int]


def screen(dataset: Dataset, cameras: Cameras, splits: Sequence[Split]) -> Dataset:
    """The data set without the pictures that would be matched with their own copies."""
    if not dataset.own:
        return _without_equal_files(dataset) if cameras == DRAWN else dataset
    if problem := shared_people(dataset):
        raise ReidError(problem)
    queries = frozenset().union(*(split.queries for split in splits))
    trained = set.intersection(*(set(split.train) for split in splits)) if queries else set()
    used = [
        t
        for t in dataset.tracklets
        if (cameras in (ALL, DRAWN) or t.camera in cameras) and t.person not in trained
    ]
    marks = parallel_map(lambda t: signatures(t.frames), used, "comparing pictures")
    copies = defaultdict(set)
    for (tracklet, position), _ in find_copies(used, marks, cameras, queries):
        copies[tracklet.name].add(position)
    names = [f"{t.name}, frame {i + 1}" for t in used for i in sorted(copies.get(t.name, ()))]
    if dataset.precomputed and cameras != DRAWN:  # equal features need not come from one picture
        notes = counted("kept, probe samples equal to a gallery sample, which may inflate the scores", names)
        return replace(dataset, notes=dataset.notes + notes)
    _require_originals(used, copies, queries, cameras)
    tracklets = []
    for t in dataset.tracklets:
        if t.name not in copies:
            tracklets.append(t)
        elif kept := tuple(i for i in range(len(t)) if i not in copies[t.name]):
            tracklets.append(replace(t, frames=Subset(t.frames, kept)))
    notes = counted("left out, probe pictures that are also in the gallery", names)
    return replace(dataset, tracklets=tuple(tracklets), notes=dataset.notes + notes)


def find_copies(
    tracklets: Sequence[Tracklet], marks: Sequence[np.ndarray], cameras: Cameras, queries: frozenset[str]
) -> Iterator[tuple[Frame, Frame]]:
    """Each frame that could be a probe, with a frame that it copies and could be matched with.

    `marks` are each tracklet's signatures. Identical pictures are found among all people, and resized or
    recompressed ones among each person's own.
    """
    order = sorted(
        range(len(tracklets)), key=lambda i: (tracklets[i].name in queries, tracklets[i].camera == cameras[0])
    )
    frames = [(tracklets[i], position) for i in order for position in range(len(marks[i]))]
    found = np.concatenate([np.empty(0, SIGNATURE), *(marks[i] for i in order)])
    groups: dict[object, list[int]] = defaultdict(list)
    for number, (tracklet, _) in enumerate(frames):
        groups[tracklet.person].append(number)
        groups[found["hash"][number]].append(number)
    unknown = cameras == DRAWN or any(t.camera == ANY for t in tracklets)
    reported = set()
    for key, numbers in groups.items():
        if isinstance(key, str):
            pairs = copies_among(found[numbers], UNKNOWN_CAMERAS if unknown else ACROSS_CAMERAS)
        else:
            pairs = ((i, j) for i in range(1, len(numbers)) for j in {0, i - 1})
        for i, j in ((numbers[i], numbers[j]) for i, j in pairs):
            a, b = frames[i][0], frames[j][0]
            apart = a.name != b.name and a.person == b.person if unknown else a.camera != b.camera
            if apart and i not in reported and (not queries or a.name in queries):
                reported.add(i)
                yield frames[i], frames[j]


def _require_originals(
    used: list[Tracklet], copies: dict[str, set[int]], queries: frozenset[str], cameras: Cameras
) -> None:
    """Where most are found to be copies, the rest probably are too."""
    sides = defaultdict(list)
    for t in used:
        sides["the queries" if t.name in queries else f"camera {t.camera}"].append(t)
    for side, own in sides.items():
        count = sum(len(copies.get(t.name, ())) for t in own)
        if len(sides) > 1 and cameras != DRAWN and count and 2 * count > (total := sum(map(len, own))):
            raise ReidError(
                f"{count} of the {total} pictures of {side} are copies of gallery pictures, "
                "perhaps resized or "
                "compressed again; remove the copies"
            )


def _without_equal_files(dataset: Dataset) -> Dataset:
    """Keep one of a person's identical files, so that a draw cannot match a picture with its own copy."""
    stills = sorted(dataset.tracklets, key=lambda t: t.name)
    marks = parallel_map(lambda t: t.frames.digest(), stills, "reading")
    kept = {t.name for t in {(t.person, mark): t for t, mark in zip(stills, marks, strict=True)}.values()}
    notes = counted("left out, copies of another picture", [t.name for t in stills if t.name not in kept])
    return replace(
        dataset, tracklets=tuple(t for t in dataset.tracklets if t.name in kept), notes=dataset.notes + notes
    )


def shared_people(dataset: Dataset) -> str:
    """A message if ids were taken to restart in the test part, but look like the same people.

    Otherwise "".
    """
    parts: tuple[dict[str, list[Tracklet]], ...] = defaultdict(list), defaultdict(list)
    for t in dataset.tracklets:
        parts[t.role != TRAIN][padded(t.person.removeprefix(RESTARTED))].append(t)
    if len(shared := sorted(parts[0].keys() & parts[1].keys())[:200]) < 2:
        return ""

    def look(t: Tracklet) -> np.ndarray:
        return (
            t.frames.features[0]
            if isinstance(t.frames, FeatureRows)
            else t.read((8, 4), [0])[0, :, 1:3].ravel()
        )

    a, b = (
        np.array([np.mean([*map(look, part[person][:4])], axis=0) for person in shared]) for part in parts
    )
    distances = squared_distances(a - a.mean(axis=0), b - b.mean(axis=0))
    if lead_over_chance(person_ranks(distances, np.array(shared), np.array(shared))) < 3.5:
        return ""
    return (
        "the ids that the training and test parts share look like the same people; "
        "keep each person in one part"
    )


def with_steps(dataset: Dataset) -> Dataset:
    """The data set with the length of a walking step estimated, unless it is known. No label is read."""
    if not dataset.step_source.startswith("assumed") or dataset.stills or dataset.precomputed:
        return dataset
    videos = [t for t in dataset.tracklets if t.role == TRAIN] or list(dataset.tracklets)
    videos = videos[:: -(-len(videos) // STEP_VIDEOS)]

    def profile(t: Tracklet) -> np.ndarray:
        return Footage(
            replace(t, frames=Subset(t.frames, tuple(range(STEP_LENGTH)))) if len(t) > STEP_LENGTH else t
        ).energy()

    if found := estimate_step(parallel_map(profile, videos, "finding the step")):
        return replace(dataset, step_frames=found, step_source="estimated from the motion")
    return dataset


def unused(
    dataset: Dataset, cameras: Cameras, splits: Sequence[Split], used: Sequence[Tracklet]
) -> tuple[str, ...]:
    """A line that counts each kind of thing that no split uses, and one for damaged clips."""
    names, people, matchable = {t.name for t in used}, {t.person for t in used}, set(dataset.people(cameras))
    left = [t for t in dataset.tracklets if t.name not in names and (splits[0].test or t.role in ("", TRAIN))]
    absent = sorted({t.person for t in left} - people)
    why = (
        "with one picture only"
        if cameras == DRAWN
        else "with no match"
        if cameras == ALL
        else "not seen by both cameras"
    )
    notes = counted(f"left out, people {why}", [person for person in absent if person not in matchable])
    notes += counted(
        "left out, people who are in no split", [person for person in absent if person in matchable]
    )
    unmatched = [t.name for t in left if t.role == QUERY and cameras == ALL]
    notes += counted("left out, queries with no true match in another camera", unmatched)
    if dataset.own and cameras not in (ALL, DRAWN):
        pair = "cameras {} and {}".format(*cameras)
        notes += counted(
            f"left out, tracklets outside {pair}", [t.name for t in left if t.camera not in cameras]
        )
        misplaced = [t.name for t in left if t.camera in cameras and t.role not in ("", TRAIN)]
        notes += counted(
            "left out, gallery tracklets in the probe camera {} and queries in the gallery camera {}".format(
                *cameras
            ),
            misplaced,
        )
    short = [t.name for t in used if isinstance(t.frames, Clip) and t.frames.cut_short]
    return notes + counted("kept, clips that are cut short or damaged", short)
