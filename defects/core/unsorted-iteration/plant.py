"""`sorted()` is left out, where an arbitrary order then reaches the output.

Planted: a set or a directory listing reaches a join, write, yield or return; or the function's name
or docstring promises the order.

Refused: order-blind uses, dicts, an indexed result, a source that the loop changes, log and error
messages, a result whose order the file's own callers do not use.
"""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice

from mutationlab.syntax import (
    Function,
    Proposal,
    Source,
    ancestors,
    called,
    docstring_prose,
    dotted,
    function_of,
    is_read,
    is_used_after,
    is_within,
    kind_of,
    last_name,
    latest,
    names_in,
    per_file,
    position,
    reads,
    statement_of,
    steps,
    strings_in,
    uses,
    words,
)

LISTINGS = {"listdir", "scandir", "iterdir", "glob", "iglob", "rglob"}
KEEPS_ORDER = {"map", "enumerate", "list", "tuple", "filter"}
ORDER_BLIND = {"set", "frozenset", "sorted", "len", "sum", "any", "all", "min", "max", "Counter"}
ORDER_BLIND |= {"update", "union", "intersection", "difference", "issubset", "isdisjoint"}
WRITES = {"write", "writelines", "writerow", "writerows", "print", "echo"}
DIAGNOSTICS = {"log", "debug", "info", "warn", "warning", "error", "err", "exception", "fail"}
DIAGNOSTICS |= {"msg", "message", "report", "note", "hint"}
RESIZES = {"add", "remove", "discard", "pop", "clear", "update"}
MOST_FOLLOWED = 30  # So many uses of a value are followed, and so many levels climbed.
VERBOSE = re.compile("verbos|debug", re.IGNORECASE)
PROMISE = re.compile(r"(?<!not )\b(sorted|alphabetical(ly)?|(a|de)scending)\b", re.IGNORECASE)


def sites(source: Source) -> Iterator[Proposal | None]:
    for call in source.nodes(ast.Call, near="sorted"):
        if dotted(call.func) != "sorted" or len(call.args) != 1:
            continue
        items = call.args[0]
        if (is_unordered(source, items) or is_promised(source, call)) and order_shows(source, call):
            text = unsorted(source, call, items)
            if text is not None and changes_one_line(source.text(call), text):
                yield source.replace(call, text)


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
    """The function promises an order, and nothing else in it provides one."""
    function = function_of(source, call)
    return (
        function is not None and promises_order(source, function) and sorts_once(source, function)
    )


@per_file
def promises_order(source: Source, function: Function) -> bool:
    documented = docstring_prose(source, function.body[0])
    return bool(PROMISE.search(f"{function.name.replace('_', ' ')} {documented}"))


@per_file
def sorts_once(source: Source, function: Function) -> bool:
    return sum(called(each) in ("sorted", "sort") for each in source.walk(function, ast.Call)) == 1


def order_shows(source: Source, start: ast.Call) -> bool:
    """Follow the value to a join or a write, or out of the file by a yield or a return."""
    values: list[ast.expr] = [start]
    for value in islice(values, MOST_FOLLOWED):
        user = source.parent(value)
        if is_diagnostic(source, value):
            continue
        if called(user) in ("join", *WRITES):
            return True
        found: list[ast.expr] = []
        leaves = isinstance(user, ast.Return | ast.YieldFrom)
        if isinstance(user, ast.comprehension) and user.iter is value:
            whole = source.parent(user)
            found = [whole] if isinstance(whole, ast.ListComp | ast.GeneratorExp) else []
        elif isinstance(user, ast.Call) and called(user) in KEEPS_ORDER:
            found = [user]
        elif isinstance(user, ast.Assign) and isinstance(user.targets[0], ast.Name):
            found += later_reads(source, user.targets[0])
        elif isinstance(user, ast.For) and user.iter is value:
            if changes(source, user, start.args[0]):
                return False
            for node in source.walk(user):
                if called(node) in WRITES:
                    return True
                match node:
                    case ast.Yield() | ast.YieldFrom():
                        leaves = True
                    case ast.Call(ast.Attribute(ast.Name() as result, "append" | "extend")):
                        found += later_reads(source, result)
        if leaves:
            function = function_of(source, value)
            if function is None or shows_to_callers(source, function):
                return True
            found += results_of(source, function)[:MOST_FOLLOWED]
        if len(values) < MOST_FOLLOWED:
            values += [each for each in found if each not in values]
    return False


@per_file
def shows_to_callers(source: Source, function: Function) -> bool:
    """Other files may call it, unless it is private, or this one shows that no order is wanted."""
    if not (results := results_of(source, function)):
        return True
    if function.name.startswith("_") or function_of(source, function):
        return False
    return promises_order(source, function) or not all(drops_order(source, r) for r in results)


