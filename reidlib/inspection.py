"""Where a method fails: scores by camera pair and by tracklet length, and ranked results as pictures."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from reidlib.data.dataset import ANY, DRAWN
from reidlib.errors import ReidError, choose
from reidlib.evaluation import Experiment, Ranking, score_ranking, summarise
from reidlib.evaluation.protocol import Sample, first_of_each_item
from reidlib.evaluation.queries import QUERIES, pack, unpack
from reidlib.files import shipped
from reidlib.search.sheet import check_sheet_path, draw_rankings, write_sheet

TOP = 10  # the matches that are kept for each query
METRICS = ["rank1", "map"]


class Inspection:
    """Keeps each query's best matches, which `evaluate` would forget. Pass it there as `watch`.

    Parameters
    ----------
    experiment : Experiment
        The one that is evaluated.

    Examples
    --------
    >>> from reidlib.data.simulator import simulate
    >>> from reidlib.evaluation import evaluate
    >>> from reidlib.methods import XQDA
    >>> experiment = Experiment(simulate(n_people=8), cameras="all", splits=1)
    >>> scores = evaluate(experiment, {"xqda": XQDA()}, watch=(seen := Inspection(experiment)))
    >>> seen.by_cameras()[["query_camera", "gallery_camera"]].drop_duplicates().to_numpy().tolist()
    [['1', '2'], ['2', '1']]
    """

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self._seen: dict[tuple[str, int, int], pd.DataFrame] = {}

    def __call__(self, name: str, split: int, first: int, distances: np.ndarray) -> None:
        """Take one method's distances in one split, from the queries that start with number `first`."""
        queries, gallery = self._items(split)
        queries = queries[first : first + len(distances)]
        (asked, own), (people, cameras) = map(self._labels, (queries, gallery))
        labels = {
            "method": name,
            "split": split,
            "query": first + np.arange(len(queries)),
            "identity": asked,
            "query_camera": own,
        }
        own, tables = np.where(own == ANY, "", own), []
        for camera in ["", *sorted({*cameras.tolist()} - {ANY})]:
            columns = cameras == camera if camera else slice(None)
            if not camera or (np.isin(asked, people[columns]) & (own != camera)).any():
                ranking = score_ranking(distances[:, columns], asked, people[columns], own, cameras[columns])
                scores = {
                    "rank": ranking.ranks,
                    "ties": ranking.ties,
                    "ap": ranking.ap,
                    "gallery_camera": camera,
                }
                tables.append(pd.DataFrame(labels | scores))
        lengths, top, frames = np.array([len(sample.tracklet) for sample in gallery]), [], []
        for row, person, camera in zip(distances, asked, own, strict=True):
            ignored = (same := people == person) & (cameras == camera)
            counted = np.flatnonzero(~ignored)
            best = counted[np.argpartition(row[counted], min(TOP, len(counted)) - 1)[:TOP]]
            top.append(best[np.argsort(row[best], kind="stable")])
            frames.append(lengths[same & ~ignored].max(initial=0))
        tables[0] = tables[0].assign(top=top, frames=frames)
        self._seen[name, split, first] = pd.concat(tables).dropna(subset="ap")

    def by_cameras(self) -> pd.DataFrame:
        """Rank 1 and mAP with intervals, for each camera's queries against each other camera's gallery."""
        order = {camera: i for i, camera in enumerate(self.experiment.dataset.camera_names)}
        table = self._table().sort_values(
            ["query_camera", "gallery_camera"], key=lambda column: column.map(order), kind="stable"
        )
        return _summary(table[table["gallery_camera"] != ""], ["query_camera", "gallery_camera"])

    def by_length(self) -> pd.DataFrame:
        """Likewise by the `frames` in a query's longest true match, in up to four groups."""
        table = self._whole_gallery().sort_values("frames", kind="stable")
        frames = table["frames"].astype(int)
        groups = frames.groupby(np.searchsorted(np.quantile(frames, [0.25, 0.5, 0.75]), frames))
        least, most = groups.transform("min").astype(str), groups.transform("max").astype(str)
        return _summary(table.assign(frames=least.where(least == most, least + " to " + most)), ["frames"])

    def failures(self, method: str, count: int = 6) -> Image.Image:
        """The worst queries, each beside its best matches. It shows people, so mind where it goes.

        Parameters
        ----------
        method : str
            A name that was evaluated.
        count : int
            The queries to show, each of another person.
        """
        worst = (
            self._of(method).sort_values("rank", ascending=False, kind="stable").drop_duplicates("identity")
        )
        return draw_rankings([*map(self._strip, worst.head(count).to_dict("records"))])

    def disagreements(self, method: str, other: str, count: int = 4) -> Image.Image:
        """A picture of the queries whose ranks differ by the largest factor, with a row for each method.

        Parameters
        ----------
        method, other : str
            Names that were evaluated.
        count : int
            The queries to show, each of another person.
        """
        a, b = (self._of(name).set_index(["split", "query"], drop=False) for name in (method, other))
        factors = (
            (a["rank"] / b["rank"]).dropna().map(np.log).abs().sort_values(ascending=False, kind="stable")
        )
        chosen = a.loc[factors.index].drop_duplicates("identity").index[:count]
        return draw_rankings([self._strip(table.loc[key].to_dict()) for key in chosen for table in (a, b)])

    def _table(self) -> pd.DataFrame:
        if not self._seen:
            raise ReidError("nothing has been evaluated yet; pass this to evaluate as `watch`")
        return pd.concat([self._seen[key] for key in sorted(self._seen, key=str)], ignore_index=True)

    def _whole_gallery(self) -> pd.DataFrame:
        return (table := self._table())[table["gallery_camera"] == ""]

    def _of(self, method: str) -> pd.DataFrame:
        return choose("method", method, dict(iter(self._whole_gallery().groupby("method"))))  # type: ignore[arg-type]

    def _items(self, split: int) -> list[list[Sample]]:
        return [first_of_each_item(side) for side in self.experiment.selections[split].test]

    def _labels(self, side: list[Sample]) -> tuple[np.ndarray, np.ndarray]:
        known = self.experiment.cameras != DRAWN
        people, cameras = zip(
            *((s.tracklet.person, s.tracklet.camera if known else ANY) for s in side), strict=True
        )
        return np.array(people), np.array(cameras)

    def _strip(self, row: dict[Any, Any]) -> tuple[str, np.ndarray, list[tuple[np.ndarray, bool]]]:
        queries, gallery = self._items(row["split"])
        query, matches = queries[row["query"]], [gallery[i] for i in row["top"]]
        title = f"{row['method']}: {query.tracklet.name}, first true match at rank {row['rank']}"
        return (
            title,
            _picture(query),
            [(_picture(match), match.tracklet.person == row["identity"]) for match in matches],
        )


