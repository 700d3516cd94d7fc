"""Load a run for scoring: its sealed key, its rulings, and each saved review's findings."""

import itertools
import json
import math
import posixpath
import re
import statistics
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mutationlab.bugs.outline import running_lines
from mutationlab.errors import MutationLabError
from mutationlab.llm.budget import total_cost
from mutationlab.llm.messages import Usage
from mutationlab.llm.prices import Price
from mutationlab.reviewers import identity, saved
from mutationlab.scoring.severity import is_below, severity_of
from mutationlab.store import rounds
from mutationlab.store.batches import BatchBytes, diff_file
from mutationlab.store.journal import (
    CODE,
    Journal,
    ReviewRecord,
    StoredFinding,
    journal_paths,
)
from mutationlab.store.judgments import JUDGMENTS, Judgments, read_judgments
from mutationlab.store.key import Key, Plant, batches_of, read_key, verified_files
from mutationlab.store.manifest import read_manifest
from mutationlab.store.projects import project_of
from mutationlab.store.rulings import Rulings, read_rulings
from mutationlab.system.sourcetext import count_lines

BASELINES = ("silent", "flag-all")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
# Both forms open with a fixed character, which keeps a search through long reasoning quick.
_HOME = re.compile(r"/(home|Users|root|tmp|usr|opt|var|private)/|:(?<=\b[A-Z]:)\\")
_HOST_PATH = re.compile(r"(?<![\w./:\\])(?:file://)?(?:[A-Za-z]:)?(?:[/\\]+[\w.@+~-]+){2,}")


