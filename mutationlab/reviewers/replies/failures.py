"""Signs that a command failed, whatever it printed on the way."""

import re
from collections.abc import Collection, Sequence

from mutationlab.llm.faults import hopeless
from mutationlab.reviewers.replies import quoted
from mutationlab.reviewers.replies.base import Unreadable
from mutationlab.reviewers.replies.places import BatchNames, opens_with_place, places_in
from mutationlab.store.journal import Mark

_TRACEBACK = "Traceback (most recent call last):"
_UNREAD = re.compile(
    r"^(warning: (Failed to lint|No Python files found).*"
    r"|Found .*\(errors prevented further checking\)|Files skipped \([1-9]\d*\):\s.*)",
    re.MULTILINE,
)
_LAST_WORDS = re.compile(r"\W*(error|fatal|panic|critical)\b", re.IGNORECASE)
_SERVICE = re.compile(r"rate.limit|unauthori[sz]ed|api.key|quota|overloaded", re.IGNORECASE)
_NO_SURRENDER = re.compile(r"(?i)retry|\d (problem|error|issue|finding|violation)")
_TROUBLE = re.compile(
    r"\b(error|fail(ed|ure)|fatal|panic(ked)?|denied|refused|unauthori[sz]ed|timed out"
    r"|rate limit(ed)?|quota)\b|\w(Error|Exception)\b|: (command )?not found",
    re.IGNORECASE,
)
_NO_TROUBLE = re.compile(
    r"\b(0|no) (error|fail)\w*|^.*(warn|retry).*(\n +.*)?", re.IGNORECASE | re.M
)


def cannot_start(code: int | None, err: str) -> str | None:
    """Why a command that failed will fail on every batch, if that is so."""
    if code == 127 and re.search("not found|No such file", err):
        return "a program is missing"
    if err.startswith("bwrap: "):
        return "the command cannot start in the sandbox; --sandbox-allow PATH shows it more"
    return None


def refused_by_service(out: str, err: str) -> str | None:
    """Why no call can work, from the last words of a command that failed."""
    last_words = [*quoted.blanked(err).split("\n")[-50:], out.rstrip().rpartition("\n")[2][:500]]
    # The code under review may speak of keys and quotas too.
    return hopeless("\n".join(line for line in last_words if not opens_with_place(line)))


def refuse_crash(code: int, out: str, err: str, names: BatchNames) -> None:
    """Findings before a crash are half a review. Exit 1 alone is how linters report findings."""
    if code < 0 or code >= 124 or (code and _TRACEBACK in err):
        raise Unreadable("the reviewer crashed")
    if unread := _UNREAD.search(err) or _UNREAD.search(out[-10_000:]):
        raise Unreadable(f"the linter could not read a file: {' '.join(unread[0][:300].split())}")
    for stream in (err, out if code else ""):
        last = stream.rstrip().rpartition("\n")[2][:500]
        goes_on = _NO_SURRENDER.search(last) or any(places_in(last, names))
        is_error = _LAST_WORDS.match(last) and not goes_on
        if is_error and (_SERVICE.search(last) or (code > 1 and stream is err)):
            raise Unreadable(f"the reviewer gave up: {last}")


def refuse_log_lines(marks: Sequence[Mark], names: BatchNames, like_a_linter: bool) -> None:
    """For a command that exited with an error: places in its own code are no findings."""
    if any(names.in_batch(mark.path) for mark in marks):
        return
    # A linter may report on context files alone.
    if not like_a_linter or all(re.match(r"\w+(Warning|Error):", mark.message) for mark in marks):
        raise Unreadable(
            f"no finding on the batch, only on {marks[0].path}: {marks[0].message[:200]}"
        )


def refuse_complaints(err: str, paths: Collection[str]) -> None:
    """For a command that printed nothing."""
    rest = _NO_TROUBLE.sub("", err)
    if _TROUBLE.search(rest) or any(re.search(rf"{re.escape(path)}[:(]\d", rest) for path in paths):
        raise Unreadable("no output, and complaints on standard error, which is not read")
