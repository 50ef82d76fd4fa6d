"""Labels from file names in a benchmark's style, with roles from the folders and the benchmark's lists."""

import filecmp
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from reidlib.data.dataset import GALLERY, QUERY, TRAIN
from reidlib.data.folders import files_of
from reidlib.data.frames import Frames, ImageFiles
from reidlib.data.labels import counted
from reidlib.data.own.entries import TEST, Entry, Reading, role_of
from reidlib.data.own.levels import FEWEST_PEOPLE, look_like_cameras
from reidlib.data.own.official_lists import with_official_lists
from reidlib.data.own.settings import Settings
from reidlib.errors import ReidError


class Style(NamedTuple):
    """A pattern with the groups `person` and `camera`.

    A video has `track`; if that is empty, its folder is.
    """

    pattern: str
    zero_is_distractor: bool = False


STYLES = {  # the first that most names fit is taken
    "MARS": Style(
        r"(?P<person>0*-1|\d+)C(?P<camera>\d+)(?P<track>T\d+)F\d+\..*", True
    ),  # 0001C1T0001F001.jpg
    "DukeMTMC-VideoReID": Style(r"(?P<person>\d+)_?C(?P<camera>\d+)(?P<track>)_?F\d+_?X\d+\..*"),
    "Market-1501": Style(
        r"(?P<person>-0*1|\d+)_c(?P<camera>\d+)(?:s\d+)?_.*", True
    ),  # 0002_c1s1_000451_03.jpg
    "MSMT17": Style(
        r"(?P<person>\d+)_\d+_(?P<camera>\d+)_\d{4}[a-z]+_\d+.*"
    ),  # 0000_000_01_0303morning_0008_0.jpg
    "CUHK03": Style(r"(?P<person>[1-5]_\d{3})_(?P<camera>[12])_\d\d\.png"),  # 1_001_1_01.png, from torchreid
}
UNUSED = ("gt_bbox", "multi-query")  # Market-1501's other boxes round its test people


class Picture(NamedTuple):
    path: Path
    folders: tuple[str, ...]
    role: str
    name: re.Match[str]


def read_names(root: Path, found: dict[str, Frames], settings: Settings) -> Reading | None:
    """What the names say, or None if they are in no known style or the settings go by the folders."""
    if settings.layout not in (None, "names"):
        return None
    files = [(path, tuple(name.split("/"))) for name, frames in found.items() for path in files_of(frames)]
    for benchmark, style in STYLES.items():
        names = [*map(re.compile(style.pattern, re.IGNORECASE).fullmatch, (path.name for path, _ in files))]
        if 2 * sum(map(bool, names)) > len(names):
            reading = _read(root, files, names, settings)
            how = f"file names in the style of {benchmark}{reading.how}"
            return reading._replace(how=how, zero_is_distractor=style.zero_is_distractor)
    if settings.layout:
        raise ReidError(f"most file names are not in the style of {', '.join(STYLES)}; give a CSV manifest")
    return None


def _read(
    root: Path,
    files: list[tuple[Path, tuple[str, ...]]],
    names: list[re.Match[str] | None],
    settings: Settings,
) -> Reading:
    roles = {place: next(filter(None, map(role_of, reversed(place))), "") for place in {p for _, p in files}}
    in_parts = {TRAIN, QUERY} & set(roles.values()) and {TEST, GALLERY} & set(roles.values())
    pictures: dict[tuple[str, str], Picture] = {}
    left = defaultdict(list)
    for (path, place), name in zip(files, names, strict=True):
        shown = "/".join(place) + f"/{path.name}" * (place != (path.name,))
        if not name:
            left["files with other names"].append(shown)
        elif any(folder.lower() in UNUSED for folder in place):
            left[f"pictures in {' or '.join(UNUSED)}"].append(shown)
        elif in_parts and not roles[place] and name["person"].strip("0"):
            left["pictures outside the train, query and gallery folders"].append(shown)
        else:
            picture = Picture(path, place * (place != (path.name,)), roles[place], name)
            first = pictures.setdefault(
                (GALLERY if picture.role == TEST else picture.role, path.name), picture
            )
            if first is not picture:
                if not filecmp.cmp(first.path, path, shallow=False):
                    raise ReidError(
                        f"it holds both {first.path.relative_to(root)} and "
                        f"{path.relative_to(root)}, and such "
                        "names give the person and the camera; "
                        "give a folder that has each name once, or write "
                        f'the levels in {settings.file.name}, as in `layout = "camera/person"`'
                    )
                left["copies of a file in another folder"].append(shown)
    if not settings.layout:
        _require_agreement([*pictures.values()], settings)
    tracks = defaultdict(list)
    for path, _, role, name in pictures.values():
        track = (name["track"] or path.parent.name) if "track" in name.re.groupindex else path.name
        tracks[str(int(name["camera"])), name["person"], track, role].append(path)
    entries = [
        Entry(c, person, track, ImageFiles(tuple(own)), role)
        for (c, person, track, role), own in tracks.items()
    ]
    how = ", with roles from the folders" * bool(in_parts)
    notes = tuple(line for what, shown in left.items() for line in counted(f"left out, {what}", shown))
    return with_official_lists(root, Reading(entries, how, notes))


def _require_agreement(pictures: list[Picture], settings: Settings) -> None:
    """Refuse if there are enough folders to be people, and they are not the people that the names give."""
    places = {(tuple(f for f in p.folders if not role_of(f)), p.name["person"]) for p in pictures}
    folders = {place for place, _ in places if place and not look_like_cameras(place[-1:])}
    if len(folders) < FEWEST_PEOPLE or len(folders) <= len({p.name["camera"] for p in pictures}):
        return
    for level in range(1, 1 + max(map(len, folders))):
        pairs = {(place[-level], person) for place, person in places if len(place) >= level}
        if 1 < len(pairs) == len({folder for folder, _ in pairs}) == len({person for _, person in pairs}):
            return
    example = max(pictures, key=lambda picture: len(picture.folders))
    levels = ["role" if role_of(folder) else "" for folder in example.folders]
    kinds = iter(["person"] if levels.count("") == 1 else ["camera", "person", "track"])
    layout = "/".join(level or next(kinds, "*") for level in levels)
    raise settings.unsure(
        (
            "the file names and the folders disagree on who is in "
            f"{'/'.join(example.folders)}/{example.path.name}"
        ),
        (f"the name is right, and it is person {example.name['person']}", 'layout = "names"'),
        (f"the folders are right, and are {layout}", f'layout = "{layout}"'),
    )
