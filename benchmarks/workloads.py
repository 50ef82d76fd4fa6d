"""The cases of `scale.py`. Each makes seeded inputs for a number of people, and returns the work to time.

Files go in the current folder, and later cases reuse them. The cache starts empty.
"""

import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cases.baselines import people as toy_people
from PIL import Image

from reidlib.data import load
from reidlib.data.simulator import simulate, simulated_tracklet
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment, Tuned
from reidlib.features import DESCRIPTORS, Footage
from reidlib.methods import METHODS, PHDL, Matcher

SEED, WIDTH = 20_270, 2960  # no default was chosen on this seed
ROWS = {"cycles": 5, "sample": 8, "frames": 20}  # of a video, by what the method asks for
LENGTH = 32  # frames of a tracklet
SLICE = 120  # CPU seconds, beyond which a descriptor is timed on part of the videos
NOTEBOOKS = Path(__file__).resolve().parents[1] / "notebooks"


class Work(NamedTuple):
    """What to time, and how many times larger the whole job is."""

    run: Callable[[], object]
    factor: float = 1


Case = Callable[[int], Work]


def empty_cache() -> None:
    os.environ["REIDLIB_CACHE"] = tempfile.mkdtemp(dir=Path.cwd())


def describing(describe: Callable[[Footage], object], people: int) -> Work:
    """Two videos a person, or as many as take about `SLICE` seconds."""
    empty_cache()
    tracklets = load(pictures(people)).tracklets
    describe(Footage(simulated_tracklet(SEED + 1, 1, 1, 2)))  # loads the compiled code, or the network
    start = time.process_time()
    describe(Footage(simulated_tracklet(SEED + 1, 2, 1, LENGTH)))
    done = tracklets[: int(SLICE / (time.process_time() - start))]

    def run() -> None:
        for tracklet in done:
            describe(Footage(tracklet))

    return Work(run, len(tracklets) / len(done))


def descriptor(name: str, people: int) -> Work:
    """Every frame of every video."""
    made = DESCRIPTORS[name]()
    return describing(lambda video: video.describe(made, video.spans("whole")), people)


def stfv3d(people: int) -> Work:
    """One split: the cycles, the model, and the gallery's rows."""
    empty_cache()
    Experiment(simulate(4, seed=SEED + 1), "stfv3d", splits=1).trial(0)  # loads the compiled code
    experiment = Experiment(pictures(people), "stfv3d", splits=1)
    return Work(lambda: experiment.trial(0))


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
    """A file of precomputed features: an image and a video of 5 rows for each person."""
    if not (path := Path(f"features{people}.npz")).exists():
        sides = toy_people(people, ROWS["cycles"], WIDTH, SEED)
        ids, cameras = np.concatenate([s.people for s in sides]), np.repeat([1, 2], [people, 5 * people])
        np.savez(path, features=np.vstack([s.features for s in sides]), ids=ids, cameras=cameras, tracks=ids)
    return str(path)


def pictures(people: int) -> str:
    """JPEG files with MARS's names. Half of the people are in `train`, which makes the one split."""
    if not (root := Path(f"pictures{people}")).exists():
        for tracklet in simulate(people, n_frames=(LENGTH, LENGTH), seed=SEED).tracklets:
            person, camera = int(tracklet.person), tracklet.camera
            (folder := root / ("train", "test")[person % 2] / camera / str(person)).mkdir(parents=True)
            for i, frame in enumerate(tracklet.stream((128, 64))):
                Image.fromarray(frame).save(folder / f"{person:04}C{camera}T0001F{i:03}.jpg", quality=90)
    return str(root)


def fetch(people: int) -> str:
    """A named benchmark has one size: iLIDS-VID's 300 people, here with 71 frames a video."""
    os.environ["REIDLIB_DATA"] = tempfile.mkdtemp(dir=Path.cwd())
    Image.fromarray(simulated_tracklet(SEED, 1, 1, 1).read()[0]).save("frame.png")
    with zipfile.ZipFile("frames.zip", "w") as archive:
        for c, p, i in product((1, 2), range(1, 301), range(71)):
            archive.write("frame.png", f"sequences/cam{c}/person{p:03}/cam{c}_person{p:03}_{i:05}.png")
    return "data fetch ilids-vid --archive frames.zip"


def command(line: Callable[[int], str], people: int) -> Work:
    empty_cache()
    return Work(partial(reidlib, line(people)))


def search(people: int) -> str:
    """Untrained, in a gallery of half of the people."""
    os.environ["REIDLIB_CACHE"] = str(Path.cwd() / f"search{people}")  # `search_again` shares it
    return "search {0}/test/1/1/0001C1T0001F000.jpg --gallery {0}/test/2".format(pictures(people))


def search_again(people: int) -> str:
    reidlib(search(people))
    return search(people)


def sweep(people: int) -> str:
    given = f"-p dataset={features(people)} -p splits=1 -p iterations=20"
    return f"sweep 05_phdl_convergence --grid alpha=1,10 {given} --out sweep{people}"


def notebook(name: str, people: int) -> str:
    return f"run {name} -p dataset={pictures(people)} --out {name}-{people}"


COMMANDS: dict[str, Callable[[int], str]] = {
    "help": lambda n: "--help",
    "course": lambda n: f"course --out course{n}",
    "data-list": lambda n: "data list",
    "data-fetch": fetch,
    "data-check": lambda n: f"data check {pictures(n)}",
    "evaluate": lambda n: f"evaluate --dataset {features(n)} --method euclidean",
    "evaluate-frames": lambda n: f"evaluate --dataset {pictures(n)} --method psdml",
    "fit": lambda n: f"fit --dataset {pictures(n)} --model {n}.model",
    "search": search,
    "search-again": search_again,
    "sweep": sweep,
    "reproduce": lambda n: f"reproduce --dataset {pictures(n)} --out reproduce{n}",
}
LEARNERS = {name: make() for name, make in METHODS.items()} | {"tuned-phdl": Tuned(PHDL())}
GROUPS: dict[str, dict[str, Case]] = {
    "descriptors": {name: partial(descriptor, name) for name in DESCRIPTORS}
    | {"cycles": partial(describing, Footage.cycles), "stfv3d": stfv3d},
    "methods": {name: partial(method, model) for name, model in LEARNERS.items()},
    "commands": {name: partial(command, line) for name, line in COMMANDS.items()},
    "notebooks": {
        path.stem: partial(command, partial(notebook, path.stem))
        for path in sorted(NOTEBOOKS.glob("*.ipynb"))
    },
}
