"""Text from outside goes into markup, or into a path, without its escaping.

Planted: the value comes from outside, and the function puts it into markup or a path.

Refused: the value is a number, a constant or an optional parameter, or is escaped again. The
function does not show where it goes.
"""

import ast
import re
from collections.abc import Iterator

from mutationlab.syntax import (
    Proposal,
    Source,
    called,
    dotted,
    enclosing,
    function_of,
    imported,
    is_from_outside,
    is_outside_text,
    library_calls,
    names_in,
    parameters,
    reads,
    strings_in,
    words,
)

ESCAPES = {"html.escape", "markupsafe.escape", "flask.escape", "xml.sax.saxutils.escape"}
ESCAPES |= {"django.utils.html.escape", "django.utils.html.conditional_escape"}
ESCAPES |= {"bleach.clean", "nh3.clean"}
FILE_NAMES = {"werkzeug.utils.secure_filename", "django.utils.text.get_valid_filename"}
SAFE_JOINS = {f"{m}.safe_join" for m in ("werkzeug.utils", "werkzeug.security", "django.utils._os")}
BASE_NAME, FORMAT_HTML = "os.path.basename", "django.utils.html.format_html"
NAMES = (*ESCAPES, *FILE_NAMES, *SAFE_JOINS, BASE_NAME, FORMAT_HTML)
UPLOAD = re.compile(r"(file|upload|attachment|part|image|\bf)\w*\.filename$|^filename$")
TAG = re.compile(r"</?[A-Za-z][\w-]*[\s>/]")
TRUSTS = ("mark_safe", "Markup", "SafeString", "HttpResponse", "HTMLResponse")
ESCAPES_AGAIN = re.compile(
    r"format_html|escape|clean|sanitize|render|_filename|safe_?join|basename"
)
SAFE = {"html", "safe", "token", "slug", "url"}  # Markup already, or made of harmless characters.
STEPS = 4  # How many variables a value is followed through.


def sites(source: Source) -> Iterator[Proposal | None]:
    for call, name in library_calls(source, *NAMES):
        if not call.args or any(isinstance(a, ast.Starred) for a in call.args):
            continue
        if (test := enclosing(source, call, ast.If)) and "__name__" in names_in(source, test.test):
            continue  # A demo.
        value = call.args[0]
        is_upload = name == BASE_NAME and bool(UPLOAD.search(dotted(value)))
        if name in ESCAPES or name in FILE_NAMES or is_upload:
            sink = "markup" if name in ESCAPES else "path"
            is_raw = is_from_outside(source, value) and not ESCAPES_AGAIN.search(called(value))
            if is_raw and fates(source, call, STEPS) == {sink}:
                yield bare(source, call, value)
        elif name in SAFE_JOINS and imported(source, "os") == "os":
            if is_from_outside(source, call.args[-1]):
                yield source.replace(call.func, "os.path.join")
        elif name == FORMAT_HTML and not call.keywords:
            yield trusted(source, call)


def bare(source: Source, call: ast.Call, value: ast.expr) -> Proposal | None:
    user = source.parent(call)
    if isinstance(user, ast.Assign) and source.text(user.targets[0]) == source.text(value):
        return source.delete(user)
    if isinstance(user, ast.GeneratorExp | ast.ListComp) and not user.generators[0].ifs:
        loop, joiner = user.generators[0], source.parent(user)
        if dotted(loop.target) == dotted(value):  # `x for x in xs` would point at the edit.
            if not isinstance(joiner, ast.Call) or called(joiner) != "join" or user.generators[1:]:
                return None
            return source.replace(joiner, f"{source.text(joiner.func)}({source.text(loop.iter)})")
    is_tight = isinstance(value, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
    if "\n" in source.text(call) or not (is_tight or isinstance(user, ast.Assign | ast.Return)):
        return None
    return source.replace(call, source.text(value))


def fates(source: Source, value: ast.AST, steps: int) -> set[str]:
    """Where a value ends up in its function: in "markup", in a "path", or "escaped" once more."""
    found, user = set[str](), source.parent(value)
    while isinstance(user, ast.expr | ast.keyword | ast.comprehension):
        if isinstance(user, ast.Compare) or getattr(user, "test", None) is value:
            return found
        found.add(fate_in(source, user))
        value, user = user, source.parent(user)
    function = function_of(source, value)
    if isinstance(user, ast.Assign | ast.AugAssign) and function and steps:
        target = user.targets[0] if isinstance(user, ast.Assign) else user.target
        later = [r for r in reads(source, function, dotted(target)) if r.lineno > user.lineno]
        for read in later[:STEPS]:
            found |= fates(source, read, steps - 1)
    return found - {""}


def fate_in(source: Source, user: ast.AST) -> str:
    match user:
        case ast.BinOp(ast.Call() as text) | ast.Call(ast.Attribute(ast.Call() as text)) if (
            called(text) == "Markup"  # It escapes whatever is formatted into it or added to it.
        ):
            return "escaped"
        case ast.Call() if ESCAPES_AGAIN.search(called(user)):
            return "escaped"
        case ast.Call() if called(user) in TRUSTS:
            return "markup"
        case ast.Call() if re.search(r"path\.join$|(^|\.)(open|joinpath)$", dotted(user.func)):
            return "path"
        case ast.BinOp(op=ast.Div()):
            return "path"
        case ast.JoinedStr() | ast.BinOp() | ast.Call(ast.Attribute(ast.Constant(), "format")):
            return "markup" if any(map(TAG.search, strings_in(source, user))) else ""
    return ""


def is_setting(source: Source, value: ast.expr) -> bool:
    """A widget's `name` and an optional parameter are chosen by a programmer, not by a visitor."""
    function = function_of(source, value)
    if function is None or dotted(value) not in parameters(function):
        return False
    _, default = parameters(function)[dotted(value)]
    return default is not None or (function.name, dotted(value)) == ("render", "name")


def trusted(source: Source, call: ast.Call) -> Proposal | None:
    """`format_html` escapes its values, and `mark_safe` vouches for whatever it is given."""
    template, *values = call.args
    if not imported(source, "mark_safe"):
        return None
    risky = (value for value in values if SAFE.isdisjoint(words(source.text(value))))
    chosen = (v for v in risky if is_outside_text(source, v) and not is_setting(source, v))
    if (text := next(chosen, None)) is None:
        return None
    if "\n" in source.text(call) or not isinstance(template, ast.Constant | ast.Name):
        return source.replace(text, f"mark_safe({source.text(text)})")
    filled = f"{source.text(template)}.format({', '.join(map(source.text, values))})"
    return source.replace(call, f"mark_safe({filled})")
