"""A value: how it is used, what type it has, and whether it comes from outside."""

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from typing import Any

from mutationlab.python.index import Place, position
from mutationlab.python.queries import scopes
from mutationlab.python.queries.intent import words
from mutationlab.python.queries.scopes import between, occurrences
from mutationlab.python.queries.tree import (
    Function,
    called,
    dotted,
    enclosing,
    function_of,
    last_name,
    per_file,
    span_of,
    statement_of,
    string,
)
from mutationlab.python.source import Source

UseTest = Callable[[Source, ast.expr], bool]

_SHORT_LINES = 60  # So many lines are read again for each question, and more only once.


def uses(source: Source, name: str, first: ast.AST, last: Any = None) -> Iterator[ast.expr]:
    """Each `x`, `self.x` or `.x` (of any object) in a node, or from one statement to another."""
    if isinstance(first, ast.expr):
        return (node for node in source.walk(first, ast.Name, ast.Attribute) if _spells(node, name))
    found = occurrences(source, name, first, last or first)
    return (node for node in found if isinstance(node, ast.expr))


def _spells(node: ast.expr, name: str) -> bool:
    is_attribute = isinstance(node, ast.Attribute) and name == f".{node.attr}"
    return is_attribute or (bool(name) and name == dotted(node))


def is_used_after(source: Source, name: str, node: Any, how: UseTest) -> bool:
    """Whether `how(source, use)` holds for a use of the name below a node, in its function."""
    scope = function_of(source, node)
    if scope and (scope.end_lineno or 0) - node.end_lineno < _SHORT_LINES:
        below = between(source, name, (node.end_lineno + 1, 0), span_of(scope)[1])
        return any(isinstance(use, ast.expr) and how(source, use) for use in below)
    return bool(_last_line(source, name, scope or source.tree, how) > node.end_lineno)


@per_file
def _last_line(source: Source, name: str, scope: ast.AST, how: UseTest) -> int:
    found = (use for use in uses(source, name, scope) if how(source, use))
    return max((statement_of(source, use).lineno for use in found), default=0)


def is_dereferenced(source: Source, value: ast.expr) -> bool:
    """Whether the value is called, indexed or asked for an attribute."""
    user = source.parent(value)
    if isinstance(user, ast.Attribute | ast.Subscript):
        return user.value is value
    return isinstance(user, ast.Call) and user.func is value


def is_under_test(source: Source, name: str, node: ast.AST) -> bool:
    """Whether an `if`, a `while` or a conditional expression around a node tests the name."""
    if source.enclosing(node, (ast.If, ast.While, ast.IfExp)) is None:
        return False
    spans = _tested_spans(source, name, function_of(source, node) or source.tree)
    at = bisect_right(spans, position(node), key=lambda span: span[0])
    return at > 0 and position(node) < spans[at - 1][1]


@per_file
def _tested_spans(source: Source, name: str, scope: ast.AST) -> list[tuple[Place, Place]]:
    """The outermost branches that test the name, in order."""
    spans = []
    for use in uses(source, name, scope):
        part: ast.AST = use
        while isinstance(part, ast.expr | ast.keyword | ast.comprehension):
            holder = source.parent(part) or scope
            if isinstance(holder, ast.If | ast.While | ast.IfExp) and holder.test is part:
                spans.append(span_of(holder))
            part = holder
    outermost: list[tuple[Place, Place]] = []
    for span in sorted(spans):
        if not outermost or span[0] >= outermost[-1][1]:
            outermost.append(span)
    return outermost


def names_in(source: Source, node: ast.AST) -> set[str]:
    """The variables, attributes and keywords that a node and all below it spell."""
    found = set()
    for each in source.walk(node):
        if type(each) is ast.Name:
            found.add(each.id)
        elif type(each) is ast.Attribute:
            found.add(each.attr)
        elif type(each) is ast.keyword and each.arg:
            found.add(each.arg)
    return found


def strings_in(source: Source, node: ast.AST) -> list[str]:
    """The string literals in a node and all below it, with the fixed parts of f-strings."""
    return [each.value for each in source.walk(node, ast.Constant) if isinstance(each.value, str)]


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
            is_set = combines and kind_of(source, node.func.value, depth - 1) == "set"
            return "set" if is_set else ""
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


def _annotated(annotation: ast.expr | None) -> str:
    base = annotation.value if isinstance(annotation, ast.Subscript) else annotation
    return _TYPES.get(last_name(base).lower(), "")


_STEPS = 8  # How far a value is followed back.
_TEXT = re.compile(
    r"(user|file|host|nick|dir|path)?name|title|text|label|message|comment|description|body|note"
    r"|content|subject|query|search|term|keyword|pattern|tag|slug|email|address|url|path|host"
    r"|domain|branch|folder|directory|category|password|token|q|city|author"
)
_NUMBER = re.compile(
    r"[pug]?id|pk|uuid|count|number|num|size|index|total|limit|offset|page|port|i|n"
)
# What these give holds no character that matters, or was checked.
_CLEANS = re.compile(
    r"(?i)^(int|float|bool|len|round|sum|type|reverse|url_for|uuid\d?|match|fullmatch)$|^is[a-z]+$"
    r"|quote|escape|slugify|secure_|sanitize|valid|hexdigest|b64encode|urlencode|isoformat|strftime"
)
_KEEPS_TEXT = {"strip", "lstrip", "rstrip", "lower", "upper", "casefold", "title"}
_REQUEST_DATA = re.compile(r"(self\.)?request\.(GET|POST|args|form|values|query_params|headers)")


