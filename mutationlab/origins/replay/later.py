"""Signs that code was right when it was written, and that a later change elsewhere broke it."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from mutationlab.languages import Language, is_copied, is_test, language_of
from mutationlab.origins.replay.trace import Trail
from mutationlab.project import tokens
from mutationlab.project.history import Commit
from mutationlab.system import sourcetext
from mutationlab.system.git import git

_WORLD_MOVED = re.compile(
    r"(?i)\b(compatib\w+|newer|latest|no longer|anymore|upstream|breaking change"
    r"|(python|go|node|deno|bun|java|ruby|php|typescript|rust)(\.js|lang)? ?v?\d+(\.\d+)*"
    r"|(after|since|following) (the )?(\w+ ){0,2}"
    r"(update|upgrade|change|rename|refactor|move|commit|merge)\w*)"
)
_BLAMED = re.compile(
    r"(?i)\b(?:introduced|broken?|regress\w+|caused|since|fixes:)\D{0,20}\b([0-9a-f]{7,40})\b"
)
_KEYWORDS = "def|func|fn|fun|function|class|type|const|let|var|val|static|define"
# Tests and copies do not count. The commonest are not even read, as they are often most of a tree.
_NOT_SEARCHED = (":!*[._]test.*", ":!tests/*", ":!dist/*", ":!*_dist/*", ":!vendor/*")
_NEIGHBOURS = 10  # Lines on each side of the bug.
_LEAST_KEPT = 2 / 3  # The share of them that must last until the fix.


def broke_later(
    root: Path, trail: Trail, commit: Commit, then: bytes, lines: Sequence[int]
) -> bool:
    """`commit` wrote the code. `then` is its version of the file, with the bug on `lines`."""
    fix, language = trail.repair.commit, language_of(trail.path)
    assert language is not None
    blamed = (name for name in _BLAMED.findall(fix.message) if not name.isdigit())
    if _WORLD_MOVED.search(fix.subject) or not all(map(commit.id.startswith, blamed)):
        return True
    if _neighbours_were_rewritten(language, then, lines, trail.repair.buggy):
        return True
    old_names, new_names = (
        tokens.names_in([*tokens.code_of(language, _decoded(side)).values()])
        for side in zip(*((part.old, part.new) for part in trail.parts), strict=True)
    )
    at_first, at_last = (_names(language, data) for data in (then, trail.repair.buggy))
    if (new_names - old_names) & (at_last - at_first) & _defined_names(trail.repair.buggy):
        return True  # The fix needs something that the file got later.
    return _definitions_changed(root, language, old_names | new_names, commit.id, fix.parents[0])


def _neighbours_were_rewritten(
    language: Language, then: bytes, lines: Sequence[int], at_last: bytes
) -> bool:
    old, new = (_words_by_line(language, data) for data in (then, at_last))
    near = range(min(lines) - _NEIGHBOURS, max(lines) + _NEIGHBOURS + 1)
    neighbours = [old[number] for number in near if old.get(number)]
    text = "".join(new.values())  # A formatter may have broken the lines elsewhere.
    return len([each for each in neighbours if each in text]) < _LEAST_KEPT * len(neighbours)


def _words_by_line(language: Language, data: bytes) -> dict[int, str]:
    code = tokens.code_of(language, sourcetext.lines(sourcetext.decode(data)))
    return {number: re.sub(r"\W+", "", line) for number, line in code.items()}


def _decoded(parts: tuple[Collection[bytes], ...]) -> list[str]:
    return [line.decode(errors="replace") for lines in parts for line in lines]


def _names(language: Language, data: bytes) -> set[str]:
    lines = sourcetext.lines(sourcetext.decode(data))
    return set(re.findall(r"\w+", "\n".join(tokens.code_of(language, lines).values())))


def _defined_names(data: bytes) -> set[str]:
    """Roughly: those that stand somewhere as a word of their own, and not after a dot."""
    return set(re.findall(r"(?<![\w.])\w+", sourcetext.decode(data)))


def _definitions_changed(
    root: Path, language: Language, names: Collection[str], first: str, last: str
) -> bool:
    """Whether a function or a constant that the lines use has another first line by now."""
    either = "|".join(sorted(name for name in names if name.isascii() and len(name) > 2))
    if not either or first == last:
        return False
    pattern = (
        r"^[[:space:]]*(export |pub |async )*(def|func|fn|fun|function) "
        rf"(\([^)]*\) )?({either})[(<[]"
        rf"|^(export |pub |#)?(({_KEYWORDS}) )?({either})( *[:=][^:=]| [0-9])"
    )
    files = [f"*{suffix}" for suffix in language.suffixes]
    grep = ("grep", "-I", "-z", "--no-color", "--no-line-number", "--no-column", "-E", "-e")
    found = git(root, *grep, pattern, first, last, "--", *files, *_NOT_SEARCHED, ok=(0, 1))
    heads: dict[str, dict[str, set[str]]] = {first: {}, last: {}}
    for row in found.decode(errors="replace").splitlines():
        place, _, line = row.partition("\0")
        version, _, path = place.partition(":")
        name = re.search(rf"\b({either})\b *[(<[:=0-9]", line)
        if name and version in heads and not is_test(path) and not is_copied(path):
            heads[version].setdefault(name[1], set()).add(_shape(line))
    return any(heads[first].get(name, set()).isdisjoint(now) for name, now in heads[last].items())


def _shape(line: str) -> str:
    """Less its layout and its type annotations."""
    return re.sub(r"\s|['\";]|\bexport\b|(?<=[\w?])\??:[^,=)]+|->.*|<.*>", "", line)
