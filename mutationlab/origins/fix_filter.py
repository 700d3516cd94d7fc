"""Whether a commit reads as a bug fix. `--fixes` and `--replay` share this. In doubt it says no."""

import re

from mutationlab.languages import is_aside, is_code, is_copied, is_test
from mutationlab.project.discover import Selection
from mutationlab.project.history import Commit, Touched


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![\w-])({'|'.join(patterns)})(?!\w)")


_FIX = _words(
    r"(bug|hot)?fix(e[sd]|ing)?(?!-)|correct\w*|prevent\w*|repair\w*|properly|bugs?|regression",
    r"crash\w*|panic\w*|broken?|incorrect\w*|wrong\w*|off[- ]by[- ]one|fail\w*",
    r"leak\w*|race|deadlock|overflow|infinite|hangs?|out of (range|bounds)|nil pointer|segfault",
)
# A subject with one of these may be a fix, if something else says so too.
_CARE = _words(
    r"handl(e[sd]?|ing)|avoid\w*|guard\w*|ensure\w*|don'?t|do not|never|skip\w*|ignor\w+",
    r"preserv\w+|respect\w*|honou?r\w*|resolv\w+|escap\w+|reject\w*|missing|empty",
    r"(?-i:[A-Z]\w+Error)",
    r"security|vulnerab\w+|commit from fork",  # The last is how GitHub merges an advisory's fix.
)
_FIXED_AS_ADJECTIVE = _words(r"(an?|the|to|of|for|with|us(e[sd]?|ing)) fixed")
_TYPO = _words(r"typos?")
# An issue may as well have asked for a feature: `Fixed #100`.
_ONLY_AN_ISSUE = re.compile(r"(?i)(\W|\d|fix(e[sd])?|for|issues?|and|https?://\S+)*")
_SMALLEST_FEATURE = 5  # Lines added and removed.
_OTHER_PURPOSE = _words(
    r"(mis)?spell\w+|grammar|wording|(go|js)?docs?|docstrings?|documentation|readme|comments?",
    r"(es|go|py)?lint\w*|flake8?|pep ?8|pyflakes|ruff|vet|staticcheck|golangci\S*|(go)?fmt",
    r"style|clean ?up|refactor\w*|simplif\w+|renam\w+|revert\w*|formatting|prettier|indent\w*",
    r"typings?|typed|types|mypy|pyright|generics?|infer\w*",
    r"type[- ](hint|annotation|check|definition|error|safe|mismatch|regression|incompat)\w*",
    r"deprecat\w+|bump|upgrad\w+|min(imum)? version|unused|not used|warnings",
    r"unnecessary|redundant|repeated|(unhandled|unchecked) errors|reproducib\w+",
    r"perf|performance|optimi[sz]\w+|faster|speed\w*|improv\w+|reduc\w+|feat|features?|coverage",
    r"ci|build|compil(e|ation|er) (error|issue)s?|benchmarks?|(error|log|warning) messages?",
    r"(unit|more|broken|failing|flaky|fix(e[sd])?( the)?) tests?",
)
# As in `fix(parser): ...`, where the project follows Conventional Commits.
_LABEL = re.compile(r"\s*(?P<kind>[A-Za-z]+)\s*(\((?P<scope>[^)]*)\))?!?:\s*")
_OTHER_KIND = re.compile(r"(?i)feat|chore|docs?|refactor|perf|tests?|ci|build|style|types?|release")
_OTHER_SCOPE = _words(r"types?|deps|build|tests?|bench\w*")
_FEATURE = re.compile(
    r"(?i)(add|allow|support|implement|expose|export|enable|introduce|provide|accept|new|detect"
    r"|(panic|throw|raise)(?=( \w+)? (if|when|on|an?)\b))(s|e?d)?\b"
)
_ADDS_A_CURE = _words(r"fix(e[sd])?(?!-)|missing|prevent|avoid|guard")
_REVERT = re.compile(r"(?i)\W*revert")


def reads_as_fix(commit: Commit) -> bool:
    """Its subject says so, or hints at it with other evidence, and names no other purpose."""
    subject, label = commit.subject, _LABEL.match(commit.subject)
    if label and (
        _OTHER_KIND.fullmatch(label["kind"]) or _OTHER_SCOPE.search(label["scope"] or "")
    ):
        return False
    summary = subject[label.end() :] if label else subject
    if _OTHER_PURPOSE.search(subject) or (
        _FEATURE.match(summary) and not _ADDS_A_CURE.search(summary)
    ):
        return False
    if _FIX.search(_FIXED_AS_ADJECTIVE.sub("", subject)):
        return has_a_test(commit) or not _needs_a_test(commit)
    return bool(_CARE.search(subject) and (has_a_test(commit) or _FIX.search(commit.message)))


def _needs_a_test(commit: Commit) -> bool:
    size = sum(sum(file.counts) for file in commit.files if file.counts and is_code(file.path))
    may_be_a_feature = _ONLY_AN_ISSUE.fullmatch(commit.subject) and size >= _SMALLEST_FEATURE
    return bool(may_be_a_feature or _TYPO.search(commit.subject))


def has_a_test(commit: Commit) -> bool:
    return any(is_test(file.new_path or "") for file in commit.files)


def may_mend_a_fix(commit: Commit) -> bool:
    """Whether lines that it changes may have been wrong. In doubt this one says yes."""
    says_so = _FIX.search(commit.subject) or _REVERT.match(commit.subject)
    return bool(says_so) or reads_as_fix(commit)


def product_files(selection: Selection, commit: Commit) -> list[Touched]:
    """The code that a commit changes, less tests, examples, build scripts and copies."""
    # What the user named as a source is never left out by a default.
    named = tuple(f"{source}/" for source in selection.sources if is_aside(f"{source}/"))
    return [
        file
        for file in commit.files
        if is_code(file.path) and not is_copied(file.path) and "/." not in f"/{file.path}"
        if selection.wants(file.path) or not is_test(file.path)
        if file.path.startswith(named) or not is_aside(file.path)
    ]
