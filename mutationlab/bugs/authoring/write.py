"""Ask an author for plants, prove them and save them, until there are enough or a limit is met."""

import contextlib
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from mutationlab.bugs import imported
from mutationlab.bugs.authoring.authors import (
    ModelAuthor,
    Submission,
    facts_file,
    open_author,
    patch_between,
    slug,
)
from mutationlab.bugs.authoring.brief import Attempt, Neighbours, Rejection
from mutationlab.bugs.imported import ImportedPlant, ProjectFiles, gather
from mutationlab.bugs.project_copy import snapshot
from mutationlab.bugs.witness import ProofTask, Witness, objection_to, open_witness_sandbox
from mutationlab.errors import MutationLabError
from mutationlab.languages import language_of
from mutationlab.llm.budget import Budget, Meter, OverBudget
from mutationlab.llm.messages import CallFailed, Usage, estimate_tokens
from mutationlab.llm.prices import FREE, by_the_million
from mutationlab.options import AuthorOptions
from mutationlab.project import visible
from mutationlab.project.files import (
    AUTHOR_JOURNAL,
    FACTS_FILE,
    PATCH_FILE,
    Selection,
    SkipFile,
    is_patch,
)
from mutationlab.store.batches import Files
from mutationlab.store.manifest import FORMAT, check_format, is_run
from mutationlab.system import jsonl, sourcetext
from mutationlab.system.files import realpath, remove_tree, scratch_folder, sha256, write_tree
from mutationlab.system.pool import jobs_for, run_all
from mutationlab.system.words import Progress, count, redact

TURNS_PER_PLANT = 3  # After so many for each plant that is wanted, the author has had its chance.
_FEWEST_CODE_LINES = 2
_FAILURES_IN_A_ROW = 3
_SHOWN_AGAIN = 12_000  # Characters of a rejected answer.
_READS_A_FILE = re.compile(r"\b(open|read_text|read_bytes|readFile(Sync)?|grep|cat)\b")
_READS_CODE = re.compile(r"\b(getsource(lines)?|co_code|co_consts)\b")

