"""`except X` becomes `except Exception`, where that hides an unrelated failure that matters.

Planted: the last handler would hide a failed write, or a failed callable that was passed in, by
going on or by blaming something else. Or a failed query, request or file read would pass for
"nothing there".

Refused: a handler that raises again, shows the error or says that the call failed; a read that is
answered with an error or followed by more work; a second try; conversions and look-ups; a library's
root error; versions, caches and temporary files; clean-up code, probes and code that runs on
import; a comment on the line.
"""

import ast
import builtins
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    FUNCTIONS,
    Function,
    Proposal,
    Source,
    called,
    dotted,
    enclosing,
    function_of,
    integer,
    is_parameter,
    last_name,
    message,
    names_in,
    next_step,
    per_file,
    position,
    resolve,
    steps,
    uses,
    words,
)

# Exception is no wider than these, or they ask what a module or an object can do, or end a loop.
NOT_WIDENED = re.compile(
    r"(Base)?Exception(Group)?|(Import|ModuleNotFound|Name|Attribute|NotImplemented)Error"
    r"|Stop(Async)?Iteration|Empty|Full|.*(Exit|Interrupt|Cancelled.*)|"
)
# Here a wide handler is good practice: the function tidies up, or only asks whether a thing works.
BEST_EFFORT = re.compile(
    r"__a?exit__|__del__|__repr__|close|clean_?up|tear_?down|shutdown|rollback"
    r"|^_*(is|has|can|supports|try|maybe|safe|probe|ping)(_|$)"
)
# Nothing is lost when work on one of these fails: there is a fallback, or it is done again.
EXPENDABLE = {"version", "cache", "cached", "temp", "tmp", "temporary"}
# These already cover the ways in which a disk, a database or a server fails.
ROOT_ERRORS = re.compile(
    r"[Ee]rror|.*Exception"
    r"|(OS|IO|Environment|Connection|Database|Operational|SQLAlchemy|HTTP|URL|Client|API)Error"
)
# Under one of these, a call converts its argument, and its one failure is to refuse it.
BAD_INPUT = re.compile(r"(Value|Type|Validation|Overflow|Syntax|.*Parse|.*code|Unicode)Error")
NO_ROW = re.compile(r"((Related)?Object)?DoesNotExist|NoResultFound")

WRITES = {"save", "delete", "create", "commit", "execute", "executemany", "persist", "store"}
WRITES |= {"send", "sendall", "sendmail", "post", "publish", "submit", "upload", "write"}
FILE_CHANGES = {"os.remove", "os.unlink", "os.rename", "os.replace", "os.rmdir", "shutil.rmtree"}
FILE_CHANGES |= {"shutil.move", "shutil.copy", "shutil.copyfile"}
READS = {"fetch", "fetchone", "fetchall", "query", "load", "download", "request", "urlopen"}
ONE_ROW = {"get", "aget", "one", "scalar_one", "latest", "earliest"}
FILE_READS = {"open", "read_text", "read_bytes"}
CLIENTS = {"requests", "httpx"}
CONVERTERS = {"parse", "parser", "convert", "converter", "cast", "coerce", "type", "cls", "key"}
IN_MEMORY = {"json", "pickle", "marshal", "sys", "stdout", "stderr", "buffer"}
PLAIN = {name for kind in (builtins, str, list, set, dict) for name in dir(kind)} - {"open"}

LOGS = {"debug", "info", "warning", "warn", "error", "critical", "print"}
SHOWS_CAUSE = {"exception", "exc_info", "print_exc", "format_exc", "capture_exception"}
# A call with such a name finds the error by itself, and may raise it again.
TAKES_OVER = re.compile(r"handle_(exception|error)|raise")
# These words are true of any failure.
SAYS_IT_FAILED = {"fail", "failed", "failure", "could", "couldn", "cannot", "unable", "unavailable"}


def sites(source: Source) -> Iterator[Proposal | None]:
    for block in source.nodes(ast.Try):
        if not block.handlers or (caught := block.handlers[-1].type) is None:
            continue
        if any(not_widened(source, name) for name in names(caught)):
            continue
        if is_best_effort(source, block) or not hides_what_matters(source, block):
            continue
        if stands_alone(source, caught) and not is_expendable(source, block):
            yield source.replace(caught, "Exception")


def names(caught: ast.expr | None) -> list[str]:
    return [last_name(each) for each in getattr(caught, "elts", [caught])]


def not_widened(source: Source, name: str) -> bool:
    """A lower-case name is a variable, which may hold Exception itself."""
    if NOT_WIDENED.fullmatch(name) or (name.islower() and name not in ("error", "timeout")):
        return True
    return name in base_exceptions(source)


@per_file
def base_exceptions(source: Source) -> set[str]:
    """The file's own errors that `except Exception` does not catch."""
    classes = source.nodes(ast.ClassDef)
    return {each.name for each in classes if "BaseException" in map(dotted, each.bases)}


def stands_alone(source: Source, caught: ast.expr) -> bool:
    """On one line, and with no comment, which may explain or name the old type."""
    end = source.span(caught)[1]
    rest = source.code[end : source.code.find("\n", end)]
    return caught.lineno == caught.end_lineno and "#" not in rest


