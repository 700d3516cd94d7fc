"""`min`/`max`, `any`/`all`, `+=`/`-=` or `and`/`or` is exchanged, where the file says which.

Planted: a name, docstring, comment or message says which; a clamp; a range check; the fields that
`__eq__` compares.

Refused: nothing says which; `+=` on text or lists; a counter that drives a `while` loop.
"""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    LOOPS,
    Proposal,
    Source,
    docstring_prose,
    dotted,
    enclosing,
    function_of,
    integer,
    is_dereferenced,
    kind_of,
    last_name,
    message,
    names_in,
    per_file,
    prose_above,
    statement_of,
    uses,
    words,
)

PAIRS = {"min": "max", "any": "all", "+=": "-=", "and": "or"}
OPPOSITE = PAIRS | {new: old for old, new in PAIRS.items()}
SIGNS = {
    "max": "max maximum largest longest highest latest biggest widest newest greatest peak",
    "min": "min minimum smallest shortest lowest earliest cheapest oldest nearest closest",
    "any": "any some either",
    "all": "all every each",
    "+=": "add increment incr increase deposit credit total sum count counter advance tally "
    "frequencies",
    "-=": "subtract decrement decr decrease withdraw debit remaining left remove",
    "and": "both together mutually exclusive",
    "or": "either",
}
SIGN_WORDS = {operator: set(text.split()) for operator, text in SIGNS.items()}
NUMBERS = {"amount", "quantity", "price", "cost", "balance", "cents"}
BUILTIN = re.compile(r"\((?<=[nxyl]\()(?<=(?<![\w.])(?:min|max|any|all)\()")


def sites(source: Source) -> Iterator[Proposal | None]:
    for call in source.nodes(ast.Call, near=BUILTIN):
        old = dotted(call.func)
        if old not in OPPOSITE or source.code[source.span(call.func)[1]] != "(":
            continue
        if old == "max" and len(call.args) == 2 and {0, 1}.intersection(map(integer, call.args)):
            # `min(n, 0)` is easy to grep for. A direction with no reverse keeps it rare.
            yield source.replace(call.func, "min", ("floor", "no floor"))
        elif call.args and call_is_explained(source, call, old):
            yield source.replace(call.func, OPPOSITE[old], (old, OPPOSITE[old]))
    for step in source.nodes(ast.AugAssign):
        old = "+=" if isinstance(step.op, ast.Add) else "-=" if isinstance(step.op, ast.Sub) else ""
        if old and step_is_explained(source, step, old):
            yield exchange(source, step.target, step.value, old)
    for holder in source.nodes(ast.If) + source.nodes(ast.Return):
        test = holder.test if isinstance(holder, ast.If) else holder.value
        if type(test) is ast.BoolOp and len(test.values) == 2:
            old = "and" if isinstance(test.op, ast.And) else "or"
            if logic_is_explained(source, holder, test, old):
                yield exchange(source, test.values[0], test.values[1], old)


def exchange(source: Source, left: ast.expr, right: ast.expr, old: str) -> Proposal | None:
    return source.replace_between(left, right, old, OPPOSITE[old], (old, OPPOSITE[old]))


def says(operator: str, *texts: str) -> bool:
    """Whether the first text that speaks for either operator speaks only for this one."""
    for text in texts:
        said = set(words(text))
        right, wrong = said & SIGN_WORDS[operator], said & SIGN_WORDS[OPPOSITE[operator]]
        if right or wrong:
            return not wrong
    return False


def purpose(source: Source, statement: ast.stmt) -> tuple[str, ...]:
    """What names a statement's result: its target, or the function that returns it."""
    comment = prose_above(source, statement)
    if isinstance(statement, ast.Assign):
        return last_name(statement.targets[0]), comment
    if isinstance(statement, ast.Return) and (function := function_of(source, statement)):
        return function.name, docstring_prose(source, statement).partition(". ")[0], comment
    return (comment,)


