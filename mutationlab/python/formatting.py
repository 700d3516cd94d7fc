"""Lay an edit out as a formatter would, and refuse one that a formatter would point at."""

import ast
import re

from mutationlab.edit import Edit
from mutationlab.python.queries.tree import per_file, statement_of
from mutationlab.python.source import Proposal, Source

_USUAL_LIMITS = (79, 88, 100, 120)
_LONGEST_GROUP = 12  # More lines than these never fit on one.
_SPLIT_CALL = re.compile(r"(?m)^([^#\n]*\w\()\n *([^#\n]*[^,#\n])\n *(\)[^#(\n]*)$")
_SEAM = re.compile(r"""["']\n\s*([A-Za-z]{0,2})["']""")  # Between two pieces of one string.
_AT_A_BRACKET = re.compile(r"(?<=[(\[{]) | (?=[)\]}])")
_USUAL_WIDTH = 88
_OPEN_CALL = re.compile(r"([^#\n]*\()\n *([^#\n]*[^,#\n])\n *(\)[^#(\n]*(?:\(.*\))?)")


def keeps_line_length(
    source: Source, statement: ast.stmt, line: int, after: str, is_deletion: bool
) -> bool:
    """Whether a formatter would neither split a line's new text nor join it to its neighbours."""
    before = source.lines[line - 1]
    growth = len(after) - len(before)
    is_whole = line == statement.lineno and (line == statement.end_lineno or before[-1:] == ":")
    if growth >= 0 or is_whole:
        return not crosses_a_limit(source, len(before), len(after))
    first = max(statement.lineno, line - _LONGEST_GROUP)
    last = min(statement.end_lineno or line, line + _LONGEST_GROUP)
    if line < first:  # A decorator.
        return True
    lines, at = source.lines[first - 1 : last], line - first
    widths = _joined_widths(lines, at) + _joined_string(lines, at)
    # Replacements are held to every usual limit, so that released packs keep their sites.
    widest = _widest_limit(source) if is_deletion and widths else _USUAL_LIMITS[-1]
    return not any(
        crosses_a_limit(source, width + growth, min(width, widest + 1)) for width in widths
    )


@per_file
def _widest_limit(source: Source) -> int:
    """A formatter's limit is less than the joined width of any call that it has split."""
    widths = (len("".join(call.groups())) for call in _SPLIT_CALL.finditer(source.code))
    return min(widths, default=_USUAL_LIMITS[-1] + 1) - 1


def leaves_a_short_bracket(source: Source, edit: Edit) -> bool:
    """Whether a split bracket around an edit of one place would now fit on fewer lines."""
    place = edit.hunks[0].twin
    first = max(0, place.start - 1 - _LONGEST_GROUP)
    above = source.lines[first : place.start - 1]
    below = source.lines[place.stop - 1 :][:_LONGEST_GROUP]
    if edit.hunks[1:] or not any(line.endswith(("(", "[", "{")) for line in above):
        return False
    old, new = edit.before.split("\n"), edit.after.split("\n") if edit.added else []
    was, now = (
        min(_joined_widths(above + lines + below, len(above)), default=0) for lines in (old, new)
    )
    possible = [limit for limit in _USUAL_LIMITS if limit <= _widest_limit(source)]
    likely = [limit for limit in possible[1:] if _is_kept(source, limit)][:1] or possible[-1:]
    return any(0 < now <= limit < was for limit in likely)


def crosses_a_limit(source: Source, short: int, long: int) -> bool:
    """Whether a limit that the file may be kept to lies between two widths."""
    if long <= _USUAL_LIMITS[0]:
        return False
    return any(short <= limit < long and _is_kept(source, limit) for limit in _USUAL_LIMITS)


def _is_kept(source: Source, limit: int) -> bool:
    """Even a formatted file has a few long lines, such as those with a URL."""
    longer = [width for width in _long_widths(source) if width > limit]
    return len(longer) <= 2 + len(source.lines) // 100


