"""A network call loses its timeout, in a library that then waits for ever.

Planted: the library then waits for ever, as requests, urllib, `http.client`, `socket` and `smtplib`
do.

Refused: the library has a limit of its own, as httpx has. The file sets a default timeout or mounts
an adapter.
"""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    Proposal,
    Source,
    assigned,
    dotted,
    enclosing,
    function_of,
    imported,
    is_none,
    is_read,
    per_file,
    uses,
    without_argument,
)

VERBS = ("get", "post", "put", "patch", "delete", "head", "options", "request")
# httpx, aiohttp and most database drivers have a limit of their own, so they are not here.
WAIT_FOR_EVER = {
    *(f"requests.{verb}" for verb in VERBS),
    *("urllib.request.urlopen", "socket.create_connection", "smtplib.SMTP", "smtplib.SMTP_SSL"),
    *("http.client.HTTPConnection", "http.client.HTTPSConnection", "ftplib.FTP", "ftplib.FTP_TLS"),
    *("imaplib.IMAP4", "imaplib.IMAP4_SSL", "poplib.POP3", "poplib.POP3_SSL"),
}
SESSIONS = ("requests.Session", "requests.session", "requests.sessions.Session")
LIBRARIES = {name.partition(".")[0] for name in WAIT_FOR_EVER}
OTHER_LIMIT = re.compile(r"set(default)?timeout\(|\.mount\(|signal\.alarm\(")


def sites(source: Source) -> Iterator[Proposal | None]:
    if "timeout" not in source.code or not any(name in source.code for name in LIBRARIES):
        return
    for keyword in source.nodes(ast.keyword, near="timeout"):
        call = source.parent(keyword)
        if keyword.arg != "timeout" or is_none(keyword.value) or not isinstance(call, ast.Call):
            continue
        may_have_another = any(each.arg is None for each in call.keywords)
        if waits_for_ever(source, call) and not may_have_another and not has_other_limit(source):
            yield without_argument(source, keyword)


def waits_for_ever(source: Source, call: ast.Call) -> bool:
    if imported(source, call.func) in WAIT_FOR_EVER:
        return True
    if not isinstance(call.func, ast.Attribute) or call.func.attr not in VERBS:
        return False
    name = dotted(call.func.value)
    home = enclosing(source, call, ast.ClassDef) if "." in name else function_of(source, call)
    return is_session(source, name, home or source.tree)


@per_file
def is_session(source: Source, name: str, home: ast.AST) -> bool:
    """Whether all that a name is ever given is a plain session of requests."""
    values = []
    for target in uses(source, name, home):
        if not is_read(target):
            item = source.parent(target)
            values.append(
                item.context_expr if isinstance(item, ast.withitem) else assigned(source, target)
            )
    if not values:
        return home is not source.tree and is_session(source, name, source.tree)
    return all(isinstance(v, ast.Call) and imported(source, v.func) in SESSIONS for v in values)


@per_file
def has_other_limit(source: Source) -> bool:
    """A default for all sockets, or an adapter on a session, may still end the wait."""
    calls = source.nodes(ast.Call, near=OTHER_LIMIT)
    return any(OTHER_LIMIT.search(f"{dotted(call.func)}(") for call in calls)
