"""Read a unified diff as people have it, and apply it where its lines stand."""

import codecs
import email
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from mutationlab.project import diffs
from mutationlab.project.files import SkipFile
from mutationlab.system.files import realpath

_HUNK = re.compile(rb"@@(?: -(\d{1,9})(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@|(?!@))")
_ENCODED_MAIL = re.compile(rb"(?im)^Content-Transfer-Encoding: *(quoted-printable|base64)")
_COLOURED = re.compile(rb"(?m)^\x1b\[[\d;]*m")
_OTHER_CHANGE = (b"Binary files ", b"Only in ")
_SIGNATURE = b"--"  # What follows a patch in an email.
_TIME = re.compile(rb"\t.*| +\d{4}-\d\d-\d\d \d\d:.*")
_CARGO_MARK = b" /* ~ changed by cargo-mutants ~ */"


@dataclass(frozen=True)
class PatchHunk:
    start: int | None  # How many lines lie above it, if it says so.
    rows: tuple[bytes, ...]  # Each opens with a space, - or +, and has no line end.

    def side(self, sign: bytes) -> list[bytes]:
        """The old lines for -, and the new ones for +."""
        return [row[1:] for row in self.rows if row[:1] in (b" ", sign)]


def apply_patch(data: bytes, root: Path, read: Callable[[str], bytes]) -> tuple[str, bytes]:
    """The path and the new contents of the one file that it edits. Or else it raises SkipFile."""
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\0" in data:
        raise SkipFile("it is binary or UTF-16; save it as UTF-8")
    if _ENCODED_MAIL.search(data):  # An email whose header declares how its body is encoded.
        parts = (part.get_payload(decode=True) for part in email.message_from_bytes(data).walk())
        data = b"\n".join(part for part in parts if isinstance(part, bytes))
    if _COLOURED.search(data):
        raise SkipFile("it holds colour codes; make it again with git diff --no-color")
    lines = re.split(rb"\r*\n|\r", data)
    headers = [at for at in range(len(lines)) if _is_header(lines, at)]
    git_files = sum(line.startswith(b"diff --git ") for line in lines)
    others = sum(line.startswith(_OTHER_CHANGE) for line in lines)
    if max(git_files, len(headers) + others) > 1:
        raise SkipFile("it changes several files, and a plant changes one")
    if not headers:
        raise SkipFile("it changes nothing, or is no unified diff (---, +++ and @@ lines)")
    first = headers[0]
    old_name, new_name = _name(lines[first]), _name(lines[first + 1])
    is_rename = any(line.startswith((b"rename from ", b"copy from ")) for line in lines[:first])
    if "/dev/null" in (old_name, new_name) or is_rename:
        raise SkipFile("it adds, removes or renames a file, and a plant edits one")
    starts = [at for at in range(first, len(lines)) if _HUNK.match(lines[at])]
    ends = [*starts[1:], len(lines)]
    hunks = [_hunk(lines[start:end]) for start, end in zip(starts, ends, strict=True)]
    path = _target([old_name, new_name], root)
    return path, _applied(hunks, read(path))


def _is_header(lines: list[bytes], at: int) -> bool:
    return [line[:3] for line in lines[at : at + 2]] == [b"---", b"+++"] and any(
        map(_HUNK.match, lines[at + 2 : at + 3])
    )


def _name(header: bytes) -> str:
    name = _TIME.sub(b"", header[4:]).strip()
    if name.startswith(b'"') and name.endswith(b'"'):  # git writes other bytes in octal.
        name = re.sub(rb"\\([0-3][0-7]{2})", lambda m: bytes([int(m[1], 8)]), name[1:-1])
    return re.sub(r"\\+", "/", name.decode(errors="replace"))


def _hunk(lines: list[bytes]) -> PatchHunk:
    """Its counts are often wrong in a patch that was edited, so they only tell where it ends."""
    header = _HUNK.match(lines[0])
    assert header is not None
    old_count, new_count = int(header[2] or 1), int(header[3] or 1)
    rows: list[bytes] = []
    old = new = 0
    body = [line for line in lines[1:] if not line.startswith(b"\\")]  # "No newline at end"
    for line in body:
        sign = line[:1] or b" "  # Editors and mailers strip the space from a blank line.
        is_complete = old >= old_count and new >= new_count
        if is_complete and (line.rstrip() == _SIGNATURE or sign not in b" +-"):
            break
        if sign not in b" +-":
            if any(later.startswith((b"+", b"-")) for later in body[len(rows) :]):
                raise SkipFile("a line in a hunk opens with no space, + or -; was it wrapped?")
            break
        rows.append(sign + line[1:])
        old += sign != b"+"
        new += sign != b"-"
    while rows and not rows[-1].strip():  # Some tools add a blank line past the end of the file.
        rows.pop()
    lacks_lines = new < new_count and new_count - new != old_count - old
    if header[1] and lacks_lines and rows and not rows[-1].startswith(b" "):
        raise SkipFile("it is cut short: a hunk ends before the lines that it announces")
    # A side with no lines is numbered by the line above it.
    return PatchHunk(int(header[1]) - bool(old_count) if header[1] else None, tuple(rows))


