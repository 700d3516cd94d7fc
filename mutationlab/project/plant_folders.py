"""Recognise plants that are kept in the project, since they hold the answers."""

from collections.abc import Collection, Iterable

FACTS_FILE = "plant.toml"
PATCH_FILE = "bug.patch"
PATCH_SUFFIXES = (".patch", ".diff")
AUTHOR_JOURNAL = ".author.jsonl"


def is_patch(name: str) -> bool:
    return name.lower().endswith(PATCH_SUFFIXES)


def holds_plants(names: Collection[str]) -> bool:
    """By a folder's listing: whether it is one plant's folder, or one that `author` wrote."""
    has_plant = FACTS_FILE in names and any(map(is_patch, names))
    return has_plant or AUTHOR_JOURNAL in names


def folders_among(paths: Iterable[str]) -> tuple[str, ...]:
    """For a listing from git. Each ends in a slash."""
    listings: dict[str, list[str]] = {}
    for path in paths:
        folder, _, name = path.rpartition("/")
        listings.setdefault(folder, []).append(name)
    return tuple(f"{name}/" for name in listings if name and holds_plants(listings[name]))


def shows_edits(path: str, data: bytes, files: Iterable[str]) -> bool:
    """Whether a file is a mutation tester's report, or a patch to one of these files."""
    if path.endswith((".json", ".html")):
        return b'"mutatorName"' in data
    text = data.replace(b"\0", b"") if is_patch(path) else b""  # It may be UTF-16.
    return bool(text) and any(file.rpartition("/")[2].encode() in text for file in files)
