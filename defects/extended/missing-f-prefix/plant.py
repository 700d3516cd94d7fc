"""An f-string loses its `f`, so that its braces are shown instead of the values.

Planted: the string is final text, and its names are still used elsewhere.

Refused: templates, names to look up, SQL, patterns and generated code.
"""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    Function,
    Proposal,
    Source,
    called,
    function_of,
    last_name,
    per_file,
    statement_of,
    uses,
)

# Read from the text, since the positions inside an f-string differ between versions of Python.
PIECE = re.compile(r"""\#[^\n]* | (\w*) ('{3}|"{3}|'|") ((?:\\.|[^\\])*?) \2""", re.X | re.S)
FIELD = re.compile(r"\{[A-Za-z_][^{}\n]*\}")
OPENING = re.compile(r"""f(?<!\wf)["']""")
# These look the text up or run it, so the very first call would fail.
LOOKUPS = {"getattr", "delattr", "import_module", "import_string", "__import__", "reverse"}
LOOKUPS |= {"open", "compile", "eval", "exec", "execute", "get_model", "get_field", "strptime"}
# Generated Python, SQL or a pattern would not even parse. `{}` stands for a field.
CODE = re.compile(
    r"\b(?:SELECT|FROM|WHERE)\b|\b[A-Z]{2,}(?: ?[({%]| [A-Z]{2}| ?$)"
    r"|\(\?| = |[\w}][(\[](?!s\))|[(\[] ?$|^[,)\]]"
    r"|\}\.[a-z_]|[a-z]\.\{|^ *(?:def|class|import|from|return|lambda|yield|if|for|del|async) "
)
FORMATS = {"format", "format_map"}


def sites(source: Source) -> Iterator[Proposal | None]:
    for string in source.nodes(ast.JoinedStr, near=OPENING):
        function = function_of(source, string)
        is_shown = function is not None and function.name == "__repr__"  # It only looks like code.
        for piece in PIECE.finditer(source.code, *source.span(string)):
            if piece[1] != "f" or not (outline := outline_of(piece[3])):
                continue
            if (is_shown or not CODE.search(outline)) and is_final_text(source, string):
                yield source.splice(string, piece.start(), piece.start() + 1, "")


def outline_of(text: str) -> str:
    """The text with `{}` for each field, if all read as names and stand on the prefix's line."""
    outline, fields = FIELD.subn("{}", text)
    is_plain = set("{}\n").isdisjoint(outline.replace("{}", "")) and "{{" not in text
    return outline if fields and is_plain else ""


def is_final_text(source: Source, string: ast.JoinedStr) -> bool:
    """Whether the string is output as it is: not a template, a name to look up, or code."""
    function, parent = function_of(source, string), source.parent(string)
    if function is None:  # A constant is most likely a template or a name.
        return called(parent) == "print"
    if isinstance(parent, ast.Expr | ast.Subscript):
        return False
    if called(parent) in LOOKUPS or is_about_templates(source, outermost(source, string)):
        return False
    if isinstance(parent, ast.Assign) and isinstance(target := parent.targets[0], ast.Name):
        return not is_looked_up(source, function, target.id)
    return True


def outermost(source: Source, node: ast.expr) -> ast.AST:
    """The simple statement that holds a node, or the part of a block's head that does."""
    statement = statement_of(source, node)
    if not hasattr(statement, "body"):
        return statement
    part: ast.AST = node
    while (above := source.parent(part)) is not None and above is not statement:
        part = above
    return part


@per_file
def is_about_templates(source: Source, node: ast.AST) -> bool:
    if hasattr(node, "lineno") and not re.search("emplate|format", source.text(node)):
        return False  # This saves time.
    for each in source.walk(node):
        if type(each) is ast.Attribute and each.attr in FORMATS:
            return True
        text = each.value if type(each) is ast.Constant else getattr(each, "arg", last_name(each))
        if isinstance(text, str) and "emplate" in text:
            return True
    return False


@per_file
def is_looked_up(source: Source, function: Function, name: str) -> bool:
    for use in uses(source, name, function):
        user = source.parent(use)
        if isinstance(user, ast.Subscript) and user.slice is use:
            return True
        if looks_up(source, outermost(source, use)):
            return True
    return False


@per_file
def looks_up(source: Source, node: ast.AST) -> bool:
    calls = map(called, source.walk(node, ast.Call))
    return any(name.endswith((*LOOKUPS, *FORMATS)) for name in calls)
