"""What the readers of users' data share: ids as text, tracklets' names, and counts of what is left out."""

from collections.abc import Iterable, Sequence
from unicodedata import normalize

from reidlib.data.dataset import ANY, Frames, Tracklet
from reidlib.data.folders import natural_key

Entry = tuple[str, str, str, Frames]  # camera, person, track (which may be empty), frames


def clean(text: str) -> str:
    """One spelling of an id, whichever way its accents are stored and whatever spaces surround it."""
    return normalize("NFC", text.encode(errors="backslashreplace").decode().replace("\0", "").strip())


def make_tracklets(entries: Iterable[Entry]) -> tuple[Tracklet, ...]:
    """Name and order the tracklets by their labels alone, so that every format gives the same scores."""
    made: dict[str, Tracklet] = {}
    for *labels, frames in entries:
        camera, person, track = (clean(str(label)) for label in labels)
        camera = f"{ANY}_" if camera == ANY else camera  # which would stand for every camera
        name = "/".join(filter(None, (camera, person, track)))
        while name in made:
            name += "+"
        made[name] = Tracklet(name, person, camera, frames)
    return tuple(made[name] for name in sorted(made, key=natural_key))


def counted(what: str, names: Sequence[str]) -> tuple[str, ...]:
    """A line with the number of `names` and the first few, or no line if there are none."""
    shown = ", ".join(repr(name) for name in names[:3]) + ", ..." * (len(names) > 3)
    return (f"{what}: {len(names)} ({shown})",) if names else ()
