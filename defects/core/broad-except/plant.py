"""`except X` becomes `except Exception`, where that hides failures that X did not cover."""

import ast
import builtins
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    FUNCTIONS,
    Proposal,
    Source,
    called,
    dotted,
    enclosing,
    function_of,
    last_name,
    parameters,
    reads,
    words,
)

# Exception is no wider than these, or they test whether a module or a name exists.
NOT_WIDENED = re.compile(
    r"(Base)?Exception(Group)?|(Import|ModuleNotFound|Name)Error|.*(Exit|Interrupt|Cancelled.*)|"
)
# Here a wide handler is good practice, since a second error would hide the first.
CLEANUP = re.compile(r"__a?exit__|__del__|__repr__|close|clean_?up|tear_?down|shutdown|rollback")
BUILTINS = set(dir(builtins))
# Methods with one way to fail, which is the one that a handler around them names.
PLAIN = {name for kind in (str, bytes, list, set, dict, float) for name in dir(kind)}
PLAIN |= {"popleft", "group", "groups", "strptime", "fromisoformat", "get_nowait", "close"}
PLAIN |= {"absolute", "current_task", "parse_known_args", "adapt", "decompress"}
PLAIN_MODULES = {"re", "math", "base64", "codecs", "struct", "inspect", "sys", "stat", "logger"}
PLAIN_MODULES |= {"marshal", "decimal"}
# Code under one of these mostly converts or looks up, and its one failure is to refuse its input.
BAD_INPUT = {"ValueError", "TypeError", "AttributeError", "StopIteration", "ValidationError"}
BAD_INPUT |= {"UnicodeError", "UnicodeDecodeError", "UnicodeEncodeError", "OverflowError"}
BAD_INPUT |= {"KeyError", "IndexError", "LookupError", "NotImplementedError", "FieldDoesNotExist"}
BAD_INPUT |= {"JSONDecodeError", "Empty"}
# These reach a disk, a server or somebody else's code, whatever the handler expects of them.
EFFECTS = {"save", "load", "fetch", "send", "execute", "render", "request", "connect"}
EFFECTS |= {"query", "download", "upload", "delete", "create", "commit", "call", "import"}
EFFECTS |= {"resolve", "extract", "check", "clear"}
NO_ROW = {"DoesNotExist", "ObjectDoesNotExist"}
# A call with such a name finds the error by itself, and may raise it again.
TAKES_OVER = re.compile(r"handle_(exception|error)|raise")
SHOWS_ERROR = {"str", "repr", "print", "format", "debug", "info", "warning", "error", "exception"}
# Calls that fail with many kinds of OSError, and with nothing else.
OS_ERRORS = {"OSError", "IOError", "EnvironmentError", "error"}
SYSTEM_MODULES = {"os", "shutil", "socket", "fcntl", "select", "tempfile", "subprocess"}
SYSTEM = {"open", "flush", "fileno", "isatty", "seek", "tell", "read", "write", "readline", "stat"}
SYSTEM |= {"unlink", "mkdir", "makedirs", "rmdir", "listdir", "exists", "is_dir", "is_file"}
SYSTEM |= {"shutdown", "send", "sendall", "recv", "bind", "connect", "accept", "setsockopt"}
SYSTEM |= {"run"}


def sites(source: Source) -> Iterator[Proposal | None]:
    for block in source.nodes(ast.Try):
        if not block.handlers or (caught := block.handlers[-1].type) is None:
            continue
        if "#" in source.lines[caught.lineno - 1]:  # It may explain, or name, the old type.
            continue
        function = function_of(source, block)
        if function and CLEANUP.search(function.name):
            continue
        if block in getattr(source.parent(block), "finalbody", ()):
            continue
        if any(not_widened(source, name) for name in names(caught)):
            continue
        if fails_otherwise(source, block) and hides(source, block.handlers[-1]):
            yield source.replace(caught, "Exception")


