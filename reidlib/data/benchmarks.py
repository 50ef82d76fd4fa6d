"""The public benchmarks in their official layouts. Each is one loader and one row of `BENCHMARKS`."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from reidlib.data.dataset import Dataset, ImageFiles, Tracklet
from reidlib.errors import ReidError
from reidlib.files import data_root

MAX_NESTING = 6

# Of the first 200 people, those with under 27 frames in either camera. The usual protocol leaves them out.
PRID_SHORT = {
    6,
    19,
    31,
    52,
    57,
    62,
    71,
    94,
    106,
    120,
    136,
    138,
    139,
    142,
    145,
    158,
    159,
    166,
    183,
    190,
    199,
    200,
}


def load_ward(folder: Path) -> Dataset:
    """70 people in 3 cameras, as `PPPPCCCCFFFF.png`: person, camera, frame."""
    pattern = "[0-9]" * 12 + ".png"
    groups = defaultdict(list)
    for path in sorted(_require(folder, pattern, "PPPPCCCCFFFF.png").parent.glob(pattern)):
        groups[path.name[:4], str(int(path.name[4:8]))].append(path)
    tracklets = [_tracklet(person, camera, paths) for (person, camera), paths in groups.items()]
    return Dataset("ward", _complete(tracklets, "123", 70), ("1", "2"), step_frames=(2.5, 6.0))


def load_ilids_vid(folder: Path) -> Dataset:
    """300 people in 2 cameras, as `sequences/cam1/person001/cam1_person001_00317.png`."""
    frame = _require(folder, "cam1/person*/cam1_person*_*.png", "sequences/cam1/person001/*.png")
    tracklets = _sequences(frame.parents[2], ("cam1", "cam2"), r"cam\d_person\d+_(\d+)\.png")
    splits = _official_splits("train_test_splits_ilidsvid.mat", folder)
    return Dataset("ilids-vid", _complete(tracklets, "12", 300), ("1", "2"), splits_file=splits)


def load_prid2011(folder: Path) -> Dataset:
    """The usual 178 people in 2 cameras, as `multi_shot/cam_a/person_0001/0001.png`."""
    pattern = "cam_a/person_*/[0-9]*.png"
    if not _find(folder, pattern) and _find(folder, "single_shot"):
        raise ReidError("it has the stills (single_shot) but not the videos (multi_shot)")
    frame = _require(folder, pattern, "multi_shot/cam_a/person_0001/0001.png")
    usual = {f"person_{number:04}" for number in range(1, 201) if number not in PRID_SHORT}
    everyone = _sequences(frame.parents[2], ("cam_a", "cam_b"), r"(\d+)\.png")
    tracklets = [tracklet for tracklet in everyone if tracklet.person in usual]
    splits = _official_splits("train_test_splits_prid.mat", folder, data_root() / "ilids-vid")
    return Dataset("prid2011", _complete(tracklets, "12", 178), ("1", "2"), splits_file=splits)


@dataclass(frozen=True)
class Benchmark:
    """How to read a benchmark, cite it and get it.

    `url` is None where the archive has to be downloaded by hand from `page`. `checksum` is the archive's, as
    pooch writes it ("md5:..."), and `digest` is `Dataset.digest()` of a whole copy; each is None if unknown.
    """

    loader: Callable[[Path], Dataset]
    content: str
    citation: str
    page: str
    url: str | None = None
    checksum: str | None = None
    digest: str | None = None


BENCHMARKS = {
    "ward": Benchmark(
        load_ward,
        "70 people, 3 cameras",
        "Martinel and Micheloni, CVPR Workshops 2012",
        page="https://github.com/iN1k1/CVPR2012",
        url="https://github.com/iN1k1/CVPR2012/archive/8f8995701312cbfc6095fead10d5e0735537d5c5.zip",
        digest="e66c73d53ae014da80878fc90635e889e30892026fcd57836d4e28b0a1cb8879",
    ),
    "ilids-vid": Benchmark(
        load_ilids_vid,
        "300 people, 2 cameras",
        "Wang, Gong, Zhu and Wang, ECCV 2014",
        page="https://xiatian-zhu.github.io/downloads_qmul_iLIDS-VID_ReID_dataset.html",
        url="http://www.eecs.qmul.ac.uk/~xiatian/iLIDS-VID/iLIDS-VID.tar",
    ),
    "prid2011": Benchmark(
        load_prid2011,
        "178 people, 2 cameras",
        "Hirzer et al., SCIA 2011",
        page="https://www.tugraz.at/institute/icg/research/team-bischof/lrs/downloads/PRID11/",
    ),
}


def load_benchmark(name: str) -> Dataset:
    """Load a benchmark from its folder, or say what is wrong and how to get a whole copy."""
    folder = data_root() / name
    if vacant(folder):
        fetch = f"run `reidlib data fetch {name}`, or " if BENCHMARKS[name].url else ""
        raise ReidError(f"{name} is not in {folder}; set REIDLIB_DATA, or {fetch}{manual_steps(name)}")
    try:
        return BENCHMARKS[name].loader(folder)
    except (ReidError, OSError) as error:
        cure = f"move that folder aside, then {manual_steps(name)}"
        raise ReidError(f"cannot use {folder}: {error}; {cure}") from error


def manual_steps(name: str) -> str:
    """How to install a benchmark without an automatic download."""
    return f"download it from {BENCHMARKS[name].page} and run `reidlib data fetch {name} --archive FILE`"


def vacant(folder: Path) -> bool:
    """Whether nothing is at `folder`, or only an empty folder."""
    return not os.path.lexists(folder) or (folder.is_dir() and not any(folder.iterdir()))


def _find(folder: Path, pattern: str) -> Path | None:
    """The least deeply nested match: archives and their users add folders of their own."""
    matches = (path for depth in range(MAX_NESTING + 1) for path in folder.glob("*/" * depth + pattern))
    return next(matches, None)


def _require(folder: Path, pattern: str, example: str) -> Path:
    if found := _find(folder, pattern):
        return found
    raise ReidError(f"it has no frames named like {example}")


def _official_splits(filename: str, *folders: Path) -> Path | None:
    return next(
        filter(None, (_find(folder, filename) for folder in [*folders, data_root() / "splits"])), None
    )


def _tracklet(person: str, camera: str, paths: Iterable[Path]) -> Tracklet:
    return Tracklet(f"{camera}/{person}", person, camera, ImageFiles(tuple(paths)))


def _sequences(root: Path, cameras: tuple[str, ...], frame: str) -> list[Tracklet]:
    """A tracklet for each `root/camera/person*` that has frames. The regex `frame` captures their number."""
    return [
        _tracklet(folder.name, str(number), paths)
        for number, camera in enumerate(cameras, 1)
        for folder in sorted(root.glob(f"{camera}/person*/"))
        if (paths := _in_time_order(folder, re.compile(frame)))
    ]


def _in_time_order(folder: Path, frame: re.Pattern[str]) -> list[Path]:
    matches = filter(None, (frame.fullmatch(entry.name) for entry in os.scandir(folder)))
    return [folder / match[0] for match in sorted(matches, key=lambda match: int(match[1]))]


def _complete(tracklets: list[Tracklet], cameras: Iterable[str], n_people: int) -> tuple[Tracklet, ...]:
    """Refuse a partial copy: its scores would not be the benchmark's, and official splits would shift."""
    people = {tracklet.person for tracklet in tracklets}
    if len(people) != n_people:
        raise ReidError(f"it has {len(people)} people where the benchmark has {n_people}")
    for camera in cameras:
        if absent := people - {tracklet.person for tracklet in tracklets if tracklet.camera == camera}:
            raise ReidError(f"it has no frames of {min(absent)!r} in camera {camera}")
    return tuple(tracklets)
