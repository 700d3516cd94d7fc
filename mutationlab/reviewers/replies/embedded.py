"""Find the JSON in a reply, among banners, prose and fences."""

import json
import re
from dataclasses import dataclass
from typing import Any

from mutationlab.reviewers.replies import lines, shapes
from mutationlab.reviewers.replies.base import MAX_FINDINGS, Unreadable, too_many
from mutationlab.system import strictjson

_MAX_BROKEN = 100
_START = re.compile(
    r"""(?P<fence>^[ \t]*```[ \t]*(?P<language>\w*))|\{\s*["']|\[\s*[{\[]"""
    # Anywhere but on a line of its own, [] is more likely a piece of Python than a review.
    r"|^[ \t]*(?P<empty>\[\s*\])[ \t]*$|(?<=```json)[ \t]*(?P<inline>\[\s*\])",
    re.MULTILINE,
)
_REVIEW_KEY = re.compile(
    r"""["'](findings|diagnostics|results|runs|path|file|filename|location|type)["']\s*:"""
)


@dataclass(frozen=True)
class Found:
    values: list[Any]
    broken: str | None  # Why JSON that looked like a review, and had no successor, is unusable.
    prose: str  # The text outside the values.


def search(text: str) -> Found:
    values: list[Any] = []
    prose: list[str] = []
    broken, failures, at, kept = None, 0, 0, 0
    while match := _START.search(text, at):
        at = match.end()
        if match["fence"]:
            if match["language"].lower() in ("python", "py", "diff"):
                end = text.find("```", at)
                at = len(text) if end < 0 else end + 3
            continue
        start = match.start(match.lastgroup or 0)
        head = text[max(0, start - 4000) : start].rpartition("\n")[2]
        if lines.is_finding(head) or lines.QUOTED.match(head):
            end = text.find("\n", at)
            at = len(text) if end < 0 else end
            continue
        try:
            value, at = strictjson.value_at(text, start)
        except strictjson.Hostile as error:
            raise Unreadable(f"unusable JSON: {error}") from None
        except json.JSONDecodeError as error:
            at, failures = max(at, error.pos), failures + 1
            if _REVIEW_KEY.search(text, start, at + 20):
                broken = f"broken JSON: {error.msg.removesuffix(' at')} at line {error.lineno}"
            if failures > _MAX_BROKEN:
                raise Unreadable(broken or "too many pieces of broken JSON") from None
            continue
        # After broken JSON, a lone finding or an empty list is only a fragment of it.
        if broken and isinstance(value, dict) and shapes.is_report(value):
            broken = None
        values.append(value)
        prose.append(text[kept:start])
        kept = at
        if len(values) > 10 * MAX_FINDINGS:
            raise too_many()
    return Found(values, broken, "".join([*prose, text[kept:]]))
