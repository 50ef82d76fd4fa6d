"""Time notebooks 03 to 05 at the size of iLIDS-VID, on simulated frames. The scores are not results.

    python benchmarks/standin.py FOLDER sequence_lengths.csv train_test_splits_ilidsvid.mat

The frames go to FOLDER/ilids-vid, where a later run finds them, and the notebooks' files to FOLDER/runs.
The CSV has the columns dataset, camera, folder and frames, as in `ilids-vid,cam1,person001,107`.
"""

import argparse
import csv
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from reidlib.data.benchmarks import vacant
from reidlib.data.simulator import SimulatedFrames
from reidlib.files import shipped
from reidlib.parallel import parallel_map

NAME, MARK = "ilids-vid", "SIMULATED.txt"
RSS_UNIT = 1 if sys.platform == "darwin" else 1024  # bytes


def write_sequence(root: Path, row: dict[str, str]) -> None:
    camera, person, length = row["camera"], row["folder"], int(row["frames"])
    frames = SimulatedFrames(0, int(person.removeprefix("person")), int(camera.removeprefix("cam")), length)
    folder = root / "sequences" / camera / person
    folder.mkdir(parents=True)
    for number, image in enumerate(frames.images(range(length)), 1):
        Image.fromarray(image).save(folder / f"{camera}_{person}_{number:05}.png", compress_level=1)


def write_standin(root: Path, lengths: Path, splits: Path) -> None:
    """Write the tree under another name, so that `root` is whole or absent."""
    with lengths.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row.get("dataset") == NAME]
    if not rows:
        sys.exit(f"{lengths} has no row for {NAME}; give it the columns dataset, camera, folder and frames")
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        tree = Path(scratch, NAME)
        tree.mkdir()
        shutil.copyfile(splits, tree / "train_test_splits_ilidsvid.mat")
        (tree / MARK).write_text("These frames are simulated. Scores on them are not results.\n")
        parallel_map(lambda row: write_sequence(tree, row), rows, "drawing")
        tree.replace(root)


def time_notebook(path: Path, folder: Path, cache: str) -> tuple[float, float, int]:
    """Wall seconds, the peak bytes of the largest process (the kernel), and the exit status."""
    out = folder / "runs" / path.stem
    command = [sys.executable, "-m", "reidlib", "run", str(path), "-p", f"dataset={NAME}", "--out", str(out)]
    environment = os.environ | {"REIDLIB_DATA": str(folder), "REIDLIB_CACHE": cache}
    start = time.perf_counter()
    to_stderr = [(os.POSIX_SPAWN_DUP2, 2, 1)]  # keeps the table alone on standard output
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, environment, file_actions=to_stderr), 0)
    return time.perf_counter() - start, usage.ru_maxrss * RSS_UNIT, status


def time_notebooks(folder: Path) -> bool:
    """Print a table, and return whether all ran. They share one cache, which starts empty."""
    print("| Notebook | Minutes | Peak GB |", "|---|---|---|", sep="\n", flush=True)
    runs = []
    with tempfile.TemporaryDirectory(prefix="cache-", dir=folder) as cache:
        for path in sorted(shipped("notebooks").glob("0[345]_*.ipynb")):
            runs.append(time_notebook(path, folder, cache))
            report(path.stem, *runs[-1])
    seconds, peaks, statuses = zip(*runs, strict=True)
    report("All", sum(seconds), max(peaks), any(statuses))
    return not any(statuses)


def report(name: str, seconds: float, peak: float, failed: int) -> None:
    print(f"| {name}{' (failed)' if failed else ''} | {seconds / 60:.1f} | {peak / 1e9:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to write")
    parser.add_argument("lengths", type=Path, help="the CSV of sequence lengths")
    parser.add_argument("splits", type=Path, help="the official .mat file of splits")
    parser.add_argument("--frames-only", action="store_true", help="run no notebook")
    arguments = parser.parse_args()
    for path in (arguments.lengths, arguments.splits):
        if not path.is_file():
            parser.error(f"there is no file {path}")
    root = arguments.folder.resolve() / NAME
    if vacant(root):
        root.parent.mkdir(parents=True, exist_ok=True)
        write_standin(root, arguments.lengths, arguments.splits)
    elif not (root / MARK).is_file():
        parser.error(f"{root} holds something other than the stand-in; choose another folder")
    sys.exit(0 if arguments.frames_only or time_notebooks(root.parent) else 1)


if __name__ == "__main__":
    main()
