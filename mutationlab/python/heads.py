"""The lines that a reviewer names when part of a Python statement is missing."""

from collections.abc import Sequence
from typing import Any

from mutationlab.edit import Hunk, is_deletion
from mutationlab.python.source import Source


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
