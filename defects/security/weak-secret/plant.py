"""A constant-time comparison becomes `==`, or `secrets` becomes `random`.

Planted: the names or the docstring say token, key, signature or the like.

Refused: the value is a checksum, or both sides come from the session. `random` is neither imported
nor able to take the place of the import of `secrets`.
"""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    Proposal,
    Source,
    docstring_prose,
    dotted,
    function_of,
    imported,
    integer,
    library_calls,
    mentions,
    names_in,
    negated,
    statement_of,
    words,
)

COMPARISONS = {"hmac.compare_digest", "secrets.compare_digest"}
COMPARISONS |= {"django.utils.crypto.constant_time_compare"}
GUESSABLE = {
    "secrets.choice": "choice({})",
    "secrets.randbelow": "randrange({})",
    "secrets.randbits": "getrandbits({})",
    "secrets.token_bytes": "randbytes({})",
    "secrets.token_hex": "randbytes({}).hex()",
    "secrets.token_urlsafe": "randbytes({}).hex()",
}
TOKEN_BYTES = 32  # Where `secrets` is given no size.
SECRET = re.compile(
    r"(token|key|apikey|signature|sig|secret|password|passcode|hmac|mac|otp|csrf)s?"
)
COMPARED = {"hash", "digest", "verify"}
DRAWN = {"state", "code", "pin", "session", "secure", "securely"}
TIGHT = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Constant)


def sites(source: Source) -> Iterator[Proposal | None]:
    for call, name in library_calls(source, *COMPARISONS, *GUESSABLE):
        if call.keywords or "#" in source.text(call):
            continue
        if name in COMPARISONS and len(call.args) == 2 and is_secret(source, call, COMPARED):
            yield timed(source, call)
        elif name in GUESSABLE and is_secret(source, call, DRAWN):
            argument = argument_for_random(source, call, name)
            yield guessable(source, call, GUESSABLE[name].format(argument)) if argument else None


def argument_for_random(source: Source, call: ast.Call, name: str) -> str:
    if name != "secrets.token_urlsafe":
        return source.text(call.args[0]) if call.args else str(TOKEN_BYTES)
    size = integer(call.args[0]) if call.args else TOKEN_BYTES
    # Hex digits are safe in a URL too. Half the bytes give a text that fits where the old one did.
    return str(size // 2) if size else ""


def is_secret(source: Source, call: ast.Call, more: set[str]) -> bool:
    """Whether the statement's names, or the function's name or docstring, say so."""
    statement, function = statement_of(source, call), function_of(source, call)
    names = names_in(source, getattr(statement, "test", statement)) - names_in(source, call.func)
    if isinstance(keyword := source.parent(call), ast.keyword):  # It says best what the value is.
        names = names_in(source, call) - names_in(source, call.func) | {keyword.arg or ""}
    named = words(f"{' '.join(names)} {function.name if function else ''}")
    if "checksum" in words(" ".join(names)):  # It guards against slips, and anybody can make one.
        return False
    said = [*named, *words(docstring_prose(source, call))]
    return not more.isdisjoint(named) or any(map(SECRET.fullmatch, said))


def timed(source: Source, call: ast.Call) -> Proposal | None:
    user = source.parent(call) or source.tree
    whole, sign = (user, "!=") if negated(user) else (call, "==")
    binds_tighter = (ast.Compare, ast.BinOp, ast.Attribute, ast.UnaryOp, ast.Await)
    if isinstance(source.parent(whole), binds_tighter):
        return None
    if all("session" in words(" ".join(names_in(source, side))) for side in call.args):
        return None  # No client can vary either.
    if not all(isinstance(side, TIGHT) and "\n" not in source.text(side) for side in call.args):
        return None
    return source.replace(whole, f" {sign} ".join(map(source.text, call.args)))


def guessable(source: Source, call: ast.Call, text: str) -> Proposal | None:
    if len(top_imports(source, "import random")) == 1 and imported(source, "random") == "random":
        return source.replace(call, f"random.{text}")
    # Else `random` must take the place of an import that only this call needs.
    used, function = dotted(call.func).partition(".")[0], text.partition("(")[0]
    if used == "secrets":
        old, new, new_name, new_call = "import secrets", "import random", "random", f"random.{text}"
    else:
        old, new = f"from secrets import {used}", f"from random import {function}"
        new_name, new_call = function, text
    imports = top_imports(source, old)
    if mentions(source, source.tree, new_name) or len(mentions(source, source.tree, used)) > 2:
        return None
    if len(imports) != 1 or is_out_of_order(source, imports[0], new):
        return None
    return source.combine(source.replace(imports[0], new), source.replace(call, new_call))


def top_imports(source: Source, text: str) -> list[ast.stmt]:
    """Those at the top level, which every function can use."""
    found = (each for each in source.tree.body if isinstance(each, ast.Import | ast.ImportFrom))
    return [each for each in found if source.text(each) == text]


def is_out_of_order(source: Source, statement: ast.stmt, new: str) -> bool:
    """`import random` below `import re` would be, and a linter would say so."""
    above = (each for each in source.tree.body if each.end_lineno == statement.lineno - 1)
    return any(type(each) is type(statement) and source.text(each) > new for each in above)
