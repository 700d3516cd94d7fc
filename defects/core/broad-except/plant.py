"""`except X` becomes `except Exception`, where that hides failures that X did not cover."""

import ast
from collections.abc import Iterator

from mutationlab.planting.source import Edit, Source
from mutationlab.planting.syntax.tree import last_name

# Catching Exception is no wider than these, or they mark an optional import.
NOT_WIDENED = {"Exception", "BaseException", "KeyboardInterrupt", "SystemExit", "GeneratorExit"}
NOT_WIDENED |= {"CancelledError", "BaseExceptionGroup", "ImportError", "ModuleNotFoundError"}


def sites(source: Source) -> Iterator[Edit | None]:
    for block in source.nodes(ast.Try):
        if not block.handlers or (caught := block.handlers[-1].type) is None:
            continue
        names = {last_name(each) for each in getattr(caught, "elts", [caught])}
        if names & NOT_WIDENED or "#" in source.lines[caught.lineno - 1]:
            continue
        if any(each.exc is None for each in source.walk(block.handlers[-1], ast.Raise)):
            continue
        if any(source.walk(statement, ast.Call) for statement in block.body):
            yield source.replace(caught, "Exception")
