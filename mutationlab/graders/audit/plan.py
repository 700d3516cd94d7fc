"""Choose the mutants and make each once, before any grader runs."""

import contextlib
import hashlib
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from mutationlab.bugs.packs import load_packs
from mutationlab.errors import MutationLabError, suggest
from mutationlab.graders.audit import mutants
from mutationlab.graders.audit.project import DoesNotApply, Project
from mutationlab.graders.labels import FAIL, PASS, label, read_labels, without_rule
from mutationlab.graders.submissions import SubmissionFiles, fresh_copy, require_folder, scan
from mutationlab.system.files import describe, load_file, realpath

Change = Callable[[Path], object]
Marked = TypeVar("Marked", bound=Change)

_MARK = "_mutationlab_mutant"


@dataclass(frozen=True)
class Custom:
    file: Path
    change: Change
    want: str | None


def mutant(name: str, *, want: str | None = None) -> Callable[[Marked], Marked]:
    """Mark a function of the copy's `Path` as a mutant, for `audit --mutants FILE.py`.

    `want` is its verdict when no labels are given: "FAIL" by default, "PASS" for an innocent one.
    """
    if not isinstance(name, str):
        raise TypeError('give the mutant a name, as in @mutant("empty_report")')

    def mark(function: Marked) -> Marked:
        setattr(function, _MARK, (name, want))
        return function

    return mark


def load_mutants(file: Path) -> dict[str, Custom]:
    names = vars(load_file(file))
    table = names.get("MUTANTS", {})
    if not isinstance(table, Mapping):
        raise MutationLabError(f"{file}: MUTANTS must be a dict of names and functions")
    entries = [(name, None, change) for name, change in table.items()]
    for value in names.values():
        if isinstance(mark := getattr(value, _MARK, None), tuple):
            entries.append((mark[0], mark[1], value))
    found: dict[str, Custom] = {}
    for name, want, change in entries:
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]{0,99}", name):
            raise MutationLabError(f"{file}: name the mutant {name!r} in letters, digits and ._-")
        if not callable(change):
            raise MutationLabError(f"{file}: the mutant {name} must be a function of a Path")
        if name in found and found[name].change is not change:
            raise MutationLabError(f"{file}: two mutants are named {name}")
        found[name] = Custom(file, change, None if want is None else label(f"{file}: {name}", want))
    if not found:
        raise MutationLabError(f'{file}: no mutant here; define MUTANTS, or use @mutant("name")')
    return found


@dataclass(frozen=True)
class Mutant:
    name: str
    want: str
    note: str
    base: SubmissionFiles
    files: Mapping[str, bytes | None] = field(default_factory=dict)

    @property
    def innocent(self) -> bool:
        return self.want == PASS

    @contextlib.contextmanager
    def copy(self) -> Iterator[Path]:
        with fresh_copy(self.base) as folder:
            for name, data in self.files.items():
                if data is None:
                    (folder / name).unlink()
                else:
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(data)
            yield folder


@dataclass(frozen=True)
class AuditPlan:
    reference: Mutant
    mutants: list[Mutant]
    skipped: dict[str, str]  # With the reasons.

    def without_rules(self) -> "AuditPlan":
        """For graders that can say FAIL, but not why."""
        return replace(self, mutants=[replace(m, want=without_rule(m.want)) for m in self.mutants])


