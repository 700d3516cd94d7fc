"""An argument list, or a quoted value, becomes raw text for a shell.

Planted: the value comes from a parameter or from the request.

Refused: the value is a whole command. A shell would read a fixed argument differently. The list is
used again. The file starts no shell, or the text is only printed.
"""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    Proposal,
    Source,
    bindings,
    called,
    dotted,
    enclosing,
    function_of,
    imported,
    is_from_outside,
    is_outside_text,
    last_name,
    latest,
    library_calls,
    names_in,
    parameters,
    per_file,
    reads,
    string,
    words,
)

RUNNERS = {f"subprocess.{name}" for name in ("run", "call", "check_call", "check_output", "Popen")}
SHELLS = {"os.system", "os.popen", "subprocess.getoutput", "subprocess.getstatusoutput"}
SHELLS |= {"asyncio.create_subprocess_shell"}
PLAIN_WORD = re.compile(r"[\w./:=,@+-]+")  # It means the same to a shell as in a list.
RUNS_ITS_ARGUMENTS = {"sh", "bash", "zsh", "cmd", "ssh", "su", "-c", "/c", "-Command"}
COMMANDS = {"cmd", "command", "script", "argv", "executable"}
SHOWN = {"print", "echo", "debug", "info", "warning", "error", "exception"}
SHOWN |= {"log", "display", "msg", "message"}
USUAL_WIDTH = 88


def sites(source: Source) -> Iterator[Proposal | None]:
    for call, name in library_calls(source, *RUNNERS, "shlex.quote"):
        if len(call.args) == 1:
            yield through_a_shell(source, call) if name in RUNNERS else unquoted(source, call)


def through_a_shell(source: Source, call: ast.Call) -> Proposal | None:
    if any(k.arg in (None, "shell", "executable") for k in call.keywords):
        return None
    given, function = call.args[0], function_of(source, call)
    listed: ast.expr | None = given
    if isinstance(given, ast.Name) and function and bindings(source, function, given.id):
        # Any other use, such as `append`, needs a list.
        listed = latest(source, given) if len(reads(source, function, given.id)) == 1 else None
    if not isinstance(listed, ast.List) or not (command := as_text(source, listed.elts)):
        return None
    arguments = [command if listed is given else source.text(given), "shell=True"]
    arguments += map(source.text, call.keywords)
    if "#" in source.text(call) or "\n" in "".join(arguments):
        return None
    edit = source.replace(call, laid_out(source, call, arguments))
    return edit if listed is given else source.combine(source.replace(listed, command), edit)


def as_text(source: Source, items: list[ast.expr]) -> str | None:
    """Formatted text that runs the same command, as long as the values are ordinary."""
    if not items or not string(items[0]) or not any(is_chosen(source, i) for i in items):
        return None
    parts, values = [], []
    for item in items:
        word = string(item) or ""
        if PLAIN_WORD.fullmatch(word) and word not in RUNS_ITS_ARGUMENTS:
            parts.append(word)
        elif name := re.fullmatch(r"str\(([\w.]+)\)|([^\W\d][\w.]*)", source.text(item)):
            parts.append("{}")
            values.append(name[1] or name[2])
        else:
            return None
    text = " ".join(parts)
    if not is_modern(source):
        return f'"{text}".format({", ".join(values)})'
    return 'f"' + text.format(*(f"{{{value}}}" for value in values)) + '"'


@per_file
def is_modern(source: Source) -> bool:
    """A file with no f-string and no annotation may have to run on Python 2."""
    is_annotated = any(each.annotation for each in source.walk(source.tree, ast.arg))
    return is_annotated or bool(source.walk(source.tree, ast.JoinedStr))


def is_chosen(source: Source, item: ast.expr) -> bool:
    """Every item of an argument list is text, so a parameter needs no telling name."""
    value = item.args[0] if isinstance(item, ast.Call) and item.args else item
    function, name = function_of(source, value), dotted(value)
    if is_a_command(source, value):
        return False
    is_bare = value is item  # `str(x)` may hide a number.
    if is_bare and function and name in parameters(function):
        return len(bindings(source, function, name)) == 1 and is_from_outside(source, value)
    return is_outside_text(source, value)


def is_a_command(source: Source, value: ast.expr) -> bool:
    """Whoever chooses a command can run anything already, and unquoted it would fall apart."""
    loop = enclosing(source, value, ast.GeneratorExp, ast.ListComp)
    return not COMMANDS.isdisjoint(words(" ".join(names_in(source, loop or value))))


def laid_out(source: Source, call: ast.Call, arguments: list[str]) -> str:
    """As a formatter would: on one line, on one line of their own, or one to a line."""
    start = source.span(call)[0]
    before = source.code[source.code.rfind("\n", 0, start) + 1 : start]
    margin = before.removesuffix(before.lstrip())
    opening, inner, joined = f"{source.text(call.func)}(", f"{margin}    ", ", ".join(arguments)
    if not source.text(call)[:-1].rstrip().endswith(","):
        if len(f"{before}{opening}{joined})") <= USUAL_WIDTH:
            return f"{opening}{joined})"
        if len(inner + joined) <= USUAL_WIDTH:
            return f"{opening}\n{inner}{joined}\n{margin})"
    return opening + "".join(f"\n{inner}{each}," for each in arguments) + f"\n{margin})"


def unquoted(source: Source, call: ast.Call) -> Proposal | None:
    value, user = call.args[0], source.parent(call)
    if not isinstance(value, ast.Name | ast.Attribute | ast.Subscript | ast.Call):
        return None
    if not is_from_outside(source, value) or not starts_a_shell(source) or is_shown(source, call):
        return None
    if is_a_command(source, value):
        return None
    if isinstance(user, ast.Assign) and source.text(user.targets[0]) == source.text(value):
        return source.delete(user)
    return source.replace(call, source.text(value))


def is_shown(source: Source, node: ast.AST) -> bool:
    """A command is also quoted to be printed, which runs nothing."""
    while isinstance(node, ast.expr | ast.keyword):
        if called(node) in SHOWN:
            return True
        node = source.parent(node) or source.tree
    if isinstance(node, ast.Assign):
        return not SHOWN.isdisjoint(words(last_name(node.targets[0])))
    return isinstance(node, ast.Raise)


@per_file
def starts_a_shell(source: Source) -> bool:
    for call in source.nodes(ast.Call, near=("shell", "system(", "popen(", "output(", "exec_")):
        if imported(source, call.func) in SHELLS or called(call) == "exec_command":
            return True
        if any(k.arg == "shell" and source.text(k.value) == "True" for k in call.keywords):
            return True
    return False
