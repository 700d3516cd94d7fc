"""The sources of bugs. To add one, subclass `BugSource` and list it in `bug_sources`."""

import itertools
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any, TypeVar

from mutationlab.bugs import commits, fix_commits
from mutationlab.bugs.commits import Fix
from mutationlab.bugs.imported import ImportedPlant, ProjectFiles, gather
from mutationlab.bugs.packs import ALL, load_packs
from mutationlab.bugs.prove import Prover
from mutationlab.bugs.replay.mine import Case, Mined, mine
from mutationlab.bugs.sites import scan
from mutationlab.edit import Site
from mutationlab.errors import MutationLabError
from mutationlab.languages import PYTHON, is_copied, language_of
from mutationlab.options import PlantOptions
from mutationlab.planting.pairs import Bug, Planter, hides, in_change
from mutationlab.planting.pull_request import all_new
from mutationlab.planting.resume import digest_of
from mutationlab.project import diffs, files, history, visible
from mutationlab.project.files import MAX_BYTES, SkipFile
from mutationlab.project.history import Commit
from mutationlab.python.source import compile_warnings, compiles, parse
from mutationlab.store.key import REAL_BUG, Story
from mutationlab.system.files import canonical, sha256
from mutationlab.system.git import blobs
from mutationlab.system.sourcetext import count_lines
from mutationlab.system.words import Progress, as_words, count

Item = TypeVar("Item")
# A judge's word on each case: more labels for the key, or None if it is no fair case.
Vet = Callable[[Sequence[Case]], Sequence[Mapping[str, str] | None]]


class NoBugs(MutationLabError):
    """Why a source gave nothing. It ends the run only if no other source gave anything."""


class BugSource(ABC):
    """Making one is cheap. The work is in `find`, which a finished run never calls again."""

    def __init__(self, project: ProjectFiles, options: PlantOptions, progress: Progress) -> None:
        self.project, self.options, self.progress = project, options, progress
        self.fingerprint: dict[str, str] = {}  # Hashes of what must not change before a resume.
        self.stories: dict[str, Story] = {}  # By class.
        self.skipped: list[tuple[str, str]] = []  # Files, and the reasons.
        self.known_bugs: dict[str, set[int]] = {}  # By a file's hash, the lines that a fix repairs.
        self._changes_of = lru_cache(64)(partial(history.changes_of, project.selection))
        self._prepare()

    @abstractmethod
    def _prepare(self) -> None:
        """Check the options, and fill the fingerprint."""

    @abstractmethod
    def find(self, planter: Planter, prover: Prover, found: Sequence[Bug]) -> list[Bug]:
        """Make a `Site` of each edit, order them with `planter.in_order`, cut them to `--plants`
        with `_take`, and turn them into bugs with `planter.place`. Fill `stories` for new classes.

        `found` are the bugs of the sources before it. Raises NoBugs.
        """

    def _pin_files(self, paths: Collection[str]) -> None:
        self.fingerprint |= {path: digest_of(self.project.root / path) for path in paths}

    def _pin_range(self, flag: str, revisions: str | None) -> list[str]:
        ids = history.commit_ids(self.project.root, revisions or "")
        self.fingerprint[f"the range of {flag}"] = sha256(canonical(ids))
        return ids

    def _take(self, title: str, items: Iterator[Item], available: int) -> list[Item]:
        """As many as `--plants` allows, where 0 only turns the packs off."""
        total, taken = min(available, self.options.most_plants or available), []
        for item in itertools.islice(items, total):
            taken.append(item)
            self.progress.step(title, len(taken), total)
        return taken


def bug_sources(
    project: ProjectFiles,
    options: PlantOptions,
    progress: Progress,
    vet: Vet | None,
    mined: dict[str, Mined] | None,
) -> list[BugSource]:
    if REAL_BUG in options.classes and options.fixes is None and options.replay is None:
        raise MutationLabError(f"the class {REAL_BUG} needs --replay RANGE or --fixes RANGE")
    is_wanted: dict[Callable[[ProjectFiles, PlantOptions, Progress], BugSource], bool] = {
        ClassesInCommits: options.commits is not None,
        ClassesInFiles: options.commits is None and _has_classes(options),
        ImportedPlants: bool(options.from_),
        OneLineFixes: options.fixes is not None,
        partial(ReplayedBugs, vet=vet, mined=mined): options.replay is not None,
    }
    return [source(project, options, progress) for source in is_wanted if is_wanted[source]]


