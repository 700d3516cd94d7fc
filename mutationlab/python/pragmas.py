"""The lines that a project has closed to mutation testers, with `# pragma: no mutate`."""

import re
from typing import Any

from mutationlab.python.literals import COMMENT_OR_STRING
from mutationlab.python.source import Source

_PRAGMA = re.compile(r"(?i)#.*\bpragma\s*:.*\bno\s+mutate\b[\s:]*(block|start|end)?")


def spared_lines(source: Source) -> set[int]:
    if spared_lines not in source.cache:
        source.cache[spared_lines] = _find(source) if "mutate" in source.code else set()
    found: set[int] = source.cache[spared_lines]
    return found


def _find(source: Source) -> set[int]:
    """A pragma holds for its statement, for the `block` below it, or from `start` to `end`."""
    lines: set[int] = set()
    opened = None
    for token in COMMENT_OR_STRING.finditer(source.code):
        if not (pragma := _PRAGMA.match(token[0])):
            continue
        line, scope = source.code.count("\n", 0, token.start()) + 1, (pragma[1] or "").lower()
        if scope == "start":
            opened = opened or line
        elif scope == "end":
            lines.update(range(opened or line, line + 1))
            opened = None
        else:
            lines.update(_statement_lines(source, line, with_body=scope == "block"))
    return lines.union(range(opened, len(source.lines) + 1) if opened else ())


def _statement_lines(source: Source, line: int, with_body: bool) -> range:
    """On a line within a statement of several, a plain pragma holds for that line alone."""
    statements: list[Any] = source.on_line(line)
    if not statements or not hasattr(statement := statements[-1], "lineno"):
        return range(line, line + 1)
    if with_body:
        return range(line, statement.end_lineno + 1)
    body = getattr(statement, "body", None)
    last = max(statement.lineno, body[0].lineno - 1) if body else statement.end_lineno
    is_at_an_end = line in (statement.lineno, last)
    return range(statement.lineno, last + 1) if is_at_an_end else range(line, line + 1)
