"""Read all that `--from` names, and keep the plants that fit the project."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from mutationlab.bugs import plant_folders, stryker
from mutationlab.bugs.behaviour import is_same_code
from mutationlab.bugs.plant_folders import Draft, ImportedPlant
from mutationlab.bugs.sites import site_between
from mutationlab.errors import MutationLabError
from mutationlab.languages import PYTHON, is_code, language_of
from mutationlab.project import visible
from mutationlab.project.files import (
    FACTS_FILE,
    PATCH_FILE,
    Selection,
    SkipFile,
    SourceTree,
    check_lines,
    read_limited,
    shows_edits,
)
from mutationlab.python.source import compile_warnings
from mutationlab.store.batches import hashes
from mutationlab.store.manifest import holds_secret
from mutationlab.system.files import canonical, cause, realpath, sha256
from mutationlab.system.sourcetext import count_lines
from mutationlab.system.words import count

_TESTERS_MARK = re.compile(r"""Stryker was here|["']XX.*XX["']""")  # The second is mutmut's.


class ProjectFiles:
    """Reads each file once, so that every step sees the same bytes."""

    def __init__(self, selection: Selection, tree: SourceTree, max_lines: int | None) -> None:
        self.selection, self.root = selection, selection.root
        self.paths = frozenset([*tree.python, *tree.other])  # Those of the sources.
        self._max_lines = max_lines
        self._data: dict[str, bytes] = {}

    def read(self, path: str) -> bytes:
        if path not in self._data:
            data = read_limited(self.root / path)
            check_lines(data)
            self._data[path] = visible.without_settings(path, data)
        return self._data[path]

    def source(self, path: str) -> bytes:
        """A file that may be planted in. Raises Unusable for any other."""
        if not is_code(path):
            raise SkipFile(f"{path} is not code, by its suffix")
        if path not in self.paths:
            raise SkipFile(f"{path} is not among the sources")
        try:
            data = self.read(path)
        except SkipFile as reason:
            raise SkipFile(f"{path}: {reason}") from None
        if self._max_lines is not None and count_lines(data) > self._max_lines:
            raise SkipFile(f"{path} is longer than {self._max_lines:,} lines (--max-file-lines)")
        return data

    @cached_property
    def showable(self) -> frozenset[str]:
        """What a reviewer may see: nothing ignored or private, and no plant."""
        paths = visible.working_paths(self.root)
        return self.paths | {path for path in paths if not self.selection.withholds(path)}

    def admitted(self, name: str, draft: Draft) -> ImportedPlant:
        """Raises Unusable, with the reason, if the draft cannot be a plant."""
        clean, language = self.source(draft.path), language_of(draft.path)
        if draft.planted == clean:
            raise SkipFile("it changes nothing")
        if language is PYTHON:
            _must_compile(clean, draft.path)
            _must_compile(draft.planted, "the planted file")
        if language and is_same_code(language, clean, draft.planted):
            raise SkipFile("it changes only the layout or comments")
        site = site_between(draft.facts.defect, draft.path, clean, draft.planted)
        if _TESTERS_MARK.search(site.edit.after) and not _TESTERS_MARK.search(site.edit.before):
            raise SkipFile("it holds a mutation tester's marker, which gives it away")
        evidence = tuple(path for path in draft.facts.evidence if path != draft.path)
        for path in evidence:
            self._check_evidence(path, draft.path)
        return ImportedPlant(name, site, replace(draft.facts, evidence=evidence))

    def _check_evidence(self, path: str, planted: str) -> None:
        try:
            if path not in self.paths and path not in self.showable:
                raise SkipFile("it is no file of the project that a reviewer may see")
            data = self.read(path)
            if holds_secret(data) or shows_edits(path, data, [planted]):
                raise SkipFile("it would show a reviewer the answer")
        except SkipFile as reason:
            raise SkipFile(f"its evidence, {path}: {reason}") from None


def _must_compile(data: bytes, name: str) -> None:
    try:
        compile_warnings(data)
    except SkipFile as reason:
        raise SkipFile(f"{name} {reason}") from None


@dataclass
class Imports:
    files: ProjectFiles
    plants: list[ImportedPlant] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # Names and reasons.
    is_proven: bool = False  # The witnesses have been run.
    _names: dict[tuple[object, ...], str] = field(default_factory=dict)  # By a site's signature.

    def add(self, name: str, draft: Draft) -> None:
        """Raises Unusable, with the reason."""
        plant = self.files.admitted(name, draft)
        if plant.site.signature in self._names:
            raise SkipFile(f"it makes the same edit as {self._names[plant.site.signature]}")
        self._names[plant.site.signature] = name
        self.plants.append(plant)

    def digest(self) -> str:
        """It changes with anything that would change the run, wherever the plants are kept."""
        return sha256(canonical(sorted(map(_digest, self.plants))))


def gather(places: Sequence[Path], files: ProjectFiles) -> Imports:
    found = Imports(files)
    for place in _each_once(places):
        if place.suffix.lower() == ".json" and not place.is_dir():
            _add_report(found, place)
            continue
        try:
            found.add(place.as_posix(), plant_folders.draft_at(place, files.root, files.source))
        except SkipFile as reason:
            found.skipped.append((place.as_posix(), str(reason)))
        except OSError as error:
            found.skipped.append((place.as_posix(), f"cannot be read: {cause(error)}"))
    return found


def _add_report(found: Imports, report: Path) -> None:
    """A report may hold thousands of mutants, so those that are skipped share a line."""
    skipped: dict[str, list[str]] = {}
    for mutant in stryker.mutants_in(report, found.files.root):
        try:
            draft = stryker.draft_of(mutant, found.files.source)
            found.add(f"{report.as_posix()}#{mutant.id}", draft)
        except SkipFile as reason:
            skipped.setdefault(str(reason), []).append(mutant.id)
    for why, ids in sorted(skipped.items()):
        more = f" and {count(len(ids) - 1, 'more mutant')}" if ids[1:] else ""
        found.skipped.append((f"{report.as_posix()}#{ids[0]}{more}", why))


def _each_once(places: Sequence[Path]) -> list[Path]:
    """Folders come first, so that of two equal edits the one with a story is kept."""
    by_real_path = {realpath(each): each for place in places for each in _at(place)}
    return sorted(by_real_path.values(), key=lambda place: not place.is_dir())


def _at(place: Path) -> Iterator[Path]:
    if not os.path.exists(place):
        raise MutationLabError(f"--from {place}: no such file or folder")
    if place.is_dir():
        below = list(plant_folders.plants_below(place))
        if not below:
            raise MutationLabError(f"--from {place}: it holds no {FACTS_FILE}, patch or report")
        yield from below
    elif place.name in (FACTS_FILE, PATCH_FILE):
        yield place.parent
    else:
        yield place


def _digest(plant: ImportedPlant) -> str:
    facts = plant.facts
    witness = facts.witness and [facts.witness.command, hashes(facts.witness.files)]
    return sha256(canonical([plant.site.signature, vars(facts) | {"witness": witness}]))
