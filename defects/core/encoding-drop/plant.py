"""`encoding=` is left out, so that a text file is read or written in the machine's locale.

Planted: a text file is opened with a literal codec.

Refused: `.encode`, `.decode`, subprocesses, `codecs.open`, an ASCII payload, files that ship with
the code.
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
    is_read,
    latest,
    names_in,
    per_file,
    string,
    strings_in,
    uses,
)

TEXT_MODE = re.compile(r"[rwaxt+]{1,3}")
# The line holds only this argument, and would be left empty.
ALONE = re.compile(r"""\s*encoding\s*=\s*["'][^"']*["'],?[ \t]*[#\n]""")
# No locale reads ASCII differently.
NO_LOSS = {"ascii", "us-ascii", "locale"}
# The system's files are ASCII. One that ships with the code is fixed, and may be too.
ASCII_PATH = re.compile(r"devnull|/dev/|/proc/|/sys/|__file__|builtin|bundled|resources")
JSON_WRITERS = ("json.dump", "json.dumps")


def sites(source: Source) -> Iterator[Proposal | None]:
    for keyword in source.nodes(ast.keyword, near="encoding"):
        call, codec = source.parent(keyword), string(keyword.value)
        if keyword.arg != "encoding" or codec is None or codec.lower() in NO_LOSS:
            continue
        if isinstance(call, ast.Call) and opens_text(source, call):
            if has_ascii_path(source, call) or only_ascii(source, call):
                continue
            yield without(source, call, keyword)


def opens_text(source: Source, call: ast.Call) -> bool:
    """Whether it is one of the calls whose encoding falls back to the locale."""
    name, count = dotted(call.func), len(call.args)
    if any(keyword.arg is None for keyword in call.keywords):
        return False
    if name == "open":  # It may be `from codecs import open`.
        return not bindings(source, source.tree, name)
    if name in ("io.open", "os.fdopen") or called(call) == "TextIOWrapper":
        return True
    if not isinstance(call.func, ast.Attribute) or dotted(call.func.value) == "self":
        return False
    if called(call) == "open":  # A path's `open` takes the mode first, and a module's takes a name.
        return all(TEXT_MODE.fullmatch(string(each) or "") for each in call.args)
    return (called(call), count) in (("read_text", 0), ("write_text", 1))


def has_ascii_path(source: Source, call: ast.Call) -> bool:
    return any(map(ASCII_PATH.search, (*strings_in(source, call), *names_in(source, call))))


def only_ascii(source: Source, call: ast.Call) -> bool:
    """Whether all that passes through the file is ASCII by construction."""
    if called(call) == "write_text":
        return is_ascii(source, call.args[0])
    item = source.parent(call)
    if isinstance(item, ast.Compare):
        return all(is_ascii(source, side) for side in item.comparators)
    if not isinstance(item, ast.withitem):
        return isinstance(item, ast.Expr) or carries_ascii(source, call)
    block, name = source.parent(item), dotted(item.optional_vars)
    handles = uses(source, name, block or source.tree)
    return all(carries_ascii(source, use) for use in handles if is_read(use))


def carries_ascii(source: Source, file: ast.expr) -> bool:
    user = source.parent(file)
    if isinstance(user, ast.Attribute):
        user = source.parent(user)
        if called(user) in ("close", "flush", "fileno", "truncate", "seek"):
            return True
        if isinstance(user, ast.Call) and called(user) == "write":
            return all(is_ascii(source, each) for each in user.args)
    if isinstance(user, ast.Call) and dotted(user.func) in ("json.load", "json.loads"):
        return writes_escaped_json(source)  # Then it most likely reads its own.
    return isinstance(user, ast.Call) and is_ascii(source, user)


@per_file
def writes_escaped_json(source: Source) -> bool:
    calls = source.nodes(ast.Call, near="dump")
    dumps = [call for call in calls if dotted(call.func) in JSON_WRITERS]
    keywords = {keyword.arg for call in dumps for keyword in call.keywords}
    return bool(dumps) and "ensure_ascii" not in keywords


def is_ascii(source: Source, text: ast.expr) -> bool:
    pieces: list[ast.expr | None] = [text]
    for piece in pieces:
        if isinstance(piece, ast.BinOp):
            pieces += (piece.left, piece.right)
        elif isinstance(piece, ast.Name):
            value = latest(source, piece)
            pieces.append(None if value in pieces else value)
        elif isinstance(piece, ast.Call) and called(piece) == "str":
            pieces += piece.args
        elif isinstance(piece, ast.Call) and dotted(piece.func) in JSON_WRITERS:
            if any(keyword.arg in ("ensure_ascii", None) for keyword in piece.keywords):
                return False
        elif called(piece) in ("getpid", "len", "int", "time", "hexdigest", "isoformat"):
            continue
        elif not isinstance(piece, ast.Constant) or not str(piece.value).isascii():
            return False
    return True


def without(source: Source, call: ast.Call, keyword: ast.keyword) -> Proposal | None:
    """Take one comma along, the one on the argument's own line."""
    start, end = source.span(keyword)
    if keyword.lineno != keyword.end_lineno:
        return None
    before = source.code[source.span(call)[0] : start].rstrip(" ")
    if before.endswith(","):
        start = source.span(call)[0] + len(before) - 1
    elif ALONE.match(source.code, source.code.rfind("\n", 0, start) + 1):
        return None
    elif comma := re.compile(" *, *").match(source.code, end):
        end = comma.end()
    elif call.args or len(call.keywords) > 1:
        return None
    return source.splice(call, start, end, "")
