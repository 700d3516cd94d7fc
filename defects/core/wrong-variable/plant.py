"""Another local of the same type is returned or passed, where a name or docstring says which.

Planted: both have one type and are bound on every path; the function's name, its docstring or the
keyword names the right one.

Refused: copies, names that a test around the line mentions, a name left unused |.
"""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise

from mutationlab.syntax import (
    Function,
    Proposal,
    Source,
    annotation_of,
    assigned,
    bindings,
    docstring_prose,
    dominates,
    dotted,
    function_of,
    is_under_test,
    kind_of,
    kind_of_targets,
    mentions,
    parameters,
    per_file,
    position,
    string,
    words,
)

# A keyword's value, and then an argument such as `high=high`.
FORWARDED = re.compile(r"=\w++,\s++(\w++)=\1\b")
MOST_RIVALS = 8  # So many other locals are tried for one return.
RETURNS = re.compile(r"\b[Rr]eturns?\b:?([^.;]*)")
VAGUE = re.compile(r"[\"']?(\w+\.)?(Optional\[|Union\[)?(\w+\.)?(str|Any|object)\b")
FILLER = {"get", "the", "of", "to", "a", "all", "is", "list", "dict", "set", "new", "result"}


def sites(source: Source) -> Iterator[Proposal | None]:
    for statement in source.nodes(ast.Return):
        if isinstance(statement.value, ast.Name):
            yield from returned(source, statement, statement.value)
    for call in source.nodes(ast.Call, near=FORWARDED):
        if len(call.keywords) > 1:
            yield from passed(source, call)


def returned(source: Source, statement: ast.Return, name: ast.Name) -> Iterator[Proposal]:
    function = function_of(source, statement)
    if function is None or len(function.body) < 2:
        return
    # Most returns end here, before the docstring is read with care.
    opening = f"{function.name} {string(getattr(function.body[0], 'value', None)) or ''}"
    if name.id.strip("_").partition("_")[0].lower() not in opening.lower():
        return
    for other in rivals(source, function, name.id):
        if interchangeable(source, function, name, other):
            yield source.replace(name, other)


@per_file
def rivals(source: Source, function: Function, name: str) -> list[str]:
    """The locals of the same type, if the function's name or docstring names only this one."""
    others = top_level_names(source, function)
    if others in ([], [name]) or not (right := set(words(name)) - FILLER):
        return []
    promise = RETURNS.search(docstring_prose(source, function.body[0]))
    said = set(words(f"{function.name} {promise[1] if promise else ''}"))
    if not right <= said:
        return []
    found = []
    for other in others:
        wrong = set(words(other)) - FILLER
        if not (wrong - right and right - wrong and said.isdisjoint(wrong - right)):
            continue
        own = type_of(source, function, name)
        if not own and "_" not in name:
            break
        if same_type((name, other), own, type_of(source, function, other)):
            found.append(other)
    return found[:MOST_RIVALS]


@per_file
def top_level_names(source: Source, function: Function) -> list[str]:
    targets = (each for step in function.body for each in plain_targets(step))
    return list(dict.fromkeys(each.id for each in targets))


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
    spans = map(source.span, call.keywords)
    if not any(FORWARDED.search(source.code, one[0], other[1]) for one, other in pairwise(spans)):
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
    for each in pair:
        targets = bindings(source, function, each)
        if not targets or not dominates(source, targets[0], name):
            return False
        origins = copied_from(source, function, each)
        if origins is None or not origins.isdisjoint(pair):
            return False
    if any(is_under_test(source, each, name) for each in pair):
        return False
    return any(has_changed(source, function, each, name) for each in pair)


@per_file
def copied_from(source: Source, function: Function, name: str) -> set[str] | None:
    """The names that a local may be a copy of. None if it is deleted, or set as in `a = b = 0`."""
    origins = set()
    for target in bindings(source, function, name):
        if isinstance(getattr(target, "ctx", None), ast.Del):
            return None
        if len(getattr(source.parent(target), "targets", ())) > 1:
            return None
        value = assigned(source, target)
        if isinstance(value, ast.Call) and len(value.args) == 1:
            value = value.args[0]
        origins.add(dotted(value))
    return origins


def declared(source: Source, arg: ast.arg, default: ast.expr | None) -> str:
    return source.text(arg.annotation) if arg.annotation else kind_of(source, default)


@per_file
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
    found = mentions(source, function, name)
    start = assigned(source, found[0])
    if start is None or source.walk(start, ast.Name):
        return True
    return len(found) > 1 and position(found[1]) < position(use)
