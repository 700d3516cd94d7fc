"""The rules that every edit must pass, whichever class proposes it."""

import ast
import builtins
import re
from bisect import bisect_right

from mutationlab.python.formatting import keeps_layout
from mutationlab.python.index import children
from mutationlab.python.source import Proposal, Source
from mutationlab.python.syntax import scopes
from mutationlab.python.syntax.tree import statement_of
from mutationlab.system.words import shared_start

_SILENCED = re.compile(r"#.*(\bnoqa\b|pylint\s*:\s*disable)", re.IGNORECASE)
_WORD = re.compile(r"\w+")
_OPENING = re.compile("[#'\"]")
_COMMENT_OR_STRING = re.compile(
    r"""\#[^\n]* | ('{3}|"{3}) (?:\\.|[^\\])*? \1 | (['"]) (?:\\.|[^\\\n])*? \2""",
    re.VERBOSE | re.DOTALL,
)
_NEVER_UNUSED = {"self", "cls", *(name for name in dir(builtins) if name[0].isupper())}
_VARIABLE = re.compile(r"(?<![\w.])\w+\b(?!=[^=])")


def admit(source: Source, proposed: Proposal) -> tuple[int, int, int, str] | None:
    """The line, the two columns and the new text between them; or None for a refused edit."""
    if source.is_closed(proposed.node):
        return None
    edit = _trimmed(source, proposed)
    old = source.code[edit.start : edit.end]
    if old == edit.text or "\n" in old + edit.text or "\r" in edit.text:
        return None
    line = bisect_right(source.line_starts, edit.start)
    before, margin = source.lines[line - 1], source.line_starts[line - 1]
    start, end = edit.start - margin, edit.end - margin
    after = before[:start] + edit.text + before[end:]
    if (left := after.strip())[:1] in ("", "#", "\\") or left == ",":
        return None
    if "#" in before and _SILENCED.search(before):
        return None
    touched = _touched(source, edit)
    if any(map(source.is_closed, touched)) or _in_comment_or_string(source, edit):
        return None
    if not keeps_layout(source, statement_of(source, edit.node), line, after):
        return None
    return None if _orphans(source, edit, touched) else (line, start, end, edit.text)


def _trimmed(source: Source, edit: Proposal) -> Proposal:
    """Only the words and signs that differ."""
    code = source.code
    old, new = code[edit.start : edit.end], edit.text
    head = shared_start(old, new) if old[:1] == new[:1] else 0
    tail = shared_start(old[head:][::-1], new[head:][::-1]) if old[-1:] == new[-1:] else 0
    start, end, text = edit.start + head, edit.end - tail, new[head : len(new) - tail]
    while start and ((character := code[start - 1]).isalnum() or character == "_"):
        start, text = start - 1, character + text
    if rest := _WORD.match(code, end):
        end, text = rest.end(), text + rest[0]
    if (start, end, text) == (edit.start, edit.end, new):
        return edit
    return Proposal(edit.node, start, end, text, edit.direction)


def _touched(source: Source, edit: Proposal) -> list[ast.AST]:
    """The edit's node, and those below it that the edit overlaps. An f-string counts as one."""
    found = [edit.node]
    for node in found:
        if not isinstance(node, ast.JoinedStr):
            for child in children(node):
                start, end = source.span(child) if hasattr(child, "lineno") else (-1, edit.end + 1)
                if start < edit.end and edit.start < end:
                    found.append(child)
    return found


def _in_comment_or_string(source: Source, edit: Proposal) -> bool:
    """A whole string may go or move, and its prefix may change."""
    code, end = source.code, source.span(edit.node)[0]
    while opening := _OPENING.search(code, end, edit.end):
        found = _COMMENT_OR_STRING.match(code, opening.start())
        if found is None:  # An f-string that only Python 3.12 can read.
            return True
        start, end = found.span()
        if opening[0] == "#":
            if edit.start <= end:
                return True
        elif start < edit.start < end or start < edit.end < end:
            return True
    return False


def _orphans(source: Source, edit: Proposal, touched: list[ast.AST]) -> bool:
    """Whether the edit takes away the last use of an import, a parameter or a local."""
    lost = [node for node in touched if isinstance(node, ast.Name)]
    for node in touched:
        if isinstance(node, ast.JoinedStr) and source.text(node) not in edit.text:
            lost += source.walk(node, ast.Name)
    kept = _VARIABLE.findall(_COMMENT_OR_STRING.sub(" ", edit.text)) if lost else []
    for name in lost:
        if name.id in kept or name.id in _NEVER_UNUSED or not scopes.is_read(name):
            continue
        if handler := _handler_of(source, name):
            if set(scopes.reads(source, handler, name.id)).issubset(lost):
                return True
            continue
        function = scopes.owner(source, name, name.id)
        must_be_read = function is not None
        for node in scopes.search(source, function or source.tree, name.id):
            must_be_read |= isinstance(node, ast.alias)
            is_other = scopes.is_read(node) and node not in lost
            if is_other and scopes.owner(source, node, name.id) is function:
                break
        else:
            if must_be_read:
                return True
    return False


def _handler_of(source: Source, name: ast.Name) -> ast.AST | None:
    """The `except ... as name` around it. Each handler must use the name that it binds."""
    handler = source.enclosing(name, (ast.ExceptHandler,))
    while handler is not None and handler.name != name.id:
        handler = source.enclosing(handler, (ast.ExceptHandler,))
    return handler
