"""Whether two versions of a Python file behave differently, as far as their trees show."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mutationlab.project.wording import SAYING, is_wording
from mutationlab.python.source import Source
from mutationlab.python.syntax.tree import FUNCTIONS, last_name

_NOT_RUN = ("annotation", "returns", "type_comment", "type_params", "kind", "ctx")
_TYPING = frozenset({"TypeVar", "NewType", "ParamSpec", "cast"})
_ABOUT_THE_PROJECT = re.compile(r"(?i)version|copyright|author(?!i[sz])|^__all__$")


@dataclass(frozen=True)
class _TreeDifference:
    """The smallest parts of two trees that differ."""

    old: Any
    new: Any
    above: tuple[ast.AST, ...]  # In the old tree, from the module down.

    @property
    def statement(self) -> ast.stmt | None:
        return next((node for node in reversed(self.above) if isinstance(node, ast.stmt)), None)

    @property
    def called(self) -> list[str]:
        return [last_name(node.func) for node in self.above if isinstance(node, ast.Call)]


def changes_behaviour(old: Source, new: Source) -> bool:
    """It spoils both trees."""
    _empty_equal_functions(old, new)
    return _differ(old.tree, new.tree)


def _empty_equal_functions(old: Source, new: Source) -> None:
    """Most functions have the same text in both, and walking those would take most of the time."""
    functions = (side.walk(side.tree, *FUNCTIONS) for side in (old, new))
    for left, right in zip(*functions, strict=False):
        if old.text(left) == new.text(right):
            left.body, right.body = [], []


def _differ(old: ast.AST, new: ast.AST) -> bool:
    checks = (_is_never_run, _is_typing, _is_about_the_project, _is_wording)
    return any(not any(check(each) for check in checks) for each in _differences(old, new))


def _differences(old: ast.AST, new: ast.AST) -> Iterator[_TreeDifference]:
    waiting = [_TreeDifference(old, new, ())]
    while waiting:
        pair = waiting.pop()
        left, right = _less_idle_statements(pair.old), _less_idle_statements(pair.new)
        if isinstance(left, ast.AST) and type(left) is type(right):
            for name in (name for name in left._fields if name not in _NOT_RUN):
                above = (*pair.above, left)
                waiting.append(_TreeDifference(getattr(left, name), getattr(right, name), above))
        elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
            waiting += [_TreeDifference(*two, pair.above) for two in zip(left, right, strict=True)]
        elif type(left) is not type(right) or left != right:
            yield pair


def _less_idle_statements(value: Any) -> Any:
    """A docstring does nothing. Where an import is at fault, the faulty line is the use."""

    def is_idle(item: object) -> bool:
        is_text = isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant)
        return is_text or isinstance(item, ast.Import | ast.ImportFrom | ast.Pass)

    return [item for item in value if not is_idle(item)] if isinstance(value, list) else value


def _is_never_run(difference: _TreeDifference) -> bool:
    tests = (node.test for node in difference.above if isinstance(node, ast.If))
    return any("TYPE_CHECKING" in ast.dump(test) for test in tests)


def _is_typing(difference: _TreeDifference) -> bool:
    match difference.old, difference.new:
        case (
            ast.Assign(value=old) | ast.AnnAssign(value=ast.expr() as old),
            ast.Assign(value=new) | ast.AnnAssign(value=ast.expr() as new),
        ):
            return not _differ(old, new)  # It gained or lost an annotation.
        case (ast.Call(function, [_, kept]), other) | (other, ast.Call(function, [_, kept])):
            if last_name(function) == "cast" and isinstance(other, ast.AST):
                return not _differ(kept, other)
    return not _TYPING.isdisjoint(difference.called)


def _is_about_the_project(difference: _TreeDifference) -> bool:
    """Such as its version number."""
    names = [node.arg or "" for node in difference.above if isinstance(node, ast.keyword)]
    match difference.statement:
        case ast.Assign(targets=[ast.Name(name), *_]) | ast.AnnAssign(target=ast.Name(name)):
            names.append(name)
    return any(map(_ABOUT_THE_PROJECT.search, names))


def _is_wording(difference: _TreeDifference) -> bool:
    is_raised = isinstance(difference.statement, ast.Raise | ast.Assert)
    is_message = is_raised or any(map(SAYING.fullmatch, difference.called))
    parent = difference.above[-1] if difference.above else None
    if isinstance(parent, ast.JoinedStr | ast.FormattedValue):
        return is_message and not isinstance(difference.old, ast.Name | ast.Attribute)
    match difference.old, difference.new:
        case str(old), str(new) if isinstance(parent, ast.Constant):
            return is_wording(old, new, is_message)
        case ast.Constant(str(text)), ast.JoinedStr():
            return is_message and "{" not in text  # With braces, it lacked its `f`.
        case ast.JoinedStr(parts), ast.Constant(str()):
            return is_message or all(isinstance(part, ast.Constant) for part in parts)
    return False
