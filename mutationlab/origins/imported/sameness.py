"""Whether two versions of a file differ only in their layout and their comments."""

import ast
import itertools

from mutationlab.languages import PYTHON, Language
from mutationlab.project import tokens
from mutationlab.project.limits import Unusable
from mutationlab.python.parsing import parse
from mutationlab.system import sourcetext
from mutationlab.system.words import shared_start


def is_same_code(language: Language, one: bytes, other: bytes) -> bool:
    if language is PYTHON:  # Its indentation is no layout.
        try:
            return _tree(one) == _tree(other)
        except (Unusable, RecursionError):
            return False
    ours, theirs = _code(language, one), _code(language, other)
    first = max(0, shared_start(ours, theirs) - 1)  # Less the lines that both begin with.
    return _tokens(ours[first:]) == _tokens(theirs[first:])


def _code(language: Language, data: bytes) -> list[str]:
    return list(tokens.code_of(language, sourcetext.lines(sourcetext.decode(data))).values())


def _tree(data: bytes) -> str:
    """Less docstrings, which are comments too."""
    tree = parse("", data).tree
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_bare_constant(statement)]
    return ast.dump(tree)


def _is_bare_constant(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _tokens(code: list[str]) -> list[str]:
    """Less what formatters choose: the kind of quotes, and a comma before a closing bracket."""
    found = [token for line in code for token in tokens.tokens_of(line)]
    return [
        f'"{token[1:-1]}"' if tokens.is_string(token) and token[0] == "'" else token
        for token, following in itertools.pairwise([*found, ""])
        if not (token == "," and following in (")", "]", "}"))
    ]
