"""Whether a data set is fit to use."""

from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np

from reidlib.data.clips import Clip
from reidlib.data.copies import SIGNATURE, contents, signature
from reidlib.data.dataset import ALL, DRAWN, GALLERY, QUERY, TRAIN, Dataset, Tracklet
from reidlib.data.frames import ImageFiles
from reidlib.errors import ReidError
from reidlib.evaluation.screening import find_copies, shared_people, with_steps
from reidlib.evaluation.splits import make_splits
from reidlib.parallel import parallel_map


@dataclass(frozen=True)
class Report:
    """Facts about a data set, and its problems, one line each."""

    facts: list[str]
    problems: list[str]

    def __str__(self) -> str:
        verdict = f"problems: {len(self.problems) or 'none'}"
        return "\n".join([*self.facts, verdict, *(f"  {problem}" for problem in self.problems)])


class Scan(NamedTuple):
    """A tracklet's length, a message for each fault, and the signature of each frame."""

    tracklet: Tracklet
    length: int
    errors: list[str]
    marks: np.ndarray


def check(dataset: Dataset) -> Report:
    """Say how the labels were read, count people and frames, decode every picture, and make the splits.

    In a user's own data, copies and people who cannot be matched are problems too.
    """
    scans = parallel_map(_scan, dataset.tracklets, "checking")
    cameras, people = dataset.camera_names, {tracklet.person for tracklet in dataset.tracklets}
    facts = [
        f"{dataset.name}: {len(people)} people, {len(cameras) or 'no labelled'} cameras",
        *dataset.reading,
    ]
    describe = _describe_stills if dataset.stills else _describe_videos
    facts += [f"camera {c}: {describe([s for s in scans if s.tracklet.camera == c])}" for c in cameras]
    roles = {role: [s for s in scans if s.tracklet.role == role] for role in (TRAIN, QUERY, GALLERY)}
    facts += [f"{role}: {describe(own)}" for role, own in roles.items() if own]
    problems = [*dataset.faults, *(line for scan in scans for line in scan.errors)]
    if dataset.cameras == DRAWN:
        facts.append(f"views: a seeded draw from {describe(scans)}")
    if not any(scan.errors for scan in scans):
        dataset = with_steps(dataset)
        problems += filter(None, [shared_people(dataset)])
        if not (dataset.stills or dataset.precomputed):
            shortest, longest = dataset.step_frames
            facts.append(f"a walking step: {shortest:g} to {longest:g} frames ({dataset.step_source})")
    if dataset.own:
        problems += _copies(dataset, scans) + _unmatched(dataset)
    named = {ALL: "with a match, all cameras pooled", DRAWN: "in both views"}
    where = named.get(dataset.cameras, "in cameras {} and {}".format(*dataset.cameras))
    try:
        facts.append(f"people {where}: {len(dataset.people())}")
        facts.append(f"splits: {make_splits(dataset)[1]}")
    except ReidError as error:
        problems.append(str(error))
    return Report([*facts, *dataset.notes], problems)


def _scan(tracklet: Tracklet) -> Scan:
    """Read straight through, resuming after each frame that fails."""
    try:
        scan, position = Scan(tracklet, len(tracklet), [], np.zeros(len(tracklet), SIGNATURE)), 0
    except (ReidError, OSError) as error:  # a clip that does not open
        return Scan(tracklet, 0, [str(error)], np.zeros(0, SIGNATURE))
    while position < scan.length:
        try:
            for picture in contents(tracklet.frames, position):
                scan.marks[position] = signature(picture)
                position += 1
        except ReidError as error:
            scan.errors.append(str(error))
            scan.marks["hash"][position] = abs(hash((tracklet.name, position)))  # a copy of nothing
        position += 1
    if isinstance(clip := tracklet.frames, Clip) and clip.cut_short:
        scan.errors.append(f"{clip.path} is cut short or damaged: only {len(clip)} of its frames decode")
    return scan


def _copies(dataset: Dataset, scans: list[Scan]) -> list[str]:
    """A line for each picture that could stand on both sides."""
    queries = frozenset(t.name for t in dataset.tracklets if t.role == QUERY)
    pairs = find_copies(dataset.tracklets, [scan.marks for scan in scans], dataset.cameras, queries)
    return [f"the same picture is on both sides: {_place(*a)}, {_place(*b)}" for a, b in pairs]


def _place(tracklet: Tracklet, position: int) -> str:
    if isinstance(tracklet.frames, ImageFiles):
        return str(tracklet.frames.paths[position])
    return f"{tracklet.name} (frame {position + 1})"


def _unmatched(dataset: Dataset) -> list[str]:
    """A line for each person who cannot be matched, unless the data gives them a role that needs no match."""
    free = "" if not any(t.role in (TRAIN, QUERY) for t in dataset.tracklets) else QUERY
    matched = set(dataset.people(ALL))
    alone = {t.person: t.camera for t in dataset.tracklets if t.role == free and t.person not in matched}
    how = "has no gallery match outside its camera" if free else "is seen by one camera only"
    return [f"person {person!r} {how} ({camera})" for person, camera in alone.items()]


def _describe_stills(scans: list[Scan]) -> str:
    return f"{len(scans)} stills of {len({scan.tracklet.person for scan in scans})} people"


def _describe_videos(scans: list[Scan]) -> str:
    lengths = [scan.length for scan in scans]
    spread = f"{min(lengths)} to {max(lengths)} each, median {median(lengths):g}"
    return f"{len(lengths)} tracklets, {sum(lengths)} frames ({spread})"
