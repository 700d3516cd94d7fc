"""Find a file's nodes and their parents, once for all classes and without recursion.

Statements are indexed at once. Expressions are nine nodes in ten, so those of a statement are
indexed only when somebody asks about that statement.
"""

import ast
import itertools
import operator
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar, overload

Node = TypeVar("Node", bound=ast.AST)
Place = tuple[int, int]  # A line and a column.
Near = str | tuple[str, ...] | re.Pattern[str]

_STATEMENTS = frozenset({*ast.stmt.__subclasses__(), ast.ExceptHandler, ast.match_case})
# These have no line of their own, or start above it.
_HEADED = frozenset({ast.match_case, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef})
_BLOCK_FIELDS = ("body", "handlers", "orelse", "finalbody", "cases")
_TYPE_FIELDS = ("annotation", "returns", "type_params")
_PLAIN_FIELDS = frozenset(
    {"ctx", "op", "ops", "id", "attr", "arg", "name", "asname", "kind", "conversion", "level"}
    | {"module", "is_async", "simple", "type_comment", "type_ignores", "rest", "kwd_attrs", "str"}
)
_LEAVES = (ast.Constant, ast.MatchSingleton, ast.Global, ast.Nonlocal)
_LONG_BLOCK = 50  # In a shorter one, looking at each statement is quicker than bisecting.

# For each node type, the fields that hold statements, other nodes, and nodes closed to edits.
_BLOCKS: dict[type, tuple[str, ...]] = {}
_PARTS: dict[type, tuple[str, ...]] = {}
_CLOSED: dict[type, tuple[str, ...]] = {}


def _fill_tables() -> None:
    kinds: list[type[ast.AST]] = [ast.AST]
    for kind in kinds:
        kinds += kind.__subclasses__()
        fields = [] if kind in _LEAVES else [f for f in kind._fields if f not in _PLAIN_FIELDS]
        nests = kind in _STATEMENTS or kind is ast.Module
        _BLOCKS[kind] = tuple(f for f in fields if nests and f in _BLOCK_FIELDS)
        _PARTS[kind] = tuple(f for f in fields if f not in _BLOCKS[kind])
        whole = kind.__name__ in ("JoinedStr", "TemplateStr", "TypeAlias")
        if closed := tuple(f for f in fields if whole or f in _TYPE_FIELDS):
            _CLOSED[kind] = closed


_fill_tables()


def position(node: Any) -> Place:
    """A node's line and column, by which nodes sort in the order of the text."""
    return node.lineno, node.col_offset


def children(node: ast.AST) -> list[ast.AST]:
    """Like `ast.iter_child_nodes`, less operators and contexts."""
    return _held(node, _PARTS[type(node)] + _BLOCKS[type(node)])


def _held(node: ast.AST, fields: Iterable[str]) -> list[ast.AST]:
    found: list[ast.AST] = []
    for field in fields:
        child = getattr(node, field)
        if type(child) is list:
            found += filter(None, child)
        elif child is not None:
            found.append(child)
    return found


def _last_block(node: ast.AST) -> list[ast.AST]:
    for field in reversed(_BLOCKS[type(node)]):
        block: list[ast.AST] = getattr(node, field)
        if block:
            return block
    return []


def _first_line(node: Any) -> int:
    if type(node) is ast.match_case:
        return node.pattern.lineno
    line: int = (node.decorator_list[0] if node.decorator_list else node).lineno
    return line


