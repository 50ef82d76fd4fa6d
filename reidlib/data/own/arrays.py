"""Precomputed features in a file of arrays: one labelled matrix, or one for each of query and gallery."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from reidlib.data.dataset import GALLERY, QUERY, TRAIN
from reidlib.data.labels import clean
from reidlib.data.own.array_files import open_arrays
from reidlib.data.own.entries import (
    ALIASES,
    MAYBE_ROLE,
    ROLES,
    Reading,
    hold_roles,
    named_as,
    require_no_hidden_queries,
)
from reidlib.data.own.feature_rows import group_rows
from reidlib.errors import ReidError

FEATURES = ("features", "features_rows", "features_columns", "feature", "feats", "feat", "descriptors", "x")
KINDS = {name: kind for kind, names in ALIASES.items() for name in names}
KINDS |= {"frames": "frame"} | dict.fromkeys((*FEATURES, "embeddings", "embedding", "ux"), "features")
SHORT_KINDS = KINDS | {"f": "features", "fea": "features", "emb": "features", "l": "person", "c": "camera"}
SHORT_ROLES = ROLES | {"q": QUERY, "prob": QUERY, "g": GALLERY, "gal": GALLERY}
PART_NAMES = {  # query_f, g_pids, qf, label_train and the like
    name: (role, kind)
    for part, role in SHORT_ROLES.items()
    for word, kind in SHORT_KINDS.items()
    for name in (f"{part}_{word}", f"{word}_{part}", part + word)
}
EXAMPLE = "np.savez(file, features=X, ids=ids, cameras=cameras)"
Named = tuple[str, np.ndarray]


def read_arrays(path: Path) -> Reading:
    """Find the features and their labels by the arrays' names."""
    arrays = open_arrays(path)
    lower = {name.lower(): array for name, array in arrays.items()}
    if {"idxa", "idxb"} <= lower.keys():
        arrays = _from_positions(arrays, lower["idxa"], lower["idxb"])
    parts = _parts(arrays)
    labels = [{kind: _labels(*part[kind]) for kind in part if kind != "features"} for part in parts.values()]
    for (role, part), own in zip(parts.items(), labels, strict=True):
        if len(set(map(len, own.values()))) > 1:
            counts = ", ".join(f"{len(values)} {part[kind][0]}" for kind, values in own.items())
            raise ReidError(f"it has {counts}; give one of each for every sample")
        if "camera" not in own:
            _require_no_spare_labels(arrays, parts, len(own["person"]))
        if role:
            own["role"] = [role] * len(own["person"])
    features = _as_rows([part["features"] for part in parts.values()], [len(own["person"]) for own in labels])
    if uneven := {
        kind
        for own in labels
        for kind in ("camera", "track")
        if any((kind in own) != (kind in o) for o in labels)
    }:
        raise ReidError(
            f"only some of its parts have an array for the {min(uneven)}; give one for each, or for none"
        )
    joined = {
        kind: [x for own in labels for x in own[kind]]
        for kind in labels[0]
        if all(kind in own for own in labels)
    }
    if "role" not in joined and "num_query" in lower:
        count = _labels("num_query", lower["num_query"])[0]
        if not (count.isdecimal() and 0 < int(count) < len(features)):
            raise ReidError(f"num_query is {count}; give the number of leading samples that are queries")
        joined["role"] = [QUERY if i < int(count) else GALLERY for i in range(len(features))]
    if "role" not in joined:
        require_no_hidden_queries(arrays)
    sizes = ((role, len(own["person"])) for role, own in zip(parts, labels, strict=True))
    places = [f"{role} sample {i + 1} (counting from 1)".strip() for role, size in sizes for i in range(size)]
    how = named_as((name, kind) for part in parts.values() for kind, (name, _) in part.items())
    return group_rows(features, joined, places, f"the arrays {how}")


def _from_positions(
    arrays: dict[str, np.ndarray], first: np.ndarray, second: np.ndarray
) -> dict[str, np.ndarray]:
    """KISSME's files list each person's picture in the two cameras by its position, counted from 1."""
    positions = np.r_[np.ravel(first), np.ravel(second)]
    if np.size(first) != np.size(second) or not np.array_equal(
        np.sort(positions), np.arange(1, len(positions) + 1)
    ):
        raise ReidError(f"idxa and idxb do not list each sample once; save labels instead, as in {EXAMPLE}")
    cameras, people = np.divmod(np.argsort(positions), np.size(first))
    return {name: a for name, a in arrays.items() if name.lower() not in ("idxa", "idxb")} | {
        "ids": people + 1,
        "cameras": cameras + 1,
    }


