"""What data there is, and whether it is fit to use."""

from dataclasses import dataclass
from statistics import median

from reidlib.data.benchmarks import BENCHMARKS, load_benchmark, vacant
from reidlib.data.dataset import Dataset, Tracklet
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
    people, cameras = {t.person for t in dataset.tracklets}, sorted({t.camera for t in dataset.tracklets})
    facts = [f"{dataset.name}: {len(people)} people, {len(cameras)} cameras"]
    facts += [f"camera {camera}: {_describe(dataset.view(camera))}" for camera in cameras]
    problems = unreadable(dataset)
    try:
        facts.append(f"people in cameras {' and '.join(dataset.cameras)}: {len(dataset.people())}")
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


def _describe(tracklets: list[Tracklet]) -> str:
    lengths = [len(tracklet) for tracklet in tracklets]
    spread = f"{min(lengths)} to {max(lengths)} each, median {median(lengths):g}"
    return f"{len(lengths)} tracklets, {sum(lengths)} frames ({spread})"


def _state(name: str) -> str:
    try:
        load_benchmark(name)
    except ReidError:
        return "missing" if vacant(data_root() / name) else "incomplete"
    return "ready"
