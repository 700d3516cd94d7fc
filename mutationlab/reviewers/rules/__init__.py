"""The bundled `rules` reviewer: what pattern matching alone can see.

It has no rule for operator precedence, on purpose, so that the demo shows a real miss.
"""

import ast
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from mutationlab.batch import Batch, Finding
from mutationlab.languages import PYTHON
from mutationlab.project.limits import Unusable
from mutationlab.reviewers.rules import intent, shapes
from mutationlab.reviewers.rules.scope import FUNCTIONS, Complaints, Scope, own_nodes

_RULES: dict[str, tuple[tuple[type[ast.AST], ...], Callable[[Any, Scope], Complaints]]] = {
    "mutable-default": ((ast.arguments,), shapes.shared_default),
    "broad-except": ((ast.ExceptHandler,), shapes.blind_handler),
    "is-vs-equals": ((ast.Compare,), shapes.identity_of_values),
    "encoding-drop": ((ast.Call,), shapes.text_without_encoding),
    "unsorted-iteration": ((ast.Call, ast.For, ast.Return), shapes.arbitrary_order),
    "off-by-one-slice": ((ast.Slice,), intent.slice_past_limit),
    "wrong-variable": ((ast.Return,), intent.return_against_docstring),
    "validation-boundary": ((ast.If,), intent.guard_against_message),
}


def review(batch: Batch) -> Iterator[Finding]:
    for path, text in batch.files.items():
        try:
            complaints = _complaints(text) if PYTHON.has(path) else []
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise Unusable(f"{path}: this Python cannot parse it; try a newer one") from None
        for line, rule, message in complaints:
            yield Finding(path, line, message, rule=rule)


@lru_cache(maxsize=256)  # Controls come back in batch after batch.
def _complaints(text: str) -> list[tuple[int, str, str]]:
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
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