def _parts(arrays: dict[str, np.ndarray]) -> dict[str, dict[str, Named]]:
    """For each role, or for "" if the arrays hold all samples, the array of each kind."""
    parts: dict[str, dict[str, Named]] = defaultdict(dict)
    for name, array in arrays.items():
        role, kind = (
            ("", KINDS[name.lower()]) if name.lower() in KINDS else PART_NAMES.get(name.lower(), ("", ""))
        )
        if name.lower() in MAYBE_ROLE and (array is None or hold_roles(map(_label, array.ravel()))):
            kind = "role"
        if kind and array is None and kind != "path":
            raise ReidError(
                f"{name} holds Python objects, as text from pandas does, and those are unsafe to load; "
                f"save it as {name}.astype(str), or as plain numbers"
            )
        if kind in parts[role]:
            raise ReidError(f"both {parts[role][kind][0]} and {name} could be the {kind}; keep one")
        if kind and array is not None:
            parts[role][kind] = name, array
    found = {role: part for role, part in parts.items() if "features" in part}
    if "" in found and len(found) > 1:
        raise ReidError(
            f"it has both {found['']['features'][0]} and arrays for single parts; keep one or the other"
        )
    if not found:
        raise ReidError(f"it has no array named features, only {list(arrays)}; save them as in {EXAMPLE}")
    if "" not in found and (
        bare := [
            role
            for role, part in parts.items()
            if role and "person" in part and role not in found and role != TRAIN
        ]
    ):
        raise ReidError(f"it has ids for the {bare[0]} but no features; name those {bare[0]}_features")
    for role, part in found.items():
        if "person" not in part:
            raise ReidError(
                f"it has no array named {role + '_' * bool(role)}ids, only {list(arrays)}; "
                f"add labels as in {EXAMPLE}. "
                "If it holds n people in one camera and then the same in another, "
                "ids is np.tile(range(n), 2) "
                "and cameras is np.repeat([1, 2], n)"
            )
        for kind in ("path", "frame"):  # these only order the rows, so one of another shape is something else
            if kind in part and part[kind][1].size != part["person"][1].size:
                del part[kind]
    return dict(sorted(found.items(), key=lambda item: item[0] != TRAIN))


def _require_no_spare_labels(
    arrays: dict[str, np.ndarray], parts: dict[str, dict[str, Named]], count: int
) -> None:
    """Cameras count as unknown only if no other array could be them."""
    used = {name for part in parts.values() for name, _ in part.values()}
    for name, array in arrays.items():
        if (
            name not in used
            and array is not None
            and array.size == count
            and not re.search("name|path|file", name)
        ):
            raise ReidError(
                f"it has no array named cameras, but {name} has a value for each sample; "
                "rename that if it gives the cameras, and remove it if they are unknown"
            )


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


def _as_rows(matrices: list[Named], counts: list[int]) -> np.ndarray:
    """One matrix in which a row is a sample. The parts of a file all lie the same way."""
    axes = {0, 1}
    for (name, matrix), count in zip(matrices, counts, strict=True):
        if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "biuf":
            raise ReidError(f"{name} is {matrix.dtype} {matrix.shape}; give a matrix of real numbers")
        allowed = [0] if "rows" in name.lower() else [1] if "columns" in name.lower() else [0, 1]
        if not (axes := {axis for axis in axes.intersection(allowed) if matrix.shape[axis] == count}):
            raise ReidError(
                f"{name} has shape {matrix.shape} and there are {count} ids; give one for each sample"
            )
    if len(axes) == 2:
        raise ReidError(
            f"{name} is {count} by {count}, so it is ambiguous whether samples are rows or columns; "
            "name the array features_rows or features_columns"
        )
    rows = [matrix.T if axes == {1} else matrix for _, matrix in matrices]
    if len({part.shape[1] for part in rows}) > 1:
        widths = ", ".join(
            f"{name} has {part.shape[1]}" for (name, _), part in zip(matrices, rows, strict=True)
        )
        raise ReidError(f"its parts differ in their number of features ({widths}); describe all alike")
    return np.ascontiguousarray(
        np.concatenate(rows) if rows[1:] else rows[0], np.result_type(*rows, np.float32)
    )
