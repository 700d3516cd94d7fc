"""The JSON objects of GitHub, GitLab and Gitea, each as one remark that somebody made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto
from typing import Any

from mutationlab.reviewers.replies.base import NO_LINE, Unreadable, line_number, mark, pick, shape
from mutationlab.store.journal import Mark
from mutationlab.system.strictjson import dig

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
class Remark:
    kind: RemarkKind
    author: str
    text: str
    time: float  # Of its last edit, or 0 if that is unknown.
    commit: str | None = None
    state: str = ""  # A review's or a check's, in lower case.
    place: Mark | None = None


def is_from_a_forge(item: Any) -> bool:
    if not isinstance(item, dict) or "message" in item:
        return False
    if "body" in item:
        return bool(item.keys() & _SIGNS)
    return _is_discussion(item) or _is_check_run(item) or _is_status(item)


def remarks_of(items: Sequence[Any], commit: str | None) -> list[Remark]:
    """`commit` is the one that was pushed, where that is known."""
    if strange := [item for item in items if not is_from_a_forge(item)]:
        raise Unreadable(f"unknown shape among a forge's comments: {shape(strange[0])}")
    reviews = {str(item["id"]): item for item in items if _is_review(item) and "id" in item}
    # GitHub wraps each reply in an empty review, which must not pass for a clean one.
    wrappers = {str(i.get("pull_request_review_id")) for i in items if i.get("in_reply_to_id")}
    remarks: list[Remark] = []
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


def _remark(kind: RemarkKind, item: Any) -> Remark:
    author = pick(item, "user.login|author.username|creator.login")
    try:
        written = pick(item, "updated_at|submitted_at|completed_at|finished_at|created_at")
        time = datetime.fromisoformat(str(written)).timestamp()
    except (ValueError, OverflowError, OSError):
        time = 0
    return Remark(kind, str(author or ""), str(pick(item, "body|description") or ""), time)


def _inline(item: Mapping[str, Any], review: Mapping[str, Any], commit: str | None) -> Remark:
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


def _gitlab_notes(notes: Sequence[Any]) -> Iterator[Remark]:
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


def _check_run(item: Mapping[str, Any]) -> Iterator[Remark]:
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


def _latest_statuses(items: Sequence[Mapping[str, Any]]) -> list[Remark]:
    """A status is never edited. A later one of the same name takes its place."""
    latest = {}
    for item in sorted(items, key=lambda item: line_number(item.get("id")) or 0):
        status = replace(_remark(RemarkKind.CHECK, item), state=str(pick(item, "state|status")))
        latest[status.author, str(pick(item, "context|name"))] = status
    return list(latest.values())
