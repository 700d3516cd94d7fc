"""How a value is used: where a name such as `x` or `self.x` appears, and what is done with it."""

import ast
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any

from mutationlab.python.source import Source
from mutationlab.python.syntax.caching import per_file
from mutationlab.python.syntax.occurrences import between, occurrences
from mutationlab.python.syntax.tree import dotted, function_of, position, span_of, statement_of

UseTest = Callable[[Source, ast.expr], bool]

_SHORT_LINES = 60  # So many lines are read again for each question, and more only once.


def uses(source: Source, name: str, first: ast.AST, last: Any = None) -> Iterator[ast.expr]:
    """Each `x`, `self.x` or `.x` (of any object) in a node, or from one statement to another."""
    if isinstance(first, ast.expr):
        for node in source.walk(first):
            if isinstance(node, ast.Name | ast.Attribute) and _spells(node, name):
                yield node
    else:
        for node in occurrences(source, name, first, last or first):
            if isinstance(node, ast.expr):
                yield node


def _spells(node: ast.Name | ast.Attribute, name: str) -> bool:
    if isinstance(node, ast.Name):
        return node.id == name
    return bool(name) and name in (f".{node.attr}", dotted(node))


def is_used_after(source: Source, name: str, node: Any, how: UseTest) -> bool:
    """Whether `how(source, use)` holds for a use of the name below a node, in its function."""
    scope = function_of(source, node)
    if scope and (scope.end_lineno or 0) - node.end_lineno < _SHORT_LINES:
        for use in between(source, name, (node.end_lineno + 1, 0), span_of(scope)[1]):
            if isinstance(use, ast.expr) and how(source, use):
                return True
        return False
    return bool(_last_line(source, name, scope or source.tree, how) > node.end_lineno)


@per_file
def _last_line(source: Source, name: str, scope: ast.AST, how: UseTest) -> int:
    found = (use for use in uses(source, name, scope) if how(source, use))
    return max((statement_of(source, use).lineno for use in found), default=0)


def is_dereferenced(source: Source, value: ast.expr) -> bool:
    """Whether the value is called, indexed or asked for an attribute."""
    user = source.parent(value)
    if isinstance(user, ast.Attribute | ast.Subscript):
        return user.value is value
    return isinstance(user, ast.Call) and user.func is value


def is_under_test(source: Source, name: str, node: ast.AST) -> bool:
    """Whether an `if`, a `while` or a conditional expression around a node tests the name."""
    if source.enclosing(node, (ast.If, ast.While, ast.IfExp)) is None:
        return False
    starts, ends = _tested_spans(source, name, function_of(source, node) or source.tree)
    at = bisect_right(starts, position(node))
    return at > 0 and position(node) < ends[at - 1]


@per_file
def _tested_spans(
    source: Source, name: str, scope: ast.AST
) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """Where the outermost branches that test the name start, and where they end."""
    spans = []
    for use in uses(source, name, scope):
        part: ast.AST = use
        while isinstance(part, ast.expr | ast.keyword | ast.comprehension):
            holder = source.parent(part) or scope
            if isinstance(holder, ast.If | ast.While | ast.IfExp) and holder.test is part:
                spans.append(span_of(holder))
            part = holder
    starts, ends = list[tuple[int, int]](), list[tuple[int, int]]()
    for start, end in sorted(spans):
        if ends and start < ends[-1]:
            ends[-1] = max(ends[-1], end)
        else:
            starts.append(start)
            ends.append(end)
    return starts, ends


def names_in(source: Source, node: ast.AST) -> set[str]:
    """The variables, attributes and keywords that a node and all below it spell."""
    found = set()
    for each in source.walk(node):
        if type(each) is ast.Name:
            found.add(each.id)
        elif type(each) is ast.Attribute:
            found.add(each.attr)
        elif type(each) is ast.keyword and each.arg:
            found.add(each.arg)
    return found
