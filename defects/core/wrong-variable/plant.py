"""Another local of the same type is returned or passed, where a name or docstring says which."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise

from mutationlab.planting.source import Edit, Source
from mutationlab.planting.syntax import intent, scopes
from mutationlab.planting.syntax.kinds import annotation_of, kind_of_targets
from mutationlab.planting.syntax.tree import Function, ancestors, dotted, function_of

KEYWORD_VALUE = re.compile(r"=(?<=\w=)([a-z_]\w*)[,)\n]")
RETURNS = re.compile(r"\b[Rr]eturns?\b:?([^.;]*)")
FILLER = {"get", "the", "of", "to", "a", "all", "is", "list", "dict", "set", "new", "result"}


def sites(source: Source) -> Iterator[Edit | None]:
    for statement in source.nodes(ast.Return):
        if isinstance(statement.value, ast.Name):
            yield from returned(source, statement.value)
    found = KEYWORD_VALUE.finditer(source.code)
    forwarded = {f"{m[1]}={m[1]}" for m in found if source.code.endswith(m[1], 0, m.start())}
    if len(forwarded) > 1:
        for call in source.nodes(ast.Call, near=tuple(forwarded)):
            if len(call.keywords) > 1:
                yield from passed(source, call)


def returned(source: Source, name: ast.Name) -> Iterator[Edit]:
    """The function's name or docstring names the right local, and not the other."""
    function = function_of(source, name)
    if function is None:
        return
    promise = RETURNS.search(intent.docstring(source, name))
    said = set(intent.words(f"{function.name} {promise[1] if promise else ''}"))
    right = set(intent.words(name.id)) - FILLER
    if not right or not right <= said:
        return
    targets = (each for statement in function.body for each in plain_targets(statement))
    for other in dict.fromkeys(each.id for each in targets):
        wrong = set(intent.words(other)) - FILLER
        told_apart = wrong - right and right - wrong and said.isdisjoint(wrong - right)
        if told_apart and interchangeable(source, function, name, other):
            yield source.replace(name, other)


def plain_targets(statement: ast.stmt) -> list[ast.Name]:
    targets = [statement.target] if isinstance(statement, ast.AnnAssign) else []
    targets = getattr(statement, "targets", targets)
    found = (each for target in targets for each in getattr(target, "elts", [target]))
    return [each for each in found if isinstance(each, ast.Name)]


def passed(source: Source, call: ast.Call) -> Iterator[Edit]:
    """`f(low=low, high=high)` becomes `f(low=low, high=low)`: the slip of a copied argument."""
    names = [k.value for k in call.keywords if type(k.value) is ast.Name and k.value.id == k.arg]
    function = function_of(source, call)
    for other, name in pairwise(names):
        if function and interchangeable(source, function, name, other.id):
            yield source.replace(name, other.id)


def interchangeable(source: Source, function: Function, name: ast.Name, other: str) -> bool:
    """Of one type, both bound on every path, and not known to be equal here."""
    pair = (name.id, other)
    bound = [scopes.bindings(source, function, each) for each in pair]
    for targets in bound:
        if not targets or not scopes.dominates(source, targets[0], name):
            return False
        if any(isinstance(getattr(target, "ctx", None), ast.Del) for target in targets):
            return False
    for target in (*bound[0], *bound[1]):
        value = scopes.assigned(source, target)
        copied = value.args[0] if isinstance(value, ast.Call) and len(value.args) == 1 else value
        if dotted(copied) in pair or len(getattr(source.parent(target), "targets", ())) > 1:
            return False
    for above in ancestors(source, name):
        test = above.test if isinstance(above, ast.If | ast.While | ast.IfExp) else None
        if test and any(each.id in pair for each in source.walk(test, ast.Name)):
            return False
    if not same_type(source, function, pair, bound):
        return False
    return any(has_changed(source, function, each, name) for each in pair)


def same_type(
    source: Source, function: Function, pair: tuple[str, str], bound: list[list[ast.AST]]
) -> bool:
    declared = [annotation_of(source, targets[0]) for targets in bound]
    if declared[0] and declared[1]:
        return source.text(declared[0]) == source.text(declared[1])
    first, second = (kind_of_targets(source, targets) for targets in bound)
    if first or second:
        return first == second
    defaults = [scopes.parameters(function).get(each, (None, None))[1] for each in pair]
    types = [type(each.value) for each in defaults if isinstance(each, ast.Constant)]
    if len(types) == 2 and type(None) not in types:
        return types[0] is types[1]
    # By convention, `start_date` and `end_date` are both dates.
    one, two = (each.strip("_").split("_") for each in pair)
    return len(one) == len(two) > 1 and one[-1] == two[-1]


def has_changed(source: Source, function: Function, name: str, use: ast.Name) -> bool:
    """Whether by this point the name can hold more than the literal that it started as."""
    first, *rest = scopes.mentions(source, function, name)
    start = scopes.assigned(source, first)
    if start is None or source.walk(start, ast.Name):
        return True
    return any(scopes.position(each) < scopes.position(use) for each in rest)
