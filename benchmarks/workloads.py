"""The cases of `scale.py`. Each makes seeded inputs for a number of people, and returns the work to time.

Files go in the current folder, and later cases reuse them. The cache starts empty.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cases.baselines import people as toy_people
from PIL import Image

from reidlib.data.simulator import simulate, simulated_tracklet
from reidlib.errors import ReidError
from reidlib.evaluation.tuning import Tuned
from reidlib.features import DESCRIPTORS, STFV3D, Footage
from reidlib.methods import METHODS, PHDL, Matcher

SEED, WIDTH = 20_270, 2960  # no default was chosen on this seed
ROWS = {"cycles": 5, "sample": 8, "frames": 20}  # of a video, by what the method asks for
LENGTH, SHORT = 71, 2  # frames: the mean of iLIDS-VID, and those of a tracklet on disk
NOTEBOOKS = Path(__file__).resolve().parents[1] / "notebooks"


class Work(NamedTuple):
    """What to time, and how many times larger the whole job is."""

    run: Callable[[], object]
    factor: float = 1


Case = Callable[[int], Work]


def empty_cache() -> None:
    os.environ["REIDLIB_CACHE"] = tempfile.mkdtemp(dir=Path.cwd())


def videos(count: int, length: int = LENGTH, seed: int = SEED) -> list[Footage]:
    empty_cache()
    return [Footage(simulated_tracklet(seed, person + 1, 2, length)) for person in range(count)]


def descriptor(name: str, people: int) -> Work:
    """Every frame of two videos a person, from one video."""
    describe, (warm,), (video,) = DESCRIPTORS[name](), videos(1, 1), videos(1)
    warm.describe(describe, warm.spans("whole"))
    return Work(lambda: video.describe(describe, video.spans("whole")), 2 * people)


def cycles(people: int) -> Work:
    """Optical flow and walking cycles of two videos a person, from four videos."""
    warm, *footage = videos(5)
    warm.cycles()
    return Work(lambda: [video.cycles() for video in footage], 2 * people / len(footage))


def stfv3d(people: int) -> Work:
    """One split's model, and the rows of two videos a person, from four videos. It includes `cycles`."""
    warm, *footage = videos(5)
    STFV3D.fit([warm]).encode(warm)
    return Work(lambda: [*map(STFV3D.fit(footage[:2]).encode, footage)], 2 * people / len(footage))


def method(model: Matcher | Tuned, people: int) -> Work:
    """One split: a fit on half of the people, and the distances among the others."""
    rows = ROWS[model.video_rows]
    train, test, warm = (toy_people(n, rows, WIDTH, SEED + i) for i, n in enumerate([people // 2] * 2 + [4]))
    model.fit(*warm).distances(*warm)  # loads the compiled code
    return Work(lambda: model.fit(*train).distances(*test))


def reidlib(line: str) -> None:
    done = subprocess.run([sys.executable, "-m", "reidlib", *line.split()], capture_output=True, text=True)
    if done.returncode:
        raise ReidError(done.stderr.strip() or f"exit status {done.returncode}")


def features(people: int) -> str:
    """A file of ready-made features: an image and a video of 5 rows for each person."""
    if not (path := Path(f"features{people}.npz")).exists():
        sides = toy_people(people, ROWS["cycles"], WIDTH, SEED)
        ids, cameras = np.concatenate([s.people for s in sides]), np.repeat([1, 2], [people, 5 * people])
        np.savez(path, features=np.vstack([s.features for s in sides]), ids=ids, cameras=cameras, tracks=ids)
    return str(path)


def pictures(people: int, length: int = SHORT) -> str:
    """A tree of JPEG files, camera/person/frame."""
    if not (root := Path(f"pictures{people}x{length}")).exists():
        for tracklet in simulate(people, n_frames=(length, length), seed=SEED).tracklets:
            (folder := root / tracklet.camera / tracklet.person).mkdir(parents=True)
            for i, frame in enumerate(tracklet.stream((128, 64))):
                Image.fromarray(frame).save(folder / f"{i}.jpg", quality=90)
    return str(root)


def command(line: Callable[[int], str], people: int) -> Work:
    empty_cache()
    return Work(partial(reidlib, line(people)))


def search(people: int) -> str:
    """Untrained, in a gallery of half of the people."""
    os.environ["REIDLIB_CACHE"] = str(Path.cwd() / f"search{people}")  # `search_again` shares it
    return "search {0}/1/001/0.jpg --gallery {0}/2".format(pictures(people // 2))


def search_again(people: int) -> str:
    reidlib(search(people))
    return search(people)


def notebook(name: str, people: int) -> str:
    return f"run {name} -p dataset={pictures(people, 32)} -p splits=2 --out {name}-{people}"


COMMANDS: dict[str, Callable[[int], str]] = {
    "help": lambda n: "--help",
    "data-list": lambda n: "data list",
    "data-check": lambda n: f"data check {pictures(n // 2)}",
    "evaluate": lambda n: f"evaluate --dataset {features(n)} --method euclidean",
    "fit": lambda n: f"fit --dataset {pictures(n // 2)} --method xqda --features whos --model {n}.model",
    "search": search,
    "search-again": search_again,
}
LEARNERS = {name: make() for name, make in METHODS.items()} | {"tuned-phdl": Tuned(PHDL())}
GROUPS: dict[str, dict[str, Case]] = {
    "descriptors": {name: partial(descriptor, name) for name in DESCRIPTORS}
    | {"cycles": cycles, "stfv3d": stfv3d},
    "methods": {name: partial(method, model) for name, model in LEARNERS.items()},
    "commands": {name: partial(command, line) for name, line in COMMANDS.items()},
    "notebooks": {
        path.stem: partial(command, partial(notebook, path.stem))
        for path in sorted(NOTEBOOKS.glob("*.ipynb"))
    },
}
