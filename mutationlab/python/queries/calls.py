"""Which function a call calls: a library's, or one that the file itself shows."""

import ast
import re
from collections.abc import Set
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from mutationlab.python.queries import scopes
from mutationlab.python.queries.tree import (
    FUNCTIONS,
    Function,
    called,
    dotted,
    enclosing,
    function_of,
    last_name,
    per_file,
)
from mutationlab.python.source import Source


def imported(source: Source, name: str | ast.expr) -> str:
    """`subprocess.run` for `run` or `sp.run`, by the file's imports; "" if it is not imported."""
    head, dot, rest = (name if isinstance(name, str) else dotted(name)).partition(".")
    if not (origin := _origins(source).get(head)):
        return ""
    function = None if isinstance(name, str) else scopes.owner(source, name, head)
    if function and not all(type(b) is ast.alias for b in scopes.bindings(source, function, head)):
        return ""
    return origin + dot + rest


def library_calls(source: Source, *names: str) -> list[tuple[ast.Call, str]]:
    """Each call of one of these functions, such as `subprocess.run`, with that full name."""
    reached = _reached_by(names)
    near = {
        f"{name.rpartition('.')[2] if name != origin else local}("
        for local, origin in _origins(source).items()
        if origin in reached
        for name in reached[origin]
    }
    calls = source.nodes(ast.Call, near=tuple(near)) if near else []
    spelled = (call for call in calls if f"{called(call)}(" in near)
    return [(call, name) for call in spelled if (name := imported(source, call.func)) in names]


@cache
def _reached_by(names: tuple[str, ...]) -> dict[str, list[str]]:
    """For `os`, `os.path` and `os.path.join`, the names that an import of it makes available."""
    reached: dict[str, list[str]] = {}
    for name in names:
        for origin in accumulate(name.split("."), "{}.{}".format):
            reached.setdefault(origin, []).append(name)
    return reached


@per_file
def _origins(source: Source) -> dict[str, str]:
    """A name that is imported from two places, as in a fallback, has no origin."""
    pairs = []
    for plain in source.nodes(ast.Import):
        for alias in plain.names:
            top = alias.name.partition(".")[0]
            pairs.append((alias.asname, alias.name) if alias.asname else (top, top))
    for partial in source.nodes(ast.ImportFrom):
        module = "." * partial.level + (f"{partial.module}." if partial.module else "")
        pairs += [(alias.asname or alias.name, module + alias.name) for alias in partial.names]
    origins: dict[str, str] = {}
    for name, origin in pairs:
        origins[name] = origin if origins.get(name, origin) == origin else ""
    return origins


Definition = Function | ast.ClassDef

# Any other decorator may change the signature, or what a call returns.
_TRANSPARENT = {"staticmethod", "classmethod", "abstractmethod", "override", "final"}
_OWN_CALL = re.compile(r"\.(?<=[fs)]\.)(?:(?<=self\.)|(?<=cls\.)|(?<=super\(\)\.))(\w++)\(")
_WORD = re.compile(r"\w+")
_ANY_CALL = re.compile(r"\b(\w++)\(")
_MANY_DEFINITIONS = 200  # With more, one pass for all names beats a search for each.
_REACH = 600  # Characters. Arguments further from the opening bracket are not looked at.


@dataclass(frozen=True)
class Callee:
    """The function that a call calls, and how the call's arguments line up with it."""

    function: Function
    positional: list[str]  # The parameters that the call's positional arguments fill.
    is_override: bool = False  # `function` only overrides the callee, so its body says nothing.


@per_file
def _definitions(source: Source) -> dict[str, list[Definition]]:
    """The file's functions and classes by name, in any scope."""
    table: dict[str, list[Definition]] = {}
    nodes: list[Definition] = [*source.nodes(*FUNCTIONS), *source.nodes(ast.ClassDef)]
    for node in nodes:
        table.setdefault(node.name, []).append(node)
    return table


