"""Whether a commit repaired a bug. `--fixes` and `--replay` share this. In doubt it says no."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from mutationlab.edit import hunks_between
from mutationlab.languages import (
    PYTHON,
    Language,
    is_aside,
    is_code,
    is_copied,
    is_test,
    language_of,
)
from mutationlab.project import tokens
from mutationlab.project.discover import Selection, is_generated
from mutationlab.project.history import Commit, Touched
from mutationlab.project.limits import Unusable
from mutationlab.project.wording import SAYING, is_wording
from mutationlab.python import behaviour
from mutationlab.python.parsing import parse
from mutationlab.system import sourcetext


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![\w-])({'|'.join(patterns)})(?!\w)")


_FAULT = _words(
    r"bugs?|regression|crash\w*|panic\w*|broken?|incorrect\w*|wrong\w*|off[- ]by[- ]one|\w+Error",
    r"leak\w*|race|deadlock|overflow|infinite|hangs?|out of (range|bounds)|nil pointer|segfault",
)
_FIX = _words(
    r"(bug|hot)?fix(e[sd]|ing)?(?!-)|correct\w*|prevent\w*|repair\w*|fail\w*|properly",
    _FAULT.pattern.removeprefix("(?i)"),
)
_OTHER_PURPOSE = _words(
    r"spelling|grammar|wording|(go|js)?docs?|docstrings?|documentation|readme|comments?",
    r"(es|go|py)?lint\w*|flake8?|pep ?8|pyflakes|ruff|vet|staticcheck|golangci\S*|(go)?fmt",
    r"style|clean ?up|refactor\w*|simplif\w+|renam\w+|revert\w*|formatting|prettier",
    r"typings?|typed|type[- ](hint|annotation|check|definition|inference|error|safe)\w*",
    r"mypy|pyright",
    r"deprecat\w+|bump|upgrad\w+|unused|unnecessary|redundant|(?<!fix )warnings",
    r"perf|performance|optimi[sz]\w+|faster|speed\w*|improv\w+|feat|features?|coverage",
    r"ci|(broken|fix(e[sd])?( the)?) (build|tests?|benchmarks?)|compil(e|ation)( error)?$",
)
# As in `fix(parser): ...`, where the project follows Conventional Commits.
_LABEL = re.compile(r"\s*(?P<kind>[A-Za-z]+)\s*(\((?P<scope>[^)]*)\))?!?:\s*")
_OTHER_KINDS = re.compile(
    r"(?i)feat|chore|docs?|refactor|perf|tests?|ci|build|style|types?|release"
)
_OTHER_SCOPES = re.compile(r"(?i)\b(types?|deps|build|tests?|bench\w*)\b")
_FEATURE = re.compile(
    r"(?i)(add|allow|support|implement|expose|export|enable|introduce|provide|accept|new)(s|e?d)?\b"
)
_REVERT = re.compile(r"(?i)\W*revert")
_IMPORT = re.compile(
    r"""\s*(import\b|from \S+ import|use \S+;|using \S+;|#\s*include|require\b|export .* from """
    r"""|(\w+ |[_.] )?"[\w./-]+"\s*$)"""
)
# Words that only a type checker reads.
_TYPE_WORDS = frozenset(
    {"as", "any", "unknown", "readonly", "satisfies", "keyof", "infer", "never"}
)
_TYPE_SIGNS = frozenset(":<>|[]!?&().,")
_TYPE_NAME = re.compile(r"[A-Z]\w*|string|number|boolean|void|undefined|null|object|const")


def reads_as_fix(commit: Commit) -> bool:
    """It says that it fixes something, or comes with a test, and names no other purpose."""
    label = _LABEL.match(commit.subject)
    if label and (
        _OTHER_KINDS.fullmatch(label["kind"]) or _OTHER_SCOPES.search(label["scope"] or "")
    ):
        return False
    if _OTHER_PURPOSE.search(commit.subject):
        return False
    summary = commit.subject[label.end() :] if label else commit.subject
    if _FEATURE.match(summary):  # It may add what was missing, if it says so.
        return bool(_FIX.search(summary) or (_FIX.search(commit.subject) and "missing" in summary))
    return bool(_FIX.search(commit.message)) or has_a_test(commit)


