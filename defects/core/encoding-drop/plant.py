"""`encoding=` is left out, so that a text file is read or written in the machine's locale."""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import Proposal, Source, called, dotted, in_file, is_read, latest, string

TEXT_MODE = re.compile(r"[rwaxt+]{1,3}")
# No locale reads ASCII differently.
NO_LOSS = {"ascii", "us-ascii", "locale"}
# The system's files are ASCII. One that ships with the code is fixed, and may be too.
ASCII_PATH = re.compile(r"devnull|/dev/|/proc/|/sys/|__file__|builtin|bundled|resources")


def sites(source: Source) -> Iterator[Proposal | None]:
    for keyword in source.nodes(ast.keyword, near=("encoding=", "encoding =")):
        call, codec = source.parent(keyword), string(keyword.value)
        if keyword.arg != "encoding" or codec is None or codec.lower() in NO_LOSS:
            continue
        if isinstance(call, ast.Call) and opens_text(source, call):
            if ASCII_PATH.search(source.text(call)) or only_ascii(source, call):
                continue
            yield without(source, call, keyword)


def opens_text(source: Source, call: ast.Call) -> bool:
    """Whether it is one of the calls whose encoding falls back to the locale."""
    name, count = dotted(call.func), len(call.args)
    if any(keyword.arg is None for keyword in call.keywords):
        return False
    if name == "open":  # It may be `from codecs import open`.
        return all(map(is_read, in_file(source, name)))
    if name in ("io.open", "os.fdopen") or called(call) == "TextIOWrapper":
        return True
    if not isinstance(call.func, ast.Attribute) or dotted(call.func.value) == "self":
        return False
    if called(call) == "open":  # A path's `open` takes the mode first, and a module's takes a name.
        return all(TEXT_MODE.fullmatch(string(each) or "") for each in call.args)
    return (called(call), count) in (("read_text", 0), ("write_text", 1))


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
    uses = [each for each in source.walk(block or item, ast.Name) if each.id == name]
    return all(carries_ascii(source, use) for use in uses if is_read(use))


def carries_ascii(source: Source, file: ast.expr) -> bool:
    user = source.parent(file)
    if isinstance(user, ast.Attribute):
        user = source.parent(user)
        if called(user) in ("close", "flush", "fileno", "truncate", "seek"):
            return True
        if isinstance(user, ast.Call) and called(user) == "write":
            return all(is_ascii(source, each) for each in user.args)
    if isinstance(user, ast.Call) and dotted(user.func) in ("json.load", "json.loads"):
        # A file that writes escaped JSON most likely reads its own.
        return "json.dump" in source.code and "ensure_ascii" not in source.code
    return isinstance(user, ast.Call) and is_ascii(source, user)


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
        elif isinstance(piece, ast.Call) and dotted(piece.func) in ("json.dump", "json.dumps"):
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
    before = source.code[source.span(call)[0] : start].rstrip(" ")
    if before.endswith(","):
        start = source.span(call)[0] + len(before) - 1
    elif comma := re.compile(" *, *").match(source.code, end):
        end = comma.end()
    elif call.args or len(call.keywords) > 1:
        return None
    return source.splice(call, start, end, "")
