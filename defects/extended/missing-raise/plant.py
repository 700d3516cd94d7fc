"""A guard builds its exception and does not raise it, so execution goes on."""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    LOOPS,
    Function,
    Proposal,
    Source,
    called,
    dotted,
    enclosing,
    followers,
    function_of,
    has_aligned_lines,
    is_looked_into,
    lines_after,
    lines_of,
    next_statement,
    operands,
)

# A guard with one of these often only words the error that the code below would raise anyway.
RAISED_ANYWAY = {"KeyError", "IndexError", "ZeroDivisionError", "FileNotFoundError"}
RAISED_ON_USE = {"TypeError", "AttributeError", "ImportError"}
UNREACHABLE = re.compile(r"AssertionError|no cover|(?:never|not|n't) happen|unreachable")


def sites(source: Source) -> Iterator[Proposal | None]:
    for statement in source.nodes(ast.Raise):
        guard, error = source.parent(statement), statement.exc
        if not isinstance(guard, ast.If | ast.ExceptHandler) or statement.cause:
            continue
        # Only a capital shows that the call builds an exception and does nothing else.
        if not isinstance(error, ast.Call) or not called(error)[:1].isupper():
            continue
        function = function_of(source, guard)
        if not function or has_aligned_lines(source, statement):
            continue
        if isinstance(guard, ast.If) and not guard.orelse:
            is_lost = guard.body[-1] is statement and goes_on(
                source, function, guard, called(error)
            )
        else:
            is_lost = ends_function(source, guard, statement)
        if is_lost and not UNREACHABLE.search(lines_of(source, guard)):
            start = source.span(statement)[0]
            if source.code.startswith(f"raise {dotted(error.func)}(", start):
                yield source.splice(statement, start, start + len("raise "), "")


def ends_function(source: Source, guard: ast.AST, statement: ast.Raise) -> bool:
    """In a handler or an `else`. Any code below would miss what the other branch gives it."""
    if statement is not (getattr(guard, "orelse", None) or getattr(guard, "body", []))[-1]:
        return False
    return not enclosing(source, guard, *LOOPS) and next_statement(source, statement) is None


def goes_on(source: Source, function: Function, guard: ast.If, error: str) -> bool:
    """Whether what the guard lets through is not stopped just the same."""
    following = next_statement(source, guard)
    if following is None or isinstance(following, ast.Raise) or error in RAISED_ANYWAY:
        return following is None
    rest, lacking = lines_after(source, guard, function), list(map(lacks, operands(guard.test)))
    if error in RAISED_ON_USE and any(name and is_used(rest, name) for name in lacking):
        return False
    # What is None, of the wrong type or short of a key would crash where it is used.
    return not any(name and is_looked_into(rest, name) for name in lacking)


def is_used(text: str, name: str) -> bool:
    """In any other way than being stored or returned."""
    return any(follower != "\n" for follower in followers(text, name))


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
