"""Whether an edit leaves the syntax tree as it was, as when it only drops spare parentheses."""

import ast
import re
from itertools import takewhile

from mutationlab.edit import Edit
from mutationlab.project.limits import Unusable
from mutationlab.python.literals import COMMENT_OR_STRING
from mutationlab.python.parsing import parse_code
from mutationlab.python.source import Proposal, Source
from mutationlab.python.syntax.tree import ancestors, shape

# What can be spelled in more than one way: numbers, a string's prefix, and punctuation.
_SPELLING = re.compile(r"""["\s(),;\\]+|(?<![\w)\]])\.?\d[\w.]*|\b[rRuUbB][bB]?[rR]?(?=")""")


def keeps_the_tree(source: Source, proposal: Proposal, edit: Edit) -> bool:
    if _skeleton(edit.before) != _skeleton(edit.after):  # Most edits, with no parsing.
        return False
    # Parsing the whole file again would take far longer than finding its sites.
    above = ancestors(source, proposal.node)
    in_statement = takewhile(lambda node: not isinstance(node, ast.stmt), above)
    around = [node for node in in_statement if isinstance(node, ast.expr)]
    outermost = around[-1] if around else proposal.node
    is_expression = isinstance(outermost, ast.expr) and not (
        proposal.deletes_node or proposal.parts
    )
    start, end = source.span(outermost) if is_expression else (0, len(source.code))
    old = source.code[start:end]
    new = source.code[start : proposal.start] + proposal.text + source.code[proposal.end : end]
    try:
        trees = [parse_code(f"_[{text}\n]" if is_expression else text) for text in (old, new)]
    except Unusable:
        return False
    return shape(trees[0]) == shape(trees[1])


def _skeleton(text: str) -> str:
    return _SPELLING.sub("", COMMENT_OR_STRING.sub('"', text))
