"""Read what `--from` names, and keep the plants that fit the project.

A plant on disk is a bare patch, a Stryker report, or a folder with bug.patch, plant.toml and a
witness's files.
"""

import contextlib
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from mutationlab.bugs import stryker
from mutationlab.bugs.behaviour import is_same_code
from mutationlab.bugs.packs import CLASS_NAME
from mutationlab.bugs.patches import apply_patch
from mutationlab.bugs.sites import site_between
from mutationlab.bugs.witness import Witness
from mutationlab.edit import Site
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
    is_foreign_name,
    is_patch,
    read_limited,
    shows_edits,
)
from mutationlab.python.source import compile_warnings
from mutationlab.store.batches import Files, hashes
from mutationlab.store.key import REAL_BUG, PlantScope, Proof, Screen, Story, SuiteLabel
from mutationlab.store.manifest import FORMAT, check_format, is_run
from mutationlab.system.files import (
    canonical,
    cause,
    check_kinds,
    list_tree,
    read_toml,
    read_tree,
    realpath,
    sha256,
)
from mutationlab.system.sourcetext import count_lines
from mutationlab.system.strictjson import dig
from mutationlab.system.words import count, redact

DEFAULT_CLASS = "imported"
STORY = Story(
    "A plant from outside the packs",
    "A person, a model or another mutation tester wrote this edit. It is proven only if a witness "
    "passed on the clean code and failed on the planted code.",
)
MAX_FOLDER_BYTES = 20_000_000
STRYKER_REPORT = "mutation.json"  # Its usual name.
MAX_STORY = 2000
_TEXTS = ("story", "class", "witness", "check", "author", "screen", "screened_by")
_KINDS = {"format": int, "evidence": list, "tokens": int} | dict.fromkeys(_TEXTS, str)
_GIVE_AWAY = re.compile(
    r"""Stryker was here|["']XX.*XX["']"""  # The second is mutmut's mark.
    r"|(?i:(?<![a-z])(bug(gy|s)?|planted|mutant|intentional(ly)?|deliberate(ly)?|off.by.one)(?![a-z]))"
)


@dataclass(frozen=True)
class PlantFacts:
    """What comes with an edit."""

    defect: str = DEFAULT_CLASS
    story: str | None = None
    evidence: tuple[str, ...] = ()
    witness: Witness | None = None
    author: str | None = None
    tests: SuiteLabel | None = None  # What another mutation tester saw.
    screen: str | None = None
    screened_by: str | None = None

    @property
    def scope(self) -> PlantScope:
        return PlantScope.PROJECT if self.evidence else PlantScope.FILE


@dataclass(frozen=True)
class ImportedPlant:
    name: str
    site: Site
    facts: PlantFacts

    @property
    def proof(self) -> Proof:
        """What it has once its witness has held. Any witness fails on code that does not build."""
        witness = self.facts.witness
        builds = witness and (witness.check or PYTHON.has(self.site.path))
        return Proof.WITNESS if builds else Proof.UNPROVEN

    def labels(self) -> dict[str, str]:
        """Its fields in the key."""
        names = ("scope", "story", "author", "tests", "screen", "screened_by")
        given = {name: str(value) for name in names if (value := getattr(self.facts, name))}
        if witness := self.facts.witness:
            lines = {"witness": witness.command, "check": witness.check}
            given |= {name: redact(line) for name, line in lines.items() if line}
        return {"proof": str(self.proof), **given}


def plants_below(folder: Path) -> Iterator[Path]:
    """Each plant's folder, bare patch and Stryker report, at any depth, in name order."""
    names = sorted(os.listdir(folder))
    has_facts = any(map(_means_facts, names))
    if has_facts or PATCH_FILE in names:
        yield folder
        if has_facts:
            return
        names.remove(PATCH_FILE)
    for name in names:
        child = folder / name
        if name.startswith(".") or is_foreign_name(name):
            continue
        if child.is_dir() and not child.is_symlink() and not is_run(child):
            yield from plants_below(child)
        elif is_patch(name) or name.lower() == STRYKER_REPORT:
            yield child


def _means_facts(name: str) -> bool:
    return name.lower().removesuffix(".txt") == FACTS_FILE


