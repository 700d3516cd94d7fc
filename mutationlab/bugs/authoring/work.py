"""Ask, judge and save, in waves, until there are enough plants or something says stop."""

import contextlib
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from mutationlab.bugs import imported
from mutationlab.bugs.authoring import authors
from mutationlab.bugs.authoring.authors import facts_file, patch_between, write_folder
from mutationlab.bugs.authoring.brief import Attempt, Handover, Rejection
from mutationlab.bugs.authoring.commission import Commission
from mutationlab.bugs.imported import ImportedPlant, ProjectFiles
from mutationlab.bugs.project_copy import Snapshot
from mutationlab.bugs.witness import ProofTask, Witness, objection_to, open_witness_sandbox
from mutationlab.errors import MutationLabError
from mutationlab.llm.messages import CallFailed, Usage
from mutationlab.options import WitnessOptions
from mutationlab.project.files import AUTHOR_JOURNAL, FACTS_FILE, PATCH_FILE, SkipFile, is_patch
from mutationlab.reviewing.limits import Budget, at_stake
from mutationlab.store.batches import Files
from mutationlab.store.journal import JournalSettings, ReviewRecord
from mutationlab.store.manifest import FORMAT, check_format
from mutationlab.system import jsonl
from mutationlab.system.files import scratch_folder
from mutationlab.system.pool import jobs_for, run_all
from mutationlab.system.progress import Progress
from mutationlab.system.redact import redact


class AuthorJournal:
    """One author's part of the file. A reply is logged before it is judged, since it cost money."""

    def __init__(self, path: Path, author: str) -> None:
        self.path, self._author = path, author
        self.handovers: dict[str, Handover] = {}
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
        self.handovers[line["attempt"]] = Handover(folders, line["text"], line["problem"], usage)

    def add_handover(self, log: jsonl.Appender, attempt: Attempt, handover: Handover) -> None:
        folders = {
            name: {path: data.decode(errors="surrogateescape") for path, data in files.items()}
            for name, files in handover.folders.items()
        }
        self._add(log, attempt, asdict(handover) | {"folders": folders})

    def add_verdict(
        self, log: jsonl.Appender, attempt: Attempt, rejection: Rejection | None
    ) -> None:
        self._add(log, attempt, {"rejection": rejection and asdict(rejection)})

    def _add(self, log: jsonl.Appender, attempt: Attempt, fields: dict[str, Any]) -> None:
        line = {"format": FORMAT, "author": self._author, "attempt": attempt.name, **fields}
        log.append(line)
        self._take_in(line)


_GIVE_AWAY = re.compile(r"(?i)\b(bug(gy|s)?|planted|mutant|intentional(ly)?|deliberate(ly)?)\b")
_READS_A_FILE = re.compile(r"\b(open|read_text|read_bytes|readFile(Sync)?|grep|cat)\b")
_READS_CODE = re.compile(r"\b(getsource(lines)?|co_code|co_consts)\b")


@dataclass(frozen=True)
class Accepted:
    plant: ImportedPlant
    files: Files  # Its folder, as it is to be saved.


@dataclass(frozen=True)
class PlantJudge:
    files: ProjectFiles
    project: Snapshot
    options: WitnessOptions
    author: str

    def verdict(self, name: str, folder: Files) -> Accepted | Rejection:
        try:
            plant = self._read(name, folder)
            witness = _checked_witness(plant)
        except SkipFile as reason:
            return Rejection(str(reason))
        site, facts = plant.site, plant.facts
        clean = self.files.read(site.path)
        claim = ProofTask(self.project, site.path, site.plant(clean), witness, self.options)
        if objection := objection_to(claim):
            return Rejection(objection.reason, objection.output)
        written: dict[str, str | list[str]] = {
            "story": facts.story or "",
            "class": facts.defect,
            "evidence": list(facts.evidence),
            "witness": witness.command,
            "author": self.author,
        }
        patch = patch_between(site.path, clean, claim.planted)
        return Accepted(plant, {**folder, FACTS_FILE: facts_file(written), PATCH_FILE: patch})

    def _read(self, name: str, folder: Files) -> ImportedPlant:
        """From disk, so that what is proven is what `--from` will read."""
        with scratch_folder() as place:
            write_folder(place, folder)
            try:
                draft = imported.draft_at(place, self.files.root, self.files.source)
            except SkipFile as reason:
                raise SkipFile(str(reason).replace(str(place / FACTS_FILE), FACTS_FILE)) from None
        return self.files.admitted(name, draft)


