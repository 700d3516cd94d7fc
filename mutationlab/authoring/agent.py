"""Any program as an author: it gets the brief on standard input, and works in a scratch copy."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from mutationlab.authoring import brief
from mutationlab.authoring.attempts import Attempt, Handover
from mutationlab.llm.calls import CallFailed
from mutationlab.origins.imported import folders
from mutationlab.project.limits import Unusable
from mutationlab.proving import scratch_copy
from mutationlab.proving.snapshot import Snapshot
from mutationlab.reviewers.replies import reread
from mutationlab.store.batches import Files
from mutationlab.store.journal import JournalSettings, Record
from mutationlab.system import process
from mutationlab.system.arguments import anchor
from mutationlab.system.files import decode_marked
from mutationlab.system.redaction import redact
from mutationlab.system.words import tail

_OUT = "new-plants"


@dataclass(frozen=True)
class AgentAuthor:
    words: tuple[str, ...]  # As typed.
    project: Snapshot
    timeout: float

    @property
    def name(self) -> str:
        return redact(f"cmd:{shlex.join(self.words)}")

    def check_credentials(self) -> None:
        """An agent has its own, so only the program is looked for."""
        process.find_program(self.words[0])

    def prompt_for(self, attempt: Attempt) -> str:
        parts = [brief.for_folders(".", _OUT, "1 plant"), "## This time\n"]
        if attempt.neighbours:
            parts.append(f"These files seem related: {', '.join(attempt.neighbours[:10])}.\n")
        return "\n".join([*parts, brief.assignment(attempt)])

    def write(self, attempt: Attempt) -> Handover:
        # A word that names one of the project's files must mean the copy's.
        argv = anchor(self.words, {os.path.normpath(path) for path in self.project.files})
        with scratch_copy.fresh(self.project, {}) as copy:
            env = process.environment(copy) | {"PYTHONPATH": self.project.python_path(copy)}
            prompt = self.prompt_for(attempt).encode(errors="replace")
            done = process.run(argv, cwd=copy, env=env, stdin=prompt, timeout=self.timeout)
            said = decode_marked(done.out, "replace")
            usage = reread(Record(raw=said, exit=done.code), JournalSettings(), {}).usage
            try:
                found = _plants_in(copy)
            except Unusable as problem:
                return Handover(problem=str(problem), usage=usage)
        if found:
            return Handover(found, _as_text(found), usage=usage)
        if done.timed_out:
            raise CallFailed(f"timeout: no plant within {self.timeout:g} s")
        if done.code:
            complaint = tail(redact(decode_marked(done.err, "replace") or said))
            raise CallFailed(f"exit {done.code}: {complaint}")
        return Handover(problem=f"it wrote no plant's folder in {_OUT}", usage=usage)


def _plants_in(copy: Path) -> dict[str, Files]:
    """Wherever it put them. The copy began with none."""
    places = (place for place in folders.plants_below(copy) if place.is_dir() and place != copy)
    return {place.name: folders.files_of(place) for place in places}


def _as_text(found: dict[str, Files]) -> str:
    files = next(iter(found.values()))
    return "\n".join(f"{name}:\n{data.decode(errors='replace')}" for name, data in files.items())
