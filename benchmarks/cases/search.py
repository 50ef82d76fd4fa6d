"""A second search of 1,000 tracklets against the first, as whole commands with their imports."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Row
from PIL import Image

from reidlib.data.simulator import simulated_tracklet

TRACKLETS, FRAMES = 1000, 16


def command(folder: Path, *arguments: str) -> float:
    """The CPU time of one `reidlib` command, with a cache of its own in `folder`."""
    env = os.environ | {"REIDLIB_CACHE": str(folder / "cache"), "OPENBLAS_NUM_THREADS": "1"}
    before = sum(os.times()[2:4])
    subprocess.run(
        [sys.executable, "-m", "reidlib", *arguments], cwd=folder, env=env, check=True, capture_output=True
    )
    return sum(os.times()[2:4]) - before


def write_gallery(folder: Path) -> None:
    """Folders of JPEG frames in `gallery`, and two probes beside it."""
    for person in range(1, TRACKLETS + 1):
        (tracklet := folder / "gallery" / str(person)).mkdir(parents=True)
        for i, frame in enumerate(simulated_tracklet(1, person, 2, FRAMES).stream((128, 64))):
            Image.fromarray(frame).save(tracklet / f"{i}.jpg", quality=90)
    for person in (1, 2):
        Image.fromarray(simulated_tracklet(1, person, 1, 1).read()[0]).save(folder / f"{person}.png")


def time_search() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        write_gallery(folder := Path(name))
        command(folder, "fit", "--dataset", "synthetic", "--model", "model")  # also compiles the descriptors
        for work, model in (("untrained", []), ("with fusion", ["--model", "model"])):
            first, second = (
                command(folder, "search", f"{i}.png", "--gallery", "gallery", *model) for i in "12"
            )
            yield Row(f"Second search of 1,000 tracklets, {work}", second, first, "the first search", 10)
