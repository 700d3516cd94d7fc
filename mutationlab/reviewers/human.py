"""People as a reviewer: deal the batches out as folders, and read the answers back."""

import os
import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from mutationlab.errors import MutationLabError
from mutationlab.options import ReviewerOptions
from mutationlab.project.visible import may_show
from mutationlab.replies.parse import parse_reply
from mutationlab.reviewers import prompt
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.store.batches import BatchBytes, BatchReader, hashes
from mutationlab.store.journal import JournalSettings, ReviewRecord
from mutationlab.store.manifest import read_manifest
from mutationlab.system.files import new_folder, read_typed, realpath, write_tree
from mutationlab.system.words import Progress, count, redact

ANSWER_SUFFIX = ".answer"
CONTEXT_FOLDER = "context"
_ANSWER_NAME = re.compile(r"[^.~].*\.answer(\.txt)?", re.IGNORECASE)  # Notepad adds the .txt.
_HOLDS_CODE = re.compile(rf"[0-9a-f]{{12}}|{CONTEXT_FOLDER}")


@dataclass(frozen=True)
class AnswersBackend(ReviewerBackend):
    folder: Path
    folder_name: str
    files: Mapping[str, Path]  # By batch, an answer's file, even if it is blank.
    replies: Mapping[str, ReviewRecord]  # By batch, what is written there, not yet read.

    kind = "answers"
    is_free = True
    is_quick = True
    can_revise = True

    def identity(self) -> Mapping[str, object]:
        return {"folder": self.folder_name}

    def call(self, shown: BatchBytes, settings: JournalSettings) -> ReviewRecord:
        (reply,) = self.replies.values()
        return parse_reply(reply, settings, shown.files)

    def prepared(
        self, run: Path, journal: str, private: Sequence[Path], progress: Progress
    ) -> Self:
        batches = read_manifest(run).batches
        strangers = self.files.keys() - set(batches)
        if strangers == self.files.keys():
            raise MutationLabError(f"{self.folder}: not an export of {run}")
        if lost := strangers & self.replies.keys():
            raise MutationLabError(
                f"{self.files[min(lost)]}: {run} has no such batch; "
                "an answer must keep the name that it was exported with"
            )
        if waiting := [batch for batch in batches if batch not in self.replies]:
            example = self.files.get(waiting[0], waiting[0] + ANSWER_SUFFIX)
            progress.note(
                f"{self.folder}: {count(len(waiting), 'answer')} blank or missing, "
                f"such as {example}"
            )
        return self

    def for_review(self, batch: str, repeat: int) -> Self | None:
        if batch not in self.replies:
            return None
        return replace(self, files={}, replies={batch: self.replies[batch]})

    def is_outdated(self, record: ReviewRecord) -> bool:
        now = self.replies.get(record.batch)
        return now is None or now.raw != record.raw


def open_answers(typed: str, options: ReviewerOptions) -> AnswersBackend:
    folder = Path(os.path.expanduser(typed))
    if not typed or not folder.is_dir():
        raise MutationLabError(f"answers:{typed}: no such folder; give one that `export` wrote")
    if (options.repeats or 1) > 1:
        raise MutationLabError(
            f"{folder}: has one answer for each batch, so --repeats must be 1; "
            "export again for a second reading"
        )
    files: dict[str, Path] = {}
    replies: dict[str, ReviewRecord] = {}
    for file in _answer_files(folder):
        batch = file.name.partition(".")[0].lower()
        reply = ReviewRecord(answer_file=file.relative_to(folder).as_posix())
        try:
            reply = replace(reply, raw=redact(read_typed(file)))
        except MutationLabError as error:
            reply = replace(reply, error=str(error), aborted=True)
        if reply.raw is not None and not reply.raw.strip():
            files.setdefault(batch, file)
        elif batch in replies and replies[batch].raw != reply.raw:
            raise MutationLabError(f"{file}: {files[batch]} answers the same batch; keep one")
        else:
            files[batch], replies[batch] = file, reply
    if not files:
        raise MutationLabError(f"{folder}: has no {ANSWER_SUFFIX} file; give what `export` wrote")
    return AnswersBackend(folder, realpath(folder).name, files, replies)