def find_bugs(
    sources: Sequence[BugSource], planter: Planter, prover: Prover, progress: Progress
) -> list[Bug]:
    bugs, reasons = list[Bug](), []
    for source in sources:
        try:
            bugs += source.find(planter, prover, bugs)
        except NoBugs as reason:
            reasons.append(str(reason))
    if not bugs:
        raise NoBugs(reasons[0])
    for note in reasons:
        progress.note(note)
    if planter.had_to_copy:
        progress.note(
            "for want of other files, some controls are near copies of the planted file, "
            "so a reviewer can find plants by comparing them; try --controls 0"
        )
    return bugs


def _has_classes(options: PlantOptions) -> bool:
    return bool(options.pack) and options.plants != 0 and set(options.classes) != {REAL_BUG}


def _labels_of(commit: Commit) -> dict[str, str]:
    return {"commit": commit.id, "subject": commit.subject[:200]}


class _ClassSource(BugSource):
    def _prepare(self) -> None:
        options, named = self.options, [name for name in self.options.classes if name != REAL_BUG]
        classes = load_packs(options.pack, named or None) if _has_classes(options) else []
        self.stories = {c.name: Story(c.title, c.story, c.aliases) for c in classes}
        self._may_warn = {defect.name for defect in classes if defect.may_warn}
        self._warnings = cache(compile_warnings)
        self._broken: dict[str, str] = {}  # Files that parse and do not compile, with the reasons.
        self._scan = partial(
            scan,
            classes=classes,
            jobs=options.jobs,
            max_file_lines=options.max_file_lines,
            progress=self.progress,
        )

    def _compiles(self, site: Site, data: bytes) -> bool:
        """Only what is picked is compiled, since that costs as much again as parsing."""
        try:
            allowed = self._warnings(data)
        except SkipFile as reason:
            self._broken[site.path] = str(reason)
            return False
        try:
            return compile_warnings(site.plant(data)) <= allowed or site.defect in self._may_warn
        except SkipFile:
            return False

    @property
    def _advice(self) -> str:
        if self.options.classes:
            return "try more --classes or more code"
        return "try more code" if ALL in self.options.pack else f"try --pack {ALL} or more code"

    def _report_shortage(self, planted: int, sites: Sequence[Site]) -> None:
        if empty := sorted(self.stories.keys() - {site.defect for site in sites}):
            self.progress.detail(f"no site for: {', '.join(empty)}")
        if planted < (self.options.most_plants or 0):
            kind = f"{self.options.keep} plant" if self.options.keep else "site"
            cap = self.options.plants_per_file
            capped = f" with --plants-per-file {cap}" if cap else ""
            self.progress.detail(
                f"only {count(planted, kind)} to plant{capped}, "
                f"fewer than the {self.options.most_plants} asked for; {self._advice}"
            )