@dataclass(frozen=True)
class SealedRun:
    seal: str
    key: Key
    contents: Mapping[str, bytes]  # By hash.
    lengths: Mapping[str, int]  # In lines, by hash.
    rulings: Rulings
    diffs: Mapping[str, bytes]  # By planted batch, in pull-request mode.
    round_of: Mapping[str, int]  # By batch, counted from 0.
    source_commit: str | None = None
    project: str | None = None
    max_range: int = 1  # Where `--max-range` is not given.
    weighs_once: bool = True  # In the noise: a file that many batches hold, and a panel's range.
    parts: Mapping[str, "SealedRun"] = field(default_factory=dict)  # The runs that it joins.
    judgments: Judgments = field(default_factory=Judgments)
    _code: dict[str, list[int]] = field(default_factory=dict)

    def home_of(self, plant: Plant) -> "SealedRun":
        """The run that holds it, whose judge and rule decide a real bug."""
        return self.parts.get(plant.batch.partition("/")[0], self)

    def split(self, path: str) -> tuple[str, str]:
        """A path's project, and the path within that."""
        project, _, inner = path.partition("/")
        return (project, inner) if self.parts else (self.project or "", path)

    @cached_property
    def plants(self) -> list[Plant]:
        return [plant for plant in self.key.plants if plant not in self.rulings.struck]

    @cached_property
    def headline(self) -> list[int]:
        """Indexes of the plants that rank reviewers: the real bugs only when they are alone."""
        planted = [index for index, plant in enumerate(self.plants) if not plant.real]
        return planted or list(range(len(self.plants)))

    @cached_property
    def digests(self) -> dict[str, str]:
        """Of what reviewers were shown, which has no project's name in its paths."""
        if self.parts:
            return {f"{n}/{b}": d for n, run in self.parts.items() for b, d in run.digests.items()}
        return {batch: hashes.digest for batch, hashes in self.key.batches.items()}

    def length(self, batch: str, path: str) -> int:
        return self.lengths[self.key.batches[batch].files[path]]

    def code_lines(self, batch: str, path: str) -> list[int]:
        if (digest := self.key.batches[batch].files[path]) not in self._code:
            lines = enumerate(running_lines(path, self.contents[digest]), 1)
            self._code[digest] = [number for number, line in lines if line.strip()]
        return self._code[digest]

    def files(self, batch: str) -> dict[str, bytes]:
        return {path: self.contents[each] for path, each in self.key.batches[batch].files.items()}

    def change(self, batch: str) -> str | None:
        """The diff of a planted batch, as a reviewer read it."""
        if batch not in self.diffs:
            return None
        return BatchBytes(self.files(batch), diff=self.diffs[batch]).batch().diff

    def added(self, batch: str, path: str) -> set[int] | None:
        if batch not in self.key.added:
            return None
        return set[int]().union(*(range(a, b + 1) for a, b in self.key.added[batch].get(path, ())))

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The lines under review in each batch: all of them, or those that its change adds."""
        added = self.key.added
        return {
            batch: sum(last - first + 1 for runs in added[batch].values() for first, last in runs)
            if batch in added
            else sum(self.lengths[digest] for digest in listing.files.values())
            for batch, listing in self.key.batches.items()
        }

    @property
    def runs(self) -> Mapping[str, "SealedRun"]:
        """Those that it joins, or else itself under the empty name."""
        return self.parts or {"": self}

    def clusters(self, indexes: Sequence[int]) -> list[list[int]]:
        return rounds.clusters(self.plants, indexes)

    def in_pairs(self, indexes: Iterable[int]) -> bool:
        return any(self.plants[index].pair for index in indexes)

    def last_round(self, indexes: Sequence[int]) -> int:
        """The round that finishes these plants."""
        return max(self.round_of[batch] for batch in batches_of(self.plants[i] for i in indexes))

    def in_review_order(self, indexes: Sequence[int]) -> list[list[int]]:
        def place(cluster: list[int]) -> tuple[int, str]:
            plants = (self.plants[index] for index in cluster)
            return self.last_round(cluster), rounds.rank_of(self.key, plants)

        return sorted(self.clusters(indexes), key=place)


def open_sealed(run: Path, key_file: Path | None) -> SealedRun:
    manifest = read_manifest(run)
    key = read_key(run, manifest, key_file)
    contents = verified_files(run, key)
    lengths = {digest: count_lines(data) for digest, data in contents.items()}
    rulings = read_rulings(run, key, lengths)
    changes = {plant.batch for plant in key.plants if key.batches[plant.batch].diff}
    diffs = {batch: diff_file(run, batch).read_bytes() for batch in changes}
    return SealedRun(
        manifest.seal,
        key,
        contents,
        lengths,
        rulings,
        diffs,
        {batch: n for n, batches in enumerate(rounds.rounds_of(key)) for batch in batches},
        manifest.source_commit,
        manifest.project,
        manifest.max_range,
        manifest.weighs_once,
        judgments=read_judgments(run / JUDGMENTS),
    )


@dataclass(frozen=True)
class Review:
    """What a reviewer said of one batch, sorted by where it landed."""

    error: str | None = None
    files: Mapping[str, Sequence[StoredFinding]] = field(default_factory=dict)
    unplaced: Sequence[StoredFinding] = ()  # Each message starts with the reason.
    on_context: Sequence[StoredFinding] = ()
    made: bool = True  # False for a review that was never asked for. It has an error too.
    reasoning: str = ""
    read: Sequence[str] = ()  # A model's tool calls.

    @property
    def findings(self) -> list[StoredFinding]:
        return [*itertools.chain(*self.files.values()), *self.on_context, *self.unplaced]

    def only(self, stays: Callable[[StoredFinding], bool]) -> "Review":
        def kept(findings: Sequence[StoredFinding]) -> list[StoredFinding]:
            return list(filter(stays, findings))

        files = {path: kept(findings) for path, findings in self.files.items()}
        return replace(
            self, files=files, unplaced=kept(self.unplaced), on_context=kept(self.on_context)
        )


NOT_ASKED = Review("no review was made", made=False)
_NOT_AS_SEALED = Review(
    "the batch was not as sealed when it was reviewed; review again to mend that", made=False
)
Made = dict[tuple[str, int], Review]  # By batch and repeat.


@dataclass(frozen=True)
class Spend:
    """Over every call that this run made, the failed ones too. None is unknown."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    cost_per_call: float | None = None
    median_seconds: float | None = None
    # What another run made and paid for.
    reused_reviews: int = 0
    reused_tokens: int | None = None
    reused_cost: float | None = None

    @property
    def whole_cost(self) -> float | None:
        """What its reviews cost, in whichever run."""
        return total([self.cost, self.reused_cost])

    @property
    def whole_tokens(self) -> float | None:
        return total([self.input_tokens, self.output_tokens, self.reused_tokens])