def has_a_test(commit: Commit) -> bool:
    return any(is_test(file.new_path or "") for file in commit.files)


def may_mend_a_fix(commit: Commit) -> bool:
    """Whether lines that it changes may have been wrong. In doubt this one says yes."""
    return bool(_FIX.search(commit.subject) or _REVERT.match(commit.subject)) or reads_as_fix(
        commit
    )


def product_files(selection: Selection, commit: Commit) -> list[Touched]:
    """The code that a commit changes, less tests, examples, build scripts and copies."""

    def is_named(path: str) -> bool:
        """What the user named as a source is never left out by a default."""
        return any(
            s and f"{path}/".startswith(f"{s}/") and is_aside(f"{s}/") for s in selection.sources
        )

    return [
        file
        for file in commit.files
        if is_code(file.path) and not is_copied(file.path) and "/." not in f"/{file.path}"
        if selection.wants(file.path) or not is_test(file.path)
        if is_named(file.path) or not is_aside(file.path)
    ]


def changes_behaviour(commit: Commit, path: str, buggy: bytes, fixed: bytes) -> bool:
    language = language_of(path)
    if language is None or is_generated(fixed):
        return False
    old, new = _changed_code(language, buggy, fixed)
    if _changes_only_names_or_words(old, new, says_typo="typo" in commit.subject.lower()):
        return False
    if language is PYTHON:
        try:
            return behaviour.changes_behaviour(parse(path, buggy).tree, parse(path, fixed).tree)
        except Unusable:  # Such as Python 2, of which its tokens must tell.
            pass
    return _tokens_change_behaviour(old, new, language)


def _changed_code(language: Language, buggy: bytes, fixed: bytes) -> tuple[list[str], list[str]]:
    """The lines of code that only one side has, less imports."""
    old, new = (
        [*tokens.code_of(language, sourcetext.lines(sourcetext.decode(data))).values()]
        for data in (buggy, fixed)
    )
    hunks = hunks_between(new, old)
    removed = [old[line - 1] for hunk in hunks for line in hunk.planted]
    added = [new[line - 1] for hunk in hunks for line in hunk.twin]
    return [x for x in removed if not _IMPORT.match(x)], [x for x in added if not _IMPORT.match(x)]


def _token_changes(old: Sequence[str], new: Sequence[str]) -> list[tuple[list[str], list[str]]]:
    left, right = (
        [token for line in side for token in tokens.tokens_of(line) if token not in ",;"]
        for side in (old, new)
    )
    steps = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
    return [(left[a:b], right[c:d]) for step, a, b, c, d in steps if step != "equal"]


def _changes_only_names_or_words(old: Sequence[str], new: Sequence[str], says_typo: bool) -> bool:
    changes = _token_changes(old, new)
    if not changes or any(len(left) != 1 or len(right) != 1 for left, right in changes):
        return False
    pairs = [(left[0], right[0]) for left, right in changes]
    if all(tokens.is_string(left) and tokens.is_string(right) for left, right in pairs):
        return says_typo
    # A rename changes every mention. One changed mention is a wrong name, and so a bug.
    kept = tokens.names_in(new)
    is_swap = all(left.isidentifier() and right.isidentifier() for left, right in pairs)
    return is_swap and all(
        left not in kept and pairs.count((left, right)) > 1 for left, right in pairs
    )


def _tokens_change_behaviour(old: Sequence[str], new: Sequence[str], language: Language) -> bool:
    names = tokens.names_in([*old, *new])
    is_message = any(SAYING.fullmatch(name) or name.endswith("Error") for name in names)
    for left, right in _token_changes(old, new):
        if len(left) == len(right) == 1 and all(map(tokens.is_string, left + right)):
            is_cosmetic = is_wording(left[0][1:-1], right[0][1:-1], is_message)
        else:
            is_cosmetic = language.erases_types and _is_a_type([*left, *right])
        if not is_cosmetic:
            return True
    return False


def _is_a_type(changed: Sequence[str]) -> bool:
    names = [token for token in changed if token not in _TYPE_SIGNS and token not in _TYPE_WORDS]
    is_marked = ":" in changed or not _TYPE_WORDS.isdisjoint(changed) or {"<", ">"} <= set(changed)
    return is_marked and all(map(_TYPE_NAME.fullmatch, names))
