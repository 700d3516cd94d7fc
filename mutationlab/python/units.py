"""The parts of a Python file that a made-up change can add whole."""

import ast
from collections.abc import Iterator
from functools import lru_cache

from mutationlab.project import diffs
from mutationlab.project.blocks import Unit
from mutationlab.python.parsing import parse
from mutationlab.python.syntax.tree import FUNCTIONS


@lru_cache(maxsize=512)
def units_of(data: bytes) -> list[Unit]:
    return list(_in_block(parse("", data).tree.body, 0, diffs.split(data)))


def _in_block(body: list[ast.stmt], block: int, lines: list[bytes]) -> Iterator[Unit]:
    floor = block or 2  # The first two lines may hold a shebang or the encoding.
    for statement in body:
        if isinstance(statement, ast.ClassDef) and len(statement.body) > 1:
            yield from _in_block(statement.body, statement.lineno, lines)
        else:
            first = min(n.lineno for n in [statement, *getattr(statement, "decorator_list", ())])
            while first - 1 > floor and lines[first - 2].strip()[:1] in (b"", b"#"):
                first -= 1
            is_function = any(
                isinstance(n, FUNCTIONS) for n in [statement, *ast.iter_child_nodes(statement)]
            )
            last = statement.end_lineno or first
            yield Unit(range(first, last + 1), is_function, block, len(body))
        floor = statement.end_lineno or floor
