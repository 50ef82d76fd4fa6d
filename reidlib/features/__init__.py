"""Descriptors: from pictures to rows of numbers."""

from collections.abc import Sequence

from reidlib.errors import ReidError, choose
from reidlib.features.base import Descriptor
from reidlib.features.dinov2 import DINOv2
from reidlib.features.footage import Footage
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
    "DINOv2",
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
    "dinov2": DINOv2,
}


def feature_names(features: str) -> list[str]:
    """The names in a text, in the order of their blocks: STFV3D comes last.

    Parameters
    ----------
    features : str
        Such as "stfv3d+whos".
    """
    return list(_parse(features))


def make_descriptors(features: str | Sequence[Descriptor]) -> list[Descriptor]:
    """The image descriptors that a text names, which leaves out STFV3D.

    Parameters
    ----------
    features : str or sequence of Descriptor
        Such as "whos+lomo". "dinov2:NAME_OR_FOLDER" names another model. Descriptors pass through.

    Examples
    --------
    >>> import numpy as np
    >>> (lomo,) = make_descriptors("lomo")
    >>> lomo(np.zeros((2, 128, 48, 3), np.uint8)).shape
    (2, 26960)
    """
    if not isinstance(features, str):
        return list(features)
    named = [(name, model) for name, model in _parse(features).items() if name in DESCRIPTORS]
    return [DINOv2(model) if model else DESCRIPTORS[name]() for name, model in named]


def _parse(features: str) -> dict[str, str]:
    known, models = dict.fromkeys([*DESCRIPTORS, "stfv3d"]), {}
    for part in map(str.strip, features.split("+")):
        name, model = part.split(":", 1) if part.startswith("dinov2:") else (part, "")
        choose("descriptor", name, known)
        if name in models:
            raise ReidError(f"{features!r} names a descriptor twice; name each once")
        models[name] = model
    return {name: models[name] for name in known if name in models}