class Index:
    def __init__(self, code: str, tree: ast.Module) -> None:
        self.code = code
        self.tree = tree
        self._parents: dict[ast.AST, ast.AST] = {}
        self._parts: dict[ast.AST, list[ast.AST]] = {}
        self._closed: set[ast.AST] = set()
        self._by_type: dict[type, list[ast.AST]] = defaultdict(list)
        self._chain_heads: dict[ast.AST, ast.AST] = {}
        self._statements = self._index_statements()
        self._closes_statements = "TYPE_CHECKING" in code
        if self._closes_statements:
            for block in self.nodes(ast.If):
                if "TYPE_CHECKING" in (getattr(block.test, f, "") for f in ("id", "attr")):
                    for statement in (block.test, *block.body):
                        self._closed.update(self.walk(statement))

    def nodes(self, *kinds: type[Node], near: Near = ()) -> list[Node]:
        """The nodes of these exact types that may be edited, statement by statement.

        `near` saves time: statements that hold none of these strings, or no match, may be left out.
        """
        found: list[Any]
        if near:
            if not (offsets := self.offsets(near)):
                return []
            statements = self.statements_at(offsets)
            found = [n for s in statements for n in self.parts(s) if type(n) in kinds]
        else:
            are_statements = _STATEMENTS.issuperset(kinds)
            table = self._by_type if are_statements else self._all_by_type
            found = []
            for kind in kinds:
                found += table.get(kind, ())
            if are_statements and not self._closes_statements:
                return found
        return [node for node in found if node not in self._closed] if self._closed else found

    @overload
    def walk(self, node: ast.AST, /) -> list[ast.AST]: ...
    @overload
    def walk(self, node: ast.AST, kind: type[Node], /, *kinds: type[Node]) -> list[Node]: ...
    def walk(self, node: ast.AST, /, *kinds: type[ast.AST]) -> list[Any]:
        """A node and all below it, f-strings and annotations too; or those of these types."""
        found: list[Any]
        if type(node) not in _STATEMENTS and node is not self.tree:
            found = self._expand(node)
        elif kinds and _STATEMENTS.issuperset(kinds):
            found = self._nested(node)
        else:
            found = list(itertools.chain.from_iterable(map(self.parts, self._nested(node))))
        return [each for each in found if type(each) in kinds] if kinds else found

    def parent(self, node: ast.AST) -> ast.AST | None:
        """The node above, or None for the module."""
        found = self._parents.get(node)
        if found is not None or node is self.tree:
            return found
        for statement in self.on_line(getattr(node, "lineno", 1)):
            self.parts(statement)
        if node not in self._parents:
            self.walk(self.tree)
        return self._parents.get(node)

    def enclosing(self, node: ast.AST, kinds: tuple[type[Node], ...]) -> Node | None:
        """The nearest node above it that is of one of these types."""
        parents, above = self._parents, self.parent(node)
        while above is not None and not isinstance(above, kinds):
            if type(above) is ast.If and type(parents[above]) is ast.If:
                above = self._outermost_if(above)
            above = parents.get(above) or self.parent(above)
        return above

    def place_of(self, statement: ast.stmt) -> tuple[list[ast.stmt], int]:
        """The block that holds a statement, and its index there."""
        parent = self.parent(statement)
        for field in ("body", "orelse", "finalbody"):
            block = getattr(parent, field, [])
            if len(block) > _LONG_BLOCK:
                at = bisect_left(block, position(statement), key=position)
                if at < len(block) and block[at] is statement:
                    return block, at
            elif statement in block:
                return block, block.index(statement)
        return [], 0

    def is_closed(self, node: ast.AST) -> bool:
        """Whether it is in an annotation, an f-string or a TYPE_CHECKING block."""
        if node not in self._parents:
            self.parent(node)
        return node in self._closed

    def parts(self, statement: ast.AST) -> list[ast.AST]:
        """A statement and its expressions, without the statements inside it."""
        found = self._parts.get(statement)
        if found is None:
            found = self._parts[statement] = self._expand(statement)
        return found

    def offsets(self, texts: Near) -> list[int]:
        """Where one of these texts, or a match, starts. In order."""
        code, found = self.code, []
        if isinstance(texts, re.Pattern):
            return [match.start() for match in texts.finditer(code)]
        for text in (texts,) if isinstance(texts, str) else texts:
            at = -1
            while (at := code.find(text, at + 1)) >= 0:
                found.append(at)
        return sorted(found)

    def statements_at(self, offsets: list[int]) -> list[ast.AST]:
        """The statements on the lines of these offsets into `code`."""
        if not offsets:
            return []
        found: list[ast.AST] = []
        starts, last = self.line_starts, 0
        for at in offsets:
            if (line := bisect_right(starts, at)) != last:
                found += self.on_line(last := line)
        return list(dict.fromkeys(found))

    @cached_property
    def lines(self) -> list[str]:
        return self.code.split("\n")

    @cached_property
    def line_starts(self) -> list[int]:
        widths = map(operator.add, map(len, self.lines), itertools.repeat(1))
        return list(itertools.accumulate(widths, initial=0))

    def line_at(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def on_line(self, line: int) -> list[ast.AST]:
        """The statements that can have an expression of their own on a line."""
        starts = self._first_lines
        first, last = bisect_left(starts, line), bisect_right(starts, line)
        if first and getattr(self._statements[first - 1], "end_lineno", line) >= line:
            first -= 1
        return self._statements[first:last]

    def _outermost_if(self, branch: ast.AST) -> ast.AST:
        """Each `elif` is one level deeper, so a long chain is climbed only once."""
        heads, passed = self._chain_heads, []
        while branch not in heads and type(self._parents[branch]) is ast.If:
            passed.append(branch)
            branch = self._parents[branch]
        head = heads.get(branch, branch)
        for each in passed:
            heads[each] = head
        return head

    @cached_property
    def _first_lines(self) -> list[int]:
        statements: list[Any] = self._statements
        return [_first_line(s) if type(s) in _HEADED else s.lineno for s in statements]

    @cached_property
    def _all_by_type(self) -> dict[type, list[ast.AST]]:
        groups: dict[type, list[ast.AST]] = defaultdict(list)
        for node in itertools.chain.from_iterable(map(self.parts, self._statements)):
            groups[type(node)].append(node)
        return groups

    def _index_statements(self) -> list[ast.AST]:
        """All statements in the order of the text. It notes their parents and types on the way."""
        found: list[ast.AST] = []
        parents, by_type = self._parents, self._by_type
        stack: list[tuple[ast.AST, Iterator[ast.AST]]] = [(self.tree, iter(self.tree.body))]
        while stack:
            holder, rest = stack[-1]
            for node in rest:
                found.append(node)
                parents[node] = holder
                by_type[kind := type(node)].append(node)
                if blocks := _BLOCKS[kind]:
                    inside = getattr(node, blocks[0])
                    for field in blocks[1:]:
                        inside = inside + getattr(node, field)
                    stack.append((node, iter(inside)))
                    break
            else:
                stack.pop()
        return found

    def _nested(self, root: Any) -> list[ast.AST]:
        """A statement and those inside it. In the order of the text, they follow it at once."""
        if root is self.tree:
            return [root, *self._statements]
        last = root
        while inside := _last_block(last):
            last = inside[-1]
        if last is root:
            return [root]
        return self._statements[self._number_of(root) : self._number_of(last) + 1]

    def _number_of(self, statement: Any) -> int:
        line = _first_line(statement) if type(statement) in _HEADED else statement.lineno
        return self._statements.index(statement, bisect_left(self._first_lines, line))

    def _expand(self, root: ast.AST) -> list[ast.AST]:
        found, parents = [root], self._parents
        for node in found:
            if fields := _PARTS[type(node)]:
                for field in fields:
                    child = getattr(node, field)
                    if type(child) is list:
                        for item in child:
                            if item is not None:
                                parents[item] = node
                                found.append(item)
                    elif child is not None:
                        parents[child] = node
                        found.append(child)
                if type(node) in _CLOSED:
                    inside = _held(node, _CLOSED[type(node)])
                    for each in inside:
                        inside += children(each)
                    self._closed.update(inside)
        return found
