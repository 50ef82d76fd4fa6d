"""Descriptors: from pictures to rows of numbers."""

from collections.abc import Sequence
from typing import Any

from reidlib.errors import ReidError, choose
from reidlib.features.base import Descriptor
from reidlib.features.dinov2 import DINOv2
from reidlib.features.footage import Footage
from reidlib.features.function import Function
from reidlib.features.gog import GOG
from reidlib.features.histlbp import HistLBP
from reidlib.features.lomo import LOMO
from reidlib.features.stfv3d import STFV3D
from reidlib.features.whos import WHOS
from reidlib.plugins import is_own_name, label, load_named

__all__ = [
    "DESCRIPTORS",
    "GOG",
    "LOMO",
    "STFV3D",
    "WHOS",
    "DINOv2",
    "Descriptor",
    "Footage",
    "Function",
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
        Such as "whos+lomo". "dinov2:NAME_OR_FOLDER" names another model, and `module:Name` your own.
        Descriptors pass through, and functions are wrapped.

    Examples
    --------
    >>> import numpy as np
    >>> (lomo,) = make_descriptors("lomo")
    >>> lomo(np.zeros((2, 128, 48, 3), np.uint8)).shape
    (2, 26960)
    """
    if not isinstance(features, str):
        return [*map(_as_descriptor, features if isinstance(features, Sequence) else [features])]
    named = [(name, model) for name, model in _parse(features).items() if name != "stfv3d"]
    return [
        DINOv2(model)
        if model
        else _as_descriptor(load_named(name) if is_own_name(name) else DESCRIPTORS[name])
        for name, model in named
    ]


def descriptor_name(descriptor: Descriptor) -> str:
    """What results call a descriptor.

    Parameters
    ----------
    descriptor : Descriptor
        A function goes by `module:name`, and any other by its class.
    """
    return (
        label(descriptor.function) if isinstance(descriptor, Function) else type(descriptor).__name__.lower()
    )


def _as_descriptor(given: Any) -> Descriptor:
    if isinstance(given, type) and issubclass(given, Descriptor):
        return given()
    if isinstance(given, type) or not callable(given):
        raise ReidError(
            f"{label(given)} is not a descriptor; give a Descriptor, or a function that embeds pictures"
        )
    return given if isinstance(given, Descriptor) else Function(given)


def _parse(features: str) -> dict[str, str]:
    known, models = dict.fromkeys([*DESCRIPTORS, "stfv3d"]), {}
    for part in map(str.strip, features.split("+")):
        name, model = part.split(":", 1) if part.startswith("dinov2:") else (part, "")
        if not is_own_name(name):
            choose("descriptor", name, known)
        if name in models:
            raise ReidError(f"{features!r} names a descriptor twice; name each once")
        models[name] = model
    return {
        name: models[name]
        for name in [*DESCRIPTORS, *filter(is_own_name, models), "stfv3d"]
        if name in models
    }
