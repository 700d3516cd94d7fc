"""Top a folder up with plants that are proven and screened, until it is full or a limit is met."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from mutationlab.bugs import imported
from mutationlab.bugs.authoring import brief, drafts
from mutationlab.bugs.authoring.authors import open_author
from mutationlab.bugs.authoring.drafts import Draft, remarks_on
from mutationlab.bugs.authoring.journal import Attempt, Journal
from mutationlab.bugs.imported import ImportedPlant, ProjectFiles, gather
from mutationlab.bugs.project_copy import snapshot
from mutationlab.bugs.prove import BASELINE_SECONDS
from mutationlab.bugs.witness import Verdict, Witness, failure_of, runnable
from mutationlab.edit import Site
from mutationlab.errors import MutationLabError
from mutationlab.languages import is_aside
from mutationlab.llm.budget import Budget, OverBudget
from mutationlab.llm.messages import CallFailed, Usage
from mutationlab.options import AuthorOptions
from mutationlab.project import visible
from mutationlab.project.files import AUTHOR_JOURNAL, FACTS_FILE, Selection, SkipFile
from mutationlab.store.batches import Files
from mutationlab.store.key import Screen
from mutationlab.store.manifest import is_run
from mutationlab.system import jsonl
from mutationlab.system.files import realpath, sha256, write_atomic
from mutationlab.system.pool import run_all
from mutationlab.system.words import Progress, count, redact, tail

TRIES_PER_PLANT = 3  # After so many for each plant that is wanted, the author has had its chance.
_MOST_PROVEN = 4  # Drafts of one try. With more, one would slip past the screen by luck.
_MOST_TOLD = 40  # Stories of earlier plants.
_FAILURES_IN_A_ROW = 3
_SHORT_FILE = 30  # Lines.


class _Enough(Exception):
    """Ends a try, with no further turn to pay for."""


class PlantWriter:
    """One `author` command. Making it checks the request, and neither calls nor writes."""

    def __init__(
        self,
        selection: Selection,
        spec: str,
        out: Path,
        options: AuthorOptions,
        progress: Progress,
        budget: Budget | None = None,
    ) -> None:
        self.out, self.options, self._progress = out, options, progress
        files = ProjectFiles(selection, visible.sources(selection), options.max_file_lines)
        has_plants = out.is_dir() and any(imported.plants_below(out))
        _check_out(out, files, has_plants)
        self._files, is_shown = files, visible.for_authors(selection)
        self._project = snapshot(selection.root, files.paths, lambda path: not is_shown(path))
        selection.withheld.difference_update(self._project.files)
        visible.note_withheld(selection, progress)
        self.author = open_author(spec, options, files, self._project)
        self._targets = _targets(files)
        imports = gather([out] if has_plants else [], files)
        for name, reason in imports.skipped:
            progress.note(f"{name} does not count: {reason}")
        self.plants = [plant for plant in imports.plants if plant.facts.witness]  # Old and new.
        self.budget = budget or Budget(options.max_calls, options.max_cost)
        self.journal = Journal(out / AUTHOR_JOURNAL, self.author.name)
        self.new = self.failed_calls = self._failures_in_a_row = self._running = 0
        self._test_seconds = options.witness_timeout
        self.last_failure = ""
        self.refused: list[str] = []  # The reason for each draft.
        self.stopped: str | None = None  # Why it ended before the author had had every try.

    @property
    def missing(self) -> int:
        return 0 if self.options.screen else max(0, self.options.wanted - len(self.plants))

    def run(self) -> None:
        if not (self.missing or self.options.screen):
            return
        self.author.prepare(self.out, self._progress)
        if self.missing:
            self._check_that_the_code_runs()
        with jsonl.Appender(self.out / AUTHOR_JOURNAL) as log:
            self.journal = Journal(log.path, self.author.name, log)  # Afresh, now it is locked.
            self._screen_the_folder()
            self._make_tries()
            if self._failures_in_a_row < _FAILURES_IN_A_ROW:  # Or else tries and money are left.
                self._use_spares()

    def _check_that_the_code_runs(self) -> None:
        project, options = self._project, self.options
        can_run = set(runnable(project, self._targets, options))
        self._targets = [path for path in self._targets if path in can_run]
        if options.verify:
            started = time.monotonic()
            if (done := self._run_tests({}, BASELINE_SECONDS)).reason:
                said = f"it {done.reason} on an untouched copy, in the witnesses' sandbox"
                raise MutationLabError(f"--verify: {said} ({tail(done.output)})")
            self._test_seconds += 3 * (time.monotonic() - started)

    def open_tries(self) -> Iterator[tuple[str, str]]:
        """The name and the task of each try that the journal has not settled."""
        results, most = self.journal.results, TRIES_PER_PLANT * self.options.wanted
        due = (
            (path, f"{path}#{visit}")
            for visit in itertools.count(1)
            for path in self._targets
            if (f"{path}#{visit}", "task") in results or len(self._in_file(path)) < visit
        )
        for number, (path, name) in enumerate(itertools.islice(due, most)):
            if (name, "end") not in results:
                taken = [f"{p.site.path}: {p.facts.story}" for p in self.plants[-_MOST_TOLD:]]
                yield name, brief.assignment(path, number, taken, self.options.verify)

    def _in_file(self, path: str) -> list[ImportedPlant]:
        return [plant for plant in self.plants if plant.site.path == path]

    def _start(self, name: str) -> Attempt | None:
        self.stopped = self.stopped or self.budget.refusal(self.author.name)
        if self.stopped:
            return None
        self._running += 1
        return Attempt(name, self.journal, self.budget.start(self.author.name, self.author.price))

    def _end(self, attempt: Attempt, error: Exception | None) -> None:
        self._running -= 1
        usage, has_failed = attempt.meter.usage, isinstance(error, CallFailed)
        self.budget.end(attempt.meter, usage, answered=not error and usage != Usage())
        self._failures_in_a_row = self._failures_in_a_row + 1 if has_failed else 0
        if has_failed:
            self.failed_calls += 1
            self.last_failure = redact(str(error))[:600]
            self._report(attempt.name, f"the call failed: {self.last_failure}")
            if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
                self.stopped = f"{_FAILURES_IN_A_ROW} calls in a row failed"
        elif error:
            self.stopped = str(error)

    def _screen_the_folder(self) -> None:
        """Those that a person wrote, or whose screening failed."""
        for at, plant in enumerate(self.plants):
            if not plant.facts.screen and (attempt := self._start(f"screen {plant.site.path}")):
                screen, _ = self._screen(plant.site, attempt)
                self._end(attempt, None)
                if screen:
                    file = Path(plant.name, FACTS_FILE)
                    facts = {"screen": screen, "screened_by": self.author.name}
                    write_atomic(file, drafts.with_facts(file.read_text("utf-8-sig"), facts))
                    self.plants[at] = replace(plant, facts=replace(plant.facts, screen=screen))

    def _screen(self, site: Site, attempt: Attempt) -> tuple[Screen | None, list[str]]:
        try:
            remarks = remarks_on(site, self._files.read(site.path), self.author.screener, attempt)
        except (CallFailed, OverBudget) as error:
            self._report(attempt.name, f"not screened: {redact(str(error))[:600]}")
            return None, []
        return Screen.OBVIOUS if remarks else Screen.SUBTLE, remarks

    def _make_tries(self) -> None:
        def affordable() -> Iterator[tuple[Attempt, str] | None]:
            """None has the pool wait for a try to end."""
            tries = self.open_tries()
            while True:
                while self._running and (self._running >= self.missing or not self.budget.has_room):
                    yield None
                name, task = next(tries, ("", "")) if self.missing else ("", "")
                if not (attempt := name and self._start(name)):
                    return
                yield attempt, task

        fatal = None
        jobs = self.options.jobs or self.author.jobs
        with contextlib.closing(run_all(self._try, affordable(), jobs)) as results:
            for (attempt, _), (proven, error) in results:
                fatal = error if isinstance(error, MutationLabError) else fatal
                self._end(attempt, error)
                self._settle(attempt.name, proven, has_ended=not error)
        if fatal:  # Only now, so that the tries in flight are kept.
            raise fatal

    def _try(self, job: tuple[Attempt, str]) -> tuple[list[tuple[int, Draft]], Exception | None]:
        """Its proven drafts, and what cut it short. A rank has 1 if obvious, plus 2 if caught."""
        (attempt, task), name = job, self.author.name
        proven: list[tuple[int, Draft]] = []

        def submit(make: Callable[[], Draft]) -> str:
            try:
                draft = make()
                plant = self._read(draft, attempt.name)
                output = drafts.prove(plant, self._project, self.options)
            except SkipFile as reason:
                self.refused.append(str(reason).partition("\n")[0])
                self._report(attempt.name, f"refused: {self.refused[-1][:300]}")
                return f"Refused: {reason}"
            screen, remarks = self._screen(plant.site, attempt)
            failed_tests = self.options.verify and self._failed_tests(plant.site)
            facts = {"author": name, "screen": screen, "screened_by": screen and name}
            draft = {**draft, FACTS_FILE: drafts.with_facts(draft[FACTS_FILE], facts)}
            proven.append((2 * bool(failed_tests) + bool(remarks), draft))
            flaws = ["the project's tests catch it"] if failed_tests else []
            if remarks:
                flaws.append(f"a reviewer saw it from the diff alone ({'; '.join(remarks)})")
            if flaws:
                self._report(attempt.name, f"proven, but {' and '.join(flaws)}"[:300])
            if not flaws or len(proven) == _MOST_PROVEN:
                raise _Enough
            verdict = f"Proven, but {' and '.join(flaws)}. Try for a better one, on another fact."
            return f"{verdict}\n\nThe witness said:\n{output}\n\n{failed_tests or ''}"

        try:
            with contextlib.suppress(_Enough):
                why = self.author.write(attempt.once("task", lambda: task), attempt, submit)
                self._report(attempt.name, f"gave up: {tail(why)}")
        except (CallFailed, OverBudget, MutationLabError) as error:
            return proven, error
        return proven, None

    def _run_tests(self, changed: Files, seconds: float) -> Verdict:
        """Those of `--verify`. They run as a witness does, since nobody has read the edit yet."""
        options = replace(self.options, witness_timeout=seconds)
        return failure_of(self._project, changed, Witness(options.verify or "", {}), options)

    def _failed_tests(self, site: Site) -> str:
        changed = {site.path: site.plant(self._project.files[site.path])}
        done = self._run_tests(changed, self._test_seconds)
        return done.reason and f"The tests said:\n{done.output[-drafts.OUTPUT_TOLD :]}"

    def _read(self, draft: Draft, name: str = "") -> ImportedPlant:
        """`name` is that of a try which can still choose another file."""
        plant, given = drafts.read(draft, self._files), name.rpartition("#")[0]
        lines, others = set(plant.site.edit.twin_lines), self._in_file(plant.site.path)
        if any(lines.intersection(other.site.edit.twin_lines) for other in others):
            raise SkipFile("another plant edits that line already")
        if others and given not in ("", plant.site.path):
            raise SkipFile(f"{plant.site.path} has a plant already; take {given} or another file")
        return plant

    def _settle(self, name: str, proven: list[tuple[int, Draft]], has_ended: bool) -> None:
        """Keep a try's best draft, or put it aside in case no better ones come."""
        if proven:
            rank, draft = min(proven, key=lambda each: each[0])
            obvious = sum(plant.facts.screen == Screen.OBVIOUS for plant in self.plants)
            has_room = has_ended and obvious < self.options.wanted // 3
            if rank == 0 or (rank == 1 and has_room):
                with contextlib.suppress(SkipFile):  # A try beside it took that line.
                    self._keep(name, draft)
            else:
                self.journal.add(name, "spare", [rank, draft])
        if has_ended:
            self.journal.add(name, "end", None)

    def _use_spares(self) -> None:
        results = self.journal.results.items()
        spares = [(spare, name) for (name, step), spare in results if step == "spare" and spare]
        for (_, draft), name in sorted(spares, key=lambda each: each[0][0]):
            if self.missing:
                with contextlib.suppress(SkipFile):  # The code may have changed since.
                    drafts.prove(self._read(draft), self._project, self.options)
                    self._keep(name, draft)

    def _keep(self, name: str, draft: Draft) -> None:
        plant = self._read(draft)
        facts = drafts.with_facts(draft[FACTS_FILE], {"tokens": self.journal.tokens[name]})
        title = drafts.slug(f"{PurePosixPath(plant.site.path).stem} {plant.site.defect}")
        folder = drafts.save(self.out, title, {**draft, FACTS_FILE: facts})
        for step in ("spare", "end"):  # A plant that the user deletes must not come back.
            self.journal.add(name, step, None)
        self.plants.append(replace(plant, name=folder.as_posix()))
        self.new += 1
        self._progress.step("writing plants", len(self.plants), self.options.wanted)
        self._report(name, f"kept {folder.as_posix()} ({plant.facts.screen or 'not screened'})")

    def _report(self, name: str, what: str) -> None:
        spent = f", ${self.budget.cost:.4f}" if self.budget.cost else ""
        self._progress.detail(f"[{len(self.plants)}/{self.options.wanted}{spent}] {name}: {what}")


def _check_out(out: Path, files: ProjectFiles, has_plants: bool) -> None:
    """A folder of plants is hidden from reviewers, so it must hold nothing else."""
    if out.exists() and not out.is_dir():
        raise MutationLabError(f"{out}: is a file; --out must be a folder")
    place = realpath(out)
    if is_run(out) or any((files.root / path).is_relative_to(place) for path in files.paths):
        raise MutationLabError(f"{out}: holds sources or a run; give plants a folder of their own")
    if any(out.glob("[!.]*")) and not has_plants and not (out / AUTHOR_JOURNAL).exists():
        raise MutationLabError(f"{out}: holds other files; give plants a folder of their own")


def _targets(files: ProjectFiles) -> list[str]:
    """The files to plant in, shuffled alike each time, with examples and short ones last."""
    sizes = {}
    for path in files.paths:
        with contextlib.suppress(SkipFile):
            sizes[path] = len(visible.substance(files.source(path)))
    if not (targets := [path for path, size in sizes.items() if size > 1]):
        raise MutationLabError(f"no file to plant in, among {count(len(files.paths), 'source')}")
    return sorted(targets, key=lambda p: (is_aside(p), sizes[p] < _SHORT_FILE, sha256(p.encode())))
