"""Turn a class's proposal into an edit, unless one of the engine's rules refuses it."""

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from mutationlab.edit import Edit, edit_of, hunks_between
from mutationlab.languages import PYTHON
from mutationlab.python.deletion import block_of
from mutationlab.python.equivalence import keeps_the_tree
from mutationlab.python.formatting import crosses_a_limit, keeps_line_length, leaves_a_short_bracket
from mutationlab.python.heads import heads_of, heads_of_parts
from mutationlab.python.index import children
from mutationlab.python.literals import cuts_comment_or_string
from mutationlab.python.pragmas import spared_lines
from mutationlab.python.refusals import Refusal
from mutationlab.python.source import Proposal, Source
from mutationlab.python.syntax.caching import per_file
from mutationlab.python.syntax.tree import statement_of
from mutationlab.python.unused import stranded_names, undefines_a_name
from mutationlab.system.words import shared_start

_SILENCED = re.compile(r"#.*(\bnoqa\b|pylint\s*:\s*disable)", re.IGNORECASE)
_WORD = re.compile(r"\w+")


def admit(source: Source, proposal: Proposal, may_leave_parameter_unused: bool) -> Edit | Refusal:
    if any(source.is_closed(part.node) for part in proposal.parts or [proposal]):
        return Refusal.CLOSED
    edit = _edit(source, proposal)
    if edit is None:
        return Refusal.NO_CHANGE
    if _is_silenced(source, proposal, edit):
        return Refusal.SILENCED
    if keeps_the_tree(source, proposal, edit):
        return Refusal.SAME_TREE
    # A combined edit may rewrite a whole string, so its parts are judged as they were given.
    parts = proposal.parts or [proposal if proposal.deletes_node else trimmed(source, proposal)]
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
    for refusal in stranded_names(source, touched, "\n".join(part.text for part in parts)):
        if not (refusal is Refusal.UNUSED_PARAMETER and may_leave_parameter_unused):
            return refusal
    return Refusal.TOO_WIDE if edit.is_too_wide else edit


def _edit(source: Source, proposal: Proposal) -> Edit | None:
    starts = source.line_starts
    first, last = bisect_right(starts, proposal.start), bisect_right(starts, proposal.end)
    head = source.code[starts[first - 1] : proposal.start]
    tail = source.code[proposal.end : starts[last] - 1]
    old, new = source.lines[first - 1 : last], (head + proposal.text + tail).split("\n")
    if old == new:
        return None
    heads = heads_of_parts(source, proposal)
    if len(old) == len(new) == 1 and heads <= {first}:  # Most edits, which need no diff.
        return Edit.of_line(first, old[0], new[0])
    hunks = hunks_between(old, new, first)
    planted = source.lines[: first - 1] + new + source.lines[last:]
    if len(hunks) == 1 and hunks[0].is_one_line and heads <= {hunks[0].twin.start}:
        line = hunks[0].twin.start
        return Edit.of_line(line, source.lines[line - 1], planted[line - 1])

    # Only the nearest code on each side matters, so a long file is not read again for each edit.
    clean = _clean_code_lines(source)
    above, below = bisect_left(clean, first), bisect_right(clean, last)
    planted_code = [
        *clean[max(0, above - 1) : above],
        *(first - 1 + line for line in PYTHON.code_lines(new)),
        *(line + len(new) - len(old) for line in clean[below : below + 1]),
    ]

    def code_lines(lines: Sequence[str]) -> list[int]:
        return clean if lines is source.lines else planted_code

    return edit_of(
        source.lines, planted, hunks, code_lines, heads | heads_of(source, planted, hunks)
    )


@per_file
def _clean_code_lines(source: Source) -> list[int]:
    return PYTHON.code_lines(source.lines)


def _is_silenced(source: Source, proposal: Proposal, edit: Edit) -> bool:
    if "#" in edit.before and _SILENCED.search(edit.before):
        return True
    return not spared_lines(source).isdisjoint((source.line_of(proposal), *edit.removed))


def _refusal_to_delete(source: Source, node: ast.AST, touched: list[ast.AST]) -> Refusal | None:
    if not isinstance(node, ast.stmt):
        return None
    parent = source.parent(node)
    is_elif = source.text(node).startswith("elif") and isinstance(node, ast.If)
    if len(block_of(parent, node)) == 1 and not is_elif:
        return Refusal.EMPTY_BLOCK
    return Refusal.UNDEFINED_NAME if undefines_a_name(source, node, touched) else None


def _refusal_to_replace(
    source: Source, proposal: Proposal, touched: list[ast.AST]
) -> Refusal | None:
    if any(map(source.is_closed, touched)):
        return Refusal.CLOSED
    node_starts = source.span(proposal.node)[0]
    if cuts_comment_or_string(source.code, node_starts, proposal.start, proposal.end):
        return Refusal.NOT_CODE
    return None


def _refusal_of_layout(source: Source, proposal: Proposal, edit: Edit) -> Refusal | None:
    if not edit.lines or not edit.twin_lines:
        return Refusal.NOT_CODE
    old, new = edit.before.split("\n"), edit.after.split("\n")
    if edit.added and all(map(_is_left_over, new)):
        return Refusal.BLANK_LINE
    if "\r" in edit.after or (any(map(_ends_in_space, new)) and not any(map(_ends_in_space, old))):
        return Refusal.TRAILING_SPACE
    if not edit.is_one_line and leaves_a_short_bracket(source, edit):
        return Refusal.LINE_LENGTH
    if edit.is_one_line:
        is_deletion = any(part.deletes_node for part in proposal.parts or [proposal])
        statement, line = statement_of(source, proposal.node), edit.lines[0]
        fits = keeps_line_length(source, statement, line, edit.after, is_deletion)
    else:
        fits = not crosses_a_limit(source, max(map(len, old)), max(map(len, new)))
    return None if fits else Refusal.LINE_LENGTH


def _is_left_over(line: str) -> bool:
    text = line.strip()
    return text[:1] in ("", "#", "\\") or text == ","


def _ends_in_space(line: str) -> bool:
    return line != line.rstrip()


def trimmed(source: Source, proposal: Proposal) -> Proposal:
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
                start, end = (
                    source.span(child) if hasattr(child, "lineno") else (-1, proposal.end + 1)
                )
                if start < proposal.end and proposal.start < end:
                    found.append(child)
    return found
