"""Whether an edit leaves a name unused or undefined, which any linter would point at."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator

from mutationlab.python.literals import COMMENT_OR_STRING
from mutationlab.python.refusals import Refusal
from mutationlab.python.source import Source
from mutationlab.python.syntax import scopes

_NEVER_UNUSED = {"self", "cls", *(name for name in dir(builtins) if name[0].isupper())}
_VARIABLE = re.compile(r"(?<![\w.])\w+\b(?!=[^=])")
_FIELD = re.compile(r"{{|{([^{}]*)}")
_F_PREFIX = re.compile(r"(?i)\b(f|fr|rf)$")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def stranded_names(source: Source, touched: list[ast.AST], new_text: str) -> Iterator[Refusal]:
    """`touched` are the nodes that the edit overlaps, with each f-string as one."""
    lost = set(touched)
    for node in touched:
        if isinstance(node, ast.JoinedStr) and source.text(node) not in new_text:
            lost.update(source.walk(node, ast.Name))
    names = [node for node in lost if isinstance(node, ast.Name)]
    kept = _VARIABLE.findall(COMMENT_OR_STRING.sub(_code_in, new_text)) if names else []
    for name in sorted(names, key=scopes.position):
        if name.id not in kept and name.id not in _NEVER_UNUSED and scopes.is_read(name):
            yield from _unused(source, name, lost)


def _code_in(literal: re.Match[str]) -> str:
    """Of comments and strings, only the fields of an f-string read names."""
    is_formatted = _F_PREFIX.search(literal.string, max(0, literal.start() - 2), literal.start())
    return f" {' '.join(_FIELD.findall(literal[0]))} " if is_formatted else " "


def undefines_a_name(source: Source, deleted: ast.AST, touched: list[ast.AST]) -> bool:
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
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, _DEFINITIONS):
        return None if isinstance(source.parent(node), ast.ClassDef) else node.name
    return node.id if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else None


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
