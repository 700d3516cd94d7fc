"""Which library's function a name stands for."""

import ast

from mutationlab.python.source import Source
from mutationlab.python.syntax import scopes
from mutationlab.python.syntax.caching import per_file
from mutationlab.python.syntax.tree import dotted


def imported(source: Source, name: str | ast.expr) -> str:
    """`subprocess.run` for `run` or `sp.run`, by the file's imports; "" if it is not imported."""
    head, dot, rest = (name if isinstance(name, str) else dotted(name)).partition(".")
    if not (origin := _origins(source).get(head)):
        return ""
    function = None if isinstance(name, str) else scopes.owner(source, name, head)
    if function and not all(type(b) is ast.alias for b in scopes.bindings(source, function, head)):
        return ""
    return origin + dot + rest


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
