"""Matching methods. Each sees arrays, never files."""

from typing import Any

from reidlib.errors import choose
from reidlib.methods.base import Embedder, Matcher
from reidlib.methods.baselines.euclidean import Euclidean
from reidlib.methods.baselines.isr import ISR
from reidlib.methods.baselines.kissme import KISSME
from reidlib.methods.baselines.klfda import KLFDA
from reidlib.methods.baselines.lerm import LERM
from reidlib.methods.baselines.psdml import PSDML
from reidlib.methods.baselines.rdc import RDC
from reidlib.methods.baselines.svmml import SVMML
from reidlib.methods.baselines.xqda import XQDA
from reidlib.methods.fusion import Fusion
from reidlib.methods.kvasl import KVASL
from reidlib.methods.phdl import PHDL
from reidlib.methods.samples import Samples
from reidlib.settings import check_settings

__all__ = [
    "ISR",
    "KISSME",
    "KLFDA",
    "KVASL",
    "LERM",
    "METHODS",
    "PHDL",
    "PSDML",
    "RDC",
    "SVMML",
    "XQDA",
    "Embedder",
    "Euclidean",
    "Fusion",
    "Matcher",
    "Samples",
    "make_method",
]

METHODS: dict[str, type[Matcher]] = {
    "euclidean": Euclidean,
    "phdl": PHDL,
    "kvasl": KVASL,
    "kissme": KISSME,
    "rdc": RDC,
    "isr": ISR,
    "xqda": XQDA,
    "psdml": PSDML,
    "lerm": LERM,
    "svmml": SVMML,
    "klfda": KLFDA,
    "fusion": Fusion,
}


def make_method(name: str, /, preset: str | None = None, **settings: Any) -> Matcher:
    """A method by its name, with its settings checked.

    Parameters
    ----------
    name : str
        A key of `METHODS`.
    preset : str, optional
        A named group of settings, such as "published".
    **settings
        The method's own parameters.

    Examples
    --------
    >>> make_method("xqda", ridge=0.003)
    XQDA(ridge=0.003)
    """
    method = choose("method", name, METHODS)
    check_settings(method.__init__, settings)
    return method(**settings) if preset is None else method.preset(preset, **settings)
