"""Turn Stryker's reprinted JavaScript into the smallest edit to the text as its author wrote it.

Stryker prints the whole mutated node afresh, and tests it as a tree. Pasting that text in would
change the layout, which gives the plant away, and could regroup the code around it.
"""

import re
from collections.abc import Sequence

from mutationlab.project.limits import Unusable
from mutationlab.system.words import shared_start

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | `(?:\\.|[^`\\])*` | [\w$]+
    | [=!]==? | =>| (?:&&|\|\||\?\?|\*\*|<<|>>>?)=? | \+\+ | -- | \?\. | [-+*/%<>&|^]=? | \S""",
    re.VERBOSE | re.DOTALL,
)
_LOGICAL = ("&&", "||", "??")
_OPENS_AN_EXPRESSION = ("(", ",", "=", "=>", "return")
_ENDS_AN_EXPRESSION = (")", ",", ";")
_FUSED = re.compile(r"[-+*/]{2}|[\w$]{2}")
_NEARBY = 2000  # Characters.
_REGROUPS = "pasted in, it could group differently from what Stryker tested"
Token = re.Match[str]


def spliced(source: str, start: int, end: int, replacement: str) -> str:
    """The source with its span changed to mean `replacement`. Raises Unusable if it cannot be."""
    old, new = _tokens(source, start, end), _tokens(replacement, 0, len(replacement))
    old_words, new_words = _words(old), _words(new)
    before, after = _neighbours(source, start, end)
    if old_words[:2] == ["!", "("] and old_words[2:-1] == new_words:
        if before not in _OPENS_AN_EXPRESSION or after not in _ENDS_AN_EXPRESSION:
            raise Unusable(_REGROUPS)
        return _joined(source[:start], source[old[2].start() : old[-2].end()], source[end:])
    head = shared_start(old_words, new_words)
    tail = shared_start(old_words[head:][::-1], new_words[head:][::-1])
    gone, come = old[head : len(old) - tail], new_words[head : len(new) - tail]
    if len(gone) == len(come) == 1:
        if come[0] in _LOGICAL and (before in _LOGICAL or after in _LOGICAL):
            raise Unusable(_REGROUPS)
        return _joined(source[: gone[0].start()], come[0], source[gone[0].end() :])
    if gone and not come and head:
        return _joined(source[: old[head - 1].end()], "", source[gone[-1].end() :])
    # At the start of a statement, these would no longer begin an expression.
    if gone and not come and new_words and new_words[0] not in ("function", "class", "{"):
        return _joined(source[:start], "", source[old[len(gone)].start() :])
    raise Unusable("Stryker reprinted more of it than the mutation")


def _tokens(text: str, start: int, end: int) -> list[Token]:
    return [token for token in _TOKEN.finditer(text, start, end) if not token["comment"]]


def _words(tokens: Sequence[Token]) -> list[str]:
    return [token[0] for token in tokens]


def _neighbours(source: str, start: int, end: int) -> tuple[str, str]:
    """The token before a span, and the one after it."""
    line_above = source.rfind("\n", 0, max(0, start - _NEARBY)) + 1
    before = _words(_tokens(source, line_above, start))
    after = _words(_tokens(source, end, end + _NEARBY))
    return "".join(before[-1:]), "".join(after[:1])


def _joined(left: str, middle: str, right: str) -> str:
    seams = (left[-1:] + (middle or right)[:1], middle[-1:] + right[:1])
    if any(map(_FUSED.fullmatch, seams)):
        raise Unusable("pasted in, it would fuse with what stands beside it")
    return left + middle + right
