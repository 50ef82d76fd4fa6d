"""Descriptors: from pictures to rows of numbers."""

from collections.abc import Sequence

from reidlib.errors import ReidError, choose
from reidlib.features.base import Descriptor
from reidlib.features.extract import Footage
from reidlib.features.gog import GOG
from reidlib.features.histlbp import HistLBP
from reidlib.features.lomo import LOMO
from reidlib.features.stfv3d import STFV3D
from reidlib.features.whos import WHOS

__all__ = [
    "DESCRIPTORS",
    "GOG",
    "LOMO",
    "STFV3D",
    "WHOS",
    "Descriptor",
    "Footage",
    "HistLBP",
    "feature_names",
    "make_descriptors",
]

DESCRIPTORS: dict[str, type[Descriptor]] = {
    "whos": WHOS,
    "histlbp": HistLBP,
    "lomo": LOMO,
    "gog": GOG,
}


def feature_names(features: str) -> list[str]:
    """The names in a text such as "stfv3d+whos", in the order of their blocks: STFV3D comes last."""
    names, known = [name.strip() for name in features.split("+")], dict.fromkeys([*DESCRIPTORS, "stfv3d"])
    if len(set(names)) < len(names):
        raise ReidError(f"{features!r} names a descriptor twice; name each once")
    for name in names:
        choose("descriptor", name, known)
    return [name for name in known if name in names]


def make_descriptors(features: str | Sequence[Descriptor]) -> list[Descriptor]:
    """The image descriptors named in a text, which leaves out STFV3D. Ready-made ones pass through."""
    if not isinstance(features, str):
        return list(features)
    return [DESCRIPTORS[name]() for name in feature_names(features) if name in DESCRIPTORS]