def _checked_witness(plant: ImportedPlant) -> Witness:
    witness, edit = plant.facts.witness, plant.site.edit
    if witness is None or not plant.facts.story:
        raise SkipFile("it needs a witness and a story")
    if len(_GIVE_AWAY.findall(edit.after)) > len(_GIVE_AWAY.findall(edit.before)):
        raise SkipFile("the edit holds a word that gives it away")
    scripts = (data for name, data in witness.files.items() if not _describes_the_plant(name))
    lines = [witness.command, *b"\n".join(scripts).decode(errors="replace").splitlines()]
    file_name = plant.site.path.rpartition("/")[2]
    for line in lines:
        names_the_file = file_name in line or re.search(r"\w\.__file__", line)
        if _READS_CODE.search(line) or (names_the_file and _READS_A_FILE.search(line)):
            raise SkipFile("its witness reads the source's text, and must test behaviour")
    return witness


def _describes_the_plant(name: str) -> bool:
    return name == FACTS_FILE or is_patch(name)


_FAILURES_IN_A_ROW = 3
_SHOWN_AGAIN = 12_000  # Characters of a rejected answer.


@dataclass
class AuthorTally:
    """Of one command."""

    plants: list[ImportedPlant]  # With those that the folder held before.
    budget: Budget
    new: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    input_tokens: int = 0
    output_tokens: int = 0
    failed_calls: int = 0
    stopped: str | None = None  # Why it ended before the author had had every turn.


def open_turns(order: Commission, journal: AuthorJournal) -> Iterator[Attempt]:
    """The first or second try of each turn that the journal has not settled."""
    for first in order.turns():
        if first.name not in journal.verdicts:
            yield first
        elif rejection := journal.verdicts[first.name]:
            second = replace(first, rejection=rejection)
            if second.name not in journal.verdicts:
                yield second


def write_plants(order: Commission, progress: Progress) -> AuthorTally:
    # Both before the first call, so that nothing is paid for that could not be proven.
    order.author.check_credentials()
    open_witness_sandbox(order.options, order.files.root)
    with jsonl.Appender(order.out / AUTHOR_JOURNAL) as log:
        return _Workshop(order, log, progress).run()


