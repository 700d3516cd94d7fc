"""One bot's findings in a forge's JSON, which a forge reviewer kept or a command printed."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from mutationlab.replies import bot_state
from mutationlab.replies.base import BatchNames, Unreadable, mark, places_in, sample
from mutationlab.replies.bot_state import (
    BotPhase,
    ForgeComment,
    RemarkKind,
    claims_findings,
    is_from_a_forge,
    remarks_of,
    visible,
)
from mutationlab.store.journal import StoredFinding
from mutationlab.system import strictjson

# The findings that CodeRabbit and Copilot fold into a review's body, with no inline comment.
#
# Each section's heading counts its findings. If we read fewer, the layout has changed, and the
# review is an error.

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


def folded_findings(body: str) -> list[StoredFinding]:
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


def with_other_places(found: StoredFinding) -> list[StoredFinding]:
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


def _findings_in(lines: Sequence[str]) -> Iterator[StoredFinding]:
    path = None
    for number, line in enumerate(lines):
        if file := _FILE.search(line):
            path = file["path"].replace("\\_", "_")
        elif place := _WITH_ITS_FILE.fullmatch(line):
            yield _finding(place["path"].replace("\\_", "_"), place, lines[number + 1 :])
        elif path and (place := _UNDER_A_FILE.fullmatch(line)):
            yield _finding(path, place, lines[number + 1 :])


def _finding(path: str, place: re.Match[str], below: Sequence[str]) -> StoredFinding:
    text, ended = [place["text"]], False
    for line in below:
        if _WITH_ITS_FILE.fullmatch(line) or _UNDER_A_FILE.fullmatch(line):
            break
        if _END_OF_TEXT.match(line):
            ended = True
        if not ended or _ALSO.match(line):  # That line may follow a folded suggestion.
            text.append(line)
    return mark(path, place["line"], place["end"], "\n".join(filter(None, text)).strip())


COPILOT = "copilot-pull-request-reviewer[bot]"
_ALIASES = {"copilot": COPILOT}  # Its inline comments have another login than its reviews.
_LONGEST_MESSAGE = 4000
_SPACE = re.compile(r"\s*+")


@dataclass(frozen=True)
class ForgeThread:
    """All that stands on one pull request. Its fields are the keys of a forge reviewer's reply."""

    forge_objects: Sequence[Any]  # As the forge gave them.
    bot: str | None = None
    commit: str | None = None  # The one that we pushed.
    trigger: str | None = None  # Our own comment, which may have the bot's login.

    def as_reply(self) -> str:
        return json.dumps(vars(self))

    def remarks(self) -> list[ForgeComment]:
        return remarks_of(self.forge_objects, self.commit)

    def bots_remarks(self) -> list[ForgeComment]:
        remarks = [each for each in self.remarks() if each.text.strip() != self.trigger]
        if self.commit:
            remarks = [each for each in remarks if each.commit in (self.commit, None, "")]
        bot = self.bot or _only_author(remarks)
        return [each for each in remarks if account(each.author) == account(bot)]


def account(login: str) -> str:
    return _ALIASES.get(login.lower(), login.lower())


def thread_in(reply: str, wanted: str, bot: str | None) -> ForgeThread | None:
    """None unless the whole reply is a forge's JSON."""
    values = _values_in(reply)
    match values:
        case [{"forge_objects": list(objects), "bot": str(login), "commit": str(commit)} as kept]:
            return ForgeThread(objects, login, commit, kept.get("trigger"))
    objects = _unpacked(_unpacked(values))  # `gh api --slurp` gives a list of pages.
    if wanted in ("auto", "json", "forge") and any(map(is_from_a_forge, objects)):
        return ForgeThread(objects, bot)
    if wanted == "forge":
        raise Unreadable(f"no review or comment of a forge in {sample(reply)}")
    return None


def findings(
    thread: ForgeThread, names: BatchNames, clean_pattern: str | None
) -> list[StoredFinding]:
    remarks = thread.bots_remarks()
    state = bot_state.state_of(remarks, clean_pattern)
    if state.phase is not BotPhase.DONE:
        raise Unreadable(state.reason if remarks else state.reason + _who_wrote(thread))
    marks = []
    for remark in remarks:
        if remark.place:
            marks.append(remark.place._replace(message=remark.text))
        elif remark.kind in (RemarkKind.REVIEW, RemarkKind.NOTE):
            marks += folded_findings(remark.text)
    if not marks:
        _refuse_unless_clean(remarks, names, clean_pattern)
    everywhere = (each for found in marks for each in with_other_places(found))
    return list(dict.fromkeys(m._replace(message=m.message[:_LONGEST_MESSAGE]) for m in everywhere))


def _values_in(reply: str) -> list[Any]:
    """JSON values in a row, as `gh api --paginate` prints pages. Empty if there is any prose."""
    values, text, at = [], reply.strip(), 0
    while at < len(text):
        try:
            value, at = strictjson.value_at(text, at)
        except ValueError:
            return []
        values.append(value)
        if space := _SPACE.match(text, at):
            at = space.end()
    return values


def _unpacked(values: Sequence[Any]) -> list[Any]:
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _only_author(remarks: Sequence[ForgeComment]) -> str:
    authors = sorted(
        {account(each.author) for each in remarks if each.kind is not RemarkKind.REPLY}
    )
    if len(authors) > 1:
        raise Unreadable(f"comments by {', '.join(authors[:5])}; say whose count with --bot")
    return authors[0] if authors else ""


def _who_wrote(thread: ForgeThread) -> str:
    """It shows a slip in --bot."""
    authors = sorted({remark.author for remark in thread.remarks() if remark.author})
    return f"; --bot is {thread.bot}, and these wrote: {', '.join(authors[:5])}" if authors else ""


def _refuse_unless_clean(
    remarks: Sequence[ForgeComment], names: BatchNames, clean_pattern: str | None
) -> None:
    """We read no finding, so nothing may suggest that the bot had one, or that it broke down."""
    if any(bot_state.is_called_clean(remark, clean_pattern) for remark in remarks):
        return
    if bot_state.failed_checks(remarks):
        raise Unreadable("the bot's check failed, and it left no finding")
    for remark in remarks:
        text = remark.text
        if claims_findings(text):
            raise Unreadable(f"the bot counts findings that are not there: {sample(text)}")
        if remark.kind is not RemarkKind.REPLY and not has_sections(text):
            for line in text.split("\n"):
                if any(names.in_batch(place.path) for place in places_in(line, names)):
                    raise Unreadable(f"the bot's summary may hold a finding: {sample(line)}")
