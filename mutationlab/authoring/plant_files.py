"""Write the files of a plant's folder."""

import json
import re
from pathlib import Path

from mutationlab.edit import hunks_between
from mutationlab.project import diffs
from mutationlab.store.batches import Files
from mutationlab.store.folder import FORMAT
from mutationlab.system.files import remove_tree, write_tree


def patch_between(path: str, clean: bytes, planted: bytes) -> bytes:
    old, new = ([line.decode("latin-1") for line in diffs.split(each)] for each in (clean, planted))
    hunks = hunks_between(old, new)
    removed = frozenset(line for hunk in hunks for line in hunk.twin)
    added = frozenset(line for hunk in hunks for line in hunk.planted)
    return diffs.render([diffs.FileChange(path, path, clean, planted, removed, added)])


def facts_file(facts: dict[str, str | list[str]]) -> bytes:
    """JSON's strings and lists are TOML's too, but for one control character."""
    rows = [f"format = {FORMAT}"]
    for key, value in facts.items():
        if value:
            rows.append(f"{key} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", " "))
    return "".join(f"{row}\n" for row in rows).encode(errors="replace")


def slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:50].strip("-")


def save(out: Path, name: str, files: Files) -> Path:
    """Under a name that is free. The folder appears whole or not at all."""
    folder, number = out / name, 1
    while folder.exists():
        number += 1
        folder = out / f"{name}-{number}"
    draft = out / ".unfinished"
    remove_tree(draft)
    write_folder(draft, files)
    return draft.rename(folder)


def write_folder(folder: Path, files: Files) -> None:
    """A journal keeps no file's mode, so a script is known by its first line."""
    write_tree(folder, files)
    for name, data in files.items():
        if data.startswith(b"#!"):
            (folder / name).chmod(0o755)