@dataclass(frozen=True)
class Reviews:
    """All that one reviewer said."""

    name: str
    kind: str  # baseline, rules, python, command, model or panel.
    repeats: int
    made: Made
    spend: Spend = field(default_factory=Spend)
    missing_shards: Sequence[str] = ()
    mixes_versions: bool = False  # Its code changed between its reviews.
    rewrote_files: bool = False
    identity: Mapping[str, Any] = field(default_factory=dict)  # As its journal describes it.
    isolated: bool | None = None  # Whether each review was made in a sandbox, for a command.
    model_versions: Sequence[str] = ()  # As the server named them, oldest first.
    period: tuple[str, str] | None = None  # The times of its first and last review.
    stopped_by: str = ""  # Why its last call was cut short, until that review is made.
    watched: bool = False  # A stopping rule has looked at its results.
    spared: Collection[str] = ()  # Batches that are not due, since others settled its question.
    min_severity: str = "low"

    @property
    def left_tools_unused(self) -> bool:
        """In every review, as when its server drops them from the request in silence."""
        reads = [review.read for review in self.made.values()]
        return bool(self.identity.get("tools") and reads and not any(reads))

    def of(self, batch: str, repeat: int) -> Review:
        review = self.made.get((batch, repeat), NOT_ASKED)
        if self.min_severity == "low" or not review.made:
            return review
        return review.only(lambda finding: not is_below(finding.severity, self.min_severity))


def total(values: Iterable[float | None], places: int = 6) -> float | None:
    known = [value for value in values if value is not None]
    return round(math.fsum(known), places) if known else None


def note_review(made: Made, run: SealedRun, record: ReviewRecord, home: str = "") -> bool:
    """Add a call to a reviewer's reviews, and say whether it counts. The first good one does.

    `home` is the name of `run`, where that is one of several.
    """
    turn = (posixpath.join(home, record.batch), record.repeat)
    if record.input != run.digests[record.batch]:
        made.setdefault(turn, _NOT_AS_SEALED)
        return False
    if turn in made and made[turn].error is None:
        return False
    made[turn] = _place_findings(run, record, home and f"{project_of(home)}/")
    return True


def read_reviews(run: SealedRun, folder: Path, name: str) -> Reviews | None:
    """From one reviewer's journals. In a run that has none, its reviews are not yet asked for."""
    made: Made = {}
    journals, counted, repeats = list[Journal](), list[ReviewRecord](), 0
    paid, shards, spared = list[tuple[list[ReviewRecord], Price]](), list[str](), set[str]()
    stops: dict[tuple[str, int], str] = {}
    for home, part in run.runs.items():
        if not (own := saved.open_all(journal_paths(folder / home).get(name, ()), part.seal)):
            continue
        journals += own
        if changed := identity.differences(journals[0].reviewer, own[0].reviewer):
            raise MutationLabError(
                f"{folder}: {name} has another {' and '.join(changed)} in {home} than in "
                f"{journals[0].path.parents[1].name}, so the two cannot be scored as one; "
                "review again with --fresh"
            )
        calls, seen = [], set()
        for record in _records(part, own):
            if record.cut_short:
                stops[posixpath.join(home, record.batch), record.repeat] = record.error or ""
            else:
                seen.add(record.batch)
                counted += [record] if note_review(made, part, record, home) else []
            if not record.cut_short or record.usage != Usage():
                calls.append(record)
        _refuse_two_versions(own, calls)
        paid.append((calls, own[0].settings.price))
        shards += _missing_shards(own, sorted(part.key.batches), seen)
        # The unsharded journal sorts first, so a later plain `review` can change the settings.
        repeats = max(repeats, *(j.settings.repeats for j in (own if own[0].shard else own[:1])))
        if rounds := max(each.settings.settled_after or 0 for each in own):
            spared |= {posixpath.join(home, b) for b, n in part.round_of.items() if n >= rounds}
    if not journals:
        return None
    first, settings = journals[0], [each.settings for each in journals]
    by_time = sorted((each for each in counted if each.time), key=lambda each: str(each.time))
    is_command = first.reviewer["kind"] == "command"
    is_strict = first.reviewer.get("sandbox") == "bwrap"  # It never runs without.
    return Reviews(
        first.name,
        kind_of(first),
        repeats,
        made,
        _spend(paid, counted),
        list(dict.fromkeys(shards)),
        mixes_versions=any(each.mixed or not each.has_code_of(first.settings) for each in settings),
        rewrote_files=any(record.edited for record in counted),
        identity=first.reviewer,
        isolated=(is_strict or all(each.isolated for each in counted)) if is_command else None,
        model_versions=list(dict.fromkeys(str(each.model) for each in by_time if each.model)),
        period=(str(by_time[0].time), str(by_time[-1].time)) if by_time else None,
        stopped_by=next((_shortened(stops[at]) for at in reversed(stops) if at not in made), ""),
        watched=any(each.watched for each in settings),
        spared=spared,
    )


