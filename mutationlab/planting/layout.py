"""Refuse an edit that a formatter or a line-length rule would point at."""

import ast

from mutationlab.planting.source import Source

_USUAL_LIMITS = (79, 88, 100, 120)
_LONGEST_GROUP = 12  # More lines than these never fit on one.


def keeps_layout(source: Source, statement: ast.stmt, line: int, after: str) -> bool:
    before = source.lines[line - 1]
    if after != after.rstrip() and before == before.rstrip():
        return False
    growth = len(after) - len(before)
    if growth >= 0 or statement.lineno == statement.end_lineno:
        return not _crosses(source, len(before), len(after))
    first = max(statement.lineno, line - _LONGEST_GROUP)
    last = min(statement.end_lineno or line, line + _LONGEST_GROUP)
    widths = _joined_widths(source.lines[first - 1 : last], line - first) if first <= line else []
    return not any(_crosses(source, width + growth, width) for width in widths)


def _crosses(source: Source, short: int, long: int) -> bool:
    """Whether a limit that the file may be kept to lies between two widths."""
    if long <= _USUAL_LIMITS[0]:
        return False
    return any(short <= limit < long and _is_kept(source, limit) for limit in _USUAL_LIMITS)


def _is_kept(source: Source, limit: int) -> bool:
    """Even a formatted file has a few long lines, such as those with a URL."""
    if (_is_kept, limit) not in source.cache:
        source.cache[_is_kept, limit] = sum(map(limit.__lt__, map(len, source.lines)))
    return bool(source.cache[_is_kept, limit] <= 2 + len(source.lines) // 100)


def _joined_widths(lines: list[str], at: int) -> list[int]:
    """How wide each bracket around a line would be if joined: its inside alone, and all of it."""
    widths, opened = [], list[int]()
    texts = [line.strip() for line in lines]
    for close, text in enumerate(texts):
        if text.startswith((")", "]", "}")) and opened:
            start = opened.pop()
            inside = " ".join(texts[start + 1 : close])
            if start <= at <= close and not inside.endswith(","):  # That comma keeps it split.
                for bracket in "([{":
                    inside = inside.replace(f"{bracket} ", bracket)
                for bracket in ")]}":
                    inside = inside.replace(f" {bracket}", bracket)
                widths.append(len(lines[start]) + len(inside) + len(text))
                if close - start > 2:
                    widths.append(len(lines[start + 1]) - len(texts[start + 1]) + len(inside))
        if text.endswith(("(", "[", "{")):
            opened.append(close)
    return widths
