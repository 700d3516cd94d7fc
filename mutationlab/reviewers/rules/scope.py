"""What a rule may ask about the function around a node."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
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
