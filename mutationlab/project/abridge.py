"""What a short prompt leaves out of a real commit. It goes by one batch, and knows no plant."""

import re

from mutationlab.batch import Batch
from mutationlab.languages import is_copied, is_test
from mutationlab.project.files import is_generated
from mutationlab.system import sourcetext

_LONG = 300  # Lines. A shorter source is shown whole.
_MARGIN = 50  # Lines on each side of a change, and at the top, where the imports are.
_LOCK_FILE = re.compile(
    r"(\.lockb?|\.lockfile|[.-]lock\.(json|ya?ml|hcl)|shrinkwrap\.json|(^|/)go\.(work\.)?sum"
    r"|Package\.resolved|\.snap|\.(js|css)\.map|\.min\.css)$"
)
_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def diff_parts(diff: str) -> list[tuple[str, str]]:
    """Each file's path, with its part of the diff. A path that git quotes matches no file."""
    parts = re.split(r"^(?=diff --git )", diff, flags=re.MULTILINE)
    return [(part.partition("\n")[0].rpartition(" b/")[2], part) for part in parts if part]


def is_written_by_a_tool(batch: Batch, path: str) -> bool:
    head = batch.files.get(path, "")[:1000].encode(errors="replace")
    return bool(_LOCK_FILE.search(path)) or is_copied(path) or is_generated(head)


def shown_lines(batch: Batch) -> dict[str, set[int]]:
    """By path, the lines that the diff or the listing of that file shows."""
    parts, shown = dict(diff_parts(batch.diff or "")), {}
    for path, text in batch.files.items():
        length = len(sourcetext.lines(text))
        hunks = [(int(at), int(size or 1)) for at, size in _HUNK.findall(parts.get(path, ""))]
        if is_written_by_a_tool(batch, path):
            spans = []
        elif path not in batch.sources or is_test(path):
            spans = hunks
        elif length > _LONG and hunks:
            spans = [(at - _MARGIN, size + 2 * _MARGIN) for at, size in [(1, 0), *hunks]]
        else:
            spans = [(1, length)]
        near = {number for at, size in spans for number in range(at, at + size)}
        shown[path] = near.intersection(range(1, length + 1))
    return shown


def hidden_text(batch: Batch) -> list[tuple[str, str]]:
    """The lines that a short prompt leaves out, each after its path."""
    shown = shown_lines(batch)
    return [
        (path, line)
        for path, text in batch.files.items()
        for number, line in enumerate(sourcetext.lines(text), 1)
        if number not in shown[path]
    ]
