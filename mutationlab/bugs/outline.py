"""With no parser: which lines of a file run, which only import, and where a function stands."""

import re
from collections.abc import Sequence
from functools import lru_cache

from mutationlab.languages import language_name, language_of
from mutationlab.system import sourcetext

# These begin at a line break, and not at `^`, which is many times slower to search for.
# An item with a test's attribute, down to the brace that closes it.
_RUST_TEST = re.compile(
    r"\n([ \t]*+)#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*(?:rs)?test\b).*"
    r"(?:\n\s*#.*)*+\n(?:.*[;}](?=\n)|(?:.*\n)*?\1\}.*)"
)
_IMPORT = re.compile(
    r"\n[ \t]*+(?=[#cefilpruv])(?:"
    r"(?:from \S+ import|import(?: type)?(?: \w+,)?) *(?:\([^)]*\) *(?!.)|\{[^}]*\}.*)"
    r"|(?:pub )?use [^;\n{]*(?:\{[^;]*)?;|export (?:type )?(?:\*.*|\{[^}]*\}) from .*"
    r"|(?:import |from \S+ import|using [\w.]+;|#\s*include|require\w* ['\"]).*"
    r"|(?:const|var|let) [^=\n]+= require\([^)]*\);?(?!.))"
)
_CONTROL = r"(?:if|else|elif|for|foreach|while|switch|match|catch|with|return|await|new|try)\b"
KEYWORD = r"(?:def|func|fn|fun|function)"
_FUNCTION = re.compile(
    rf".*\b{KEYWORD}\b|[\s}}]*+(?!{_CONTROL})"
    r"(?:[\w<>\[\],?*&:~ ]+\((?:.*\)[^;]*)?|[^(]*=.*=> *[{(]?)$"
)


@lru_cache(maxsize=16)
def running_lines(path: str, data: bytes) -> list[str]:
    """Every line, emptied of comments, docstrings and the tests that stand in the file itself."""
    language, text = language_of(path), sourcetext.with_lf(sourcetext.decode(data))
    if language is None:
        return []
    if language.name in ("Python", "Elixir"):
        text = _less_docstrings(_less_docstrings(text, '"""'), "'''")
    elif language.name == "Rust":
        text = _RUST_TEST.sub(_emptied, f"\n{text}")[1:]
    return language.less_comments(text)


def without_imports(lines: Sequence[str]) -> list[str]:
    """Where an import is at fault, the faulty line is the use."""
    return _IMPORT.sub(_emptied, "\n".join(["", *lines])).split("\n")[1:] or [""]


def inline_tests(path: str, data: bytes) -> set[int]:
    """The numbers of the lines of those tests."""
    text = sourcetext.decode(data) if language_name(path) == "Rust" else ""
    numbers = set[int]()
    for match in _RUST_TEST.finditer("\n" + sourcetext.with_lf(text)):
        first = match.string.count("\n", 0, match.start()) + 1
        numbers.update(range(first, first + match[0].count("\n")))
    return numbers


def function_around(lines: Sequence[str], number: int) -> range:
    """The numbers of the outermost function's lines, or else of the top statement's."""
    number = min(number, len(lines))
    head, top, depth = 0, number, len(lines[number - 1]) + 1
    for above in range(number, 0, -1):
        line = lines[above - 1]
        if _opens(line) and indent_of(line) < depth:
            top, depth = above, indent_of(line)
            if _FUNCTION.match(line) and not re.search(r"\b(class|impl|object) ", line):
                head = above
    start = head or top
    depth = indent_of(lines[start - 1])
    below = range(max(start, number) + 1, len(lines) + 1)
    after = (n for n in below if _opens(lines[n - 1]) and indent_of(lines[n - 1]) <= depth)
    return range(start, next(after, len(lines) + 1))


def _opens(line: str) -> bool:
    return bool(line.strip()) and not re.match(r"\s*([(){}\]]|(end|where)\b)", line)


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def _emptied(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def _less_docstrings(text: str, quotes: str) -> str:
    pieces = text.split(quotes)
    for at in range(1, len(pieces) - 1, 2):
        before = pieces[at - 1].removesuffix("r")
        opens_line = before.rstrip(" \t")[-1:] in ("", "\n")
        is_value = before.rstrip().endswith(("(", "[", ",", "=", "\\", "+", "%"))
        if (opens_line and not is_value) or before.endswith("doc "):
            pieces[at - 1], pieces[at] = before.removesuffix("@doc "), "\n" * pieces[at].count("\n")
        else:
            pieces[at] = quotes + pieces[at] + quotes
    return "".join(pieces)
