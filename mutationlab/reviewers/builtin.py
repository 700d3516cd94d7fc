"""The reviewers that ship with us: two baselines, and `rules`, which only matches patterns.

`rules` has none for operator precedence, on purpose, so that the demo shows a real miss.
"""

import ast
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from mutationlab.batch import Batch, Finding
from mutationlab.languages import PYTHON
from mutationlab.project.files import SkipFile
from mutationlab.python.queries.tree import FUNCTIONS
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.store.batches import BatchBytes
from mutationlab.store.journal import JournalSettings, ReviewRecord, StoredFinding
from mutationlab.system import sourcetext
from mutationlab.system.sourcetext import parse_quietly

Complaints = Iterator[tuple[ast.expr | ast.stmt | ast.ExceptHandler, str]]


def own_nodes(owner: ast.AST) -> list[ast.AST]:
    """Everything below, but not inside nested functions."""
    nodes = list(ast.iter_child_nodes(owner))
    for node in nodes:
        if not isinstance(node, FUNCTIONS):
            nodes += ast.iter_child_nodes(node)
    return nodes


def last_name(node: ast.AST | None) -> str:
    """`c` for `c`, `a.b.c` and `a.c()`."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


@dataclass(frozen=True)
class Scope:
    owner: ast.AST
    nodes: list[ast.AST]
    module: "Scope | None"

    @cached_property
    def parameters(self) -> set[str]:
        return {node.arg for node in self.nodes if isinstance(node, ast.arg)}

    @cached_property
    def names(self) -> set[str]:
        named = (node for node in self.nodes if isinstance(node, ast.Name))
        return self.parameters | {node.id for node in named if isinstance(node.ctx, ast.Store)}

    @cached_property
    def _values(self) -> dict[str, list[ast.expr]]:
        values: dict[str, list[ast.expr]] = {}
        for node in self.nodes:
            match node:
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                ):
                    values.setdefault(name, []).append(value)
        return values

    def values(self, node: ast.expr) -> list[ast.expr]:
        """What a name was assigned, here or else at module level. Anything else is itself."""
        if not isinstance(node, ast.Name):
            return [node]
        home = self if node.id in self.names else self.module or self
        return home._values.get(node.id, [node])

    @property
    def docstring(self) -> str:
        return (isinstance(self.owner, FUNCTIONS) and ast.get_docstring(self.owner)) or ""


_LIMIT = re.compile(r"(^|_)(n|limit|max\w*|size|count|width|length|top)($|_)", re.IGNORECASE)
_COMPARE: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
# A stated rule, and how far from its number the nearest forbidden value lies.
_STATED = (
    (r"(?:at least|>=|minimum of) (-?\d+)|(-?\d+) or (?:more|greater|higher)", -1),
    (r"(?:at most|<=|no more than|maximum of) (-?\d+)|(-?\d+) or (?:less|fewer|lower)", 1),
    (r"(?<!not )be (?:greater than|more than|less than|above|below|[<>]) (-?\d+)", 0),
    (r"between (-?\d+) and", -1),
    (r"between -?\d+ and (-?\d+)", 1),
)


def slice_past_limit(node: ast.Slice, scope: Scope) -> Complaints:
    match node.upper:
        case ast.BinOp(left=bound, op=ast.Add(), right=ast.Constant(value=1)):
            name = last_name(bound.right if isinstance(bound, ast.BinOp) else bound)
            if _LIMIT.search(name) and last_name(node.lower) != name:
                yield node.upper, f"this slice takes one item more than {name}"


def return_against_docstring(node: ast.Return, scope: Scope) -> Complaints:
    promise = re.search(r"\breturns?:? (?:(?:the|all|a|an|only) )*(\w+)", scope.docstring, re.I)
    if not promise or not isinstance(node.value, ast.Name):
        return
    word, returned = promise[1].lower(), node.value.id
    own = scope.names - scope.parameters
    meant = sorted(name for name in own if word in name.lower().split("_"))
    given = {last_name(n.value) for n in scope.nodes if isinstance(n, ast.Return)}
    if meant and returned in scope.names and given.isdisjoint(meant):
        yield node.value, f"the docstring promises {meant[0]}, but {returned} is returned"


def guard_against_message(node: ast.If, scope: Scope) -> Complaints:
    if not isinstance(node.body[0], ast.Raise):
        return
    strings = (part for part in ast.walk(node.body[0]) if isinstance(part, ast.Constant))
    message = " ".join(part.value for part in strings if isinstance(part.value, str)).lower()
    for value in _forbidden(message):
        if _rejects(node.test, value) is False:
            yield node.test, f"the message forbids {value}, but this guard lets it through"
            return


def _forbidden(message: str) -> Iterator[int]:
    for pattern, step in _STATED:
        if match := re.search(pattern, message):
            yield int(match[match.lastindex or 1]) + step
    if re.search(r"(?<!not )be (a )?(strictly )?positive(?!.*(zero|\b0\b))", message):
        yield 0


def _rejects(test: ast.expr, value: int) -> bool | None:
    """Whether the guard fires with its one unknown set to `value`. None when we cannot tell."""
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=inner):
            fires = _rejects(inner, value)
            return None if fires is None else not fires
        case ast.BoolOp(op=ast.Or(), values=arms):
            known = [fires for arm in arms if (fires := _rejects(arm, value)) is not None]
            return any(known) if known else None
        case ast.Compare(left=left, ops=ops, comparators=rest):
            sides = [s.value if isinstance(s, ast.Constant) else None for s in (left, *rest)]
            numbers = [value if side is None else side for side in sides]
            numeric = all(isinstance(number, int | float) for number in numbers)
            if numeric and sides.count(None) == 1 and all(type(op) in _COMPARE for op in ops):
                pairs = zip(ops, itertools.pairwise(numbers), strict=True)
                return all(_COMPARE[type(op)](*pair) for op, pair in pairs)
    return None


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
        singleton = any(isinstance(getattr(side, "value", ""), bool | None) for side in sides)
        if isinstance(op, ast.Is | ast.IsNot) and not singleton and any(map(is_value, sides)):
            why = "equal strings or numbers need not be one object"
            yield node, f"`is` compares identity, and {why}"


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
        sides = (side for side in (node.left, node.right) if type(side) is not ast.BinOp)
        return any(map(_is_unordered, sides))
    called = isinstance(node, ast.Call) and last_name(node) in _UNORDERED
    return called or isinstance(node, ast.Set | ast.SetComp)


_RULES: dict[str, tuple[tuple[type[ast.AST], ...], Callable[[Any, Scope], Complaints]]] = {
    "mutable-default": ((ast.arguments,), shared_default),
    "broad-except": ((ast.ExceptHandler,), blind_handler),
    "is-vs-equals": ((ast.Compare,), identity_of_values),
    "encoding-drop": ((ast.Call,), text_without_encoding),
    "unsorted-iteration": ((ast.Call, ast.For, ast.Return), arbitrary_order),
    "off-by-one-slice": ((ast.Slice,), slice_past_limit),
    "wrong-variable": ((ast.Return,), return_against_docstring),
    "validation-boundary": ((ast.If,), guard_against_message),
}


def rules(batch: Batch) -> Iterator[Finding]:
    for path, text in batch.files.items():
        try:
            complaints = _complaints(text) if PYTHON.has(path) else []
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise SkipFile(f"{path}: this Python cannot parse it; try a newer one") from None
        for line, rule, message in complaints:
            yield Finding(path, line, message, rule=rule)


@lru_cache(maxsize=256)  # Controls come back in batch after batch.
def _complaints(text: str) -> list[tuple[int, str, str]]:
    tree = parse_quietly(text)
    found = set()
    module = Scope(tree, own_nodes(tree), None)
    scopes = [module]
    for scope in scopes:
        for node in scope.nodes:
            if isinstance(node, FUNCTIONS):
                scopes.append(Scope(node, own_nodes(node), module))
            for rule, (kinds, check) in _RULES.items():
                if type(node) in kinds:
                    found |= {(at.lineno, rule, message) for at, message in check(node, scope)}
    return sorted(found)


def flag_all(batch: Batch) -> Iterator[Finding]:
    for path, text in batch.files.items():
        for number in range(1, len(sourcetext.lines(text)) + 1):
            yield Finding(path, number, "every line is flagged")


BUNDLED: dict[str, Callable[[Batch], Iterable[Finding]]] = {
    "rules": rules,
    "silent": lambda batch: [],
    "flag-all": flag_all,
}


@dataclass(frozen=True)
class BundledBackend(ReviewerBackend):
    name: str

    kind = "bundled"
    is_free = True
    is_quick = True

    def identity(self) -> Mapping[str, object]:
        return {"spec": self.name}

    def call(self, shown: BatchBytes, settings: JournalSettings) -> ReviewRecord:
        try:
            return ReviewRecord(findings=_folded(BUNDLED[self.name](shown.batch())))
        except SkipFile as reason:
            return ReviewRecord(error=str(reason))


def _folded(findings: Iterable[Finding]) -> list[StoredFinding]:
    """Store one complaint on many neighbouring lines once, or flag-all would fill the disk."""
    stored = []
    runs = itertools.groupby(
        enumerate(findings), lambda p: (p[1].path, p[1].line - p[0], p[1].message, p[1].rule)
    )
    for _, run in runs:
        (_, at), *rest = run
        stored.append(StoredFinding(at.path, at.line, None, at.message, at.rule, 1 + len(rest)))
    return stored
