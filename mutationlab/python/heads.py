"""The lines that a reviewer names when part of a Python statement is missing."""

import ast
from collections.abc import Sequence
from typing import Any

from mutationlab.edit import Hunk, is_deletion
from mutationlab.python.source import Proposal, Source


def heads_of(source: Source, planted: Sequence[str], hunks: Sequence[Hunk]) -> set[int]:
    """Lines of the clean file: each statement's first where it loses a line, and the `def` or
    `class` line where a decorator goes."""
    found = set()
    for hunk in hunks:
        if is_deletion(source.lines, planted, hunk):
            code = (n for n in hunk.twin if source.lines[n - 1].lstrip()[:1] not in ("", "#"))
            if (first := next(code, None)) and (head := _head_of(source, first)):
                found.add(head)
    return found


def heads_of_parts(source: Source, proposal: Proposal) -> set[int]:
    """The first line of each statement that a combined edit changes a part of."""
    lines = (source.line_of(part) for part in proposal.parts if not isinstance(part.node, ast.stmt))
    return {head for line in lines if (head := _head_of(source, line))}


def _head_of(source: Source, line: int) -> int | None:
    statements: list[Any] = source.on_line(line)
    if not statements:
        return None
    statement = statements[-1]  # The innermost.
    head: int = getattr(statement, "lineno", line)
    for decorator in getattr(statement, "decorator_list", ()):
        if decorator.lineno < line <= decorator.end_lineno:
            head = decorator.lineno
    return head
