"""What a bot's own words say of its review: under way, refused or finished.

No vendor specifies this wording. So a note counts as a summary only if it reads like one, and
wording that we do not know ends in an error, and never in a clean review.
"""

import re
from enum import Enum, auto

from mutationlab.reviewers.replies.wording import any_of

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
