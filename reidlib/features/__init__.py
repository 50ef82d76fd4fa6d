"""Descriptors: from pictures to rows of numbers."""

from collections.abc import Sequence

from reidlib.errors import ReidError, choose
from reidlib.features.base import Descriptor
from reidlib.features.extract import Footage
from reidlib.features.whos import WHOS

__all__ = ["DESCRIPTORS", "WHOS", "Descriptor", "Footage", "make_descriptors"]

DESCRIPTORS: dict[str, type[Descriptor]] = {
    "whos": WHOS,
}


def make_descriptors(features: str | Sequence[Descriptor]) -> list[Descriptor]:
    """The descriptors named in a text such as "whos+stfv3d". Ready-made ones pass through."""
    if not isinstance(features, str):
        return list(features)
    names = [name.strip() for name in features.split("+")]
    if len(set(names)) < len(names):
        raise ReidError(f"{features!r} names a descriptor twice; name each once")
    return [choose("descriptor", name, DESCRIPTORS)() for name in names]