class ClassesInFiles(_ClassSource):
    """The defect classes, in the working tree."""

    def _prepare(self) -> None:
        super()._prepare()
        self._pin_files(self.project.tree.python)

    def find(self, planter: Planter, prover: Prover, found: Sequence[Bug]) -> list[Bug]:
        options, scanned = self.options, self._scan(self.project.root, self.project.tree.python)
        hashes = {file.path: file.sha256 for file in scanned.files}
        batch_size = min(options.controls + 1, sum(file.lines > 0 for file in scanned.files))

        @cache
        def read(path: str) -> bytes:
            data = (self.project.root / path).read_bytes()
            if sha256(data) != hashes[path]:
                raise MutationLabError(f"{path}: changed while it was being planted; try again")
            return data

        def pick(index: int) -> Site | None:
            site = scanned.sites[index]
            if site.path in self._broken or not self._compiles(site, read(site.path)):
                return None
            return site if planter.place(site, {site.path: read(site.path)}, batch_size) else None

        ordered = planter.in_order(scanned.sites, pick, options.plants_per_file)
        ordered = planter.for_pairs(ordered, scanned.sites)
        labels = prover.label(hashes, ordered, options) if options.verify else {}
        sites = list(labels) or self._take("planting", ordered, len(scanned.sites))
        self.skipped = [*scanned.skipped, *self._broken.items()]
        sizes = {file.path: file.lines for file in scanned.files if file.path not in self._broken}
        bugs = []
        controls = {} if options.places else planter.choose_controls(sites, sizes, read)
        for site in sites:
            shown = {path: read(path) for path in (site.path, *controls.get(site, ()))}
            if bug := planter.place(site, shown, batch_size):
                bugs.append(replace(bug, labels={"tests": labels[site]} if labels else {}))
        if not bugs:
            raise NoBugs(self._why_none())
        self._report_shortage(len(bugs), scanned.sites)
        return bugs

    def _why_none(self) -> str:
        tree = self.project.tree
        skipped = tree.skipped + self.skipped
        aside = f" ({len(skipped)} skipped, such as {': '.join(min(skipped))})" if skipped else ""
        if tree.python:
            return f"no site to plant in {count(len(tree.python), 'file')}{aside}; {self._advice}"
        advice = "tests, generated files and what git ignores are left out, unless you name them"
        advice = "for other languages, use --replay HEAD or --from" if tree.other else advice
        return f"no Python file to plant in{aside}; {advice}"


class ClassesInCommits(_ClassSource):
    """`--commits`: the defect classes, on the lines that the project's own commits added."""

    def _prepare(self) -> None:
        """History is read from git alone, so edits in the working tree do not concern it."""
        super()._prepare()
        self._ids = self._pin_range("--commits", self.options.commits)

    def find(self, planter: Planter, prover: Prover, found: Sequence[Bug]) -> list[Bug]:
        if not self.stories:  # Another source has turned the packs off.
            return []
        options, ids, seen = self.options, planter.shuffle(self._ids), set()
        selection = self.project.selection
        added = commits.added_sites(selection, ids, self._scan, options.most_plants, self.progress)

        def pick(index: int) -> Bug | None:
            site, commit = added[index]
            changes = self._changes_of(commit)
            data = next((change.new for change in changes if change.new_path == site.path), None)
            edit = (site.path, site.edit, data)  # A cherry-pick repeats a commit.
            if data is None or edit in seen or not self._compiles(site, data):
                return None
            others = (side for c in changes if c.new_path != site.path for side in (c.old, c.new))
            whole = visible.substance(data)
            if any(visible.is_copy(whole, visible.substance(side), share=1) for side in others):
                return None
            if not hides(site, changes):
                return None
            seen.add(edit)
            return replace(in_change(site, changes), origin=commit.id, labels=_labels_of(commit))

        sites = [site for site, _ in added]
        if not sites:
            raise NoBugs(
                f"no site on a line that {options.commits} adds; widen it, or {self._advice}"
            )
        ordered = planter.in_order(sites, pick, options.plants_per_file)
        if not (bugs := self._take("planting", ordered, len(sites))):
            raise NoBugs(
                f"the commits add {count(len(sites), 'site')}, but each would give its plant "
                "away, by a removed line or a copy of the file; try a longer range"
            )
        self._report_shortage(len(bugs), sites)
        return bugs


