"""Find the nodes that spell a name, at a cost that does not grow with the function around them."""

import ast
import itertools
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any

from mutationlab.python.source import Source
from mutationlab.python.syntax.caching import per_file
from mutationlab.python.syntax.tree import FUNCTIONS, dotted

_BINDERS: set[type] = {*FUNCTIONS, ast.ClassDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar}
_BINDERS |= {ast.arg, ast.alias}
_STATEMENTS = (ast.stmt, ast.ExceptHandler, ast.match_case)
# Searching the text is quick, but costs as much for each name. So once searches have covered a
# file this many times, all its names are put in a table.
_PASSES_BEFORE_TABLE = 32
_SHORT_LINES = 60  # A search of fewer lines is never worth a table.


def occurrences(source: Source, name: str, first: Any, last: Any) -> Iterator[ast.AST]:
    """The nodes that read or bind a name, from one statement to the end of another.

    The name is `x`, `self.x`, or `.x` for that attribute of any object.
    """
    if first is source.tree:
        return between(source, name, (1, 0), (len(source.lines), sys.maxsize))
    start, end = (first.lineno, first.col_offset), (last.end_lineno, last.end_col_offset)
    return between(source, name, start, end)


def between(
    source: Source, name: str, start: tuple[int, int], end: tuple[int, int]
) -> Iterator[ast.AST]:
    """The same, in the statements that start between two positions."""
    if not name or start > end:
        return iter(())
    if end[0] - start[0] > _SHORT_LINES:
        searched = source.cache[occurrences] = source.cache.get(occurrences, 0) + end[0] - start[0]
        if searched > _PASSES_BEFORE_TABLE * len(source.lines):
            return _from_table(source, name, start, end)
    return _from_text(source, name, start, end)


def _from_text(
    source: Source, name: str, start: tuple[int, int], end: tuple[int, int]
) -> Iterator[ast.AST]:
    """The text only tells which statements can hold the name at all."""
    code, starts, seen = source.code, source.line_starts, set()
    _, dot, word = name.rpartition(".")
    joiners = ("_",) if dot else ("_", ".")
    at, stop = starts[start[0] - 1], starts[end[0]]
    while word and (at := code.find(word, at, stop)) >= 0:
        before, at = code[at - 1 : at], at + len(word)
        after = code[at : at + 1]
        if before in joiners or after == "_" or before.isalpha() or after.isalnum():
            continue
        line = bisect_left(starts, at)
        at = starts[line]
        for statement in source.on_line(line):
            if statement in seen:
                continue
            seen.add(statement)
            if not start <= _start(statement) <= end:
                continue
            if dot:
                yield from _attributes(source.parts(statement), name, word)
                continue
            for node in source.parts(statement):
                if type(node) is ast.Name:
                    if node.id == name:
                        yield node
                elif type(node) in _BINDERS and _bound(node) == name:
                    yield node


def _attributes(nodes: list[ast.AST], name: str, last: str) -> list[ast.Attribute]:
    found = [node for node in nodes if type(node) is ast.Attribute and node.attr == last]
    return found if name == f".{last}" else [node for node in found if dotted(node) == name]


def _from_table(
    source: Source, name: str, start: tuple[int, int], end: tuple[int, int]
) -> Iterator[ast.AST]:
    places, nodes = _table(source).get(name, ([], []))
    return map(nodes.__getitem__, range(bisect_left(places, start), bisect_right(places, end)))


@per_file
def _table(source: Source) -> dict[str, tuple[list[tuple[int, int]], list[ast.AST]]]:
    """For each name, where the statements of its nodes start, and those nodes."""
    table: dict[str, tuple[list[tuple[int, int]], list[ast.AST]]] = {}
    place = (1, 0)
    for node in itertools.islice(source.walk(source.tree), 1, None):
        if isinstance(node, _STATEMENTS):
            place = _start(node)
        if type(node) is ast.Name:
            names = [node.id]
        elif type(node) is ast.Attribute:
            names = [f".{node.attr}", dotted(node)]
        elif type(node) in _BINDERS:
            names = [_bound(node)]
        else:
            continue
        for name in names:
            places, nodes = table.setdefault(name, ([], []))
            places.append(place)
            nodes.append(node)
    return table


def _start(statement: Any) -> tuple[int, int]:
    if type(statement) is ast.match_case:
        statement = statement.pattern
    return statement.lineno, statement.col_offset


def _bound(node: Any) -> str:
    if type(node) is ast.alias:
        return node.asname or node.name.partition(".")[0]
    name: str | None = node.arg if type(node) is ast.arg else node.name
    return name or ""
