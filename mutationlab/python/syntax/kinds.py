"""What built-in type an expression has, where the file proves it."""

import ast

from mutationlab.python.source import Source
from mutationlab.python.syntax import scopes
from mutationlab.python.syntax.caching import per_file
from mutationlab.python.syntax.tree import called, dotted, enclosing, last_name
from mutationlab.python.syntax.usage import uses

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
    """The type that the file proves, such as "list" or "int"; else "". `depth` bounds the steps."""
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
        return _kind_of_local(source, function, node.id, depth) if function else ""
    if isinstance(node, ast.Attribute) and dotted(node.value) == "self":
        return _kind_of_field(source, enclosing(source, node, ast.ClassDef), dotted(node), depth)
    return _LITERALS.get(type(node), "")


@per_file
def _kind_of_local(source: Source, function: ast.AST, name: str, depth: int) -> str:
    return kind_of_targets(source, scopes.bindings(source, function, name), depth)


@per_file
def _kind_of_field(source: Source, home: ast.ClassDef | None, name: str, depth: int) -> str:
    targets: list[ast.AST] = [
        use
        for use in uses(source, name, home or source.tree)
        if not scopes.is_read(use)
        and not source.is_closed(use)
        and enclosing(source, use, ast.ClassDef) is home
    ]
    return kind_of_targets(source, targets, depth)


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
    """The annotation of a parameter, or of an assignment's target."""
    holder = target if isinstance(target, ast.arg) else source.parent(target)
    return holder.annotation if isinstance(holder, ast.arg | ast.AnnAssign) else None


def attributes(source: Source, node: ast.Attribute) -> list[ast.AST]:
    """Each `self.name` in the same class. For packs that were copied from release 0.1."""
    name, home = dotted(node), enclosing(source, node, ast.ClassDef)
    found = source.nodes(ast.Attribute, near=name)
    return [e for e in found if dotted(e) == name and enclosing(source, e, ast.ClassDef) is home]


def _annotated(annotation: ast.expr | None) -> str:
    base = annotation.value if isinstance(annotation, ast.Subscript) else annotation
    return _TYPES.get(last_name(base).lower(), "")
