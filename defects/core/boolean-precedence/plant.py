"""A condition loses its parentheses, so that a guard or a stated rule stops covering an arm.

Planted: an arm escapes its guard, or a docstring, comment or message states the rule.

Refused: an arm that may imply the guard, an `or` that gives a default, a condition over several
lines.
"""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    Proposal,
    Source,
    called,
    docstring_prose,
    dotted,
    is_none,
    last_name,
    message,
    prose_above,
    statement_of,
    steps,
    words,
)

# In `a and(b or c)` the brackets also keep the words apart, so only the usual spacing will do.
GROUP = re.compile(r"\((?:(?<=and \().* or |(?<=not \().* (?:or|and) |(?<=[ (]\().* or .*\) and )")
RULE = re.compile(r"\b(never|only|must|unless|always|requires?|both|either|cannot|neither)\b")
FILLER = {"self", "none", "isinstance", "hasattr", "getattr", "value", "name", "type", "with"}


def sites(source: Source) -> Iterator[Proposal | None]:
    for group in source.nodes(ast.BoolOp, near=("and (", "not (", ") and ")):
        start, end = source.span(group)
        outer = source.parent(group)
        if source.code[start - 1] + source.code[end : end + 1] != "()" or outer is None:
            continue
        if not is_condition(source, outer, group):
            continue
        if not GROUP.match(source.code, start - 1, source.span(outer)[1]):
            continue
        if isinstance(outer, ast.UnaryOp) and isinstance(outer.op, ast.Not):
            # `not a and b`: the negation now covers the first arm alone.
            guards, arms = group.values[:1], group.values[1:]
            if isinstance(guards[0], ast.UnaryOp) or source.code[start - 2] != " ":
                continue
            escapes = is_and(group) and any_guarded(source, guards, arms)
        elif isinstance(outer, ast.BoolOp) and is_and(outer) and not is_and(group):
            # `a and b or c`: later arms escape what stands before, and earlier ones what follows.
            at = outer.values.index(group)
            guards = outer.values[:at] or outer.values[1:]
            arms = group.values[1:] if at else group.values[:-1]
            escapes = at > 0 and any_guarded(source, guards, arms)
        else:
            continue
        if escapes or is_stated(source, group, guards, arms):
            yield source.splice(outer, start - 1, end + 1, source.text(group))


def is_and(test: ast.BoolOp) -> bool:
    return isinstance(test.op, ast.And)


def is_condition(source: Source, outer: ast.AST, group: ast.BoolOp) -> bool:
    """On one line, since a formatter would split the arms anew, and not a choice of value."""
    whole = outer
    while isinstance(above := source.parent(whole), ast.BoolOp | ast.UnaryOp):
        whole = above
    if not isinstance(whole, ast.BoolOp | ast.UnaryOp) or whole.lineno != whole.end_lineno:
        return False
    default = group.values[-1]
    return not isinstance(default, ast.Constant | ast.List | ast.Dict | ast.Tuple | ast.JoinedStr)


def any_guarded(source: Source, guards: list[ast.expr], arms: list[ast.expr]) -> bool:
    """Whether an arm uses a value in a way that is only safe after one of the guards."""
    for guard in guards:
        name = subject(guard)
        for node in (each for arm in arms for each in source.walk(arm)):
            if not name or dotted(node) != name:
                continue
            match source.parent(node):
                case ast.Attribute(_, "startswith" | "endswith") if dotted(guard):
                    pass  # It is false for an empty string anyway.
                case ast.Attribute() | ast.Subscript():
                    return True
                case ast.Compare(_, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]):
                    if not dotted(guard):
                        return True
    return False


def subject(guard: ast.expr) -> str:
    """The name that a guard shows to be there, or of the right type or size."""
    match guard:
        case ast.Compare(left, [ast.IsNot()], [right]) if is_none(right):
            return dotted(left)
        case ast.Compare(_, [ast.In()], [container]):
            return dotted(container)
        case ast.Compare(ast.Call(ast.Name("len"), [sized])):
            return dotted(sized)
        case ast.Call(_, [first, *_]) if called(guard) in ("isinstance", "hasattr"):
            return dotted(first)
    return dotted(guard)


def is_stated(source: Source, group: ast.AST, guards: list[ast.expr], arms: list[ast.expr]) -> bool:
    """Whether a docstring, comment or error message gives a rule about the guard."""
    if any(names(source, guards) & names(source, [arm]) for arm in arms):
        return False  # The arm may imply the guard.
    statement = statement_of(source, group)
    texts = [prose_above(source, statement)]
    if isinstance(statement, ast.Return):
        texts += docstring_prose(source, statement).split(". ")
    if isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Raise):
        texts.append(message(source, steps(statement.body)))
    about = {word for name in names(source, guards) for word in words(name)} - FILLER
    rules = [text.lower() for text in texts if RULE.search(text.lower())]
    return any(len(word) > 3 and word in rule for word in about for rule in rules)


def names(source: Source, nodes: list[ast.expr]) -> set[str]:
    """What these expressions test: `paid` for `order.paid`."""
    found = (each for node in nodes for each in source.walk(node))
    tested = (each for each in found if not isinstance(source.parent(each), ast.Attribute))
    return set(map(last_name, tested)) - {"", "isinstance", "len"}