def _read_folder(folder: Path) -> tuple[Path, PlantFacts]:
    """Its patch, and what comes with that."""
    names = os.listdir(folder)
    for name in names:
        if name != FACTS_FILE and _means_facts(name):
            raise SkipFile(f"rename {name} to {FACTS_FILE}")
    facts = _facts(folder) if FACTS_FILE in names else PlantFacts()
    patches = [PATCH_FILE] if PATCH_FILE in names else list(filter(is_patch, names))
    if len(patches) != 1:
        raise SkipFile(f"it has no {PATCH_FILE}")
    return folder / patches[0], facts


def _facts(folder: Path) -> PlantFacts:
    path = folder / FACTS_FILE
    try:
        table = read_toml(path)
        check_format(path, {"format": FORMAT} | table)
        check_kinds(path, table, _KINDS)
    except MutationLabError as error:
        raise SkipFile(str(error)) from None
    if not table:
        raise SkipFile(f"{path}: is empty")
    defect = table.get("class", DEFAULT_CLASS).strip().lower()
    if not CLASS_NAME.fullmatch(defect) or len(defect) > 60 or defect == REAL_BUG:
        raise SkipFile(f"{path}: class must be a short name such as lost-lock, and not {REAL_BUG}")
    evidence, story = table.get("evidence", []), " ".join(table.get("story", "").split())
    if not all(isinstance(name, str) for name in evidence):
        raise SkipFile(f"{path}: evidence must be a list of paths in quotes")
    if len(story) > MAX_STORY:
        raise SkipFile(f"{path}: the story is longer than {MAX_STORY:,} characters")
    command, check = (table.get(name, "").strip() for name in ("witness", "check"))
    for name, line in (("witness", command), ("check", check)):
        if name in table and (not line or "\0" in line):
            raise SkipFile(f"{path}: {name} must be a command")
    if check and not command:
        raise SkipFile(f"{path}: a check needs a witness")
    if table.get("screen") not in (None, *Screen):
        raise SkipFile(f"{path}: screen must be {' or '.join(Screen)}")
    paths = (posixpath.normpath(name.strip().replace("\\", "/")) for name in evidence)
    files = files_of(folder) if command else {}
    executable = frozenset(name for name in files if os.access(folder / name, os.X_OK))
    return PlantFacts(
        defect,
        unicodedata.normalize("NFC", story) or None,
        tuple(dict.fromkeys(paths)),
        Witness(command, files, executable, check) if command else None,
        table.get("author", "").strip()[:200] or None,
        screen=table.get("screen"),
        screened_by=table.get("screened_by", "").strip()[:200] or None,
    )


def files_of(folder: Path) -> Files:
    names = list_tree(folder)
    if any(not realpath(folder / name).is_relative_to(realpath(folder)) for name in names):
        raise SkipFile("a link in it leaves its folder")
    if sum((folder / name).stat().st_size for name in names) > MAX_FOLDER_BYTES:
        raise SkipFile("its files are over the limit of 20 MB")
    return read_tree(folder)


class ProjectFiles:
    """Reads each file once, so that every step sees the same bytes."""

    def __init__(self, selection: Selection, tree: SourceTree, max_lines: int | None) -> None:
        self.selection, self.root, self.tree = selection, selection.root, tree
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
        """A file that may be planted in. Raises SkipFile for any other."""
        if not is_code(path):
            raise SkipFile(f"{path} is not code, by its suffix")
        if path not in self.paths:
            raise SkipFile(f"{path} is not among the sources")
        with _about(f"{path}: "):
            data = self.read(path)
        if self._max_lines is not None and count_lines(data) > self._max_lines:
            raise SkipFile(f"{path} is longer than {self._max_lines:,} lines (--max-file-lines)")
        return data

    @cached_property
    def showable(self) -> frozenset[str]:
        """What a reviewer may see: nothing ignored or private, and no plant."""
        return self.paths | visible.working_paths(self.selection)

    def plant_at(self, place: Path) -> ImportedPlant:
        """From a folder or a bare patch. Raises SkipFile, with the reason."""
        patch, facts = _read_folder(place) if place.is_dir() else (place, PlantFacts())
        path, planted = apply_patch(read_limited(patch), self.root, self.source)
        return self.admitted(place.as_posix(), path, planted, facts)

    def admitted(self, name: str, path: str, planted: bytes, facts: PlantFacts) -> ImportedPlant:
        """Raises SkipFile, with the reason, if this version of the file cannot be a plant."""
        clean, language = self.source(path), language_of(path)
        if planted == clean:
            raise SkipFile("it changes nothing")
        if language is PYTHON:
            with _about(f"{path} "):
                compile_warnings(clean)
            with _about("the planted file "):
                compile_warnings(planted)
        if language and is_same_code(language, clean, planted):
            raise SkipFile("it changes only the layout or comments")
        site = site_between(facts.defect, path, clean, planted)
        if len(_GIVE_AWAY.findall(site.edit.after)) > len(_GIVE_AWAY.findall(site.edit.before)):
            raise SkipFile("the edit holds a word or a mutation tester's marker that gives it away")
        evidence = tuple(other for other in facts.evidence if other != path)
        for other in evidence:
            with _about(f"its evidence, {other}: "):
                if other not in self.paths and other not in self.showable:
                    raise SkipFile("it is no file of the project that a reviewer may see")
                data = self.read(other)
                if not visible.may_show(other, data) or shows_edits(other, data, [path]):
                    raise SkipFile("it would show a reviewer the answer, or a private key")
        return ImportedPlant(name, site, replace(facts, evidence=evidence))


