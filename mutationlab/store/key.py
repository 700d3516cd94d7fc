"""The key, which says where the plants are, and the seal that makes any change to it show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError
from mutationlab.store.batches import BatchHashes
from mutationlab.store.folder import FORMAT, MANIFEST, Manifest, read_stored
from mutationlab.system.files import canonical, pretty, sha256, write_atomic

REAL_BUG = "real-bug"


@dataclass(frozen=True)
class Plant:
    batch: str
    twin: str
    defect: str
    path: str
    line: int
    before: str  # The clean line, as the twin has it.
    after: str
    tests: str | None = None
    commit: str | None = None
    subject: str | None = None

    @property
    def real(self) -> bool:
        return self.defect == REAL_BUG

    def stored(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if value is not None}
        return {"class": fields.pop("defect"), **fields}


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


def key_path(run: Path, key: Path | None) -> Path:
    return run / "key.json" if key is None else key


def _seal(stored: Mapping[str, Any]) -> str:
    return sha256(str(stored.get("salt")).encode(errors="replace") + canonical(stored))


def write_key(path: Path, key: Key) -> str:
    """Returns the seal."""
    batches = key.batches.items()
    stored = {
        "format": FORMAT,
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
    write_atomic(path, pretty(stored), private=True)
    return _seal(stored)


def read_key(run: Path, manifest: Manifest, elsewhere: Path | None) -> Key:
    """The key, if it is the one that was sealed."""
    path = key_path(run, elsewhere)
    if not path.exists():
        raise MutationLabError(f"{path}: no such key; if it is kept elsewhere, give --key PATH")
    stored = read_stored(path)
    if _seal(stored) != manifest.seal:
        raise MutationLabError(
            f"{path}: does not match the seal in {run / MANIFEST}; "
            "one of them was changed, or the key is another run's"
        )
    try:
        key = _parsed(stored)
    except (KeyError, TypeError, AttributeError) as error:
        raise MutationLabError(f"{path}: damaged ({error})") from None
    if sorted(key.batches) != list(manifest.batches) or key.mode != manifest.mode:
        raise MutationLabError(f"{run / MANIFEST}: its batches or mode differ from the sealed key")
    return key


def _parsed(stored: Mapping[str, Any]) -> Key:
    changes = stored["changes"]

    def listing(batch: str, files: Mapping[str, str]) -> BatchHashes:
        change = changes.get(batch, {})
        context = stored["context_of"].get(batch)
        return BatchHashes(files, change.get("base", {}), change.get("diff"), context)

    def plant(fields: dict[str, Any]) -> Plant:
        known = {name: fields[name] for name in Plant.__annotations__ if name in fields}
        return Plant(defect=fields["class"], **known)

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
    )
