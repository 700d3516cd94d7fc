"""A guard builds its exception and does not raise it, so execution goes on.

Planted: the statement ends a guard, and execution then goes on; or it ends a last `else` or
handler, and the function then returns `None`.

Refused: the code below would raise anyway; `raise ... from`; a guard marked unreachable.
"""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    LOOPS,
    Proposal,
    Source,
    called,
    dotted,
    enclosing,
    function_of,
    has_aligned_lines,
    is_dereferenced,
    is_read,
    is_used_after,
    message,
    next_step,
    operands,
    prose_in,
    steps,
)

Guard = ast.If | ast.ExceptHandler

# A guard with one of these often only words the error that the code below would raise anyway.
RAISED_ANYWAY = {"KeyError", "IndexError", "ZeroDivisionError", "FileNotFoundError"}
RAISED_ON_USE = {"TypeError", "AttributeError", "ImportError"}
UNREACHABLE = re.compile(r"no cover|(?:never|not|n't) happen|unreachable")


def sites(source: Source) -> Iterator[Proposal | None]:
    for statement in source.nodes(ast.Raise):
        guard, error = source.parent(statement), statement.exc
        if not isinstance(guard, Guard) or statement.cause:
            continue
        # Only a capital shows that the call builds an exception and does nothing else.
        if not isinstance(error, ast.Call) or not called(error)[:1].isupper():
            continue
        if not function_of(source, guard) or has_aligned_lines(source, statement):
            continue
        if isinstance(guard, ast.If) and not guard.orelse:
            is_lost = guard.body[-1] is statement and goes_on(source, guard, called(error))
        else:
            is_lost = ends_function(source, guard, statement)
        if is_lost and not is_unreachable(source, guard, statement):
            start = source.span(statement)[0]
            if source.code.startswith(f"raise {dotted(error.func)}(", start):
                yield source.splice(statement, start, start + len("raise "), "")


def last_block(guard: Guard) -> list[ast.stmt]:
    return getattr(guard, "orelse", None) or guard.body


def is_unreachable(source: Source, guard: Guard, statement: ast.Raise) -> bool:
    """Whether the error, its message or a comment says that this never happens."""
    if called(statement.exc) == "AssertionError":
        return True
    said = prose_in(source, guard)
    if UNREACHABLE.search(source.text(guard)):  # This saves reading most messages.
        said += f" {message(source, steps(last_block(guard)))}"
    return bool(UNREACHABLE.search(said))


def ends_function(source: Source, guard: Guard, statement: ast.Raise) -> bool:
    """In a handler or an `else`. Any code below would miss what the other branch gives it."""
    if statement is not last_block(guard)[-1]:
        return False
    return not enclosing(source, guard, *LOOPS) and next_step(source, statement) is None


def goes_on(source: Source, guard: ast.If, error: str) -> bool:
    """Whether what the guard lets through is not stopped just the same."""
    following = next_step(source, guard)
    if following is None or isinstance(following, ast.Raise) or error in RAISED_ANYWAY:
        return following is None
    # What is None, of the wrong type or short of a key would crash where it is used.
    crashes = is_put_to_use if error in RAISED_ON_USE else is_dereferenced
    lacking = filter(None, map(lacks, operands(guard.test)))
    return not any(is_used_after(source, name, guard, crashes) for name in lacking)


def is_put_to_use(source: Source, use: ast.expr) -> bool:
    """In any other way than being stored or returned."""
    return not is_read(use) or not isinstance(source.parent(use), ast.Assign | ast.Return)


def lacks(test: ast.expr) -> str:
    """The value that a test finds wanting: `x` in `not f(x)`, `x is None` or `key not in x`."""
    match test:
        case ast.Compare(subject, [ast.Is()], [ast.Constant(None)]):
            return dotted(subject)
        case ast.Compare(_, [ast.NotIn()], [subject]):
            return dotted(subject)
        case ast.Compare(ast.Call(ast.Name("len"), [subject])):
            return dotted(subject)
        case ast.UnaryOp(ast.Not(), ast.Call(ast.Name(), [subject, *_]) | subject):
            return dotted(subject)
    return ""
