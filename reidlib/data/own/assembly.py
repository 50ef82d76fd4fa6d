"""From any reader's entries to the table. Junk, distractors and roles are settled here, for all formats."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from unicodedata import normalize

from reidlib.data.dataset import ALL, ANY, GALLERY, QUERY, TRAIN, Dataset, Tracklet
from reidlib.data.frames import FeatureRows, ImageFiles
from reidlib.data.labels import clean, natural_key, padded, person_key
from reidlib.data.own.entries import TEST, Entry, Reading
from reidlib.data.own.settings import Settings
from reidlib.errors import ReidError

JUNK, ZERO = re.compile(r"0*-0*1(\.0+)?"), re.compile(r"0+(\.0+)?")
MISSING = re.compile(r"nan|n/?a|none|null|unknown|#.*|\?", re.IGNORECASE)
RESTARTED = "train "  # starts the id of a training person where the test people are numbered afresh
OUTSIZED = 3  # id 0 is hardly one person if it has this many times the pictures of any other


def make_table(name: str, reading: Reading, settings: Settings) -> Dataset:
    """The data set that a reader's entries make. Its order depends on the labels alone."""
    entries = [Entry(clean(e.camera), clean(e.person), clean(e.track), *e[3:]) for e in reading.entries]
    junk = sum(_size(e) for e in entries if JUNK.fullmatch(e.person))
    entries = [e for e in entries if not JUNK.fullmatch(e.person)]
    if not entries:
        raise ReidError("it lists no person; add some")
    if settings.stills:
        entries = [still for entry in entries for still in _stills(entry)]
    notes = reading.notes + (f"left out, junk (id -1): {junk}",) * bool(junk)
    distractors, doubt = _distractors(entries, settings, reading.zero_is_distractor, bool(junk))
    entries = _with_roles(entries, distractors, settings)
    lines = [f"labels: {reading.how}", *(f"id {person} marks distractors" for person in sorted(distractors))]
    if restarted := _restarted(entries, settings):
        entries = [e._replace(person=RESTARTED + e.person) if e.role == TRAIN else e for e in entries]
        lines.append(f"ids restart: {restarted} is one person in training, and another in testing")
    faults = (*reading.faults, *_slips(entries))
    if len(cameras := {e.camera for e in entries}) == 1:
        entries = [e._replace(camera="") for e in entries]
        lines.append("cameras are unknown" + ": all have one label" * any(cameras))
    tracklets = _named(entries)
    usual = ALL if any(t.role == QUERY for t in tracklets) else Dataset(name, tracklets, ALL).usual_pair()
    return Dataset(name, tracklets, usual, reading=tuple(lines), notes=notes + doubt, faults=faults)


def _size(entry: Entry) -> int:
    """The number of pictures. A clip counts as one, since counting its frames would decode it."""
    return len(entry.frames) if isinstance(entry.frames, ImageFiles | FeatureRows) else 1


def _stills(entry: Entry) -> list[Entry]:
    if isinstance(frames := entry.frames, ImageFiles):
        tracks = (f"{entry.track}/{i}".removeprefix("/") for i in range(len(frames)))
        return [
            entry._replace(track=t, frames=ImageFiles((p,)))
            for t, p in zip(tracks, frames.paths, strict=True)
        ]
    if isinstance(frames, FeatureRows) and len(frames) == 1:
        return [entry]
    raise ReidError(f"{entry.camera}/{entry.person} is a clip or a track of features; remove `stills = true`")


def _distractors(
    entries: list[Entry], settings: Settings, by_convention: bool, has_junk: bool
) -> tuple[set[str], tuple[str, ...]]:
    """The ids that stand for many strangers, and a note if id 0 might but is taken as one person."""
    if settings.distractors is not None:
        given = {padded(clean(str(person))) for person in settings.distractors}
        return {e.person for e in entries if padded(e.person) in given}, ()
    zeros = {e.person for e in entries if ZERO.fullmatch(e.person) and e.role != TRAIN}
    if any(e.role == QUERY for e in entries):
        return zeros - {e.person for e in entries if e.role == QUERY}, ()
    if not zeros or by_convention:
        return zeros, ()
    sizes: Counter[str] = Counter()
    for e in entries:
        sizes[e.person] += _size(e)
    own, most = sum(sizes.pop(zero) for zero in zeros), max(sizes.values(), default=0)
    if own <= OUTSIZED * most:
        note = (
            "id 0 is taken as one person; if it marks distractors, "
            f'write `distractors = ["0"]` in {settings.file.name}'
        )
        return set(), (note,) * (has_junk or own > 1.5 * most)
    if not has_junk:
        raise settings.unsure(
            f"id 0 has {own} pictures, and no other id has over {most}",
            ("it marks distractors, as in Market-1501", 'distractors = ["0"]'),
            ("it is one person", "distractors = []"),
        )
    return zeros, ()


