"""The global names that a cell reads and sets, from its source."""

import ast
import symtable
from collections.abc import Iterator
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager


class Names(NamedTuple):
    """`reads` are taken from other cells. `sets` are assigned, or changed in place.

    `later` has, for each function or class that the cell defines, the names that it reads when it is called.
    """

    reads: set[str]
    sets: set[str]
    later: dict[str, set[str]]


def names_in(source: str) -> Names:
    """Code with a syntax error has no names."""
    found = Names(set(), set(), {})
    try:
        for statement in ast.parse(TransformerManager().transform_cell(source)).body:
            _add(statement, found)
    except SyntaxError:
        pass
    return found


def assigns_only_literals(source: str) -> bool:
    """Whether a cell is like a parameters cell."""
    try:
        for statement in ast.parse(source).body:
            ast.literal_eval(statement.value)  # type: ignore[attr-defined]
    except (SyntaxError, ValueError, AttributeError, TypeError):
        return False
    return True


def _add(statement: ast.stmt, found: Names) -> None:
    if isinstance(statement, ast.For | ast.With | ast.If):  # in order, so a loop's own names are no input
        for part in _heads(statement) + statement.body + getattr(statement, "orelse", []):
            _add(part, found)
        return
    match statement:  # as IPython rewrites `%time x = 1` and `%%capture`
        case ast.Expr(
            ast.Call(
                ast.Attribute(ast.Call()), [ast.Constant("time" | "capture"), *_, ast.Constant(str(code))]
            )
        ):
            for part in ast.parse(code).body:
                _add(part, found)
            return
    table = symtable.symtable(ast.unparse(statement), "cell", "exec")
    reads = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_referenced()}
    sets = {
        symbol.get_name() for symbol in table.get_symbols() if symbol.is_assigned() or symbol.is_imported()
    }
    inner = {name for child in table.get_children() for name in _globals(child)}
    nodes = list(ast.walk(statement))
    walrus = {node.target.id for node in nodes if isinstance(node, ast.NamedExpr)}
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        found.later[statement.name] = inner
        bodies = (child for child in table.get_children() if isinstance(child, symtable.Class))  # run at once
        reads |= {symbol.get_name() for body in bodies for symbol in body.get_symbols() if symbol.is_global()}
    else:
        loops = {
            n.id
            for c in nodes
            if isinstance(c, ast.comprehension)
            for n in ast.walk(c.target)
            if isinstance(n, ast.Name)
        }
        changed = set(_changed_in_place(nodes))
        reads, sets = (reads | inner | changed) - walrus - loops, (sets | changed) - loops
    found.reads.update(reads - found.sets)
    found.sets.update(sets)


def _heads(statement: ast.For | ast.With | ast.If) -> list[ast.stmt]:
    """The first line of a block, as plain statements."""
    pairs: list[tuple[ast.expr | None, ast.expr]]
    if isinstance(statement, ast.With):
        pairs = [(item.optional_vars, item.context_expr) for item in statement.items]
    else:
        pairs = [
            (None, statement.test) if isinstance(statement, ast.If) else (statement.target, statement.iter)
        ]
    return [ast.Assign([target], value, lineno=0) if target else ast.Expr(value) for target, value in pairs]


def _globals(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in table.get_symbols() if symbol.is_global())
    for child in table.get_children():
        yield from _globals(child)


def _changed_in_place(nodes: list[ast.AST]) -> Iterator[str]:
    """The x of `x += 1`, `x[i] = 1`, `x.a = 1` and `x.append(1)`."""
    for node in nodes:
        match node:
            case (
                ast.AugAssign(target=target)
                | ast.Subscript(value=target, ctx=ast.Store())
                | ast.Attribute(value=target, ctx=ast.Store())
                | ast.Expr(
                    ast.Call(ast.Attribute(target, "append" | "extend" | "update" | "fit" | "set_params"))
                )
            ):
                while isinstance(target, ast.Subscript | ast.Attribute):
                    target = target.value
                if isinstance(target, ast.Name):
                    yield target.id
