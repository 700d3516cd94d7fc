"""Take a piece of code away, and lay out the rest as a formatter would."""

import ast
import re

from mutationlab.python.formatting import could_be_joined
from mutationlab.python.source import Proposal, Source
from mutationlab.python.syntax.tree import statement_of

_USUAL_WIDTH = 88
_SPLIT_CALL = re.compile(r"([^#\n]*\()\n *([^#\n]*[^,#\n])\n *(\)[^#(\n]*(?:\(.*\))?)")


def without_argument(source: Source, argument: ast.expr | ast.keyword) -> Proposal:
    """An edit that deletes it, accepts its statement's first line, and joins a call that fits."""
    edit, call = source.delete(argument), source.parent(argument)
    statement = statement_of(source, argument)
    if isinstance(call, ast.Call) and (call.lineno, call.end_lineno) == (
        statement.lineno,
        statement.end_lineno,
    ):
        start, end = source.span(statement)
        split = _SPLIT_CALL.fullmatch(source.code[start : edit.start] + source.code[edit.end : end])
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
    if could_be_joined(source, lines, len(inner) - len(margin)):
        return None
    # A comment on the last line lies beyond the statement, and stays where it is.
    beyond = source.line_starts[last.end_lineno or 0] - 1 - source.span(last)[1]
    return text[len(margin) : len(text) - beyond]