class ImportedPlants(BugSource):
    """`--from`: edits that a person, a model or another mutation tester wrote."""

    def _prepare(self) -> None:
        self._imports = gather(self.options.from_, self.project)
        evidence = {path for plant in self._imports.plants for path in plant.facts.evidence}
        self._pin_files(self.project.paths | evidence)
        self.fingerprint["the set of plants of --from"] = self._imports.digest()

    def find(self, planter: Planter, prover: Prover, found: Sequence[Bug]) -> list[Bug]:
        options = self.options
        for name, reason in self._imports.skipped:
            self.progress.note(f"skipped {name}: {reason}")
        in_tree = [bug.site for bug in found if bug.origin is None]
        taken = {site.signature for site in in_tree}
        plants = {p.site: p for p in self._imports.plants if p.site.signature not in taken}
        by_own_label = options.keep and not options.verify
        if by_own_label:
            plants = {site: p for site, p in plants.items() if p.facts.tests == options.keep}
        sites = self._within_the_cap(self._prove(plants, planter, prover), in_tree)
        sites = planter.for_pairs(sites, list(plants))
        if options.verify:
            labels = prover.label(self.project.paths, sites, options).items()
            chosen = [
                replace(plants[s], facts=replace(plants[s].facts, tests=t)) for s, t in labels
            ]
        else:
            chosen = [plants[s] for s in itertools.islice(sites, options.most_plants or None)]
        if not chosen:  # Each plant that was skipped has had a line of its own.
            places = ", ".join(place.as_posix() for place in options.from_)
            label = f" is labelled {options.keep}; try --verify COMMAND" if by_own_label else ""
            raise NoBugs(f"no usable plant in {places}{label}")
        cut = sum(len(plant.facts.evidence) > options.controls for plant in chosen)
        if cut and not options.context:
            self.progress.note(
                f"--controls {options.controls} leaves no room for all the evidence of "
                f"{count(cut, 'plant')}; for a reviewer to see it, "
                "raise --controls or give --context"
            )
        return list(self._place({plant.site: plant for plant in chosen}, planter, in_tree))

    def _prove(
        self, plants: Mapping[Site, ImportedPlant], planter: Planter, prover: Prover
    ) -> Iterator[Site]:
        """In waves, so that `--plants 5` does not run five hundred witnesses."""
        sites = list(plants)
        ordered = planter.in_order(sites, sites.__getitem__, None)
        if not any(plant.facts.witness or PYTHON.has(site.path) for site, plant in plants.items()):
            yield from ordered
            return
        project = prover.copy_for_witnesses(self.project.paths)
        while wave := list(itertools.islice(ordered, self.options.most_plants or None)):
            refuted = prover.refute(project, {site: plants[site].facts.witness for site in wave})
            for name, reason in sorted((plants[site].name, why) for site, why in refuted.items()):
                self.progress.note(f"skipped {name}: {reason}")
            yield from (site for site in wave if site not in refuted)

    def _within_the_cap(self, sites: Iterator[Site], in_tree: Sequence[Site]) -> Iterator[Site]:
        in_file, most = Counter(site.path for site in in_tree), self.options.plants_per_file
        for site in sites:
            in_file[site.path] += 1
            if most is None or in_file[site.path] <= most:
                yield site

    def _place(
        self, plants: Mapping[Site, ImportedPlant], planter: Planter, in_tree: Sequence[Site]
    ) -> Iterator[Bug]:
        read, options = self.project.read, self.options
        # In a mirrored pair the other places are the controls, and a context holds the evidence.
        room = 0 if options.places and options.context else options.controls
        controls = planter.choose_controls(
            [] if options.places else list(plants),
            self._sizes(plants),
            read,
            usable=cache(lambda path: not PYTHON.has(path) or compiles(read(path))),
            planted_elsewhere=[site.path for site in in_tree],
        )
        for site, plant in plants.items():
            facts = plant.facts
            beside = list(dict.fromkeys([*facts.evidence, *controls.get(site, ())]))[:room]
            shown = {path: read(path) for path in (site.path, *beside)}
            # An edit that no made-up change can hide is still worth having, in all-new files.
            bug = planter.place(site, shown, len(shown)) or in_change(site, all_new(shown))
            yield replace(
                bug, labels=plant.labels(), evidence=facts.evidence, witness=facts.witness
            )

    def _sizes(self, sites: Collection[Site]) -> dict[str, int]:
        """Of the files that can be controls. One in a language with no plant would stand out."""
        languages, sizes = {language_of(site.path) for site in sites}, {}
        for path in sorted(self.project.paths):
            if language_of(path) in languages:
                try:
                    sizes[path] = count_lines(self.project.source(path))
                except SkipFile:
                    continue
        return sizes


