"""What a commit's message says that it is for. The words serve only where content cannot tell."""

import re
from enum import Enum, auto
from functools import lru_cache


class Purpose(Enum):
    FIX = auto()
    FIX_IF_TESTED = auto()  # It closes an issue.
    UNKNOWN = auto()
    OTHER = auto()


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![\w-])({'|'.join(patterns)})(?!\w)")


_SYMPTOM = _words(
    r"crash\w*|panic\w*|incorrect\w*|wrong\w*|off[- ]by[- ]one|leak\w*|race|deadlock|overflow",
    r"infinite|hangs?|out of (range|bounds)|nil pointer|segfault",
)
_FIX = _words(
    r"(bug|hot)?fix(e[sd]|ing)?(?!-)|correct\w*|prevent\w*|repair\w*|properly",
    r"bugs?|regression|broken?",
)
# These may change what the code does, and still mend no bug.
_OTHER_PURPOSE = _words(
    r"\w*lint\w*|clippy|flake8?|ruff|vet|staticcheck|mypy|pyright|typings?|warnings?|deprecat\w+",
    r"style|clean ?up|refactor\w*|simplif\w+|revert\w*|bump|unused|unnecessary|redundant",
    r"perf|performance|optimi[sz]\w+|faster|speed\w*|improv\w+|coverage|ci|build|merge$",
    r"(error|log) messages?|(unit|broken|failing|flaky|fix(e[sd])?( the)?) tests?",
)
_ISSUE = _words(
    r"(bug|issue):? #?\d+",
    r"fix(e[sd])?( for)?( issue| bug)?:? ((#|gh-|(?-i:[A-Z]+-))\d+|https?://\S+)",
)
# A file's name, quoted code, and "fixed" as an adjective.
_SAYS_NOTHING = _words(r"[\w/-]+\.[a-z]\w*|`[^`]*`|(an?|the|to|of|for|with|us(e[sd]?|ing)) fixed")
# As in `fix(parser): ...`, where the project follows Conventional Commits.
_LABEL = re.compile(r"\s*[A-Za-z]+\s*(\([^)]*\))?!?:")
_OTHER_LABEL = _words(r"feat|chore|docs?|refactor|perf|style|ci|build|tests?|types?|release|deps")
_FEATURE = re.compile(
    r"(?i)\W*(add|allow|support|implement|expose|export|enable|introduce|provide|accept|new|detect"
    r"|(panic|throw|raise)(?=( \w+)? (if|when|on|an?)\b))(s|e?d)?\b(?!.*\b(fix|missing|prevent))"
)
_MERGED = re.compile(
    r"(?i)\AMerged?\b( pull request| PR|[\w -]*branch)?( ?\S*[\d']| (from|into|of) \S+)*\W*"
)


@lru_cache(maxsize=1024)
def purpose_of(message: str) -> Purpose:
    subject = message.strip().partition("\n")[0]
    label = match[0] if (match := _LABEL.match(subject)) else ""
    words = _SAYS_NOTHING.sub("", _ISSUE.sub("", subject))
    if _OTHER_LABEL.search(label):
        return Purpose.OTHER
    is_feature = _FEATURE.match(words.removeprefix(label))
    if _SYMPTOM.search(words) and not is_feature:
        return Purpose.FIX
    if _OTHER_PURPOSE.search(words):
        return Purpose.UNKNOWN if _FIX.search(words) else Purpose.OTHER
    if is_feature:
        return Purpose.UNKNOWN
    if _FIX.search(words) and "typo" not in words.lower():
        return Purpose.FIX
    # An issue may as well have asked for a feature, and some trackers call every issue a bug.
    closes_an_issue = any(each[0].lower().startswith("fix") for each in _ISSUE.finditer(subject))
    return Purpose.FIX_IF_TESTED if closes_an_issue else Purpose.UNKNOWN


def title_of_merge(message: str) -> str:
    """The message, less the words that git or a forge began it with."""
    return _MERGED.sub("", message.strip())
