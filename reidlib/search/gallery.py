"""Rank a gallery's tracklets for one picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from reidlib.data.clips import Clip
from reidlib.data.folders import Contents, find_tracklets
from reidlib.data.frames import ImageFiles
from reidlib.data.images import read_image
from reidlib.errors import ReidError
from reidlib.features.footage import unlabelled
from reidlib.parallel import parallel_map
from reidlib.search.sheet import ROWS, default_path, draw_sheet, printable, write_sheet
from reidlib.search.untrained import untrained_distances

if TYPE_CHECKING:
    from PIL import Image

    from reidlib.search.model import Model

NAMED = 5  # how many notes the text shows


class Match(NamedTuple):
    """A tracklet's place in the ranking.

    Parameters
    ----------
    rank : int
        Counted from 1.
    name : str
        Its path from the gallery's folder.
    distance : float
        Smaller is a better match.
    frames : int
        Its length.
    """

    rank: int
    name: str
    distance: float
    frames: int


@dataclass(frozen=True, repr=False)
class Matches:
    """Every tracklet of a gallery, best first.

    Parameters
    ----------
    image, gallery : Path
        What was searched for, and where.
    contents : Contents
        The gallery's tracklets, and what was skipped.
    ranking : list of Match
        `pandas.DataFrame(matches.ranking)` makes a table of it.
    """

    image: Path
    gallery: Path
    contents: Contents
    ranking: list[Match]

    def __repr__(self) -> str:
        return self.text()

    @property
    def notes(self) -> list[str]:
        """What in the gallery was not searched."""
        clips = {name: clip for name, clip in self.contents.tracklets.items() if isinstance(clip, Clip)}
        damaged = [
            f"{name} is damaged after frame {len(clip)}" for name, clip in clips.items() if clip.cut_short
        ]
        return damaged + [f"skipped {name}" for name in self.contents.skipped]

    def text(self, top: int = 10) -> str:
        """The best matches as a table, then the notes."""
        best, notes = self.ranking[:top], self.notes
        lines = [
            "rank  distance  frames  tracklet",
            *(f"{m.rank:4}  {m.distance:8.4g}  {m.frames:6}  {m.name}" for m in best),
            f"the best {len(best)} of {len(self.ranking)}",
            *notes[:NAMED],
            *([f"and {len(notes) - NAMED} more notes, which --json lists"] if notes[NAMED:] else []),
        ]
        return "\n".join(map(printable, lines))

    def record(self, top: int = 10) -> dict[str, Any]:
        """The same for JSON."""
        return {
            "image": str(self.image),
            "gallery": str(self.gallery),
            "tracklets": len(self.ranking),
            "matches": [match._asdict() for match in self.ranking[:top]],
            "notes": self.notes,
        }

    def sheet(self, top: int = 10) -> "Image.Image":
        """A contact sheet: the picture, beside a row of frames for each of the best matches (50 at most)."""
        rows = [
            (f"{m.rank}. {m.name}", f"distance {m.distance:.4g}", self.contents.tracklets[m.name])
            for m in self.ranking[: min(top, ROWS)]
        ]
        return draw_sheet(read_image(self.image), rows)

    def save_sheet(self, path: str | Path | None = None, top: int = 10) -> Path:
        """Write the sheet as a PNG outside the gallery, by default under a new name in `results/search`."""
        path = default_path(self.image, self.gallery) if path is None else Path(path)
        write_sheet(self.sheet(top), path, self.gallery)
        return path


def search(
    image: str | Path, gallery: str | Path, model: "Model | str | Path | None" = None, own: Sequence[Any] = ()
) -> Matches:
    """Rank tracklets by their distance from the person in one picture. Ties keep the folder's order.

    Parameters
    ----------
    image : str or Path
        A picture of one person, already cropped.
    gallery : str or Path
        A folder of tracklets.
    model : Model, str or Path, optional
        A model or its file. Without one, the matching is untrained.
    own : sequence
        Your own code that the model's file needs. See `Model.load`.

    Returns
    -------
    Matches
    """
    image, gallery = Path(image), Path(gallery)
    read_image(image)  # fail now, not after describing the gallery
    contents = find_tracklets(gallery)
    if isinstance(model, str | Path):
        from reidlib.search.model import Model

        model = Model.load(model, own)
    probe = unlabelled(ImageFiles((image,)))
    videos = parallel_map(unlabelled, contents.tracklets.values(), "reading")
    distances = untrained_distances(probe, videos) if model is None else model.distances(probe, videos)
    if not np.isfinite(distances).all():
        raise ReidError("the model gave a distance that is not a number; fit it again")
    names, order = list(contents.tracklets), np.argsort(distances, kind="stable")
    ranking = [
        Match(k, names[i], float(distances[i]), len(videos[i].tracklet)) for k, i in enumerate(order, 1)
    ]
    return Matches(image, gallery, contents, ranking)
