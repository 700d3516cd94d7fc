"""Any program as a reviewer: a linter, an agent or a script."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

from mutationlab.batch import Batch
from mutationlab.errors import MutationLabError
from mutationlab.options import ReviewerOptions
from mutationlab.replies import sarif
from mutationlab.reviewers import identity, prompt
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.reviewers.isolation import sandbox_for, script_in
from mutationlab.reviewers.reply import parse_reply
from mutationlab.reviewers.workspace import BASE_BRANCH, Workspace, create_workspace, edits_in
from mutationlab.store.batches import BatchBytes, code_in, varies_in
from mutationlab.store.journal import KEPT_OF_A_FAILURE, JournalSettings, ReviewRecord
from mutationlab.system import git, process
from mutationlab.system.process import named_files, value_of
from mutationlab.system.sandbox import Sandbox, SandboxUnavailable
from mutationlab.system.words import Progress, redact, tail

_LAUNCHER = re.compile(r"python[\d.]*|-m|npx|uvx?|run")
_LINTERS = {
    *("bandit", "biome", "eslint", "flake8", "golangci-lint", "mypy", "oxlint", "pyflakes"),
    *("pylint", "pyright", "rubocop", "ruff", "semgrep", "shellcheck", "staticcheck", "tsc"),
}


@dataclass(frozen=True)
class CommandBackend(ReviewerBackend):
    words: tuple[str, ...]  # As typed.
    program: str  # The first word, made absolute.
    files: Mapping[str, str]  # The words that name a file where the user stood, made absolute.
    instructions: str
    options: ReviewerOptions
    sandbox: Sandbox = field(default_factory=Sandbox)

    kind = "command"
    reads_project_settings = True

    def identity(self) -> Mapping[str, object]:
        return {"command": [redact(word) for word in self.words]}

    def call(self, shown: BatchBytes, settings: JournalSettings) -> ReviewRecord:
        with create_workspace(shown, self.options.uncommitted) as workspace:
            try:
                reply = self._run(shown.batch(), workspace)
            except SandboxUnavailable:  # As on a worker that lacks bubblewrap.
                if self.sandbox.kind != "auto":
                    raise
                reply = replace(self, sandbox=Sandbox())._run(shown.batch(), workspace)
            moved = edits_in(workspace, shown)
        record = replace(parse_reply(reply, settings, shown.files), edited=bool(moved))
        if _reports_on_moved_lines(record, moved):
            problem = "it edited the batch, which moved its lines; turn its fixes off (--no-fix)"
            return replace(record, findings=None, error=problem, aborted=True)
        return record

    def inputs(self) -> Mapping[str, str]:
        named = {value_of(word): Path(value_of(path)) for word, path in self.files.items()}
        return identity.inputs_of_command(self.words, Path(self.program), named)

    def prepared(
        self, run: Path, journal: str, private: Sequence[Path], progress: Progress
    ) -> Self:
        argv = self.absolute_words()
        kind, allowed = self.options.sandbox, self.options.sandbox_allow
        code, is_planted = code_in(run), partial(varies_in, run)
        sandbox = sandbox_for(kind, argv, code, [run, *private], allowed, progress, is_planted)
        return replace(self, sandbox=sandbox)

    def costs_nothing(self) -> bool:
        programs = (Path(word).name.removesuffix(".exe") for word in self.words)
        return next((each for each in programs if not _LAUNCHER.fullmatch(each)), "") in _LINTERS

    def with_instructions(self, instructions: str) -> Self:
        return replace(self, instructions=instructions)

    def with_options(self, options: ReviewerOptions) -> Self:
        return replace(self, options=options)

    def prompt_for(self, batch: Batch) -> str:
        return prompt.whole(self.instructions, batch)

    def _run(self, batch: Batch, workspace: Workspace) -> ReviewRecord:
        """The raw reply, not yet read."""
        env = process.environment(workspace.folder)
        done = self.sandbox.run(
            self._argv(batch, workspace),
            workspace.folder,
            git.isolated(env) if workspace.patch else env,
            writable=workspace.top,
            stdin=self.prompt_for(batch).encode(errors="replace"),
            timeout=self.options.timeout,
        )
        raw, stderr = (redact(data.decode("utf-8-sig", "replace")) for data in (done.out, done.err))
        raw = sarif.without_config_folders(raw, map(value_of, self.files.values()))
        error = None
        if done.overflowed:
            error = "the reply is larger than the limit of 16 MB"
        elif done.timed_out:
            error = f"timeout: no answer within {self.options.timeout:g} s {tail(stderr)}".strip()
        return ReviewRecord(
            error=error,
            raw=raw[:KEPT_OF_A_FAILURE] if error else raw,
            aborted=error is not None,
            exit=done.code,
            isolated=done.isolated,
            stderr=stderr[-KEPT_OF_A_FAILURE:],
            workspace=str(workspace.folder),
            seconds=round(done.seconds, 3),
        )

    def absolute_words(self) -> list[str]:
        return [self.program, *(self.files.get(word, word) for word in self.words[1:])]

    def _argv(self, batch: Batch, workspace: Workspace) -> list[str]:
        argv, script = [self.program], script_in(self.absolute_words())
        for word in self.words[1:]:
            if word == "{files}":
                argv += [f"./{path}" if path[0] in "-@" else path for path in batch.sources]
            elif self.files.get(word) == script:  # Never the batch's version, which may be planted.
                argv.append(script)
            elif word in self.files and Path(word).as_posix() not in batch.files:
                argv.append(self.files[word])
            else:
                argv.append(
                    word.replace("{base}", BASE_BRANCH).replace("{diff}", str(workspace.patch))
                )
        return argv


def open_command(
    line: str, instructions: str, options: ReviewerOptions, mode: str
) -> CommandBackend:
    words = process.split(line)
    _check_placeholders(words, mode)
    if mode == "pr":
        process.find_program("git", "a command reviewer in pull-request mode")
    elif options.uncommitted:
        raise MutationLabError("--uncommitted needs a run that was planted with --mode pr")
    program = process.find_program(words[0])
    return CommandBackend(tuple(words), program, named_files(words), instructions, options)


def _check_placeholders(words: Sequence[str], mode: str) -> None:
    for word in words:
        if "{files}" in word and word != "{files}":
            raise MutationLabError(
                """{files} must be a word of its own, as in sh -c 'tool "$@"' sh {files}"""
            )
        if mode != "pr" and ("{base}" in word or "{diff}" in word):
            raise MutationLabError("{base} and {diff} need a run that was planted with --mode pr")


def _reports_on_moved_lines(record: ReviewRecord, moved: Mapping[str, range]) -> bool:
    """Linters fix first and report after. An agent, which names no rule, reports what it read."""
    return any(
        mark.rule and mark.path.replace("\\", "/").endswith(path) and mark.line in lines
        for mark in record.findings or ()
        for path, lines in moved.items()
    )