def call_is_explained(source: Source, call: ast.Call, old: str) -> bool:
    parent = source.parent(call)
    if old == "min" and len(call.args) == 2:
        bounds = {word for each in call.args for word in words(last_name(each))}
        if bounds & {"max", "limit", "cap"}:  # `min(n, limit)` is a cap.
            return "max" not in words(last_name(getattr(parent, "targets", [None])[0]))
    if isinstance(parent, ast.keyword):
        return says(old, parent.arg or "")
    statement = statement_of(source, call)
    direct = parent is statement or (old in ("any", "all") and isinstance(parent, ast.BoolOp))
    if not direct or isinstance(parent, ast.Expr):
        return False
    texts = purpose(source, statement)
    # To have a thing is for one item to be it. `has_permissions` may well need them all.
    has = old == "any" and texts[0].lstrip("_").startswith(("has_", "contains_"))
    compares = isinstance(getattr(call.args[0], "elt", None), ast.Compare)
    return (has and compares) or says(old, *texts)


def step_is_explained(source: Source, step: ast.AugAssign, old: str) -> bool:
    function = function_of(source, step)
    if not function or not says(old, last_name(step.target), function.name):
        return False
    loop = enclosing(source, step, *LOOPS)
    if isinstance(loop, ast.While) and drives(source, loop, dotted(step.target)):
        return False
    # Text and lists have no `-=`, and sets no `+=`.
    if not NUMBERS.isdisjoint(words(last_name(step.value))[-1:]):
        return True
    kinds = (kind_of(source, each) for each in (step.value, step.target))
    return any(kind in ("int", "float") for kind in kinds)


@per_file
def drives(source: Source, loop: ast.While, name: str) -> bool:
    """Whether the loop might never end, or run off the start of a sequence."""
    if not name or any(uses(source, name, loop.test)):
        return True
    found = uses(source, name, loop)
    return any(getattr(source.parent(use), "slice", None) is use for use in found)


def logic_is_explained(
    source: Source, holder: ast.If | ast.Return, test: ast.BoolOp, old: str
) -> bool:
    if isinstance(holder, ast.Return):
        if is_range_check(test):
            return True
        first, second = test.values
        if old == "and" and getattr(function_of(source, holder), "name", "") == "__eq__":
            return all(map(compares_a_field, test.values))
        if not all(isinstance(each, ast.Compare | ast.Attribute) for each in test.values):
            return False
        # In `x is not None and x.size > 0`, the second side is safe only after the first.
        guarded = uses(source, dotted(getattr(first, "left", first)), second)
        protects = any(is_dereferenced(source, use) for use in guarded)
        return not protects and says(old, *purpose(source, holder))
    if not isinstance(holder.body[0], ast.Raise):
        return False
    if old == "or":
        return is_range_check(test)
    # "Not both" is said of two things that are given.
    if not all(map(is_given, test.values)):
        return False
    said = [message(source, holder.body[:1]), *names_in(source, holder.body[0])]
    return says(old, " ".join(said))


def compares_a_field(test: ast.expr) -> bool:
    """`self.x == other.x`: equal objects agree in all of them."""
    match test:
        case ast.Compare(ast.Attribute(_, one), [ast.Eq()], [ast.Attribute(_, other)]):
            return one == other and not one.startswith("_")
    return False


def is_given(test: ast.expr) -> bool:
    if isinstance(test, ast.Compare):
        return isinstance(test.ops[0], ast.IsNot | ast.In)
    return isinstance(test, ast.Name | ast.Attribute | ast.Subscript)


def is_range_check(test: ast.BoolOp) -> bool:
    """`x < low or x > high`, or `x == a or x == b`: with `and`, nothing would ever pass."""
    match test:
        case ast.BoolOp(ast.Or(), [ast.Compare(one, [first]), ast.Compare(other, [second])]):
            signs = {type(first).__name__[:2], type(second).__name__[:2]}
            return dotted(one) == dotted(other) != "" and signs in ({"Lt", "Gt"}, {"Eq"})
    return False
