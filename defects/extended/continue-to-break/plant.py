"""`continue` becomes `break` in a per-item skip, and `break` becomes `continue` in a search.

Planted: a `for` loop skips one item and acts on the rest. In reverse: later items would spoil a
search's result, and the file says to stop or the `continue` would do nothing.

Refused: the test is the same for every item or reads as a limit; the items are sorted; only one
item can match; the `break` only saves time; `while` loops and `for`-`else`.
"""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    LOOPS,
    Proposal,
    Source,
    called,
    docstring_prose,
    enclosing,
    function_of,
    integer,
    is_none,
    is_read,
    is_used_after,
    names_in,
    per_file,
    position,
    prose_above,
    prose_in,
    steps,
)

Loop = ast.For | ast.AsyncFor

COLLECTORS = {"append", "add", "extend", "update", "write", "setdefault"}
ORDERED = {"sorted", "range", "reversed", "count"}
ORDERINGS = {ast.Lt, ast.LtE, ast.Gt, ast.GtE}
SAYS_STOP = re.compile(r"\b(?:first|stop|until|no further|no more|don't continue|leading)\b", re.I)


def sites(source: Source) -> Iterator[Proposal | None]:
    for jump in source.nodes(ast.Continue, ast.Break):
        guard, loop = source.parent(jump), enclosing(source, jump, *LOOPS)
        if not isinstance(loop, Loop) or loop.orelse:
            continue
        if not isinstance(guard, ast.If | ast.ExceptHandler):
            continue
        if isinstance(jump, ast.Continue):
            if skips_one(source, loop, guard, jump) and varies(source, loop, guard):
                yield source.replace(jump, "break", ("continue", "break"))
        elif isinstance(guard, ast.If) and ends_search(source, loop, guard):
            yield source.replace(jump, "continue", ("break", "continue"))


def varies(source: Source, loop: Loop, guard: ast.If | ast.ExceptHandler) -> bool:
    """A test that is the same for every item makes the two statements equal."""
    if isinstance(guard, ast.ExceptHandler):
        return True
    names = names_in(source, guard.test)
    outer = source.parent(guard)
    if isinstance(outer, ast.If) and position(guard) <= position(outer.body[-1]):
        names |= names_in(source, outer.test)
    if not names.isdisjoint(names_in(source, loop.target)):
        return True
    return bool(varying(source, loop, guard, names))


def varying(source: Source, loop: Loop, guard: ast.If, names: set[str]) -> set[str]:
    """Those of the names that the loop has worked out from its item by the end of the guard."""
    since, end = per_item(source, loop), guard.end_lineno or 0
    return {name for name in names if name in since and since[name] <= end}


@per_file
def per_item(source: Source, loop: Loop) -> dict[str, int]:
    """The loop's targets, and the names that it computes from them, each with its first line."""
    since = dict.fromkeys(names_in(source, loop.target), loop.lineno)
    for line in source.walk(loop, ast.Assign):
        targets = getattr(line.targets[0], "elts", line.targets)
        plain = [each.id for each in targets if isinstance(each, ast.Name)]
        if plain and any(name in since for name in names_in(source, line.value)):
            for name in plain:
                since.setdefault(name, line.lineno)
    return since


def collects(statement: ast.AST) -> bool:
    """Whether it adds to a container, a total or the output."""
    if isinstance(statement, ast.AugAssign):
        return isinstance(statement.op, ast.Add)
    if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Subscript):
        return True
    if not isinstance(statement, ast.Expr | ast.Assign):
        return False
    value = statement.value
    return isinstance(value, ast.Yield | ast.YieldFrom) or called(value) in COLLECTORS


def acts(statement: ast.AST) -> bool:
    match statement:
        case ast.Expr(ast.Call() | ast.Await(ast.Call())):
            return True
        case ast.Assign([ast.Name(target)], ast.BinOp(ast.Name(same))) if target == same:
            return True
    return collects(statement)


