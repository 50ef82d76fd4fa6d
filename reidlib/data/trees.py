"""Labels from a folder: by its levels, or by file names in the style of Market-1501 or MARS."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from reidlib.data.clips import Clip
from reidlib.data.dataset import DRAWN, Dataset, Frames, ImageFiles, Split, Tracklet
from reidlib.data.folders import dead_links, find_tracklets
from reidlib.data.labels import Entry, counted, make_tracklets
from reidlib.errors import ReidError

MARKET = re.compile(r"(-1|\d+)_c(\d+)(?:s\d+)?_.*", re.IGNORECASE)  # 0002_c1s1_000451_03.jpg
MARS = re.compile(r"(0*-1|\d+)C(\d+)(T\d+)F\d+\..*", re.IGNORECASE)  # 0001C1T0001F001.jpg
PARTS = dict.fromkeys(("train", "bounding_box_train", "bbox_train"), "train")
PARTS |= dict.fromkeys(("test", "gallery", "bounding_box_test", "bbox_test"), "test")
PARTS |= {"query": "query", "gt_bbox": "unused"}
SKIPPED = "left out, files and folders that hold no picture or clip, hold reidlib's results, or are hidden"


def read_tree(root: Path) -> Dataset:
    """Go by the file names if most are in a benchmark's style, and by the folders if not."""
    found, skipped = find_tracklets(root, strict=False)
    notes = counted(SKIPPED, [name for name in skipped if name != "reidlib.toml"])
    paths = [path for frames in found.values() for path in _paths(frames)]
    for style in (MARKET, MARS):
        if 2 * sum(bool(style.fullmatch(path.name)) for path in paths) > len(paths):
            dataset = _by_names(root, paths, style, notes)
            break
    else:
        dataset = _by_folders(root, found, notes)
    return replace(dataset, faults=(*dead_links(root, skipped), *dataset.faults))


def _paths(frames: Frames) -> tuple[Path, ...]:
    return (frames.path,) if isinstance(frames, Clip) else getattr(frames, "paths", ())


def _by_folders(root: Path, found: dict[str, Frames], notes: tuple[str, ...]) -> Dataset:
    entries: list[Entry] = []
    misplaced: list[Path] = []
    for name, frames in found.items():
        match name.split("/"):
            case [camera, clip] if isinstance(frames, Clip):
                entries.append((camera, Path(clip).stem, "", frames))
            case [camera, person, *track] if len(track) < 2:
                entries.append((camera, person, "".join(track), frames))
            case _:
                misplaced += _paths(frames)
    if not entries:
        entries, misplaced = _one_picture_each(root, misplaced)
    names = [path.relative_to(root).as_posix() for path in misplaced]
    notes += counted("left out, files that are not under camera/person or camera/person/track", names)
    return Dataset("", make_tracklets(entries), DRAWN, notes=notes)


def _one_picture_each(root: Path, paths: list[Path]) -> tuple[list[Entry], list[Path]]:
    """Read `camera/person.jpg`. Four folders or more could as well be people, so they are refused."""
    stills = [path for path in paths if path.parent.parent == root]
    if len({path.parent for path in stills}) not in (2, 3):
        raise ReidError(
            f"cannot tell the people and cameras in {root}; arrange it as camera/person/frames, "
            "or give a CSV manifest with the columns path, person and camera"
        )
    entries: list[Entry] = [(path.parent.name, path.stem, "", ImageFiles((path,))) for path in stills]
    return entries, [path for path in paths if path.parent.parent != root]


def _by_names(root: Path, paths: list[Path], style: re.Pattern[str], notes: tuple[str, ...]) -> Dataset:
    groups, left = defaultdict(list), defaultdict(list)
    firsts: dict[tuple[str, str], Path] = {}
    for path in paths:
        name, match = path.relative_to(root), style.fullmatch(path.name)
        part = next((PARTS[folder.lower()] for folder in name.parts[:-1] if folder.lower() in PARTS), "")
        if not match:
            left["files with other names"].append(name.as_posix())
        elif match[1].endswith("-1"):
            left["junk pictures (id -1)"].append(name.as_posix())
        elif part == "unused":
            left["pictures in gt_bbox"].append(name.as_posix())
        elif (first := firsts.setdefault((part, path.name), name)) != name:
            raise ReidError(
                f"{root} holds both {first} and {name}, and such names give the person and the camera; "
                "give a folder that has each name once, or a CSV manifest"
            )
        else:
            groups[part, str(int(match[2])), match[1], match[3] if style is MARS else path.name].append(path)
    people = {part: {key[2] for key in groups if key[0] == part and int(key[2])} for part in PARTS.values()}
    split = Split(tuple(sorted(people["train"])), tuple(sorted(people["test"] | people["query"])))
    tracklets: list[Tracklet] = []
    for (part, camera, person, track), own in groups.items():
        distractor, queried = not int(person), part == "test" and people["query"]
        side = "gallery" if distractor or queried else "probe" if part == "query" else ""
        (tracklet,) = make_tracklets([(camera, person, f"{part}/{track}", ImageFiles(tuple(own)))])
        tracklets.append(replace(tracklet, side=side))
    notes += tuple(line for what, names in left.items() for line in counted(f"left out, {what}", names))
    fixed = split if split.train and split.test else None
    return Dataset("", tuple(tracklets), DRAWN, distractors=True, single_shot=False, split=fixed, notes=notes)
