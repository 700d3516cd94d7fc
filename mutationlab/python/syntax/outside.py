"""Whether a value comes into its function from outside, so that a stranger may have chosen it."""

import ast
import re
from bisect import bisect_left

from mutationlab.python.source import Source
from mutationlab.python.syntax import scopes
from mutationlab.python.syntax.caching import per_file
from mutationlab.python.syntax.intent import words
from mutationlab.python.syntax.tree import (
    Function,
    called,
    dotted,
    function_of,
    last_name,
    position,
    statement_of,
    string,
)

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
            return next(iter(source.walk(clause.target)))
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