@contextlib.contextmanager
def prepare(
    submission: Path,
    *,
    starter: Path | None = None,
    labels: Path | None = None,
    mutant_files: Sequence[Path] = (),
    packs: Sequence[str] = ("core",),
    out: Path | None = None,
    tools: Collection[Path] = (),
) -> Iterator[AuditPlan]:
    """`tools` are the graders' own files, which no mutant may change."""
    wanted = read_labels(labels) if labels else None
    makers = mutants.built_in(load_packs(packs))
    own: dict[str, Custom] = {}
    for file in mutant_files:
        for name, custom in load_mutants(file).items():
            if own.setdefault(name, custom) is not custom:
                raise MutationLabError(f"{file}: {own[name].file} has a mutant named {name} too")
    natural = {name: want for name, (want, _) in makers.items()}
    natural |= {name: custom.want or natural.get(name, FAIL) for name, custom in own.items()}
    for name in wanted or ():
        if name not in natural:
            raise MutationLabError(f"{labels}: no mutant {name!r}; {suggest(name, natural)}")

    project = _project(submission, starter, out, [*tools, *mutant_files])
    chosen: list[Mutant] = []
    skipped = {name: "the labels do not name it" for name in own if name not in (wanted or own)}
    with contextlib.ExitStack() as masters:
        for name, want in (natural if wanted is None else wanted).items():
            if name in own:
                folder = masters.enter_context(fresh_copy(project.listing))
                chosen.append(_applied(name, want, own[name], folder))
                continue
            try:
                note, files = makers[name][1](project)
                chosen.append(Mutant(name, want, note, project.listing, files))
            except DoesNotApply as why:
                if wanted:
                    raise MutationLabError(f"{labels}: {name} does not apply: {why}") from None
                skipped[name] = str(why)
        _require_both_kinds(labels or submission, chosen, skipped)
        yield AuditPlan(Mutant("reference", PASS, "untouched", project.listing), chosen, skipped)


def _project(folder: Path, starter: Path | None, out: Path | None, tools: list[Path]) -> Project:
    root = require_folder(folder)
    if out and realpath(out) in (root, starter and realpath(starter)):
        what = "submission" if realpath(out) == root else "starter"
        raise MutationLabError(f"--out {out} is the {what}; give a folder of its own")
    listing = scan(root, follow=True, skip=[realpath(out)] if out else ())
    # What lies inside the submission but is no part of it stays in the copies, and is not mutated.
    apart = {path for path in map(realpath, (*tools, starter or root)) if root in path.parents}
    spared = {name for name in listing.files if apart & {root / name, *(root / name).parents}}
    before = None
    if starter:
        before = Project(scan(require_folder(starter), follow=True, skip=[root]), None, spared)
    project = Project(listing, before, spared)
    if before and before.python and set(before.python).isdisjoint(project.python):
        problem = "it shares no Python file with the submission; lay both out alike"
        raise MutationLabError(f"--starter {starter}: {problem}")
    return project


def _applied(name: str, want: str, custom: Custom, folder: Path) -> Mutant:
    before = _fingerprint(scan(folder))
    try:
        with contextlib.chdir(Path.cwd()):  # Come back, should the mutant change folder.
            custom.change(folder)
    except (Exception, SystemExit) as error:
        reason = describe(error).replace(str(folder), folder.name)
        raise MutationLabError(f"{custom.file}: the mutant {name} failed: {reason}") from None
    listing = scan(folder, follow=True)
    after = _fingerprint(listing)
    changed = sorted(path for path in {*before, *after} if before.get(path) != after.get(path))
    if not changed:
        raise MutationLabError(f"{custom.file}: the mutant {name} changes nothing")
    return Mutant(name, want, f"changed {mutants.first_of(changed)}", listing)


def _fingerprint(listing: SubmissionFiles) -> dict[str, object]:
    found: dict[str, object] = {**dict.fromkeys(listing.folders, "folder"), **listing.links}
    for name in listing.files:
        with (listing.root / name).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
        found[name] = (digest, (listing.root / name).stat().st_mode)
    return found


def _require_both_kinds(place: Path, chosen: list[Mutant], skipped: dict[str, str]) -> None:
    if not any(mutant.innocent for mutant in chosen):
        problem = "no innocent mutant, so a grader that fails everything would look good"
        raise MutationLabError(f"{place}: {problem}; add one, such as `noop_refactor: PASS`")
    if all(mutant.innocent for mutant in chosen):
        advice = "give --starter, tests or --mutants" if skipped else "label one FAIL"
        raise MutationLabError(f"{place}: no mutant that should fail, so no score; {advice}")
