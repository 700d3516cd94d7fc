"""`sorted()` is left out, where an arbitrary order then reaches the output."""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    Proposal,
    Source,
    ancestors,
    called,
    docstring,
    dotted,
    function_of,
    kind_of,
    last_name,
    latest,
    position,
    reads,
    statement_of,
    words,
)

LISTINGS = {"listdir", "scandir", "iterdir", "glob", "iglob", "rglob"}
KEEPS_ORDER = {"map", "enumerate", "list", "tuple", "filter"}
WRITES = {"write", "writelines", "writerow", "writerows", "print", "echo"}
DIAGNOSTICS = {"log", "debug", "info", "warn", "warning", "error", "err", "exception", "fail"}
DIAGNOSTICS |= {"msg", "message", "report", "note", "hint"}
VERBOSE = re.compile("verbos|debug", re.IGNORECASE)
PROMISE = re.compile(r"(?<!not )\b(sorted|alphabetical(ly)?|(a|de)scending)\b", re.IGNORECASE)


def sites(source: Source) -> Iterator[Proposal | None]:
    for call in source.nodes(ast.Call, near="sorted("):
        if dotted(call.func) != "sorted" or len(call.args) != 1:
            continue
        items = call.args[0]
        if order_shows(source, call) and (is_unordered(source, items) or is_promised(source, call)):
            yield unsorted(source, call, items)


def is_unordered(source: Source, items: ast.expr | None) -> bool:
    """A set or a directory listing, or a comprehension over one."""
    for _ in range(4):
        if kind_of(source, items) == "set" or called(items) in LISTINGS:
            return True
        if isinstance(items, ast.GeneratorExp | ast.ListComp):
            items = items.generators[0].iter
        elif isinstance(items, ast.Name):
            items = latest(source, items)
    return False


def is_promised(source: Source, call: ast.Call) -> bool:
    """The function's name or docstring promises an order, and nothing else in it provides one."""
    function = function_of(source, call)
    if function is None:
        return False
    if not PROMISE.search(f"{function.name.replace('_', ' ')} {docstring(source, call)}"):
        return False
    return sum(called(each) in ("sorted", "sort") for each in source.walk(function, ast.Call)) == 1


def order_shows(source: Source, start: ast.expr) -> bool:
    """Follow the value to a join, a write, a yield or a return."""
    values: list[ast.AST] = [start]
    for value in values:
        user = source.parent(value)
        if is_diagnostic(source, value):
            continue
        if isinstance(user, ast.Return | ast.YieldFrom) or called(user) in ("join", *WRITES):
            return True
        found: list[ast.AST | None] = []
        if isinstance(user, ast.comprehension) and user.iter is value:
            whole = source.parent(user)
            found = [whole] if isinstance(whole, ast.ListComp | ast.GeneratorExp) else []
        elif called(user) in KEEPS_ORDER:
            found = [user]
        elif isinstance(user, ast.Assign) and isinstance(user.targets[0], ast.Name):
            found += later_reads(source, user.targets[0])
        elif isinstance(user, ast.For) and user.iter is value:
            if changes(source, user, start):
                return False
            for node in source.walk(user):
                if isinstance(node, ast.Yield | ast.YieldFrom) or called(node) in WRITES:
                    return True
                match node:
                    case ast.Call(ast.Attribute(ast.Name() as result, "append" | "extend")):
                        found += later_reads(source, result)
        values += [each for each in found if each and each not in values]
    return False


def is_diagnostic(source: Source, value: ast.AST) -> bool:
    """In a log line or an error message, another order does no harm."""
    statement = statement_of(source, value)
    if isinstance(statement, ast.Raise | ast.Assert):
        return True
    names = [called(above) for above in ancestors(source, value)]
    tests = [above.test for above in ancestors(source, value) if isinstance(above, ast.If)]
    if any(VERBOSE.search(source.text(test)) for test in tests):
        return True
    names += map(last_name, getattr(statement, "targets", [getattr(statement, "target", None)]))
    return not DIAGNOSTICS.isdisjoint(words(" ".join(names)))


def later_reads(source: Source, name: ast.Name) -> list[ast.Name]:
    """None at all if the list is sorted again, or indexed."""
    found = reads(source, function_of(source, name) or source.tree, name.id)
    later = [each for each in found if position(each) > position(name)]
    for user in map(source.parent, later):
        if getattr(user, "attr", "") == "sort" or isinstance(user, ast.Subscript):
            return []
    return later


def changes(source: Source, loop: ast.For, call: ast.expr) -> bool:
    """Whether the loop may change its source, so that `sorted` was also its copy."""
    items = call.args[0] if isinstance(call, ast.Call) else call
    if isinstance(items, ast.Call) and isinstance(items.func, ast.Attribute):
        items = items.func.value
    name = dotted(items)
    change = rf"(?<![\w.]){re.escape(name)}(\.(add|remove|discard|pop|clear|update)\(| [-|&^]=)"
    return bool(name and re.search(rf"{change}|del {re.escape(name)}\[", source.text(loop)))


def unsorted(source: Source, call: ast.Call, items: ast.expr) -> Proposal | None:
    user, text = source.parent(call), source.text(items)
    only_iterated = isinstance(user, ast.For | ast.comprehension | ast.YieldFrom) or (
        called(user) in ("join", "writelines", "writerows", *KEEPS_ORDER)
    )
    is_list = isinstance(items, ast.ListComp) or called(items) in ("listdir", "list")
    if isinstance(items, ast.Starred | ast.IfExp | ast.NamedExpr):
        return None
    if isinstance(items, ast.GeneratorExp):  # Its text has the parentheses already.
        if isinstance(user, ast.Call) and len(user.args) == 1 and only_iterated:
            return source.replace(call, text[1:-1])
        return source.replace(call, f"[{text[1:-1]}]")
    return source.replace(call, text if only_iterated or is_list else f"list({text})")
