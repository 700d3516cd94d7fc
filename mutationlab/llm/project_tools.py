"""The tools that let a model read a project. They know a mapping of texts, and never the disk."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

from mutationlab.llm.messages import Tool, closed_object
from mutationlab.llm.tool_loop import BadCall
from mutationlab.system import sourcetext
from mutationlab.system.words import count

Texts = Mapping[str, str]

_MOST_CHARACTERS = 16_000
_MOST_READ = 36_000  # About 600 ordinary lines, with their numbers.
_LONGEST_LINE = 500
_MOST_LISTED = 200
_MOST_STEPS = 1_500_000  # Of one search. They take about half a second.
_LONGEST_PATTERN, _MOST_ALTERNATIVES = 500, 30
_PATTERN = (
    "The pattern is plain text, and case counts. It is no regular expression, but | separates "
    f"up to {_MOST_ALTERNATIVES} alternatives, .* stands for any text, and a backslash makes the "
    "sign after it plain."
)


def project_tools(files: Texts) -> list[Tool]:
    """`files` is by relative path. It is not copied, so any number of calls can share it."""

    def tool(run: Callable[..., str], about: str, required: Sequence[str], **types: str) -> Tool:
        properties = {name: {"type": kind} for name, kind in types.items()}
        parameters = closed_object(properties) | {"required": required}
        return Tool(run.__name__, about, parameters, partial(run, files))

    listing = "List the files in a folder of the project, by default in all of it."
    finding = f"Find lines in the project, or in one folder or file. {_PATTERN}"
    reading = "Read a file of the project with line numbers, by default from start to end."
    return [
        tool(list_files, listing, [], path="string"),
        tool(search, finding, ["pattern"], pattern="string", path="string"),
        tool(read_file, reading, ["path"], path="string", start_line="integer", end_line="integer"),
    ]


def list_files(files: Texts, path: str = "") -> str:
    found = _paths_under(files, path)
    if len(found) > _MOST_LISTED:
        start = len(_normal(path)) + 1
        sizes = Counter(each[: each.find("/", start) + 1] or each for each in found)
        found = [f"{p} ({count(n, 'file')})" if p.endswith("/") else p for p, n in sizes.items()]
    return _capped(found)


def search(files: Texts, pattern: str, path: str = "") -> str:
    found = _matches(files, _alternatives(pattern), _paths_under(files, path))
    return _capped(found) or f"No line matches. {_PATTERN}"


def read_file(files: Texts, path: str, start_line: int = 1, end_line: int | None = None) -> str:
    text = files.get(_normal(path))
    if text is None or "\0" in text:
        return "The project has no text file at that path."
    lines, first = sourcetext.lines(text), max(start_line, 1)
    last = end_line if end_line and end_line > 0 else len(lines)
    numbered = (f"{n:>4} | {line}" for n, line in enumerate(lines[first - 1 : last], first))
    shown = _fitting(numbered, _MOST_READ, "Read on with start_line {}", first)
    return "\n".join([f"{_normal(path)} has {count(len(lines), 'line')}.", *shown])


def _capped(lines: Iterable[str]) -> str:
    return "\n".join(_fitting(lines, _MOST_CHARACTERS, "Ask for a smaller part"))


def _fitting(lines: Iterable[str], room: int, advice: str, first: int = 1) -> Iterator[str]:
    """The lines that fit. `advice` may name the number of the first that does not."""
    for number, line in enumerate(lines, first):
        short = line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} [cut]"
        if (room := room - len(short) - 1) < 0:
            yield f"[The output was cut here. {advice.format(number)}.]"
            return
        yield short


def _matches(files: Texts, alternatives: list[list[str]], paths: list[str]) -> Iterator[str]:
    steps = 0
    for path in paths:
        text = files[path]
        if "\0" in text:
            continue
        numbers = set()
        for parts in alternatives:
            start, number = 0, 1
            # No line can match that ends before the parts first come in order, over any lines.
            while (end := _end_of(parts, text, start)) >= 0:
                steps += len(parts) + 4  # The rest of a round takes as long as four parts.
                if steps > _MOST_STEPS:
                    yield f"[The search stopped at {path}. Give a simpler pattern, or a folder.]"
                    return
                if breaks := text.count("\n", start, end):
                    start, number = text.rfind("\n", start, end) + 1, number + breaks
                else:
                    numbers.add(number)
                    start, number = text.find("\n", end) + 1 or len(text), number + 1
        lines = sourcetext.lines(text) if numbers else []
        yield from (f"{path}:{number}: {lines[number - 1]}" for number in sorted(numbers))


def _end_of(parts: list[str], text: str, at: int) -> int:
    """Each part is taken at its first place and never given back, so the time is linear."""
    for part in parts:
        if (at := text.find(part, at)) < 0:
            return -1
        at += len(part)
    return at


def _alternatives(pattern: str) -> list[list[str]]:
    """Each is the plain texts that a line must hold, in their order."""
    found = [[""]]
    for token in re.findall(r"\\[^\w]|\.\*|.", pattern):
        if token == "|":
            found.append([""])
        elif token == ".*":
            found[-1].append("")
        else:
            found[-1][-1] += token[-1]
    found = [parts for parts in found if any(parts)]
    if not 0 < len(found) <= _MOST_ALTERNATIVES or len(pattern) > _LONGEST_PATTERN:
        limits = f"{_MOST_ALTERNATIVES} alternatives and {_LONGEST_PATTERN} characters"
        raise BadCall(f"a pattern needs some text, and has at most {limits}")
    return found


def _paths_under(files: Texts, path: str) -> list[str]:
    start = f"{_normal(path)}/".lstrip("/")
    found = sorted(each for each in files if f"{each}/".startswith(start))
    if not found:
        raise BadCall("the project has no file or folder at that path")
    return found


def _normal(path: str) -> str:
    return posixpath.normpath(f"/{path}").lstrip("/")
