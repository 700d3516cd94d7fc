"""The tools that let a model read a project. They know a mapping of texts, and never the disk."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from mutationlab.llm.messages import Tool, closed_object
from mutationlab.llm.tool_loop import BadCall
from mutationlab.system import sourcetext
from mutationlab.system.words import count

Texts = Mapping[str, str]

_MOST_CHARACTERS = 16_000
_LONGEST_LINE = 500
_MOST_LISTED = 200
_LONGEST_PATTERN, _MOST_ALTERNATIVES = 500, 30
_PATTERN = (
    "The pattern is plain text, and case counts. It is no regular expression, but | separates "
    f"up to {_MOST_ALTERNATIVES} alternatives, .* stands for any text, and a backslash makes the "
    "sign after it plain."
)


def project_tools(files: Texts) -> list[Tool]:
    """`files` is by relative path. It is not copied, so any number of calls can share it."""

    def tool(
        lines: Callable[..., Iterator[str]], about: str, required: Sequence[str], **types: str
    ) -> Tool:
        def run(**arguments: Any) -> str:
            return capped(lines(files, **arguments))

        properties = {name: {"type": kind} for name, kind in types.items()}
        return Tool(lines.__name__, about, closed_object(properties) | {"required": required}, run)

    listing = "List the files in a folder of the project, by default in all of it."
    finding = f"Find lines in the project, or in one folder or file. {_PATTERN}"
    reading = "Read a file of the project with line numbers, by default from start to end."
    return [
        tool(list_files, listing, [], path="string"),
        tool(search, finding, ["pattern"], pattern="string", path="string"),
        tool(read_file, reading, ["path"], path="string", start_line="integer", end_line="integer"),
    ]


def capped(lines: Iterable[str]) -> str:
    """A tool's output. It takes no more of `lines` than it shows."""
    shown, room = [], _MOST_CHARACTERS
    for line in lines:
        shown.append(line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} [cut]")
        room -= len(shown[-1]) + 1
        if room < 0:
            shown[-1] = "[The output was cut here. Ask for a smaller part.]"
            break
    return "\n".join(shown)


def list_files(files: Texts, path: str = "") -> Iterator[str]:
    found = _paths_under(files, path)
    if len(found) <= _MOST_LISTED:
        yield from found
        return
    start = len(_normal(path)) + 1
    folders = Counter(each[: each.find("/", start) + 1] or each for each in found)
    for name, size in folders.items():
        yield f"{name} ({count(size, 'file')})" if name.endswith("/") else name


def search(files: Texts, pattern: str, path: str = "") -> Iterator[str]:
    alternatives = _alternatives(pattern)
    # Each part is taken at its first place and never given back, so the time is linear.
    steps = ("".join(f"(?>.*?{re.escape(part)})" for part in parts) for parts in alternatives)
    matches, is_found = re.compile("|".join(steps)).match, False
    for name in _paths_under(files, path):
        text = files[name]
        if any(all(part in text for part in parts) for parts in alternatives) and "\0" not in text:
            for number, line in enumerate(sourcetext.lines(text), 1):
                if matches(line):
                    is_found = True
                    yield f"{name}:{number}: {line}"
    if not is_found:
        yield f"No line matches. {_PATTERN}"


def read_file(
    files: Texts, path: str, start_line: int = 1, end_line: int | None = None
) -> Iterator[str]:
    text = files.get(_normal(path))
    if text is None or "\0" in text:
        yield "The project has no text file at that path."
        return
    lines, first = sourcetext.lines(text), max(start_line, 1)
    last = end_line if end_line and end_line > 0 else len(lines)
    yield f"{_normal(path)} has {count(len(lines), 'line')}."
    yield from (f"{n:>4} | {line}" for n, line in enumerate(lines[first - 1 : last], first))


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
