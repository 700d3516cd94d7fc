"""What built-in type an expression has, where the file proves it."""

import ast

from mutationlab.python.source import Source
from mutationlab.python.syntax import scopes
from mutationlab.python.syntax.tree import called, dotted, enclosing, last_name

_LITERALS: dict[type, str] = {
    ast.List: "list",
    ast.ListComp: "list",
    ast.Set: "set",
    ast.SetComp: "set",
    ast.Dict: "dict",
    ast.DictComp: "dict",
    ast.JoinedStr: "str",
    ast.Compare: "bool",
}
_TYPES = {name: name for name in ("list", "set", "dict", "str", "bytes", "int", "float", "bool")}
_TYPES |= {"frozenset": "set", "defaultdict": "dict"}
_FUNCTIONS = _TYPES | {"sorted": "list", "len": "int", "repr": "str"}
_SET_METHODS = ("union", "intersection", "difference", "symmetric_difference")
_SET_OPERATORS = (ast.BitOr, ast.BitAnd, ast.BitXor, ast.Sub)


def kind_of(source: Source, node: ast.AST | None, depth: int = 4) -> str:
    """Such as "list", "set" or "int", and "" when unknown. `depth` bounds the steps followed."""
    if node is None or depth < 0:
        return ""
    if isinstance(node, ast.Constant):
        return _TYPES.get(type(node.value).__name__, "")
    if isinstance(node, ast.Call):
        if isinstance(node.func, ast.Attribute):
            combines = node.func.attr in _SET_METHODS
            return (
                "set" if combines and kind_of(source, node.func.value, depth - 1) == "set" else ""
            )
        return _FUNCTIONS.get(called(node), "")
    if isinstance(node, ast.BinOp):
        left, right = (kind_of(source, side, depth - 1) for side in (node.left, node.right))
        if isinstance(node.op, _SET_OPERATORS):
            views = {called(node.left), called(node.right)}
            if "set" in (left, right) or "keys" in views:
                return "set"
        if isinstance(node.op, ast.Mod) and left == "str":
            return left
        return left if left == right and not isinstance(node.op, ast.Div) else ""
    if isinstance(node, ast.Name):
        if (value := scopes.latest(source, node)) and (kind := kind_of(source, value, depth - 1)):
            return kind
        function = scopes.owner(source, node, node.id)
        targets = scopes.bindings(source, function, node.id) if function else []
        return kind_of_targets(source, targets, depth)
    if isinstance(node, ast.Attribute) and dotted(node.value) == "self":
        targets = [each for each in attributes(source, node) if not scopes.is_read(each)]
        return kind_of_targets(source, targets, depth)
    return _LITERALS.get(type(node), "")


def kind_of_targets(source: Source, targets: list[ast.AST], depth: int = 4) -> str:
    """The one kind that all these parameters and assignment targets get."""
    kinds = {
        _annotated(annotation_of(source, target))
        or kind_of(source, scopes.assigned(source, target), depth - 1)
        for target in targets
        if not isinstance(source.parent(target), ast.AugAssign)
    }
    return kinds.pop() if len(kinds) == 1 else ""


def annotation_of(source: Source, target: ast.AST) -> ast.expr | None:
    holder = target if isinstance(target, ast.arg) else source.parent(target)
    return holder.annotation if isinstance(holder, ast.arg | ast.AnnAssign) else None


def attributes(source: Source, node: ast.Attribute) -> list[ast.AST]:
    """Each mention of the same `self.name` in the same class."""
    name, home = dotted(node), enclosing(source, node, ast.ClassDef)
    found = source.nodes(ast.Attribute, near=name)
    return [e for e in found if dotted(e) == name and enclosing(source, e, ast.ClassDef) is home]


def _annotated(annotation: ast.expr | None) -> str:
    base = annotation.value if isinstance(annotation, ast.Subscript) else annotation
    return _TYPES.get(last_name(base).lower(), "")
