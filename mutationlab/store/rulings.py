"""rulings.toml: the user's word that a finding is right, a plant harmless, or a judge wrong."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError, suggest
from mutationlab.store.key import Key, Plant
from mutationlab.store.manifest import FORMAT, check_format
from mutationlab.system.files import check_kinds, read_toml

NAME = "rulings.toml"
SHORT_COMMIT = 10  # Characters.
_SHARED_FIELDS = {"path": str, "line": int, "reason": str, "batch": str, "commit": str}
_FIELDS = {
    "right": _SHARED_FIELDS,
    "strike": {**_SHARED_FIELDS, "class": str},
    "match": {**_SHARED_FIELDS, "says": str},
    "mismatch": {**_SHARED_FIELDS, "says": str},
}
Entry = Mapping[str, Any]


@dataclass(frozen=True)
class Rulings:
    # By path and the file's hash, where None is every version. Then by line: the reason.
    right: Mapping[tuple[str, str | None], Mapping[int, str]] = field(default_factory=dict)
    struck: Mapping[Plant, str] = field(default_factory=dict)
    # By real bug, and then by some words: whether a finding that has them describes it.
    matches: Mapping[Plant, Mapping[str, bool]] = field(default_factory=dict)

    def right_in(self, path: str, version: str) -> Mapping[int, str]:
        return {**self.right.get((path, None), {}), **self.right.get((path, version), {})}


@dataclass(frozen=True)
class CleanFile:
    """A file as one plant's twin shows it. A run from history shows a path in several versions."""

    path: str
    version: str  # Its hash.
    plant: Plant

    @property
    def commit(self) -> str | None:
        return self.plant.introduced or self.plant.commit


def clean_files(key: Key) -> dict[str, list[CleanFile]]:
    """By path. Those of the working tree come first."""
    found: dict[str, list[CleanFile]] = {}
    mirrored = {(plant.batch, plant.path) for plant in key.plants if plant.pair}
    for plant in sorted(key.plants, key=lambda plant: plant.commit is not None):
        for path, version in key.batches[plant.twin].files.items():
            if (plant.twin, path) not in mirrored:
                found.setdefault(path, []).append(CleanFile(path, version, plant))
    return found


def naming_a_version(file: CleanFile, same_path: Sequence[CleanFile]) -> Entry:
    """The fields, but for the line, of a `[[right]]` that holds for this version alone."""
    entry = {"path": file.path}
    if file.commit:
        entry["commit"] = file.commit[:SHORT_COMMIT]
    if len(_versions_named(entry, same_path)) > 1:
        entry["batch"] = file.plant.twin
    return entry


def naming_a_plant(plant: Plant, same_path: Sequence[Plant]) -> Entry:
    """The fields of a `[[strike]]` that fits this plant alone."""
    entry = {"path": plant.path, "line": plant.line, "class": plant.defect}
    if plant.commit:
        entry["commit"] = plant.commit[:SHORT_COMMIT]
    if len(_plants_named(entry, same_path)) > 1:
        entry["batch"] = plant.batch
    return entry


def read_rulings(
    run: Path, key: Key, lengths: Mapping[str, int], known: Rulings | None = None
) -> Rulings:
    """Added to those `known`. `lengths` are by a file's hash. One that fits nothing is an error."""
    path, known = run / NAME, known or Rulings()
    if not path.exists():
        return known
    tables = read_toml(path)
    check_format(path, {"format": tables.pop("format", FORMAT)})
    right = {file: dict(lines) for file, lines in known.right.items()}
    struck, matches = dict(known.struck), dict(known.matches)
    longest, clean = _longest_versions(key, lengths), clean_files(key)
    for kind, entries in tables.items():
        if kind not in _FIELDS:
            raise MutationLabError(f"{path}: unknown ruling {kind!r}; {suggest(kind, _FIELDS)}")
        for number, typed in enumerate(entries if isinstance(entries, list) else [entries], 1):
            place = f"{path}: [[{kind}]] {number}"
            entry = _checked(place, kind, typed, longest)
            if kind == "strike":
                struck[_plant(place, key, entry)] = entry["reason"]
                continue
            if kind != "right":
                if not (words := " ".join(entry.get("says", "").split())):
                    raise MutationLabError(f"{place}: says is missing; give the finding's words")
                if not (plant := _plant(place, key, entry)).real:
                    raise MutationLabError(f"{place}: only a real bug has a judge to overrule")
                matches[plant] = {**matches.get(plant, {}), words: kind == "match"}
                continue
            name, line = entry["path"], entry["line"]
            if not 1 <= line <= longest.get(name, 0):
                raise MutationLabError(f"{place}: no batch of this run has {name}:{line}")
            version = _version(place, entry, clean.get(name, ()), lengths)
            right.setdefault((name, version), {})[line] = entry.get("reason", "")
    if len(struck) == len(key.plants):
        raise MutationLabError(f"{path}: every plant is struck, so there is nothing to score")
    return Rulings(right, struck, matches)