def _records(run: SealedRun, journals: Sequence[Journal]) -> Iterator[ReviewRecord]:
    def files_of(batch: str) -> dict[str, bytes]:
        return run.files(batch) if batch in run.key.batches else {}

    for journal in journals:
        for record in saved.records_of(journal, journals[0].settings, files_of):
            if record.batch not in run.key.batches:
                raise MutationLabError(f"{journal.path}: this run has no batch {record.batch}")
            yield record


def _refuse_two_versions(journals: Sequence[Journal], calls: Sequence[ReviewRecord]) -> None:
    """As in resuming, only the repair of failed reviews excuses a change of code."""
    if any(each.settings.mixed for each in journals) or any(call.error for call in calls):
        return
    for journal in journals:
        if CODE in journal.settings.changed_inputs(journals[0].settings.inputs):
            raise MutationLabError(
                f"{journal.path}: its reviewer's code differs from that of "
                f"{journals[0].path.name}, so the two cannot be scored as one; move one away"
            )


def kind_of(journal: Journal) -> str:
    kind: str = journal.reviewer["kind"]
    if kind != "bundled":
        return kind
    return "baseline" if journal.reviewer.get("spec") in BASELINES else "rules"


def _spend(
    paid: Sequence[tuple[Sequence[ReviewRecord], Price]], counted: Sequence[ReviewRecord]
) -> Spend:
    """`paid` has each run's calls, with its price."""

    def cost_of(reused: bool) -> float | None:
        usages = (([c.usage for c in calls if c.reused == reused], price) for calls, price in paid)
        return total(itertools.starmap(total_cost, usages), places=9)

    calls = [call for each, _ in paid for call in each]
    own = [call.usage for call in calls if not call.reused]
    reused = [call.usage for call in calls if call.reused]
    seconds = [each.seconds for each in counted if each.error is None and each.seconds is not None]
    cost = cost_of(reused=False)
    return Spend(
        input_tokens=_tokens(usage.input_tokens for usage in own),
        output_tokens=_tokens(usage.output_tokens for usage in own),
        cost=cost,
        cost_per_call=cost and round(cost / len(own), 6),
        median_seconds=round(statistics.median(seconds), 3) if seconds else None,
        reused_reviews=sum(call.reused and call.error is None for call in calls),
        reused_tokens=_tokens(n for u in reused for n in (u.input_tokens, u.output_tokens)),
        reused_cost=cost_of(reused=True),
    )


def _tokens(counts: Iterable[int | None]) -> int | None:
    found = total(counts)
    return None if found is None else int(found)


def _missing_shards(journals: Sequence[Journal], batches: list[str], seen: set[str]) -> list[str]:
    present = {journal.shard for journal in journals if journal.shard}
    return [
        f"{index}/{count}"
        for count in sorted({count for _, count in present})
        for index in range(1, min(count, len(batches)) + 1)
        if (index, count) not in present and not seen.issuperset(batches[index - 1 :: count])
    ]


