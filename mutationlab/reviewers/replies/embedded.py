"""Split a reply into its JSON values and the prose around them."""

import json
import re
from dataclasses import dataclass
from typing import Any

from mutationlab.reviewers.replies import places, quoted
from mutationlab.reviewers.replies.base import MAX_FINDINGS, Unreadable, too_many
from mutationlab.system import strictjson

_MAX_BROKEN = 200
_LOOK_AROUND = 4000
_START = re.compile(
    r"""\{\s*+(?:["']|findings\b)|\[\s*+[{\[]"""
    # Anywhere but on a line of its own, [] is more likely a piece of code than a review.
    r"|(?:^|(?<=```json))[ \t]*+(?P<empty>\[\s*+\])(?=[ \t]*+(?:$|```))",
    re.MULTILINE,
)
_ANSWER_KEY = re.compile(r"""["'{]\s*+(findings|diagnostics|score)["']?\s*+:""")
# Code that a review quotes has such keys too, so they count only where output would begin.
_LIKELY_KEY = re.compile(
    r"""["'](results|runs|path|file|filename|filePath|line|location|type)["']\s*+:"""
)
_AFTER_A_VALUE = re.compile(r"[ \t`*.]{0,40}+(?:</\w+>)?(?:$|[{\[])", re.MULTILINE)


@dataclass(frozen=True)
class JsonPiece:
    value: Any
    source: str
    before: str  # The prose since the piece before it.
    lead: str  # What stands before it on its line.
    ends_line: bool
    broken: str | None = None  # Why JSON that looked like an answer is unusable.

    @property
    def starts_line(self) -> bool:
        return self.lead.strip("` \t") in ("", "json")

    @property
    def stands_alone(self) -> bool:
        """Whether it is given, and not only mentioned in a sentence."""
        introduced = self.lead.removesuffix("json").rstrip("`* \t").endswith((":", ".", "!", ">"))
        return self.ends_line and (self.starts_line or introduced)


@dataclass(frozen=True)
class SplitReply:
    pieces: list[JsonPiece]
    rest: str  # The prose after the last piece.

    def prose(self, start: int = 0, stop: int | None = None) -> str:
        """The prose before each of these pieces. With no `stop`, it goes on to the end."""
        parts = [piece.before for piece in self.pieces[start:stop]]
        return "".join([*parts, self.rest] if stop is None else parts)


def only_prose(text: str) -> SplitReply:
    return SplitReply([], quoted.blanked(text))


def whole_value(text: str) -> SplitReply | None:
    """None unless the reply is one JSON value and nothing else."""
    try:
        value = strictjson.loads(text)
    except strictjson.Hostile as error:
        if text.lstrip()[:1] in "[{":
            raise Unreadable(f"unusable JSON: {error}") from None
        return None
    except ValueError:
        return None
    return SplitReply([JsonPiece(value, text, before="", lead="", ends_line=True)], "")


def split(text: str) -> SplitReply:
    if whole := whole_value(text):
        return whole
    visible = quoted.blanked(text)
    pieces: list[JsonPiece] = []
    at, prose_from, failures = 0, 0, 0
    while match := _START.search(visible, at):
        start = match.start(match.lastgroup or 0)
        lead = visible[max(prose_from, start - _LOOK_AROUND) : start].rpartition("\n")[2]
        if places.opens_with_place(lead):
            line_end = visible.find("\n", start)
            at = len(text) if line_end < 0 else line_end
            continue
        value, broken = None, None
        try:
            value, at = strictjson.value_at(text, start)
        except strictjson.Hostile as error:
            raise Unreadable(f"unusable JSON: {error}") from None
        except json.JSONDecodeError as error:
            at, failures = max(match.end(), error.pos), failures + 1
            if failures > _MAX_BROKEN:
                raise Unreadable("too many pieces of broken JSON") from None
            if not _looks_like_an_answer(text[start : at + 20], lead):
                continue
            broken = f"broken JSON: {error.msg.removesuffix(' at')} at line {error.lineno}"
        ends_line = bool(_AFTER_A_VALUE.match(text, at))
        before = visible[prose_from:start]
        pieces.append(JsonPiece(value, text[start:at], before, lead, ends_line, broken))
        prose_from = at
        if len(pieces) > 10 * MAX_FINDINGS:
            raise too_many()
    return SplitReply(pieces, visible[prose_from:])


def refuse_repeated_keys(piece: JsonPiece) -> None:
    """The decoder keeps the last of two equal keys, which would read only a part."""

    def check(pairs: list[tuple[str, Any]]) -> None:
        if len(dict(pairs)) < len(pairs):
            raise Unreadable("unusable JSON: an object has the same key twice")

    try:
        json.loads(piece.source.strip(), strict=False, object_pairs_hook=check)
    except RecursionError:
        raise Unreadable("unusable JSON: nested too deeply") from None


def _looks_like_an_answer(source: str, lead: str) -> bool:
    begins_output = not lead or source.startswith("[")
    return bool(_ANSWER_KEY.search(source) or (begins_output and _LIKELY_KEY.search(source)))
