"""rulings.toml: the user's word that a finding on clean code is right, or a plant harmless."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError, suggest
from mutationlab.store.folder import FORMAT, check_format
from mutationlab.store.key import Key, Plant
from mutationlab.system.files import check_kinds, read_toml

NAME = "rulings.toml"
_FIELDS = {
    "right": {"path": str, "line": int, "reason": str},
    "strike": {"path": str, "line": int, "reason": str, "class": str, "batch": str, "commit": str},
}


@dataclass(frozen=True)
class Rulings:
    right: Mapping[str, Mapping[int, str]] = field(default_factory=dict)  # Path, line: reason.
    struck: Mapping[Plant, str] = field(default_factory=dict)


def read_rulings(run: Path, key: Key, lengths: Mapping[str, int]) -> Rulings:
    """`lengths` are the files' line counts, by hash. A ruling that fits nothing is an error."""
    path = run / NAME
    if not path.exists():
        return Rulings()
    tables = read_toml(path)
    check_format(path, {"format": tables.pop("format", FORMAT)})
    right: dict[str, dict[int, str]] = {}
    struck: dict[Plant, str] = {}
    longest: dict[str, int] = {}
    for listing in key.batches.values():
        for name, digest in listing.files.items():
            longest[name] = max(longest.get(name, 0), lengths[digest])
    for kind, entries in tables.items():
        if kind not in _FIELDS:
            raise MutationLabError(f"{path}: unknown ruling {kind!r}; {suggest(kind, _FIELDS)}")
        for number, entry in enumerate(entries if isinstance(entries, list) else [entries], 1):
            place = f"{path}: [[{kind}]] {number}"
            _check_fields(place, entry, _FIELDS[kind])
            if kind == "strike":
                struck[_plant(place, key, entry)] = entry.get("reason", "")
                continue
            name, line = _path_in(entry), entry["line"]
            if not 1 <= line <= longest.get(name, 0):
                raise MutationLabError(f"{place}: no batch of this run has {name}:{line}")
            right.setdefault(name, {})[line] = entry.get("reason", "")
    if len(struck) == len(key.plants):
        raise MutationLabError(f"{path}: every plant is struck, so there is nothing to score")
    return Rulings(right, struck)


def _check_fields(place: str, entry: Any, kinds: Mapping[str, type]) -> None:
    if not isinstance(entry, dict):
        raise MutationLabError(f"{place}: must be a table with a path and a line")
    check_kinds(place, entry, kinds)
    for name in () if "commit" in entry else ("path", "line"):
        if name not in entry:
            raise MutationLabError(f"{place}: {name} is missing")


def _path_in(entry: Mapping[str, Any]) -> str:
    return str(entry["path"]).strip().replace("\\", "/").removeprefix("./")


def _fits(plant: Plant, entry: Mapping[str, Any]) -> bool:
    commit = entry.get("commit", "").strip().lower()
    return (
        ("path" not in entry or _path_in(entry) == plant.path)
        and entry.get("line", plant.line) in (*plant.edit.lines, *plant.edit.twin_lines)
        and entry.get("class", plant.defect) == plant.defect
        and entry.get("batch", plant.batch) == plant.batch
        and (
            "commit" not in entry or (len(commit) >= 4 and (plant.commit or "").startswith(commit))
        )
    )


def _plant(place: str, key: Key, entry: Mapping[str, Any]) -> Plant:
    if not entry.get("reason", "").strip():
        raise MutationLabError(f"{place}: give the reason why this plant is harmless")
    found = [plant for plant in key.plants if _fits(plant, entry)]
    # Reports name a plant by its first line, so that wins over another plant's further lines.
    found = [plant for plant in found if plant.line == entry.get("line")] or found
    if not found:
        where = (
            f"of {entry['commit']}" if "commit" in entry else f"at {entry['path']}:{entry['line']}"
        )
        raise MutationLabError(f"{place}: no such plant {where}")
    if len(found) > 1:
        options = ", ".join(f"{plant.defect} in batch {plant.batch}" for plant in found)
        raise MutationLabError(f"{place}: add class or batch, to choose among {options}")
    return found[0]