def _place_findings(run: SealedRun, record: ReviewRecord, project: str) -> Review:
    """`project` goes before each path."""
    hashes = run.key.batches[record.batch]
    lengths = {path: run.lengths[digest] for path, digest in hashes.files.items()}
    context = run.key.contexts.get(hashes.context or "", ())
    reasoning = without_host_paths(record.workspace, record.reasoning)
    read = [
        f"{call.get('tool')} {json.dumps(call.get('arguments'), ensure_ascii=False)}"
        for call in record.read or ()
    ]
    if record.error is not None:
        error = _shortened(_without(record.workspace, record.error))
        return Review(error, reasoning=reasoning, read=read)
    files: dict[str, list[StoredFinding]] = {}
    unplaced, on_context = [], []
    resolved: dict[str, list[str]] = {}
    for stored in record.findings or ():
        given = stored._replace(severity=severity_of(stored))
        if given.path not in resolved:
            resolved[given.path] = _candidates(given.path, record.workspace, lengths, context)
        paths, message = resolved[given.path], without_host_paths(record.workspace, given.message)
        if len(paths) != 1:
            why = f"ambiguous between {' and '.join(paths[:3])}" if paths else "not in the batch"
            shown = _shortened(_without(record.workspace, given.path))
            unplaced.append(given._replace(path=project + shown, message=f"({why}) {message}"))
            continue
        path = paths[0]
        end = given.end_line and min(given.end_line, lengths.get(path, given.end_line))
        mark = given._replace(path=project + path, end_line=end, message=message)
        if path not in lengths:
            on_context.append(mark)
        elif 1 <= mark.line <= lengths[path]:
            files.setdefault(mark.path, []).append(mark)
        else:
            unplaced.append(mark._replace(message=f"(no such line) {message}"))
    return Review(None, files, unplaced, on_context, reasoning=reasoning, read=read)


def without_host_paths(workspace: str, text: str) -> str:
    """Unless it names a home or system folder, what looks like a path may be a route or a URL."""
    text = _without(workspace, text)
    return _shortened(text) if _HOME.search(text) else text


def _without(workspace: str, text: str) -> str:
    if not workspace or workspace not in text:
        return text
    return re.sub(rf"(file://)?{re.escape(workspace)}([/\\]?)", lambda m: "" if m[2] else ".", text)


def _shortened(text: str) -> str:
    """Reports name no place on the machine that made them."""
    return _HOST_PATH.sub(lambda match: ".../" + re.split(r"[/\\]", match[0])[-1], text)


def _spellings(path: str, workspace: str) -> Iterator[str]:
    """The text as it stands first, since a file may really have a % or a backslash in its name."""
    home = workspace.replace("\\", "/") + "/"
    for text in (path, unquote(path)):
        yield text
        tidy = text.strip().replace("\\", "/").removeprefix("%SRCROOT%/")
        tidy = re.sub(r"^file:(//(localhost)?)?(/(?=[A-Za-z]:))?", "", tidy)
        tidy = posixpath.normpath(tidy)
        yield tidy[len(home) :] if workspace and tidy.lower().startswith(home.lower()) else tidy


def _candidates(
    path: str, workspace: str, batch: Collection[str], context: Collection[str]
) -> list[str]:
    forms = list(dict.fromkeys(_spellings(path, workspace)))
    from_diff = [form[2:] for form in forms if form.startswith(("a/", "b/"))]
    for form in forms:
        if form in batch or form in context:
            return [form]
    for known in (batch, context):
        for form in forms:
            if ends := sorted(name for name in known if name.endswith(f"/{form}")):
                return ends
        if exact := [form for form in from_diff if form in known]:
            return exact[:1]
    # A tool in a container sees the batch under a folder of its own.
    for form in filter(_ABSOLUTE.match, forms):
        if ends := [name for name in (*batch, *context) if form.endswith(f"/{name}")]:
            return [max(ends, key=len)]
    return []
