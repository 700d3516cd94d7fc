"""`continue` becomes `break` in a per-item skip, and `break` becomes `continue` in a search."""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    LOOPS,
    Proposal,
    Source,
    comment_above,
    comments,
    docstring,
    enclosing,
    followers,
    function_of,
    lines_after,
    lines_of,
)

Loop = ast.For | ast.AsyncFor

COLLECTS = re.compile(r"\.(?:append|add|extend|update|write|setdefault)\(|yield |\] = | \+= ")
ACTS = re.compile(r"^ +(?:(?:await )?[\w.]+\(.*\)$|(\w+) = \1 [-+*|] )", re.MULTILINE)
ASSIGNED = re.compile(r"\n\s*+((?:\w++, )*+\w++) = (.*)")
NAME = re.compile(r"[A-Za-z_]\w*")
# An equality or a suffix may well hold for one item only.
UNIQUE = re.compile(r" (?:==|is) (?!None|not|\d)|swith\(")
RUNS_OUT = re.compile(r"\w+ [=<]= 0")
ORDERED = re.compile(r"\b(?:sorted|range|reversed|count)\(")
SAYS_STOP = re.compile(r"\b(?:first|stop|until|no further|no more|don't continue|leading)\b", re.I)


def sites(source: Source) -> Iterator[Proposal | None]:
    for jump in source.nodes(ast.Continue) + source.nodes(ast.Break):
        guard, loop = source.parent(jump), enclosing(source, jump, *LOOPS)
        if not isinstance(loop, Loop) or loop.orelse:
            continue
        if not isinstance(guard, ast.If | ast.ExceptHandler):
            continue
        test = source.text(guard.test) if isinstance(guard, ast.If) else ""
        if isinstance(jump, ast.Continue):
            if skips_one(source, loop, guard, test) and varies(source, loop, guard, test):
                yield source.replace(jump, "break", ("continue", "break"))
        elif isinstance(guard, ast.If) and ends_search(source, loop, guard, test):
            yield source.replace(jump, "continue", ("break", "continue"))


def varies(source: Source, loop: Loop, guard: ast.AST, test: str) -> bool:
    """A test that is the same for every item makes the two statements equal."""
    names = set(NAME.findall(test))
    if isinstance(outer := source.parent(guard), ast.If) and guard in outer.body:
        names.update(NAME.findall(source.text(outer.test)))
    if not test or not names.isdisjoint(NAME.findall(source.text(loop.target))):
        return True
    return not names.isdisjoint(per_item(source, loop, guard))


def per_item(source: Source, loop: Loop, guard: ast.AST) -> set[str]:
    """The loop's targets, and the names that it computes from them on the way to the guard."""
    names = set(NAME.findall(source.text(loop.target)))
    for targets, value in ASSIGNED.findall(lines_of(source, loop, guard)):
        if not names.isdisjoint(NAME.findall(value)):
            names.update(NAME.findall(targets))
    return names


def skips_one(source: Source, loop: Loop, guard: ast.AST, test: str) -> bool:
    """Whether later items would still add something, and nothing suggests that they should not."""
    if ORDERED.search(source.text(loop.iter)) and ("<" in test or ">" in test):
        return False  # Every later item may fail the test too.
    if "len(" in test and ">" in test:
        return False  # It reads as a limit, where stopping is right.
    if SAYS_STOP.search(comments(lines_of(source, guard))):
        return False
    rest = lines_after(source, guard, loop)
    return bool(COLLECTS.search(rest) or ACTS.search(rest)) and not followers(rest, "break")


def ends_search(source: Source, loop: Loop, guard: ast.If, test: str) -> bool:
    """Whether going on would spoil the result, and the file shows that the loop should end."""
    function = function_of(source, loop)
    if function is None or guard.orelse or "only one " in comments(lines_of(source, loop)).lower():
        return False
    is_last = loop.body[-1] is guard  # There a `continue` does nothing, which is wrong on its face.
    if not is_last:
        said = f"{comment_above(source, loop)} {comments(lines_of(source, loop))}"
        if not SAYS_STOP.search(
            f"{said} {function.name.replace('_', ' ')} {docstring(source, loop)}"
        ):
            return False
    varying = per_item(source, loop, guard)
    if not (tested := varying.intersection(NAME.findall(test))):
        return False
    if len(guard.body) > 1:
        text = lines_of(source, guard)
        results = [value for _, value in ASSIGNED.findall(text)]
        results += filter(COLLECTS.search, text.split("\n"))
        return not UNIQUE.search(test) and not varying.isdisjoint(NAME.findall(" ".join(results)))
    if RUNS_OUT.fullmatch(test):
        return False  # With nothing left to hand out, more turns may only cost time.
    if COLLECTS.search(lines_of(source, loop)):
        return is_last or not {"<", ">"}.intersection(test)
    return any(followers(lines_after(source, loop, function), name) for name in tested)
