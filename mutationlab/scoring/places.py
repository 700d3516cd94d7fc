"""Match the paths that a reviewer wrote to the files that it was shown."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from mutationlab.store.journal import Mark, Record

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
# Both forms open with a fixed character, which keeps a search through long reasoning quick.
_HOME = re.compile(r"/(home|Users|root|tmp|usr|opt|var|private)/|:(?<=\b[A-Z]:)\\")
_HOST_PATH = re.compile(r"(?<![\w./:\\])(?:file://)?(?:[A-Za-z]:)?(?:[/\\]+[\w.@+~-]+){2,}")


@dataclass(frozen=True)
class Review:
    """What a reviewer said of one batch, sorted by where it landed."""

    error: str | None = None
    files: Mapping[str, Sequence[Mark]] = field(default_factory=dict)
    unplaced: Sequence[Mark] = ()  # Each message starts with the reason.
    on_context: Sequence[Mark] = ()
    made: bool = True  # False for a review that was never asked for. It has an error too.
    reasoning: str = ""


def place(record: Record, lengths: Mapping[str, int], context: Collection[str]) -> Review:
    """`lengths` are the line counts of the batch's files."""
    reasoning = _without_host_paths(record.workspace, record.reasoning)
    if record.error is not None:
        return Review(_shortened(_without(record.workspace, record.error)), reasoning=reasoning)
    files: dict[str, list[Mark]] = {}
    unplaced, on_context = [], []
    resolved: dict[str, list[str]] = {}
    for given in record.findings or ():
        if given.path not in resolved:
            resolved[given.path] = _candidates(given.path, record.workspace, lengths, context)
        paths, message = resolved[given.path], _without_host_paths(record.workspace, given.message)
        if len(paths) != 1:
            why = f"ambiguous between {' and '.join(paths[:3])}" if paths else "not in the batch"
            shown = _shortened(_without(record.workspace, given.path))
            unplaced.append(given._replace(path=shown, message=f"({why}) {message}"))
            continue
        path = paths[0]
        end = given.end_line and min(given.end_line, lengths.get(path, given.end_line))
        mark = Mark(path, given.line, end, message, given.rule, given.run)
        if path not in lengths:
            on_context.append(mark)
        elif 1 <= mark.line <= lengths[path]:
            files.setdefault(path, []).append(mark)
        else:
            unplaced.append(mark._replace(message=f"(no such line) {message}"))
    return Review(None, files, unplaced, on_context, reasoning=reasoning)


def _without_host_paths(workspace: str, text: str) -> str:
    """Unless it names a home or system folder, what looks like a path may be a route or a URL."""
    text = _without(workspace, text)
    return _shortened(text) if _HOME.search(text) else text


def _without(workspace: str, text: str) -> str:
    if not workspace or workspace not in text:
        return text
    return re.sub(rf"(file://)?{re.escape(workspace)}([/\\]?)", lambda m: "" if m[2] else ".", text)


def _shortened(text: str) -> str:
    """Reports name no place on the machine that made them."""
    return _HOST_PATH.sub(lambda match: ".../" + re.split(r"[/\\]", match[0])[-1], text)


def _spellings(path: str, workspace: str) -> Iterator[str]:
    """The text as it stands first, since a file may really have a % or a backslash in its name."""
    home = workspace.replace("\\", "/") + "/"
    for text in (path, unquote(path)):
        yield text
        tidy = text.strip().replace("\\", "/").removeprefix("%SRCROOT%/")
        tidy = re.sub(r"^file:(//(localhost)?)?(/(?=[A-Za-z]:))?", "", tidy)
        tidy = posixpath.normpath(tidy)
        yield tidy[len(home) :] if workspace and tidy.lower().startswith(home.lower()) else tidy


def _candidates(
    path: str, workspace: str, batch: Collection[str], context: Collection[str]
) -> list[str]:
    forms = list(dict.fromkeys(_spellings(path, workspace)))
    from_diff = [form[2:] for form in forms if form.startswith(("a/", "b/"))]
    for form in forms:
        if form in batch or form in context:
            return [form]
    for known in (batch, context):
        for form in forms:
            if ends := sorted(name for name in known if name.endswith(f"/{form}")):
                return ends
        if exact := [form for form in from_diff if form in known]:
            return exact[:1]
    # A tool in a container sees the batch under a folder of its own.
    for form in filter(_ABSOLUTE.match, forms):
        if ends := [name for name in (*batch, *context) if form.endswith(f"/{name}")]:
            return [max(ends, key=len)]
    return []
