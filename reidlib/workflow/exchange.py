"""For code in another language: write each split's lists, and score the distance matrices that come back."""

import hashlib
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reidlib.data.dataset import DRAWN, GALLERY, QUERY, TRAIN
from reidlib.data.folders import files_of
from reidlib.data.frames import FeatureRows, Subset
from reidlib.data.own.array_files import open_arrays
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment
from reidlib.evaluation.intervals import DIGEST
from reidlib.evaluation.protocol import Sample, first_of_each_item
from reidlib.evaluation.results import Watch, score_distances
from reidlib.files import scratch_folder, writing
from reidlib.methods import Samples
from reidlib.workflow.tables import write_csv

INDEX, SUFFIXES = "splits.json", (".npy", ".npz", ".mat", ".h5", ".csv", ".txt")
OURS = {f"{role}{end}" for role in (TRAIN, QUERY, GALLERY) for end in (".csv", "_features.npy")}


def export_splits(experiment: Experiment, out: str | Path) -> Path:
    """Write `train.csv`, `query.csv` and `gallery.csv` into a folder for each split.

    Parameters
    ----------
    experiment : Experiment
        Its protocol decides the lists.
    out : str or Path
        A new or empty folder.

    Returns
    -------
    Path
        That folder.
    """
    out = Path(out).expanduser()
    if out.exists() and any(out.iterdir()):
        raise ReidError(f"{out} is not empty, and may hold distances for other lists; choose a new folder")
    with scratch_folder(out.parent) as scratch, writing(out):
        for index, (train, test, _) in enumerate(experiment.selections):
            (folder := scratch / f"split{index}").mkdir()
            for role, sides in ((TRAIN, train), (QUERY, test[:1]), (GALLERY, test[1:])):
                table = pd.DataFrame(
                    [*_rows(role, sides)],
                    columns=["item", "person", "camera", "path", "frame", "tracklet", "side", "row"],
                )
                write_csv(table.drop(columns=["row", *["side"] * (role != TRAIN)]), folder / f"{role}.csv")
                if experiment.dataset.precomputed and len(table):
                    np.save(folder / f"{role}_features.npy", np.stack(table["row"].tolist()))
        (scratch / INDEX).write_text(json.dumps(_index(experiment), indent=1) + "\n", encoding="utf-8")
        if out.exists():
            out.rmdir()
        scratch.rename(out)
    return out


def score_exported(experiment: Experiment, folder: str | Path, watch: Watch | None = None) -> pd.DataFrame:
    """Score the distance matrices that lie beside exported lists. A file's name is its method's.

    Parameters
    ----------
    experiment : Experiment
        The one that was exported. Any other is refused.
    folder : str or Path
        Each split's folder holds a (queries, gallery) matrix as .npy, .npz, .mat, .h5, .csv or .txt.
    watch : callable, optional
        As for `evaluate`.

    Returns
    -------
    DataFrame
        As from `evaluate`, with the same digests.
    """
    folder = Path(folder).expanduser()
    _require_same_lists(experiment, folder)
    files = [
        sorted(
            p
            for p in (folder / f"split{i}").glob("[!.]*")
            if p.suffix.lower() in SUFFIXES and p.name not in OURS
        )
        for i in range(len(experiment.splits))
    ]
    if not (names := sorted({path.stem for own in files for path in own})):
        raise ReidError(
            f"{folder} holds no distances; save a (queries, gallery) matrix as split0/NAME.npy, and so on"
        )
    rows = []
    for index, (selection, own) in enumerate(zip(experiment.selections, files, strict=True)):
        probe, gallery = (_labelled(experiment, side) for side in selection.test)
        for name in names:
            if len(found := [path for path in own if path.stem == name]) != 1:
                raise ReidError(
                    f"{folder / f'split{index}'} has {len(found)} files for {name}; give one for each split"
                )
            try:
                distances = _read_matrix(found[0], (len(probe), len(gallery)))
                scores = score_distances(distances, probe, gallery)
            except ReidError as error:
                raise ReidError(f"{found[0]}: {error}") from error
            if watch:
                watch(name, index, 0, distances)
            rows.append(
                {"method": name, "split": index} | scores | {"bounded": True, DIGEST: selection.digest}
            )
    return pd.DataFrame(rows)


