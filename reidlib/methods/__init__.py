"""Matching methods. Each sees arrays, never files."""

from typing import Any

from reidlib.errors import choose
from reidlib.methods.base import Matcher
from reidlib.methods.euclidean import Euclidean
from reidlib.methods.phdl import PHDL
from reidlib.methods.samples import Samples
from reidlib.settings import check_settings

__all__ = ["METHODS", "PHDL", "Euclidean", "Matcher", "Samples", "make_method"]

METHODS: dict[str, type[Matcher]] = {
    "euclidean": Euclidean,
    "phdl": PHDL,
}


def make_method(name: str, /, preset: str | None = None, **settings: Any) -> Matcher:
    """The method called `name`, with its settings checked."""
    method = choose("method", name, METHODS)
    check_settings(method.__init__, settings)
    return method(**settings) if preset is None else method.preset(preset, **settings)
