"""Any program as a reviewer: a linter, an agent or a script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from mutationlab.batch import Batch
from mutationlab.errors import MutationLabError
from mutationlab.options import ReviewerOptions
from mutationlab.reviewers import fingerprint, inputs, isolation, prompt
from mutationlab.reviewers.caller import Caller, Surroundings
from mutationlab.reviewers.replies import reread, semgrep
from mutationlab.reviewers.workspace import BASE_BRANCH, Workspace, edits_in, laid_out
from mutationlab.store.batches import BatchBytes
from mutationlab.store.journal import KEPT_OF_A_FAILURE, JournalSettings, Record
from mutationlab.system import git, process
from mutationlab.system.arguments import named_files, value_of
from mutationlab.system.files import decode_marked
from mutationlab.system.redaction import redact
from mutationlab.system.sandbox import Sandbox
from mutationlab.system.words import tail


@dataclass(frozen=True)
class CommandCaller(Caller):
    words: tuple[str, ...]  # As typed.
    program: str  # The first word, made absolute.
    files: Mapping[str, str]  # The words that name a file where the user stood, made absolute.
    instructions: str
    options: ReviewerOptions
    sandbox: Sandbox | None = None

    kind = "command"
    reads_project_settings = True

    def identity(self) -> Mapping[str, object]:
        return {"command": [redact(word) for word in self.words]}

    def call(self, shown: BatchBytes, settings: JournalSettings) -> Record:
        with laid_out(shown, self.options.uncommitted) as workspace:
            reply = self._run(shown.batch(), workspace)
            moved = edits_in(workspace, shown)
        record = replace(reread(reply, settings, shown.files), edited=bool(moved))
        if _reports_on_moved_lines(record, moved):
            problem = "it edited the batch, which moved its lines; turn its fixes off (--no-fix)"
            return replace(record, findings=None, error=problem, aborted=True)
        return record

    def code(self) -> str | None:
        return fingerprint.of_command([self.program, *self.files.values()])

    def inputs(self) -> Mapping[str, str]:
        return inputs.of_command(self.files)

    def prepared(self, surroundings: Surroundings) -> Self:
        if self.options.sandbox == "none":
            return self
        sandbox = isolation.sandbox_for(
            Path(self.program), self.files.values(), self.options.sandbox_allow, surroundings
        )
        return replace(self, sandbox=sandbox)

    def with_instructions(self, instructions: str) -> Self:
        return replace(self, instructions=instructions)

    def prompt_for(self, batch: Batch) -> str:
        return prompt.whole(self.instructions, batch)

    def _run(self, batch: Batch, workspace: Workspace) -> Record:
        """The raw reply, not yet read."""
        argv, env = self._argv(batch, workspace), process.environment(workspace.folder)
        if self.sandbox:
            argv = self.sandbox.wrap(argv, workspace.top, workspace.folder)
            env["TMPDIR"] = "/tmp"
        done = process.run(
            argv,
            cwd=workspace.folder,
            env=git.isolated(env) if workspace.patch else env,
            stdin=self.prompt_for(batch).encode(errors="replace"),
            timeout=self.options.timeout,
        )
        raw, stderr = (redact(decode_marked(data, "replace")) for data in (done.out, done.err))
        raw = semgrep.without_config_folders(raw, map(value_of, self.files.values()))
        error = None
        if done.overflowed:
            error = "the reply is larger than the limit of 16 MB"
        elif done.timed_out:
            error = f"timeout: no answer within {self.options.timeout:g} s {tail(stderr)}".strip()
        return Record(
            error=error,
            raw=raw[:KEPT_OF_A_FAILURE] if error else raw,
            aborted=error is not None,
            exit=done.code,
            stderr=stderr[-KEPT_OF_A_FAILURE:],
            workspace=str(workspace.folder),
            seconds=round(done.seconds, 3),
        )

    def _argv(self, batch: Batch, workspace: Workspace) -> list[str]:
        argv = [self.program]
        for word in self.words[1:]:
            if word == "{files}":
                argv += [f"./{path}" if path[0] in "-@" else path for path in batch.sources]
            elif word in self.files and Path(word).as_posix() not in batch.files:
                argv.append(self.files[word])
            else:
                argv.append(
                    word.replace("{base}", BASE_BRANCH).replace("{diff}", str(workspace.patch))
                )
        return argv


def open_command(
    line: str, instructions: str, options: ReviewerOptions, mode: str
) -> CommandCaller:
    words = process.split(line)
    _check_placeholders(words, mode)
    if mode == "pr":
        process.find_program("git", "a command reviewer in pull-request mode")
    elif options.uncommitted:
        raise MutationLabError("--uncommitted needs a run that was planted with --mode pr")
    program = process.find_program(words[0])
    return CommandCaller(tuple(words), program, named_files(words), instructions, options)


def _check_placeholders(words: Sequence[str], mode: str) -> None:
    for word in words:
        if "{files}" in word and word != "{files}":
            raise MutationLabError(
                """{files} must be a word of its own, as in sh -c 'tool "$@"' sh {files}"""
            )
        if mode != "pr" and ("{base}" in word or "{diff}" in word):
            raise MutationLabError("{base} and {diff} need a run that was planted with --mode pr")


def _reports_on_moved_lines(record: Record, moved: Mapping[str, range]) -> bool:
    """Linters fix first and report after. An agent, which names no rule, reports what it read."""
    return any(
        mark.rule and mark.path.replace("\\", "/").endswith(path) and mark.line in lines
        for mark in record.findings or ()
        for path, lines in moved.items()
    )