_Verdict = tuple[ImportedPlant, Files] | Rejection  # A proven plant comes with its folder's files.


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
        texts = {}
        for path in sorted(files.paths):
            with contextlib.suppress(SkipFile):
                texts[path] = sourcetext.decode(files.source(path))
        self._targets, self._neighbours = self._choose_targets(texts), Neighbours(texts)
        imports = gather([out] if has_plants else [], files)
        for name, reason in imports.skipped:
            progress.note(f"{name} does not count: {reason}")
        self.plants = [plant for plant in imports.plants if plant.facts.witness]  # Old and new.
        self.price = by_the_million(options.price_in, options.price_out)
        if isinstance(self.author, ModelAuthor) and not self.price:
            model = self.author.model
            self.price = FREE if model.costs_nothing else model.listing(options.prices, False)
        self.budget = budget or Budget(options.max_calls, options.max_cost)
        self.new = self.input_tokens = self.output_tokens = self.failed_calls = 0
        self.rejected: Counter[str] = Counter()
        self.stopped: str | None = None  # Why it ended before the author had had every turn.
        self._journal = _Journal(out / AUTHOR_JOURNAL, self.author.name)
        self._jobs = jobs_for(options.jobs, None)
        self._failures_in_a_row = 0

    @property
    def missing(self) -> int:
        return max(0, self.options.wanted - len(self.plants))

    def run(self) -> None:
        # Both before the first call, so that nothing is paid for that could not be proven.
        if isinstance(self.author, ModelAuthor):
            self.author.check_credentials()
        else:
            sources = self._files.paths
            self.author = self.author.isolated(sources, self.out, self.options, self._progress)
        open_witness_sandbox(self.options, self._files.root)
        with jsonl.Appender(self.out / AUTHOR_JOURNAL) as log:
            self._journal = _Journal(log.path, self.author.name)  # Afresh, now that it is locked.
            turns, submitted = self.open_turns(), self._journal.submissions
            waiting: list[Attempt] = []
            while self.missing and not self.stopped:
                size = min(self._jobs, self.missing)
                waiting += itertools.islice(turns, max(0, size - len(waiting)))
                if not waiting:
                    break
                wave = waiting[:size]
                self._ask(log, [each for each in wave if each.name not in submitted])
                again = self._judge(log, [each for each in wave if each.name in submitted])
                waiting = again + [each for each in waiting if each not in wave]

    def open_turns(self) -> Iterator[Attempt]:
        """The first or second try of each turn that the journal has not settled."""
        verdicts = self._journal.verdicts
        turns = (attempt for visit in itertools.count() for attempt in self._round(visit))
        for first in itertools.islice(turns, TURNS_PER_PLANT * self.options.wanted):
            if first.name not in verdicts:
                yield first
            elif rejection := verdicts[first.name]:
                second = replace(first, rejection=rejection)
                if second.name not in verdicts:
                    yield second

    def _round(self, visit: int) -> Iterator[Attempt]:
        """A turn for each file. One with no neighbour comes last: no plant in it needs another."""
        lonely = []
        for path in self._targets:
            attempt = Attempt(path, visit, self._neighbours.of(path))
            if attempt.neighbours:
                yield attempt
            else:
                lonely.append(attempt)
        yield from lonely

    def _choose_targets(self, texts: Mapping[str, str]) -> list[str]:
        """The files to plant in, shuffled alike each time."""
        targets = [path for path, text in texts.items() if _has_code(path, text)]
        if isinstance(self.author, ModelAuthor):
            fitting = [p for p in targets if estimate_tokens(texts[p]) <= self.options.code_tokens]
            if too_long := len(targets) - len(fitting):
                self._progress.note(f"left out {count(too_long, 'file')} longer than --code-tokens")
            targets = fitting
        if not targets:
            sources = count(len(self._files.paths), "source")
            raise MutationLabError(f"no file to plant in, among {sources}")
        return sorted(targets, key=lambda path: sha256(path.encode()))

    def _affordable(self, attempts: Sequence[Attempt]) -> Iterator[tuple[Attempt, Meter] | None]:
        """As many as the caps allow. None has the pool wait for a call to end."""
        for attempt in attempts:
            while not self.budget.has_room:
                yield None
            if reason := self.budget.refusal(self.author.name):
                self.stopped = reason
                return
            yield attempt, self.budget.start(self.author.name, self.price)

    def _ask(self, log: jsonl.Appender, attempts: Sequence[Attempt]) -> None:
        fatal = None
        calls = self._affordable(attempts)
        with contextlib.closing(run_all(self._call, calls, self._jobs)) as results:
            for (attempt, meter), result in results:
                self.budget.end(meter, meter.usage, answered=isinstance(result, Submission))
                self.input_tokens += meter.usage.input_tokens or 0
                self.output_tokens += meter.usage.output_tokens or 0
                if isinstance(result, Submission):
                    self._failures_in_a_row = 0
                    self._journal.add_submission(log, attempt, result)
                elif isinstance(result, CallFailed):
                    self._note_failure(attempt, result)
                elif isinstance(result, OverBudget):
                    self.stopped = str(result)
                else:
                    fatal = result
        if fatal:
            raise fatal

    def _call(self, call: tuple[Attempt, Meter]) -> Submission | Exception:
        """A failure is returned and not raised, so that the calls in flight are still kept."""
        attempt, meter = call
        plants = (plant for plant in self.plants if plant.site.path == attempt.path)
        taken = [plant.facts.story or plant.site.edit.after for plant in plants]
        try:
            return self.author.write(replace(attempt, taken=taken), meter)
        except (CallFailed, OverBudget, MutationLabError) as error:
            return error

    def _note_failure(self, attempt: Attempt, error: CallFailed) -> None:
        """It stays out of the journal, so the same command makes the call again."""
        self.failed_calls += 1
        self._failures_in_a_row += 1
        self._report(attempt, f"the call failed: {redact(str(error))[:600]}")
        if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            self.stopped = f"{_FAILURES_IN_A_ROW} calls in a row failed"

    def _judge(self, log: jsonl.Appender, attempts: Sequence[Attempt]) -> list[Attempt]:
        """Save what holds, and return the second tries."""
        again = []
        with contextlib.closing(run_all(self._verdicts, attempts, self._jobs)) as results:
            for attempt, verdicts in results:
                rejections = [self._keep(attempt, verdict) for verdict in verdicts]
                rejection = rejections[0] if all(rejections) else None
                if rejection:
                    text = self._journal.submissions[attempt.name].text
                    rejection = replace(rejection, handed_in=text[:_SHOWN_AGAIN])
                    if not attempt.rejection:
                        again.append(replace(attempt, rejection=rejection))
                self._journal.add(log, attempt, {"rejection": rejection and asdict(rejection)})
        return again

    def _verdicts(self, attempt: Attempt) -> list[_Verdict]:
        submission = self._journal.submissions[attempt.name]
        if submission.problem:
            return [Rejection(submission.problem)]
        return [self._prove(name, files) for name, files in submission.folders.items()]

    def _prove(self, name: str, folder: Files) -> _Verdict:
        try:
            plant = self._read(name, folder)
            witness = _checked_witness(plant)
        except SkipFile as reason:
            return Rejection(str(reason))
        site, facts = plant.site, plant.facts
        clean = self._files.read(site.path)
        claim = ProofTask(self._project, site.path, site.plant(clean), witness, self.options)
        if objection := objection_to(claim):
            return Rejection(objection.reason, objection.output)
        written: dict[str, str | list[str]] = {
            "story": facts.story or "",
            "class": facts.defect,
            "evidence": list(facts.evidence),
            "witness": witness.command,
            "author": self.author.name,
        }
        patch = patch_between(site.path, clean, claim.planted)
        return (plant, {**folder, FACTS_FILE: facts_file(written), PATCH_FILE: patch})

    def _read(self, name: str, folder: Files) -> ImportedPlant:
        """From disk, so that what is proven is what `--from` will read."""
        with scratch_folder() as place:
            _write_folder(place, folder)
            try:
                draft = imported.draft_at(place, self._files.root, self._files.source)
            except SkipFile as reason:
                raise SkipFile(str(reason).replace(str(place / FACTS_FILE), FACTS_FILE)) from None
        return self._files.admitted(name, draft)

    def _keep(self, attempt: Attempt, verdict: _Verdict) -> Rejection | None:
        """Save a plant, or say why not."""
        if not isinstance(verdict, Rejection):
            plant, files = verdict
            site = plant.site
            others = (other.site.edit for other in self.plants if other.site.path == site.path)
            if any(set(edit.twin_lines) & set(site.edit.twin_lines) for edit in others):
                verdict = Rejection("another plant edits that line already")
            elif not self.missing:
                verdict = Rejection("there are enough plants")
            else:
                name = slug(f"{PurePosixPath(site.path).stem} {site.defect}")
                folder = _save(self.out, name, files)
                self.plants.append(plant)
                self.new += 1
                self._report(attempt, f"proved {folder.as_posix()}")
                return None
        self.rejected[verdict.reason] += 1
        self._report(attempt, f"rejected: {verdict.reason[:300]}")
        return verdict

    def _report(self, attempt: Attempt, what: str) -> None:
        spent = f", ${self.budget.cost:.4f}" if self.budget.cost else ""
        state = f"{len(self.plants)}/{self.options.wanted}{spent}"
        self._progress.note(f"[{state}] {attempt.name}: {what}")


