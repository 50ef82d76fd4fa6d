"""A notebook's parameters, and values from the shell or from Python turned into their types.

papermill alone runs the default after a misspelt name, and passes `false` and `[1,2]` on as strings.
"""

import ast
import difflib
import math
import os
import typing
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, get_args, get_origin

import numpy as np
import yaml

from reidlib.errors import ReidError

if TYPE_CHECKING:  # nbformat is slow to import, and `reidlib evaluate` reads its settings here
    from nbformat import NotebookNode

WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None, "null": None}
SCALARS = (NoneType, bool, int, float)


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """Split each `NAME=VALUE` at its first equals sign."""
    values = {}
    for assignment in assignments:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise ReidError(f"cannot read the parameter {assignment!r}; write it as NAME=VALUE")
        if name in values:
            raise ReidError(f"the parameter {name!r} is given twice; keep one")
        values[name] = value
    return values


def literal(text: str) -> Any:
    """Read text of no known type: `false`, `none`, `12`, `1e-3`, `[1,2]`, `{a: 1}`, or else the text."""
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        number = float(text)
        return int(number) if "." not in text and number.is_integer() and abs(number) < 2**53 else number
    if text.startswith(("[", "{")):
        with suppress(ValueError):
            return convert(text, list | dict)
    return text


def convert(value: Any, kind: Any) -> Any:
    """Return `value` as plain data of the type `kind`, or raise ValueError. Tuples become lists."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    origin, inner = get_origin(kind) or kind, get_args(kind)
    if origin in (UnionType, typing.Union):
        for option in sorted(inner, key=lambda option: (option is str, option not in SCALARS)):
            with suppress(ValueError):  # narrowest first, since any text is a str
                return convert(value, option)
    elif kind is Any:
        plain = bool | int | float | list | dict | str | None
        return literal(value) if isinstance(value, str) else convert(value, plain)
    elif origin in (list, tuple, dict):
        return convert_container(value, origin, inner)
    elif origin is typing.Literal:
        if (value := convert(value, type(inner[0]))) in inner:
            return value
    else:
        return convert_scalar(value, kind)
    raise ValueError(value)


def convert_scalar(value: Any, kind: Any) -> Any:
    """A string keeps its spelling (`007`), an int may stand for a float, and a bool is no number."""
    if kind is str:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
    elif isinstance(value, str):
        value = literal(value)
    if kind is float and type(value) is int:
        return float(value)
    if type(value) is not kind or (kind is float and math.isnan(value)):
        raise ValueError(value)
    return value


def convert_container(value: Any, origin: type, inner: tuple[Any, ...]) -> list[Any] | dict[str, Any]:
    """Convert each item of a sequence, of a mapping, or of text such as `a,b`, `[a, b]` or `{a: 1}`."""
    value = split(value) if isinstance(value, str) else value
    if origin is dict and isinstance(value, Mapping):
        return {convert(key, str): convert(item, inner[1] if inner else Any) for key, item in value.items()}
    if origin is not dict and isinstance(value, list | tuple | range):
        fixed = origin is tuple and inner and ... not in inner
        kinds = inner if fixed else [inner[0] if inner else Any] * len(value)
        return [convert(item, kind) for item, kind in zip(value, kinds, strict=True)]
    raise ValueError(value)


def split(text: str) -> Any:
    """Take text apart at brackets and commas, leaving every item as text."""
    if text.startswith("(") and text.endswith(")"):
        text = f"[{text[1:-1]}]"
    if not text.startswith(("[", "{")):
        return [item.strip() for item in text.split(",")] if text else []
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(text) from error


def type_of(default: Any) -> Any:
    """The type that a default without an annotation implies."""
    if isinstance(default, list | tuple) and default:
        return list[typing.Union[tuple(map(type_of, default))]]  # type: ignore[misc]  # noqa: UP007
    return Any if default is None else type(default)


def declaration(statement: ast.stmt) -> tuple[str, Any, Any]:
    """The name, the type and the default in `name = literal` or `name: type = literal`."""
    match statement:
        case ast.Assign(targets=[ast.Name(name)], value=default):
            return name, type_of(ast.literal_eval(default)), ast.literal_eval(default)
        case ast.AnnAssign(target=ast.Name(name), annotation=annotation, value=ast.expr() as default):
            kind = eval(ast.unparse(annotation), {**vars(typing), "typing": typing})
            return name, kind, ast.literal_eval(default)
    raise ValueError(statement)


def declarations(notebook: "NotebookNode", name: str) -> list[tuple[str, Any, Any]]:
    """Each line of the notebook's one cell tagged `parameters`."""
    cells = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    if len(cells) != 1:
        raise ReidError(f"{name} has {len(cells)} cells tagged 'parameters'; tag exactly one")
    try:
        return list(map(declaration, ast.parse(cells[0].source).body))
    except (SyntaxError, ValueError, NameError, TypeError) as error:
        raise ReidError(
            f"the parameters cell of {name} may hold only lines like `seed = 0` or `seed: int = 0`; "
            "move imports and derived values to a later cell"
        ) from error


def declared(notebook: "NotebookNode", name: str) -> dict[str, Any]:
    """The type of each parameter."""
    return {parameter: kind for parameter, kind, _ in declarations(notebook, name)}


def defaults(notebook: "NotebookNode", name: str) -> dict[str, Any]:
    """The default of each parameter."""
    return {parameter: default for parameter, _, default in declarations(notebook, name)}


def check(values: Mapping[str, Any], kinds: Mapping[str, Any], notebook: str) -> dict[str, Any]:
    """Convert each value to its parameter's type; refuse unknown names and wrong types."""
    checked = {}
    for name, value in values.items():
        if name not in kinds:
            close = difflib.get_close_matches(name, kinds, n=1)
            cure = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(kinds)}"
            raise ReidError(f"{notebook} has no parameter {name!r}; {cure}")
        try:
            checked[name] = convert(value, kinds[name])
        except ValueError:
            wanted = kinds[name].__name__ if type(kinds[name]) is type else kinds[name]
            raise ReidError(f"the parameter {name!r} of {notebook} must be {wanted}, not {value!r}") from None
    return checked


def portable(value: Any) -> Any:
    """Cut each absolute path down to its last part, so that a record names no folder of this machine."""
    from reidlib.data.benchmarks import BENCHMARKS

    if isinstance(value, list):
        return [portable(item) for item in value]
    if isinstance(value, dict):
        return {name: portable(item) for name, item in value.items()}
    if not (isinstance(value, str) and (Path(value).is_absolute() or value.startswith(("~/", "~\\")))):
        return value
    name = Path(value).name
    return f"./{name}" if name in ("synthetic", *BENCHMARKS) else name  # a folder is not the benchmark
