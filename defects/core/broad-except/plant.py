"""`except X` becomes `except Exception`, where that hides failures that X did not cover."""

import ast
import builtins
import re
from collections.abc import Iterator

from mutationlab.planting.source import Edit, Source
from mutationlab.planting.syntax.tree import called, dotted, enclosing, last_name

# Exception is no wider than these, or they test whether a module or a name exists.
NOT_WIDENED = re.compile(
    r"(Base)?Exception(Group)?|(Import|ModuleNotFound|Name)Error|.*(Exit|Interrupt|Cancelled.*)|"
)
OS_ERRORS = {"OSError", "IOError", "EnvironmentError", "error"}
# Calls with one way to fail, which is the one that a handler around them names.
PLAIN = set(dir(builtins)) - {"open", "eval", "exec", "list", "tuple", "sorted"}
PLAIN_METHODS = {name for kind in (str, bytes, list, set, dict) for name in dir(kind)}
PLAIN_METHODS |= {"popleft", "group", "groups", "strptime", "fromisoformat", "close"}
PLAIN_MODULES = {"re", "math", "base64", "binascii", "codecs", "struct", "unicodedata", "operator"}
PLAIN_MODULES |= {"ipaddress", "datetime", "decimal", "uuid", "inspect", "sys", "stat"}
PLAIN_MODULES |= {"logger", "log"}
# Calls that fail only with an OSError.
SYSTEM_MODULES = {"os", "shutil", "socket", "fcntl", "select", "tempfile", "subprocess"}
SYSTEM_CALLS = {"open", "flush", "fileno", "isatty", "seek", "tell", "read", "write"}
SYSTEM_CALLS |= {"stat", "unlink", "mkdir", "rmdir", "exists", "resolve", "is_dir", "is_file"}
SYSTEM_CALLS |= {"shutdown", "send", "sendall", "recv", "bind", "connect", "accept", "setsockopt"}


def sites(source: Source) -> Iterator[Edit | None]:
    for block in source.nodes(ast.Try):
        if not block.handlers or (caught := block.handlers[-1].type) is None:
            continue
        if "#" in source.lines[caught.lineno - 1]:  # It may explain, or name, the old type.
            continue
        names = {last_name(each) for each in getattr(caught, "elts", [caught])}
        if any(not_widened(source, name) for name in names):
            continue
        names |= {last_name(handler.type) for handler in block.handlers}
        if fails_otherwise(source, block, names) and hides(source, block.handlers[-1]):
            yield source.replace(caught, "Exception")


def not_widened(source: Source, name: str) -> bool:
    """A lower-case name is a variable, which may hold Exception itself."""
    if NOT_WIDENED.fullmatch(name) or (name.islower() and name not in ("error", "timeout")):
        return True
    return f"class {name}(BaseException)" in source.code


def hides(source: Source, handler: ast.ExceptHandler) -> bool:
    """Whether it ends the error, and would work on an error of any type."""
    for each in source.walk(handler, ast.Raise):
        if each.exc is None or dotted(each.exc) == handler.name:
            return False
    if handler.name is None:
        return True
    for name in source.walk(handler, ast.Name):
        if name.id == handler.name:
            parent = source.parent(name)
            if isinstance(parent, ast.Attribute | ast.Assign | ast.keyword | ast.Return):
                return False
            # Code that is handed the error may raise it again, or read its fields.
            if isinstance(parent, ast.Call) and called(parent) not in ("str", "repr", "print"):
                reported = isinstance(source.parent(parent), ast.Raise) or len(parent.args) > 1
                if not reported and called(parent) != "format":
                    return False
    return True


def fails_otherwise(source: Source, block: ast.Try, caught: set[str]) -> bool:
    """Whether the body calls code that has more ways to fail than those caught."""
    if any(isinstance(statement, ast.Import | ast.ImportFrom) for statement in block.body):
        return False
    for call in calls_in(source, block):
        if not is_plain(source, call, caught):
            helper = defined_here(source, call)
            if not helper or not all(is_plain(source, c, caught) for c in calls_in(source, helper)):
                return True
    return False


def calls_in(source: Source, block: ast.Try | ast.FunctionDef) -> Iterator[ast.Call]:
    return (call for statement in block.body for call in source.walk(statement, ast.Call))


def defined_here(source: Source, call: ast.Call) -> ast.FunctionDef | None:
    """The function of this module, or the method of this class, that a call names."""
    name = dotted(call.func)
    home = enclosing(source, call, ast.ClassDef) if name.startswith("self.") else source.tree
    name = name.removeprefix("self.")
    if home is None or not name.isidentifier():
        return None
    functions = (each for each in home.body if type(each) is ast.FunctionDef)
    return next((each for each in functions if each.name == name), None)


def is_plain(source: Source, call: ast.Call, caught: set[str]) -> bool:
    name, module = called(call), dotted(call.func).partition(".")[0]
    if not caught.isdisjoint(OS_ERRORS) and (module in SYSTEM_MODULES or name in SYSTEM_CALLS):
        return True
    if isinstance(source.parent(call), ast.Raise) or module in PLAIN_MODULES:
        return True
    if name.startswith("get_"):  # A look-up, and the error for what it does not find.
        missing = name[4:].title().replace("_", "")
        if any(each == "LookupError" or each.startswith(missing) for each in caught):
            return True
    if isinstance(call.func, ast.Name):
        # An iterator kept on an object is most likely a generator, which runs code.
        resumes = name == "next" and any(type(each) is ast.Attribute for each in call.args)
        return name in PLAIN and not resumes
    return name in PLAIN_METHODS and (name != "get" or caught <= PLAIN)  # Or it is no dict's.
