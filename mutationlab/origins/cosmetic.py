"""Whether a change to a file changes what it does, or only its words, names, types or layout."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from mutationlab.edit import hunks_between
from mutationlab.languages import PYTHON, Language, language_of
from mutationlab.project import tokens
from mutationlab.project.discover import is_generated
from mutationlab.project.limits import Unusable
from mutationlab.project.typescript import without_types
from mutationlab.project.wording import SAYING, is_wording
from mutationlab.python import behaviour
from mutationlab.python.parsing import parse
from mutationlab.system import sourcetext

_IMPORT = re.compile(
    r"""\s*(import\b|from \S+ import|use \S+;|using \S+;|#\s*include|require\b|export .* from """
    r"""|(\w+ |[_.] )?"[\w./-]+"\s*$)"""
)
_VERSION = re.compile(r"\s*((export|const|var|let|static|final) )*\w*(?i:version|Ver)\b.{0,20}=")
_PROSE = re.compile(r"\s*([A-Za-z][\w'()]*[,.]? ){6}")  # A line inside a long string.
_FUNCTION_NAME = re.compile(r"(return (async )?function) \w*(?=\()")
_WORD_IN_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


class _Swap(NamedTuple):
    """Tokens, and those that take their place."""

    old: list[str]
    new: list[str]

    def is_of(self, kind: Callable[[str], bool]) -> bool:
        return len(self.old) == len(self.new) == 1 and kind(self.old[0]) and kind(self.new[0])


def changes_behaviour(path: str, buggy: bytes, fixed: bytes, subject: str) -> bool:
    language = language_of(path)
    if language is None or is_generated(fixed):
        return False
    old, new = _changed_code(language, buggy, fixed)
    swaps = _swaps(old, new)
    if swaps and _is_a_rename(swaps, new):
        return False
    if re.search(r"(?i)typo|misspel", subject) and all(s.is_of(tokens.is_string) for s in swaps):
        return False
    if language is PYTHON:
        try:
            return behaviour.changes_behaviour(parse(path, buggy), parse(path, fixed))
        except Unusable:  # Such as Python 2, of which its tokens must tell.
            pass
    if _unnamed(old) == _unnamed(new) or all(map(_PROSE.match, [*old, *new])):
        return False
    words = (w for name in tokens.names_in([*old, *new]) for w in _WORD_IN_A_NAME.findall(name))
    is_message = any(map(SAYING.fullmatch, words))
    return not all(
        swap.is_of(tokens.is_string)
        and is_wording(swap.old[0][1:-1], swap.new[0][1:-1], is_message)
        for swap in swaps
    )


def _changed_code(language: Language, buggy: bytes, fixed: bytes) -> tuple[list[str], list[str]]:
    """The lines of code that only one side has, less imports and version numbers."""
    old, new = (_running_code(language, data) for data in (buggy, fixed))
    hunks = hunks_between(new, old)
    sides = (
        [old[line - 1] for hunk in hunks for line in hunk.planted],
        [new[line - 1] for hunk in hunks for line in hunk.twin],
    )
    removed, added = (
        [line for line in side if not _IMPORT.match(line) and not _VERSION.match(line)]
        for side in sides
    )
    return removed, added


def _running_code(language: Language, data: bytes) -> list[str]:
    code = list(tokens.code_of(language, sourcetext.lines(sourcetext.decode(data))).values())
    return without_types(code) if language.erases_types else code


def _unnamed(lines: Sequence[str]) -> list[str]:
    """The name of a returned function shows in stack traces alone."""
    return [_FUNCTION_NAME.sub(r"\1", line) for line in lines]


def _swaps(old: Sequence[str], new: Sequence[str]) -> list[_Swap]:
    left, right = (
        [token for line in side for token in tokens.tokens_of(line) if token not in (",", ";")]
        for side in (old, new)
    )
    steps = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
    return [_Swap(left[a:b], right[c:d]) for step, a, b, c, d in steps if step != "equal"]


def _is_a_rename(swaps: Sequence[_Swap], new: Sequence[str]) -> bool:
    """A rename changes every mention. One changed mention is a wrong name, and so a bug."""
    kept = tokens.names_in(new)
    return all(
        swap.is_of(str.isidentifier) and swap.old[0] not in kept and swaps.count(swap) > 1
        for swap in swaps
    )
