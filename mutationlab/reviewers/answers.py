"""The answers in an exported folder, as a reviewer."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from mutationlab.errors import MutationLabError
from mutationlab.options import ReviewerOptions
from mutationlab.reviewers.caller import Caller, Surroundings
from mutationlab.reviewers.replies import reread
from mutationlab.store.batches import BatchBytes
from mutationlab.store.journal import JournalSettings, Record
from mutationlab.system.files import read_typed, real
from mutationlab.system.redaction import redact
from mutationlab.system.words import count

ANSWER_SUFFIX = ".answer"
CONTEXT_FOLDER = "context"
_ANSWER_NAME = re.compile(r"[^.~].*\.answer(\.txt)?", re.IGNORECASE)  # Notepad adds the .txt.
_HOLDS_CODE = re.compile(rf"[0-9a-f]{{12}}|{CONTEXT_FOLDER}")


@dataclass(frozen=True)
class AnswersCaller(Caller):
    folder: Path
    folder_name: str
    files: Mapping[str, Path]  # By batch, an answer's file, even if it is blank.
    replies: Mapping[str, Record]  # By batch, what is written there, not yet read.

    kind = "answers"
    is_free = True
    is_quick = True
    can_revise = True

    def identity(self) -> Mapping[str, object]:
        return {"folder": self.folder_name}

    def call(self, shown: BatchBytes, settings: JournalSettings) -> Record:
        (reply,) = self.replies.values()
        return reread(reply, settings, shown.files)

    def prepared(self, surroundings: Surroundings) -> Self:
        strangers = self.files.keys() - set(surroundings.batches)
        if strangers == self.files.keys():
            raise MutationLabError(f"{self.folder}: not an export of {surroundings.run}")
        if lost := strangers & self.replies.keys():
            raise MutationLabError(
                f"{self.files[min(lost)]}: {surroundings.run} has no such batch; "
                "an answer must keep the name that it was exported with"
            )
        if waiting := [batch for batch in surroundings.batches if batch not in self.replies]:
            example = self.files.get(waiting[0], waiting[0] + ANSWER_SUFFIX)
            surroundings.progress.note(
                f"{self.folder}: {count(len(waiting), 'answer')} blank or missing, "
                f"such as {example}"
            )
        return self

    def for_turn(self, batch: str, repeat: int) -> Self | None:
        if batch not in self.replies:
            return None
        return replace(self, files={}, replies={batch: self.replies[batch]})

    def is_outdated(self, record: Record) -> bool:
        now = self.replies.get(record.batch)
        return now is None or now.raw != record.raw


def open_answers(typed: str, options: ReviewerOptions) -> AnswersCaller:
    folder = Path(os.path.expanduser(typed))
    if not typed or not folder.is_dir():
        raise MutationLabError(f"answers:{typed}: no such folder; give one that `export` wrote")
    if (options.repeats or 1) > 1:
        raise MutationLabError(
            f"{folder}: has one answer for each batch, so --repeats must be 1; "
            "export again for a second reading"
        )
    files: dict[str, Path] = {}
    replies: dict[str, Record] = {}
    for file in _answer_files(folder):
        batch = file.name.partition(".")[0].lower()
        reply = _reply_in(file, folder)
        if reply is None:
            files.setdefault(batch, file)
        elif batch in replies and replies[batch].raw != reply.raw:
            raise MutationLabError(f"{file}: {files[batch]} answers the same batch; keep one")
        else:
            files[batch], replies[batch] = file, reply
    if not files:
        raise MutationLabError(f"{folder}: has no {ANSWER_SUFFIX} file; give what `export` wrote")
    return AnswersCaller(folder, real(folder).name, files, replies)


def _answer_files(folder: Path) -> Iterator[Path]:
    """At any depth, since a reader's folder may come back renamed, or unzipped into another."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _HOLDS_CODE.fullmatch(name))
        yield from (Path(parent, name) for name in sorted(names) if _ANSWER_NAME.fullmatch(name))


def _reply_in(file: Path, folder: Path) -> Record | None:
    """None for an answer that is still blank."""
    name = file.relative_to(folder).as_posix()
    try:
        text = read_typed(file)
    except MutationLabError as error:
        return Record(error=str(error), aborted=True, answer_file=name)
    return Record(raw=redact(text), answer_file=name) if text.strip() else None
