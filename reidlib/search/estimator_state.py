"""A user's fitted method as JSON and arrays, with no pickle.

Reading it imports nothing. A class or a function is known only if the user has named it again, or named an
estimator that holds it, or if it is one of scikit-learn's or our own estimators that is already loaded.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from reidlib.errors import ReidError
from reidlib.plugins import label

CONTAINERS = {"list": list, "tuple": tuple}


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """JSON for a value. Its arrays are added to `arrays`."""
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        arrays[name := f"own/{len(arrays)}"] = np.asarray(value)
        return {"array" if isinstance(value, np.ndarray) else "scalar": name}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if type(value) in CONTAINERS.values():
        return {type(value).__name__: [encode(item, arrays) for item in value]}
    if isinstance(value, dict):
        return {"dict": [encode(item, arrays) for item in value.items()]}
    if sparse.issparse(value):
        rows = value.tocsr()
        return {"sparse": encode(((rows.data, rows.indices, rows.indptr), rows.shape), arrays)}
    if isinstance(value, np.random.RandomState):
        return {"random": encode(value.get_state(), arrays)}
    if isinstance(value, BaseEstimator):
        return {"estimator": [label(value), encode(vars(value), arrays)]}
    if callable(value) and "<" not in label(value):
        return {"named": label(value)}
    raise ReidError(
        f"cannot save a {label(value)} without pickle; keep what a method learns in arrays, numbers, text, "
        "or scikit-learn estimators that hold only those"
    )


def decode(node: Any, arrays: dict[str, np.ndarray], known: dict[str, Any]) -> Any:
    """The value that `encode` wrote."""
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    if kind in ("array", "scalar"):
        return arrays[content] if kind == "array" else arrays[content][()]
    if kind == "named":
        return find(content, known)
    if kind == "random":
        (generator := np.random.RandomState()).set_state(decode(content, arrays, known))
        return generator
    if kind == "sparse":
        return sparse.csr_matrix(*decode(content, arrays, known))
    if kind == "estimator":
        found = find(content[0], known)
        estimator: Any = object.__new__(found if isinstance(found, type) else type(found))
        vars(estimator).update(decode(content[1], arrays, known))
        return estimator
    return (CONTAINERS | {"dict": dict})[kind](decode(item, arrays, known) for item in content)


def find(name: str, known: dict[str, Any]) -> Any:
    """What a file refers to, if the user has vouched for it."""
    if name not in known:
        raise ReidError(
            f"it needs {name!r}, and a file is never allowed to import code; "
            "name your method or descriptor again, "
            "with --method or --features, or with `own` in Python"
        )
    return known[name]


def known_from(named: Iterable[Any]) -> dict[str, Any]:
    """By label: what was named, what its estimators hold, and the libraries' loaded estimators."""
    known = {
        label(kind): kind
        for kind in _subclasses(BaseEstimator)
        if kind.__module__.startswith(("sklearn.", "reidlib."))
    }
    for thing in named:
        held = thing.get_params().values() if isinstance(thing, BaseEstimator) else ()
        known |= {
            label(each): each for each in (*held, thing) if callable(each) or isinstance(each, BaseEstimator)
        }
    return known


def _subclasses(kind: type) -> Iterator[type]:
    children: list[type] = kind.__subclasses__()
    for child in children:
        yield child
        yield from _subclasses(child)
