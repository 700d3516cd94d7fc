"""The findings that CodeRabbit and Copilot fold into a review's body, with no inline comment.

Each section's heading counts its findings. If we read fewer, the layout has changed, and the
review is an error.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mutationlab.reviewers.replies.base import Unreadable, mark
from mutationlab.reviewers.replies.notices import visible
from mutationlab.store.journal import Mark

_HEADING = re.compile(
    r"\W*+(?:(?P<title>[\w ]{0,40}\bcomments\b[\w ]{0,40}) \((?P<count>\d{1,6})\)"
    r"|(?P<missed>\d{1,6}) previously missed issues?)",
    re.IGNORECASE,
)
_PRAISE = re.compile(r"additional comments|lgtm|review comments", re.IGNORECASE)
_FILE = re.compile(r"<summary>(?P<path>.{1,1000}) \(\d++\)</summary>")
_LINES = r"(?P<line>\d{1,9})(?:-(?P<end>\d{1,9}))?"
_UNDER_A_FILE = re.compile(rf"(?:Line range hint )?`{_LINES}`:(?P<text>.*)")
_WITH_ITS_FILE = re.compile(rf"(?:\*\*|`)(?P<path>[^`]{{1,1000}}?):{_LINES}(?:\*\*|`)(?P<text>)")
_END_OF_TEXT = re.compile(r"</?(?:details|blockquote)|---$")
_ALSO = re.compile(r"^Also applies to: ([\d, -]++)", re.MULTILINE)


@dataclass
class FoldedSection:
    title: str
    count: int
    lines: list[str] = field(default_factory=list)


def has_sections(body: str) -> bool:
    return bool(_sections(body))


def findings(body: str) -> list[Mark]:
    marks = []
    for section in _sections(body):
        if _PRAISE.search(section.title):
            continue
        found = list(_findings_in(section.lines))[: section.count]
        if len(found) < section.count:
            raise Unreadable(
                f"the review folds {section.count} findings under {section.title!r}, "
                f"and only {len(found)} could be read"
            )
        marks += found
    return marks


def with_other_places(found: Mark) -> list[Mark]:
    """CodeRabbit makes one comment for a fault that recurs, and lists the other lines in it."""
    spans = re.finditer(_LINES, " ".join(_ALSO.findall(found.message)))
    return [found, *(mark(found.path, span["line"], span["end"], found.message) for span in spans)]


def _sections(body: str) -> list[FoldedSection]:
    sections: list[FoldedSection] = []
    fence = ""
    for quoted in body.split("\n"):
        line = quoted.lstrip("> \t").rstrip()
        # Code with a stray fence in it must not hide the next section.
        may_be_heading = "<summary>" in line or (not fence and line.startswith(("#", "**")))
        if may_be_heading and (heading := _HEADING.fullmatch(visible(line))):
            title, count = heading["title"] or "previously missed", heading["count"]
            sections.append(FoldedSection(title, int(count or heading["missed"])))
            fence = ""
        elif fence:
            if line.startswith(fence) and not line.strip("`"):
                fence = ""
        elif opening := re.fullmatch(r"(`{3,}+)[^`]*+", line):
            fence = opening[1]
        elif sections:
            sections[-1].lines.append(line)
    return sections


def _findings_in(lines: Sequence[str]) -> Iterator[Mark]:
    path = None
    for number, line in enumerate(lines):
        if file := _FILE.search(line):
            path = file["path"].replace("\\_", "_")
        elif place := _WITH_ITS_FILE.fullmatch(line):
            yield _finding(place["path"].replace("\\_", "_"), place, lines[number + 1 :])
        elif path and (place := _UNDER_A_FILE.fullmatch(line)):
            yield _finding(path, place, lines[number + 1 :])


def _finding(path: str, place: re.Match[str], below: Sequence[str]) -> Mark:
    text, ended = [place["text"]], False
    for line in below:
        if _WITH_ITS_FILE.fullmatch(line) or _UNDER_A_FILE.fullmatch(line):
            break
        if _END_OF_TEXT.match(line):
            ended = True
        if not ended or _ALSO.match(line):  # That line may follow a folded suggestion.
            text.append(line)
    return mark(path, place["line"], place["end"], "\n".join(filter(None, text)).strip())
