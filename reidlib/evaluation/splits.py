"""Who is trained on and who is tested: official splits, seeded halves, or a user's file."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from reidlib.data.dataset import Dataset, Split
from reidlib.data.folders import natural_key
from reidlib.data.labels import clean
from reidlib.errors import ReidError, choose

MAX_SPLITS = 1000


def make_splits(
    dataset: Dataset, splits: int | str | Path = 10, *, seed: int = 0, cameras: tuple[str, str] | None = None
) -> tuple[list[Split], str]:
    """Split the people whom both cameras saw. Return the splits, and a phrase saying where they came from.

    A number (or its digits) takes that many official splits if the data set has them, and seeded halves if
    not. Train and test folders make one split, whatever the number.

    A path names an official `.mat` file, or JSON as torchreid writes it.
    """
    people = dataset.people(cameras)
    if len(people) < 4:
        lack = f"{dataset.name} has {len(people)} people in both cameras; a split needs at least 4"
        raise ReidError("; ".join([lack, *dataset.notes]))
    if isinstance(splits, Path) or not str(splits).removeprefix("-").isdecimal():
        path = Path(str(splits)).expanduser()
        return read_splits(path, people), f"file ({path.name})"
    count = int(splits)
    if not 1 <= count <= MAX_SPLITS:
        raise ReidError(f"cannot make {count} splits; ask for 1 or more, and at most {MAX_SPLITS:,}")
    if dataset.split:
        train, test = (sorted(set(half) & set(people)) for half in (dataset.split.train, dataset.split.test))
        if min(len(train), len(test)) < 2:
            raise ReidError("under 2 people of the train or test folder are in both cameras; choose others")
        return [_split(train, test, people)], "the train and test folders"
    if dataset.splits_file is None:
        return seeded_halves(people, count, seed), f"seeded halves (seed {seed})"
    official, name = read_splits(dataset.splits_file, people), dataset.splits_file.name
    if count > len(official):
        raise ReidError(f"{name} holds {len(official)} splits, not {count}; ask for fewer, or give a file")
    return official[:count], f"official ({name})"


def seeded_halves(people: list[str], count: int, seed: int) -> list[Split]:
    """Random halves, the smaller one for training. A larger `count` only adds splits at the end."""
    if seed < 0:
        raise ReidError(f"the seed is {seed}; give 0 or more")
    rng, half = np.random.default_rng(seed), len(people) // 2
    orders = ([people[i] for i in rng.permutation(len(people))] for _ in range(count))
    return [_split(order[:half], order[half:], people) for order in orders]


def read_splits(path: Path, people: list[str]) -> list[Split]:
    """Read a `.mat` or `.json` file of splits, and check it against the sorted `people`."""
    if not path.is_file():
        raise ReidError(f"there is no splits file {path}; give a whole number, or a .mat or .json file")
    reader = choose("kind of splits file", path.suffix.lower(), {".mat": _read_mat, ".json": _read_json})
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


def _read_json(path: Path, people: list[str]) -> list[Split]:
    cure = 'write it as [{"train": [ids], "test": [ids]}, ...]'
    try:
        halves = [(entry["train"], entry["test"]) for entry in json.loads(path.read_bytes())]
    except UnicodeDecodeError as error:
        raise ReidError("it is not UTF-8 text; save it as UTF-8") from error
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ReidError(f"cannot read splits from it ({type(error).__name__}: {error}); {cure}") from error
    if not all(isinstance(half, list) for pair in halves for half in pair):
        raise ReidError(f"a half is not a list; {cure}")
    if others := [person for train, test in halves for person in train + test if not isinstance(person, str)]:
        raise ReidError(f'the id {json.dumps(others[0])} is not text; quote each id, as in "{people[0]}"')
    return [_split([*map(clean, train)], [*map(clean, test)], people) for train, test in halves]


def _split(train: list[str], test: list[str], people: list[str]) -> Split:
    known = set(people)
    for half in (train, test):
        if unknown := [person for person in half if person not in known]:
            raise ReidError(f"no person {unknown[0]!r} is in both cameras; use ids such as {people[0]!r}")
        if repeated := [person for person, times in Counter(half).items() if times > 1]:
            raise ReidError(f"person {repeated[0]!r} is twice in one half of a split; list each once")
        if len(half) < 2:
            raise ReidError("a half of a split has fewer than 2 people; add some")
    return Split(tuple(sorted(train)), tuple(sorted(test)))
