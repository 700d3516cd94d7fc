"""What a bot's comments say: whether it has finished, and what it found. Silence is no review."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from urllib.parse import unquote

from mutationlab.replies.base import BatchNames, Unreadable, any_of, mark, places_in, sample
from mutationlab.replies.forge_comments import CommentKind, ForgeComment, ForgeThread
from mutationlab.replies.text_formats import LONGEST_MESSAGE
from mutationlab.store.journal import StoredFinding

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
# Codex keeps a table, with a row for each kind of review.
_STATUS_TABLE = re.compile(r"^\| Review \| Status \|.*\n\|.*((?:\n\|.*)*+)", re.MULTILINE)
_STATUS = re.compile(r"^\|[^|\n]*+\|[^\w|\n]*+(\w*+)", re.MULTILINE)
_WORKING = any_of(
    r"\b(?:review|analysis|summary|status)(?: is)?(?: still| now)?[^\w\n]{1,6}"
    r"(?:in.progress|under ?way|started|queued|pending|running|triggered|requested|will follow)",
    r"\b(?:i'm|i am|is|currently|now|still|started|starting) (?:currently |now |still |my |the )?"
    r"(?:reviewing|analy[sz]ing|processing new|working on (?:it|this)|review\b)",
    rf"{_LINE_START}(?:analy[sz]ing|working|preparing|processing|in progress)\b",
    rf"{_LINE_START}reviewing\b(?! files that changed)",
    r"\b(?:please wait|hang tight|will (?:post|review)\b)",
)
_REFUSED = any_of(
    r"\b(?:summary|status)[^\w\n]{1,6}(?:failed|cancell?ed|skipped|timed out|unavailable)",
    r"\breviews?(?: was| is| are| has been)?[^\w\n]{1,6}"
    r"(?:skipped|paused|failed|cancell?ed|disabled|rate.limited|limit|not (?:completed|performed))",
    # A review may list single files that it left out.
    r"(?<!files )\b(?:skipp(?:ed|ing)|paused) (?:\w++ ){0,2}(?:review|request|pr)\b",
    r"(?:\b(?:unable|failed) to|(?:n't|not) able to|n't|\bcannot|(?<!files )\bnot) "
    r"(?:be )?(?:review|(?:start|run|complete|finish|generate|create) "
    r"(?:\w++ ){0,2}(?:review|summary))",
    rf"{_LINE_START}(?:skipped|rate.?limit(?:ed| exceeded| reached)|quota (?:exceeded|reached))",
    r"\b(?:you(?:'ve| have)?|has|have) (?:reached|exceeded|hit|used) (?:\S++ ){0,6}(?:limit|quota)",
    r"\b(?:encountered an error|action not completed|out of credits|trial has (?:ended|expired))",
    r"\btoo (?:many files|large) (?:changed |to |for )(?:for )?review|\btry again (?:later|in \d)",
)
_BUGS = r"(?:\w++ ){0,2}(?:bug|comment|concern|finding|issue|problem|suggestion)s?\b"
_FINISHED = any_of(
    rf"\b(?:no|\d++) {_BUGS}",
    # As a heading. In a sentence, the word may be about a summary that was not made.
    rf"{_LINE_START}(?:\w++ ){{0,3}}(?:walkthrough|summary|overview)(?: of| by|:|$)",
    r"\b(?:lgtm|looks (?:good|fine)|all (?:good|clear)|reviewed)\b",
    r"\breview (?:is )?(?:completed?|finished|done)\b|\bfinished (?:\w++ )?review",
    r"\bnothing (?:to report|found)|\bfound nothing|\bactionable comments posted",
    r"n't find any\b|\bno (?:\w++ )?feedback|\bfindings: none|\bconfidence score: \d",
)
# What a bot answers to a command, also when it then reviews nothing.
_RECEIPT = any_of(r"auto-generated reply by coderabbit", r"\bactions? performed\b")
_CLAIMS_FINDINGS = any_of(
    r"\b(?:actionable comments posted|findings): [1-9]|\b[1-9]\d*+ open findings?",
    rf"\b(?:generated|found|posted|left) [1-9]\d*+ {_BUGS}",
)


class Notice(Enum):
    WORKING = auto()
    REFUSED = auto()
    FINISHED = auto()
    OTHER = auto()


def _notice_in(text: str) -> Notice:
    if _MARKED_AS_WORKING.search(text):
        return Notice.WORKING
    if table := _STATUS_TABLE.search(_visible(text)):
        states = set(_STATUS.findall(table[1].lower()))
        if states & {*_CHECK_GAVE_UP, *_CHECK_FAILED}:
            return Notice.REFUSED
        return Notice.FINISHED if states == {"completed"} else Notice.WORKING
    opening = _visible(text)[:_OPENING]
    if _MARKED_AS_REFUSED.search(text) or _REFUSED.search(opening):
        return Notice.REFUSED
    if _RECEIPT.search(text):
        return Notice.OTHER
    if _WORKING.search(opening):
        return Notice.WORKING
    return Notice.FINISHED if _FINISHED.search(opening) else Notice.OTHER


def _visible(text: str) -> str:
    """The words of some Markdown, less its markup and blank lines."""
    lines = (" ".join(line.split()) for line in _MARKUP.sub("", text).split("\n"))
    return "\n".join(line for line in lines if line)


_CHECK_GAVE_UP = ("skipped", "cancelled", "canceled", "timed_out", "stale", "error")
_CHECK_FAILED = ("failure", "failed", "action_required")
_CHECK_IS_OVER = ("success", "neutral", "warning", *_CHECK_GAVE_UP, *_CHECK_FAILED)


def state_of(comments: Sequence[ForgeComment], clean_pattern: str | None) -> tuple[Notice, str]:
    """How far the bot is, and why there is no review. `comments` are its own, on our commit."""
    has_findings = any(each.place or _may_list_findings(each.text) for each in comments)
    said = [(comment, _notice(comment, clean_pattern, has_findings)) for comment in comments]
    finished = [comment for comment, notice in said if notice is Notice.FINISHED]
    standing = [(each, notice) for each, notice in said if not _is_overtaken(each, finished)]
    for state, words in ((Notice.WORKING, "had not finished"), (Notice.REFUSED, "did not review")):
        for comment, notice in standing:
            if notice is state:
                return state, f"the bot {words}: {_quoted(comment)}"
    if finished:
        return Notice.FINISHED, ""
    if failed := _failed_checks(comments):
        return Notice.REFUSED, f"the bot's check failed: {_quoted(failed[0])}"
    reason = "the bot left no review, summary or finished check"
    if comments:
        reason += f" (if this is its summary, give --clean-pattern): {_quoted(comments[-1])}"
    return Notice.WORKING, reason


def _failed_checks(comments: Sequence[ForgeComment]) -> list[ForgeComment]:
    """A check fails both when the bot finds something and when it crashes."""
    checks = (comment for comment in comments if comment.kind is CommentKind.CHECK)
    return [check for check in checks if check.state in _CHECK_FAILED]


def is_called_clean(text: str, clean_pattern: str | None) -> bool:
    return bool(clean_pattern and re.search(clean_pattern, text, re.MULTILINE))


def _notice(comment: ForgeComment, clean_pattern: str | None, has_findings: bool) -> Notice:
    if comment.kind is CommentKind.INLINE:
        return Notice.FINISHED
    if comment.kind is CommentKind.REPLY:
        return Notice.OTHER
    notice = _notice_in(comment.text)
    if notice is Notice.OTHER and is_called_clean(comment.text, clean_pattern):
        notice = Notice.FINISHED
    if comment.kind is CommentKind.CHECK:
        return _notice_of_check(comment.state, notice)
    # Words that we do not know can end a review that has findings, and never a clean one.
    is_verdict = comment.state == "approved" or has_findings
    ends = (comment.kind is CommentKind.REVIEW and is_verdict) or _may_list_findings(comment.text)
    return Notice.FINISHED if notice is Notice.OTHER and ends else notice


def _may_list_findings(text: str) -> bool:
    return bool(_sections(text) or _LINK.search(text))


def _notice_of_check(state: str, in_words: Notice) -> Notice:
    """A bot may pass its check when it skips a review, so the words count before the colour."""
    if state not in _CHECK_IS_OVER:
        return Notice.WORKING
    if state in _CHECK_GAVE_UP or in_words is Notice.REFUSED:
        return Notice.REFUSED
    if state == "success" or (in_words is Notice.FINISHED and state not in _CHECK_FAILED):
        return Notice.FINISHED
    return Notice.OTHER


def _is_overtaken(comment: ForgeComment, finished: Sequence[ForgeComment]) -> bool:
    """Some bots leave "skipped" or "reviewing" standing, and post their verdict below it."""
    is_kept_current = _MARKED_AS_WORKING.search(comment.text) or _STATUS_TABLE.search(comment.text)
    if comment.kind is CommentKind.CHECK or is_kept_current:
        return False
    return any(_is_a_verdict_after(other, comment.time) for other in finished)


def _is_a_verdict_after(comment: ForgeComment, time: float) -> bool:
    """Inline comments are none, and neither is the empty review around them: more may come."""
    if comment.kind is CommentKind.REVIEW:
        says_something = bool(comment.text.strip()) or comment.state == "approved"
        return says_something and comment.time >= time  # Forges count in whole seconds.
    return comment.kind is CommentKind.NOTE and comment.time > time


def _quoted(comment: ForgeComment) -> str:
    words = _visible(comment.text)
    if comment.kind is CommentKind.CHECK:
        return sample(f"{comment.state} {words}")
    return sample(words or comment.text)


# The findings that a bot writes into a review's body, with no inline comment.
#
# Each section's heading counts its findings. If we read fewer, the layout has changed, and the
# review is an error.

_HEADING = re.compile(
    r"\W*+(?:(?P<title>[\w ]{0,40}\b(?:comments|previously missed)\b[\w ]{0,40}) "
    r"\((?P<count>\d{1,6})\)"
    r"|(?P<missed>\d{1,6}) previously missed issues?)",
    re.IGNORECASE,
)
_PRAISE = re.compile(r"additional comments|lgtm|review comments", re.IGNORECASE)
_FILE = re.compile(r"<summary>(?P<path>.{1,1000}) \(\d++\)</summary>")
_LINES = r"(?P<line>\d{1,9})(?:-(?P<end>\d{1,9}))?"
_UNDER_A_FILE = re.compile(rf"(?:Line range hint )?`{_LINES}`:(?P<text>.*)")
_WITH_ITS_FILE = re.compile(rf"(?:\*\*|`)(?P<path>[^`]{{1,1000}}?):{_LINES}(?:\*\*|`)(?P<text>)")
# Greptile numbers them.
_NUMBERED = re.compile(rf"\d++\. `(?P<path>[^`]{{1,1000}})`, lines? {_LINES}(?P<text>).*")
_SPAN = r"#L(?P<line>\d{1,9})(?:-L(?P<end>\d{1,9}))?"
_LINK = re.compile(rf"^https?://\S{{1,500}}?/blob/\w++/(?P<path>[^\s#]++){_SPAN} *$", re.MULTILINE)
_END_OF_TEXT = re.compile(r"</?(?:details|blockquote)|---$")
# A bot makes one comment for a fault that recurs, and lists the other places in it.
_ALSO = re.compile(
    r"(?:^Also applies to:|also appears (?:on|in the following locations of the same file:))"
    r"((?:[\d\s,-]|lines?\b|and\b)++)",
    re.MULTILINE,
)
_SITE = re.compile(rf"<file>(?P<path>[^<]++)</file>\s*+<line_range>{_LINES}")  # CodeRabbit.
_LOCATIONS = re.compile(r"<!-- LOCATIONS START([^<>]*+)")  # Bugbot.
_LOCATION = re.compile(rf"^ *+(?P<path>[^#\n]++){_SPAN}", re.MULTILINE)


def _folded_findings(body: str) -> Iterator[StoredFinding]:
    for title, count, lines in _sections(body):
        if _PRAISE.search(title) and not any(map(_NUMBERED.match, lines)):
            continue
        found = list(_findings_in(lines))[:count]
        if len(found) < count:
            folded = f"the review folds {count} findings under {title!r}"
            raise Unreadable(f"{folded}, and only {len(found)} could be read")
        yield from found


def _linked_findings(body: str) -> Iterator[StoredFinding]:
    """Codex heads each with a link to its lines, where it cannot comment on the diff."""
    for link in _LINK.finditer(body):
        text = body[link.end() : link.end() + LONGEST_MESSAGE].partition("<details")[0]
        yield mark(unquote(link["path"]), link["line"], link["end"], _LINK.split(text)[0].strip())


def _with_other_places(found: StoredFinding) -> Iterator[StoredFinding]:
    text = found.message
    yield found
    for place in (
        *re.finditer(_LINES, " ".join(_ALSO.findall(text))),
        *_SITE.finditer(text),
        *_LOCATION.finditer("\n".join(_LOCATIONS.findall(text))),
    ):
        other = mark(place.groupdict().get("path", found.path), place["line"], place["end"])
        yield found._replace(path=other.path, line=other.line, end_line=other.end_line)


def _sections(body: str) -> list[tuple[str, int, list[str]]]:
    """Each one's title, the number of findings that this counts, and its lines outside code."""
    sections: list[tuple[str, int, list[str]]] = []
    fence = ""
    for quoted in body.split("\n"):
        line = quoted.lstrip("> \t").rstrip()
        # Code with a stray fence in it must not hide the next section.
        may_be_heading = "<summary>" in line or (not fence and line.startswith(("#", "**")))
        if may_be_heading and (heading := _HEADING.fullmatch(_visible(line))):
            title, count = heading["title"] or "previously missed", heading["count"]
            sections.append((title, int(count or heading["missed"]), []))
            fence = ""
        elif fence:
            if line.startswith(fence) and not line.strip("`"):
                fence = ""
        elif opening := re.fullmatch(r"(`{3,}+)[^`]*+", line):
            fence = opening[1]
        elif sections:
            sections[-1][2].append(line)
    return sections


