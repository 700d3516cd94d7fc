"""One bot's findings in a forge's JSON, which a forge reviewer kept or a command printed."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mutationlab.reviewers.replies import bot_state, folded, notices
from mutationlab.reviewers.replies.base import Unreadable, sample
from mutationlab.reviewers.replies.bot_state import BotPhase
from mutationlab.reviewers.replies.places import BatchNames, places_in
from mutationlab.reviewers.replies.remarks import Remark, RemarkKind, is_from_a_forge, remarks_of
from mutationlab.store.journal import Mark
from mutationlab.system import strictjson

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

    def remarks(self) -> list[Remark]:
        return remarks_of(self.forge_objects, self.commit)

    def bots_remarks(self) -> list[Remark]:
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


def findings(thread: ForgeThread, names: BatchNames, clean_pattern: str | None) -> list[Mark]:
    remarks = thread.bots_remarks()
    state = bot_state.state_of(remarks, clean_pattern)
    if state.phase is not BotPhase.DONE:
        raise Unreadable(state.reason if remarks else state.reason + _who_wrote(thread))
    marks = []
    for remark in remarks:
        if remark.place:
            marks.append(remark.place._replace(message=remark.text))
        elif remark.kind in (RemarkKind.REVIEW, RemarkKind.NOTE):
            marks += folded.findings(remark.text)
    if not marks:
        _refuse_unless_clean(remarks, names, clean_pattern)
    everywhere = (each for found in marks for each in folded.with_other_places(found))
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


def _only_author(remarks: Sequence[Remark]) -> str:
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
    remarks: Sequence[Remark], names: BatchNames, clean_pattern: str | None
) -> None:
    """We read no finding, so nothing may suggest that the bot had one, or that it broke down."""
    if any(bot_state.is_called_clean(remark, clean_pattern) for remark in remarks):
        return
    if bot_state.failed_checks(remarks):
        raise Unreadable("the bot's check failed, and it left no finding")
    for remark in remarks:
        text = remark.text
        if notices.claims_findings(text):
            raise Unreadable(f"the bot counts findings that are not there: {sample(text)}")
        if remark.kind is not RemarkKind.REPLY and not folded.has_sections(text):
            for line in text.split("\n"):
                if any(names.in_batch(place.path) for place in places_in(line, names)):
                    raise Unreadable(f"the bot's summary may hold a finding: {sample(line)}")
