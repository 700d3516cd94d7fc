"""Refuse an edit that a formatter or a line-length rule would point at."""

import ast

from mutationlab.planting.source import Source

_USUAL_LIMITS = (88, 100, 120)


def keeps_layout(source: Source, touched: list[ast.AST], line: int, after: str) -> bool:
    before = source.lines[line - 1]
    if after != after.rstrip() and before == before.rstrip():
        return False
    return not any(len(before) <= limit < len(after) for limit in _USUAL_LIMITS)
