"""Small questions about a node and its place in the tree."""

import ast
import functools
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, TypeVarTuple

from mutationlab.python.index import Node, children
from mutationlab.python.source import Source

Answer = TypeVar("Answer")
Arguments = TypeVarTuple("Arguments")


def per_file(
    compute: Callable[[Source, *Arguments], Answer],
) -> Callable[[Source, *Arguments], Answer]:
    """Decorate `f(source, *hashable)` to keep its answers, which callers must not change."""

    @functools.wraps(compute)
    def remembered(source: Source, *arguments: *Arguments) -> Answer:
        key, cache = (compute, *arguments), source.cache
        if key not in cache:
            cache[key] = compute(source, *arguments)
        answer: Answer = cache[key]
        return answer

    return remembered


Function = ast.FunctionDef | ast.AsyncFunctionDef
"""The type of a `def` or an `async def`."""
FUNCTIONS: tuple[type[Function], ...] = (ast.FunctionDef, ast.AsyncFunctionDef)
"""The node types of `def` and `async def`."""
LOOPS = (ast.For, ast.AsyncFor, ast.While)
"""The node types of loop statements."""
_LONG_BLOCK = 50  # In a shorter one, looking at each statement is quicker than bisecting.


def ancestors(source: Source, node: ast.AST) -> Iterator[ast.AST]:
    """The nodes above a node, from its parent up to the module."""
    above = source.parent(node)
    while above is not None:
        yield above
        above = source.parent(above)


def enclosing(source: Source, node: ast.AST, *kinds: type[Node]) -> Node | None:
    """The nearest node above a node that is of one of these types."""
    return source.enclosing(node, kinds)


def function_of(source: Source, node: ast.AST) -> Function | None:
    """The nearest `def` or `async def` around a node."""
    return source.enclosing(node, FUNCTIONS)


def statement_of(source: Source, node: ast.AST) -> ast.stmt:
    """The statement that a node is part of, or the node itself if it is one."""
    found = node if isinstance(node, ast.stmt) else source.enclosing(node, (ast.stmt,))
    assert found is not None
    return found


def siblings(source: Source, statement: ast.stmt) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """The statements of the same block, before it and after it."""
    block, at = place_of(source, statement)
    return block[:at], block[at + 1 :]


def place_of(source: Source, statement: ast.stmt) -> tuple[list[ast.stmt], int]:
    """The block that holds a statement, and its index there."""
    parent = source.parent(statement)
    for field in ("body", "orelse", "finalbody"):
        block = getattr(parent, field, [])
        if len(block) > _LONG_BLOCK:
            at = bisect_left(block, position(statement), key=position)
            if at < len(block) and block[at] is statement:
                return block, at
        elif statement in block:
            return block, block.index(statement)
    return [], 0


def position(node: Any) -> tuple[int, int]:
    """A node's line and column, by which nodes sort in the order of the text."""
    return node.lineno, node.col_offset


def span_of(node: Any) -> tuple[tuple[int, int], tuple[int, int]]:
    """The positions of a node's start and end."""
    return (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)


def is_within(node: ast.AST, outer: ast.AST) -> bool:
    """Whether a node lies in the text of another, or of the module."""
    if isinstance(outer, ast.Module):
        return True
    start, end = span_of(outer)
    return start <= position(node) < end


def is_inert(statement: ast.stmt) -> bool:
    """A docstring, or another literal that stands alone and does nothing."""
    return type(statement) is ast.Expr and type(statement.value) is ast.Constant


def steps(block: list[ast.stmt]) -> list[ast.stmt]:
    """A block's statements, less docstrings and other literals that stand alone."""
    return [each for each in block if type(each) is not ast.Expr or not is_inert(each)]


def dotted(node: ast.AST | None) -> str:
    """`a.b.c` for a chain of plain names, and "" for anything else."""
    if type(node) is ast.Name:
        return node.id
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
    """Whether a node is the literal `None`."""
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
    """The value of a string literal, and None for anything else."""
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