def names(caught: ast.expr | None) -> list[str]:
    return [last_name(each) for each in getattr(caught, "elts", [caught])]


def not_widened(source: Source, name: str) -> bool:
    """A lower-case name is a variable, which may hold Exception itself."""
    if NOT_WIDENED.fullmatch(name) or (name.islower() and name not in ("error", "timeout")):
        return True
    return name not in BUILTINS and f"class {name}(BaseException)" in source.code


def hides(source: Source, handler: ast.ExceptHandler) -> bool:
    """Whether it ends the error, and would work on an error of any type."""
    for each in source.walk(handler, ast.Raise):
        if each.exc is None or dotted(each.exc) == handler.name:
            return False
    if any(TAKES_OVER.search(called(getattr(each, "value", None))) for each in handler.body):
        return False
    for name in reads(source, handler, handler.name) if handler.name else ():
        user = source.parent(name)
        if isinstance(user, ast.Attribute | ast.Assign | ast.keyword | ast.Return):
            return False
        # A function that is handed the error may raise it again, or read its fields.
        handed = isinstance(user, ast.Call) and not called(user)[:1].isupper()
        if handed and called(user) not in SHOWS_ERROR:
            return False
    return True


def fails_otherwise(source: Source, block: ast.Try) -> bool:
    caught = {name for handler in block.handlers for name in names(handler.type)}
    for call in calls_in(source, block):
        if is_open(source, call, caught):
            helper = defined_here(source, call)
            if not helper or any(is_open(source, c, caught) for c in calls_in(source, helper)):
                return True
    return False


def calls_in(source: Source, block: ast.Try | ast.FunctionDef) -> Iterator[ast.Call]:
    run = (each for each in block.body if not isinstance(each, FUNCTIONS))
    return (call for statement in run for call in source.walk(statement, ast.Call))


def defined_here(source: Source, call: ast.Call) -> ast.FunctionDef | None:
    name = dotted(call.func)
    home = enclosing(source, call, ast.ClassDef) if name.startswith("self.") else source.tree
    functions = (each for each in (home.body if home else ()) if type(each) is ast.FunctionDef)
    return next((each for each in functions if each.name == name.removeprefix("self.")), None)


def is_open(source: Source, call: ast.Call, caught: set[str]) -> bool:
    """Whether a call runs code with more ways to fail than those caught."""
    name, root = called(call), dotted(call.func).partition(".")[0]
    if dotted(call.func).startswith("os.path."):
        return False
    if name in SYSTEM or root in SYSTEM_MODULES:
        return caught.isdisjoint((*OS_ERRORS, "TypeError"))  # As for a signature's `bind`.
    if name.lstrip("_")[:1].isupper():  # A constructor mostly just stores its arguments.
        return False
    if name.startswith("get_"):  # A look-up, under the error for what it does not find.
        missing = (name[4:].title().replace("_", ""), "LookupError", "KeyError", "Not")
        if not (call.args or call.keywords) or any(each.startswith(missing) for each in caught):
            return False
    if root == "next":  # An iterator kept on an object is most likely a generator.
        return any(type(each) is ast.Attribute for each in call.args)
    if name != root and name in PLAIN and (name != "get" or caught <= BUILTINS):  # A dict's `get`.
        return False
    if root in BUILTINS or root in PLAIN_MODULES:
        return False
    if caught & NO_ROW or "cursor" in map(dotted, call.args):  # A query fails with its database.
        return True
    # A library's root error covers all the ways in which a call into that library fails.
    is_root = any(each in (*OS_ERRORS, "Error") or each.endswith("Exception") for each in caught)
    said = words(name)
    if (caught.isdisjoint(BAD_INPUT) and not is_root) or EFFECTS.intersection(said[:1] + said[-1:]):
        return "from" not in said  # As in `create_from_text`, which converts.
    function = function_of(source, call)
    return name == root and function is not None and name in parameters(function)
