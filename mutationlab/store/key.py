"""The run's secret, the key that says where the plants are, and the seal over both."""

import hashlib
import hmac
import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from mutationlab.edit import Edit, Hunk
from mutationlab.errors import MutationLabError
from mutationlab.languages import language_name
from mutationlab.store import batches, upgrade
from mutationlab.store.batches import BatchHashes
from mutationlab.store.manifest import KEY_FORMAT, MANIFEST, Manifest, read_stored
from mutationlab.system.files import canonical, pretty, read_tree, sha256, write_atomic


@dataclass(frozen=True)
class Secret:
    value: bytes = field(repr=False)

    def rank(self, *parts: object) -> str:
        """A sort key. Unlike `random.shuffle`, it is the same on every version of Python."""
        return hmac.digest(self.value, canonical(parts), "sha256").hex()


def new_secret(seed: str | None) -> Secret:
    if seed is None:
        return Secret(os.urandom(32))
    return Secret(hashlib.sha256(canonical(["seed", unicodedata.normalize("NFC", seed)])).digest())


REAL_BUG = "real-bug"


class SuiteLabel(StrEnum):
    """What the project's tests make of a plant."""

    KILLED = "killed"
    SURVIVED = "survived"
    TIMEOUT = "timeout"
    NOT_LOADED = "not-loaded"
    FLAKY = "flaky"  # A failure that did not come again. In a key it counts as survived.


class Proof(StrEnum):
    """What shows that a plant from outside is a bug."""

    WITNESS = "witness"
    UNPROVEN = "unproven"


class PlantScope(StrEnum):
    """What a reviewer must read to see it, in its author's word."""

    FILE = "file"
    PROJECT = "project"


class Screen(StrEnum):
    """Whether one blind review of the diff alone flagged it."""

    SUBTLE = "subtle"
    OBVIOUS = "obvious"


@dataclass(frozen=True)
class Plant:
    batch: str
    twin: str
    defect: str
    path: str
    edit: Edit
    pair: int | None = None  # The number of its mirrored pair, from 1.
    tests: str | None = None
    commit: str | None = None
    subject: str | None = None
    introduced: str | None = None  # For a replayed bug, the commit that it is shown in.
    judge: str | None = None  # Who vetted a replayed bug, and wrote its `story`.
    # Only for a plant of `--from`.
    proof: str | None = None
    witness: str | None = None  # The shell lines of its proof.
    check: str | None = None
    scope: str | None = None
    story: str | None = None
    author: str | None = None
    screen: str | None = None
    screened_by: str | None = None

    @property
    def line(self) -> int:
        return self.edit.lines[0]

    @property
    def real(self) -> bool:
        return self.defect == REAL_BUG

    def stored(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if value is not None}
        return {"class": fields.pop("defect"), **stored_edit(fields.pop("edit")), **fields}


def stored_edit(edit: Edit) -> dict[str, Any]:
    """The fields that describe an edit, in a key and in `sites --json`."""
    fields: dict[str, Any] = {"line": edit.lines[0], "before": edit.before, "after": edit.after}
    if edit.is_one_line:
        return fields
    hunks = [[h.twin.start, len(h.twin), h.planted.start, len(h.planted)] for h in edit.hunks]
    return fields | {"lines": edit.lines, "twin_lines": edit.twin_lines, "hunks": hunks}


def _parsed_edit(fields: Mapping[str, Any]) -> Edit:
    if "lines" not in fields:
        return Edit.of_line(fields["line"], fields["before"], fields["after"])
    hunks = tuple(
        Hunk(range(twin_start, twin_start + removed), range(start, start + added))
        for twin_start, removed, start, added in fields["hunks"]
    )
    lines, twin_lines = tuple(fields["lines"]), tuple(fields["twin_lines"])
    return Edit(hunks, lines, twin_lines, fields["before"], fields["after"])


@dataclass(frozen=True)
class Story:
    title: str
    story: str
    aliases: Sequence[str] = ()


@dataclass(frozen=True)
class Key:
    salt: str
    mode: str
    seeded: bool
    batches: Mapping[str, BatchHashes]
    plants: Sequence[Plant]
    classes: Mapping[str, Story]
    # Batch, then path: the [first, last] runs of lines that its change adds.
    added: Mapping[str, Mapping[str, Sequence[Sequence[int]]]] = field(default_factory=dict)
    contexts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # By a file's hash: its lines that a mined fix repairs.
    repaired: Mapping[str, Sequence[int]] = field(default_factory=dict)
    # By language: the lines of the sources in which nothing is planted at all.
    not_covered: Mapping[str, int] = field(default_factory=dict)
    by_nearest: bool = False  # With no judge, the nearest finding decides its real bugs.

    @property
    def languages(self) -> tuple[str, ...]:
        return tuple(sorted({language_name(plant.path) or "" for plant in self.plants}))

    @property
    def is_mirrored(self) -> bool:
        return any(plant.pair for plant in self.plants)

    @property
    def format(self) -> int:
        """An older release must refuse what it would score wrongly, and may read any other run."""
        return KEY_FORMAT if self.is_mirrored or self.by_nearest else 2

    def manifest(self, seal: str) -> Manifest:
        return Manifest(seal, tuple(sorted(self.batches)), self.mode, self.languages)


