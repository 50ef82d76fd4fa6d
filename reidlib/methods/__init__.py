"""Matching methods. Each sees arrays, never files."""

from inspect import signature
from typing import Any

from sklearn.base import clone

from reidlib.errors import ReidError, choose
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
from reidlib.methods.transformer import Transformed, as_method
from reidlib.plugins import is_own_name, load_named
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
    "Transformed",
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
        A key of `METHODS`, or `module:Name` for a `Matcher`, a `Tuned` or a scikit-learn transformer.
    preset : str, optional
        A named group of settings, such as "published".
    **settings
        The method's own parameters.

    Examples
    --------
    >>> make_method("xqda", ridge=0.003)
    XQDA(ridge=0.003)
    """
    found = load_named(name) if is_own_name(name) else choose("method", name, METHODS)
    if isinstance(found, type) and issubclass(found, Matcher):
        check_settings(found.__init__, settings)
        return found(**settings) if preset is None else found.preset(preset, **settings)
    if preset is not None:
        raise ReidError(f"{name} has no presets; leave out preset={preset}")
    method = as_method(
        clone(found) if hasattr(found, "get_params") and not isinstance(found, type) else _built(name, found)
    )
    names = {key.removeprefix("transformer__"): key for key in method.get_params() if key != "transformer"}
    return method.set_params(**{choose("setting", key, names): value for key, value in settings.items()})


def _built(name: str, maker: Any) -> Any:
    """What a class or a function gives when it is called without arguments."""
    try:
        signature(maker).bind()
    except TypeError as error:
        raise ReidError(
            f"{name} is not a method; name a Matcher, a scikit-learn transformer, "
            "or a function without arguments "
            "that returns one. A function that embeds pictures goes in --features"
        ) from error
    return maker()
