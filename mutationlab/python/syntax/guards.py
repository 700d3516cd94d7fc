"""The simple tests that an `if` is made of, and where execution goes after a statement."""

import ast

from mutationlab.python.source import Source
from mutationlab.python.syntax.tree import FUNCTIONS, LOOPS, is_inert, place_of, siblings


def operands(test: ast.expr) -> list[ast.expr]:
    """The sides of an `and` or an `or`; or else the test itself."""
    return test.values if isinstance(test, ast.BoolOp) else [test]


def negated(test: ast.AST) -> ast.expr | None:
    """`x` for `not x`, and None for anything else."""
    return test.operand if isinstance(test, ast.UnaryOp) and type(test.op) is ast.Not else None


def next_statement(source: Source, statement: ast.stmt) -> ast.stmt | None:
    """As `next_step`, but it may be a string. For packs that were copied from release 0.1."""
    node: ast.AST | None = statement
    while node is not None:
        if isinstance(node, ast.stmt) and (after := siblings(source, node)[1]):
            return after[0]
        node = source.parent(node)
        if isinstance(node, LOOPS + FUNCTIONS):
            break
    return None


def next_step(source: Source, statement: ast.stmt) -> ast.stmt | None:
    """What runs once a statement is done. None at the end of a loop's body or of a function."""
    # Remembered for all that is climbed, since each `elif` of a chain is one level deeper.
    known: dict[ast.AST, ast.stmt | None] = source.cache.setdefault(next_step, {})
    node: ast.AST | None = statement
    climbed, found = [], None
    while node is not None:
        if node in known:
            found = known[node]
            break
        climbed.append(node)
        if isinstance(node, ast.stmt) and (found := _next_in_block(source, node)):
            break
        node = source.parent(node)
        if isinstance(node, LOOPS + FUNCTIONS):
            break
    known.update(dict.fromkeys(climbed, found))
    return found


def _next_in_block(source: Source, statement: ast.stmt) -> ast.stmt | None:
    block, at = place_of(source, statement)
    for later in range(at + 1, len(block)):
        if not is_inert(block[later]):
            return block[later]
    return None