@per_file
def last_lines(source: Source, loop: Loop) -> tuple[int, int]:
    """The line of the loop's last `break`, and of the last statement that acts. Else 0."""
    last_break = last_act = 0
    for statement in reversed(source.walk(loop, ast.Break, ast.Expr, ast.Assign, ast.AugAssign)):
        if isinstance(statement, ast.Break):
            last_break = last_break or statement.lineno
        elif not last_act and acts(statement):
            last_act = statement.lineno
    return last_break, last_act


def operators(source: Source, test: ast.expr) -> set[type]:
    return {type(op) for each in source.walk(test, ast.Compare) for op in each.ops}


def skips_one(source: Source, loop: Loop, guard: ast.If | ast.ExceptHandler, jump: ast.AST) -> bool:
    """Whether later items would still add something, and nothing suggests that they should not."""
    last_break, last_act = last_lines(source, loop)
    if not last_break <= (guard.end_lineno or 0) < last_act:
        return False
    if isinstance(guard, ast.If) and (signs := operators(source, guard.test) & ORDERINGS):
        if not ORDERED.isdisjoint(map(called, source.walk(loop.iter))):
            return False  # Every later item may fail the test too.
        if signs & {ast.Gt, ast.GtE} and "len" in names_in(source, guard.test):
            return False  # It reads as a limit, where stopping is right.
    return not SAYS_STOP.search(prose_in(source, guard, jump))


def ends_search(source: Source, loop: Loop, guard: ast.If) -> bool:
    """Whether going on would spoil the result, and the file shows that the loop should end."""
    if not function_of(source, loop) or guard.orelse or "only one " in comments(source, loop):
        return False
    is_last = loop.body[-1] is guard  # There a `continue` does nothing, which is wrong on its face.
    if not is_last and not says_stop(source, loop):
        return False
    if not (tested := varying(source, loop, guard, names_in(source, guard.test))):
        return False
    if len(steps(guard.body)) > 1:
        return not may_hold_once(source, guard.test) and keeps_item(source, loop, guard)
    match guard.test:
        case ast.Compare(ast.Name(), [ast.Eq() | ast.LtE()], [ast.Constant(0)]):
            return False  # With nothing left to hand out, more turns may only cost time.
    if ever_collects(source, loop):
        return is_last or operators(source, guard.test).isdisjoint(ORDERINGS)
    return any(is_used_after(source, name, loop, is_read_here) for name in tested)


def is_read_here(source: Source, use: ast.expr) -> bool:
    return is_read(use)


@per_file
def comments(source: Source, loop: Loop) -> str:
    return prose_in(source, loop).lower()


@per_file
def says_stop(source: Source, loop: Loop) -> bool:
    name = getattr(function_of(source, loop), "name", "").replace("_", " ")
    texts = (prose_above(source, loop), comments(source, loop), name, docstring_prose(source, loop))
    return any(map(SAYS_STOP.search, texts))


@per_file
def ever_collects(source: Source, loop: Loop) -> bool:
    return any(map(collects, source.walk(loop, ast.Expr, ast.Assign, ast.AugAssign)))


def may_hold_once(source: Source, test: ast.expr) -> bool:
    """An equality, a prefix or a suffix may well hold for one item only."""
    for node in source.walk(test):
        match node:
            case ast.Compare(_, [ast.Eq() | ast.Is()], [other]):
                if not is_none(other) and integer(other) is None:
                    return True
            case ast.Call() if called(node) in ("startswith", "endswith"):
                return True
    return False


def keeps_item(source: Source, loop: Loop, guard: ast.If) -> bool:
    """Whether the guard keeps something of this item, which a later one would spoil."""
    names = set()
    for statement in source.walk(guard, ast.Expr, ast.Assign, ast.AugAssign):
        if collects(statement):
            names |= names_in(source, statement)
        elif isinstance(statement, ast.Assign) and type(statement.targets[0]) is not ast.Attribute:
            names |= names_in(source, statement.value)
    return bool(varying(source, loop, guard, names))