def _check_out(out: Path, files: ProjectFiles, has_plants: bool) -> None:
    """A folder of plants is hidden from reviewers, so it must hold nothing else."""
    if out.exists() and not out.is_dir():
        raise MutationLabError(f"{out}: is a file; --out must be a folder")
    place = realpath(out)
    if is_run(out) or any((files.root / path).is_relative_to(place) for path in files.paths):
        raise MutationLabError(f"{out}: holds sources or a run; give plants a folder of their own")
    is_in_use = out.exists() and any(not name.startswith(".") for name in os.listdir(out))
    if is_in_use and not has_plants and not (out / AUTHOR_JOURNAL).exists():
        raise MutationLabError(f"{out}: holds other files; give plants a folder of their own")


def _has_code(path: str, text: str) -> bool:
    language = language_of(path)
    lines = language.code_lines(sourcetext.lines(text)) if language else []
    return len(lines) >= _FEWEST_CODE_LINES


def _checked_witness(plant: ImportedPlant) -> Witness:
    witness = plant.facts.witness
    if witness is None or not plant.facts.story:
        raise SkipFile("it needs a witness and a story")
    scripts = (
        data for name, data in witness.files.items() if name != FACTS_FILE and not is_patch(name)
    )
    lines = [witness.command, *b"\n".join(scripts).decode(errors="replace").splitlines()]
    file_name = plant.site.path.rpartition("/")[2]
    for line in lines:
        names_the_file = file_name in line or re.search(r"\w\.__file__", line)
        if _READS_CODE.search(line) or (names_the_file and _READS_A_FILE.search(line)):
            raise SkipFile("its witness reads the source's text, and must test behaviour")
    return witness