def _longest_versions(key: Key, lengths: Mapping[str, int]) -> dict[str, int]:
    longest: dict[str, int] = {}
    for listing in key.batches.values():
        for name, digest in listing.files.items():
            longest[name] = max(longest.get(name, 0), lengths[digest])
    return longest


def _checked(place: str, kind: str, entry: Any, paths: Collection[str]) -> Entry:
    """The entry, with its path as the run spells it."""
    if not isinstance(entry, dict):
        raise MutationLabError(f"{place}: must be a table with a path and a line")
    check_kinds(place, entry, _FIELDS[kind])
    for name in () if kind != "right" and "commit" in entry else ("path", "line"):
        if name not in entry:
            raise MutationLabError(f"{place}: {name} is missing")
    if kind == "strike" and not entry.get("reason", "").strip():
        raise MutationLabError(f"{place}: give the reason why this plant is harmless")
    # A file may really have a backslash in its name, or a space at its start.
    if "path" not in entry or entry["path"] in paths:
        return entry
    return {**entry, "path": entry["path"].strip().replace("\\", "/").removeprefix("./")}


def _fits_commit(entry: Entry, commit: str | None) -> bool:
    start = entry.get("commit", "").strip().lower()
    return "commit" not in entry or (len(start) >= 4 and (commit or "").startswith(start))


def _versions_named(entry: Entry, same_path: Sequence[CleanFile]) -> dict[str, str]:
    """Each version that fits, with a batch that shows it."""
    return {
        file.version: file.plant.twin
        for file in same_path
        if _fits_commit(entry, file.commit) and entry.get("batch") in (None, file.plant.twin)
    }


def _version(
    place: str, entry: Entry, same_path: Sequence[CleanFile], lengths: Mapping[str, int]
) -> str | None:
    """None for a ruling that names no version, and so holds for all."""
    named = " and ".join(f"{name} {entry[name]}" for name in ("commit", "batch") if name in entry)
    if not named:
        return None
    versions = _versions_named(entry, same_path)
    found = [version for version in versions if entry["line"] <= lengths[version]]
    if not found:
        raise MutationLabError(
            f"{place}: this run has no clean {entry['path']}:{entry['line']} with {named}; "
            "report.html gives the ruling for each finding"
        )
    if len(found) > 1:
        raise MutationLabError(
            f"{place}: {named} has {len(found)} versions of {entry['path']}; "
            f"add batch, to choose among {', '.join(versions[version] for version in found)}"
        )
    return found[0]


def _plants_named(entry: Entry, plants: Sequence[Plant]) -> list[Plant]:
    found = [
        plant
        for plant in plants
        if entry.get("path", plant.path) == plant.path
        and entry.get("line", plant.line) in (*plant.edit.lines, *plant.edit.twin_lines)
        and entry.get("class", plant.defect) == plant.defect
        and entry.get("batch", plant.batch) == plant.batch
        and _fits_commit(entry, plant.commit)
    ]
    # Reports name a plant by its first line, so that wins over another plant's further lines.
    return [plant for plant in found if plant.line == entry.get("line")] or found


def _plant(place: str, key: Key, entry: Entry) -> Plant:
    found = _plants_named(entry, key.plants)
    if not found:
        where = (
            f"of {entry['commit']}" if "commit" in entry else f"at {entry['path']}:{entry['line']}"
        )
        raise MutationLabError(f"{place}: no such plant {where}")
    if len(found) > 1:
        options = ", ".join(f"{plant.defect} in batch {plant.batch}" for plant in found)
        raise MutationLabError(f"{place}: add class or batch, to choose among {options}")
    return found[0]
