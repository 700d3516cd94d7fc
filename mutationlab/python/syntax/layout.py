"""The text of a block that has lost the statement around it."""

import ast
import re

from mutationlab.python.formatting import could_be_joined
from mutationlab.python.source import Source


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
