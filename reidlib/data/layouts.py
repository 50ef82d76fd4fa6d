"""Loaders for the public benchmarks' official layouts: from a folder to a `Dataset` and its protocol."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from glob import glob
from pathlib import Path

from reidlib.data.dataset import ANY, DRAWN, GALLERY, Dataset, Tracklet
from reidlib.data.frames import Frames, ImageFiles
from reidlib.data.own.assembly import make_table
from reidlib.data.own.entries import Reading
from reidlib.data.own.file_names import read_names
from reidlib.data.own.settings import Settings
from reidlib.errors import ReidError
from reidlib.files import data_root

MAX_NESTING = 6
NUMBERED = {"a": "1", "b": "2"}
NUMBERED_JPG = "[0-9]" * 7 + ".jpg"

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


class NoPictures(ReidError):
    """A folder holds none of a benchmark's pictures, as opposed to only some of them."""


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
        raise NoPictures("it has the stills (single_shot) but not the videos (multi_shot)")
    frame = _require(folder, pattern, "multi_shot/cam_a/person_0001/0001.png")
    usual = {f"person_{number:04}" for number in range(1, 201) if number not in PRID_SHORT}
    everyone = _sequences(frame.parents[2], ("cam_a", "cam_b"), r"(\d+)\.png")
    tracklets = [tracklet for tracklet in everyone if tracklet.person in usual]
    splits = _official_splits("train_test_splits_prid.mat", folder, data_root() / "ilids-vid")
    splits = splits or _official_splits("splits_prid2011.json", folder)  # torchreid's copy
    return Dataset("prid2011", _complete(tracklets, "12", 178), ("1", "2"), splits_file=splits)


def load_viper(folder: Path) -> Dataset:
    """632 people with one picture in each of 2 cameras, as `cam_a/000_45.bmp`: person, viewpoint."""
    root = _require(folder, "cam_a/[0-9]*_*.bmp", "cam_a/000_45.bmp").parents[1]
    found = _pictures(root, r"cam_([ab])/(\d{3})_\d+\.bmp", 1264)
    stills = [_still(root, match, match[2], NUMBERED[match[1]]) for match in found]
    return Dataset("viper", _complete(stills, "12", 632), ("1", "2"))


def load_prid2011_stills(folder: Path) -> Dataset:
    """385 and 749 people, as `single_shot/cam_a/person_0001.png`. Only the first 200 are the same people."""
    root = _require(folder, "cam_a/person_*.png", "single_shot/cam_a/person_0001.png").parents[1]
    stills = [
        _still(root, match, match[2] + (match[1] if int(match[3]) > 200 else ""), NUMBERED[match[1]])
        for match in _pictures(root, r"cam_([ab])/(person_(\d{4}))\.png", 385 + 749)
    ]
    stills = [replace(t, role=GALLERY) if t.person.endswith(("a", "b")) else t for t in stills]
    return Dataset("prid2011-stills", _complete(stills, "", 934), ("1", "2"))


def load_ilids_vid_stills(folder: Path) -> Dataset:
    """300 people with one picture in each of 2 cameras, as `images/cam1/person001/cam1_person001.png`."""
    pattern = "cam1/person*/cam1_person[0-9][0-9][0-9].png"
    root = _require(folder, pattern, "images/cam1/person001/cam1_person001.png").parents[2]
    found = _pictures(root, r"cam([12])/(person\d{3})/cam\1_\2\.png", 600)
    stills = _complete([_still(root, match, match[2], match[1]) for match in found], "12", 300)
    splits = _official_splits("train_test_splits_ilidsvid.mat", folder)
    return Dataset("ilids-vid-stills", stills, ("1", "2"), splits_file=splits)


def load_caviar4reid(folder: Path) -> Dataset:
    """72 people, as `PPPPNNN.jpg`. The 50 with 20 pictures have ten in one camera, then ten in the other."""
    root = _require(folder, NUMBERED_JPG, "PPPPNNN.jpg").parent
    found = _pictures(root, r"(\d{4})(\d{3})\.jpg", 1220)
    in_both = {match[1] for match in found if int(match[2]) > 10}
    stills = [
        _still(root, match, match[1], ("2" if int(match[2]) > 10 else "1") if match[1] in in_both else ANY)
        for match in found
    ]
    return Dataset("caviar4reid", _complete(stills, "", 72), DRAWN)


def load_ilids(folder: Path) -> Dataset:
    """119 people with 2 to 8 pictures each and no camera labels, as `Persons/PPPPNNN.jpg`."""
    root = _require(folder, NUMBERED_JPG, "Persons/PPPPNNN.jpg").parent
    stills = [_still(root, match, match[1]) for match in _pictures(root, r"(\d{4})\d{3}\.jpg", 476)]
    return Dataset("ilids", _complete(stills, "", 119), DRAWN)


def load_ethz(folder: Path) -> Dataset:
    """83, 35 and 28 people from one moving camera, as `seq1/p001/*.png`. Each sequence numbers its own."""
    root = _require(folder, "seq1/p[0-9]*/*.png", "seq1/p001/*.png").parents[2]
    found = _pictures(root, r"(seq[123]/p\d+)/\w.*\.png")
    stills = [_still(root, match, match[1].replace("/", "_")) for match in found]
    return Dataset("ethz", _complete(stills, "", 146), DRAWN, max_train=6, max_probes=1)


def load_market1501(folder: Path) -> Dataset:
    """1,501 people in 6 cameras, as `bounding_box_train/0002_c1s1_000451_03.jpg`, with stated queries."""
    root = _require(
        folder, "bounding_box_train/*_c1s*.jpg", "bounding_box_train/0002_c1s1_000451_03.jpg"
    ).parents[1]
    found: dict[str, Frames] = {}
    for part, count in (("bounding_box_train", 12_936), ("query", 3368), ("bounding_box_test", 19_732)):
        names = _pictures(root, part + r"/(-1|\d{4})_c\ds\d_.*\.jpg", count)
        found[part] = ImageFiles(tuple(root / name[0] for name in names))
    settings = Settings(root, layout="names")
    return make_table("market1501", read_names(root, found, settings) or Reading([], ""), settings)


def _find(folder: Path, pattern: str) -> Path | None:
    """The least deeply nested match: archives and their users add folders of their own."""
    matches = (path for depth in range(MAX_NESTING + 1) for path in folder.glob("*/" * depth + pattern))
    return next(matches, None)


def _require(folder: Path, pattern: str, example: str) -> Path:
    if found := _find(folder, pattern):
        return found
    raise NoPictures(f"it has no frames named like {example}")


def _official_splits(filename: str, *folders: Path) -> Path | None:
    return next(
        filter(None, (_find(folder, filename) for folder in [*folders, data_root() / "splits"])), None
    )


def _tracklet(person: str, camera: str, paths: Iterable[Path]) -> Tracklet:
    return Tracklet(f"{camera}/{person}", person, camera, ImageFiles(tuple(paths)))


def _pictures(root: Path, name: str, count: int | None = None) -> list[re.Match[str]]:
    """The files whose path from `root` fits the regex `name`, in order. There must be `count` of them."""
    names = sorted(name.replace(os.sep, "/") for name in glob("*/" * name.count("/") + "*", root_dir=root))  # noqa: PTH207 (3x as fast)
    found = [match for text in names if (match := re.fullmatch(name, text))]
    if count not in (None, len(found)):
        raise ReidError(f"it has {len(found)} pictures where the benchmark has {count}")
    return found


def _still(root: Path, name: re.Match[str], person: str, camera: str = ANY) -> Tracklet:
    return Tracklet(name[0], person, camera, ImageFiles((root / name[0],)))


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
