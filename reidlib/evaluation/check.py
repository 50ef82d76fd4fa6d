"""What data there is, and whether it is fit to use."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from reidlib.data.benchmarks import BENCHMARKS, benchmark_folder, load_benchmark, vacant
from reidlib.data.clips import Clip
from reidlib.data.copies import contents, fingerprint
from reidlib.data.dataset import ANY, DRAWN, Dataset, ImageFiles, Tracklet
from reidlib.data.folders import natural_key
from reidlib.errors import ReidError
from reidlib.files import data_root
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
    """A tracklet's length, a message for each fault, and the fingerprint of each frame that decodes."""

    tracklet: Tracklet
    length: int
    errors: list[str]
    marks: dict[int, int]


def listing() -> str:
    """A table of the named data sets, and whether each is ready."""
    rows = [("name", "state", "content", "cite"), ("synthetic", "built in", "simulated walkers", "")]
    rows += [(name, _state(name), row.content, row.citation) for name, row in BENCHMARKS.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([*table, "", f"Benchmarks are kept in {data_root()} (REIDLIB_DATA)."])


def check(dataset: Dataset) -> Report:
    """Count people and frames, decode every picture, and make the splits.

    In a user's own data, copies and people whom only one camera saw are problems too.
    """
    from reidlib.evaluation.splits import make_splits  # late, so that `data list` loads no method

    scans = parallel_map(_scan, dataset.tracklets, "checking")
    people = {tracklet.person for tracklet in dataset.tracklets}
    cameras = sorted({tracklet.camera for tracklet in dataset.tracklets} - {ANY}, key=natural_key)
    facts = [f"{dataset.name}: {len(people)} people, {len(cameras) or 'no labelled'} cameras"]
    describe = _describe_stills if dataset.stills else _describe_videos
    facts += [f"camera {c}: {describe([s for s in scans if s.tracklet.camera == c])}" for c in cameras]
    where = f"cameras {' and '.join(dataset.cameras)}"
    problems = [*dataset.faults, *(line for scan in scans for line in scan.errors)]
    if dataset.own:
        problems += _copies(scans, dataset.cameras == DRAWN) + _seen_once(dataset)
    if dataset.cameras == DRAWN and not dataset.stills:
        return Report([*facts, *dataset.notes], [*problems, "there is one camera; videos need a second"])
    if dataset.cameras == DRAWN:
        facts.append(f"views: a seeded draw from {describe(scans)}")
        where = "both views"
    if not (dataset.stills or dataset.ready_made):
        facts.append("a walking step: {:g} to {:g} frames".format(*dataset.step_frames))
    try:
        facts.append(f"people in {where}: {len(dataset.people())}")
        facts.append(f"splits: {make_splits(dataset)[1]}")
    except ReidError as error:
        problems.append(str(error))
    return Report([*facts, *dataset.notes], problems)


def unreadable(dataset: Dataset) -> list[str]:
    """One message for every picture that cannot be decoded."""
    return [line for scan in parallel_map(_scan, dataset.tracklets, "checking") for line in scan.errors]


def _scan(tracklet: Tracklet) -> Scan:
    """Read straight through, resuming after each frame that fails."""
    try:
        scan, position = Scan(tracklet, len(tracklet), [], {}), 0
    except (ReidError, OSError) as error:  # a clip that does not open
        return Scan(tracklet, 0, [str(error)], {})
    while position < scan.length:
        try:
            for picture in contents(tracklet.frames, position):
                scan.marks[position] = fingerprint(picture)
                position += 1
        except ReidError as error:
            scan.errors.append(str(error))
        position += 1
    if isinstance(clip := tracklet.frames, Clip) and clip.cut_short:
        scan.errors.append(f"{clip.path} is cut short or damaged: only {len(clip)} of its frames decode")
    return scan


def _copies(scans: list[Scan], drawn: bool) -> list[str]:
    """A line for each picture that could stand on both sides."""
    places = defaultdict(list)
    for scan in scans:
        for position, mark in scan.marks.items():
            places[mark].append((scan.tracklet, position))
    lines = []
    for found in places.values():
        if len({tracklet.name if drawn else tracklet.camera for tracklet, _ in found}) > 1:
            lines.append(f"the same picture is on both sides: {', '.join(_place(*place) for place in found)}")
    return lines


def _place(tracklet: Tracklet, position: int) -> str:
    if isinstance(tracklet.frames, ImageFiles):
        return str(tracklet.frames.paths[position])
    return f"{tracklet.name} (frame {position + 1})"


def _seen_once(dataset: Dataset) -> list[str]:
    """A line for each person who cannot be matched, unless such people serve as distractors."""
    if dataset.distractors:
        return []
    cameras = defaultdict(set)
    for tracklet in dataset.tracklets:
        cameras[tracklet.person].add(tracklet.camera)
    matched = set(dataset.people())
    alone = {
        person: min(seen) for person, seen in cameras.items() if len(seen) == 1 and person not in matched
    }
    return [f"person {person!r} is seen by one camera only ({camera})" for person, camera in alone.items()]


def _describe_stills(scans: list[Scan]) -> str:
    return f"{len(scans)} stills of {len({scan.tracklet.person for scan in scans})} people"


def _describe_videos(scans: list[Scan]) -> str:
    lengths = [scan.length for scan in scans]
    spread = f"{min(lengths)} to {max(lengths)} each, median {median(lengths):g}"
    return f"{len(lengths)} tracklets, {sum(lengths)} frames ({spread})"


def _state(name: str) -> str:
    try:
        load_benchmark(name)
    except ReidError:
        return "missing" if vacant(benchmark_folder(name)) else "incomplete"
    return "ready"
