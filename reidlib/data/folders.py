"""Find the tracklets in a folder of a user's own footage. No picture is decoded."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from reidlib.data.clips import Clip
from reidlib.data.frames import Frames, ImageFiles
from reidlib.data.images import is_our_output
from reidlib.data.labels import natural_key
from reidlib.errors import ReidError
from reidlib.files import MANIFEST

PICTURES = (".bmp", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
CLIPS = (
    ".avi",
    ".flv",
    ".gif",
    ".m4v",
    ".mkv",
    ".mov",
    ".mp4",
    ".mpeg",
    ".mpg",
    ".mts",
    ".ts",
    ".webm",
    ".wmv",
)
LITTER = ("thumbs.db", "desktop.ini", ".ds_store", "__macosx")  # what file managers leave, besides "._*"
MAX_DEPTH = 50  # levels of folders


class Contents(NamedTuple):
    """Each tracklet's frames, and what was passed over. Both go by their paths from the root, with "/"."""

    tracklets: dict[str, Frames]
    skipped: list[str]


def files_of(frames: Frames) -> tuple[Path, ...]:
    """The files that hold a tracklet's frames."""
    return (frames.path,) if isinstance(frames, Clip) else getattr(frames, "paths", ())


def find_tracklets(root: Path, strict: bool = True) -> Contents:
    """A tracklet for each clip, each folder of pictures at any depth, and each picture in `root` itself.

    Other files, hidden ones, empty folders, reidlib's own output and links to a folder above are listed as
    skipped. So are `dead_links`, unless `strict`.
    """
    if not root.exists():
        raise ReidError(f"{root} does not exist; give a folder of tracklets")
    found = (
        list(_walk(root, "", ()))
        if root.is_dir()
        else [(root.name, None if is_our_output(root) else _alone(root))]
    )
    tracklets = {name: frames for name, frames in found if frames is not None}
    skipped = [name for name, frames in found if frames is None]
    if (strict or not tracklets) and (dead := dead_links(root, skipped)):
        raise ReidError(dead[0])
    if not tracklets:
        phone = any(name.lower().endswith((".heic", ".heif")) for name in skipped)
        cure = "save its HEIC photos as JPEG" if phone else "use files such as .png, .jpg, .mp4 or .avi"
        raise ReidError(f"there is no picture or video in {root}; {cure}")
    return Contents(tracklets, skipped)


def dead_links(root: Path, skipped: list[str]) -> list[str]:
    """A message for each skipped link that leads nowhere and is not hidden."""
    links = (path for name in skipped if (path := root / name).is_symlink() and not path.name.startswith("."))
    return [f"the link {link} leads nowhere; repair or remove it" for link in links if not link.exists()]


def _walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, Frames | None]]:
    """Each tracklet under `folder` by name, and None for each thing that is skipped."""
    if len(above) > MAX_DEPTH:
        top = above[0] / prefix.partition("/")[0]
        raise ReidError(
            f"{top} is over {MAX_DEPTH} folders deep; move the footage up, or give a deeper folder"
        )
    real, pictures = folder.resolve(), []
    entries = [] if any(parent.is_relative_to(real) for parent in above) else _entries(folder)
    for entry in entries:
        path, name = folder / entry.name, prefix + entry.name
        if entry.name.startswith("."):
            yield name, None
        elif entry.is_dir() and not (path / MANIFEST).exists():
            yield from _walk(path, name + "/", (*above, real))
        elif not entry.is_file() or is_our_output(path):
            yield name, None
        elif prefix and entry.name.lower().endswith(PICTURES):
            pictures.append(path)
        else:
            yield name, _alone(path)
    if pictures:
        yield prefix.removesuffix("/"), ImageFiles(tuple(pictures))
    if not entries:
        yield prefix, None


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    kept = (e for e in os.scandir(folder) if e.name.lower() not in LITTER and not e.name.startswith("._"))
    return sorted(kept, key=lambda entry: natural_key(entry.name))


def _alone(path: Path) -> Frames | None:
    """The tracklet that one file makes, if any."""
    suffix = path.suffix.lower()
    return Clip(path) if suffix in CLIPS else ImageFiles((path,)) if suffix in PICTURES else None
