"""What a file says that its code is meant to do: names, docstrings, comments and messages."""

import ast
import re

from mutationlab.python.source import Source
from mutationlab.python.syntax.tree import function_of, string

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def words(text: str) -> list[str]:
    """The lower-case words of a name or a sentence."""
    return [word.lower() for word in _WORD.findall(text)]


def docstring(source: Source, node: ast.AST) -> str:
    """Of the function around a node, on one line."""
    function = function_of(source, node)
    first = function.body[0] if function else None
    return " ".join((string(first.value) or "").split()) if isinstance(first, ast.Expr) else ""


def comment_above(source: Source, statement: ast.stmt) -> str:
    first = last = statement.lineno - 1
    while first and source.lines[first - 1].lstrip().startswith("#"):
        first -= 1
    return " ".join(line.strip("# \t") for line in source.lines[first:last])


def message(source: Source, statements: list[ast.stmt]) -> str:
    """The literal text in some statements, with that of f-strings."""
    constants = (each for statement in statements for each in source.walk(statement, ast.Constant))
    return " ".join(text for each in constants if (text := (string(each) or "").strip()))
