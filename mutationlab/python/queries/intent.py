"""What a file says that its code is meant to do: names, docstrings, comments and messages."""

import ast
import keyword
import re

from mutationlab.python.queries.tree import Function, function_of, per_file, string
from mutationlab.python.source import COMMENT_OR_STRING, Source
from mutationlab.system.sourcetext import parse_quietly

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_TWO_WORDS = re.compile(r"\b([A-Za-z]++) (?=([A-Za-z]++)(?!\w))")
_QUOTE_OR_COMMENT = re.compile("[\"'#]")
# These do not parse alone: the head of a block, an opened bracket, an argument, an example.
_PART_OF_CODE = re.compile(
    r"(?:(?:async )?(?:def|for|with)|class|if|elif|else|while|try|except|finally|match|case)\b.*:$"
    r"|.*[(\[{]$|[)\]}]|@\w|>>> "
)


def words(text: str) -> list[str]:
    """The lower-case words of a name or a sentence."""
    return [word.lower() for word in _WORD.findall(text)]


def message(source: Source, statements: list[ast.stmt]) -> str:
    """The literal text in some statements, with that of f-strings."""
    constants = (each for statement in statements for each in source.walk(statement, ast.Constant))
    return " ".join(text for each in constants if (text := (string(each) or "").strip()))


def docstring_prose(source: Source, node: ast.AST) -> str:
    """The docstring of the function around a node, on one line, less its lines of code."""
    function = function_of(source, node)
    return _docstring_prose(source, function) if function else ""


@per_file
def _docstring_prose(source: Source, function: Function) -> str:
    lines: list[str] = []
    for statement in function.body:
        text = string(statement.value) if isinstance(statement, ast.Expr) else None
        if text is None:
            break
        lines += text.split("\n")
    return _prose(lines)


def prose_above(source: Source, statement: ast.stmt) -> str:
    """The comment lines just above a statement, on one line, less commented-out code."""
    first = last = statement.lineno - 1
    while first and source.lines[first - 1].lstrip().startswith("#"):
        if any(not hasattr(each, "body") for each in source.on_line(first)):
            break  # The last line of a string may start with `#` too.
        first -= 1
    return _prose([line.strip("# \t") for line in source.lines[first:last]])


def prose_in(source: Source, first: ast.AST, last: ast.AST | None = None) -> str:
    """The comments from one statement to the end of another's line, less commented-out code."""
    code, start = source.code, source.span(first)[0]
    end = code.find("\n", source.span(last or first)[1])
    text = code[start:end] if end >= 0 else code[start:]
    if "#" not in text:
        return ""
    literals = (found[0] for found in COMMENT_OR_STRING.finditer(text))
    return _prose([each.strip("# \t") for each in literals if each.startswith("#")])


def _prose(lines: list[str]) -> str:
    kept = (line for line in map(str.strip, lines) if line and not _is_code(line))
    return " ".join(" ".join(kept).split())


def _is_code(line: str) -> bool:
    """A copy of code states no intent, whatever words it holds."""
    if _PART_OF_CODE.match(line):
        return True
    for one, other in _TWO_WORDS.findall(_QUOTE_OR_COMMENT.split(line, maxsplit=1)[0]):
        if not keyword.iskeyword(one) and not keyword.iskeyword(other):
            return False  # Most sentences end here, which saves parsing them.
    try:
        parsed = parse_quietly(line).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    match parsed:
        case [ast.Expr(ast.Name())] | [ast.AnnAssign(value=None)]:
            return False  # As in "unreachable" and "Returns: total".
    return True
