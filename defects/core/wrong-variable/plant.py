"""Another local of the same type is returned or passed, where a name or docstring says which."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise

from mutationlab.syntax import (
    Function,
    Proposal,
    Source,
    ancestors,
    annotation_of,
    assigned,
    bindings,
    docstring,
    dominates,
    dotted,
    function_of,
    kind_of,
    kind_of_targets,
    mentions,
    parameters,
    position,
    words,
)

KEYWORD_VALUE = re.compile(r"=(?<=\w=)([a-z_]\w*)[,)\n]")
NEIGHBOURS = 200  # Characters. Two keywords further apart are not looked at.
RETURNS = re.compile(r"\b[Rr]eturns?\b:?([^.;]*)")
VAGUE = re.compile(r"[\"']?(\w+\.)?(Optional\[|Union\[)?(\w+\.)?(str|Any|object)\b")
FILLER = {"get", "the", "of", "to", "a", "all", "is", "list", "dict", "set", "new", "result"}


def sites(source: Source) -> Iterator[Proposal | None]:
    for statement in source.nodes(ast.Return):
        if isinstance(statement.value, ast.Name):
            yield from returned(source, statement, statement.value)
    found = KEYWORD_VALUE.finditer(source.code)
    forwarded = [m.start() for m in found if source.code.endswith(m[1], 0, m.start())]
    statements = source.statements_at([a for a, b in pairwise(forwarded) if b - a < NEIGHBOURS])
    for node in (each for statement in statements for each in source.parts(statement)):
        if type(node) is ast.Call and len(node.keywords) > 1:
            yield from passed(source, node)


def returned(source: Source, statement: ast.Return, name: ast.Name) -> Iterator[Proposal]:
    """The function's name or docstring names the right local, and not the other."""
    function = function_of(source, statement)
    if function is None or len(function.body) < 3:
        return
    documented = docstring(source, statement)
    if name.id.strip("_").partition("_")[0].lower() not in f"{function.name} {documented}".lower():
        return
    promise = RETURNS.search(documented)
    said = set(words(f"{function.name} {promise[1] if promise else ''}"))
    right = set(words(name.id)) - FILLER
    if not right or not right <= said:
        return
    targets = (each for step in function.body for each in plain_targets(step))
    for other in dict.fromkeys(each.id for each in targets):
        wrong = set(words(other)) - FILLER
        if not (wrong - right and right - wrong and said.isdisjoint(wrong - right)):
            continue
        own = type_of(source, function, name.id)
        if not own and "_" not in name.id:
            return
        types = (own, type_of(source, function, other))
        if same_type((name.id, other), *types) and interchangeable(source, function, name, other):
            yield source.replace(name, other)


def plain_targets(statement: ast.stmt) -> list[ast.Name]:
    targets = [statement.target] if isinstance(statement, ast.AnnAssign) else []
    targets = getattr(statement, "targets", targets)
    found = (each for target in targets for each in getattr(target, "elts", [target]))
    return [each for each in found if isinstance(each, ast.Name)]


def passed(source: Source, call: ast.Call) -> Iterator[Proposal]:
    """`f(low=low, high=high)` becomes `f(low=low, high=low)`: the slip of a copied argument."""
    names = [k.value for k in call.keywords if type(k.value) is ast.Name and k.value.id == k.arg]
    if len(names) < 2 or (function := function_of(source, call)) is None:
        return
    given = parameters(function)
    types = {n.id: declared(source, *given[n.id]) if n.id in given else "" for n in names}
    for other, name in pairwise(names):
        alike = same_type((name.id, other.id), types[name.id], types[other.id])
        if alike and interchangeable(source, function, name, other.id):
            yield source.replace(name, other.id)


def interchangeable(source: Source, function: Function, name: ast.Name, other: str) -> bool:
    """Both bound on every path, and not known to be equal here."""
    pair = (name.id, other)
    bound = [bindings(source, function, each) for each in pair]
    for targets in bound:
        if not targets or not dominates(source, targets[0], name):
            return False
        if any(isinstance(getattr(target, "ctx", None), ast.Del) for target in targets):
            return False
    for target in (*bound[0], *bound[1]):
        value = assigned(source, target)
        copied = value.args[0] if isinstance(value, ast.Call) and len(value.args) == 1 else value
        if dotted(copied) in pair or len(getattr(source.parent(target), "targets", ())) > 1:
            return False
    for above in ancestors(source, name):
        test = above.test if isinstance(above, ast.If | ast.While | ast.IfExp) else None
        if test and any(each.id in pair for each in source.walk(test, ast.Name)):
            return False
    return any(has_changed(source, function, each, name) for each in pair)


def declared(source: Source, arg: ast.arg, default: ast.expr | None) -> str:
    return source.text(arg.annotation) if arg.annotation else kind_of(source, default)


def type_of(source: Source, function: Function, name: str) -> str:
    """A local's type, as far as the file tells."""
    targets = bindings(source, function, name)
    annotation = annotation_of(source, targets[0]) if targets else None
    return source.text(annotation) if annotation else kind_of_targets(source, targets)


def same_type(names: tuple[str, str], one: str, other: str) -> bool:
    if one != other:
        return False
    if one and not VAGUE.match(one):
        return True
    # A mode or a codec fails at once in another's place, though both are text. So the names must
    # agree too, as in `start_date` and `end_date`.
    first, second = (name.strip("_").split("_") for name in names)
    return len(first) == len(second) == 2 and first[1] == second[1]


def has_changed(source: Source, function: Function, name: str, use: ast.Name) -> bool:
    """Whether by this point the name can hold more than the literal that it started as."""
    first, *rest = mentions(source, function, name)
    start = assigned(source, first)
    if start is None or source.walk(start, ast.Name):
        return True
    return any(position(each) < position(use) for each in rest)
