"""Who is trained on and who is tested: official splits, seeded halves, or a user's file."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache, partial
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from reidlib.data.dataset import ALL, DRAWN, GALLERY, QUERY, TRAIN, Cameras, Dataset, Split, Tracklet
from reidlib.data.folders import files_of
from reidlib.data.labels import clean, natural_key, padded
from reidlib.errors import ReidError, choose

MAX_SPLITS = 1000


def make_splits(
    dataset: Dataset, splits: int | str | Path = 10, *, seed: int = 0, cameras: Cameras | None = None
) -> tuple[list[Split], str]:
    """Divide the people who can be matched into those to train on and those to test.

    Parameters
    ----------
    dataset : Dataset
        The table. If it states its training part or its queries, they make one split, whatever the number.
    splits : int, str or Path
        A number takes that many official splits if the data set has them, and seeded halves if not. A path
        names an official `.mat` file, or JSON as torchreid writes it.
    seed : int
        Of the halves.
    cameras : tuple of str, optional
        The protocol. The default is the data set's own.

    Returns
    -------
    splits : list of Split
    source : str
        A phrase that says where they came from.

    Examples
    --------
    >>> from reidlib.data.simulator import simulate
    >>> make_splits(simulate(n_people=4), 1)
    ([Split(train=('001', '003'), test=('002', '004'))], 'seeded halves (seed 0)')
    """
    people = _people(dataset, cameras)
    if isinstance(splits, Path) or not str(splits).removeprefix("-").isdecimal():
        path = Path(str(splits)).expanduser()
        return read_splits(path, dataset, people), f"file ({path.name})"
    count = int(splits)
    if not 1 <= count <= MAX_SPLITS:
        raise ReidError(f"cannot make {count} splits; ask for 1 or more, and at most {MAX_SPLITS:,}")
    if any(tracklet.role in (TRAIN, QUERY) for tracklet in dataset.tracklets):
        return [_stated(dataset, cameras or dataset.cameras, people)], "stated by the data"
    if len(people) < 4:
        lack = (
            f"{dataset.name} has {len(people)} people {_where(cameras or dataset.cameras)}; "
            "a split needs at least 4"
        )
        raise ReidError("; ".join([lack, *dataset.reading, *dataset.notes]))
    if dataset.splits_file is None:
        return seeded_halves(people, count, seed), f"seeded halves (seed {seed})"
    official, name = read_splits(dataset.splits_file, dataset, people), dataset.splits_file.name
    if count > len(official):
        raise ReidError(f"{name} holds {len(official)} splits, not {count}; ask for fewer, or give a file")
    return official[:count], f"official ({name})"


def everyone(dataset: Dataset, cameras: Cameras | None = None) -> tuple[list[Split], str]:
    """One split that tests no one, and trains on the training part or, if there is none, on all people."""
    people = _people(dataset, cameras)
    if stated := _trainers(dataset, cameras or dataset.cameras, people):
        return [Split(stated, ())], "the training part"
    if len(people) < 2:
        raise ReidError(f"training needs at least 2 people seen on both sides, and there are {len(people)}")
    return [Split(tuple(people), ())], "everyone trains"


def _people(dataset: Dataset, cameras: Cameras | None) -> list[str]:
    if (cameras or dataset.cameras) == DRAWN and not dataset.stills:
        raise ReidError(
            f"{dataset.name} has videos, which cannot be drawn at random; name two cameras, or all"
        )
    return dataset.people(cameras)


def _where(cameras: Cameras) -> str:
    return {ALL: "with a match", DRAWN: "with two pictures"}.get(cameras, "in both cameras")


def _trainers(dataset: Dataset, cameras: Cameras, people: list[str]) -> tuple[str, ...]:
    """With all cameras pooled, someone whom one camera saw can still be learned from."""
    stated = {tracklet.person for tracklet in dataset.tracklets if tracklet.role == TRAIN}
    return tuple(sorted(stated if cameras == ALL else stated.intersection(people)))


def _stated(dataset: Dataset, cameras: Cameras, people: list[str]) -> Split:
    train = _trainers(dataset, cameras, people)
    if not (test := tuple(sorted(set(people) - set(train)))):
        cure = "check the ids and cameras" if cameras == ALL else "choose other cameras, or all"
        raise ReidError(f"no test person of {dataset.name} has a true match in another camera; {cure}")
    queries, gallery = (
        frozenset(t.name for t in dataset.tracklets if t.role == role) for role in (QUERY, GALLERY)
    )
    return Split(train, test, queries, gallery if queries else frozenset())


def seeded_halves(people: list[str], count: int, seed: int) -> list[Split]:
    """Random halves, the smaller one for training. A larger `count` only adds splits at the end."""
    if seed < 0:
        raise ReidError(f"the seed is {seed}; give 0 or more")
    rng, half = np.random.default_rng(seed), len(people) // 2
    orders = ([people[i] for i in rng.permutation(len(people))] for _ in range(count))
    return [_split(order[:half], order[half:], people) for order in orders]


def read_splits(path: Path, dataset: Dataset, people: list[str]) -> list[Split]:
    """Read a `.mat` or `.json` file of splits, and check it against the sorted `people`."""
    if not path.is_file():
        raise ReidError(f"there is no splits file {path}; give a whole number, or a .mat or .json file")
    readers: dict[str, Callable[..., list[Split]]] = {
        ".mat": _read_mat,
        ".json": partial(_read_json, dataset),
    }
    reader = choose("kind of splits file", path.suffix.lower(), readers)
    try:
        if not (splits := reader(path, people)):
            raise ReidError("it holds no splits; add one")
        if len(splits) > MAX_SPLITS:
            raise ReidError(f"it holds {len(splits):,} splits; keep at most {MAX_SPLITS:,}")
        return splits
    except ReidError as error:
        raise ReidError(f"{path}: {error}") from error


def _read_mat(path: Path, people: list[str]) -> list[Split]:
    """Each row of `ls_set` holds 1-based positions, the test half first (Wang et al., 2014)."""
    people = sorted(people, key=natural_key)  # a file of features has 2 and 10 for person002 and person010
    try:
        rows = np.asarray(loadmat(path)["ls_set"], dtype=float)
    except Exception as error:  # SciPy raises many kinds on a damaged file
        raise ReidError("cannot read a matrix `ls_set` from it; use the benchmark's own file") from error
    n = len(people)
    if rows.shape[1:] != (n,):
        raise ReidError(f"it splits {rows.shape[-1]} people, not {n}; use the file made for this data set")
    if (np.sort(rows) != np.arange(1, n + 1)).any():
        raise ReidError(f"a row of `ls_set` repeats or skips a position; list each of 1 to {n} once")
    orders, half = ([people[int(i) - 1] for i in row] for row in rows), (n + 1) // 2
    return [_split(order[half:], order[:half], people) for order in orders]


def _read_json(dataset: Dataset, path: Path, people: list[str]) -> list[Split]:
    cure = 'write it as [{"train": [ids], "test": [ids]}, ...]'
    try:
        entries = json.loads(path.read_bytes())
        if entries and all("query" in entry for entry in entries):
            return _from_paths(
                dataset, [[entry[role] for role in (TRAIN, QUERY, GALLERY)] for entry in entries]
            )
        halves = [(entry["train"], entry["test"]) for entry in entries]
    except ReidError:
        raise
    except UnicodeDecodeError as error:
        raise ReidError("it is not UTF-8 text; save it as UTF-8") from error
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ReidError(f"cannot read splits from it ({type(error).__name__}: {error}); {cure}") from error
    if not all(isinstance(half, list) for pair in halves for half in pair):
        raise ReidError(f"a half is not a list; {cure}")
    if others := [person for train, test in halves for person in train + test if not isinstance(person, str)]:
        raise ReidError(
            f'the id {json.dumps(others[0])} is not text; quote each id, as in "{people[0] if people else 1}"'
        )
    spelt = {padded(person): person for person in people} | {person: person for person in people}  # 0001 is 1
    ids = (
        [[spelt.get(p, spelt.get(padded(p), p)) for p in map(clean, half)] for half in pair]
        for pair in halves
    )
    return [_split(train, test, people) for train, test in ids]


def _from_paths(dataset: Dataset, entries: list[list[list[Any]]]) -> list[Split]:
    """torchreid lists stills as [path, id, camera], and renumbers the ids.

    So only the paths say who is who.
    """
    by_name = defaultdict(list)
    for tracklet in dataset.tracklets:
        for file in files_of(tracklet.frames):
            by_name[file.name].append((file.parts[::-1], tracklet))

    @cache
    def find(written: str) -> Tracklet:
        """The tracklet whose file shares the longest ending with a path from another machine."""
        parts = tuple(written.replace("\\", "/").split("/")[::-1])
        found = [(sum(takewhile(bool, map(eq, parts, own))), tracklet) for own, tracklet in by_name[parts[0]]]
        best = [tracklet for length, tracklet in found if length == max(n for n, _ in found)]
        if len(best) != 1:
            raise ReidError(
                f"{len(best)} pictures of {dataset.name} fit {written}; use the file made for this data set"
            )
        return best[0]

    splits = []
    for entry in entries:
        train, queries, gallery = ([find(row[0]) for row in part] for part in entry)
        people = (tuple(sorted({t.person for t in part})) for part in (train, queries))
        splits.append(
            Split(
                next(people), next(people), *(frozenset(t.name for t in part) for part in (queries, gallery))
            )
        )
        if shared := {t.person for t in gallery}.intersection(splits[-1].train):
            raise ReidError(f"person {min(shared)!r} is in both halves of a split; keep each person in one")
    return splits


def _split(train: list[str], test: list[str], people: list[str]) -> Split:
    known = set(people)
    for half in (train, test):
        if unknown := [person for person in half if person not in known]:
            raise ReidError(f"no person {unknown[0]!r} is in both cameras; use ids such as {people[:1]}")
        if repeated := [person for person, times in Counter(half).items() if times > 1]:
            raise ReidError(f"person {repeated[0]!r} is twice in one half of a split; list each once")
        if len(half) < 2:
            raise ReidError("a half of a split has fewer than 2 people; add some")
    return Split(tuple(sorted(train)), tuple(sorted(test)))