def _answer_files(folder: Path) -> Iterator[Path]:
    """At any depth, since a reader's folder may come back renamed, or unzipped into another."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _HOLDS_CODE.fullmatch(name))
        yield from (Path(parent, name) for name in sorted(names) if _ANSWER_NAME.fullmatch(name))


# Share batches among as few readers as we can, with no two versions of a file for any reader.
#
# That is graph colouring, for which no quick and exact method is known. Dealing greedily again, one
# earlier hand after another, never needs more readers and often fewer (Culberson's iterated
# greedy).

Versions = Mapping[str, str]  # By path, a hash of the file.
_MOST_ROUNDS = 1000
_MOST_STEPS = 3_000_000  # Of trying a batch in a hand, which bounds the time on a large run.


@dataclass
class ReaderHand:
    batches: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)

    def may_take(self, versions: Versions) -> bool:
        return all(self.versions.get(path, each) == each for path, each in versions.items())

    def take(self, batch: str, versions: Versions) -> None:
        self.batches.append(batch)
        self.versions.update(versions)


def deal(batches: Mapping[str, Versions]) -> list[list[str]]:
    """Each reader's batches. The same run is always dealt in the same way."""
    hands = _first_fit(sorted(batches), batches)
    versions = {version for each in batches.values() for version in each.items()}
    fewest = max(Counter(path for path, _ in versions).values(), default=0)
    chance = random.Random(0)
    rounds = min(_MOST_ROUNDS, _MOST_STEPS // max(1, len(batches) * len(hands)))
    for _ in range(rounds):
        if len(hands) <= fewest:
            break
        chance.shuffle(hands)
        hands = _first_fit([batch for hand in hands for batch in hand.batches], batches)
    for full in hands:  # First fit gives the first readers nearly all the work, so pass some on.
        for batch in list(full.batches):
            lighter = [hand for hand in hands if len(hand.batches) + 1 < len(full.batches)]
            if able := [hand for hand in lighter if hand.may_take(batches[batch])]:
                full.batches.remove(batch)
                min(able, key=lambda hand: len(hand.batches)).take(batch, batches[batch])
    return [sorted(hand.batches) for hand in hands]


def _first_fit(order: Sequence[str], batches: Mapping[str, Versions]) -> list[ReaderHand]:
    hands: list[ReaderHand] = []
    for batch in order:
        hand = next((hand for hand in hands if hand.may_take(batches[batch])), None)
        if hand is None:
            hand = ReaderHand()
            hands.append(hand)
        hand.take(batch, batches[batch])
    return hands


_TASK = """\
Code review

Each folder here whose name is twelve letters and digits holds some code to review, apart from the
others. Below, ID stands for that name.

Report the places where the code will behave wrongly: where it does something other than what its
names, messages, documentation or callers expect. Leave out style, naming, missing documentation
and general advice. Report a problem only if you can say what goes wrong, and point to the line
that has to change. It is fine to report nothing.
"""
_CHANGE = """\
Review the change in ID.diff. The folder ID holds the files after that change, and line numbers
count in those files.
"""
_CONTEXT = """\
The folder context holds other files of the project, for reference. Report nothing about them.
A file that is missing there may be in one of the other folders.
"""
_ANSWER = """\
Write your answer in the empty file ID.answer beside the folder, as plain text, with one line for
each problem. A path starts inside the folder ID:

    path/to/file.py:12: what goes wrong, in a sentence or two

If you have nothing to report, write only the word none. A file that is left empty means that you
did not review that code.

Please do not edit the code or rename anything. Work from this folder alone: do not look at another
copy of the project or at another reader's folder, and do not discuss the code until all are done.
"""


def export(run: Path, out: Path, with_prompts: bool) -> dict[Path, int]:
    """Each reader's folder, with its number of batches."""
    manifest = read_manifest(run)
    if realpath(out).is_relative_to(realpath(run)):
        raise MutationLabError(f"{out}: is inside the run, which readers must not see")
    if out.exists() and (not out.is_dir() or os.listdir(out)):
        raise MutationLabError(f"{out}: is not empty, and may hold answers; give a new folder")
    if realpath(out) == realpath("."):
        raise MutationLabError(f"{out}: is the current folder; give a new folder")
    reader = BatchReader(run, manifest, may_show)
    shown = zip(manifest.batches, map(reader.read, manifest.batches), strict=True)
    # A file that the change deletes or renames counts too, since the diff shows it.
    hands = deal({batch: hashes({**each.base, **each.files}) for batch, each in shown})
    folders = {f"reader-{number}": hand for number, hand in enumerate(hands, 1)}
    with new_folder(out) as draft:
        for name, hand in folders.items():
            context = reader.read(hand[0]).surroundings()
            for batch in hand:
                _write_batch(draft / name, batch, reader, with_prompts)
                # Only what is the same around each batch, so that no second version gets in.
                around = reader.read(batch).surroundings()
                context = {path: data for path, data in context.items() if around.get(path) == data}
            write_tree(draft / name / CONTEXT_FOLDER, context)
            parts = {_TASK: True, _CHANGE: manifest.mode == "pr", _CONTEXT: context, _ANSWER: True}
            text = "\n".join(part for part, applies in parts.items() if applies)
            write_tree(draft / name, {"INSTRUCTIONS.txt": text.encode()})
    return {out / name: len(hand) for name, hand in folders.items()}


def _write_batch(folder: Path, batch: str, reader: BatchReader, with_prompt: bool) -> None:
    shown = reader.read(batch)
    write_tree(folder / batch, shown.files)
    beside = {batch + ANSWER_SUFFIX: b""}
    if shown.diff is not None:
        beside[f"{batch}.diff"] = shown.diff
    if with_prompt:
        text = prompt.whole(prompt.INSTRUCTIONS, shown.batch())
        beside[f"{batch}.prompt.txt"] = text.encode(errors="replace")
    write_tree(folder, beside)
