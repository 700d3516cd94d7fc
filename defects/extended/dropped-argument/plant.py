"""A function stops forwarding one of its parameters, and the callee's default takes over.

Planted: the callee is in the file, has a default for `x` and uses it, or is one like `sorted` with
its `key`; the caller still reads `x`.

Refused: a test of `x` surrounds the call; `x` is stored where the callee may find it; the callee
works it out again; other calls often omit it.
"""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    FUNCTIONS,
    Callee,
    Function,
    Proposal,
    Source,
    bindings,
    calls_of,
    dotted,
    function_of,
    is_under_test,
    parameters,
    per_file,
    reads,
    resolve,
    statement_of,
)

# Forwarding these is a matter of speed or of wording, so that nothing goes wrong without them.
COSMETIC = {"stacklevel", "cache", "memo", "bufsize", "buffer_size", "chunk_size", "chunksize"}
COSMETIC |= {"map", "executor", "pool"}
# These have a default for `key` and for `reverse`, and order their input by them.
ORDERING = {"sorted", "min", "max", "heapq.nlargest", "heapq.nsmallest", "heapq.merge"}
ORDER_KEYWORD = re.compile(r"=[\s(]*(?:key|reverse)\b")


def sites(source: Source) -> Iterator[Proposal | None]:
    for call in likely_calls(source):
        # An override may have a default where its parent has none.
        if (callee := resolve(source, call)) and not callee.is_override:
            for argument, value, name in forwarded(call, callee):
                edit = without(source, call, argument)
                if not edit or not matters(source, callee, value, name):
                    continue
                if is_usual(source, callee.function, name):
                    yield edit
    for keyword in source.nodes(ast.keyword, near=ORDER_KEYWORD):
        user, given = source.parent(keyword), dotted(keyword.value)
        if not isinstance(user, ast.Call) or dotted(user.func) not in ORDERING:
            continue
        if given not in ("key", "reverse") or keyword.arg != given:
            continue
        if is_passed_on(source, keyword.value, given):
            yield without(source, user, keyword)


def likely_calls(source: Source) -> Iterator[ast.Call]:
    """Calls that pass something named like an optional parameter of the callee."""
    for function in source.nodes(*FUNCTIONS):
        args = function.args
        if args.defaults or args.kw_defaults:
            optional = args.args[max(len(args.args) - len(args.defaults), 0) :] + args.kwonlyargs
            if optional:
                yield from calls_of(source, function, {each.arg for each in optional})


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
    return is_passed_on(source, value, name) and needs(source, callee.function, name)


def is_passed_on(source: Source, value: ast.expr, name: str) -> bool:
    """Whether the caller is given the value, and shows that it means to honour it."""
    if not (caller := function_of(source, value)):
        return False
    if not isinstance(value, ast.Attribute) and not is_honoured(source, caller, name):
        return False
    # Under a test of the value, it may be known to equal the default.
    return not is_under_test(source, dotted(value), value)


@per_file
def is_honoured(source: Source, caller: Function, name: str) -> bool:
    """A parameter that is read elsewhere too, and not stored where the callee may find it."""
    if source.code.count(name, *source.span(caller)) < 3:  # This saves time.
        return False
    if name not in parameters(caller) or len(found := reads(source, caller, name)) < 2:
        return False
    for use in found:
        match source.parent(use):
            case ast.Assign([ast.Attribute(_, field)]) if field == name:
                return False
    return True


@per_file
def needs(source: Source, callee: Function, name: str) -> bool:
    """If it works the value out from another argument, then passing it only saves time."""
    others = set(parameters(callee)) - {name, "self", "cls"}
    for target in bindings(source, callee, name):
        line = statement_of(source, target)
        if not isinstance(line, ast.Assign) or not source.walk(line.value, ast.Call):
            continue
        if any(each.id in others for each in source.walk(line.value, ast.Name)):
            return False
    return bool(reads(source, callee, name))


@per_file
def is_usual(source: Source, function: Function, name: str) -> bool:
    """Where the file's other calls often leave the argument out, one more would look meant."""
    omitting = 0
    for call in calls_of(source, function):
        callee = resolve(source, call)
        if callee is None or callee.is_override or name in callee.positional[: len(call.args)]:
            continue
        if all(each.arg not in (name, None) for each in call.keywords):
            omitting += 1
    return omitting < 2


def without(source: Source, call: ast.Call, argument: ast.AST) -> Proposal | None:
    """Take the argument out with one comma, where it shares its line with another or the call."""
    start, end = source.span(argument)
    code = source.code
    if "\n" in code[start:end]:
        return None
    if code.endswith(", ", 0, start) and code[end] in ",)\n":
        return source.splice(call, start - 2, end, "")
    if code.startswith(", ", end) and code[end + 2] not in " #\n" and code[start - 1] in "( ":
        return source.splice(call, start, end + 2, "")
    if code[source.span(call.func)[1] : start] + code[end : source.span(call)[1]] == "()":
        return source.splice(call, start, end, "")
    return None
