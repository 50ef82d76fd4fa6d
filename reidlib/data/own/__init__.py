"""A user's own data: a reader for each kind of file, and one way from what they read to the table."""

import re
from dataclasses import replace
from pathlib import Path
from statistics import median
from unicodedata import normalize

from reidlib.data.clips import Clip
from reidlib.data.dataset import Dataset
from reidlib.data.folders import dead_links, find_tracklets
from reidlib.data.labels import counted
from reidlib.data.own.arrays import read_arrays
from reidlib.data.own.assembly import make_table
from reidlib.data.own.entries import Reading
from reidlib.data.own.file_names import read_names
from reidlib.data.own.levels import read_levels
from reidlib.data.own.manifest import read_csv
from reidlib.data.own.settings import Settings, read_settings
from reidlib.errors import ReidError

READERS = dict.fromkeys((".csv", ".tsv", ".txt"), read_csv)
READERS |= dict.fromkeys((".npz", ".mat", ".h5", ".hdf5"), read_arrays)
STEP_SECONDS, USUAL_RATE = (0.4, 0.8), 25.0  # the 10 to 20 frames of Liu et al. (ICCV 2015)
READ = re.compile(r"reidlib\.toml|(.*/)?(list_\w+\.txt|info/.*)")  # settings, and the benchmarks' lists
SKIPPED = "left out, files and folders that hold no picture or clip, hold reidlib's results, or are hidden"


def load_own(path: Path) -> Dataset:
    """Read a folder, a manifest or a file of features. What is wrong with single entries is in `faults`."""
    if not path.is_dir() and path.suffix.lower() not in READERS:
        raise ReidError(
            f"cannot use {path} as a data set; give a folder, a .csv, .npz, .mat or .h5 file, or save "
            "features with np.savez(file, features=..., ids=..., cameras=...)"
        )
    settings = read_settings(path)
    name = normalize("NFC", path.resolve().name if path.is_dir() else path.name)
    reading = Reading([], "")
    try:
        reading = _read_folder(path, settings) if path.is_dir() else READERS[path.suffix.lower()](path)
        dataset = make_table("".join(c if c.isprintable() else "?" for c in name), reading, settings)
    except ReidError as error:  # a bad row may be what made the rest unusable
        raise ReidError(f"{path}: {reading.faults[0] if reading.faults else error}") from error
    if settings.step_frames:
        return replace(dataset, own=True, step_frames=(settings.step_frames[0], settings.step_frames[1]))
    clips = [t.frames for t in dataset.tracklets if isinstance(t.frames, Clip)][:25]
    rate = median([rate for clip in clips if 0 < (rate := clip.rate()) <= 1000] or [USUAL_RATE])
    shortest, longest = (max(2.0, round(rate * seconds, 1)) for seconds in STEP_SECONDS)
    return replace(
        dataset,
        own=True,
        step_frames=(shortest, longest),
        step_source=f"assumed from {rate:g} frames a second",
    )


def _read_folder(root: Path, settings: Settings) -> Reading:
    """Go by the file names if most are in a benchmark's style, and by the folders if not."""
    found, skipped = find_tracklets(root, strict=False)
    reading = read_names(root, found, settings) or read_levels(root, found, settings)
    notes = counted(SKIPPED, [name for name in skipped if not READ.fullmatch(name)])
    return reading._replace(notes=notes + reading.notes, faults=(*dead_links(root, skipped), *reading.faults))
