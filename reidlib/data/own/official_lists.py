"""The lists that say which test pictures are queries: MARS's `info` folder, and MSMT17's `list_*.txt`."""

from pathlib import Path, PurePosixPath

from reidlib.data.dataset import GALLERY, QUERY, TRAIN
from reidlib.data.folders import files_of
from reidlib.data.frames import ImageFiles
from reidlib.data.labels import counted
from reidlib.data.own.array_files import open_arrays
from reidlib.data.own.entries import TEST, Reading
from reidlib.errors import ReidError


def with_official_lists(root: Path, reading: Reading) -> Reading:
    """The reading with the lists' roles, if lists lie in a folder between `root` and the test pictures."""
    if example := next((entry for entry in reading.entries if entry.role == TEST), None):
        for folder in (f for f in files_of(example.frames)[0].parents if f.is_relative_to(root)):
            for place in (folder / "info", folder / "MARS-evaluation/info", folder):
                if (place / "query_IDX.mat").is_file():
                    return _mars(place, reading)
            if (folder / "list_query.txt").is_file():
                return _msmt17(folder, reading)
    return reading


def _lines(path: Path) -> list[str]:
    """The file name that starts each line."""
    try:
        lines = path.read_text(encoding="utf-8-sig").replace("\\", "/").splitlines()
    except (OSError, ValueError) as error:
        raise ReidError(f"cannot read {path.name} ({error}); restore the benchmark's own file") from error
    return [PurePosixPath(line.split()[0]).name for line in lines if line.strip()]


def _msmt17(folder: Path, reading: Reading) -> Reading:
    roles = {name: role for role in (GALLERY, QUERY) for name in _lines(folder / f"list_{role}.txt")}
    tested = {entry.track: entry for entry in reading.entries if entry.role != TRAIN}
    if absent := [name for name in roles if name not in tested]:
        raise ReidError(f"{len(absent)} listed pictures are missing, such as {absent[0]}; get a whole copy")
    entries = [entry for entry in reading.entries if entry.role == TRAIN]
    entries += [tested[name]._replace(role=role) for name, role in roles.items()]
    notes = counted(
        "left out, test pictures that are in no list", [name for name in tested if name not in roles]
    )
    return Reading(entries, reading.how + " and list_query.txt", reading.notes + notes)


def _mars(info: Path, reading: Reading) -> Reading:
    """A row of tracks_test_info holds its first and last frame, counted from 1, its person and its camera."""
    frames = {path.name: (path, e) for e in reading.entries if e.role != TRAIN for path in files_of(e.frames)}
    names = _lines(info / "test_name.txt") if (info / "test_name.txt").is_file() else sorted(frames)
    mismatch = ReidError(f"the lists in {info} do not describe the test pictures; get a whole copy of both")
    entries = [entry for entry in reading.entries if entry.role == TRAIN]
    try:
        (tracks,), (queries,) = (
            open_arrays(info / f"{n}.mat").values() for n in ("tracks_test_info", "query_IDX")
        )
        chosen = set(queries.ravel().tolist())
        for number, (first, last, person, camera) in enumerate(tracks.astype(int).tolist(), 1):
            if person != -1:
                paths, owners = zip(*(frames[names[i]] for i in range(first - 1, last)), strict=True)
                if {(int(e.person), int(e.camera)) for e in owners} != {(person, camera)}:
                    raise mismatch
                role = QUERY if number in chosen else GALLERY
                entries.append(owners[0]._replace(frames=ImageFiles(paths), role=role))
    except (OSError, LookupError, ValueError) as error:
        raise mismatch from error
    junk = [entry for entry in reading.entries if entry.role != TRAIN and "-" in entry.person]
    return Reading(entries + junk, reading.how + " and query_IDX.mat", reading.notes)
