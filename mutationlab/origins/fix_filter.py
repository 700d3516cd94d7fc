"""Heuristics for whether a one-line commit repaired a bug. In doubt they say no."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from mutationlab.project.history import Commit
from mutationlab.project.languages import is_test
from mutationlab.python.syntax.tree import last_name

_FIX = re.compile(
    r"\b(fix\w*|bugs?|bugfix|hotfix|regression|crash\w*|broken?|incorrect\w*|wrong\w*|correct\w*"
    r"|prevent\w*|repair\w*|fail\w*|\w+Error)\b",
    re.IGNORECASE,
)
_NO_FIX = re.compile(
    r"\b(spelling|grammar|wording|docs?|docstrings?|documentation|comments?|lint\w*|flake8?|pep ?8"
    r"|pyflakes|pylint|ruff|style|cleanup|clean up|refactor\w*|simplif\w+|renam\w+|revert\w*"
    r"|typing|type (hints?|annotations?|check\w*)|mypy|pyright|deprecat\w+|release|bump|unused"
    r"|unnecessary|redundant|perf|performance|optimi[sz]\w+|faster|speed\w*|feat|feature|coverage)\b",
    re.IGNORECASE,
)
_NOT_RUN = ("annotation", "returns", "type_comment", "type_params", "kind", "ctx")
_TYPING = frozenset({"TypeVar", "NewType", "ParamSpec", "cast"})
_VERSION = re.compile(r"(?i)version|copyright|author")
_SAYING = re.compile(
    r"(?i)^(_|n?gettext\w*|print|echo|secho|fail|warn\w*|debug|info|error|exception|critical)$"
)


def reads_as_fix(commit: Commit) -> bool:
    """It says that it fixes something, or comes with a test, and names no other purpose."""
    tested = any(is_test(file.new_path or "") for file in commit.files)
    feature = re.match(r"(?i)(add|allow|support|implement|expose|enable)", commit.subject)
    said = _FIX.search(commit.subject if feature else commit.message)
    return bool(said or (tested and not feature)) and not _NO_FIX.search(commit.subject)


def changes_behaviour(old: ast.AST, new: ast.AST) -> bool:
    return any(not _is_cosmetic(*difference) for difference in _differences(old, new))


def _differences(old: ast.AST, new: ast.AST) -> Iterator[tuple[Any, Any, tuple[ast.AST, ...]]]:
    """The smallest parts that differ, each with the old nodes above it."""
    stack: list[tuple[Any, Any, tuple[ast.AST, ...]]] = [(old, new, ())]
    while stack:
        left, right, above = stack.pop()
        if isinstance(left, ast.AST) and type(left) is type(right):
            for name in left._fields:
                if name not in _NOT_RUN:
                    stack.append((getattr(left, name), getattr(right, name), (*above, left)))
        elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
            stack += [(a, b, above) for a, b in zip(left, right, strict=True)]
        elif type(left) is not type(right) or left != right:
            yield left, right, above


def _is_cosmetic(left: Any, right: Any, above: tuple[ast.AST, ...]) -> bool:
    statement = next((node for node in reversed(above) if isinstance(node, ast.stmt)), None)
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return True  # The faulty line, if there is one, is the use and not the import.
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
        return True
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        name = getattr(target, "id", "")
        if name == "__all__" or _VERSION.search(name):
            return True
    if any(isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test) for node in above):
        return True
    called = [last_name(node.func) for node in above if isinstance(node, ast.Call)]
    if not _TYPING.isdisjoint(called):
        return True
    if any(isinstance(node, ast.keyword) and _VERSION.search(node.arg or "") for node in above):
        return True
    is_message = isinstance(statement, ast.Raise | ast.Assert) or any(map(_SAYING.match, called))
    match left, right, above[-1]:
        case str(), str(), ast.Constant():
            return _is_wording(left, right, is_message)
        case _, _, ast.JoinedStr() | ast.FormattedValue() if not isinstance(
            left, ast.Name | ast.Attribute
        ):
            return is_message
        case ast.Constant(str(text)), ast.JoinedStr(), _:
            return is_message and "{" not in text  # With braces, it lacked its `f`.
        case ast.JoinedStr(parts), ast.Constant(str()), _:
            return is_message or all(isinstance(part, ast.Constant) for part in parts)
        case ast.Assign() | ast.AnnAssign(), ast.Assign() | ast.AnnAssign(), _:
            return bool(
                left.value and right.value and not changes_behaviour(left.value, right.value)
            )
    return False


def _is_wording(left: str, right: str, is_message: bool) -> bool:
    if re.findall(r"%\S|\{\w*", left) != re.findall(r"%\S|\{\w*", right):
        return False  # A wrong placeholder crashes.
    if all(re.fullmatch(r"v?\d+(\.\w+)+", text) for text in (left, right)):
        return True
    prose = re.search(r"[A-Za-z]{2,},? [A-Za-z]{2,}", f"{left}\n{right}")
    return is_message or bool(prose) or "".join(left.split()) == "".join(right.split())