@contextlib.contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except SkipFile as reason:
        raise SkipFile(f"{subject}{reason}") from None


@dataclass
class Imports:
    files: ProjectFiles
    plants: list[ImportedPlant] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # Names and reasons.
    is_proven: bool = False  # The witnesses have been run.
    _names: dict[tuple[object, ...], str] = field(default_factory=dict)  # By a site's signature.

    def add(self, plant: ImportedPlant) -> None:
        if plant.site.signature in self._names:
            raise SkipFile(f"it makes the same edit as {self._names[plant.site.signature]}")
        self._names[plant.site.signature] = plant.name
        self.plants.append(plant)

    def digest(self) -> str:
        """It changes with anything that would change the run, wherever the plants are kept."""
        return sha256(canonical(sorted(map(_digest, self.plants))))


def gather(places: Sequence[Path], files: ProjectFiles) -> Imports:
    found = Imports(files)
    by_real_path = {realpath(each): each for place in places for each in _at(place)}
    # Folders come first, so that of two equal edits the one with a story is kept.
    for place in sorted(by_real_path.values(), key=lambda place: not place.is_dir()):
        if place.suffix.lower() == ".json" and not place.is_dir():
            _add_report(found, place)
            continue
        try:
            found.add(files.plant_at(place))
        except SkipFile as reason:
            found.skipped.append((place.as_posix(), str(reason)))
        except OSError as error:
            found.skipped.append((place.as_posix(), f"cannot be read: {cause(error)}"))
    return found


def _add_report(found: Imports, report: Path) -> None:
    """A report may hold thousands of mutants, so those that are skipped share a line."""
    files, skipped = found.files, dict[str, list[str]]()
    for path, reported, fields in stryker.mutants_in(report, files.root):
        number = str(dig(fields, "id"))[:40]
        try:
            planted, defect, tests = stryker.apply(fields, path, reported, files.source)
            facts = PlantFacts(defect, tests=tests)
            found.add(files.admitted(f"{report.as_posix()}#{number}", path, planted, facts))
        except SkipFile as reason:
            skipped.setdefault(str(reason), []).append(number)
    for why, ids in sorted(skipped.items()):
        more = f" and {count(len(ids) - 1, 'more mutant')}" if ids[1:] else ""
        found.skipped.append((f"{report.as_posix()}#{ids[0]}{more}", why))


def _at(place: Path) -> Iterator[Path]:
    if not os.path.exists(place):
        raise MutationLabError(f"--from {place}: no such file or folder")
    if place.is_dir():
        below = list(plants_below(place))
        if not below:
            raise MutationLabError(f"--from {place}: it holds no {FACTS_FILE}, patch or report")
        yield from below
    elif place.name == PATCH_FILE or _means_facts(place.name):
        yield place.parent
    else:
        yield place


def _digest(plant: ImportedPlant) -> str:
    facts = plant.facts
    witness = facts.witness and [facts.witness.command, hashes(facts.witness.files)]
    fields = {k: v for k, v in vars(facts).items() if v or not k.startswith("screen")}
    return sha256(canonical([plant.site.signature, fields | {"witness": witness}]))