def _rows(role: str, sides: tuple[list[Sample], ...]) -> Iterator[tuple[Any, ...]]:
    """A row for each frame in use. Items and frames are counted from 0."""
    items: dict[tuple[str, str], int] = {}
    for label, side in zip(("probe", "gallery"), sides, strict=False):
        for t, drawn, item in side:
            source, kept = (
                (t.frames.source, t.frames.kept)
                if isinstance(t.frames, Subset)
                else (t.frames, range(len(t)))
            )
            files, number = files_of(source), items.setdefault((label, item), len(items))
            for frame in kept if drawn is None else [kept[drawn]]:
                path = str(files[min(frame, len(files) - 1)]) if files else ""
                row = source.features[frame] if isinstance(source, FeatureRows) else None
                yield number, t.person, t.camera, path, frame, t.name, label, row


def _index(experiment: Experiment) -> dict[str, Any]:
    """Unlike a split's digest, `lists` covers the items' order and what their pictures hold."""
    settings, content = (
        experiment.settings(),
        {f.tracklet.name: f.digest for f in experiment.probes + experiment.videos},
    )
    order = [
        [(s.item, s.frame, content[s.tracklet.name]) for side in chosen.test for s in side]
        for chosen in experiment.selections
    ]
    kept = ("dataset", "cameras", "query", "splits", "splits_source", "seed", "split_digests")
    return {name: settings[name] for name in kept} | {
        "lists": [hashlib.sha256(repr(o).encode()).hexdigest() for o in order]
    }


def _require_same_lists(experiment: Experiment, folder: Path) -> None:
    now = _index(experiment)
    try:
        then = json.loads((folder / INDEX).read_bytes())
        same = all(then[key][: now["splits"]] == now[key] for key in ("split_digests", "lists"))
        made = "{dataset} with cameras {}, {query} queries, {splits} splits and seed {seed}".format(
            ",".join(then["cameras"]), **then
        )
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise ReidError(f"cannot read {folder / INDEX}; give a folder that `reidlib export` wrote") from error
    if not same:
        raise ReidError(
            f"{folder} lists other samples: those of {made}; give the same options and unchanged data"
        )


def _labelled(experiment: Experiment, side: list[Sample]) -> Samples:
    people, cameras = zip(
        *((s.tracklet.person, s.tracklet.camera) for s in first_of_each_item(side)), strict=True
    )
    return Samples(
        np.zeros((len(people), 1)), people, cameras=None if experiment.cameras == DRAWN else cameras
    )


def _read_matrix(path: Path, shape: tuple[int, int]) -> np.ndarray:
    if path.suffix.lower() in (".npz", ".mat", ".h5"):
        matrices = [
            a for a in open_arrays(path).values() if a is not None and a.ndim == 2 and a.size > max(shape)
        ]
        if len(matrices) != 1:
            raise ReidError(f"it holds {len(matrices)} matrices; save the distances alone")
        matrix = matrices[0]
    else:
        try:
            matrix = np.load(path, allow_pickle=False) if path.suffix.lower() == ".npy" else _read_text(path)
        except (ValueError, EOFError) as error:
            raise ReidError(
                f"it is not a plain matrix of numbers ({error}); leave out headers and row names"
            ) from error
    if matrix.shape != shape:
        cure = (
            "transpose it"
            if matrix.shape == shape[::-1]
            else "give a row for each query and a column for each gallery item, with no header"
        )
        raise ReidError(f"its shape is {matrix.shape}, and the lists need {shape}; {cure}")
    return matrix


def _read_text(path: Path) -> np.ndarray:
    """With semicolons or tabs between the numbers, a comma is a decimal point."""
    text = (data := path.read_bytes()).decode(json.detect_encoding(data))
    text = text.replace(",", ".").replace(";", " ") if ";" in text or "\t" in text else text.replace(",", " ")
    return np.loadtxt(io.StringIO(text, newline=None), ndmin=2, quotechar='"')
