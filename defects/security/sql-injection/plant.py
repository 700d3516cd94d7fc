"""A bound parameter becomes text that is formatted into the SQL.

Planted: the value is text from a parameter or from the request.

Refused: the value is a number, a constant or the name of a table or column, or was validated.
Quotes would break the query, as after `IN`. The SQL is not one literal.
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
    function_of,
    is_outside_text,
    latest,
    reads,
    string,
    words,
)

RUNNERS = ("execute", "raw")
SQL = re.compile(r"(?is)\s*(select|with|insert|update|delete)\b.*\b(from|into|set)\b")
# Quoted text is matched too, since what looks like a placeholder in there is none.
PLACEHOLDER = re.compile(r"'[^']*'|(%s|\?|%\(\w+\)s|(?<![:\w]):[A-Za-z_]\w*)")
TAKES_NO_TEXT = re.compile(r"(?i)\b(in|any|all|limit|offset|interval)\s*\(?\s*$")
# A programmer chooses the names of these, and no visitor does.
SCHEMA = {
    "table",
    "tablename",
    "column",
    "field",
    "pk",
    "index",
    "constraint",
    "schema",
    "sequence",
}
PIECE = re.compile(r"""#.*|(\w*)("{3}|'{3}|"|')((?:\\.|[^\\])*?)\2""")


def sites(source: Source) -> Iterator[Proposal | None]:
    for call in source.nodes(ast.Call, near=(".execute(", ".raw(")):
        if called(call) not in RUNNERS or len(call.args) != 2 or call.keywords:
            continue
        if literal := literal_of(source, call.args[0]):
            yield from plants(source, literal, call.args[1])


def literal_of(source: Source, query: ast.expr | None) -> ast.Constant | None:
    """The SQL in the call, in SQLAlchemy's `text()`, or in a local that only this call reads."""
    if isinstance(query, ast.Name) and (function := function_of(source, query)):
        is_only_use = len(reads(source, function, query.id)) == 1
        is_local = bool(bindings(source, function, query.id))
        query = latest(source, query) if is_local and is_only_use else None
    if isinstance(query, ast.Call) and called(query) == "text" and len(query.args) == 1:
        query = query.args[0]
    return query if isinstance(query, ast.Constant) and SQL.match(string(query) or "") else None


def plants(source: Source, literal: ast.Constant, bound: ast.expr) -> Iterator[Proposal]:
    sql = string(literal) or ""
    marks = [found for found in PLACEHOLDER.finditer(sql) if found[1]]
    values = values_of(bound, [mark[1] for mark in marks])
    if "%%" in sql and len(values) == 1:  # With no parameters, a driver would leave it doubled.
        return
    for at, (mark, value) in enumerate(zip(marks, values, strict=False)):
        if TAKES_NO_TEXT.search(sql[: mark.start()]) or not can_be_inlined(source, value, literal):
            continue
        earlier = sql[: mark.start()].count(mark[1])
        inlined = inline(source, literal, mark[1], earlier, source.text(value))
        if inlined and (unbound := unbind(source, bound, value, at)):
            yield source.combine(inlined, unbound)
            return


def values_of(bound: ast.expr, marks: list[str]) -> list[ast.expr]:
    """The value of each placeholder, or none at all if they do not pair up one to one."""
    if isinstance(bound, ast.List | ast.Tuple):
        is_plain = not any(isinstance(item, ast.Starred) for item in bound.elts)
        fits = len(bound.elts) == len(marks) and set(marks) in ({"%s"}, {"?"})
        return bound.elts if is_plain and fits else []
    if isinstance(bound, ast.Dict):
        names = [mark.removesuffix(")s").lstrip(":%(") for mark in marks]
        given = {string(key) or "": v for key, v in zip(bound.keys, bound.values, strict=True)}
        return [given[name] for name in names] if sorted(names) == sorted(given) else []
    return []


def can_be_inlined(source: Source, value: ast.expr, literal: ast.Constant) -> bool:
    """It must already have its value where the SQL is written."""
    name, function = dotted(value).partition(".")[0], function_of(source, value)
    if not name or function is None or not is_outside_text(source, value):
        return False
    if not SCHEMA.isdisjoint(words(dotted(value))):
        return False
    start, end = source.span(literal)[0], source.span(value)[0]
    return not any(start < source.span(each)[0] < end for each in bindings(source, function, name))


def inline(
    source: Source, literal: ast.Constant, mark: str, earlier: int, value: str
) -> Proposal | None:
    """Make an f-string of the piece of the literal that holds the placeholder."""
    pieces = [each for each in PIECE.finditer(source.code, *source.span(literal)) if each[2]]
    if any(piece[1] or re.search("[{}]", piece[3]) for piece in pieces):
        return None
    for piece in pieces:
        _, quote, text = piece.groups()
        parts = text.split(mark)
        if earlier >= len(parts) - 1:
            earlier -= len(parts) - 1
            continue
        if (quote == "'" and '"' in text) or (quote == "'''" and not parts[-1]):
            return None
        quote = '"' if quote == "'" else quote
        head, tail = mark.join(parts[: earlier + 1]), mark.join(parts[earlier + 1 :])
        # The first piece gets its `f` too, since that is the line on which tools report the query.
        start = pieces[0].start()
        above = f"f{source.code[start : piece.start()]}" if piece is not pieces[0] else ""
        inlined = f"{above}f{quote}{head}'{{{value}}}'{tail}{quote}"
        return source.splice(literal, start, piece.end(), inlined)
    return None


def unbind(source: Source, bound: ast.expr, value: ast.expr, at: int) -> Proposal | None:
    """Take the value out of the parameters, and the parameters out of the call if it was alone."""
    if isinstance(bound, ast.Dict):
        pairs = zip(bound.keys, bound.values, strict=True)
        rest = [f"{source.text(k or v)}: {source.text(v)}" for k, v in pairs if v is not value]
        text = f"{{{', '.join(rest)}}}"
    else:
        items = bound.elts if isinstance(bound, ast.List | ast.Tuple) else []
        rest = [source.text(item) for item in items[:at] + items[at + 1 :]]
        text = f"({', '.join(rest)}{'' if rest[1:] else ','})"
    if not rest:
        return source.delete(bound)
    if isinstance(bound, ast.List):
        return source.delete(value)
    return source.replace(bound, text) if bound.lineno == bound.end_lineno else None
