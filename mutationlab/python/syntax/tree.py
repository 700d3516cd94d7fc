"""Small questions about a node and its place in the tree."""

import ast
from collections.abc import Iterator

from mutationlab.python.index import Node, children
from mutationlab.python.source import Source

Function = ast.FunctionDef | ast.AsyncFunctionDef
FUNCTIONS: tuple[type[Function], ...] = (ast.FunctionDef, ast.AsyncFunctionDef)
LOOPS = (ast.For, ast.AsyncFor, ast.While)


def ancestors(source: Source, node: ast.AST) -> Iterator[ast.AST]:
    """From the parent up to the module."""
    above = source.parent(node)
    while above is not None:
        yield above
        above = source.parent(above)


def enclosing(source: Source, node: ast.AST, *kinds: type[Node]) -> Node | None:
    return source.enclosing(node, kinds)


def function_of(source: Source, node: ast.AST) -> Function | None:
    return source.enclosing(node, FUNCTIONS)


def statement_of(source: Source, node: ast.AST) -> ast.stmt:
    found = node if isinstance(node, ast.stmt) else enclosing(source, node, ast.stmt)
    assert found is not None
    return found


def siblings(source: Source, statement: ast.stmt) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """The statements of the same block, before it and after it."""
    parent = source.parent(statement)
    for field in ("body", "orelse", "finalbody"):
        block = getattr(parent, field, [])
        if statement in block:
            at = block.index(statement)
            return block[:at], block[at + 1 :]
    return [], []


def dotted(node: ast.AST | None) -> str:
    """`a.b.c` for a chain of plain names, and "" for anything else."""
    tail = ""
    while isinstance(node, ast.Attribute):
        tail, node = f".{node.attr}{tail}", node.value
    return node.id + tail if isinstance(node, ast.Name) else ""


def last_name(node: ast.AST | None) -> str:
    """`c` for `c` and for `a().b.c`."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def called(node: ast.AST | None) -> str:
    """The last name of what a call calls, and "" for anything else."""
    return last_name(node.func) if isinstance(node, ast.Call) else ""


def is_none(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def integer(node: ast.AST | None) -> int | None:
    """The value of an integer literal, with its sign."""
    sign = 1
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        node, sign = node.operand, -1
    if isinstance(node, ast.Constant) and type(node.value) is int:
        return sign * node.value
    return None


def string(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def shape(node: ast.AST) -> tuple[object, ...]:
    """Equal for the same expression, whatever its layout, and whether it is read or assigned."""
    nodes, found = [node], list[object]()
    for each in nodes:
        nodes += children(each)
        found.append(type(each))
        for field, value in ast.iter_fields(each):
            if field in ("op", "ops"):
                found += map(type, value if field == "ops" else [value])
            elif isinstance(value, list):
                found.append(len(value))
            else:
                found.append(isinstance(value, ast.AST) or repr(value))
    return tuple(found)
