"""Which function a call calls, where the file itself shows it."""

import ast
import re
from collections.abc import Set
from dataclasses import dataclass

from mutationlab.python.source import Source
from mutationlab.python.syntax import scopes
from mutationlab.python.syntax.tree import (
    FUNCTIONS,
    Function,
    ancestors,
    called,
    dotted,
    enclosing,
    function_of,
    last_name,
)

Definition = Function | ast.ClassDef

# Any other decorator may change the signature, or what a call returns.
_TRANSPARENT = {"staticmethod", "classmethod", "abstractmethod", "override", "final"}
_OWN_CALL = re.compile(r"\.(?:(?<=self\.)|(?<=cls\.)|(?<=super\(\)\.))(\w++)\(")
_SEPARATORS = str.maketrans("(),.=", "     ")
_REACH = 600  # Characters. Arguments further from the opening bracket are not looked at.


@dataclass(frozen=True)
class Callee:
    function: Function
    positional: list[str]  # The parameters that the call's positional arguments fill.
    is_override: bool = False  # `function` only overrides the callee, so its body says nothing.


def functions(source: Source) -> list[Function]:
    return [*source.nodes(ast.FunctionDef), *source.nodes(ast.AsyncFunctionDef)]


def _definitions(source: Source) -> dict[str, list[Definition]]:
    """The file's functions and classes by name, in any scope."""
    if _definitions not in source.cache:
        table = source.cache[_definitions] = {}
        for kind in (*FUNCTIONS, ast.ClassDef):
            for node in source.nodes(kind):
                table.setdefault(getattr(node, "name", ""), []).append(node)
    found: dict[str, list[Definition]] = source.cache[_definitions]
    return found


def calls_to(source: Source, function: Function, passing: Set[str] = frozenset()) -> list[ast.Call]:
    """The calls that may resolve to a function: by its name, or for `__init__` by its class's.

    `passing` saves time: calls that have none of these names as an argument may be left out.
    """
    name, home = function.name, source.parent(function)
    if not isinstance(home, ast.ClassDef):
        openings = _plain_openings(source, name)
    elif name == "__init__":
        openings = _plain_openings(source, home.name)
        if f"({home.name}" in source.code:  # A subclass may call it.
            openings += _method_openings(source).get(name, ())
    elif not (openings := _method_openings(source).get(name, [])):
        return []
    if passing:
        openings = [at for at in openings if not passing.isdisjoint(_words_from(source.code, at))]
    names = (name, getattr(home, "name", "") if name == "__init__" else name)
    return [
        node
        for statement in source.statements_at(openings)
        for node in source.parts(statement)
        if type(node) is ast.Call and last_name(node.func) in names
    ]


def _plain_openings(source: Source, name: str) -> list[int]:
    """Where the arguments of `name(...)` start."""
    code = source.code
    return [
        at + len(name)
        for at in source.offsets(f"{name}(")
        if code[at - 1] in " \t\n([{=*" and not code.endswith(("def ", "class "), 0, at)
    ]


def _method_openings(source: Source) -> dict[str, list[int]]:
    """The same for the calls on `self`, `cls` and `super()`, by name."""
    table: dict[str, list[int]] | None = source.cache.get(_method_openings)
    if table is None:
        table = source.cache[_method_openings] = {}
        for found in _OWN_CALL.finditer(source.code):
            table.setdefault(found[1], []).append(found.end(1))
    return table


def _words_from(code: str, opening: int) -> list[str]:
    return code[opening : opening + _REACH].partition(")\n")[0].translate(_SEPARATORS).split()


def resolve(source: Source, call: ast.Call) -> Callee | None:
    name = called(call)
    if not (named := _definitions(source).get(name)):
        return None
    if not isinstance(call.func, ast.Attribute):
        found = _visible(source, call, name, named)
        if isinstance(found, ast.ClassDef):
            return _callee(_method(source, [found], "__init__"), bound=True)
        return _callee(found, bound=False)
    home = enclosing(source, call, ast.ClassDef)
    if home and dotted(call.func.value) in ("self", "cls"):
        return _callee(_method(source, [home], name), bound=True)
    if home and called(call.func.value) == "super":
        if inherited := _method(source, _bases(source, home), name):
            return _callee(inherited, bound=True)
        # An override keeps its parent's signature. A constructor need not.
        caller = function_of(source, call)
        if caller and caller.name == name and not name.startswith("__"):
            return _callee(caller, bound=True, is_override=True)
    return None


def _visible(source: Source, call: ast.Call, name: str, named: list[Definition]) -> ast.AST | None:
    homes = {source.parent(each): each for each in named}
    for scope in ancestors(source, call):
        if isinstance(scope, FUNCTIONS) and name in scopes.parameters(scope):
            return None
        if scope in homes and not isinstance(scope, ast.ClassDef):
            return homes[scope]
    return None


def _method(source: Source, classes: list[ast.ClassDef], name: str) -> Definition | None:
    for home in classes:
        here = [each for each in _definitions(source).get(name, ()) if source.parent(each) is home]
        if here:
            return here[-1]
        classes += [base for base in _bases(source, home) if base not in classes]
    return None


def _bases(source: Source, home: ast.ClassDef) -> list[ast.ClassDef]:
    """Up to the first that is defined elsewhere, since that one may hold any method."""
    found = []
    for base in home.bases:
        named = _definitions(source).get(dotted(base), [])
        if len(named) != 1 or not isinstance(named[0], ast.ClassDef) or named[0] is home:
            break
        found.append(named[0])
    return found


def _callee(function: ast.AST | None, bound: bool, is_override: bool = False) -> Callee | None:
    if not isinstance(function, FUNCTIONS):
        return None
    decorators = set(map(last_name, function.decorator_list))
    if not decorators <= _TRANSPARENT:
        return None
    names = [each.arg for each in function.args.posonlyargs + function.args.args]
    return Callee(function, names[bound and "staticmethod" not in decorators :], is_override)
