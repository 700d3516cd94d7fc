"""A close, a release or a rollback is lost on one path, and the other paths still show it.

Planted: the function took the lock or opened the connection. It goes on to use the session, or to
read the file.

Refused: the caller owns the resource. A `finally` still frees it. It is a cursor, or a file that is
only read, which Python closes by itself.
"""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    LOOPS,
    Function,
    Proposal,
    Source,
    called,
    dotted,
    enclosing,
    function_of,
    is_used_after,
    library_calls,
    next_step,
    per_file,
    steps,
    string,
    unindented,
    words,
)

# A file that is only read, or a cursor, is not here: Python closes it when its name goes.
OPENS = re.compile(
    r"connect|(create|get)_connection|getconn|socket|SMTP(_SSL)?|IMAP4(_SSL)?|FTP|HTTPS?Connection"
    r"|SSHClient|SessionLocal|mkstemp|mkdtemp"
)
FREES = {"close", "quit", "logout", "release", "putconn", "rmtree"}
READS = re.compile(
    r"open|read_(text|bytes)|copy(2|file)?|getsize|run|check_(call|output)|send_file"
)
SELDOM_FAILS = re.compile(
    r"len|isinstance|hasattr|time|get|add|append|clear|close|debug|notify(_all)?|_?[A-Z]\w+"
)
EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)


def sites(source: Source) -> Iterator[Proposal | None]:
    for statement in source.nodes(ast.Expr):
        if (name := called(statement.value)) == "rollback":
            if is_needed_rollback(source, statement):
                yield source.delete(statement)
        elif name in FREES and is_on_an_early_exit(source, statement):
            yield source.delete(statement)
    for attempt in source.nodes(ast.Try):
        if len(attempt.finalbody) == 1 and freed_by(source, attempt.finalbody[0]):
            yield without_finally(source, attempt)
    for block in source.nodes(ast.With):
        if len(block.items) == 1:
            yield by_hand(source, block) or left_open(source, block)


def freed_by(source: Source, statement: ast.stmt) -> str:
    """The resource that a statement gives back, if its own function took it further up."""
    call = statement.value if isinstance(statement, ast.Expr) else None
    if not isinstance(call, ast.Call) or called(call) not in FREES:
        return ""
    function = function_of(source, statement)
    name = dotted(call.args[0] if call.args else getattr(call.func, "value", None))
    taken_at = taken_in(source, function).get(name) if function else None
    return name if taken_at and taken_at < statement.lineno else ""


@per_file
def taken_in(source: Source, function: Function) -> dict[str, int]:
    """The line on which the function first acquires or opens each resource."""
    taken: dict[str, int] = {}
    for call in source.walk(function, ast.Call):
        user, name = source.parent(call), called(call)
        opens = OPENS.fullmatch(name) or dotted(call.func) == "os.open"
        if opens and isinstance(user, ast.Assign):
            target = user.targets[0]
            first = target.elts[0] if isinstance(target, ast.Tuple) else target
            if isinstance(first, ast.Name):  # A field can still be closed by another method.
                taken.setdefault(first.id, call.lineno)
        elif name == "acquire" and isinstance(call.func, ast.Attribute):
            taken.setdefault(dotted(call.func.value), call.lineno)
    return taken


@per_file
def times_freed(source: Source, function: Function | None, name: str) -> int:
    statements = source.walk(function, ast.Expr) if function else []
    return sum(freed_by(source, statement) == name for statement in statements)


def is_on_an_early_exit(source: Source, statement: ast.Expr) -> bool:
    """A branch frees the resource and leaves, and the function frees it elsewhere too."""
    branch = source.parent(statement)
    if not isinstance(branch, ast.If | ast.ExceptHandler):
        return False
    last_two = steps(branch.body)[-2:]
    if last_two[0] is not statement or not isinstance(last_two[-1], ast.Return | ast.Raise):
        return False
    name, attempt = freed_by(source, statement), enclosing(source, statement, ast.Try)
    if not name or (attempt and attempt.finalbody):  # That may free it anyway.
        return False
    return times_freed(source, function_of(source, statement), name) > 1


