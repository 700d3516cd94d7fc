"""A copy is left out, so that a change meant for the copy lands on the original.

Planted: the original comes from outside the function and the copy is changed; or a loop resizes
what it runs over.

Refused: the copy is only read or replaces the original; the call may convert a type; the result
would be `x = x`.
"""

import ast
from bisect import bisect_right
from collections.abc import Iterator

from mutationlab.syntax import (
    FUNCTIONS,
    Function,
    Proposal,
    Source,
    assigned,
    bindings,
    called,
    docstring_prose,
    dotted,
    function_of,
    is_dereferenced,
    is_read,
    is_used_after,
    kind_of,
    last_name,
    mentions,
    message,
    names_in,
    parameters,
    per_file,
    position,
    prose_in,
    steps,
    string,
    uses,
)

CONVERTERS = {"list", "dict", "set"}
COPIES = CONVERTERS | {"copy", "deepcopy"}
VIEWS = ("keys", "values", "items")
FORMS = {ast.Call, ast.Subscript}
RESIZES = {"append", "extend", "insert", "add", "pop", "popitem", "remove", "discard", "clear"}
MUTATES = RESIZES | {"update", "setdefault", "sort", "reverse", "difference_update"}


def sites(source: Source) -> Iterator[Proposal | None]:
    for line in source.nodes(ast.Assign) + source.nodes(ast.AnnAssign):
        if (copy := line.value) and type(copy) in FORMS and (original := copied(copy)):
            target = line.targets[0] if isinstance(line, ast.Assign) else line.target
            function = function_of(source, line)
            if not function or not is_changed(source, function, target, original):
                continue
            if not is_shared(source, function, dotted(original)):
                continue
            if copy.lineno == copy.end_lineno and keeps_type(source, function, copy, original):
                yield source.replace(copy, dotted(original))
    for loop in source.nodes(ast.For):
        if loop.iter.lineno != loop.iter.end_lineno:
            continue
        if (original := copied(loop.iter)) and shrinks_in(source, loop, original):
            yield source.replace(loop.iter, dotted(original))
        match loop.iter:
            case ast.Call(ast.Name("list"), [ast.Call(ast.Attribute(whole, kind), []) as view]):
                if kind in VIEWS and dotted(whole) and shrinks_in(source, loop, whole):
                    yield source.replace(loop.iter, source.text(view))


def copied(value: ast.expr) -> ast.expr | None:
    """`x` for `x.copy()`, `x[:]`, `list(x)`, `copy.deepcopy(x)` and the like."""
    found = None
    if type(value) is ast.Call and len(value.args) < 2 and not value.keywords:
        if (name := last_name(value.func)) not in COPIES:
            return None
        if not value.args and name == "copy":
            found = getattr(value.func, "value", None)
        elif value.args and dotted(value.func) in (name, f"copy.{name}"):
            found = value.args[0]
    elif type(value) is ast.Subscript and type(part := value.slice) is ast.Slice:
        found = None if part.lower or part.upper or part.step else value.value
    return found if found and dotted(found) else None


@per_file
def is_shared(source: Source, function: Function, name: str) -> bool:
    """Whether the original comes from outside the function, and lives on there."""
    root, _, attribute = name.partition(".")
    if function.returns and "NoReturn" in (string(function.returns) or last_name(function.returns)):
        return False  # The error that it raises most likely ends the object's work.
    if name.endswith(".__dict__"):  # A class's is read-only, and a dropped cache only fills again.
        spelled = [*names_in(source, function), message(source, steps(function.body))]
        said = [prose_in(source, function), docstring_prose(source, function.body[0])]
        return name == "self.__dict__" and not any("cached" in text for text in spelled + said)
    if attribute in function_names(source):  # A property may make a new one each time.
        return False
    if root not in parameters(function):
        return not bindings(source, function, root)
    return bool(attribute) or len(bindings(source, function, root)) == 1


@per_file
def function_names(source: Source) -> set[str]:
    return {function.name for function in source.nodes(*FUNCTIONS)}


def keeps_type(source: Source, function: Function, copy: ast.expr, original: ast.expr) -> bool:
    """`list(x)` may be there to convert a tuple, and `dict(x)` to convert pairs."""
    if (converter := dotted(getattr(copy, "func", None))) not in CONVERTERS:
        return True
    if kind := kind_of(source, original):
        return kind == converter
    parameter, default = parameters(function).get(dotted(original), (None, None))
    if parameter is None:
        return converter == "dict"
    target = getattr(source.parent(copy), "targets", [None])[0]
    if converter == "dict" and isinstance(target, ast.Attribute):
        return False
    return converter != "set" and not parameter.annotation and not isinstance(default, ast.Tuple)


def is_changed(source: Source, function: Function, target: ast.expr, original: ast.expr) -> bool:
    name = dotted(target)
    if not name or name == dotted(original):  # `x = x` would point at the edit.
        return False
    if name.startswith("self.") and dotted(original).startswith("self."):
        return False  # Only this object would notice, and it may be done with the original.
    if isinstance(target, ast.Attribute):  # It lives on, so any method may change it.
        return is_field_changed(source, target.attr)
    found = mentions(source, function, name)
    for at in range(bisect_right(found, position(target), key=position), len(found)):
        if changes(source, found[at], MUTATES):
            return not is_used_after(source, dotted(original), target, is_replaced)
        if not is_read(found[at]):
            break
    return False


def is_replaced(source: Source, use: ast.expr) -> bool:
    """The copy may be meant to take the original's place."""
    return not is_read(use) and assigned(source, use) is not None


@per_file
def is_field_changed(source: Source, field: str) -> bool:
    found = (use for use in uses(source, f".{field}", source.tree) if is_dereferenced(source, use))
    return any(changes(source, use, MUTATES) for use in found)


def shrinks_in(source: Source, loop: ast.For, original: ast.expr) -> bool:
    """Whether the loop changes the size of what it runs over, and then takes another turn."""
    if source.walk(loop, ast.Break, ast.Return):
        return False
    found = uses(source, dotted(original), loop)
    return any(changes(source, use, RESIZES, stores=False) for use in found)


def changes(source: Source, use: ast.AST, methods: set[str], stores: bool = True) -> bool:
    parent = source.parent(use)
    if called(parent) == "shuffle":
        return stores
    if isinstance(parent, ast.AugAssign):  # Only a list is sure to grow in place.
        return parent.target is use and isinstance(parent.value, ast.List | ast.ListComp)
    if isinstance(parent, ast.Attribute) and is_read(parent):
        return parent.attr in methods and called(source.parent(parent)) == parent.attr
    if isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is use:
        return isinstance(parent.ctx, ast.Del) or (stores and isinstance(parent.ctx, ast.Store))
    return False
