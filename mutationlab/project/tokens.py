"""Read code of any language roughly, with no parser: its tokens, and its text less the layout."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

from mutationlab.languages import Language

_STRING = r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | `(?:\\.|[^`\\])*` """
_TOKEN = re.compile(rf"{_STRING} | [\w$]+ | \S", re.VERBOSE)
_LAYOUT = str.maketrans({"'": '"', **dict.fromkeys(" \t\r\f,;")})


def tokens_of(line: str) -> list[str]:
    return _TOKEN.findall(line)


def is_string(token: str) -> bool:
    return len(token) > 1 and token[0] in "\"'`"


def names_in(lines: Sequence[str]) -> set[str]:
    return {token for line in lines for token in tokens_of(line) if token.isidentifier()}


def code_of(language: Language, lines: Sequence[str]) -> dict[int, str]:
    """The lines of code by number, each less the comment at its end."""
    marks = (*language.line_comments, *(language.block_comment or ())[:1])
    has_mark, before_comment = _comment_patterns(marks)
    code = {number: lines[number - 1] for number in language.code_lines(lines)}
    for number, line in code.items():
        if has_mark.search(line) and (match := before_comment.match(line)):
            code[number] = match[0]
    return code


@cache
def _comment_patterns(marks: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The second takes a line up to its comment, which a space leads and no code follows."""
    mark = "|".join(map(re.escape, marks))
    comment = rf"\s(?:{mark})(?!.*\*/\s*\S)"
    return re.compile(mark), re.compile(rf"(?x)(?:{_STRING} | (?!{comment}).)*+")


class BareCode:
    """A file's code as one string, less comments and all that a formatter would change."""

    def __init__(self, language: Language, lines: Sequence[str]) -> None:
        code = code_of(language, lines)
        pieces = "\n".join(code.values()).translate(_LAYOUT).split("\n") if code else []
        self.text = "".join(pieces)
        self.numbers = list(code)  # Those of its lines of code.
        self._starts = list(accumulate(map(len, pieces), initial=0))
        self._boundaries = set(self._starts)

    def offset(self, line: int) -> int:
        """Where the first code at or below a line starts."""
        return self._starts[bisect_right(self.numbers, line - 1)]

    def line_at(self, offset: int) -> int:
        return self.numbers[min(bisect_right(self._starts, offset), len(self.numbers)) - 1]

    def is_between_lines(self, offset: int) -> bool:
        return offset in self._boundaries
