"""Code that is suspect on its face."""

import ast
import itertools

from mutationlab.reviewers.rules.scope import Complaints, Scope, last_name

_FRESH_VALUES = {"len", "str", "int", "sum", "lower", "upper", "strip", "decode", "casefold"}
_UNORDERED = {"set", "frozenset", "listdir", "scandir", "iterdir", "glob", "rglob", "iglob"}
_OTHER_OPENS = {"os", "codecs", "gzip", "bz2", "lzma", "tarfile", "tokenize", "webbrowser", "Image"}


def shared_default(node: ast.arguments, scope: Scope) -> Complaints:
    for default in filter(None, node.defaults + node.kw_defaults):
        built = isinstance(default, ast.Call) and last_name(default) in ("list", "dict", "set")
        if built or isinstance(default, ast.List | ast.Dict | ast.Set):
            yield default, "this default is one object, shared by every call"


def blind_handler(node: ast.ExceptHandler, scope: Scope) -> Complaints:
    blind = node.type is None or last_name(node.type) in ("Exception", "BaseException")
    if blind and not any(isinstance(n, ast.Raise) and n.exc is None for n in ast.walk(node)):
        yield node.type or node, "this handler hides every error, not only the expected one"


def identity_of_values(node: ast.Compare, scope: Scope) -> Complaints:
    def is_value(side: ast.expr) -> bool:
        return all(
            (isinstance(value, ast.Constant) and type(value.value) in (str, bytes, int, float))
            or (isinstance(value, ast.Call) and last_name(value) in _FRESH_VALUES)
            for value in scope.values(side)
        )

    for op, sides in zip(node.ops, itertools.pairwise([node.left, *node.comparators]), strict=True):
        singleton = any(getattr(side, "value", "") in (None, True, False) for side in sides)
        if isinstance(op, ast.Is | ast.IsNot) and not singleton and any(map(is_value, sides)):
            yield (
                node,
                "`is` compares identity, and equal strings or numbers need not be one object",
            )


def text_without_encoding(node: ast.Call, scope: Scope) -> Complaints:
    name, keywords = last_name(node), {keyword.arg: keyword.value for keyword in node.keywords}
    if "encoding" in keywords or None in keywords:
        return
    method = isinstance(node.func, ast.Attribute) and last_name(node.func.value) != "io"
    if name == "open":
        if isinstance(node.func, ast.Attribute) and last_name(node.func.value) in _OTHER_OPENS:
            return
        rest = node.args if method else node.args[1:]
        mode = keywords.get("mode", rest[0] if rest else ast.Constant("r"))
        text = isinstance(mode, ast.Constant) and set(str(mode.value)) <= set("rwxat+")
        missing = text and len(rest) < 3
    else:
        missing = len(node.args) == {"read_text": 0, "write_text": 1, "TextIOWrapper": 1}.get(name)
    if missing:
        yield node, "text is read or written in whatever encoding the machine happens to use"


def arbitrary_order(node: ast.Call | ast.For | ast.Return, scope: Scope) -> Complaints:
    match node:
        case ast.Call(func=ast.Attribute(attr="join" | "writelines"), args=[source]):
            pass
        case ast.Return(value=ast.ListComp() | ast.Call(func=ast.Name(id="list")) as source):
            pass
        case ast.For(iter=source) if any(map(_keeps_order, ast.walk(node))):
            pass
        case _:
            return
    source = _origin(source)
    if all(map(_is_unordered, scope.values(source))):
        yield source, "a set or a folder listing has no fixed order, and this output keeps it"


def _keeps_order(node: ast.AST) -> bool:
    output = isinstance(node, ast.Call) and last_name(node) in ("write", "append", "print")
    return output or isinstance(node, ast.Yield)


def _origin(node: ast.expr) -> ast.expr:
    match node:
        case ast.GeneratorExp(generators=[first, *_]) | ast.ListComp(generators=[first, *_]):
            return _origin(first.iter)
        case ast.Call(func=ast.Name(id="list" | "tuple" | "map" | "enumerate"), args=[*_, last]):
            return _origin(last)
    return node


def _is_unordered(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return any(
            _is_unordered(side) for side in (node.left, node.right) if type(side) is not ast.BinOp
        )
    called = isinstance(node, ast.Call) and last_name(node) in _UNORDERED
    return called or isinstance(node, ast.Set | ast.SetComp)