def key_path(run: Path, key: Path | None) -> Path:
    return run / "key.json" if key is None else key


def beside_key(run: Path, key: Path | None, name: str) -> Path:
    """What is as private as the key is kept where the key is."""
    return run / name if key is None else key.with_name(f"{key.name}.{name}")


def _seal(stored: Mapping[str, Any]) -> str:
    return sha256(str(stored.get("salt")).encode(errors="replace") + canonical(stored))


def write_key(path: Path, key: Key) -> str:
    """Returns the seal."""
    batches = key.batches.items()
    stored = {
        "format": key.format,
        "salt": key.salt,
        "mode": key.mode,
        "seeded": key.seeded,
        "batches": {batch: listing.files for batch, listing in batches},
        "plants": [plant.stored() for plant in key.plants],
        "classes": {name: vars(story) for name, story in key.classes.items()},
        "changes": {
            batch: {"base": listing.base, "diff": listing.diff, "added": key.added[batch]}
            for batch, listing in batches
            if listing.diff
        },
        "context_of": {batch: listing.context for batch, listing in batches if listing.context},
        "contexts": key.contexts,
        "repaired": key.repaired,
    }
    if key.not_covered:
        stored["not_covered"] = key.not_covered
    if key.by_nearest:
        stored["by_nearest"] = True
    write_atomic(path, pretty(stored), private=True)
    return _seal(stored)


def batches_of(plants: Iterable[Plant]) -> set[str]:
    return {batch for plant in plants for batch in (plant.batch, plant.twin)}


def read_key(run: Path, manifest: Manifest, elsewhere: Path | None) -> Key:
    """The key, if it is the one that was sealed."""
    path = key_path(run, elsewhere)
    if not path.exists():
        raise MutationLabError(f"{path}: no such key; if it is kept elsewhere, give --key PATH")
    stored = read_stored(path, KEY_FORMAT)
    if _seal(stored) != manifest.seal:
        raise MutationLabError(
            f"{path}: does not match the seal in {run / MANIFEST}; "
            "one of them was changed, or the key is another run's"
        )
    try:
        key = _parsed(upgrade.key(stored))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise MutationLabError(f"{path}: damaged ({error})") from None
    if manifest != key.manifest(manifest.seal):
        raise MutationLabError(f"{run / MANIFEST}: does not list what the sealed key holds")
    return key


def _parsed(stored: Mapping[str, Any]) -> Key:
    changes = stored["changes"]

    def listing(batch: str, files: Mapping[str, str]) -> BatchHashes:
        change = changes.get(batch, {})
        context = stored["context_of"].get(batch)
        return BatchHashes(files, change.get("base", {}), change.get("diff"), context)

    def plant(fields: dict[str, Any]) -> Plant:
        known = {name: fields[name] for name in Plant.__annotations__ if name in fields}
        return Plant(defect=fields["class"], edit=_parsed_edit(fields), **known)

    return Key(
        stored["salt"],
        stored["mode"],
        stored["seeded"],
        {batch: listing(batch, files) for batch, files in stored["batches"].items()},
        [plant(fields) for fields in stored["plants"]],
        {n: Story(c["title"], c["story"], c["aliases"]) for n, c in stored["classes"].items()},
        {batch: change["added"] for batch, change in changes.items()},
        stored["contexts"],
        stored["repaired"],
        stored.get("not_covered", {}),
        stored["by_nearest"],
    )


def verified_files(run: Path, key: Key, keep: bool = True) -> dict[str, bytes]:
    """Raises at the first file that differs. With `keep`, it gives the batches' files by hash."""
    contents: dict[str, bytes] = {}
    for batch, listing in key.batches.items():
        files = _verified(batches.files_folder(run, batch), listing.files, contents)
        if keep:
            contents.update((listing.files[path], data) for path, data in files.items())
        if listing.diff:
            _verified(batches.base_folder(run, batch), listing.base, contents)
            diff = batches.diff_file(run, batch)
            if not diff.is_file() or sha256(diff.read_bytes()) != listing.diff:
                raise _broken(diff, "changed or missing")
    for context, sealed in key.contexts.items():
        _verified(batches.context_folder(run, context), sealed, {})
    index = {batch: listing.context for batch, listing in key.batches.items() if listing.context}
    if batches.read_index(run) != index:
        raise _broken(batches.index_file(run), "changed or missing")
    return contents


def _verified(folder: Path, sealed: Mapping[str, str], known: Mapping[str, bytes]) -> batches.Files:
    files = read_tree(folder)
    for path in sorted(files.keys() | sealed.keys()):
        if path not in sealed:
            raise _broken(folder / path, "added")
        if path not in files:
            raise _broken(folder / path, "removed")
        # Controls recur, and comparing bytes is cheaper than hashing them again.
        if known.get(sealed[path]) != files[path] and sha256(files[path]) != sealed[path]:
            windows = sha256(files[path].replace(b"\r\n", b"\n")) == sealed[path]
            raise _broken(folder / path, "converted to CRLF line ends" if windows else "changed")
    return files


def _broken(path: Path, how: str) -> MutationLabError:
    return MutationLabError(f"{path}: {how} since planting, so the seal is broken")
