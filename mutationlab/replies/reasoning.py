"""Take away a reply's reasoning and quoted code, and split its JSON from its prose."""

import json
import re
from dataclasses import dataclass
from typing import Any

from mutationlab.languages import LANGUAGES, is_code
from mutationlab.replies.base import Unreadable, check_count, opens_with_place
from mutationlab.system import strictjson

# A line with a margin, from a linter or from our own prompt.
_NUMBERED = re.compile(r"(?: *+\d++ | {5,}+)\|(?: |$)|\d++\t| *+\S{1,9}┆")
_TABLE_ROW = re.compile(r"[ \d]*+[|\t][ `*]*+[\w/-]++\.\w++[:\d`* ]*+[|\t]")
# What else a tool prints around a finding, after a sign that the reply is that tool's.
_AROUND_A_FINDING = (
    (  # ruff
        re.compile(r"^ ++--> .*:\d++$", re.MULTILINE),
        re.compile(r" *+\d*+ *+\|(?: |$)| ++- | *+\d++ \+ | *+::: "),
    ),
    (  # tsc --pretty
        re.compile(r"\A.*:\d++ - error TS\d"),
        re.compile(r" |Found \d+ errors? in "),
    ),
)
_UNDERLINE = re.compile(r"[ \t]*+\^[~^]*+ *$")  # flake8 and mypy put it below a line of source.
_FENCE = re.compile(r"[ \t]*+```++[ \t]*+([\w#+]*+)")
_OTHER_CODE_FENCES = ("diff", "patch", "suggestion", "python3", "pycon", "golang", "csharp")
_REVIEW = re.compile(r'\s*+(?:\{\s*+"findings"|\[\s*+\{\s*+"(?:path|file)")')


def blanked(text: str) -> str:
    """The text with spaces in place of quoted source, so that every offset stays the same."""
    lines = text.split("\n")
    around = [pattern for sign, pattern in _AROUND_A_FINDING if sign.search(text)]
    quoted = _in_code_fences(lines)
    for index, line in enumerate(lines):
        has_margin = _NUMBERED.match(line) and not _TABLE_ROW.match(line)
        if has_margin or any(pattern.match(line) for pattern in around):
            quoted.add(index)
        elif index > 1 and _UNDERLINE.match(line):
            quoted.add(index - 1)
    return "\n".join(" " * len(line) if n in quoted else line for n, line in enumerate(lines))


def _in_code_fences(lines: list[str]) -> set[int]:
    """A fence that is never closed hides nothing, since the answer may follow it."""
    quoted: set[int] = set()
    opening = None
    for index, line in enumerate(lines):
        fence = _FENCE.match(line) if "```" in line else None
        if fence and fence[1]:
            opening = index if _names_code(fence[1].lower()) else None
        elif fence and opening is not None:
            # Models sometimes label their JSON answer as JavaScript or Python.
            if not _REVIEW.match("\n".join(lines[opening + 1 : index])):
                quoted.update(range(opening, index + 1))
            opening = None
    return quoted


def _names_code(label: str) -> bool:
    names = (language.name.lower() for language in LANGUAGES)
    return label in _OTHER_CODE_FENCES or label in names or is_code(f"sample.{label}")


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


def whole_value(text: str) -> SplitReply | None:
    """None unless the reply is one JSON value and nothing else."""
    try:
        value = strictjson.loads(text)
    except strictjson.InvalidJson as error:
        if text.lstrip()[:1] in "[{":
            raise Unreadable(f"unusable JSON: {error}") from None
        return None
    except ValueError:
        return None
    return SplitReply([JsonPiece(value, text, before="", lead="", ends_line=True)], "")


