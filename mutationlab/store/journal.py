"""A reviewer's journal: who it is, its settings, and then each review as it ended."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from mutationlab.errors import MutationLabError
from mutationlab.llm.messages import Usage, is_count
from mutationlab.llm.prices import Price, by_the_million
from mutationlab.store import upgrade
from mutationlab.store.manifest import FORMAT, MANIFEST, check_format
from mutationlab.system import jsonl
from mutationlab.system.strictjson import dig

NAME = r"[A-Za-z0-9._-]+"
KEPT_OF_A_FAILURE = 20_000  # Characters of standard error, or of a reply that was cut off.
# Two of a reviewer's inputs: all of the user's code in it, and the program that a command starts.
CODE, PROGRAM = "its code", "its program"
Shard = tuple[int, int]


class StoredFinding(NamedTuple):
    """A finding as the reviewer gave it. `run` says that it repeats on the following lines."""

    path: str
    line: int
    end_line: int | None = None
    message: str = ""
    rule: str = ""
    run: int = 1
    severity: str = ""


@dataclass(frozen=True)
class ReviewRecord:
    """One call. It has findings or an error, never both."""

    batch: str = ""
    repeat: int = 0
    input: str = ""  # The digest of what the reviewer was shown.
    findings: Sequence[StoredFinding] | None = None
    error: str | None = None
    raw: str | None = None
    reasoning: str = ""  # What a model thought, where the server gives that apart.
    aborted: bool = False  # The call itself failed, so no reading of `raw` can save it.
    truncated: bool = False
    edited: bool = False  # A command rewrote its copy of the batch.
    isolated: bool = False  # A command ran in a sandbox.
    exit: int | None = None
    stderr: str = ""
    workspace: str = ""
    answer_file: str = ""  # Where in an export a person typed `raw`.
    seconds: float | None = None
    usage: Usage = field(default_factory=Usage)
    time: str = ""  # When the call ended, in UTC.
    model: str = ""  # The version that the server named.
    turns: int | None = None  # Of a model with tools.
    read: Sequence[Mapping[str, Any]] | None = None  # Its tool calls, with their arguments.
    reused: bool = False  # It was made, and paid for, in another run.
    cut_short: bool = False  # It was stopped for money. It has a cost, but is no review.
    fatal_reason: str | None = None  # Why no other call can work. Such a record is never stored.

    def stored(self) -> dict[str, Any]:
        fields = {**vars(self), **vars(self.usage), "usage": None}
        if self.findings is not None:
            fields["findings"] = [_stored_finding(each) for each in self.findings]
        return {
            name: value
            for name, value in fields.items()
            if value is not None and value is not False and (value != "" or name == "raw")
        }


@dataclass(frozen=True)
class JournalSettings:
    """What may change under one name, since it does not change what the reviewer says."""

    repeats: int = 1
    reply_format: str = "auto"
    clean_pattern: str | None = None
    bot: str | None = None  # Whose comments count, where a reply is a forge's JSON.
    price_in: float | None = None
    price_out: float | None = None
    listed_price: Price = field(default_factory=dict)  # From `--prices`. The two above win.
    # A hash of each thing that the reviewer depends on. None marks one that changes as it works.
    inputs: Mapping[str, str | None] = field(default_factory=dict)
    replaces: Sequence[str] = ()  # The hashes of the journals that `--fresh` set aside for it.
    mixed: bool = False  # Whether some finished reviews are an earlier script's.
    default_prompt: bool = False  # If so, the journal keeps its prompt when the default changes.
    server: str | None = None  # A hash of its address, if that has always been the same.
    reuses: Sequence[str] = ()  # The journals of other runs that it took reviews from.
    # Whether `--until-settled` has looked at its results, which rules out the fixed test.
    watched: bool = False
    settled_after: int | None = None  # It is complete on this many rounds.

    def stored(self) -> dict[str, Any]:
        """Those that few journals need are left out, so that the others keep their bytes."""
        rare = ("listed_price", "bot", "server", "reuses", "watched", "settled_after")
        return {name: value for name, value in vars(self).items() if value or name not in rare}

    @property
    def price(self) -> Price:
        return by_the_million(self.price_in, self.price_out) or self.listed_price

    def has_code_of(self, other: "JournalSettings") -> bool:
        return not self.changed_inputs(other.inputs)

    def changed_inputs(self, inputs: Mapping[str, str | None]) -> list[str]:
        """Among those that both sides watch."""
        watched = {name: digest for name, digest in self.inputs.items() if digest}
        return [name for name, digest in watched.items() if inputs.get(name) not in (None, digest)]


@dataclass(frozen=True)
class Journal:
    path: Path
    name: str
    shard: Shard | None
    reviewer: Mapping[str, Any]
    settings: JournalSettings

    def records(self) -> Iterator[ReviewRecord]:
        return (record for record, _ in self.records_with_settings())

    def records_with_settings(self) -> Iterator[tuple[ReviewRecord, JournalSettings]]:
        """Each with the settings that held when it was written."""
        settings = self.settings
        for number, fields in jsonl.read(self.path):
            if "settings" in fields:
                settings = _settings(self.path, fields["settings"], self.reviewer)
            else:
                yield _record(fields, f"{self.path}:{number}"), settings


def journal_path(run: Path, name: str, shard: Shard | None = None) -> Path:
    part = f"@{shard[0]}of{shard[1]}" if shard else ""
    return run / "reviews" / f"{name}{part}.jsonl"


def journal_paths(run: Path) -> dict[str, list[Path]]:
    """By reviewer: its journal and those of its shards."""
    found: dict[str, list[Path]] = {}
    for path in sorted((run / "reviews").glob("*.jsonl"), key=lambda path: path.name):
        if not path.name.startswith("._"):  # macOS leaves these on foreign disks.
            found.setdefault(_named(path)[0], []).append(path)
    return found


def shard_of(path: Path) -> Shard | None:
    return _named(path)[1]


def _named(path: Path) -> tuple[str, Shard | None]:
    match = re.fullmatch(rf"({NAME})(?:@([1-9]\d*)of([1-9]\d*))?\.jsonl", path.name)
    if not match:
        raise MutationLabError(f"{path}: not a journal's name; rename it or move it away")
    return match[1], (int(match[2]), int(match[3])) if match[2] else None


def header(seal: str, reviewer: Mapping[str, Any], settings: JournalSettings) -> dict[str, Any]:
    return {"format": FORMAT, "seal": seal, "reviewer": reviewer, "settings": settings.stored()}


def open_journal(path: Path, seal: str) -> Journal | None:
    """None for a journal whose first line was never finished."""
    lines = jsonl.read(path)
    _, first = next(lines, (0, None))
    if first is None:
        return None
    _check_header(path, first, seal)
    settings = _settings(path, first.get("settings"), first["reviewer"])
    for number, fields in lines:
        if "settings" not in fields:
            continue
        later = _settings(path, fields["settings"], first["reviewer"])
        if "reviewer" in fields:  # Another journal begins here, as when `cat` joins shards.
            _check_header(path, fields, seal)
            if fields["reviewer"] != first["reviewer"] or not later.has_code_of(settings):
                raise MutationLabError(
                    f"{path}:{number}: another reviewer's journal begins here, so the two "
                    "cannot be scored as one; keep each in a file of its own"
                )
            later = replace(later, repeats=max(later.repeats, settings.repeats))
        settings = replace(later, mixed=later.mixed or settings.mixed)
    return Journal(path, *_named(path), upgrade.reviewer(first["reviewer"]), settings)


def _check_header(path: Path, fields: Mapping[str, Any], seal: str) -> None:
    check_format(path, fields)
    if fields.get("seal") != seal:
        raise MutationLabError(
            f"{path}: its seal differs from the one in {MANIFEST}; "
            "it was changed, or belongs to another run"
        )
    if not dig(fields, "reviewer", "kind"):
        raise MutationLabError(f"{path}: damaged; it does not describe its reviewer")


def _settings(path: Path, stored: Any, reviewer: Mapping[str, Any]) -> JournalSettings:
    match stored:
        case {"repeats": int(repeats)} if repeats >= 1:
            stored = upgrade.journal_settings(stored, reviewer)
            known = {key: stored[key] for key in JournalSettings.__annotations__ if key in stored}
            settings = JournalSettings(**known)
            replaces, reuses = settings.replaces, settings.reuses
            if (
                isinstance(settings.inputs, dict)
                and isinstance(settings.listed_price, dict)
                and all(map(is_count, settings.listed_price.values()))
                and isinstance(replaces, Sequence)
                and isinstance(reuses, Sequence)
                and isinstance(settings.settled_after, int | None)
            ):
                return replace(settings, replaces=tuple(replaces), reuses=tuple(reuses))
    raise MutationLabError(f"{path}: damaged; it does not give its reviewer's settings")


def journal_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _stored_finding(finding: StoredFinding) -> dict[str, Any]:
    extra = {"end_line": finding.end_line, "message": finding.message, "class": finding.rule}
    extra["severity"] = finding.severity
    fields = {"path": finding.path, "line": finding.line} | {k: v for k, v in extra.items() if v}
    return fields | {"run": finding.run} if finding.run > 1 else fields


def _finding(fields: Mapping[str, Any]) -> StoredFinding:
    path, line, get = fields["path"], fields["line"], fields.get
    if not isinstance(path, str) or not isinstance(line, int):
        raise TypeError("a finding needs a path and a line")
    message, rule, severity = (get(name, "") for name in ("message", "class", "severity"))
    return StoredFinding(path, line, get("end_line"), message, rule, get("run", 1), severity)


def _record(fields: Mapping[str, Any], place: str) -> ReviewRecord:
    try:
        known = {name: fields[name] for name in ReviewRecord.__annotations__ if name in fields}
        known["usage"] = Usage(*map(fields.get, Usage.__annotations__))
        if not isinstance(fields["batch"], str) or ("error" in fields) == ("findings" in fields):
            raise TypeError("a review needs a batch, and findings or an error")
        if "findings" in fields:
            known["findings"] = [_finding(each) for each in fields["findings"]]
        return ReviewRecord(**known)
    except (KeyError, TypeError) as error:
        raise MutationLabError(f"{place}: damaged line ({error}); remove it to go on") from None
