"""`=None` becomes `=[]`, `={}` or `=set()`, where calls would then share what they add to it."""

import ast
from collections.abc import Iterator

from mutationlab.syntax import (
    Function,
    Proposal,
    Source,
    assigned,
    attributes,
    dotted,
    function_of,
    functions,
    is_none,
    is_read,
    latest,
    lines_of,
    mentions,
    parameters,
    position,
    statement_of,
)

EMPTY = {"[]": "[]", "list()": "[]", "{}": "{}", "dict()": "{}", "set()": "set()"}
GROWS = {"append", "extend", "insert"}
MERGES = {"add", "update", "setdefault"}  # Repeating these with constants changes nothing.
SHRINKS = {"clear", "pop", "remove", "discard"}


def sites(source: Source) -> Iterator[Proposal | None]:
    for function in functions(source):
        args = function.args
        if not args.defaults and not args.kw_defaults:
            continue
        text = lines_of(source, function)
        if "[]" not in text and "{}" not in text and "t()" not in text:
            continue
        for name, (_, default) in parameters(function).items():
            if default and is_none(default) and f"{name} is " in text:
                empty = shared_default(source, function, name)
                yield source.replace(default, empty) if empty else None


def shared_default(source: Source, function: Function, name: str) -> str | None:
    """The empty container that stands in for None, if it goes on to collect things."""
    uses = mentions(source, function, name)[1:]
    guard = statement_of(source, uses[0]) if uses else None
    if guard is None or guard not in function.body or not (found := fallback(guard, name)):
        return None
    target, fresh = found
    uses = [use for use in uses if position(use)[0] > (guard.end_lineno or 0)]
    if any(assigned(source, use) and not is_read(use) for use in uses):
        return None
    if any(method(source, use) in SHRINKS for use in uses):  # It may be empty again by the end.
        return None
    holders = [target]
    for use in uses:
        if isinstance(store := source.parent(use), ast.Assign):
            holders += store.targets
    for holder in holders:
        if isinstance(holder, ast.Attribute) and dotted(holder.value) == "self":
            others = attributes(source, holder)
            stores = [each for each in others if not is_read(each)]
            rebound = [each for each in stores if function_of(source, each) is function]
            if all(statement_of(source, e) in source.walk(guard) or e is holder for e in rebound):
                uses += others
    return EMPTY.get(source.text(fresh)) if any(collects(source, use) for use in uses) else None


def fallback(guard: ast.stmt, name: str) -> tuple[ast.expr, ast.expr] | None:
    """The target and the value for None, where any other value is kept as it is."""
    match guard:
        case ast.If(test, [ast.Assign([target], fresh)], []) if dotted(target) == name:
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
            return (target, fresh) if tested == dotted(kept) == name else None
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