def split(text: str) -> SplitReply:
    if whole := whole_value(text):
        return whole
    visible = blanked(text)
    pieces: list[JsonPiece] = []
    at, prose_from, failures = 0, 0, 0
    while match := _START.search(visible, at):
        start = match.start(match.lastgroup or 0)
        lead = visible[max(prose_from, start - _LOOK_AROUND) : start].rpartition("\n")[2]
        if opens_with_place(lead):
            line_end = visible.find("\n", start)
            at = len(text) if line_end < 0 else line_end
            continue
        value, broken = None, None
        try:
            value, at = strictjson.value_at(text, start)
        except strictjson.InvalidJson as error:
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
        check_count(len(pieces) // 10)  # Most may be an agent's events.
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


_WORD = r"(?:\w{1,20}[:_])?(?:think(?:ing)?|thoughts?|reasoning|scratchpad)"
_OPENS = (
    rf"<{_WORD}(?: \w+=[^<>\n]{{0,200}})?>|\[{_WORD}\]|◁think▷",
    rf"<\|(?:begin_of|start)_{_WORD}\|>",
    r"^Thinking(?:\.\.\.|…)",  # ollama run
    r"<\|channel\|?>(?:analysis|thought)|\Aanalysis(?-i:(?=[A-Z]))",  # gpt-oss and Gemma
)
_CLOSES = (
    rf"</{_WORD}>|\[/{_WORD}\]|◁/think▷",
    rf"<\|(?:end_of|end)_{_WORD}\|>",
    r"(?:\.\.\.|…) ?done thinking\.",
    r"<\|channel\|>final(?:[^\n]{0,60}?<\|message\|>)?|assistantfinal|<channel\|>",
)
# A marker in a JSON string, in inline code or between quotes is only talked about.
_MENTIONS = (
    r'[\[,:]\s*+"(?:[^"\\]|\\.)*+"(?=\s*+[,}\]])',
    r"(?<!`)`[^`\n]{1,200}+`(?!`)",
    r"""(?<!\w)(?P<quote>["'])[<\[][^\s"']{1,40}+(?P=quote)""",
)
_MARKER = re.compile(
    f"{'|'.join(_MENTIONS)}|(?P<opens>{'|'.join(_OPENS)})|(?P<closes>{'|'.join(_CLOSES)})",
    re.IGNORECASE | re.MULTILINE,
)
_JSON_FOLLOWS = re.compile(r"\s*+(?:[{\[]|```|\d++\s*+\Z)")
_END_TOKEN = re.compile(r"<\|(?:return|end|im_end|eot_id|endoftext)\|>\s*+\Z")
_LOOK_BACK = 1000


def without_reasoning(text: str) -> str:
    if whole_value(text):
        return text
    visible = blanked(text)
    kept: list[str] = []
    kept_from, in_reasoning = 0, False
    for marker in _MARKER.finditer(visible):
        if in_reasoning:
            if marker["closes"]:
                kept_from, in_reasoning = marker.end(), False
        elif marker["opens"] and not _is_part_of_a_finding(visible, marker):
            kept.append(text[kept_from : marker.start()])
            in_reasoning = True
        elif marker["closes"] and not _is_part_of_a_finding(visible, marker):
            # Some servers send only the closing marker, so all before it is reasoning.
            kept, kept_from = [], marker.end()
    if in_reasoning:
        raise Unreadable("the reasoning never ended, so there is no answer")
    return _END_TOKEN.sub("", "\n".join([*kept, text[kept_from:]]))


def _is_part_of_a_finding(text: str, marker: re.Match[str]) -> bool:
    """Whether the marker is a word in the message of `path:line: message`."""
    before = text[max(0, marker.start() - _LOOK_BACK) : marker.start()].rpartition("\n")[2]
    if not before.endswith(" ") or _JSON_FOLLOWS.match(text, marker.end()):
        return False
    if opens_with_place(before):
        return True
    if marker["closes"] and before.strip() and text[marker.end() : marker.end() + 1] == " ":
        raise Unreadable(f"cannot tell whether {marker[0]} in mid-sentence ends the reasoning")
    return False
