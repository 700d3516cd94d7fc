"""Find the file that a patch means, and apply the patch where its lines stand today."""

import codecs
import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

from mutationlab.origins.imported.unified import FilePatch, PatchHunk
from mutationlab.project import diffs
from mutationlab.project.limits import Unusable
from mutationlab.system.files import real

_CARGO_MARK = b" /* ~ changed by cargo-mutants ~ */"


def target_of(patch: FilePatch, root: Path) -> str:
    """Its path from the root. Leading folders are dropped as needed, as by `patch -p`."""
    names = [patch.old_name, patch.new_name]
    if patch.old_name.startswith("a/") and patch.new_name.startswith("b/"):
        names = [name[2:] for name in names]
    inside = [parts for name in names if (parts := _parts_inside(name, root))]
    for path in _shortened(inside):
        if os.path.isfile(root / path):
            if not real(root / path).is_relative_to(root):
                raise Unusable(f"{path} is a link that leaves the root")
            return path
    if len(inside) < len(names):
        raise Unusable(f"its path, {names[0]}, leaves the root")
    raise Unusable(f"{names[0]} is no file in the root, {root}")


def _parts_inside(name: str, root: Path) -> list[str]:
    if "\0" in name:
        return []
    if PureWindowsPath(name).anchor:
        place = real(name)
        return list(place.relative_to(root).parts) if place.is_relative_to(root) else []
    parts = [part for part in name.split("/") if part not in ("", ".")]
    return [] if ".." in parts else parts


def _shortened(names: Sequence[list[str]]) -> Iterator[str]:
    """Longest first. `diff -u` may name a backup on one side."""
    for dropped in range(max(map(len, names), default=0)):
        yield from ("/".join(parts[dropped:]) for parts in names if parts[dropped:])


def applied(patch: FilePatch, clean: bytes) -> bytes:
    """The file keeps its own line ends, its byte-order mark, and every line that stays."""
    mark = codecs.BOM_UTF8 if clean.startswith(codecs.BOM_UTF8) else b""
    lines = diffs.split(clean.removeprefix(mark))
    bare = [_bare(line) for line in lines]
    ending = b"\r\n" if 2 * clean.count(b"\r\n") > clean.count(b"\n") else b"\n"
    result: list[bytes] = []
    done = drift = 0
    for hunk in patch.hunks:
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
        raise Unusable(f"its lines have moved, and fit {len(found):,} places; give more context")
    if len(_matches(hunk.side(b"+"), lines, first)) == 1:
        raise Unusable(
            "it no longer applies: the file has its change already; "
            "if it is a fix, reverse it, as with git diff -R"
        )
    raise Unusable("it no longer applies: the file does not hold the lines of a hunk")


def _matches(side: list[bytes], lines: list[bytes], first: int) -> list[int]:
    wanted = [_bare(line) for line in side]
    places = range(first, len(lines) - len(wanted) + 1)
    likely = (at for at in places if not wanted or lines[at] == wanted[0])
    return [at for at in likely if lines[at : at + len(wanted)] == wanted]
