"""The run folder and its manifest, which is all that reviewing needs besides the batches."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError
from mutationlab.store import upgrade
from mutationlab.system.files import cause, has, pretty, write_atomic

KEY_FORMAT = 3  # Of the key and the manifest. Only mirrored pairs and real bugs need more than 2.
FORMAT = 1  # Of every other stored file.
MANIFEST = "manifest.json"
ABOUT = "about.json"
MARKER = ".mutationlab"
MARKS = {
    MARKER: pretty({"format": FORMAT}),
    # So that a committed run comes back from git whole, and byte for byte.
    ".gitattributes": "* -text -filter -ident -working-tree-encoding\n",
    ".gitignore": "!*\n__pycache__/\n.DS_Store\n/.*.tmp\n",
    # Batches are wrong on purpose, and sealed. This keeps ruff and ripgrep out of them.
    ".ignore": "*\n",
    # A conftest.py would keep pytest out too, but it could shadow the project's own.
    "pyvenv.cfg": "# This is no virtual environment. The file only keeps pytest out of this run.\n",
}
Rounds = tuple[tuple[str, ...], ...]  # Of batch ids.


@dataclass(frozen=True)
class Manifest:
    seal: str
    batches: tuple[str, ...]
    mode: str
    languages: tuple[str, ...]  # Those of the planted files.
    abridged: tuple[str, ...] = field(default=(), compare=False)  # The batches with short prompts.
    max_range: int = field(default=1, compare=False)  # The run's default for `--max-range`.
    weighs_once: bool = field(default=True, compare=False)  # A shared file, in the noise.
    # From about.json, which is not sealed and may be missing. Its rounds serve who lacks the key.
    rounds: Rounds = field(default=(), compare=False)
    source_commit: str | None = field(default=None, compare=False)
    project: str | None = field(default=None, compare=False)  # The root folder's name.


def is_run(folder: Path | str) -> bool:
    """Also true of a half-planted run, or one that lost its hidden files.

    A folder of the marker's name is `rank`'s, and stands in a project.
    """
    is_marked = os.path.isfile(os.path.join(folder, MARKER))
    return is_marked or (has(folder, MANIFEST) and has(folder, "batches"))


def mark(run: Path) -> None:
    """Write the marks that are missing or outdated. One that the user has edited stays."""
    for name, text in MARKS.items():
        if not (run / name).exists() or upgrade.is_outdated_mark((run / name).read_bytes()):
            write_atomic(run / name, text)


def check_format(path: Path, stored: Any, newest: int = FORMAT) -> None:
    version = stored.get("format") if isinstance(stored, dict) else None
    if type(version) is not int or version < 1:
        raise MutationLabError(f"{path}: not a file of mutationlab's, as it states no format")
    if version > newest:
        raise MutationLabError(
            f"{path}: format {version} is newer than this mutationlab reads ({newest}); upgrade it"
        )


def read_stored(path: Path, newest: int = FORMAT) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = json.loads(path.read_bytes())
    except OSError as error:
        raise MutationLabError(f"{path}: {cause(error)}") from None
    except (ValueError, RecursionError) as error:
        raise MutationLabError(f"{path}: damaged, not valid JSON ({error})") from None
    check_format(path, stored, newest)
    return stored


def write_manifest(run: Path, manifest: Manifest, key_format: int) -> None:
    fields = {"format": key_format, **vars(manifest)}
    about = {name: fields.pop(name) for name in ("rounds", "source_commit", "project")}
    if not manifest.abridged:
        del fields["abridged"]
    write_atomic(run / ABOUT, pretty({"format": FORMAT, **about}))
    write_atomic(run / MANIFEST, pretty(fields))


def shut_out_older_releases(run: Path) -> None:
    """For a run that they would now score wrongly."""
    if (stored := read_stored(run / MANIFEST, KEY_FORMAT))["format"] < KEY_FORMAT:
        write_atomic(run / MANIFEST, pretty({**stored, "format": KEY_FORMAT}))


def read_manifest(run: Path) -> Manifest:
    path = run / MANIFEST
    if not path.is_file():
        advice = "planting did not finish; run the same plant command again"
        reason = advice if is_run(run) else f"not a run folder, as it has no {MANIFEST}"
        raise MutationLabError(f"{run}: {reason}")
    match upgrade.manifest(read_stored(path, KEY_FORMAT)):
        case {
            "seal": str(seal),
            "batches": list(ids),
            "mode": "files" | "pr" as mode,
            "languages": list(languages),
            "abridged": list(abridged),
            "max_range": int(max_range),
            "weighs_once": bool(weighs_once),
        } if all(isinstance(name, str) and re.fullmatch("[0-9a-f]+", name) for name in ids):
            sealed = seal, tuple(ids), mode, tuple(languages)
            return Manifest(*sealed, tuple(abridged), max_range, weighs_once, *_about(run, ids))
    raise MutationLabError(f"{path}: damaged; it needs a seal, batch ids and a mode")


def _about(run: Path, ids: list[str]) -> tuple[Rounds, str | None, str | None]:
    path = run / ABOUT
    stored = read_stored(path) if path.exists() else {"rounds": []}
    match stored.get("rounds"), stored.get("source_commit"), stored.get("project"):
        case list(rounds), str() | None as commit, str() | None as project if all(
            isinstance(batches, list) for batches in rounds
        ):
            listed = sorted((batch for batches in rounds for batch in batches), key=str)
            # A manifest that has lost a batch is named as such when the key is read.
            return tuple(map(tuple, rounds if listed == sorted(ids) else [ids])), commit, project
    raise MutationLabError(f"{path}: damaged; the run works without it, so remove it")


def holds_secret(data: bytes) -> bool:
    """Whether a file is some run's key or plan, wherever it is kept."""
    signs = (b'\n  "salt": "', b'\n  "secret": "')
    return data[:1] == b"{" and b'\n  "format": ' in data and any(sign in data for sign in signs)