def _with_roles(entries: list[Entry], distractors: set[str], settings: Settings) -> list[Entry]:
    """Without queries there is no gallery either, and without test people no training part."""
    stated = {e.role for e in entries if e.person not in distractors}
    kept = {TRAIN: TRAIN} if stated - {TRAIN} else {}
    if QUERY in stated:
        kept |= {QUERY: QUERY, GALLERY: GALLERY, TEST: GALLERY, "": GALLERY}
    entries = [
        e._replace(role=GALLERY if e.person in distractors and e.role != TRAIN else kept.get(e.role, ""))
        for e in entries
        if not (settings.distractors and e.person in distractors and e.role in (TRAIN, QUERY))
    ]
    return entries + [
        e._replace(role=GALLERY) for e in entries if settings.queries_in_gallery and e.role == QUERY
    ]


def _restarted(entries: list[Entry], settings: Settings) -> str:
    """An id that training and test people share only because each part counts from zero, or "" if none."""
    train, test = ({padded(e.person) for e in entries if (e.role == TRAIN) == part} for part in (True, False))
    if not (shared := sorted(train & test, key=person_key)):
        return ""
    from_zero = train == {f"{i:04}" for i in range(len(train))} and bool(test & {"0000", "0001"})
    if settings.ids_restart or (
        settings.ids_restart is None and from_zero and (len(shared) > 3 or shared == ["0000"])
    ):
        return shared[-1]
    raise ReidError(
        f"person {shared[0]!r} is in both the training and the test part ({len(shared)} ids are). "
        "If those are "
        f"the same people, keep each in one part; if each part numbers its own, write `ids_restart = true` "
        f"in {settings.file}"
    )


def _slips(entries: list[Entry]) -> Iterator[str]:
    """Labels that look like another label mistyped."""
    cameras, seen = Counter(e.camera for e in entries), defaultdict(set)
    for e in entries:
        seen[e.person].add(e.camera)
    for kind, labels in (("cameras", cameras), ("people", seen)):
        firsts: dict[str, str] = {}
        for label in sorted(labels):
            first = firsts.setdefault(re.sub(r"[ _-]|(?<![0-9])0+(?=[0-9])", "", _spaced(label)), label)
            seen_once = len(cameras) > 1 and any(len(seen.get(each, ())) == 1 for each in (first, label))
            if first != label and (kind == "cameras" or seen_once):
                yield (
                    f"the {kind} {first!r} and {label!r} differ only in case, spacing or zeros; "
                    "spell them alike, or further apart"
                )
    words = [person for person in seen if not re.fullmatch(r"[0-9.]+", person.removeprefix(RESTARTED))]
    if len(words) == 1 < len(seen) and MISSING.fullmatch(words[0].removeprefix(RESTARTED)):
        yield (
            f"the id {words[0]!r} among numbers looks like a missing value; fill it in, or write -1 for junk"
        )
    for stray in (camera for camera, count in cameras.items() if count == 1):
        usual = [
            c
            for c, count in cameras.items()
            if count > 3 and c[-1:] == stray[-1:] and c.casefold() != stray.casefold()
        ]
        for near in get_close_matches(stray, usual, 1, 0.8):
            yield (
                f"camera {stray!r} has one tracklet, and looks like {near!r} mistyped; correct it, "
                "or rename it"
            )


def _spaced(label: str) -> str:
    """In lower case, with a mark between two numbers, so that 1_12 stays apart from 11_2."""
    return re.sub(r"(?<=[0-9])[ _-]+(?=[0-9])", ".", normalize("NFKC", label).casefold())


def _named(entries: list[Entry]) -> tuple[Tracklet, ...]:
    made: dict[str, Tracklet] = {}
    for e in entries:
        camera = f"{ANY}_" if e.camera == ANY else e.camera or ANY
        name = "/".join(filter(None, (camera, e.person, e.role, e.track)))
        while name in made:
            name += "+"
        made[name] = Tracklet(name, e.person, camera, e.frames, e.role)
    return tuple(made[name] for name in sorted(made, key=natural_key))
