"""What data there is, and whether it is fit to use."""

from dataclasses import dataclass
from statistics import median

from reidlib.data.benchmarks import BENCHMARKS, benchmark_folder, load_benchmark, vacant
from reidlib.data.dataset import ANY, DRAWN, Dataset, Tracklet
from reidlib.errors import ReidError
from reidlib.evaluation.splits import make_splits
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


def listing() -> str:
    """A table of the named data sets, and whether each is ready."""
    rows = [("name", "state", "content", "cite"), ("synthetic", "built in", "simulated walkers", "")]
    rows += [(name, _state(name), row.content, row.citation) for name, row in BENCHMARKS.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([*table, "", f"Benchmarks are kept in {data_root()} (REIDLIB_DATA)."])


def check(dataset: Dataset) -> Report:
    """Count people and frames, decode every picture, and make the splits."""
    people = {tracklet.person for tracklet in dataset.tracklets}
    cameras = sorted({tracklet.camera for tracklet in dataset.tracklets} - {ANY})
    facts = [f"{dataset.name}: {len(people)} people, {len(cameras) or 'no labelled'} cameras"]
    describe = _describe_stills if dataset.stills else _describe_videos
    facts += [f"camera {camera}: {describe(dataset.view(camera))}" for camera in cameras]
    where = f"cameras {' and '.join(dataset.cameras)}"
    if dataset.cameras == DRAWN:
        facts.append(f"views: a seeded draw from {describe(dataset.view(ANY))}")
        where = "both views"
    problems = unreadable(dataset)
    try:
        facts.append(f"people in {where}: {len(dataset.people())}")
        facts.append(f"splits: {make_splits(dataset)[1]}")
    except ReidError as error:
        problems.append(str(error))
    return Report(facts, problems)


def unreadable(dataset: Dataset) -> list[str]:
    """One message for every picture that cannot be decoded."""
    return [line for lines in parallel_map(_read_errors, dataset.tracklets, "checking") for line in lines]


def _read_errors(tracklet: Tracklet) -> list[str]:
    """Read straight through, resuming after each frame that fails."""
    errors, position = [], 0
    while position < len(tracklet):
        try:
            for _ in tracklet.frames.images(range(position, len(tracklet))):
                position += 1
        except ReidError as error:
            errors.append(str(error))
        position += 1
    return errors


def _describe_stills(stills: list[Tracklet]) -> str:
    return f"{len(stills)} stills of {len({still.person for still in stills})} people"


def _describe_videos(tracklets: list[Tracklet]) -> str:
    lengths = [len(tracklet) for tracklet in tracklets]
    spread = f"{min(lengths)} to {max(lengths)} each, median {median(lengths):g}"
    return f"{len(lengths)} tracklets, {sum(lengths)} frames ({spread})"


def _state(name: str) -> str:
    try:
        load_benchmark(name)
    except ReidError:
        return "missing" if vacant(benchmark_folder(name)) else "incomplete"
    return "ready"
