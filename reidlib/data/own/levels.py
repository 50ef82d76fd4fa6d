"""Labels from the levels of a folder, such as camera/person/track."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from reidlib.data.clips import Clip
from reidlib.data.folders import files_of
from reidlib.data.frames import Frames, ImageFiles
from reidlib.data.labels import counted
from reidlib.data.own.entries import Entry, Reading, role_of
from reidlib.data.own.settings import Settings
from reidlib.errors import ReidError

CAMERA_NAME = re.compile(r"(cam(era)?|view)[ _-]*(\d+|[a-z])|c\d+", re.IGNORECASE)
FIELD_BREAK = re.compile(r"[ _-]+")
FEWEST_PEOPLE = 4  # that a split needs; so fewer folders than this are hardly people
Place = tuple[str, ...]  # the folders above a tracklet; a clip's name is one more


def look_like_cameras(names: Iterable[str]) -> bool:
    """Whether all are names such as cam1, camera_a or c3."""
    return all(map(CAMERA_NAME.fullmatch, names))


def read_levels(root: Path, found: dict[str, Frames], settings: Settings) -> Reading:
    """Without a level for the person, a file's name gives it.

    Without a camera or a track, pictures are stills.
    """
    places = [(_place(name, frames), frames) for name, frames in found.items()]
    layout = (
        settings.layout.split("/") if settings.layout else _layout([place for place, _ in places], settings)
    )
    by_stem, required = "person" not in layout, len(layout) - (layout[-1] == "track")
    entries: list[Entry] = []
    misplaced: list[Path] = []
    for place, frames in places:
        labels = dict(zip(layout, place, strict=False))
        if not required <= len(place) <= required + (not by_stem) or (by_stem and isinstance(frames, Clip)):
            misplaced += files_of(frames)
        elif "role" in labels and not role_of(labels["role"]):
            raise ReidError(
                f"the folder {labels['role']} stands among roles; call it train, query, "
                "gallery or test, or move it away"
            )
        else:
            track = labels.get("track", "".join(place[len(layout) :]))
            entry = Entry(
                labels.get("camera", ""),
                labels.get("person", ""),
                track,
                frames,
                role_of(labels.get("role", "")),
            )
            if isinstance(frames, ImageFiles) and (
                by_stem or not (entry.camera or track or settings.stills is False)
            ):
                stills = ((path, ImageFiles((path,))) for path in frames.paths)
                entries += [
                    entry._replace(person=entry.person or p.stem, track=p.name, frames=f) for p, f in stills
                ]
            else:
                entries.append(entry)
    how = f"folders, as {'/'.join(layout)}/{'person.jpg' if by_stem else 'pictures'}"
    if field := _person_field(entries, by_stem, settings):
        entries = [e._replace(person=_field(e.person, field), track=e.track or e.person) for e in entries]
        how += f"; the person is part {field} of the name"
    names = [path.relative_to(root).as_posix() for path in misplaced]
    return Reading(entries, how, counted(f"left out, files that are not under {'/'.join(layout)}", names))


def _place(name: str, frames: Frames) -> Place:
    *folders, last = name.split("/")
    if isinstance(frames, Clip):
        return *folders, Path(last).stem
    return (*folders, last) if files_of(frames)[0].name != name else ()


def _are_roles(names: set[str]) -> bool:
    """One camera among several may be called test, but two such names are no accident."""
    return sum(bool(role_of(name)) for name in names) >= min(2, len(names))


def _layout(places: list[Place], settings: Settings) -> list[str]:
    """What each level is.

    Roles and names such as cam1 speak for themselves, and cameras are fewer than people.
    """
    depth = Counter(map(len, filter(None, places))).most_common(1)[0][0] if any(places) else 0
    depth += depth == 1 and any(len(place) > 1 for place in places)
    levels = [{place[i] for place in places if len(place) >= depth} for i in range(depth)]
    layout = ["role" if _are_roles(names) else "" for names in levels]
    for i in range(depth - 1):  # a folder that only wraps the data
        if len(levels[i]) == 1 and not any(set(layout[:i]) - {"*"}):
            inner = levels[i + 1]
            if layout[i + 1] or (
                look_like_cameras(inner) and len(inner) < len(levels[min(i + 2, depth - 1)])
            ):
                layout[i] = "*"
    free = [i for i, kind in enumerate(layout) if not kind]

    def filled(*kinds: str) -> list[str]:
        named = dict(zip(free, kinds, strict=False))
        return [level for i, kind in enumerate(layout) if (level := named.get(i, kind))]

    def unsure(*options: tuple[str, ...]) -> ReidError:
        example = "/".join(next(place for place in places if len(place) >= depth))
        readings = (
            (f"that is {(text := '/'.join(filled(*kinds)))}", f'layout = "{text}"') for kinds in options
        )
        return settings.unsure(
            f"cannot tell the people and cameras from folders such as {example}", *readings
        )

    if not free:
        if "role" in layout:
            return layout
        raise ReidError(
            "cannot tell the people and cameras; arrange it as camera/person/frames, "
            "or give a CSV manifest with the columns path, person and camera"
        )
    first = levels[free[0]]
    if len(free) == 1:
        if look_like_cameras(first) or 1 < len(first) < FEWEST_PEOPLE:
            return filled("camera")
        if "role" in layout:
            return filled("person")
        raise unsure(("person",), ("camera",))
    second = levels[free[1]]
    if look_like_cameras(first):
        return filled("camera", "person")
    if look_like_cameras(second) and len(first) > 1:
        return filled("person", "camera")
    pairs = {(place[free[0]], place[free[1]]) for place in places if len(place) >= depth}
    if len(first) >= FEWEST_PEOPLE and (len(first) > len(second) or len(pairs) == len(second)):
        raise unsure(("camera", "person"), ("person", "camera"), ("person", "track"))
    if len(first) == 1 and len(free) > 2:
        raise unsure(("camera", "person", "track"), ("*", "camera", "person"))
    return filled("camera", "person")


def _field(name: str, number: int) -> str:
    fields = FIELD_BREAK.split(name)
    return fields[number - 1] if number <= len(fields) else name


def _person_field(entries: list[Entry], by_stem: bool, settings: Settings) -> int:
    """Which part of names such as 000_45 is the person, counting from 1. With 0, the whole name is."""
    if settings.person_field is not None:
        return settings.person_field

    def matched(names: list[str]) -> tuple[int, int]:
        """How many people are seen from two places, and how many tracklets they have."""
        places = defaultdict(list)
        for name, entry in zip(names, entries, strict=True):
            places[name].append((entry.camera, entry.role))
        found = [own for own in places.values() if len(set(own)) > 1]
        return len(found), sum(map(len, found))

    whole = [entry.person for entry in entries]
    people, tracklets = matched(whole)
    better = {}
    for number in range(1, 1 + min((len(FIELD_BREAK.split(name)) for name in whole), default=0)):
        names = [_field(name, number) for name in whole]
        count, covered = matched(names)
        numbered = all(re.search(r"[0-9]", name) for name in names)
        if numbered and count >= FEWEST_PEOPLE and (covered > tracklets or (by_stem and count < people)):
            better[number] = len(
                {(name, e.camera, e.role) for name, e in zip(names, entries, strict=True)}
            ) == len(names)
    if not better:
        return 0
    if len(sure := [number for number, once in better.items() if once]) == 1 and tracklets < 0.6 * len(
        entries
    ):
        return sure[0]
    raise settings.unsure(
        f"cannot tell the person in names such as {whole[0]}",
        *((f"it is {_field(whole[0], number)}", f"person_field = {number}") for number in better),
        ("it is the whole name", "person_field = 0"),
    )
