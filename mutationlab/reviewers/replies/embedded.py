"""Find the JSON in a reply, among banners, prose and fences."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from mutationlab.reviewers.replies import lines, shapes
from mutationlab.reviewers.replies.base import MAX_FINDINGS, Unreadable, too_many
from mutationlab.system import strictjson

_MAX_BROKEN = 200
_START = re.compile(
    r"""(?P<fence>^[ \t]*```[ \t]*(?P<language>\w*))|\{\s*["']|\[\s*[{\[]"""
    # Anywhere but on a line of its own, [] is more likely a piece of Python than a review.
    r"|^[ \t]*(?P<empty>\[\s*\])[ \t]*$|(?<=```json)[ \t]*(?P<inline>\[\s*\])",
    re.MULTILINE,
)
_REVIEW_KEY = re.compile(r"""["'](findings|diagnostics)["']\s*:""")
# Python that a review quotes has such keys too, so they count only where output would begin.
_LIKELY_KEY = re.compile(r"""["'](results|runs|path|file|filename|location|type)["']\s*:""")


@dataclass
class Found:
    values: list[Any] = field(default_factory=list)
    leading: list[Any] = field(default_factory=list)  # Those that start a line.
    prose: list[str] = field(default_factory=list)  # Before, between and after the values.
    broken: str | None = None  # Why JSON that looked like a review is unusable.

    @property
    def at_an_end(self) -> bool:
        """Whether the reply opens or closes with JSON, and does not only mention some."""
        ends = (self.prose[0], self.prose[-1])
        return any(re.fullmatch(r"[\s`.]*(json\s*)?", text) for text in ends)


def search(text: str) -> Found:
    found, failures, at, kept = Found(), 0, 0, 0
    quoted = lines.quoting(text)
    while match := _START.search(text, at):
        at = match.end()
        if match["fence"]:
            if lines.is_code(match["language"]):
                end = text.find("```", at)
                at = len(text) if end < 0 else end + 3
            continue
        start = match.start(match.lastgroup or 0)
        head = text[max(0, start - 4000) : start].rpartition("\n")[2]
        if lines.is_finding(head) or quoted.match(head):
            end = text.find("\n", at)
            at = len(text) if end < 0 else end
            continue
        try:
            value, at = strictjson.value_at(text, start)
        except strictjson.Hostile as error:
            raise Unreadable(f"unusable JSON: {error}") from None
        except json.JSONDecodeError as error:
            at, failures = max(at, error.pos), failures + 1
            likely = (not head or text[start] == "[") and _LIKELY_KEY.search(text, start, at + 20)
            if likely or _REVIEW_KEY.search(text, start, at + 20):
                found.broken = (
                    f"broken JSON: {error.msg.removesuffix(' at')} at line {error.lineno}"
                )
            if failures > _MAX_BROKEN:
                raise Unreadable(found.broken or "too many pieces of broken JSON") from None
            continue
        # After broken JSON, a lone finding or an empty list is only a fragment of it.
        if shapes.is_report(value) and (isinstance(value, dict) or not head):
            found.broken = None
        found.values.append(value)
        found.leading += [] if head else [value]
        found.prose.append(text[kept:start])
        kept = at
        if len(found.values) > 10 * MAX_FINDINGS:
            raise too_many()
    found.prose.append(text[kept:])
    return found
