"""Places in a line of text: `a.py:7`, `a.py:7-9`, `a.py#L7` and `a.ts(7,3):`."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from mutationlab.languages import is_code
from mutationlab.reviewers.replies.base import Unreadable
from mutationlab.store.journal import Mark

_LONGEST_PATH = 1000
_NUMBER = re.compile(
    r"(?<=\w)[`*]{0,3}(?::L?|#L)(?P<line>\d++)(?::\d++)?"
    r"(?:[-\u2013]L?(?P<end>\d++)(?::\d++)?)?(?!\w)"
    r"|(?<=\w)\((?P<bracketed>\d++)(?:,\d++){0,3}\)(?= ?:)"
)
_WORD = re.compile(r"""[^\s`'"*<>()\[\],;=|]*""")
_LABEL = re.compile(r".*::|[A-Za-z]{2,}:(?!/)")  # As in `endColumn=9::a.py` and `File:a.py`.
_SUFFIX = re.compile(r"\.\w++(?!\.\w)")
_OPENS_WITH_PLACE = re.compile(
    r"""[^\s{\["][^:{"]{0,500}\.\w++(?::\d++:|\(\d++(?:,\d++)?\):)"""
    r"""|[ ]*+[^\s:{"][^:{"]{0,500}:\d++:\d++ - """  # pyright
    r"| ++\d++:\d++ "  # A row below the name of its file.
)


@dataclass(frozen=True)
class BatchNames:
    """The ways in which a reply may name the files of a batch."""

    file_names: frozenset[str]
    odd: tuple[str, ...]  # Those that are more than one plain word, longest first.

    def in_batch(self, path: str) -> bool:
        return file_name(path) in self.file_names

    def is_source(self, path: str) -> bool:
        """False for a time, a host with its port, or a tool's own configuration file."""
        is_stub = is_code(path.removesuffix("i"))  # Type checkers report on stubs too.
        return is_code(path) or is_stub or self.in_batch(path)


@dataclass(frozen=True)
class WrittenPlace:
    path: str
    line: int
    end_line: int | None
    start: int  # Where it stands in its line of text.
    stop: int


def batch_names(paths: Collection[str]) -> BatchNames:
    tails = {"/".join(p.split("/")[i:]) for p in paths for i in range(p.count("/") + 1)}
    odd = {tail for tail in tails if not _WORD.fullmatch(tail)}
    odd |= {tail.replace("/", "\\") for tail in odd}
    return BatchNames(frozenset(map(file_name, paths)), tuple(sorted(odd, key=len, reverse=True)))


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def spots(marks: Iterable[Mark]) -> set[tuple[str, int]]:
    """Where the findings are, however each path is spelled."""
    return {(file_name(found.path), found.line) for found in marks}


def opens_with_place(line: str) -> bool:
    """Whether the line starts as a linter's does, so that the rest of it is a message."""
    return bool(_OPENS_WITH_PLACE.match(line))


def places_in(line: str, names: BatchNames) -> Iterator[WrittenPlace]:
    searched = 0
    for number in _NUMBER.finditer(line):
        path = _path_before(line, searched, number.start(), names)
        if not names.is_source(path):
            continue
        first, last = number["line"] or number["bracketed"], number["end"]
        if len(first) > 30 or len(last or "") > 30:
            raise Unreadable("a line number of more than 30 digits")
        start, searched = number.start() - len(path), number.end()
        yield WrittenPlace(path, int(first), int(last) if last else None, start, number.end())


def files_in(line: str, names: BatchNames) -> Iterator[tuple[str, int]]:
    """The source files that a line names with no readable place, and where each name ends."""
    for suffix in _SUFFIX.finditer(line):
        if not _NUMBER.match(line, suffix.end()):
            path = _path_before(line, 0, suffix.end(), names)
            if names.is_source(path):
                yield path, suffix.end()


def _path_before(line: str, start: int, stop: int, names: BatchNames) -> str:
    before = line[max(start, stop - _LONGEST_PATH) : stop]
    odd = next((name for name in names.odd if before.endswith(name)), "")
    word = _WORD.match(before.removesuffix(odd)[::-1])
    path = word[0][::-1] if word else ""
    label = _LABEL.match(path) if ":" in path else None
    return (path[label.end() :] if label else path) + odd
