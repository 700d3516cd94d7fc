"""Signs that code was right when it was written, and that a later change elsewhere broke it."""

import re
from collections.abc import Collection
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
    r"|(after|since|following) (the )?(\w+ ){0,2}(update|upgrade|change|rename|refactor|move)\w*)"
)
_BLAMED = re.compile(
    r"(?i)\b(?:introduced|broken?|regress\w+|caused|since|fixes:)\D{0,20}\b([0-9a-f]{7,40})\b"
)
_KEYWORDS = "def|func|fn|fun|function|class|type|const|let|var|val|static|define"
_SAME_CONTEXT = 12  # Characters on each side of the fix that must not have changed since.


def broke_later(root: Path, trail: Trail, commit: Commit, then: bytes) -> bool:
    """`commit` wrote the code, and `then` is its version of the file."""
    fix = trail.repair.commit
    if _WORLD_MOVED.search(fix.subject):
        return True
    if any(
        not commit.id.startswith(name)
        for name in _BLAMED.findall(fix.message)
        if not name.isdigit()
    ):
        return True
    language = language_of(trail.path)
    assert language is not None
    old_names, new_names = (
        tokens.names_in([*tokens.code_of(language, _decoded(side)).values()])
        for side in zip(*((part.old, part.new) for part in trail.parts), strict=True)
    )
    at_first, at_last = (_names(language, data) for data in (then, trail.repair.buggy))
    if (new_names - old_names) & (at_last - at_first) & _defined_names(trail.repair.buggy):
        return True  # The fix needs something that the file got later.
    return _definitions_changed(root, language, old_names | new_names, commit.id, fix.parents[0])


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
    found = git(
        root,
        "grep",
        "-I",
        "-z",
        "--no-color",
        "--no-line-number",
        "--no-column",
        "-E",
        "-e",
        pattern,
        first,
        last,
        "--",
        *files,
        ok=(0, 1),
    )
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
