"""An f-string loses its `f`, so that its braces are shown instead of the values."""

import ast
import re
from collections.abc import Iterator

from mutationlab.planting.source import Edit, Source
from mutationlab.planting.syntax.excerpts import followers, lines_of
from mutationlab.planting.syntax.tree import called, enclosing, function_of, statement_of

# Read from the text, since the positions inside an f-string differ between versions of Python.
PIECE = re.compile(r"""\#[^\n]* | (\w*) ('{3}|"{3}|'|") ((?:\\.|[^\\])*?) \2""", re.X | re.S)
FIELD = re.compile(r"\{[A-Za-z_][^{}\n]*\}")
OPENING = re.compile(r"""f(?<![\w%]f)["']""")
# These look the text up or run it, so the very first call would fail.
LOOKUPS = {"getattr", "delattr", "import_module", "import_string", "__import__", "reverse"}
LOOKUPS |= {"open", "compile", "eval", "exec", "execute", "get_model", "get_field", "strptime"}
# Generated Python, SQL or a pattern would not even parse. `{}` stands for a field.
CODE = re.compile(
    r"\b(?:SELECT|FROM|WHERE)\b|\b[A-Z]{2,}(?: ?[({%]| [A-Z]{2}| ?$)"
    r"|\(\?| = |[\w}][(\[](?!s\))|[(\[] ?$|^[,)\]]"
    r"|\}\.[a-z_]|[a-z]\.\{|^ *(?:def|class|import|from|return|lambda|yield|if|for|del|async) "
)
NEAR_LIMITS = {limit - spare for limit in (79, 88, 100, 120) for spare in (2, 3)}
TEMPLATE = re.compile(r"\.format(?:_map)?\(|emplate")


def sites(source: Source) -> Iterator[Edit | None]:
    for string in source.nodes(ast.JoinedStr, near=OPENING):
        if not is_final_text(source, string) or is_only_use_of_error(source, string):
            continue
        pieces = [each for each in PIECE.finditer(source.code, *source.span(string)) if each[2]]
        # A formatter joins pieces that fit on one line, which they might do without the `f`.
        if pieces[1:] and string.col_offset + sum(len(each[3]) for each in pieces) in NEAR_LIMITS:
            continue
        for piece in pieces:
            if piece[1] == "f" and has_plain_fields(piece[3]):
                yield source.splice(string, piece.start(), piece.start() + 1, "")


def is_only_use_of_error(source: Source, string: ast.JoinedStr) -> bool:
    """Each handler must use the name that it binds, whatever the function's other handlers do."""
    handler = enclosing(source, string, ast.ExceptHandler)
    if handler is None or not handler.name:
        return False
    inside = len(followers(source.text(string), handler.name))
    return bool(inside) and len(followers(lines_of(source, handler), handler.name)) < inside + 2


def has_plain_fields(text: str) -> bool:
    """Fields that read as names, on the line of the prefix, and no brace that is meant as text."""
    outline, fields = FIELD.subn("{}", text)
    if not fields or not set("{}\n").isdisjoint(outline.replace("{}", "")) or "{{" in text:
        return False
    return not CODE.search(outline)


def is_final_text(source: Source, string: ast.JoinedStr) -> bool:
    """Whether the string is output as it is: not a template, a name to look up, or code."""
    function, parent = function_of(source, string), source.parent(string)
    if function is None or isinstance(parent, ast.Expr | ast.Subscript):
        return False
    if called(parent) in LOOKUPS or TEMPLATE.search(lines_of(source, statement_of(source, string))):
        return False
    if isinstance(parent, ast.Assign) and isinstance(target := parent.targets[0], ast.Name):
        text = lines_of(source, function)
        users = [line for line in text.split("\n") if followers(line, target.id)]
        return not any(is_looked_up(line, target.id) for line in users)
    return True


def is_looked_up(line: str, name: str) -> bool:
    return f"[{name}]" in line or any(f"{call}(" in line for call in (*LOOKUPS, "format"))
