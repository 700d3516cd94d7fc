"""`==` becomes `is`, where equal values are separate objects.

Planted: a string made at run time, such as a part of a split, meets one of 2 or more characters;
two lengths; a number above 256.

Refused: small numbers, single characters, enums, a string that may be the same literal.
"""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    Function,
    Proposal,
    Source,
    bindings,
    called,
    function_of,
    integer,
    is_parameter,
    latest,
    owner,
    per_file,
    words,
)

# Saves time: `==` or `!=`, unless a small number or a single character follows.
WORTH_A_LOOK = re.compile(r"""=(?<=[=!]=)(?! (?:\d\d?|"[^"]?"|'[^']?')(?:[:)\n]| and | or ))""")
SWAPS = {ast.Eq: ("==", "is"), ast.NotEq: ("!=", "is not")}
NEW_CASE = {"lower", "upper", "casefold", "title", "capitalize"}
NEW_STRING = NEW_CASE | {"strip", "lstrip", "rstrip", "decode", "hexdigest", "removeprefix"}
SPLITS = {"split", "rsplit", "partition", "rpartition"}
# Nobody has hundreds of these.
FEW = {"args", "arguments", "params", "parameters", "fields", "parts", "bits", "types", "bases"}
FEW |= {"shape", "dims", "axes", "iterables"}
LARGEST_SHARED_INT = 256  # CPython keeps one object for each small int and each single character.


def sites(source: Source) -> Iterator[Proposal | None]:
    for test in source.nodes(ast.Compare, near=WORTH_A_LOOK):
        if len(test.ops) == 1 and (swap := SWAPS.get(type(test.ops[0]))):
            left, right = test.left, test.comparators[0]
            if separate(source, left, right) or separate(source, right, left):
                yield source.replace_between(left, right, *swap)


def separate(source: Source, made: ast.expr, other: ast.expr) -> bool:
    """Whether `made` is built at run time, and so is never the object `other`."""
    if isinstance(other, ast.Call):
        if called(made) == called(other) == "len":
            return is_unbounded_length(source, made) and is_unbounded_length(source, other)
        return {called(made), called(other)} <= NEW_CASE
    if not isinstance(other, ast.Constant | ast.Name):
        return False
    if (integer(other) or 0) > LARGEST_SHARED_INT:
        return isinstance(made, ast.Attribute | ast.Call)
    if isinstance(other, ast.Name):  # Looking a constant up costs most, so it comes last.
        return other.id.isupper() and is_new_string(source, made) and is_word(source, other)
    return is_word(source, other) and is_new_string(source, made)


def is_unbounded_length(source: Source, node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Name("len"), [ast.Name(name)]):
            return bool(owner(source, node, name)) and FEW.isdisjoint(words(name))
        case ast.Call(ast.Name("len"), [ast.Call(ast.Name("set"), [items])]):
            return is_parameter(source, items)  # A test for repeats in the caller's data.
    return False


def is_word(source: Source, node: ast.expr | None) -> bool:
    """A string of two or more characters, written out or as a named constant."""
    if isinstance(node, ast.Name):
        node = latest(source, node)
    if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
        return len(node.value) > 1
    return False


def is_new_string(source: Source, node: ast.expr | None) -> bool:
    if isinstance(node, ast.Name) and (function := function_of(source, node)):
        if is_part_of_split(source, function, node.id):
            return True
        node = latest(source, node) if owner(source, node, node.id) is function else None
    if isinstance(node, ast.Subscript):
        if isinstance(node.slice, ast.Slice):
            return True
        whole = node.value
        if isinstance(whole, ast.Name) and integer(node.slice) is not None:
            return called(latest(source, whole)) in SPLITS
        return called(whole) in SPLITS
    is_method = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    return called(node) in NEW_STRING if is_method else called(node) == "input"


@per_file
def is_part_of_split(source: Source, function: Function, name: str) -> bool:
    """Whether the name is only ever bound as in `key, value = line.split("=")`."""
    targets = bindings(source, function, name)
    for target in targets:
        holder = source.parent(target)
        if not isinstance(holder, ast.Tuple):
            return False
        if called(getattr(source.parent(holder), "value", None)) not in SPLITS:
            return False
    return bool(targets)
