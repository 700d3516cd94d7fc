"""Two neighbouring arguments change places, against the names of the callee's parameters.

Planted: the file shows the callee's parameters, the arguments bear their names, and the two have
one type.

Refused: the callee is symmetric or ignores one; the types may differ; the values are lookup keys.
"""

import ast
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from mutationlab.syntax import (
    FUNCTIONS,
    Function,
    Proposal,
    Source,
    called,
    calls_of,
    dotted,
    enclosing,
    is_dereferenced,
    is_within,
    last_name,
    parameters,
    per_file,
    reads,
    resolve,
    shape,
    steps,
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
    for function in source.nodes(*FUNCTIONS):
        args = function.args.args
        if len(args) > 1 and args[-2].arg != "self" and (names := likely_names(function)):
            calls += calls_of(source, function, names)
    for call in calls:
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
            if plain and can_swap(source, callee.function, callee.is_override, pair):
                text = f"{dotted(other)}, {dotted(one)}"
                yield source.splice(call, start, end, text, direction(pair))


@per_file
def can_swap(source: Source, callee: Function, is_override: bool, pair: tuple[str, str]) -> bool:
    """The body of an override says nothing about the method that it calls."""
    if not ORDER_BLIND.isdisjoint(words(callee.name)):
        return False
    if not of_one_type(source, callee, is_override, pair):
        return False
    return is_override or order_matters(source, callee, pair)


def direction(pair: tuple[str, str]) -> tuple[str, str] | None:
    """Real code has `old, new` in that order, so the other order must stay rare among plants."""
    one, other = (min(ROLES.intersection(words(name)), default="") for name in pair)
    return (one, other) if one and other else None


def likely_names(function: Function) -> set[str]:
    """The parameters that may be of the same type as the next one."""
    args = function.args.args
    if args[0].arg in ("self", "cls"):
        args = args[1:]
    computes = any(map(is_arithmetic, steps(function.body)[-2:]))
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


def of_one_type(source: Source, callee: Function, is_override: bool, pair: tuple[str, str]) -> bool:
    """Values of two types would crash the first call, instead of giving a wrong result."""
    declared = parameters(callee)
    one, other = (declared[name][0].annotation for name in pair)
    if one and other and "Any" not in (last_name(one), last_name(other)):
        return shape(one) == shape(other)
    both_uses = [reads(source, callee, name) for name in pair]
    looked_into = {any(is_dereferenced(source, use) for use in side) for side in both_uses}
    if family(pair[0]) == family(pair[1]):
        if all(ROLES.intersection(words(name)) for name in pair):
            return True
        has_key = any(is_key(source, use) for side in both_uses for use in side)
        return len(looked_into) == 1 and not has_key
    if is_override or len(looked_into) > 1:
        return False
    # With no other sign, both must be used alike: for the same attributes, in text or in sums.
    parents = [[source.parent(use) for use in side] for side in both_uses]
    if True in looked_into:
        first, second = ({getattr(each, "attr", "") for each in side} for side in parents)
        return first == second and "" not in first
    kinds = {type(each) for side in parents for each in side}
    operators = {type(getattr(each, "op", None)) for side in parents for each in side}
    is_sum = kinds <= {ast.BinOp, ast.Compare} and not operators.isdisjoint(ARITHMETIC)
    return is_sum or kinds == {ast.FormattedValue}


def is_key(source: Source, use: ast.expr) -> bool:
    """Whether it is used, or is part of what is used, to look an item up."""
    item = enclosing(source, use, ast.Subscript)
    return item is not None and is_within(use, item.slice)


def order_matters(source: Source, callee: Function, pair: tuple[str, str]) -> bool:
    """Whether the callee uses both, and does something with one that it does not with the other."""
    for node in source.walk(callee, ast.Call, ast.BinOp, ast.Assign):
        match node:
            case ast.Call() if called(node).endswith("abs"):
                return False
            case ast.BinOp(_, ast.Pow(), ast.Constant(2)):
                return False
            case ast.Assign(_, ast.Tuple([ast.Name(first), ast.Name(second)])):
                if (second, first) == pair:  # It puts them in order by itself.
                    return False
    one, other = ({role(source, use) for use in reads(source, callee, name)} for name in pair)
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
