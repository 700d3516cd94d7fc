"""Which function a call calls, where the file itself shows it."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass

from mutationlab.planting.source import Source
from mutationlab.planting.syntax import scopes
from mutationlab.planting.syntax.tree import (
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


@dataclass(frozen=True)
class Callee:
    function: Function
    positional: list[str]  # The parameters that the call's positional arguments fill.
    is_override: bool = False  # `function` only overrides the callee, so its body says nothing.


def definitions(source: Source) -> dict[str, list[Definition]]:
    """The file's functions and classes by name, in any scope."""
    if definitions not in source.cache:
        table = source.cache[definitions] = {}
        for kind in (*FUNCTIONS, ast.ClassDef):
            for node in source.nodes(kind):
                table.setdefault(getattr(node, "name", ""), []).append(node)
    found: dict[str, list[Definition]] = source.cache[definitions]
    return found


def calls_to(source: Source, functions: Iterable[Function]) -> list[ast.Call]:
    """The calls that bear the name of one of these functions, or of its class for `__init__`."""
    names = dict.fromkeys(function.name for function in functions)
    if "__init__" in names:
        names |= dict.fromkeys(each.name for each in source.nodes(ast.ClassDef))
    found: list[ast.Call] = []
    for name in names:
        if (calls_to, name) not in source.cache:
            source.cache[calls_to, name] = [
                node
                for statement in source.near(f"{name}(")
                if not isinstance(statement, Definition)
                for node in source.parts(statement)
                if type(node) is ast.Call and last_name(node.func) == name
            ]
        found += source.cache[calls_to, name]
    return found


def resolve(source: Source, call: ast.Call) -> Callee | None:
    name = called(call)
    if not (named := definitions(source).get(name)):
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
    for scope in ancestors(source, call):
        if isinstance(scope, FUNCTIONS) and name in scopes.parameters(scope):
            return None
        here = [each for each in named if source.parent(each) is scope]
        if here and not isinstance(scope, ast.ClassDef):
            return here[-1]
    return None


def _method(source: Source, classes: list[ast.ClassDef], name: str) -> Definition | None:
    for home in classes:
        here = [each for each in definitions(source).get(name, ()) if source.parent(each) is home]
        if here:
            return here[-1]
        classes += [base for base in _bases(source, home) if base not in classes]
    return None


def _bases(source: Source, home: ast.ClassDef) -> list[ast.ClassDef]:
    """Up to the first that is defined elsewhere, since that one may hold any method."""
    found = []
    for base in home.bases:
        named = definitions(source).get(dotted(base), [])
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
