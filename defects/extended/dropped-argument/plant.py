"""A function stops forwarding one of its parameters, and the callee's default takes over."""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    Callee,
    Function,
    Proposal,
    Source,
    ancestors,
    calls_to,
    dotted,
    followers,
    function_of,
    functions,
    last_name,
    lines_of,
    parameters,
    resolve,
)

# Forwarding these is a matter of speed or of wording, so that nothing goes wrong without them.
COSMETIC = {"stacklevel", "cache", "memo", "bufsize", "buffer_size", "chunk_size", "chunksize"}
COSMETIC |= {"map", "executor", "pool"}
# These have a default for `key` and for `reverse`, and order their input by them.
ORDERING = {"sorted", "min", "max", "heapq.nlargest", "heapq.nsmallest", "heapq.merge"}
ORDER_KEYWORD = re.compile(r"=(?:key|reverse)\b")


def sites(source: Source) -> Iterator[Proposal | None]:
    for call in likely_calls(source):
        # An override may have a default where its parent has none.
        if (callee := resolve(source, call)) and not callee.is_override:
            for argument, value, name in forwarded(call, callee):
                edit = without(source, call, argument)
                if edit and matters(source, callee, value, name) and is_usual(source, callee, name):
                    yield edit
    for keyword in source.nodes(ast.keyword, near=ORDER_KEYWORD):
        user, given = source.parent(keyword), dotted(keyword.value)
        if not isinstance(user, ast.Call) or dotted(user.func) not in ORDERING:
            continue
        if keyword.arg == given and is_passed_on(source, keyword.value, given):
            yield without(source, user, keyword)


def likely_calls(source: Source) -> list[ast.Call]:
    """Calls that end on a name or forward one, and mention an optional parameter of the callee."""
    calls: list[ast.Call] = []
    for function in functions(source):
        args = function.args
        if args.defaults or args.kw_defaults:
            optional = args.args[max(len(args.args) - len(args.defaults), 0) :] + args.kwonlyargs
            calls += calls_to(source, function, {each.arg for each in optional})
    return [
        call
        for call in dict.fromkeys(calls)
        if (call.args and type(call.args[-1]) is ast.Name)
        or any(each.arg == last_name(each.value) for each in call.keywords)
    ]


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


def matters(source: Source, callee: Callee, value: ast.expr, name: str) -> bool:
    """Whether the callee has a default, uses the value, and cannot get it in another way."""
    default = parameters(callee.function).get(name, (None, None))[1]
    if default is None or name in COSMETIC:
        return False
    if isinstance(value, ast.Attribute) and callee.function.name != "__init__":
        return False
    if not is_passed_on(source, value, name):
        return False
    text = code_of(source, callee.function)
    return bool(followers(text, name)) and not is_worked_out(callee, text, name)


def is_passed_on(source: Source, value: ast.expr, name: str) -> bool:
    """Whether the caller is given the value, and shows that it means to honour it."""
    if not (caller := function_of(source, value)):
        return False
    if not isinstance(value, ast.Attribute):
        text = code_of(source, caller)
        # It must be read elsewhere, and not be stored where the callee may find it.
        if text.count(name) < 2 + (type(source.parent(value)) is ast.keyword):
            return False
        if f".{name} = {name}\n" in text or name not in parameters(caller):
            return False
    # Under a test of the value, it may be known to equal the default.
    tests = (each.test for each in ancestors(source, value) if isinstance(each, ast.If | ast.IfExp))
    return not any(followers(source.text(test), dotted(value)) for test in tests)


def is_worked_out(callee: Callee, text: str, name: str) -> bool:
    """Whether the callee gets the value from another argument, so that passing it saves time."""
    for line in text.split("\n"):
        targets, _, value = line.partition(" = ")
        is_set = "(" in value and name in targets.replace(",", " ").split()
        if is_set and any(followers(value, each) for each in callee.positional if each != name):
            return True
    return False


def is_usual(source: Source, callee: Callee, name: str) -> bool:
    """Where the file's other calls often leave the argument out, one more would look meant."""
    place = callee.positional.index(name) if name in callee.positional else None
    omitting = [
        call
        for call in calls_to(source, callee.function)
        if (place is None or len(call.args) <= place)
        and all(each.arg not in (name, None) for each in call.keywords)
    ]
    return len(omitting) < 2 or sum(resolve(source, call) == callee for call in omitting) < 2


def code_of(source: Source, function: Function) -> str:
    """Its body, less the docstring."""
    first = function.body[0]
    documented = isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant)
    body = function.body[documented:]
    return lines_of(source, body[0], function) if body else ""


def without(source: Source, call: ast.Call, argument: ast.AST) -> Proposal | None:
    """Take the argument out with one comma, where it shares its line with another or the call."""
    start, end = source.span(argument)
    code = source.code
    if code.endswith(", ", 0, start) and code[end] in ",)\n":
        return source.splice(call, start - 2, end, "")
    if code.startswith(", ", end) and code[end + 2] not in " #" and code[start - 1] in "( ":
        return source.splice(call, start, end + 2, "")
    if code[source.span(call.func)[1] : start] + code[end : source.span(call)[1]] == "()":
        return source.splice(call, start, end, "")
    return None
