"""Turn a class's proposal into an edit, unless one of the engine's rules refuses it."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator
from enum import StrEnum
from itertools import takewhile
from typing import Any

from mutationlab.edit import MAX_ACCEPTED_LINES, Edit
from mutationlab.python.edits import edit_from
from mutationlab.python.formatting import crosses_a_limit, keeps_line_length, leaves_a_short_bracket
from mutationlab.python.index import children, position
from mutationlab.python.queries import scopes
from mutationlab.python.queries.tree import ancestors, per_file, shape, statement_of
from mutationlab.python.source import COMMENT_OR_STRING, Proposal, Source
from mutationlab.system.sequences import shared_start
from mutationlab.system.sourcetext import parse_quietly

_OPENING = re.compile("[#'\"]")
# What can be spelled in more than one way: numbers, a string's prefix, and punctuation.
_SPELLING = re.compile(r"""["\s(),;\\]+|(?<![\w)\]])\.?\d[\w.]*|\b[rRuUbB][bB]?[rR]?(?=")""")
_PRAGMA = re.compile(r"(?i)#.*\bpragma\s*:.*\bno\s+mutate\b[\s:]*(block|start|end)?")
_NEVER_UNUSED = {"self", "cls", *(name for name in dir(builtins) if name[0].isupper())}
_VARIABLE = re.compile(r"(?<![\w.])\w+\b(?!=[^=])")
_FIELD = re.compile(r"{{|{([^{}]*)}")
_F_PREFIX = re.compile(r"(?i)\b(f|fr|rf)$")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SILENCED = re.compile(r"#.*(\bnoqa\b|pylint\s*:\s*disable)", re.IGNORECASE)
_WORD = re.compile(r"\w+")


class Refusal(StrEnum):
    NO_CHANGE = "it changes nothing"
    SAME_TREE = "it changes only the layout: the syntax tree stays the same"
    CLOSED = "it lies in an annotation, an f-string or a TYPE_CHECKING block"
    NOT_CODE = "it lies in a comment or a string"
    SILENCED = "its line has a noqa, pylint: disable or pragma: no mutate comment"
    BLANK_LINE = "it leaves a blank line or a lone comma"
    EMPTY_BLOCK = "it leaves a block with no statement"
    TRAILING_SPACE = "it leaves a space at the end of a line"
    LINE_LENGTH = "it crosses the file's limit on line length, so a formatter would point at it"
    UNUSED_IMPORT = "it leaves an import unused"
    UNUSED_LOCAL = "it leaves a local variable unused"
    UNUSED_PARAMETER = (
        "it leaves a parameter unused; to allow that, "
        "set may_leave_parameter_unused = true in defect.toml"
    )
    UNDEFINED_NAME = "it leaves a name undefined"
    TOO_WIDE = f"it has more than {MAX_ACCEPTED_LINES} accepted lines on one side"
    ENCODING = "the file's encoding cannot hold its text"
    LINE_TAKEN = "an earlier edit of this class starts on the same line"
    DUPLICATE = "another class makes the same edit"


def admit(source: Source, proposal: Proposal, may_leave_parameter_unused: bool) -> Edit | Refusal:
    """The proposal as an edit, or the first rule that refuses it."""
    if any(source.is_closed(part.node) for part in proposal.parts or [proposal]):
        return Refusal.CLOSED
    edit = edit_from(source, proposal)
    if edit is None:
        return Refusal.NO_CHANGE
    if _is_silenced(source, proposal, edit):
        return Refusal.SILENCED
    if _keeps_the_tree(source, proposal, edit):
        return Refusal.SAME_TREE
    # A combined edit may rewrite a whole string, so its parts are judged as they were given.
    parts = proposal.parts or [proposal if proposal.deletes_node else _trimmed(source, proposal)]
    by_part = [_touched(source, part) for part in parts]
    touched = [node for nodes in by_part for node in nodes]
    for part, nodes in zip(parts, by_part, strict=True):
        if part.deletes_node:
            refusal = _refusal_to_delete(source, part.node, touched)
        else:
            refusal = _refusal_to_replace(source, part, nodes)
        if refusal:
            return refusal
    if refusal := _refusal_of_layout(source, proposal, edit):
        return refusal
    for refusal in _stranded_names(source, touched, "\n".join(part.text for part in parts)):
        if not (refusal is Refusal.UNUSED_PARAMETER and may_leave_parameter_unused):
            return refusal
    return Refusal.TOO_WIDE if edit.is_too_wide else edit


def _is_silenced(source: Source, proposal: Proposal, edit: Edit) -> bool:
    if "#" in edit.before and _SILENCED.search(edit.before):
        return True
    return not _spared_lines(source).isdisjoint((source.line_of(proposal), *edit.removed))


@per_file
def _spared_lines(source: Source) -> set[int]:
    """A pragma holds for its statement, for the `block` below it, or from `start` to `end`."""
    if "mutate" not in source.code:
        return set()
    lines: set[int] = set()
    opened = None
    for token in COMMENT_OR_STRING.finditer(source.code):
        if not (pragma := _PRAGMA.match(token[0])):
            continue
        line, scope = source.line_at(token.start()), (pragma[1] or "").lower()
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


def _keeps_the_tree(source: Source, proposal: Proposal, edit: Edit) -> bool:
    if _skeleton(edit.before) != _skeleton(edit.after):  # Most edits, with no parsing.
        return False
    # Parsing the whole file again would take far longer than finding its sites.
    above = ancestors(source, proposal.node)
    in_statement = takewhile(lambda node: not isinstance(node, ast.stmt), above)
    around = [node for node in in_statement if isinstance(node, ast.expr)]
    outermost = around[-1] if around else proposal.node
    is_replacement = not (proposal.deletes_node or proposal.parts)
    is_expression = is_replacement and isinstance(outermost, ast.expr)
    start, end = source.span(outermost) if is_expression else (0, len(source.code))
    old = source.code[start:end]
    new = source.code[start : proposal.start] + proposal.text + source.code[proposal.end : end]
    try:
        trees = [parse_quietly(f"_[{text}\n]" if is_expression else text) for text in (old, new)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return shape(trees[0]) == shape(trees[1])


def _skeleton(text: str) -> str:
    return _SPELLING.sub("", COMMENT_OR_STRING.sub('"', text))


def _trimmed(source: Source, proposal: Proposal) -> Proposal:
    """Only the words and signs that differ."""
    code = source.code
    old, new = code[proposal.start : proposal.end], proposal.text
    head = shared_start(old, new) if old[:1] == new[:1] else 0
    tail = shared_start(old[head:][::-1], new[head:][::-1]) if old[-1:] == new[-1:] else 0
    start, end, text = proposal.start + head, proposal.end - tail, new[head : len(new) - tail]
    while start and ((character := code[start - 1]).isalnum() or character == "_"):
        start, text = start - 1, character + text
    if rest := _WORD.match(code, end):
        end, text = rest.end(), text + rest[0]
    if (start, end, text) == (proposal.start, proposal.end, new):
        return proposal
    return Proposal(proposal.node, start, end, text, proposal.direction)


def _touched(source: Source, proposal: Proposal) -> list[ast.AST]:
    """Its node, and those below that node that it overlaps. An f-string counts as one."""
    found = [proposal.node]
    for node in found:
        if not isinstance(node, ast.JoinedStr):
            for child in children(node):
                has_place = hasattr(child, "lineno")
                start, end = source.span(child) if has_place else (-1, proposal.end + 1)
                if start < proposal.end and proposal.start < end:
                    found.append(child)
    return found


def _refusal_to_delete(source: Source, node: ast.AST, touched: list[ast.AST]) -> Refusal | None:
    if not isinstance(node, ast.stmt):
        return None
    is_elif = source.text(node).startswith("elif") and isinstance(node, ast.If)
    if len(source.place_of(node)[0]) == 1 and not is_elif:
        return Refusal.EMPTY_BLOCK
    return Refusal.UNDEFINED_NAME if _undefines_a_name(source, node, touched) else None


def _undefines_a_name(source: Source, deleted: ast.AST, touched: list[ast.AST]) -> bool:
    """Whether a statement holds every binding of a name that is read elsewhere."""
    inside = source.walk(deleted)
    lost = {*inside, *touched}
    for node in inside:
        if name := _bound_name(source, node):
            home = scopes.owner(source, node, name)
            found = scopes.search(source, home or source.tree, name)
            left = [n for n in found if n not in lost and scopes.owner(source, n, name) is home]
            if left and all(map(scopes.is_read, left)):
                return True
    return False


def _bound_name(source: Source, node: ast.AST) -> str | None:
    if isinstance(node, ast.alias):
        return scopes.bound_name(node)
    if isinstance(node, _DEFINITIONS):
        return None if isinstance(source.parent(node), ast.ClassDef) else node.name
    return node.id if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else None


def _refusal_to_replace(
    source: Source, proposal: Proposal, touched: list[ast.AST]
) -> Refusal | None:
    if any(map(source.is_closed, touched)):
        return Refusal.CLOSED
    return Refusal.NOT_CODE if _cuts_comment_or_string(source, proposal) else None


def _cuts_comment_or_string(source: Source, proposal: Proposal) -> bool:
    """Whether it begins or ends inside one. A whole one may go or move, and a prefix may change."""
    code, start, end = source.code, proposal.start, proposal.end
    scan_from = source.span(proposal.node)[0]
    while opening := _OPENING.search(code, scan_from, end):
        found = COMMENT_OR_STRING.match(code, opening.start())
        if found is None:  # An f-string that only Python 3.12 can read.
            return True
        first, scan_from = found.span()
        joins_comment = opening[0] == "#" and start == scan_from
        if first < start < scan_from or first < end < scan_from or joins_comment:
            return True
    return False


def _refusal_of_layout(source: Source, proposal: Proposal, edit: Edit) -> Refusal | None:
    if not edit.lines or not edit.twin_lines:
        return Refusal.NOT_CODE
    old, new = edit.before.split("\n"), edit.after.split("\n")
    if edit.added and all(map(_is_left_over, new)):
        return Refusal.BLANK_LINE
    if "\r" in edit.after or (_has_trailing_space(new) and not _has_trailing_space(old)):
        return Refusal.TRAILING_SPACE
    if edit.is_one_line:
        is_deletion = any(part.deletes_node for part in proposal.parts or [proposal])
        statement, line = statement_of(source, proposal.node), edit.lines[0]
        fits = keeps_line_length(source, statement, line, edit.after, is_deletion)
    else:
        widths = max(map(len, old)), max(map(len, new))
        fits = not (leaves_a_short_bracket(source, edit) or crosses_a_limit(source, *widths))
    return None if fits else Refusal.LINE_LENGTH


def _is_left_over(line: str) -> bool:
    text = line.strip()
    return text[:1] in ("", "#", "\\") or text == ","


def _has_trailing_space(lines: list[str]) -> bool:
    return any(line != line.rstrip() for line in lines)


def _stranded_names(source: Source, touched: list[ast.AST], new_text: str) -> Iterator[Refusal]:
    """`touched` are the nodes that the edit overlaps, with each f-string as one."""
    lost = set(touched)
    for node in touched:
        if isinstance(node, ast.JoinedStr) and source.text(node) not in new_text:
            lost.update(source.walk(node, ast.Name))
    names = [node for node in lost if isinstance(node, ast.Name)]
    kept = _VARIABLE.findall(COMMENT_OR_STRING.sub(_code_in, new_text)) if names else []
    for name in sorted(names, key=position):
        if name.id not in kept and name.id not in _NEVER_UNUSED and scopes.is_read(name):
            yield from _unused(source, name, lost)


def _code_in(literal: re.Match[str]) -> str:
    """Of comments and strings, only the fields of an f-string read names."""
    is_formatted = _F_PREFIX.search(literal.string, max(0, literal.start() - 2), literal.start())
    return f" {' '.join(_FIELD.findall(literal[0]))} " if is_formatted else " "


def _unused(source: Source, name: ast.Name, lost: Collection[ast.AST]) -> Iterator[Refusal]:
    if handler := _handler_of(source, name):
        is_deleted = handler.type in lost
        if not is_deleted and all(read in lost for read in scopes.reads(source, handler, name.id)):
            yield Refusal.UNUSED_LOCAL
        return
    function = scopes.owner(source, name, name.id)
    bindings = []
    for node in scopes.search(source, function or source.tree, name.id):
        if node in lost:
            continue
        if not scopes.is_read(node):
            bindings.append(node)
        elif scopes.owner(source, node, name.id) is function:
            return
    if any(isinstance(node, ast.alias) for node in bindings):
        yield Refusal.UNUSED_IMPORT
    elif function and any(isinstance(node, ast.arg) for node in bindings):
        yield Refusal.UNUSED_PARAMETER
    elif function and bindings:
        yield Refusal.UNUSED_LOCAL


def _handler_of(source: Source, name: ast.Name) -> ast.ExceptHandler | None:
    """The `except ... as name` around it. Each handler must use the name that it binds."""
    handler = source.enclosing(name, (ast.ExceptHandler,))
    while handler is not None and handler.name != name.id:
        handler = source.enclosing(handler, (ast.ExceptHandler,))
    return handler
