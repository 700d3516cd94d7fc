"""Two neighbouring arguments change places, against the names of the callee's parameters."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from mutationlab.syntax import (
    Callee,
    Direction,
    Function,
    Proposal,
    Source,
    called,
    calls_to,
    dotted,
    functions,
    is_looked_into,
    last_name,
    lines_of,
    parameters,
    reads,
    resolve,
    string,
    words,
)

# By convention, names that end in the words of one group hold values of one type.
GROUPS = (
    "name prefix suffix title text message msg subject body host username password tzname",
    "path filename dirname src dst dest source target destination url",
    "width height size length count limit offset index start stop end low high lo hi min max",
    "old new before after expected actual left right lhs rhs first second last",
    "sender recipient parent child",
)
GROUP_OF = {word: group for group in GROUPS for word in group.split()}
ROLES = {"old", "new", "from", "to", "min", "max", "start", "end", "source", "target", "src", "dst"}
COMMUTATIVE = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor, ast.Eq, ast.NotEq, ast.Is)
ARITHMETIC = (ast.Sub, ast.Div, ast.FloorDiv, ast.Pow)
ORDER_BLIND = {"eq", "equal", "equals", "equivalent", "same", "compare", "differ", "swap", "gcd"}
ORDER_BLIND |= {"distance", "overlap", "overlaps", "common", "changed", "match", "should"}


def sites(source: Source) -> Iterator[Proposal | None]:
    calls: list[ast.Call] = []
    for function in functions(source):
        args = function.args.args
        if len(args) > 1 and args[-2].arg != "self" and (names := likely_names(function)):
            calls += calls_to(source, function, names)
    for call in dict.fromkeys(calls):
        if len(call.args) < 2 or not (callee := resolve(source, call)):
            continue
        for at, name in enumerate(callee.positional[1 : len(call.args)]):
            one, other, pair = call.args[at], call.args[at + 1], (callee.positional[at], name)
            if isinstance(one, ast.Starred):
                break
            if (last_name(one), last_name(other)) != pair:
                continue
            start, end = source.span(one)[0], source.span(other)[1]
            plain = source.code[start:end] == f"{dotted(one)}, {dotted(other)}"
            if plain and of_one_type(source, callee, pair) and order_matters(source, callee, pair):
                text = f"{dotted(other)}, {dotted(one)}"
                yield source.splice(call, start, end, text, direction(pair))


def direction(pair: tuple[str, str]) -> Direction:
    """Real code has `old, new` in that order, so the other order must stay rare among plants."""
    one, other = (min(ROLES.intersection(words(name)), default="") for name in pair)
    return (one, other) if one and other else None


def likely_names(function: Function) -> set[str]:
    """The parameters that may be of the same type as the next one."""
    args = function.args.args[function.args.args[0].arg in ("self", "cls") :]
    computes = any(map(is_arithmetic, function.body[-2:]))
    return {
        one.arg
        for one, other in pairwise(args)
        if computes or (one.annotation and other.annotation) or family(one.arg) == family(other.arg)
    }


def is_arithmetic(statement: ast.stmt) -> bool:
    result = getattr(statement, "value", None)
    if type(result) is ast.Call and result.args:  # Such as `round(a / b)`.
        result = result.args[0]
    return type(statement) is ast.AugAssign or type(result) in (ast.BinOp, ast.JoinedStr)


@lru_cache(maxsize=4096)
def family(name: str) -> str:
    """Equal for `old_field` and `new_field`, and for `width` and `height`."""
    parts = words(name) or [name]
    last = ([part for part in parts if part not in ROLES] or parts)[-1]
    return GROUP_OF.get(last, last)


def of_one_type(source: Source, callee: Callee, pair: tuple[str, str]) -> bool:
    """Values of two types would crash the first call, instead of giving a wrong result."""
    declared = parameters(callee.function)
    one, other = (declared[name][0].annotation for name in pair)
    if one and other and "Any" not in (last_name(one), last_name(other)):
        return source.text(one) == source.text(other)
    text = lines_of(source, callee.function)
    looked_into = {is_looked_into(text, name) for name in pair}
    if family(pair[0]) == family(pair[1]):
        if all(ROLES.intersection(words(name)) for name in pair):
            return True
        is_key = any(f"[{name}" in text or f"{name}]" in text for name in pair)
        return len(looked_into) == 1 and not is_key
    if callee.is_override or len(looked_into) > 1:
        return False
    # With no other sign, both must be used alike: for the same attributes, in text or in sums.
    both_uses = [reads(source, callee.function, name) for name in pair]
    parents = [[source.parent(use) for use in uses] for uses in both_uses]
    if True in looked_into:
        first, second = ({getattr(each, "attr", "") for each in side} for side in parents)
        return first == second and "" not in first
    kinds = {type(each) for side in parents for each in side}
    operators = {type(getattr(each, "op", None)) for side in parents for each in side}
    is_sum = kinds <= {ast.BinOp, ast.Compare} and not operators.isdisjoint(ARITHMETIC)
    return is_sum or kinds == {ast.FormattedValue}


def order_matters(source: Source, callee: Callee, pair: tuple[str, str]) -> bool:
    """Whether the callee uses both, and does something with one that it does not with the other."""
    if not ORDER_BLIND.isdisjoint(words(callee.function.name)):
        return False
    if callee.is_override:
        return True
    text = lines_of(source, callee.function)
    if "abs(" in text or "** 2" in text or f"= {pair[1]}, {pair[0]}" in text:
        return False
    one, other = (
        {role(source, use) for use in reads(source, callee.function, name)} for name in pair
    )
    return bool(one and other) and one != other


def role(source: Source, use: ast.expr) -> object:
    """Equal for two uses that could change places, such as the sides of `a.size * b.size`."""
    node, parent, path = use, source.parent(use), []
    while isinstance(parent, ast.Attribute) or (
        isinstance(parent, ast.Call) and len(parent.args) + len(parent.keywords) < 2
    ):
        path.append(last_name(parent) or called(parent))
        node, parent = parent, source.parent(parent)
    operator = getattr(parent, "op", None) or getattr(parent, "ops", [None])[0]
    if isinstance(parent, ast.BinOp) and string(parent.right) is not None:
        return node  # Joined text has an order.
    if isinstance(operator, COMMUTATIVE) or isinstance(parent, ast.BoolOp | ast.Set):
        return (*path, type(operator))
    return tuple(path) if called(parent) in ("min", "max", "hypot") else node