def is_needed_rollback(source: Source, statement: ast.Expr) -> bool:
    """After a failed write, the function goes on with the same session or connection."""
    handler, call = source.parent(statement), statement.value
    if not isinstance(handler, ast.ExceptHandler):
        return False
    attempt, block = source.parent(handler), steps(handler.body)
    if not isinstance(attempt, ast.Try) or attempt.finalbody or len(block) < 2:
        return False
    name = dotted(getattr(call, "func", None)).removesuffix(".rollback")
    tried = {dotted(each.func) for step in attempt.body for each in source.walk(step, ast.Call)}
    if tried.isdisjoint((f"{name}.commit", f"{name}.flush")):
        return False
    if isinstance(block[-1], ast.Return | ast.Raise | ast.Break):
        return False
    return bool(enclosing(source, attempt, *LOOPS)) or is_used_after(source, name, attempt, works)


def works(source: Source, session: ast.expr) -> bool:
    user = source.parent(session)
    return isinstance(user, ast.Attribute) and user.attr in ("commit", "flush", "execute", "query")


def without_finally(source: Source, attempt: ast.Try) -> Proposal | None:
    """The clean-up follows the block, so that an exception skips it."""
    clean_up, body = attempt.finalbody[0], steps(attempt.body)
    if attempt.handlers or not body or isinstance(body[-1], EXITS):
        return None
    risks = (each for step in body for each in source.walk(step, ast.Call, ast.Yield, ast.Raise))
    can_fail = any(not SELDOM_FAILS.fullmatch(called(each)) for each in risks)
    if not can_fail or not (text := unindented(source, attempt)):
        return None
    return source.replace(attempt, f"{text}\n{margin_of(source, attempt)}{source.text(clean_up)}")


def by_hand(source: Source, block: ast.With) -> Proposal | None:
    """`with lock:` becomes `acquire` and `release`, and a return in between skips the second."""
    lock, body = dotted(block.items[0].context_expr), steps(block.body)
    if words(lock)[-1:] not in (["lock"], ["mutex"]) or block.items[0].optional_vars:
        return None
    if not source.walk(block, ast.Return, ast.Raise) or not any(map(goes_on, body[-1:])):
        return None
    if not library_calls(source, "threading.Lock", "threading.RLock"):
        return None  # A project's own kind of lock may have no `acquire`.
    text, margin = unindented(source, block), margin_of(source, block)
    whole = f"{lock}.acquire()\n{margin}{text}\n{margin}{lock}.release()"
    return source.replace(block, whole) if text else None


def goes_on(statement: ast.stmt) -> bool:
    is_fork = isinstance(statement, ast.Try | ast.While) or getattr(statement, "orelse", None)
    return not is_fork and not isinstance(statement, EXITS)


def left_open(source: Source, block: ast.With) -> Proposal | None:
    """A file is not closed, so its last bytes are unwritten when the next step uses its path."""
    call, name = block.items[0].context_expr, block.items[0].optional_vars
    if not isinstance(call, ast.Call) or dotted(call.func) != "open" or not name:
        return None
    if len(call.args) < 2 or (string(call.args[1]) or "r")[0] not in "wax":
        return None
    path, after = dotted(call.args[0]), next_step(source, block)
    if not path or after is None or not function_of(source, block):
        return None
    readers = (each for each in source.walk(after, ast.Call) if READS.fullmatch(called(each)))
    if not any(path in map(dotted, source.walk(reader)) for reader in readers):
        return None
    text, opening = unindented(source, block), f"{source.text(name)} = {source.text(call)}"
    return source.replace(block, f"{opening}\n{margin_of(source, block)}{text}") if text else None


def margin_of(source: Source, statement: ast.stmt) -> str:
    start = source.span(statement)[0]
    return source.code[start - statement.col_offset : start]
