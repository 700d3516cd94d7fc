"""`=None` becomes `=[]`, `={}` or `=set()`, where calls would then share what they add to it.

Planted: after an `is None` guard the default itself is filled, directly or through `self`.

Refused: `x or []`, a copy, read-only use, the same keys on every call.
"""

import ast
from collections.abc import Iterator

from mutationlab.syntax import (
    FUNCTIONS,
    Function,
    Proposal,
    Source,
    assigned,
    dotted,
    enclosing,
    function_of,
    is_none,
    is_read,
    is_within,
    latest,
    mentions,
    parameters,
    uses,
)

EMPTY = {"[]": "[]", "list()": "[]", "{}": "{}", "dict()": "{}", "set()": "set()"}
GUARDS = {ast.If, ast.Assign, ast.AnnAssign}
GROWS = {"append", "extend", "insert"}
MERGES = {"add", "update", "setdefault"}  # Repeating these with constants changes nothing.
SHRINKS = {"clear", "pop", "remove", "discard"}


def sites(source: Source) -> Iterator[Proposal | None]:
    for function in source.nodes(*FUNCTIONS):
        if not function.args.defaults and not function.args.kw_defaults:
            continue
        for guard in function.body:
            if type(guard) not in GUARDS or not (found := fallback(guard)):
                continue
            name, target, fresh = found
            if not (empty := EMPTY.get(source.text(fresh))):
                continue
            _, default = parameters(function).get(name, (None, None))
            if default and is_none(default) and is_shared(source, function, name, guard, target):
                yield source.replace(default, empty)


def is_shared(
    source: Source, function: Function, name: str, guard: ast.stmt, target: ast.expr
) -> bool:
    """Whether the container that stands in for None goes on to collect things."""
    _, first, *rest = mentions(source, function, name)
    if not is_within(first, guard):
        return False
    later = [use for use in rest if not is_within(use, guard)]
    if any(assigned(source, use) and not is_read(use) for use in later):
        return False
    if any(method(source, use) in SHRINKS for use in later):  # It may be empty again by the end.
        return False
    holders = [target]
    for use in later:
        if isinstance(store := source.parent(use), ast.Assign):
            holders += store.targets
    home = enclosing(source, function, ast.ClassDef)
    for holder in holders:
        if isinstance(holder, ast.Attribute) and dotted(holder.value) == "self":
            found = uses(source, dotted(holder), home or source.tree)
            others = [each for each in found if enclosing(source, each, ast.ClassDef) is home]
            stores = [each for each in others if not is_read(each)]
            rebound = [each for each in stores if function_of(source, each) is function]
            if all(is_within(each, guard) or each is holder for each in rebound):
                later += others
    return any(collects(source, use) for use in later)


def fallback(guard: ast.stmt) -> tuple[str, ast.expr, ast.expr] | None:
    """The tested name, the target and the value for None, where any other value is kept."""
    if type(guard) is not ast.If and type(getattr(guard, "value", None)) is not ast.IfExp:
        return None  # This saves time.
    match guard:
        case ast.If(test, [ast.Assign([target], fresh)], []):
            kept = target
        case ast.If(test, [ast.Assign([target], fresh)], [ast.Assign([other], kept)]):
            if dotted(other) != dotted(target):
                return None
        case ast.Assign([target], ast.IfExp(test, fresh, kept)):
            pass
        case ast.AnnAssign(target, _, ast.IfExp(test, fresh, kept)):
            pass
        case _:
            return None
    match test:
        case ast.Compare(ast.Name(tested), [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
            if isinstance(op, ast.IsNot):
                fresh, kept = kept, fresh
            return (tested, target, fresh) if tested == dotted(kept) else None
    return None


def method(source: Source, use: ast.AST) -> str:
    return getattr(source.parent(use), "attr", "")


def collects(source: Source, use: ast.AST) -> bool:
    """Whether this use leaves something in the container that the next call would see."""
    parent = source.parent(use)
    if isinstance(parent, ast.AugAssign):
        return parent.target is use
    if isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Store):
        return parent.value is use and not isinstance(parent.slice, ast.Constant | ast.Slice)
    call = source.parent(parent) if parent else None
    if not isinstance(call, ast.Call) or call.func is not parent:
        return False
    given = [latest(source, a) if isinstance(a, ast.Name) else a for a in call.args]
    varies = any(not isinstance(each, ast.Constant | ast.Dict) for each in given)
    return method(source, use) in GROWS or (method(source, use) in MERGES and varies)