def calls_of(source: Source, function: Function, passing: Set[str] = frozenset()) -> list[ast.Call]:
    """The calls that resolve to a function; with `passing`, those that pass one of these names."""
    if not (openings := _openings(source, function)):
        return []
    # Functions of one name have the same openings, so their calls are resolved once for them all.
    key = (calls_of, function.name, openings[0], len(openings), frozenset(passing))
    if key not in source.cache:
        source.cache[key] = _calls_by_callee(source, openings, passing)
    return list(source.cache[key].get(function, ()))


def _calls_by_callee(
    source: Source, openings: list[int], passing: Set[str]
) -> dict[Function, list[ast.Call]]:
    own = {at for at in openings if not passing or _may_pass(source.code, at, passing)}
    found: dict[Function, list[ast.Call]] = {}
    names = _definitions(source)
    for statement in source.statements_at(sorted(own)):
        for call in source.parts(statement):
            if type(call) is not ast.Call or last_name(call.func) not in names:
                continue
            if source.span(call.func)[1] not in own:
                continue
            given = [*call.args, *(keyword.value for keyword in call.keywords)]
            if passing and passing.isdisjoint(map(last_name, given)):
                continue
            if callee := resolve(source, call):
                found.setdefault(callee.function, []).append(call)
    return found


def _may_pass(code: str, opening: int, names: Set[str]) -> bool:
    """Saves time: a call must spell the name before the brackets have plainly closed."""
    text, end, _ = code[opening : opening + _REACH].partition(")\n")
    if not end or text.count("(") > text.count(")") + 1 or "#" in text:
        return True
    return not names.isdisjoint(_WORD.findall(text))


def _openings(source: Source, function: Function) -> list[int]:
    """Where the arguments start of what may be calls to it. The tree must confirm each."""
    name, home = function.name, source.parent(function)
    if not isinstance(home, ast.ClassDef):
        return _plain_openings(source, name)
    own_calls = _openings_by_name(source, _OWN_CALL).get(name, [])
    if name != "__init__":
        return own_calls
    is_base = home.name in _base_names(source)  # Then a subclass may call it.
    return _plain_openings(source, home.name) + (own_calls if is_base else [])


@per_file
def _base_names(source: Source) -> set[str]:
    return {dotted(base) for each in source.nodes(ast.ClassDef) for base in each.bases}


@per_file
def _plain_openings(source: Source, name: str) -> list[int]:
    """Where the arguments of `name(...)` start."""
    code = source.code
    if len(_definitions(source)) > _MANY_DEFINITIONS:
        openings = _openings_by_name(source, _ANY_CALL).get(name, [])
    else:
        openings = [at + len(name) for at in source.offsets(f"{name}(")]
    return [
        at
        for at in openings
        if code[at - len(name) - 1] in " \t\n([{=*"
        and not code.endswith((f"def {name}", f"class {name}"), 0, at)
    ]


@per_file
def _openings_by_name(source: Source, call: re.Pattern[str]) -> dict[str, list[int]]:
    table: dict[str, list[int]] = {}
    for found in call.finditer(source.code):
        table.setdefault(found[1], []).append(found.end(1))
    return table


def resolve(source: Source, call: ast.Call) -> Callee | None:
    """What a call calls, if the file defines it and no decorator may change it."""
    name = called(call)
    if name not in _definitions(source):
        return None
    if not isinstance(call.func, ast.Attribute):
        found = _visible(source, call, name)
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


def _visible(source: Source, call: ast.Call, name: str) -> ast.AST | None:
    homes, kinds = _homes(source, name)
    scope = source.enclosing(call, kinds)
    while scope is not None:
        if isinstance(scope, FUNCTIONS) and name in scopes.parameters(scope):
            return None
        if scope in homes and not isinstance(scope, ast.ClassDef):
            return homes[scope]
        scope = source.enclosing(scope, kinds)
    return None


@per_file
def _homes(
    source: Source, name: str
) -> tuple[dict[ast.AST, Definition], tuple[type[ast.AST], ...]]:
    """The definition of a name in each node that holds one, and the types of scope to look in."""
    homes = {source.parent(each) or source.tree: each for each in _definitions(source)[name]}
    return homes, (*FUNCTIONS, *set(map(type, homes)))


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
    if bound and "staticmethod" not in decorators:
        names = names[1:]
    return Callee(function, names, is_override)