@per_file
def _long_widths(source: Source) -> list[int]:
    return [width for width in map(len, source.lines) if width > _USUAL_LIMITS[0]]


def _joined_widths(lines: list[str], at: int) -> list[int]:
    """How wide each bracket around a line would be if joined: its inside alone, and all of it."""
    widths, opened = [], list[int]()
    texts = [line.strip() for line in lines]
    for close, text in enumerate(texts):
        if text.startswith((")", "]", "}")) and opened:
            start = opened.pop()
            inside = " ".join(texts[start + 1 : close])
            if start <= at <= close and not inside.endswith(","):  # That comma keeps it split.
                inside = _AT_A_BRACKET.sub("", inside)
                widths.append(len(lines[start]) + len(inside) + len(text))
                if lines[start].endswith(" ("):  # Brackets that only group are then dropped.
                    widths.append(widths[-1] - 2)
                if close - start > 2:
                    widths.append(len(lines[start + 1]) - len(texts[start + 1]) + len(inside))
        if text.endswith(("(", "[", "{")):
            opened.append(close)
    return widths


def _joined_string(lines: list[str], at: int) -> list[int]:
    """How wide a string in pieces would be as one piece, if the line holds one of them."""
    first = last = at
    while first and _SEAM.match(f"{lines[first - 1][-1:]}\n{lines[first]}"):
        first -= 1
    while lines[last + 1 :] and _SEAM.match(f"{lines[last][-1:]}\n{lines[last + 1]}"):
        last += 1
    if first == last:
        return []
    text = "\n".join(lines[first : last + 1])
    width = len(_SEAM.sub("", text))
    # The whole may take its prefix from a later piece.
    return [width, width + 1] if any(_SEAM.findall(text)) else [width]


def without_argument(source: Source, argument: ast.expr | ast.keyword) -> Proposal:
    """An edit that deletes it, accepts its statement's first line, and joins a call that fits."""
    edit, call = source.delete(argument), source.parent(argument)
    statement = statement_of(source, argument)
    lines = statement.lineno, statement.end_lineno
    if isinstance(call, ast.Call) and (call.lineno, call.end_lineno) == lines:
        start, end = source.span(statement)
        split = _OPEN_CALL.fullmatch(source.code[start : edit.start] + source.code[edit.end : end])
        if split and statement.col_offset + len(joined := "".join(split.groups())) <= _USUAL_WIDTH:
            edit = source.replace(statement, joined)
    return source.combine(edit)


def unindented(source: Source, holder: ast.With | ast.AsyncWith | ast.Try) -> str | None:
    """Its body, as text to put in its place. None if a string or the formatting would suffer."""
    first, last = holder.body[0], holder.body[-1]
    lines = source.lines[holder.lineno : last.end_lineno]
    head = source.lines[holder.lineno - 1]
    if not head.endswith(":") or not lines or not lines[0].strip():
        return None
    margin = head[: holder.col_offset]
    inner = source.lines[first.lineno - 1][: first.col_offset]
    if any(line and not line.startswith(inner) for line in lines):
        return None
    text = "\n".join(line and margin + line.removeprefix(inner) for line in lines)
    if re.search(r"'''|\"\"\"|\\\n", text):
        return None
    widths = (width for at in range(len(lines)) for width in _joined_widths(lines, at))
    if any(crosses_a_limit(source, width - len(inner) + len(margin), width) for width in widths):
        return None  # A split bracket would now fit on fewer lines.
    # A comment on the last line lies beyond the statement, and stays where it is.
    beyond = source.line_starts[last.end_lineno or 0] - 1 - source.span(last)[1]
    return text[len(margin) : len(text) - beyond]


def has_aligned_lines(source: Source, node: ast.stmt | ast.expr) -> bool:
    """Whether later lines may line up with the first, so that shifting that one would show."""
    if node.lineno == node.end_lineno:
        return False
    first = source.text(node).partition("\n")[0]
    return "#" in first or not first.endswith("(")
