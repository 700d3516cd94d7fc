"""Which library's function a name stands for."""

import ast
from functools import cache
from itertools import accumulate

from mutationlab.python.source import Source
from mutationlab.python.syntax import scopes
from mutationlab.python.syntax.caching import per_file
from mutationlab.python.syntax.tree import called, dotted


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
