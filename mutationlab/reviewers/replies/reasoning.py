"""Take a model's reasoning away. It holds drafts and doubts, which are not its answer."""

import re

from mutationlab.reviewers.replies import embedded, places, quoted
from mutationlab.reviewers.replies.base import Unreadable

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
    if embedded.whole_value(text):
        return text
    visible = quoted.blanked(text)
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
    if places.opens_with_place(before):
        return True
    if marker["closes"] and before.strip() and text[marker.end() : marker.end() + 1] == " ":
        raise Unreadable(f"cannot tell whether {marker[0]} in mid-sentence ends the reasoning")
    return False
