"""Whether a bot has finished, by all that it has left on a request. Silence is no review."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from mutationlab.reviewers.replies import notices
from mutationlab.reviewers.replies.base import sample
from mutationlab.reviewers.replies.notices import Notice
from mutationlab.reviewers.replies.remarks import Remark, RemarkKind

_CHECK_IS_OVER = (
    *("success", "neutral", "warning", "failure", "failed", "error", "action_required"),
    *("skipped", "cancelled", "canceled", "timed_out", "stale"),
)
_CHECK_GAVE_UP = ("skipped", "cancelled", "canceled", "timed_out", "stale", "error")
_CHECK_FAILED = ("failure", "failed", "action_required")


class BotPhase(Enum):
    WAITING = auto()
    REFUSED = auto()
    DONE = auto()


@dataclass(frozen=True)
class BotState:
    phase: BotPhase
    reason: str = ""  # Why there is no review.


def state_of(remarks: Sequence[Remark], clean_pattern: str | None) -> BotState:
    """`remarks` are the bot's own, on our commit."""
    said = [(remark, _notice(remark, clean_pattern)) for remark in remarks]
    finished = [remark for remark, notice in said if notice is Notice.FINISHED]
    standing = [(remark, notice) for remark, notice in said if not _is_overtaken(remark, finished)]
    for remark, notice in standing:
        if notice is Notice.WORKING:
            return BotState(BotPhase.WAITING, f"the bot had not finished: {_quoted(remark)}")
    for remark, notice in standing:
        if notice is Notice.REFUSED:
            return BotState(BotPhase.REFUSED, f"the bot did not review: {_quoted(remark)}")
    if finished:
        return BotState(BotPhase.DONE)
    if failed := failed_checks(remarks):
        return BotState(BotPhase.REFUSED, f"the bot's check failed: {_quoted(failed[0])}")
    reason = "the bot left no review, summary or finished check"
    if remarks:
        reason += f" (if this is its summary, give --clean-pattern): {_quoted(remarks[-1])}"
    return BotState(BotPhase.WAITING, reason)


def failed_checks(remarks: Sequence[Remark]) -> list[Remark]:
    """A check fails both when the bot finds something and when it crashes."""
    checks = (remark for remark in remarks if remark.kind is RemarkKind.CHECK)
    return [check for check in checks if check.state in _CHECK_FAILED]


def is_called_clean(remark: Remark, clean_pattern: str | None) -> bool:
    return bool(clean_pattern and re.search(clean_pattern, remark.text, re.MULTILINE))


def _notice(remark: Remark, clean_pattern: str | None) -> Notice:
    if remark.kind is RemarkKind.INLINE:
        return Notice.FINISHED
    if remark.kind is RemarkKind.REPLY:
        return Notice.OTHER
    notice = notices.notice_in(remark.text)
    if notice is Notice.OTHER and is_called_clean(remark, clean_pattern):
        notice = Notice.FINISHED
    if remark.kind is RemarkKind.CHECK:
        return _notice_of_check(remark.state, notice)
    if remark.kind is RemarkKind.REVIEW and notice is Notice.OTHER:
        return Notice.FINISHED
    return notice


def _notice_of_check(state: str, in_words: Notice) -> Notice:
    """A bot may pass its check when it skips a review, so the words count before the colour."""
    if state not in _CHECK_IS_OVER:
        return Notice.WORKING
    if state in _CHECK_GAVE_UP or in_words is Notice.REFUSED:
        return Notice.REFUSED
    if state == "success" or (in_words is Notice.FINISHED and state not in _CHECK_FAILED):
        return Notice.FINISHED
    return Notice.OTHER


def _is_overtaken(remark: Remark, finished: Sequence[Remark]) -> bool:
    """Some bots leave "skipped" or "reviewing" standing, and post their verdict below it."""
    if remark.kind is RemarkKind.CHECK or notices.is_marked_as_working(remark.text):
        return False
    return any(_is_a_verdict_after(other, remark.time) for other in finished)


def _is_a_verdict_after(remark: Remark, time: float) -> bool:
    """Inline comments are none, and neither is the empty review around them: more may come."""
    if remark.kind is RemarkKind.REVIEW:
        says_something = bool(remark.text.strip()) or remark.state == "approved"
        return says_something and remark.time >= time  # Forges count in whole seconds.
    return remark.kind is RemarkKind.NOTE and remark.time > time


def _quoted(remark: Remark) -> str:
    words = notices.visible(remark.text)
    if remark.kind is RemarkKind.CHECK:
        return sample(f"{remark.state} {words}")
    return sample(words or remark.text)
