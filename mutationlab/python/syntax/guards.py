"""The simple tests that an `if` is made of, and where execution goes after a statement."""

import ast

from mutationlab.python.source import Source
from mutationlab.python.syntax.tree import FUNCTIONS, LOOPS, siblings


def operands(test: ast.expr) -> list[ast.expr]:
    """The sides of an `and` or an `or`; or else the test itself."""
    return test.values if isinstance(test, ast.BoolOp) else [test]


def negated(test: ast.AST) -> ast.expr | None:
    """`x` for `not x`."""
    return test.operand if isinstance(test, ast.UnaryOp) and type(test.op) is ast.Not else None


def next_statement(source: Source, statement: ast.stmt) -> ast.stmt | None:
    """What runs once a statement is done. None at the end of a loop's body or of a function."""
    node: ast.AST | None = statement
    while node is not None:
        if isinstance(node, ast.stmt) and (after := siblings(source, node)[1]):
            return after[0]
        node = source.parent(node)
        if isinstance(node, LOOPS + FUNCTIONS):
            break
    return None
