"""Searches of a file's raw text, kept only for packs that were copied from release 0.1.

A comment or a string can fool them, so the bundled classes ask the tree instead.
"""

import re
from typing import Any

from mutationlab.python.source import Source

_COMMENT = re.compile(r"# (.*)")


def lines_of(source: Source, first: Any, last: Any = None) -> str:
    """The whole lines from the start of one node to the end of another, or of the same one."""
    starts = source.line_starts
    return source.code[starts[first.lineno - 1] : starts[(last or first).end_lineno]]


def lines_after(source: Source, node: Any, scope: Any) -> str:
    """The lines below a node, down to the end of a statement that holds it."""
    starts = source.line_starts
    return source.code[starts[node.end_lineno] : starts[scope.end_lineno]]


def followers(text: str, name: str) -> list[str]:
    """The character after each mention of a name. `a.name` is no mention of `name`."""
    found, at = [], -1
    while (at := text.find(name, at + 1)) >= 0:
        before, after = text[at - 1 : at], text[at + len(name) : at + len(name) + 1]
        if not (before.isalnum() or after.isalnum() or before in ("_", ".") or after == "_"):
            found.append(after)
    return found


def is_looked_into(text: str, name: str) -> bool:
    """Whether the text calls the name, indexes it or reads an attribute of it."""
    return not {".", "[", "("}.isdisjoint(followers(text, name))


def has_aligned_lines(source: Source, node: Any) -> bool:
    """Whether its later lines may line up with its first, so that shifting that one would show."""
    return node.lineno < node.end_lineno and not source.lines[node.lineno - 1].endswith("(")


def comments(text: str) -> str:
    return " ".join(_COMMENT.findall(text))
