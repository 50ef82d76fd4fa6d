"""Imports point one way, file names are distinct, and every public name is documented."""

import ast
import doctest
import inspect
import re
from graphlib import TopologicalSorter
from importlib import import_module
from itertools import combinations
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "reidlib").rglob("*.py")
}
LAYERS = [  # each imports only from itself and from those before it
    *("errors", "jit", "memory", "parallel", "files", "settings", "inputs", "cache", "plugins"),
    *("data", "features", "methods", "reference", "evaluation", "search"),
    *(
        "inspection",
        "typeset",
        "plots",
        "course",
        "published",
        "claims",
        "studies",
        "workflow",
        "scoreboard",
        "cli",
        "__main__",
    ),
]


def imports(module):
    """Late imports count. One that is only for annotations does not."""
    tree = ast.parse(FILES[module].read_bytes())
    typing = (n for n in ast.walk(tree) if isinstance(n, ast.If) and ast.unparse(n.test) == "TYPE_CHECKING")
    skipped = {id(inner) for node in typing for inner in node.body}
    for node in (node for node in ast.walk(tree) if id(node) not in skipped):
        if isinstance(node, ast.ImportFrom):
            yield from (
                f"{node.module}.{a.name}" if f"{node.module}.{a.name}" in FILES else node.module
                for a in node.names
            )
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


GRAPH = {module: set(imports(module)) & FILES.keys() - {"reidlib"} for module in FILES.keys() - {"reidlib"}}


def test_imports_point_one_way():
    def layer(module):
        return LAYERS.index(module.split(".")[1])

    assert [(a, b) for a, used in GRAPH.items() for b in used if layer(b) > layer(a)] == []
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(GRAPH)  # it raises on a cycle


def test_methods_see_no_files():
    used = {b.split(".")[1] for a, own in GRAPH.items() if a.startswith("reidlib.methods") for b in own}
    assert not used & {"data", "features", "cache"}


def test_no_two_names_differ_by_a_final_letter():
    names = sorted(
        {module.rpartition(".")[2] for module in FILES} | {path.stem for path in ROOT.glob("scripts/*.py")}
    )
    assert [(a, b) for a, b in combinations(names, 2) if b[:-1] == a] == []


def public():
    """What the site's reference shows. The papers' transcriptions use the papers' symbols, explained once."""
    page = (ROOT / "docs/site/api.rst").read_text(encoding="utf-8")
    for name, listed in re.findall(r"automodule:: (\S+)(?:\n +:members: (.*))?", page):
        if name.startswith("reidlib.reference"):
            continue
        module = import_module(name)
        own = [
            n for n, value in vars(module).items() if getattr(value, "__module__", "") == name and n[0] != "_"
        ]
        for member in listed.split(", ") if listed else getattr(module, "__all__", own):
            if inspect.isclass(value := getattr(module, member)) or inspect.isfunction(value):
                yield pytest.param(value, id=f"{name}.{member}")


@pytest.mark.parametrize("value", [*public()])
def test_a_public_name_documents_its_parameters(value):
    assert value.__doc__
    section = re.search(r"Parameters\n-+\n(.*?)(\n\n\w+\n---|\Z)", inspect.cleandoc(value.__doc__), re.DOTALL)
    headings = re.findall(r"^(\S[^:\n]*?)(?: : .*)?$", section[1], re.MULTILINE) if section else []
    documented = {name.lstrip("*") for heading in headings for name in heading.split(", ")}
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    assert documented == (set() if is_error else set(inspect.signature(value).parameters))


@pytest.mark.parametrize(
    "module", sorted(name for name, path in FILES.items() if b">>> " in path.read_bytes())
)
def test_the_docstrings_examples_run(module):
    failed, attempted = doctest.testmod(import_module(module), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert attempted and not failed
