"""A function stops forwarding one of its parameters, and the callee's default takes over."""

import ast
from collections.abc import Iterator

from mutationlab.planting.source import Edit, Source
from mutationlab.planting.syntax import scopes
from mutationlab.planting.syntax.callees import Callee, calls_to, definitions, resolve
from mutationlab.planting.syntax.excerpts import followers, lines_of
from mutationlab.planting.syntax.tree import FUNCTIONS, Function, ancestors, dotted, function_of

# Forwarding these is a matter of speed or of wording, so that nothing goes wrong without them.
COSMETIC = {"stacklevel", "cache", "memo", "bufsize", "buffer_size", "chunk_size", "chunksize"}


def sites(source: Source) -> Iterator[Edit | None]:
    takers = [
        each
        for named in definitions(source).values()
        for each in named
        if isinstance(each, FUNCTIONS) and (each.args.defaults or each.args.kw_defaults)
    ]
    for call in calls_to(source, takers):
        if call.args or call.keywords:
            caller, callee = function_of(source, call), resolve(source, call)
            if caller and callee:
                for argument, value, name in forwarded(call, callee):
                    if matters(source, caller, callee, value, name):
                        yield without(source, call, argument)


def forwarded(call: ast.Call, callee: Callee) -> Iterator[tuple[ast.AST, ast.expr, str]]:
    """Arguments named like their parameter, which can go without shifting the others."""
    if any(isinstance(each, ast.Starred) for each in call.args):
        return
    for keyword in call.keywords:
        if keyword.arg and dotted(keyword.value) in (keyword.arg, f"self.{keyword.arg}"):
            yield keyword, keyword.value, keyword.arg
    if 0 < len(call.args) <= len(callee.positional):
        last, name = call.args[-1], callee.positional[len(call.args) - 1]
        if dotted(last) == name:
            yield last, last, name


def matters(source: Source, caller: Function, callee: Callee, value: ast.expr, name: str) -> bool:
    """Whether the callee has a default, uses the value, and cannot get it in another way."""
    default = scopes.parameters(callee.function).get(name, (None, None))[1]
    if default is None or name in COSMETIC:
        return False
    body = code_of(source, callee.function)
    if not followers(body, name):
        return False
    if isinstance(value, ast.Attribute):
        if callee.function.name != "__init__" or callee.is_override:
            return False
    else:
        text = code_of(source, caller)
        if name not in scopes.parameters(caller) or len(followers(text, name)) < 2:
            return False
        if f"self.{name} = {name}" in text and f"self.{name}" in body:
            return False
    # Under a test of the value, it may be known to equal the default.
    tests = (each.test for each in ancestors(source, value) if isinstance(each, ast.If | ast.IfExp))
    return not any(followers(source.text(test), dotted(value)) for test in tests)


def code_of(source: Source, function: Function) -> str:
    """Its body, less the docstring."""
    first = function.body[0]
    documented = isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant)
    body = function.body[documented:]
    return lines_of(source, body[0], function) if body else ""


def without(source: Source, call: ast.Call, argument: ast.AST) -> Edit | None:
    """Take the argument out with one comma, where it shares its line with another or the call."""
    start, end = source.span(argument)
    code = source.code
    if code.endswith(", ", 0, start) and code[end] in ",)\n":
        return source.splice(call, start - 2, end, "")
    if code.startswith(", ", end) and code[end + 2] not in " #" and code[start - 1] in "( ":
        return source.splice(call, start, end + 2, "")
    if code[start - 1] + code[end] == "()" and len(call.args) + len(call.keywords) == 1:
        return source.splice(call, start, end, "")
    return None