def _findings_in(lines: Sequence[str]) -> Iterator[StoredFinding]:
    path = None
    for number, line in enumerate(lines):
        if file := _FILE.search(line):
            path = file["path"].replace("\\_", "_")
        elif place := _WITH_ITS_FILE.fullmatch(line) or _NUMBERED.fullmatch(line):
            yield _finding(place["path"].replace("\\_", "_"), place, lines[number + 1 :])
        elif path and (place := _UNDER_A_FILE.fullmatch(line)):
            yield _finding(path, place, lines[number + 1 :])


def _finding(path: str, place: re.Match[str], below: Sequence[str]) -> StoredFinding:
    text, ended = [place["text"]], False
    for line in below:
        if any(form.fullmatch(line) for form in (_WITH_ITS_FILE, _UNDER_A_FILE, _NUMBERED)):
            break
        if _END_OF_TEXT.match(line):
            ended = True
        # Other places may follow a folded suggestion.
        if not ended or _ALSO.search(line) or line.startswith(("<file>", "<line_range>")):
            text.append(line)
    return mark(path, place["line"], place["end"], "\n".join(filter(None, text)).strip())


def bot_findings(
    thread: ForgeThread, names: BatchNames, clean_pattern: str | None
) -> list[StoredFinding]:
    comments = thread.bots_comments()
    state, reason = state_of(comments, clean_pattern)
    if state is not Notice.FINISHED:
        authors = sorted({each.author for each in thread.comments() if each.author})
        if authors and not comments:  # This shows a slip in --bot.
            reason += f"; --bot is {thread.bot}, and these wrote: {', '.join(authors[:5])}"
        raise Unreadable(reason)
    marks = []
    for comment in comments:
        if comment.place:
            marks.append(comment.place._replace(message=comment.text))
        elif comment.kind in (CommentKind.REVIEW, CommentKind.NOTE):
            marks += [*_folded_findings(comment.text), *_linked_findings(comment.text)]
    if not marks:
        _refuse_unless_clean(comments, names, clean_pattern)
    everywhere = (each for found in marks for each in _with_other_places(found))
    return list(dict.fromkeys(m._replace(message=m.message[:LONGEST_MESSAGE]) for m in everywhere))


