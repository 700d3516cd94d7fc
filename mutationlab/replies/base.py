"""What every reply format shares: its errors, its limits and how it writes a place."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from mutationlab.languages import is_code
from mutationlab.store.journal import StoredFinding
from mutationlab.system.strictjson import dig
from mutationlab.system.words import tail

MAX_FINDINGS = 10_000
NO_LINE = 0  # Only for a finding that is about a whole file, never for a line that we missed.


class Unreadable(Exception):
    """The reply holds no review. That is an error, and never "no findings"."""


def check_count(findings: int) -> None:
    if findings > MAX_FINDINGS:
        raise Unreadable(f"more than the limit of {MAX_FINDINGS:,} findings")


def any_of(*patterns: str) -> re.Pattern[str]:
    either = "|".join(patterns).replace("'", "['\u2019]")
    return re.compile(either, re.IGNORECASE | re.MULTILINE)


def line_number(value: Any) -> int | None:
    if isinstance(value, str) and re.fullmatch(r"\s*L?[0-9]{1,30}\s*", value):
        return int(value.strip().lstrip("L"))
    if type(value) is int or (type(value) is float and value.is_integer()):
        return int(value)
    return None


def mark(
    path: Any,
    line: Any,
    end: Any = None,
    message: Any = None,
    rule: Any = None,
    severity: Any = None,
) -> StoredFinding:
    first, last = line_number(line), line_number(end) or 0
    if first is None:
        raise Unreadable("unknown shape of finding, which needs a line that is a whole number")
    path, message, rule = ("" if value is None else str(value) for value in (path, message, rule))
    word = str(severity or "").strip().lower()[:40]
    return StoredFinding(path, first, last if last > first else None, message, rule, severity=word)


def pick(item: Any, ways: str) -> Any:
    """The first value that is there, where `ways` is as in `start.line|row`."""
    values = (dig(item, *way.split(".")) for way in ways.split("|"))
    return next((value for value in values if value is not None), None)


def listed(value: Any, *steps: str) -> list[Any]:
    found = dig(value, *steps)
    return found if isinstance(found, list) else []


def shape(value: Any) -> str:
    """A JSON value in a few words, for an error."""
    if isinstance(value, dict):
        keys = ", ".join(sorted(map(str, value)))
        return f"an object with the keys {tail(keys, 100) or '(none)'}"
    if isinstance(value, list) and value:
        return "a list of lists" if isinstance(value[0], list) else f"a list of {shape(value[0])}"
    return "a bare value"


def sample(text: str) -> str:
    """The start of a text, for an error."""
    return repr(" ".join(text.lstrip()[:200].split())) if text.strip() else "nothing"


_LONGEST_PATH = 1000
_NUMBER = re.compile(
    r"(?<=\w)[`*]{0,3}(?::L?|#L|,? \(?[Ll]ines? )(?P<line>\d++)(?::\d++)?"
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


class BatchNames:
    """The ways in which a reply may name the files of a batch."""

    def __init__(self, paths: Collection[str]) -> None:
        self.paths, self.file_names = paths, set(map(file_name, paths))
        tails = {"/".join(p.split("/")[i:]) for p in paths for i in range(p.count("/") + 1)}
        odd = {tail for tail in tails if not _WORD.fullmatch(tail)}  # More than one plain word.
        self.odd = sorted(odd | {tail.replace("/", "\\") for tail in odd}, key=len, reverse=True)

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


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def spots(marks: Iterable[StoredFinding]) -> set[tuple[str, int]]:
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


@dataclass(frozen=True)
class ReplyContext:
    wanted: str  # The name of a format, or "auto".
    names: BatchNames
    exit: int | None  # None when the words are a model's, also inside an agent's envelope.
    truncated: bool
    clean_pattern: str | None
    bot: str | None

    @property
    def takes_text(self) -> bool:
        return self.wanted in ("auto", "text")