def is_best_effort(source: Source, block: ast.Try) -> bool:
    """Code that runs on import mostly finds out what is installed."""
    function = function_of(source, block)
    if function is None or BEST_EFFORT.search(function.name):
        return True
    outer = source.parent(block)
    if isinstance(outer, ast.Try) and outer.finalbody:
        return position(block) >= position(outer.finalbody[0])
    return isinstance(outer, ast.ExceptHandler)


def is_expendable(source: Source, block: ast.Try) -> bool:
    homes = (function_of(source, block), enclosing(source, block, ast.ClassDef))
    spelled = [home.name for home in homes if home]
    spelled += (name for statement in block.body for name in names_in(source, statement))
    return not EXPENDABLE.isdisjoint(words(" ".join(spelled)))


def hides_what_matters(source: Source, block: ast.Try) -> bool:
    """A lost write matters however it is explained. A failed read must pass for a real answer."""
    handler = block.handlers[-1]
    caught = [name for each in block.handlers for name in names(each.type)]
    calls = [
        call
        for statement in block.body
        for call in source.walk(statement, ast.Call)
        if enclosing(source, call, ast.Try, ast.Lambda, *FUNCTIONS) is block
    ]
    if any(is_callback(source, call, caught) for call in calls):
        return conceals(source, handler)
    if any(map(ROOT_ERRORS.fullmatch, caught)):
        return False
    if writes := {called(call) for call in calls if is_write(call) and does_work(source, call)}:
        tries_again = not writes.isdisjoint(map(called, source.walk(handler, ast.Call)))
        return not tries_again and conceals(source, handler)
    if any(is_read_from_outside(call, caught) and does_work(source, call) for call in calls):
        return goes_on_quietly(source, block) and conceals(source, handler)
    return False


def is_callback(source: Source, call: ast.Call, caught: list[str]) -> bool:
    """A callable that was passed in may do anything, unless it looks like a converter."""
    if not isinstance(call.func, ast.Name) or call.func.id in vars(builtins):
        return False
    if any(map(BAD_INPUT.fullmatch, caught)) and not is_write(call):
        return False
    return is_parameter(source, call.func) and CONVERTERS.isdisjoint(words(call.func.id))


def verb(call: ast.Call) -> str:
    """`save` for `row.save()` and `save_row()`. Nothing for a constructor or work in memory."""
    said = words(called(call))
    if not said or called(call).lstrip("_")[0].isupper() or "from" in said:
        return ""
    if not IN_MEMORY.isdisjoint(dotted(call.func).split(".")):
        return ""
    if said[0][0] == "a" and said[0][1:] in WRITES:  # The awaitable twin, as in `asave`.
        return said[0][1:]
    return said[0]


def is_write(call: ast.Call) -> bool:
    return verb(call) in WRITES or dotted(call.func) in FILE_CHANGES or called(call) == "unlink"


def is_read_from_outside(call: ast.Call, caught: list[str]) -> bool:
    if any(map(NO_ROW.fullmatch, caught)):  # A query fails when its database does.
        return called(call) in ONE_ROW or called(call).startswith("get_by_")
    if any(map(BAD_INPUT.fullmatch, caught)):
        return False
    is_request = dotted(call.func).partition(".")[0] in CLIENTS
    return is_request or verb(call) in READS or called(call) in FILE_READS


def does_work(source: Source, call: ast.Call) -> bool:
    """A function of this file may have a grand name, and only fill a dict."""
    callee = resolve(source, call)
    return callee is None or callee.is_override or calls_out(source, callee.function)


@per_file
def calls_out(source: Source, function: Function) -> bool:
    calls = source.walk(function, ast.Call)
    return any(called(each) not in PLAIN and verb(each) for each in calls)


def goes_on_quietly(source: Source, block: ast.Try) -> bool:
    """A handler that answers with an error fails either way. One that does more meets it again."""
    handler = block.handlers[-1]
    if source.walk(handler, ast.Raise):
        return False
    if any(called(each) not in PLAIN | LOGS for each in source.walk(handler, ast.Call)):
        return False
    if answers := source.walk(handler, ast.Return):
        statuses = [integer(each) or 0 for one in answers for each in source.walk(one)]
        is_http_error = any(400 <= status < 600 for status in statuses)
        return not is_http_error and " " not in message(source, [*answers])
    return not isinstance(next_step(source, block), ast.Raise | ast.Try)


def conceals(source: Source, handler: ast.ExceptHandler) -> bool:
    """Whether it ends the error, shows nothing of it, and does not own up to a failure."""
    for each in source.walk(handler, ast.Raise):
        if each.exc is None:
            return False
    for use in uses(source, handler.name or "", handler):
        user = source.parent(use)
        if not isinstance(user, ast.Raise) or user.cause is not use:
            return False
    spelled = {name for statement in handler.body for name in names_in(source, statement)}
    if not SHOWS_CAUSE.isdisjoint(spelled) or any(map(TAKES_OVER.search, spelled)):
        return False
    said = words(" ".join([message(source, steps(handler.body)), *spelled]))
    return SAYS_IT_FAILED.isdisjoint(said)
