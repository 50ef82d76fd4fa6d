"""A sweep's grid, from flags or a YAML file, as a list of checked points."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from reidlib.errors import ReidError
from reidlib.workflow.parameters import check, split

MAX_POINTS = 10_000
SECTIONS = ("grid", "parameters")


class TextLoader(yaml.BaseLoader):
    """Leaves every value as text, where YAML would read `no` as False and `010` as 8."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a name is given twice", problem_mark=node.start_mark)
        return mapping


def read_config(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `grid` and the fixed `parameters` in a YAML file."""
    cure = "write it as `grid: {NAME: [V1, V2]}` and `parameters: {NAME: VALUE}`"
    try:
        config = yaml.load(path.read_bytes(), TextLoader)
    except yaml.reader.ReaderError as error:
        raise ReidError(f"{path} is not UTF-8 text, or has a control character; save it as UTF-8") from error
    except yaml.YAMLError as error:
        raise ReidError(f"cannot read {path} ({' '.join(str(error).split())}); {cure}") from error
    if not isinstance(config, dict):
        raise ReidError(f"{path} has no sections; {cure}")
    for name, section in config.items():
        if name not in SECTIONS or not isinstance(section or {}, dict):
            raise ReidError(f"cannot use the section {name!r} of {path}; {cure}")
    return config.get("grid") or {}, config.get("parameters") or {}


def with_config(
    grid: dict[str, Any], fixed: dict[str, Any], path: Path | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Add a YAML file's entries to the flags' own. A flag replaces any entry of its name."""
    file_grid, file_fixed = read_config(path) if path else ({}, {})
    return (
        {name: values for name, values in file_grid.items() if name not in fixed} | grid,
        {name: value for name, value in file_fixed.items() if name not in grid} | fixed,
    )


def items(text: str) -> Iterator[str]:
    """Cut text at the commas that are outside brackets and quotes."""
    start, depth, quote, previous = 0, 0, "", ","
    for place, letter in enumerate(text + ","):
        if quote:
            quote = "" if letter == quote else quote
        elif letter in "'\"" and previous in ",[({:":
            quote = letter
        elif letter == "," and not depth:
            yield text[start:place].strip()
            start = place + 1
        else:
            depth += (letter in "[({") - (letter in "])}")
        previous = letter.strip() or previous
    if start <= len(text):
        raise ValueError(text)


def read_item(item: str) -> Any:
    """One value of `V1,V2...`: quoted text, a list in brackets, or bare text."""
    if not item:
        raise ValueError(item)
    if item[0] in "'\"" and item[-1] == item[0]:
        return item[1:-1]
    return split(item) if item[0] + item[-1] in ("[]", "()") else item


def listed(name: str, values: Any) -> Any:
    """The values of one axis, given as a sequence or as the text after `NAME=`."""
    try:
        values = [read_item(item) for item in items(values)] if isinstance(values, str) else values
        if len(values) and not isinstance(values, Mapping):
            return values
    except (ValueError, TypeError):
        pass
    raise ReidError(f"cannot read the grid of {name!r} from {values!r}; list values as 1,2 or [1,2],[1,3]")


def axis(name: str, values: Any, kinds: Mapping[str, Any], notebook: str) -> list[Any]:
    """The values in their parameter's type. For a text parameter, `[1, 2]` stands for "1,2"."""
    checked: dict[str, Any] = {}
    for given in values:
        joined = kinds.get(name) is str and isinstance(given, list | tuple)
        text = ",".join(map(str, given)) if joined else given
        value = check({name: text}, kinds, notebook)[name]
        if (key := json.dumps(value, sort_keys=True)) in checked:
            raise ReidError(f"the grid of {name!r} has {value!r} twice; keep one")
        checked[key] = value
    return list(checked.values())


def expand(grid: Mapping[str, Any], kinds: Mapping[str, Any], notebook: str) -> list[dict[str, Any]]:
    """Every combination of the grid's values, the last name changing fastest."""
    if not grid:
        raise ReidError("there is nothing to sweep; give --grid NAME=V1,V2 or --config FILE")
    if "output_dir" in grid:
        raise ReidError("output_dir cannot be swept; each point gets its own folder under --out")
    lists = {name: listed(name, values) for name, values in grid.items()}
    if (size := math.prod(map(len, lists.values()))) > MAX_POINTS:
        raise ReidError(f"the grid has {size:,} points, over the limit of {MAX_POINTS:,}; use fewer values")
    axes = [axis(name, values, kinds, notebook) for name, values in lists.items()]
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]
