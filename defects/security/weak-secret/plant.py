"""A constant-time comparison becomes `==`, or `secrets` becomes `random`."""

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
    library_calls,
    mentions,
    names_in,
    negated,
    statement_of,
    words,
)

COMPARISONS = {"hmac.compare_digest", "secrets.compare_digest"}
COMPARISONS |= {"django.utils.crypto.constant_time_compare"}
# `token_urlsafe` has no equal in `random`, and the two other tokens have none without a size.
GUESSABLE = {
    "secrets.choice": "random.choice({})",
    "secrets.randbelow": "random.randrange({})",
    "secrets.randbits": "random.getrandbits({})",
    "secrets.token_bytes": "random.randbytes({})",
    "secrets.token_hex": "random.randbytes({}).hex()",
}
SECRET = re.compile(
    r"(token|key|apikey|signature|sig|secret|password|passcode|hmac|mac|otp|csrf)s?"
)
COMPARED = {"hash", "digest", "verify"}
DRAWN = {"salt", "code", "pin", "session", "secure", "securely"}
TIGHT = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Constant)


def sites(source: Source) -> Iterator[Proposal | None]:
    for call, name in library_calls(source, *COMPARISONS, *GUESSABLE):
        if (
            call.keywords
            or len(call.args) != (2 if name in COMPARISONS else 1)
            or "#" in source.text(call)
        ):
            continue
        if name in COMPARISONS and is_secret(source, call, COMPARED):
            yield timed(source, call)
        elif name in GUESSABLE and name == dotted(call.func) and is_secret(source, call, DRAWN):
            yield guessable(source, call, GUESSABLE[name].format(source.text(call.args[0])))


def is_secret(source: Source, call: ast.Call, more: set[str]) -> bool:
    """Whether the statement's names, or the function's name or docstring, say so."""
    statement, function = statement_of(source, call), function_of(source, call)
    names = names_in(source, getattr(statement, "test", statement)) - names_in(source, call.func)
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
    if all("session" in words(dotted(side)) for side in call.args):  # No client can vary either.
        return None
    if not all(isinstance(side, TIGHT) and "\n" not in source.text(side) for side in call.args):
        return None
    return source.replace(whole, f" {sign} ".join(map(source.text, call.args)))


def guessable(source: Source, call: ast.Call, text: str) -> Proposal | None:
    if imported(source, "random") == "random" and len(plain_imports(source, "random")) == 1:
        return source.replace(call, text)
    # Else `random` must take the place of an import that only this call needs.
    imports = plain_imports(source, "secrets")
    if mentions(source, source.tree, "random") or len(mentions(source, source.tree, "secrets")) > 2:
        return None
    if len(imports) != 1 or follows_a_later_name(source, imports[0]):
        return None
    return source.combine(source.replace(imports[0], "import random"), source.replace(call, text))


def plain_imports(source: Source, module: str) -> list[ast.Import]:
    """Those at the top level, which every function can use."""
    found = (each for each in source.tree.body if isinstance(each, ast.Import))
    return [each for each in found if source.text(each) == f"import {module}"]


def follows_a_later_name(source: Source, statement: ast.Import) -> bool:
    """`import random` below `import re` would be out of order, and a linter would say so."""
    above = (each for each in source.nodes(ast.Import) if each.lineno == statement.lineno - 1)
    return any(each.names[0].name > "random" for each in above)
