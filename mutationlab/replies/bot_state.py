"""Whether a bot has finished, by all that it has left on a request. Silence is no review."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto
from typing import Any

from mutationlab.replies.answers import any_of
from mutationlab.replies.base import NO_LINE, Unreadable, line_number, mark, pick, sample, shape
from mutationlab.store.journal import StoredFinding
from mutationlab.system.strictjson import dig

# What a bot's own words say of its review: under way, refused or finished.
#
# No vendor specifies this wording. So a note counts as a summary only if it reads like one, and
# wording that we do not know ends in an error, and never in a clean review.

_OPENING = 400  # Characters. Further on, a summary describes the code, in any words.
_MARKUP = re.compile(r"<!--.{0,2000}?-->|<[^<>]{0,1000}+>|\[![A-Z]++\]|[*_`#>]", re.DOTALL)
_LINE_START = r"^[^\w\n]*+"

# CodeRabbit keeps one comment, and takes these out of it when they no longer hold.
_MARKED_AS_WORKING = re.compile(r"review in progress by coderabbit\.ai")
_MARKED_AS_REFUSED = re.compile(
    r"(?:rate limited|skip review|review paused|failure) by coderabbit\.ai"
    r"|Summarized by CodeRabbit Free"
)
_WORKING = any_of(
    r"\b(?:review|analysis|summary)(?: is)?(?: still| now)?:? "
    r"(?:in.progress|under ?way|started|queued|pending|running|triggered|requested|will follow)",
    r"\b(?:i'm|i am|is|currently|now|still|started|starting) (?:currently |now |still |my |the )?"
    r"(?:reviewing|analy[sz]ing|processing new|working on (?:it|this)|review\b)",
    rf"{_LINE_START}(?:analy[sz]ing|working|preparing|processing|in progress)\b",
    rf"{_LINE_START}reviewing\b(?! files that changed)",
    r"\b(?:please wait|hang tight|will (?:post|review)\b)",
)
_REFUSED = any_of(
    r"\breviews? (?:was |is |are |has been )?"
    r"(?:skipped|paused|failed|cancell?ed|disabled|rate.limited|limit|not (?:completed|performed))",
    # A review may list single files that it left out.
    r"(?<!files )\b(?:skipp(?:ed|ing)|paused) (?:\w++ ){0,2}(?:review|request|pr)\b",
    r"(?:\b(?:unable|failed) to|(?:n't|not) able to|n't|\bcannot|(?<!files )\bnot) "
    r"(?:be )?(?:review|(?:start|run|complete|finish) (?:\w++ )?review)",
    rf"{_LINE_START}(?:skipped|rate.?limit(?:ed| exceeded| reached)|quota (?:exceeded|reached))",
    r"\b(?:you(?:'ve| have)?|has|have) (?:reached|exceeded|hit|used) (?:\S++ ){0,6}(?:limit|quota)",
    r"\b(?:encountered an error|action not completed|out of credits|trial has (?:ended|expired))",
    r"\btoo (?:many files|large) (?:changed |to |for )(?:for )?review|\btry again (?:later|in \d)",
)
_BUGS = r"(?:\w++ ){0,2}(?:bug|comment|concern|finding|issue|problem|suggestion)s?\b"
_FINISHED = any_of(
    rf"\b(?:no|\d++) {_BUGS}",
    r"\b(?:walkthrough|summary|overview|lgtm|looks (?:good|fine)|all (?:good|clear)|reviewed)\b",
    r"\breview (?:is )?(?:completed?|finished|done)\b|\bfinished (?:\w++ )?review",
    r"\bnothing (?:to report|found)|\bfound nothing|\bactionable comments posted",
    r"n't find any\b",
)
# What a bot answers to a command, also when it then reviews nothing.
_RECEIPT = any_of(r"auto-generated reply by coderabbit", r"\bactions? performed\b")
_CLAIMS_FINDINGS = any_of(
    r"\bactionable comments posted: [1-9]", rf"\b(?:generated|found|posted|left) [1-9]\d*+ {_BUGS}"
)


class Notice(Enum):
    WORKING = auto()
    REFUSED = auto()
    FINISHED = auto()
    OTHER = auto()


def notice_in(text: str) -> Notice:
    if is_marked_as_working(text):
        return Notice.WORKING
    opening = visible(text)[:_OPENING]
    if _MARKED_AS_REFUSED.search(text) or _REFUSED.search(opening):
        return Notice.REFUSED
    if _RECEIPT.search(text):
        return Notice.OTHER
    if _WORKING.search(opening):
        return Notice.WORKING
    return Notice.FINISHED if _FINISHED.search(opening) else Notice.OTHER


def is_marked_as_working(text: str) -> bool:
    return bool(_MARKED_AS_WORKING.search(text))


def claims_findings(text: str) -> bool:
    return bool(_CLAIMS_FINDINGS.search(visible(text)[:_OPENING]))


def visible(text: str) -> str:
    """The words of some Markdown, less its markup and blank lines."""
    lines = (" ".join(line.split()) for line in _MARKUP.sub("", text).split("\n"))
    return "\n".join(line for line in lines if line)


# Gitea lists a request for a review as a review by the one who is asked.
_NOT_SUBMITTED = ("PENDING", "REQUEST_REVIEW")
_SIGNS = {"user", "noteable_type", "diff_hunk", "side", "original_line", "in_reply_to_id"}


class RemarkKind(Enum):
    INLINE = auto()  # It opens a thread on a file.
    REPLY = auto()  # It goes on with such a thread.
    REVIEW = auto()
    NOTE = auto()  # In the request's conversation, where summaries go.
    CHECK = auto()  # A check run or a commit status.


@dataclass(frozen=True)
class ForgeComment:
    kind: RemarkKind
    author: str
    text: str
    time: float  # Of its last edit, or 0 if that is unknown.
    commit: str | None = None
    state: str = ""  # A review's or a check's, in lower case.
    place: StoredFinding | None = None


def is_from_a_forge(item: Any) -> bool:
    if not isinstance(item, dict) or "message" in item:
        return False
    if "body" in item:
        return bool(item.keys() & _SIGNS)
    return _is_discussion(item) or _is_check_run(item) or _is_status(item)


def remarks_of(items: Sequence[Any], commit: str | None) -> list[ForgeComment]:
    """`commit` is the one that was pushed, where that is known."""
    if strange := [item for item in items if not is_from_a_forge(item)]:
        raise Unreadable(f"unknown shape among a forge's comments: {shape(strange[0])}")
    reviews = {str(item["id"]): item for item in items if _is_review(item) and "id" in item}
    # GitHub wraps each reply in an empty review, which must not pass for a clean one.
    wrappers = {str(i.get("pull_request_review_id")) for i in items if i.get("in_reply_to_id")}
    remarks: list[ForgeComment] = []
    for item in items:
        if _is_discussion(item):
            remarks += _gitlab_notes(item["notes"])
        elif "noteable_type" in item:
            remarks += _gitlab_notes([item])
        elif "path" in item:
            review = reviews.get(str(item.get("pull_request_review_id")), {})
            if review.get("state") not in _NOT_SUBMITTED:
                remarks.append(_inline(item, review, commit))
        elif _is_review(item):
            is_wrapper = not item["body"] and str(item.get("id")) in wrappers
            if item["state"] not in _NOT_SUBMITTED and not is_wrapper:
                review = _remark(RemarkKind.REVIEW, item)
                state = str(item["state"]).lower()
                remarks.append(replace(review, commit=item.get("commit_id"), state=state))
        elif _is_check_run(item):
            remarks += _check_run(item)
        elif not _is_status(item):
            remarks.append(_remark(RemarkKind.NOTE, item))
    return remarks + _latest_statuses([item for item in items if _is_status(item)])


def _is_discussion(item: Mapping[str, Any]) -> bool:
    return isinstance(item.get("notes"), list) and "individual_note" in item


def _is_review(item: Mapping[str, Any]) -> bool:
    return {"state", "body", "commit_id"} <= item.keys() and "path" not in item


def _is_check_run(item: Mapping[str, Any]) -> bool:
    return {"head_sha", "status", "conclusion"} <= item.keys()


def _is_status(item: Mapping[str, Any]) -> bool:
    return {"context", "creator"} <= item.keys() or {"sha", "status", "author"} <= item.keys()


def _remark(kind: RemarkKind, item: Any) -> ForgeComment:
    author = pick(item, "user.login|author.username|creator.login")
    try:
        written = pick(item, "updated_at|submitted_at|completed_at|finished_at|created_at")
        time = datetime.fromisoformat(str(written)).timestamp()
    except (ValueError, OverflowError, OSError):
        time = 0
    return ForgeComment(kind, str(author or ""), str(pick(item, "body|description") or ""), time)


def _inline(item: Mapping[str, Any], review: Mapping[str, Any], commit: str | None) -> ForgeComment:
    if item.get("in_reply_to_id"):
        return _remark(RemarkKind.REPLY, item)
    remark = _remark(RemarkKind.INLINE, item)
    if "resolver" in item:
        # Gitea. `position` is the new file's line, and `commit_id` is what blame says of that line.
        place = mark(item["path"], item.get("position") or NO_LINE)
        return replace(remark, place=place, commit=review.get("commit_id"))
    place = mark(item["path"], *_github_lines(item, as_written=commit is not None))
    return replace(remark, place=place, commit=pick(item, "original_commit_id|commit_id"))


def _github_lines(item: Mapping[str, Any], as_written: bool) -> tuple[Any, Any]:
    """The first and the last line. `line` follows later pushes, and is null once outdated."""
    if item.get("side") == "LEFT" or item.get("subject_type") == "file":
        return NO_LINE, None
    first, last = item.get("start_line"), item.get("line")
    if item.get("original_line") and (as_written or last is None):
        first, last = item.get("original_start_line"), item["original_line"]
    if last is None:  # `position` counts lines of the diff, and not of the file.
        raise Unreadable("a comment has no line; read the request's comments, and not a review's")
    if first is None or item.get("start_side") == "LEFT":
        return last, None
    return first, last


def _gitlab_notes(notes: Sequence[Any]) -> Iterator[ForgeComment]:
    position = dig(notes, 0, "position")
    for number, note in enumerate(notes):
        if dig(note, "system"):
            if dig(note, "body") == "approved this merge request":
                yield replace(_remark(RemarkKind.REVIEW, note), text="", state="approved")
        elif not position:
            yield _remark(RemarkKind.NOTE, note)
        elif number:
            yield _remark(RemarkKind.REPLY, note)
        else:
            place = mark(pick(position, "new_path|old_path"), *_gitlab_lines(position))
            remark = _remark(RemarkKind.INLINE, note)
            yield replace(remark, place=place, commit=dig(position, "head_sha"))


def _gitlab_lines(position: Any) -> tuple[Any, Any]:
    if dig(position, "new_line") is None:
        return NO_LINE, None
    start, end = dig(position, "line_range", "start"), dig(position, "line_range", "end")
    if dig(start, "new_line") and dig(end, "new_line") and dig(start, "type") != "old":
        return start["new_line"], end["new_line"]
    return position["new_line"], None


def _check_run(item: Mapping[str, Any]) -> Iterator[ForgeComment]:
    """`annotations` is no field of GitHub's. We put the run's annotations there."""
    words = (dig(item, "output", part) for part in ("title", "summary", "text"))
    check = replace(
        _remark(RemarkKind.CHECK, item),
        author=f"{dig(item, 'app', 'slug')}[bot]",
        text="\n".join(str(part) for part in words if part),
        commit=item["head_sha"],
        state=str(item["conclusion"] or "pending"),
    )
    yield check
    for note in item.get("annotations") or ():
        if dig(note, "path") != ".github":  # There, Actions reports on the job itself.
            place = mark(dig(note, "path"), dig(note, "start_line"), dig(note, "end_line"))
            text = "\n".join(str(note[part]) for part in ("title", "message") if dig(note, part))
            yield replace(check, kind=RemarkKind.INLINE, text=text, state="", place=place)


def _latest_statuses(items: Sequence[Mapping[str, Any]]) -> list[ForgeComment]:
    """A status is never edited. A later one of the same name takes its place."""
    latest = {}
    for item in sorted(items, key=lambda item: line_number(item.get("id")) or 0):
        status = replace(_remark(RemarkKind.CHECK, item), state=str(pick(item, "state|status")))
        latest[status.author, str(pick(item, "context|name"))] = status
    return list(latest.values())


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


def state_of(remarks: Sequence[ForgeComment], clean_pattern: str | None) -> BotState:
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


def failed_checks(remarks: Sequence[ForgeComment]) -> list[ForgeComment]:
    """A check fails both when the bot finds something and when it crashes."""
    checks = (remark for remark in remarks if remark.kind is RemarkKind.CHECK)
    return [check for check in checks if check.state in _CHECK_FAILED]


def is_called_clean(remark: ForgeComment, clean_pattern: str | None) -> bool:
    return bool(clean_pattern and re.search(clean_pattern, remark.text, re.MULTILINE))


def _notice(remark: ForgeComment, clean_pattern: str | None) -> Notice:
    if remark.kind is RemarkKind.INLINE:
        return Notice.FINISHED
    if remark.kind is RemarkKind.REPLY:
        return Notice.OTHER
    notice = notice_in(remark.text)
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


def _is_overtaken(remark: ForgeComment, finished: Sequence[ForgeComment]) -> bool:
    """Some bots leave "skipped" or "reviewing" standing, and post their verdict below it."""
    if remark.kind is RemarkKind.CHECK or is_marked_as_working(remark.text):
        return False
    return any(_is_a_verdict_after(other, remark.time) for other in finished)


def _is_a_verdict_after(remark: ForgeComment, time: float) -> bool:
    """Inline comments are none, and neither is the empty review around them: more may come."""
    if remark.kind is RemarkKind.REVIEW:
        says_something = bool(remark.text.strip()) or remark.state == "approved"
        return says_something and remark.time >= time  # Forges count in whole seconds.
    return remark.kind is RemarkKind.NOTE and remark.time > time


def _quoted(remark: ForgeComment) -> str:
    words = visible(remark.text)
    if remark.kind is RemarkKind.CHECK:
        return sample(f"{remark.state} {words}")
    return sample(words or remark.text)
