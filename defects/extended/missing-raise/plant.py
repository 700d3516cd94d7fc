"""A guard builds its exception and does not raise it, so execution goes on."""

import ast
import re
from collections.abc import Iterator

from mutationlab.planting.source import Edit, Source
from mutationlab.planting.syntax.excerpts import followers, lines_after, lines_of
from mutationlab.planting.syntax.guards import negated, next_statement
from mutationlab.planting.syntax.tree import Function, called, dotted, function_of

# A guard with one of these often only words the error that the code below would raise anyway.
RAISED_ANYWAY = {"KeyError", "IndexError", "AttributeError", "ZeroDivisionError"}
RAISED_ANYWAY |= {"FileNotFoundError", "TypeError", "ImportError"}
UNREACHABLE = re.compile(r"AssertionError|no cover|(?:never|not|n't) happen|unreachable")


def sites(source: Source) -> Iterator[Edit | None]:
    for statement in source.nodes(ast.Raise):
        guard, error = source.parent(statement), statement.exc
        if not isinstance(guard, ast.If) or guard.orelse or guard.body[-1] is not statement:
            continue
        # Only a capital shows that the call builds an exception and does nothing else.
        if error is None or statement.cause or not called(error)[:1].isupper():
            continue
        function = function_of(source, guard)
        if function and goes_on(source, function, guard, called(error)):
            start = source.span(statement)[0]
            if source.code.startswith(f"raise {dotted(getattr(error, 'func', None))}(", start):
                yield source.splice(statement, start, start + len("raise "), "")


def goes_on(source: Source, function: Function, guard: ast.If, error: str) -> bool:
    """Whether some input reaches the guard, and is then not stopped just the same."""
    if UNREACHABLE.search(lines_of(source, guard)):
        return False
    following = next_statement(source, guard)
    if following is None:
        return True
    if isinstance(following, ast.Raise):
        return False
    subject = tested(guard.test)
    if error in RAISED_ANYWAY:
        return not subject or not followers(lines_after(source, guard, function), subject)
    return True


def tested(test: ast.expr) -> str:
    """The value that a simple test is about: `x` in `not f(x)`, `x is None` or `x not in y`."""
    test = negated(test) or test
    if isinstance(test, ast.BoolOp):
        test = negated(test.values[-1]) or test.values[-1]
    if isinstance(test, ast.Compare):
        test = test.left
    if isinstance(test, ast.Call) and test.args:
        test = test.args[0]
    return dotted(test)
