"""A copy is left out, so that a change meant for the copy lands on the original."""

import ast
from collections.abc import Iterator

from mutationlab.syntax import (
    Function,
    Proposal,
    Source,
    bindings,
    called,
    dotted,
    followers,
    function_of,
    is_read,
    kind_of,
    last_name,
    lines_after,
    lines_of,
    mentions,
    parameters,
    position,
    shape,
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
            if is_shared(source, function, dotted(original)) and keeps_type(
                source, function, copy, original
            ):
                yield source.replace(copy, dotted(original))
    for loop in source.nodes(ast.For):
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


def is_shared(source: Source, function: Function, name: str) -> bool:
    """Whether the original comes from outside the function, and lives on there."""
    root, _, attribute = name.partition(".")
    if function.returns and "NoReturn" in source.text(function.returns):
        return False  # The error that it raises most likely ends the object's work.
    if name.endswith(".__dict__"):  # A class's is read-only, and a dropped cache only fills again.
        return name == "self.__dict__" and "cached" not in lines_of(source, function)
    if attribute and f"def {attribute}(" in source.code:  # A property may make a new one each time.
        return False
    is_parameter = root in parameters(function)
    if is_parameter and attribute:
        return True
    return len(bindings(source, function, root)) == is_parameter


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
        uses = source.nodes(ast.Attribute, near=(f".{target.attr}.", f".{target.attr}["))
        return any(use.attr == target.attr and changes(source, use, MUTATES) for use in uses)
    rest = lines_after(source, target, function)
    if not followers(rest, name) or f"{dotted(original)} = " in rest:  # It replaces the original.
        return False
    for use in mentions(source, function, name):
        if position(use) > position(target):
            if changes(source, use, MUTATES):
                return True
            if not is_read(use):
                break
    return False


def shrinks_in(source: Source, loop: ast.For, original: ast.expr) -> bool:
    """Whether the loop changes the size of what it runs over, and then takes another turn."""
    text = lines_of(source, loop)
    if len(followers(text, dotted(original))) < 2 or "break" in text or "return" in text:
        return False
    uses = (use for use in source.walk(loop, type(original)) if shape(use) == shape(original))
    return any(changes(source, use, RESIZES, stores=False) for use in uses)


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
