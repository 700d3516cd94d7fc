"""An `await` is dropped, so that a coroutine never runs and stands in for its result.

Planted: the callee is a coroutine of the file, or one such as `asyncio.sleep`; the function still
waits for something else.

Refused: the callee may return a task; the result is used in a way that crashes at once.
"""

import ast
from collections.abc import Iterator

from mutationlab.syntax import (
    Function,
    Proposal,
    Source,
    dotted,
    function_of,
    has_aligned_lines,
    is_read,
    is_used_after,
    negated,
    per_file,
    resolve,
    steps,
)

COROUTINES = {"asyncio.sleep", "asyncio.wait", "asyncio.wait_for", "asyncio.to_thread"}
COROUTINES |= {"anyio.sleep", "trio.sleep"}


def sites(source: Source) -> Iterator[Proposal | None]:
    if not source.nodes(ast.AsyncFunctionDef):
        return
    for wait in source.nodes(ast.Await, near="await"):
        function, call = function_of(source, wait), wait.value
        if function is None or not isinstance(call, ast.Call) or not is_coroutine(source, call):
            continue
        start = source.span(wait)[0]
        if source.span(call)[0] != start + len("await ") or not waits_twice(source, function):
            continue
        if fails_quietly(source, wait) and not has_aligned_lines(source, wait):
            yield source.splice(wait, start, start + len("await "), "")


def is_coroutine(source: Source, call: ast.Call) -> bool:
    """A task or a future runs without being awaited, so the file must show that this is neither."""
    if dotted(call.func) in COROUTINES:
        return True
    callee = resolve(source, call)
    if callee is None or not isinstance(callee.function, ast.AsyncFunctionDef):
        return False
    return any(not isinstance(step, ast.Pass) for step in steps(callee.function.body))


@per_file
def waits_twice(source: Source, function: Function) -> bool:
    """An `async def` that waits for nothing would point at the edit."""
    waits = source.walk(function, ast.Await, ast.AsyncWith, ast.AsyncFor)
    return sum(function_of(source, each) is function for each in waits) > 1


def fails_quietly(source: Source, wait: ast.Await) -> bool:
    """Whether the coroutine is dropped, tested or handed back. Other uses would crash at once."""
    parent = source.parent(wait)
    if isinstance(parent, ast.Assign) and isinstance(target := parent.targets[0], ast.Name):
        if is_used_after(source, target.id, parent, would_crash):
            return False
        return is_used_after(source, target.id, parent, would_pass)
    return isinstance(parent, ast.Expr) or takes_anything(source, wait)


def would_crash(source: Source, use: ast.expr) -> bool:
    return is_read(use) and not takes_anything(source, use)


def would_pass(source: Source, use: ast.expr) -> bool:
    return is_read(use) and takes_anything(source, use)


def takes_anything(source: Source, value: ast.expr) -> bool:
    parent = source.parent(value)
    if isinstance(parent, ast.Compare):
        return all(isinstance(op, ast.Is | ast.IsNot | ast.Eq | ast.NotEq) for op in parent.ops)
    if isinstance(parent, ast.Call):
        return getattr(parent.func, "attr", "") == "append" or dotted(parent.func) == "print"
    if isinstance(parent, ast.Assign):
        return isinstance(parent.targets[0], ast.Attribute | ast.Subscript)
    if isinstance(parent, ast.Tuple):
        return isinstance(source.parent(parent), ast.Return)
    holders = (ast.Return, ast.If, ast.While, ast.BoolOp, ast.FormattedValue, ast.Dict, ast.List)
    return isinstance(parent, holders) or (parent is not None and negated(parent) is value)