def drops_order(source: Source, value: ast.AST) -> bool:
    match source.parent(value):
        case ast.Call() as call if called(call) in KEEPS_ORDER:
            return drops_order(source, call)
        case ast.comprehension() as loop if whole := source.parent(loop):
            return isinstance(whole, ast.SetComp) or drops_order(source, whole)
        case ast.Starred() as items:
            return isinstance(source.parent(items), ast.Set) or drops_order(source, items)
        case ast.Compare(_, [ast.In() | ast.NotIn()]):
            return True
        case ast.For(_, _, body):
            return all(called(getattr(step, "value", None)) == "add" for step in steps(body))
        case ast.Assign([ast.Name() as name]):
            later = later_reads(source, name)
            return all(called(source.parent(use)) in ORDER_BLIND for use in later)
        case user:
            return called(user) in ORDER_BLIND


@per_file
def results_of(source: Source, function: Function) -> list[ast.expr]:
    """Where the rest of the file takes the function's result."""
    home, name = source.parent(function), function.name
    if isinstance(home, ast.ClassDef):
        name = f".{name}"
    results = []
    for use in uses(source, name, function_of(source, function) or source.tree):
        if not is_read(use) or is_within(use, function):
            continue
        call = source.parent(use)
        result = call if isinstance(call, ast.Call) and call.func is use else use  # Or a property.
        waited = source.parent(result)
        results.append(waited if isinstance(waited, ast.Await) else result)
    return results


@per_file
def is_diagnostic(source: Source, value: ast.AST) -> bool:
    """In a log line or an error message, another order does no harm."""
    statement = statement_of(source, value)
    if isinstance(statement, ast.Raise | ast.Assert):
        return True
    around = list(islice(ancestors(source, value), MOST_FOLLOWED))
    if any(isinstance(above, ast.If) and tests_verbosity(source, above) for above in around):
        return True
    names = list(map(called, around))
    names += map(last_name, getattr(statement, "targets", [getattr(statement, "target", None)]))
    return not DIAGNOSTICS.isdisjoint(words(" ".join(names)))


@per_file
def tests_verbosity(source: Source, branch: ast.If) -> bool:
    spelled = (*strings_in(source, branch.test), *names_in(source, branch.test))
    return any(map(VERBOSE.search, spelled))


@per_file
def later_reads(source: Source, name: ast.Name) -> list[ast.Name]:
    """The next few. None at all if the list is sorted again, or indexed."""
    found = reads(source, function_of(source, name) or source.tree, name.id)
    at = bisect_right(found, position(name), key=position)
    if is_used_after(source, name.id, name, is_resorted_or_indexed):
        return []
    return found[at : at + MOST_FOLLOWED]


def is_resorted_or_indexed(source: Source, use: ast.expr) -> bool:
    user = source.parent(use)
    return getattr(user, "attr", "") == "sort" or isinstance(user, ast.Subscript)


def changes(source: Source, loop: ast.For, items: ast.expr) -> bool:
    """Whether the loop may change its source, so that `sorted` was also its copy."""
    if isinstance(items, ast.Call) and isinstance(items.func, ast.Attribute):
        items = items.func.value
    for use in uses(source, dotted(items), loop):
        match source.parent(use):
            case ast.Attribute(_, method) if method in RESIZES:
                return True
            case ast.AugAssign(target) | ast.Subscript(target, _, ast.Del()) if target is use:
                return True
    return False


def unsorted(source: Source, call: ast.Call, items: ast.expr) -> str | None:
    """The text that takes the call's place."""
    user, text = source.parent(call), source.text(items)
    only_iterated = isinstance(user, ast.For | ast.comprehension | ast.YieldFrom) or (
        called(user) in ("join", "writelines", "writerows", *KEEPS_ORDER)
    )
    is_list = isinstance(items, ast.ListComp) or called(items) in ("listdir", "list")
    if isinstance(items, ast.Starred | ast.IfExp | ast.NamedExpr):
        return None
    if isinstance(items, ast.GeneratorExp):  # Its text has the parentheses already.
        if isinstance(user, ast.Call) and len(user.args) == 1 and only_iterated:
            return text[1:-1]
        return f"[{text[1:-1]}]"
    return text if only_iterated or is_list else f"list({text})"


def changes_one_line(old: str, new: str) -> bool:
    before, after = old.split("\n"), new.split("\n")
    if len(before) != len(after):
        return False
    return sum(line != was for line, was in zip(after, before, strict=True)) == 1