def _target(names: list[str], root: Path) -> str:
    """Its path from the root. Leading folders are dropped as needed, as by `patch -p`."""
    if names[0].startswith("a/") and names[1].startswith("b/"):
        names = [name[2:] for name in names]
    inside = [parts for name in names if (parts := _parts_inside(name, root))]
    # Longest first. `diff -u` may name a backup on one side.
    depth = max(map(len, inside), default=0)
    for path in ("/".join(parts[dropped:]) for dropped in range(depth) for parts in inside):
        if os.path.isfile(root / path):
            if not realpath(root / path).is_relative_to(root):
                raise SkipFile(f"{path} is a link that leaves the root")
            return path
    if len(inside) < len(names):
        raise SkipFile(f"its path, {names[0]}, leaves the root")
    raise SkipFile(f"{names[0]} is no file in the root, {root}")


def _parts_inside(name: str, root: Path) -> list[str]:
    if "\0" in name:
        return []
    if PureWindowsPath(name).anchor:
        place = realpath(name)
        return list(place.relative_to(root).parts) if place.is_relative_to(root) else []
    parts = [part for part in name.split("/") if part not in ("", ".")]
    return [] if ".." in parts else parts


def _applied(hunks: Sequence[PatchHunk], clean: bytes) -> bytes:
    """The file keeps its own line ends, its byte-order mark, and every line that stays."""
    mark = codecs.BOM_UTF8 if clean.startswith(codecs.BOM_UTF8) else b""
    lines = diffs.split(clean.removeprefix(mark))
    bare = [_bare(line) for line in lines]
    ending = b"\r\n" if 2 * clean.count(b"\r\n") > clean.count(b"\n") else b"\n"
    result: list[bytes] = []
    done = drift = 0
    for hunk in hunks:
        at = _place(hunk, bare, done, drift)
        if hunk.start is not None:
            drift = at - hunk.start
        result += lines[done:at]
        for row in hunk.rows:
            if row.startswith(b"+"):
                text = row[1:].removeprefix(codecs.BOM_UTF8).replace(_CARGO_MARK, b"")
                # A linter that flags a stray space would be credited with the bug.
                result.append(text.rstrip() + ending)
            else:
                if row.startswith(b" "):
                    result.append(lines[at])
                at += 1
        done = at
    result += lines[done:]
    whole = b"".join(line if line.endswith(b"\n") else line + ending for line in result)
    # How the file ends is no part of a bug, and would show which side is planted.
    if not clean.endswith(b"\n"):
        whole = whole.removesuffix(b"\n").removesuffix(b"\r")
    return mark + whole


def _bare(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).rstrip()


def _place(hunk: PatchHunk, lines: list[bytes], first: int, drift: int) -> int:
    """How many lines lie above the hunk. A guess could plant another bug, so none is made."""
    found = _matches(hunk.side(b"-"), lines, first)
    if hunk.start is not None and hunk.start + drift in found:
        return hunk.start + drift
    if len(found) == 1:
        return found[0]
    if found:
        raise SkipFile(f"its lines have moved, and fit {len(found):,} places; give more context")
    if len(_matches(hunk.side(b"+"), lines, first)) == 1:
        raise SkipFile(
            "it no longer applies: the file has its change already; "
            "if it is a fix, reverse it, as with git diff -R"
        )
    raise SkipFile("it no longer applies: the file does not hold the lines of a hunk")


def _matches(side: list[bytes], lines: list[bytes], first: int) -> list[int]:
    wanted = [_bare(line) for line in side]
    places = range(first, len(lines) - len(wanted) + 1)
    likely = (at for at in places if not wanted or lines[at] == wanted[0])
    return [at for at in likely if lines[at : at + len(wanted)] == wanted]
