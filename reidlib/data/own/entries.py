"""What every reader returns, and the words that files use for roles and labels."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from reidlib.data.dataset import GALLERY, QUERY, TRAIN
from reidlib.data.frames import Frames
from reidlib.errors import ReidError

TEST = "test"  # the gallery if the data has queries, and otherwise the people to test on
ROLES = dict.fromkeys(("train", "training", "trainval", "val", "valid", "validation"), TRAIN)
ROLES |= dict.fromkeys(("query", "queries", "probe", "probes"), QUERY)
ROLES |= {"gallery": GALLERY, "test": TEST, "testing": TEST}
FILLERS = {"bounding", "box", "bbox", "image", "images", "img", "imgs", "mask", "v2", "all", "set", "data"}
ALIASES = {  # of arrays and of columns, in lower case
    "person": (
        *("ids", "id", "person", "persons", "people", "person_id", "person_ids", "pids", "pid"),
        *("identity", "labels", "label", "y"),
    ),
    "camera": (
        "cameras",
        "camera",
        "camera_id",
        "camera_ids",
        "cams",
        "cam",
        "camids",
        "camid",
        "cam_id",
        "cam_ids",
    ),
    "track": ("tracks", "track", "track_id", "track_ids", "tracklets", "tracklet"),
    "frame": ("frame",),
    "role": ("role", "roles"),
    "path": ("path", "paths", "img_path", "img_paths", "image_path", "file", "filename", "filenames"),
}
MAYBE_ROLE = ("split", "subset", "set", "partition")


class Entry(NamedTuple):
    """One tracklet, labelled as its file has it."""

    camera: str
    person: str
    track: str
    frames: Frames
    role: str = ""


class Reading(NamedTuple):
    """A reader's entries, a phrase for `how` it found the labels, what it left out, and what is wrong."""

    entries: Sequence[Entry]
    how: str
    notes: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    zero_is_distractor: bool = False


def named_as(names: Iterable[tuple[str, str]]) -> str:
    """A phrase for the columns or arrays that hold each kind of label, from (name, kind) pairs."""
    return ", ".join(name if name == kind else f"{name} ({kind})" for name, kind in names)


def hold_roles(texts: Iterable[str]) -> bool:
    """Whether a column or array of `MAYBE_ROLE` is meant as roles: all its values are, or one is a query."""
    roles = {role_of(text) for text in set(texts)}
    return QUERY in roles or "" not in roles


def require_no_hidden_queries(unused: Iterable[str]) -> None:
    """Refuse a column or array such as is_query, which states queries in a way that is not read."""
    for name in unused:
        if re.search("quer|galler|probe", name, re.IGNORECASE):
            raise ReidError(
                f"{name} seems to state the queries; give each sample a role instead (train, "
                "query or gallery), or remove it"
            )


def role_of(text: str) -> str:
    """The role in a name such as "Query" or "bounding_box_train", or "" if it is not one."""
    words = [word for word in re.split(r"[ _-]+", text.casefold()) if word not in FILLERS]
    return ROLES.get(words[0], "") if len(words) == 1 else ""