def is_from_outside(source: Source, node: ast.AST | None, depth: int = _STEPS) -> bool:
    """Whether it is made from a parameter or the request, and is no number and not yet cleaned."""
    if node is None or not depth or _is_named(_NUMBER, last_name(node)):
        return False
    if dotted(node) in ("request", "self.request"):
        return True
    if isinstance(node, ast.Name):
        binding = _binding(source, node)
        if isinstance(binding, ast.arg):
            kind = last_name(binding.annotation)
            if node.id in ("self", "cls") or kind in ("int", "float", "bool", "UUID"):
                return False
            return not _is_given_only_constants(source, binding)
        return is_from_outside(source, _value(source, binding), depth - 1)
    return any(is_from_outside(source, part, depth - 1) for part in _ingredients(node))


def is_outside_text(source: Source, node: ast.AST | None, depth: int = _STEPS) -> bool:
    """Whether it comes from outside, and an annotation, its name or the request makes it text."""
    if not depth:
        return False
    match node:
        case ast.Name():
            binding = _binding(source, node)
            if not isinstance(binding, ast.arg):
                value = binding and scopes.assigned(source, binding)
                return is_outside_text(source, value, depth - 1)
            if binding.annotation:
                return last_name(binding.annotation) == "str" and is_from_outside(source, node)
            return _is_named(_TEXT, node.id) and not _is_given_only_constants(source, binding)
        case ast.Attribute(attr=name):
            return _is_named(_TEXT, name) and is_from_outside(source, node)
        case ast.Call(ast.Attribute(text, method)) if method in _KEEPS_TEXT:
            return is_outside_text(source, text, depth - 1)
        case ast.Subscript(data, key) | ast.Call(ast.Attribute(data, "get"), [key, *_], []):
            name = string(key) or ""
            if _REQUEST_DATA.fullmatch(dotted(data)):
                return not _is_named(_NUMBER, name)
            return _is_named(_TEXT, name) and is_from_outside(source, data)
        case ast.BoolOp(ast.Or(), [first, *_]):
            return is_outside_text(source, first, depth - 1)
    return False


def _is_given_only_constants(source: Source, parameter: ast.arg) -> bool:
    """Whether the file calls the function, and always passes a literal or a named constant."""
    function = function_of(source, parameter)
    if function is None:
        return False
    names = [name for name in scopes.parameters(function) if name not in ("self", "cls")]
    given = [
        dict(zip(names, call.args, strict=False)) | {k.arg or "": k.value for k in call.keywords}
        for call in source.nodes(ast.Call, near=f"{function.name}(")
        if called(call) == function.name
    ]
    values = [each[parameter.arg] for each in given if parameter.arg in each]
    return bool(values) and all(type(v) is ast.Constant or last_name(v).isupper() for v in values)


def _is_named(kind: re.Pattern[str], name: str) -> bool:
    """The last word says what a thing is: `user_id` is a number, and `id_label` is text."""
    return any(kind.fullmatch(word) for word in words(name)[-1:])


def _ingredients(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Attribute(value) | ast.Subscript(value) | ast.FormattedValue(value):
            return [value]
        case ast.Call(function, arguments) if not _CLEANS.search(called(node)):
            return [function.value, *arguments] if type(function) is ast.Attribute else arguments
        case ast.BoolOp(values=parts) | ast.JoinedStr(parts):
            return parts
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            return [left, right]
    return []


def _binding(source: Source, name: ast.Name) -> ast.AST | None:
    """The local's last binding above the read. None if the function has checked its value."""
    loop = source.enclosing(name, (ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp))
    for clause in getattr(loop, "generators", ()):
        if dotted(clause.target) == name.id:
            return source.walk(clause.target)[0]
    function = function_of(source, name)
    if function is None:
        return None
    start = position(statement_of(source, name))
    if _first_check(source, function, name.id) < start[0]:
        return None
    bound = scopes.bindings(source, function, name.id)
    earlier = bisect_left(bound, start, key=position)
    return bound[earlier - 1] if earlier else None


@per_file
def _first_check(source: Source, function: Function, name: str) -> float:
    """The first line that holds a name against a list or a pattern, or hands it to a validator."""
    for read in scopes.reads(source, function, name):
        user = source.parent(read)
        if isinstance(user, ast.Compare) and isinstance(user.ops[0], ast.In | ast.NotIn):
            return read.lineno
        check = called(user) or last_name(user)
        if re.search(r"^is(al|digit|decimal|numeric|identifier)|match$|valid|safe$", check):
            return read.lineno
    return float("inf")


def _value(source: Source, binding: ast.AST | None) -> ast.expr | None:
    """What a name is assigned, or what its loop runs over."""
    if binding is None:
        return None
    holder = source.parent(binding)
    if isinstance(holder, ast.Tuple):
        holder = source.parent(holder)
    if isinstance(holder, ast.For | ast.AsyncFor | ast.comprehension):
        return holder.iter
    return scopes.assigned(source, binding)
