"""Ready-made features in a .npz or .mat file, with an id and a camera for each sample."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.io import loadmat

from reidlib.data.dataset import DRAWN, Dataset
from reidlib.data.labels import clean, counted, make_tracklets
from reidlib.errors import ReidError

NAMES = {
    "features": ("features", "features_rows", "features_columns", "feature", "feats", "descriptors", "x"),
    "ids": ("ids", "id", "person", "persons", "people", "person_ids", "pids", "labels", "label", "y"),
    "cameras": ("cameras", "camera", "camera_ids", "cams", "cam", "camids", "camid", "cam_ids"),
    "tracks": ("tracks", "track", "track_ids", "tracklets"),
}


@dataclass(frozen=True, eq=False)
class Rows:
    """A tracklet's ready-made features, which stand where its frames would."""

    features: np.ndarray

    def __len__(self) -> int:
        return len(self.features)

    def images(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        raise ReidError("this needs pictures, and the data set has only features; give a folder or manifest")

    def digest(self) -> str:
        return hashlib.sha256(repr(self.features.shape).encode() + self.features.tobytes()).hexdigest()


def read_arrays(path: Path) -> Dataset:
    """Samples that share a camera, a person and a track form a video. With no tracks, each is a still."""
    try:
        found = _arrays(path)
        labels = {kind: _labels(*found[kind]) for kind in ("cameras", "ids", "tracks") if kind in found}
        if len(set(map(len, labels.values()))) > 1:
            counts = ", ".join(f"{len(values)} {kind}" for kind, values in labels.items())
            raise ReidError(f"it has {counts}; give one of each for every sample")
        features = _as_rows(*found["features"], len(labels["ids"]))
    except ReidError as error:
        raise ReidError(f"{path}: {error}") from error
    tracks = labels.get("tracks") or map(str, range(len(features)))
    groups: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    junk: list[int] = []
    for i, (camera, person, track) in enumerate(zip(labels["cameras"], labels["ids"], tracks, strict=True)):
        (junk if person == "-1" else groups[camera, person, track]).append(i)
    bad = np.setdiff1d(np.flatnonzero(~np.isfinite(features).all(axis=1)), junk)
    return Dataset(
        "",
        make_tracklets((*key, Rows(features[rows])) for key, rows in groups.items()),
        DRAWN,
        stills=all(len(rows) == 1 for rows in groups.values()),
        ready_made=True,
        notes=counted("left out, junk samples (id -1)", [f"sample {i + 1}" for i in junk]),
        faults=tuple(f"sample {i + 1} (counting from 1) holds NaN or infinity; fix or drop it" for i in bad),
    )


def _arrays(path: Path) -> dict[str, tuple[str, np.ndarray]]:
    """The name and the content of each kind of array in `NAMES`."""
    with path.open("rb") as file:
        if file.read(10) == b"MATLAB 7.3":
            raise ReidError("it is a MATLAB v7.3 file; write it again with save(..., '-v7')")
        file.seek(0)
        try:
            held = loadmat(file) if path.suffix.lower() == ".mat" else np.load(file, allow_pickle=False)
            names = [name for name in held.keys() if not name.startswith("__")]  # noqa: SIM118 (.npy has none)
            found = {kind: [(n, held[n]) for n in names if n.lower() in NAMES[kind]] for kind in NAMES}
        except MemoryError:
            raise
        except Exception as error:  # both readers raise many kinds on a damaged file
            cause = "is damaged, is of another format, or holds Python objects, which are unsafe to load"
            raise ReidError(f"it {cause}; save plain arrays of numbers and text") from error
    for kind, arrays in found.items():
        if len(arrays) > 1:
            raise ReidError(f"both {arrays[0][0]} and {arrays[1][0]} could be the {kind}; keep one")
        if not arrays and kind != "tracks":
            raise ReidError(f"it has no array named {kind}, only {names}; save features, ids and cameras")
    chosen = {kind: arrays[0] for kind, arrays in found.items() if arrays}
    return {kind: (name, a.toarray() if sparse.issparse(a) else a) for kind, (name, a) in chosen.items()}


def _labels(name: str, array: np.ndarray) -> list[str]:
    if array.size not in (*array.shape, 1) or array.dtype.kind not in "biufSUO":
        raise ReidError(f"{name} is {array.dtype} {array.shape}; give a vector of numbers or a cell of text")
    labels = [_label(value) for value in array.ravel()]
    if "" in labels:
        raise ReidError(f"entry {labels.index('') + 1} of {name} is empty or not one label; fill it in")
    return labels


def _label(value: object) -> str:
    """A label as text, or "" if it is missing. MATLAB wraps a cell's entries, and stores 1 as 1.0."""
    if isinstance(value, np.ndarray):
        return _label(value.flat[0]) if value.size == 1 else ""
    if isinstance(value, np.floating):
        return "" if not np.isfinite(value) else str(int(value) if value == int(value) else value)
    return clean(value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value))


def _as_rows(name: str, matrix: np.ndarray, count: int) -> np.ndarray:
    """Turn the matrix so that a row is a sample."""
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "biuf":
        raise ReidError(f"{name} is {matrix.dtype} {matrix.shape}; give a matrix of real numbers")
    axes = {"features_rows": [0], "features_columns": [1]}.get(name.lower(), [0, 1])
    fitting = [axis for axis in axes if matrix.shape[axis] == count]
    if not fitting:
        raise ReidError(
            f"{name} has shape {matrix.shape} and there are {count} ids; give one for each sample"
        )
    if len(fitting) == 2:
        raise ReidError(
            f"{name} is {count} by {count}, so it is ambiguous whether samples are rows or columns; "
            "name the array features_rows or features_columns"
        )
    return np.asarray(matrix.T if fitting == [1] else matrix, np.result_type(matrix, np.float32))
