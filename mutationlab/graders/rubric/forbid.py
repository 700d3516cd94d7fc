"""Search a submission for a pattern, in a process of its own: only that can stop a slow regex."""

import codecs
import json
import re
import sys
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.graders.rubric.scorecard import TAIL, Checked
from mutationlab.graders.submissions import SubmissionFiles
from mutationlab.system import process
from mutationlab.system.words import count, tail

MAX_FILE_BYTES = 10_000_000
_MOST = 20
_SHOWN = 4
_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
_START = f"import sys; sys.path.append(sys.argv[1]); from {__name__} import _search; _search()"


def search(listing: SubmissionFiles, pattern: str, budget: float) -> Checked:
    # The submission's history is not its code, unless a link brings it in.
    linked = any(target.split("/")[0] == ".git" for target in listing.links.values())
    own = {
        n: size for n, size in sorted(listing.files.items()) if linked or not n.startswith(".git/")
    }
    large = [name for name, size in own.items() if size > MAX_FILE_BYTES]
    names = [name for name, size in own.items() if size <= MAX_FILE_BYTES]
    argv = [sys.executable, "-I", "-S", "-B", "-c", _START, str(Path(__file__).parents[3])]
    task = json.dumps([str(listing.root), names, pattern]).encode()
    done = process.run(argv, stdin=task, timeout=budget)
    if done.code and not done.timed_out:
        reason = tail(done.err.decode(errors="replace").strip().rpartition("\n")[2])
        raise MutationLabError(f"{listing.root}: the search failed: {reason}")
    found = [json.loads(line) for line in done.out.split(b"\n")[:-1]]
    matches = [each for each in found if "line" in each]
    unread = [each["file"] for each in found if "line" not in each]
    note = f"no match in {count(len(names), 'file')}"
    if done.timed_out:
        note = f"the search timed out after {budget:g} s"
    elif matches:
        note = count(len(matches), "match", "matches")
        if len(matches) == _MOST:
            note += " or more"
    note += f"; {count(len(large), 'file')} too large to search" if large else ""
    note += f"; {count(len(unread), 'file')} to save as UTF-8" if unread else ""
    lines = [f"{match['file']}:{match['line']}: {match['start']}..." for match in matches]
    lines += [f"{name}: too large to search" for name in large]
    lines += [f"{name}: not UTF-8, so it cannot be searched for this pattern" for name in unread]
    ok = not found and not done.timed_out
    code = None if done.timed_out else int(not ok)
    details = {"matches": matches, "too_large": large}
    return Checked(Fraction(ok), ok, note, "\n".join(lines)[:TAIL], code, details)


def _search() -> None:
    root, names, pattern = json.loads(sys.stdin.buffer.read())
    found = (each for name in names for each in _search_file(root, name, pattern))
    for each in islice(found, _MOST):
        print(json.dumps(each), flush=True)


def _search_file(root: str, name: str, pattern: str) -> Iterator[dict[str, object]]:
    """Each match, or the file's name alone if it may hold one that we cannot read."""
    data = Path(root, name).read_bytes()
    for reading in _readings(data):
        text = reading.replace("\r\n", "\n").replace("\r", "\n")
        matches = list(islice(re.finditer(pattern, text, re.MULTILINE), _MOST))
        for match in matches:
            line = text.count("\n", 0, match.start()) + 1
            start = match[0][: min(_SHOWN, len(match[0]) // 2)]  # The rest may be a secret.
            yield {"file": name, "line": line, "start": start}
        if matches:
            return
    # Latin-1 and its like keep ASCII as it is, but spell every other letter in their own way.
    is_utf8 = data.decode(errors="ignore").encode() == data
    if not (pattern.isascii() or is_utf8 or b"\0" in data):
        yield {"file": name}


def _readings(data: bytes) -> Iterator[str]:
    """The submitter chooses the bytes and the mark, so no one reading is trusted."""
    for encoding, marks in _MARKS.items():
        if data.startswith(marks):
            yield data.decode(encoding, "replace")
    yield data.decode("utf-8-sig", "replace")
    if b"\0" in data:  # UTF-16 or UTF-32 with no mark, as when `>>` adds it to another file.
        yield data.replace(b"\0", b"").decode("utf-8-sig", "replace")
