"""A user's own data: choose the reader for a path, and apply the settings that lie beside it."""

import tomllib
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any
from unicodedata import normalize

from reidlib.data.arrays import read_arrays
from reidlib.data.benchmarks import BENCHMARKS
from reidlib.data.clips import Clip
from reidlib.data.dataset import DRAWN, Dataset, ImageFiles, Tracklet
from reidlib.data.folders import natural_key
from reidlib.data.manifest import read_manifest
from reidlib.data.trees import read_tree
from reidlib.errors import ReidError

READERS = {".csv": read_manifest, ".tsv": read_manifest, ".txt": read_manifest}
READERS |= {".npz": read_arrays, ".mat": read_arrays}
STEP_SECONDS, USUAL_RATE = (0.4, 0.8), 25.0  # the 10 to 20 frames of Liu et al. (ICCV 2015)


def load_own(path: Path) -> Dataset:
    """Read a folder, a manifest or a file of features. What is wrong with single entries is in `faults`."""
    reader = read_tree if path.is_dir() else READERS.get(path.suffix.lower())
    if reader is None:
        raise ReidError(f"cannot use {path} as a data set; give a folder, or a .csv, .npz or .mat file")
    settings = _settings(path / "reidlib.toml" if path.is_dir() else path.with_suffix(".toml"))
    dataset, name = reader(path), _printable(path.resolve().name if path.is_dir() else path.name)
    if not dataset.tracklets:
        cause = dataset.faults[0] if dataset.faults else "it lists no person; add some"
        raise ReidError(f"{path}: {cause}")
    single = all(isinstance(t.frames, ImageFiles) and len(t) == 1 for t in dataset.tracklets)
    stills = settings.get("stills", dataset.stills or single)
    tracklets = tuple(s for t in dataset.tracklets for s in (_stills(t) if stills else [t]))
    shortest, longest = settings.get("step_frames") or _step_frames(tracklets)
    return replace(
        dataset,
        name=f"{name} (own)" if name in ("synthetic", *BENCHMARKS) else name,  # reported figures go by name
        tracklets=tracklets,
        cameras=_busiest_pair(tracklets),
        step_frames=(shortest, longest),
        stills=stills,
        own=True,
    )


def _printable(name: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in normalize("NFC", name))


def _settings(path: Path) -> dict[str, Any]:
    cure = "write `step_frames = [SHORTEST, LONGEST]`, each from 2 to 1000, or `stills = true`"
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.is_file() else {}
    except ValueError as error:
        raise ReidError(f"cannot read {path} ({error}); save it as UTF-8, and {cure}") from error
    for setting in settings.items():
        match setting:
            case "stills", bool():
                pass
            case "step_frames", [int() | float() as low, int() | float() as high] if 2 <= low <= high <= 1000:
                pass
            case name, value:
                raise ReidError(f"cannot use {name} = {value!r} in {path}; {cure}")
    return settings


def _stills(tracklet: Tracklet) -> list[Tracklet]:
    if not isinstance(tracklet.frames, ImageFiles):
        if len(tracklet) > 1:
            raise ReidError(f"{tracklet.name} is a clip or a track of features; remove `stills = true`")
        return [tracklet]
    paths = enumerate(tracklet.frames.paths)
    return [replace(tracklet, name=f"{tracklet.name}/{i}", frames=ImageFiles((path,))) for i, path in paths]


def _busiest_pair(tracklets: tuple[Tracklet, ...]) -> tuple[str, str]:
    """The two cameras that share the most people; of equal pairs, the first by name."""
    probes: dict[str, set[str]] = {}
    galleries: dict[str, set[str]] = {}
    for t in tracklets:
        probes.setdefault(t.camera, set()).update([t.person] * (t.side != "gallery"))
        galleries.setdefault(t.camera, set()).update([t.person] * (t.side != "probe"))
    names = sorted(probes, key=natural_key)
    pairs = ((a, b) for a in names for b in names if a != b)
    return max(pairs, key=lambda pair: len(probes[pair[0]] & galleries[pair[1]]), default=DRAWN)


def _step_frames(tracklets: tuple[Tracklet, ...]) -> list[float]:
    """By the clips' own frame rate, as far as the first few state one."""
    clips = [t.frames for t in tracklets if isinstance(t.frames, Clip)][:25]
    rate = median([rate for clip in clips if 0 < (rate := clip.rate()) <= 1000] or [USUAL_RATE])
    return [max(2.0, round(rate * seconds, 1)) for seconds in STEP_SECONDS]
