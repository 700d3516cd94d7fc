"""`==` becomes `is`, where equal values are separate objects."""

import ast
from collections.abc import Iterator

from mutationlab.planting.source import Edit, Source
from mutationlab.planting.syntax import scopes
from mutationlab.planting.syntax.tree import called, integer

SWAPS = {ast.Eq: ("==", "is"), ast.NotEq: ("!=", "is not")}
NEW_STRING = {"lower", "upper", "casefold", "title", "capitalize", "strip", "lstrip", "rstrip"}
NEW_STRING |= {"decode", "hexdigest", "removeprefix", "removesuffix"}
LARGEST_SHARED_INT = 256  # CPython keeps one object for each small int and each single character.


def sites(source: Source) -> Iterator[Edit | None]:
    for test in source.nodes(ast.Compare, near=("==", "!=")):
        if len(test.ops) == 1 and (swap := SWAPS.get(type(test.ops[0]))):
            left, right = test.left, test.comparators[0]
            if separate(source, left, right) or separate(source, right, left):
                yield source.replace_between(left, right, *swap)


def separate(source: Source, made: ast.expr, other: ast.expr) -> bool:
    """Whether `made` is built at run time, and so is never the object `other`."""
    if called(made) == called(other) == "len":
        return True
    if isinstance(made, ast.Attribute | ast.Call) and (integer(other) or 0) > LARGEST_SHARED_INT:
        return True
    if changes_case(made) and changes_case(other):
        return True
    return (
        isinstance(made, ast.Call | ast.Subscript | ast.Name)
        and is_word(source, other)
        and is_new_string(source, made)
    )


def changes_case(node: ast.expr) -> bool:
    return called(node) in ("lower", "upper", "casefold")


def is_word(source: Source, node: ast.expr | None) -> bool:
    """A string of two or more characters, written out or as a named constant."""
    if isinstance(node, ast.Name) and node.id.isupper():
        node = scopes.latest(source, node)
    if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
        return len(node.value) > 1
    return False


def is_new_string(source: Source, node: ast.expr | None) -> bool:
    if isinstance(node, ast.Name):
        node = scopes.latest(source, node)
    if isinstance(node, ast.Subscript):
        return isinstance(node.slice, ast.Slice)
    is_method = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    return is_method and called(node) in NEW_STRING
