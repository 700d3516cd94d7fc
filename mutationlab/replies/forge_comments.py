"""A forge's JSON as comments of one shape, whether a reviewer kept it or a command printed it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto
from typing import Any

from mutationlab.replies.agent_output import unpacked
from mutationlab.replies.base import NO_LINE, Unreadable, line_number, mark, pick, sample, shape
from mutationlab.store.journal import StoredFinding
from mutationlab.system import strictjson
from mutationlab.system.strictjson import dig

# Gitea lists a request for a review as a review by the one who is asked.
_NOT_SUBMITTED = ("PENDING", "REQUEST_REVIEW")
_SIGNS = {"user", "noteable_type", "diff_hunk", "side", "original_line", "in_reply_to_id"}
_SPACE = re.compile(r"\s*+")
COPILOT = "copilot-pull-request-reviewer[bot]"


class CommentKind(Enum):
    INLINE = auto()  # It opens a thread on a file.
    REPLY = auto()  # It goes on with such a thread.
    REVIEW = auto()
    NOTE = auto()  # In the request's conversation, where summaries go.
    CHECK = auto()  # A check run or a commit status.


@dataclass(frozen=True)
class ForgeComment:
    kind: CommentKind
    author: str
    text: str
    time: float  # Of its last edit, or 0 if that is unknown.
    commit: str | None = None
    state: str = ""  # A review's or a check's, in lower case.
    place: StoredFinding | None = None


def is_from_a_forge(item: Any) -> bool:
    if not isinstance(item, dict) or "message" in item:
        return False
    if _is_request(item):
        return True
    if "body" in item:
        return bool(item.keys() & _SIGNS)
    return _is_discussion(item) or _is_check_run(item) or _is_status(item)


def comments_of(items: Sequence[Any], commit: str | None, bot: str | None) -> list[ForgeComment]:
    """`commit` is the one that was pushed, where that is known."""
    if strange := [item for item in items if not is_from_a_forge(item)]:
        raise Unreadable(f"unknown shape among a forge's comments: {shape(strange[0])}")
    reviews = {str(item["id"]): item for item in items if _is_review(item) and "id" in item}
    # GitHub wraps each reply in an empty review, which must not pass for a clean one.
    wrappers = {str(i.get("pull_request_review_id")) for i in items if i.get("in_reply_to_id")}
    comments: list[ForgeComment] = []
    for item in items:
        if _is_request(item):
            comments += _description(item, bot)
        elif _is_discussion(item):
            comments += _gitlab_notes(item["notes"])
        elif "noteable_type" in item:
            comments += _gitlab_notes([item])
        elif "path" in item:
            review = reviews.get(str(item.get("pull_request_review_id")), {})
            if review.get("state") not in _NOT_SUBMITTED:
                comments.append(_inline(item, review, commit))
        elif _is_review(item):
            is_wrapper = not item["body"] and str(item.get("id")) in wrappers
            if item["state"] not in _NOT_SUBMITTED and not is_wrapper:
                review = _comment(CommentKind.REVIEW, item)
                state = str(item["state"]).lower()
                comments.append(replace(review, commit=item.get("commit_id"), state=state))
        elif _is_check_run(item):
            comments += _check_run(item)
        elif not _is_status(item):
            comments.append(_comment(CommentKind.NOTE, item))
    return comments + _latest_statuses([item for item in items if _is_status(item)])


def _is_request(item: Mapping[str, Any]) -> bool:
    return {"head", "base", "number"} <= item.keys() or {"source_branch", "iid"} <= item.keys()


def _description(request: Mapping[str, Any], bot: str | None) -> Iterator[ForgeComment]:
    """Only Greptile writes its review there. Other bots describe the change before they review."""
    note = _comment(CommentKind.NOTE, request)
    if summary := note.text.partition("<!-- greptile_comment -->")[2]:
        author = bot if bot and "greptile" in bot.lower() else "greptile-apps[bot]"
        yield replace(note, author=author, text=summary)


def _is_discussion(item: Mapping[str, Any]) -> bool:
    return isinstance(item.get("notes"), list) and "individual_note" in item


def _is_review(item: Mapping[str, Any]) -> bool:
    return {"state", "body", "commit_id"} <= item.keys() and "path" not in item


def _is_check_run(item: Mapping[str, Any]) -> bool:
    return {"head_sha", "status", "conclusion"} <= item.keys()


def _is_status(item: Mapping[str, Any]) -> bool:
    return {"context", "creator"} <= item.keys() or {"sha", "status", "author"} <= item.keys()


def _comment(kind: CommentKind, item: Any) -> ForgeComment:
    author = pick(item, "user.login|author.username|creator.login")
    try:
        written = pick(item, "updated_at|submitted_at|completed_at|finished_at|created_at")
        time = datetime.fromisoformat(str(written)).timestamp()
    except (ValueError, OverflowError, OSError):
        time = 0
    # Copilot puts zero-width spaces into paths, so that they can wrap.
    text = str(pick(item, "body|description") or "").replace("\u200b", "").replace("\r\n", "\n")
    return ForgeComment(kind, str(author or ""), text, time)


def _inline(item: Mapping[str, Any], review: Mapping[str, Any], commit: str | None) -> ForgeComment:
    if item.get("in_reply_to_id"):
        return _comment(CommentKind.REPLY, item)
    comment = _comment(CommentKind.INLINE, item)
    if "resolver" in item:
        # Gitea. `position` is the new file's line, and `commit_id` is what blame says of that line.
        place = mark(item["path"], item.get("position") or NO_LINE)
        return replace(comment, place=place, commit=review.get("commit_id"))
    place = mark(item["path"], *_github_lines(item, as_written=commit is not None))
    return replace(comment, place=place, commit=pick(item, "original_commit_id|commit_id"))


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
                yield replace(_comment(CommentKind.REVIEW, note), text="", state="approved")
        elif not position:
            yield _comment(CommentKind.NOTE, note)
        elif number:
            yield _comment(CommentKind.REPLY, note)
        else:
            place = mark(pick(position, "new_path|old_path"), *_gitlab_lines(position))
            comment = _comment(CommentKind.INLINE, note)
            yield replace(comment, place=place, commit=dig(position, "head_sha"))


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
        _comment(CommentKind.CHECK, item),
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
            yield replace(check, kind=CommentKind.INLINE, text=text, state="", place=place)


def _latest_statuses(items: Sequence[Mapping[str, Any]]) -> list[ForgeComment]:
    """A status is never edited. A later one of the same name takes its place."""
    latest = {}
    for item in sorted(items, key=lambda item: line_number(item.get("id")) or 0):
        status = replace(_comment(CommentKind.CHECK, item), state=str(pick(item, "state|status")))
        latest[status.author, str(pick(item, "context|name"))] = status
    return list(latest.values())


@dataclass(frozen=True)
class ForgeThread:
    """All that stands on one pull request. Its fields are the keys of a forge reviewer's reply."""

    forge_objects: Sequence[Any]  # As the forge gave them.
    bot: str | None = None
    commit: str | None = None  # The one that we pushed.
    trigger: str | None = None  # Our own comment, which may have the bot's login.

    def as_reply(self) -> str:
        return json.dumps(vars(self))

    def comments(self) -> list[ForgeComment]:
        return comments_of(self.forge_objects, self.commit, self.bot)

    def bots_comments(self) -> list[ForgeComment]:
        comments = [each for each in self.comments() if each.text.strip() != self.trigger]
        if self.commit:
            comments = [each for each in comments if each.commit in (self.commit, None, "")]
        authors = {account(each.author) for each in comments if each.kind is not CommentKind.REPLY}
        if self.bot:
            authors = {account(self.bot)}
        elif len(authors) > 1:
            names = ", ".join(sorted(authors)[:5])
            raise Unreadable(f"comments by {names}; say whose count with --bot")
        return [each for each in comments if account(each.author) in authors]


def account(login: str) -> str:
    """Copilot's inline comments have another login than its reviews."""
    return COPILOT if login.lower() == "copilot" else login.lower()


def thread_in(reply: str, wanted: str, bot: str | None) -> ForgeThread | None:
    """None unless the whole reply is a forge's JSON."""
    values = _values_in(reply)
    match values:
        case [{"forge_objects": list(objects), "bot": str(login), "commit": str(commit)} as kept]:
            return ForgeThread(objects, login, commit, kept.get("trigger"))
    objects = unpacked(unpacked(values))  # `gh api --slurp` gives a list of pages.
    if wanted in ("auto", "json", "forge") and any(map(is_from_a_forge, objects)):
        return ForgeThread(objects, bot)
    if wanted == "forge":
        raise Unreadable(f"no review or comment of a forge in {sample(reply)}")
    return None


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