def check_picture_path(path: str | Path) -> Path:
    """Refuse a path among the recorded figures, or that of any file but an earlier such picture.

    Parameters
    ----------
    path : str or Path
        A PNG file.
    """
    if (path := Path(path).expanduser()).resolve().is_relative_to(shipped("figures").resolve()):
        raise ReidError(
            f"{path} is among the recorded figures, which hold no picture of a person; choose another place"
        )
    check_sheet_path(path, None)
    return path


def save_picture(picture: Image.Image, path: str | Path) -> None:
    """Write ranked results as a PNG that only its owner can read, and that is never taken for footage.

    Parameters
    ----------
    picture : Image
        From `Inspection.failures` or `Inspection.disagreements`.
    path : str or Path
        See `check_picture_path`.
    """
    write_sheet(picture, check_picture_path(path), None)


def _picture(sample: Sample) -> np.ndarray:
    """The drawn frame, or a video's middle one."""
    return next(
        sample.tracklet.frames.images([len(sample.tracklet) // 2 if sample.frame is None else sample.frame])
    )


def _summary(queries: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    rows = []
    for keys, own in queries.groupby(["method", *by, "split"], sort=False):
        ap, ranks, ties = (own[column].to_numpy() for column in ("ap", "rank", "ties"))
        cell = pack(Ranking(np.empty(0), ap, ranks, ties, ap), own["identity"].to_numpy())
        values = (*keys, *unpack(cell).scores(METRICS).mean(axis=0), cell)
        rows.append(dict(zip(["method", *by, "split", *METRICS, QUERIES], values, strict=True)))
    return summarise(
        pd.DataFrame(rows, columns=["method", *by, "split", *METRICS, QUERIES]), METRICS, ["method", *by]
    )