class _Workshop:
    def __init__(self, order: Commission, log: jsonl.Appender, progress: Progress) -> None:
        self._order, self._log, self._progress = order, log, progress
        options = order.options
        self._journal = AuthorJournal(log.path, order.author.name)
        self._judge = PlantJudge(order.files, order.project, options, order.author.name)
        self._jobs = jobs_for(options.jobs, None)
        self._prices = JournalSettings(price_in=options.price_in, price_out=options.price_out)
        self._tally = AuthorTally(list(order.held), Budget(options.max_calls, options.max_cost))
        self._dearest: float | None = None
        self._failures_in_a_row = 0

    @property
    def _missing(self) -> int:
        return self._order.options.wanted - len(self._tally.plants)

    def run(self) -> AuthorTally:
        turns = open_turns(self._order, self._journal)
        waiting: list[Attempt] = []
        while self._missing > 0 and not self._tally.stopped:
            size = min(self._jobs, self._missing)
            waiting += itertools.islice(turns, max(0, size - len(waiting)))
            if not waiting:
                break
            wave = self._affordable(waiting[:size])
            if not wave:
                self._tally.stopped = self._tally.budget.spent
                break
            self._ask([each for each in wave if each.name not in self._journal.handovers])
            again = self._settle([each for each in wave if each.name in self._journal.handovers])
            waiting = again + [each for each in waiting if each not in wave]
        return self._tally

    def _affordable(self, attempts: Sequence[Attempt]) -> list[Attempt]:
        """Those that are paid for already, and as many more as the caps allow."""
        budget, wave, in_flight = self._tally.budget, [], 0
        for attempt in attempts:
            if attempt.name in self._journal.handovers:
                wave.append(attempt)
            elif not budget.spent and budget.has_room_beside(at_stake(in_flight, self._dearest)):
                wave.append(attempt)
                budget.calls += 1
                in_flight += 1
        return wave

    def _ask(self, attempts: Sequence[Attempt]) -> None:
        fatal = None
        with contextlib.closing(run_all(self._call, attempts, self._jobs)) as results:
            for attempt, result in results:
                if isinstance(result, Handover):
                    self._failures_in_a_row = 0
                    self._journal.add_handover(self._log, attempt, _redacted(result))
                    self._count(result)
                elif isinstance(result, CallFailed):
                    self._note_failure(attempt, result)
                else:
                    fatal = result
        if fatal:
            raise fatal

    def _call(self, attempt: Attempt) -> Handover | CallFailed | MutationLabError:
        """A failure is returned and not raised, so that the calls in flight are still kept."""
        plants = (plant for plant in self._tally.plants if plant.site.path == attempt.path)
        taken = [plant.facts.story or plant.site.edit.after for plant in plants]
        try:
            return self._order.author.write(replace(attempt, taken=taken))
        except (CallFailed, MutationLabError) as error:
            return error

    def _count(self, handover: Handover) -> None:
        tally, usage = self._tally, handover.usage
        tally.input_tokens += usage.input_tokens or 0
        tally.output_tokens += usage.output_tokens or 0
        cost = tally.budget.spend(ReviewRecord(usage=usage), self._prices, is_billed=True)
        if cost is not None:
            self._dearest = max(cost, self._dearest or 0)

    def _note_failure(self, attempt: Attempt, error: CallFailed) -> None:
        """It stays out of the journal, so the same command makes the call again."""
        self._tally.failed_calls += 1
        self._failures_in_a_row += 1
        self._report(attempt, f"the call failed: {redact(str(error))[:600]}")
        if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            self._tally.stopped = f"{_FAILURES_IN_A_ROW} calls in a row failed"

    def _settle(self, attempts: Sequence[Attempt]) -> list[Attempt]:
        """Save what holds, and return the second tries."""
        again = []
        with contextlib.closing(run_all(self._verdicts, attempts, self._jobs)) as results:
            for attempt, verdicts in results:
                rejections = [self._kept(attempt, verdict) for verdict in verdicts]
                rejection = rejections[0] if all(rejections) else None
                if rejection:
                    text = self._journal.handovers[attempt.name].text
                    rejection = replace(rejection, handed_in=text[:_SHOWN_AGAIN])
                    if not attempt.rejection:
                        again.append(replace(attempt, rejection=rejection))
                self._journal.add_verdict(self._log, attempt, rejection)
        return again

    def _verdicts(self, attempt: Attempt) -> list[Accepted | Rejection]:
        handover = self._journal.handovers[attempt.name]
        if handover.problem:
            return [Rejection(handover.problem)]
        return [self._judge.verdict(name, files) for name, files in handover.folders.items()]

    def _kept(self, attempt: Attempt, verdict: Accepted | Rejection) -> Rejection | None:
        """Save a plant, or say why not."""
        tally = self._tally
        if isinstance(verdict, Accepted):
            site = verdict.plant.site
            if any(_overlap(verdict.plant, plant) for plant in tally.plants):
                verdict = Rejection("another plant edits that line already")
            elif self._missing <= 0:
                verdict = Rejection("there are enough plants")
            else:
                name = authors.slug(f"{PurePosixPath(site.path).stem} {site.defect}")
                folder = authors.save(self._order.out, name, verdict.files)
                tally.plants.append(verdict.plant)
                tally.new += 1
                self._report(attempt, f"proved {folder.as_posix()}")
                return None
        tally.rejected[verdict.reason] += 1
        self._report(attempt, f"rejected: {verdict.reason[:300]}")
        return verdict

    def _report(self, attempt: Attempt, what: str) -> None:
        tally = self._tally
        spent = f", ${tally.budget.cost:.4f}" if tally.budget.cost else ""
        state = f"{len(tally.plants)}/{self._order.options.wanted}{spent}"
        self._progress.note(f"[{state}] {attempt.name}: {what}")


def _overlap(one: ImportedPlant, other: ImportedPlant) -> bool:
    same_lines = set(one.site.edit.twin_lines) & set(other.site.edit.twin_lines)
    return one.site.path == other.site.path and bool(same_lines)


def _redacted(handover: Handover) -> Handover:
    """An agent can read the environment, and its files are there to be committed."""

    def cleaned(data: bytes) -> bytes:
        return redact(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    folders = {
        redact(name): {path: cleaned(data) for path, data in files.items()}
        for name, files in handover.folders.items()
    }
    problem = handover.problem and redact(handover.problem)
    return Handover(folders, redact(handover.text), problem, handover.usage)