class OneLineFixes(BugSource):
    """`--fixes`: real bugs that one line repaired, among controls."""

    def _prepare(self) -> None:
        self._ids = self._pin_range("--fixes", self.options.fixes)
        self.stories = {REAL_BUG: fix_commits.STORY}

    def find(self, planter: Planter, prover: Prover, found: Sequence[Bug]) -> list[Bug]:
        options, selection = self.options, self.project.selection
        fixes = commits.one_line_fixes(selection, self._ids, options.max_file_lines, self.progress)
        most = None if _has_classes(options) else options.most_plants or None
        chosen, bugs, ranks = fixes[:most], [], Counter[int]()
        planted = {bug.site.path for bug in found} | {fix.site.path for fix in chosen}
        for done, fix in enumerate(chosen, 1):
            if bug := self._place(fix, planter, planted, ranks):
                bugs.append(bug)
            self.progress.step("placing real bugs", done, len(chosen))
        for bug in (*found, *bugs) if fixes else ():
            for path, data in {*bug.clean.files.items(), *bug.planted().shown.files.items()}:
                if lines := commits.still_unfixed(path, data, fixes):
                    self.known_bugs[sha256(data)] = set(lines)
        if not bugs:
            raise NoBugs(f"no one-line bug fix in {options.fixes}; try a longer range, or --replay")
        return bugs

    def _place(
        self, fix: Fix, planter: Planter, planted: Collection[str], ranks: Counter[int]
    ) -> Bug | None:
        """Controls come from the parent, since the fix's test and changelog describe the bug."""
        site, parent, root = fix.site, fix.commit.parents[0], self.project.root
        tree = history.listing(self.project.selection, parent)
        sizes = {
            path: size
            for path, (_, size) in tree.items()
            if PYTHON.has(path) and self.project.selection.wants(path) and size <= MAX_BYTES
        }
        sizes[site.path] = len(fix.fixed)

        @cache
        def read(path: str) -> bytes:
            return fix.fixed if path == site.path else next(blobs(root, [tree[path][0]]))

        def is_source(path: str) -> bool:
            try:
                parse(path, read(path))
            except SkipFile:
                return False
            most_lines = self.options.max_file_lines or MAX_BYTES
            fits = not files.is_generated(read(path)) and count_lines(read(path)) <= most_lines
            return fits and visible.may_show(path, read(path), selection=self.project.selection)

        versions = (fix.fixed, site.plant(fix.fixed))
        if site.path not in tree or not visible.may_show(site.path, *versions):
            return None
        controls = planter.choose_controls(
            [site], sizes, read, usable=is_source, planted_elsewhere=planted, ranks=ranks
        )
        shown = {path: read(path) for path in (site.path, *controls[site])}
        bug = planter.place(site, shown, min(self.options.controls + 1, len(sizes)))
        return bug and replace(bug, origin=parent, labels=_labels_of(fix.commit))