def _save(out: Path, name: str, files: Files) -> Path:
    """Under a name that is free. The folder appears whole or not at all."""
    folder, number = out / name, 1
    while folder.exists():
        number += 1
        folder = out / f"{name}-{number}"
    draft = out / ".unfinished"
    remove_tree(draft)
    _write_folder(draft, files)
    return draft.rename(folder)


def _write_folder(folder: Path, files: Files) -> None:
    """A journal keeps no file's mode, so a script is known by its first line."""
    write_tree(folder, files)
    for name, data in files.items():
        if data.startswith(b"#!"):
            (folder / name).chmod(0o755)


class _Journal:
    """One author's part of the file. A reply is logged before it is judged, since it cost money."""

    def __init__(self, path: Path, author: str) -> None:
        self._author = author
        self.submissions: dict[str, Submission] = {}
        self.verdicts: dict[str, Rejection | None] = {}  # None is a plant that was kept.
        for number, line in jsonl.read(path) if path.exists() else ():
            check_format(path, line)
            try:
                if line["author"] == author:
                    self._take_in(line)
            except (KeyError, TypeError, AttributeError, ValueError):
                raise MutationLabError(
                    f"{path}:{number}: damaged line; remove it to go on"
                ) from None

    def _take_in(self, line: dict[str, Any]) -> None:
        if "rejection" in line:
            self.verdicts[line["attempt"]] = line["rejection"] and Rejection(**line["rejection"])
            return
        folders = {
            name: {path: text.encode(errors="surrogateescape") for path, text in files.items()}
            for name, files in line["folders"].items()
        }
        for path in (PureWindowsPath(path) for files in folders.values() for path in files):
            if path.anchor or ".." in path.parts:  # The journal may come from another's commit.
                raise ValueError(path)
        usage = Usage(**line["usage"])
        self.submissions[line["attempt"]] = Submission(
            folders, line["text"], line["problem"], usage
        )

    def add_submission(self, log: jsonl.Appender, attempt: Attempt, given: Submission) -> None:
        """Redacted, since an agent can read the environment and its files are to be committed."""
        folders = {
            redact(name): {
                path: redact(data.decode(errors="surrogateescape")) for path, data in files.items()
            }
            for name, files in given.folders.items()
        }
        words = {"text": redact(given.text), "problem": given.problem and redact(given.problem)}
        self.add(log, attempt, {"folders": folders, "usage": asdict(given.usage), **words})

    def add(self, log: jsonl.Appender, attempt: Attempt, fields: dict[str, Any]) -> None:
        line = {"format": FORMAT, "author": self._author, "attempt": attempt.name, **fields}
        log.append(line)
        self._take_in(line)