def _refuse_unless_clean(
    comments: Sequence[ForgeComment], names: BatchNames, clean_pattern: str | None
) -> None:
    """We read no finding, so nothing may suggest that the bot had one, or that it broke down."""
    if any(is_called_clean(comment.text, clean_pattern) for comment in comments):
        return
    if _failed_checks(comments):
        raise Unreadable("the bot's check failed, and it left no finding")
    for comment in comments:
        text = comment.text
        if comment.state == "changes_requested":
            raise Unreadable(f"the bot asks for changes, and left no finding: {sample(text)}")
        if _CLAIMS_FINDINGS.search(_visible(text)[:_OPENING]) or '"has_any_findings":true' in text:
            raise Unreadable(f"the bot counts findings that are not there: {sample(text)}")
        if comment.kind is not CommentKind.REPLY and not _sections(text):
            for line in text.split("\n"):
                if any(names.in_batch(place.path) for place in places_in(line, names)):
                    raise Unreadable(f"the bot's summary may hold a finding: {sample(line)}")
    for review in (each for each in comments if each.kind is CommentKind.REVIEW):
        if review.text.strip() and _notice(review, None, has_findings=False) is Notice.OTHER:
            advice = "if that means clean, give --clean-pattern"
            raise Unreadable(f"a review in unknown words ({advice}): {_quoted(review)}")