class ReplayedBugs(BugSource):
    """`--replay`: real bugs, each in the commit that brought it in."""

    def __init__(self, *given: Any, vet: Vet | None, mined: dict[str, Mined] | None) -> None:
        super().__init__(*given)
        self._vet, self._mined = vet, {} if mined is None else mined

    def _prepare(self) -> None:
        self._pin_range("--replay", self.options.replay)
        self.stories = {REAL_BUG: fix_commits.STORY}

    def find(self, planter: Planter, prover: Prover, found: Sequence[Bug]) -> list[Bug]:
        options, revisions = self.options, self.options.replay or ""
        selection, unsure = self.project.selection, self._vet is not None
        if not (mined := self._mined.get(revisions)):
            mined = mine(selection, revisions, options.max_file_lines, self.progress, unsure)
            self._mined[revisions] = mined
        bugs, known = self._choose(mined.cases, planter)
        self._record_known_bugs([*known, *mined.overlapping])
        if not bugs and mined.cases and self._vet:
            raise NoBugs(f"the judge kept no case of {revisions}; try a longer range")
        if not bugs:
            raise NoBugs(_why_no_case(mined, revisions))
        if mined.dropped:
            self.progress.detail(
                f"{count(len(known), 'bug')} can be replayed, and "
                f"{count(mined.dropped.total(), 'fix', 'fixes')} cannot; "
                f"`sites . --replay {as_words(revisions)} --why` says why"
            )
        return bugs

    def _choose(self, cases: Sequence[Case], planter: Planter) -> tuple[list[Bug], list[Case]]:
        """The bugs, and all the cases that pass for bugs. Only those that are picked are vetted."""
        sites, place = [case.site for case in cases], cache(lambda at: self._place(cases[at]))
        labels: dict[int, Mapping[str, str] | None] = {}
        in_file, cap = Counter[str](), self.options.plants_per_file

        def pick(is_unsure: bool, at: int) -> tuple[int, Bug] | None:
            case = cases[at]
            is_open = labels.get(at, {}) is not None and in_file[case.site.path] != cap
            if case.is_unsure != is_unsure or not is_open or not (bug := place(at)):
                return None
            in_file[case.site.path] += 1
            return at, bug

        while True:
            in_file.clear()
            # The sure cases go first, since a judge keeps far more of them for the money.
            tiers = (planter.in_order(sites, partial(pick, each), None) for each in (False, True))
            picked = self._take("replaying commits", itertools.chain(*tiers), len(sites))
            if not self._vet or not (new := [at for at, _ in picked if at not in labels]):
                break
            labels.update(zip(new, self._vet([cases[at] for at in new]), strict=True))
        if len(picked) < len(labels):
            self.progress.detail(f"the judge kept {len(picked):,} of {count(len(labels), 'case')}")
        bugs = [replace(b, labels={**b.labels, **(labels.get(at) or {})}) for at, b in picked]
        return bugs, [case for at, case in enumerate(cases) if labels.get(at, not case.is_unsure)]

    def _place(self, case: Case) -> Bug | None:
        """A vendored or generated copy is left out, since the twin's would still have the bug."""
        changes = [each for each in self._changes_of(case.introduced) if not is_copied(each.path)]
        changes = [each for each in changes if each.path not in case.mirrors]
        buggy = next((change for change in changes if change.new_path == case.site.path), None)
        if buggy is None or not visible.may_show(buggy.path, case.twin):
            return None
        fixed = diffs.change_between(buggy.old_path, buggy.new_path, buggy.old, case.twin)
        return replace(
            in_change(case.site, [fixed if change is buggy else change for change in changes]),
            origin=case.introduced.id,
            labels=_labels_of(case.fix) | {"introduced": case.introduced.id},
            committed=buggy,
        )

    def _record_known_bugs(self, cases: Sequence[Case]) -> None:
        """A commit's other bugs are still there in the twin of each."""
        in_file: dict[str, list[Case]] = {}
        for case in cases:
            in_file.setdefault(sha256(case.site.plant(case.twin)), []).append(case)
        for committed, group in in_file.items():
            self.known_bugs[committed] = {line for case in group for line in case.site.edit.lines}
            for case, other in itertools.permutations(group, 2):
                lines = case.site.edit.in_twin(other.site.edit.lines)
                self.known_bugs.setdefault(sha256(case.twin), set()).update(lines)


def _why_no_case(mined: Mined, revisions: str) -> str:
    problem = f"no bug to replay in the {count(len(mined.subjects), 'commit')} of {revisions}"
    if not mined.dropped:
        return f"{problem}: none reads as a fix of the sources; try a longer range or more sources"
    reason, most = mined.dropped.most_common(1)[0]
    return (
        f"{problem}: {count(mined.dropped.total(), 'fix', 'fixes')} dropped, {most:,} since "
        f"{reason}; `sites . --replay {as_words(revisions)}` gives every reason"
    )
