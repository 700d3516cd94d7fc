"""Any program as a reviewer: a linter, an agent or a script."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

from mutationlab.batch import Batch
from mutationlab.errors import MutationLabError
from mutationlab.options import ReviewerOptions
from mutationlab.replies import sarif
from mutationlab.replies.parse import parse_reply
from mutationlab.reviewers import identity, prompt
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.reviewers.isolation import sandbox_for, script_in
from mutationlab.reviewers.workspace import BASE_BRANCH, create_workspace, edits_in
from mutationlab.store.batches import BatchBytes, Files, code_in, varies_in
from mutationlab.store.journal import KEPT_OF_A_FAILURE, JournalSettings, ReviewRecord
from mutationlab.system import git, process
from mutationlab.system.files import scratch_folder, write_tree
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
        with scratch_folder() as top:
            batch, folder, patch = shown.batch(), top / "project", top / "change.diff"
            create_workspace(folder, shown, self.options.uncommitted)
            env = process.environment(folder)
            if shown.diff is not None:
                patch.write_bytes(shown.diff)
                env = git.isolated(env)
            reply = self.run(self._argv(batch, patch), self.prompt_for(batch), folder, env, top)
            moved = edits_in(folder, shown)
        record = replace(parse_reply(reply, settings, shown.files), edited=bool(moved))
        # Linters fix first and report after. An agent, which names no rule, reports what it read.
        if any(
            mark.rule and mark.path.replace("\\", "/").endswith(path) and mark.line in lines
            for mark in record.findings or ()
            for path, lines in moved.items()
        ):
            problem = "it edited the batch, which moved its lines; turn its fixes off (--no-fix)"
            return replace(record, findings=None, error=problem, aborted=True)
        return record

    def ask(self, asked: prompt.Prompt, check: object) -> ReviewRecord:
        """The raw reply. A command has one turn, so there is nothing to `check`."""
        form = f"Answer with JSON that fits this schema.\n{json.dumps(asked.schema)}"
        text = f"{asked.system}\n\n{form}\n\n{asked.user}"
        with scratch_folder() as folder:
            write_tree(folder, asked.project() if asked.project else {})
            return self.run(self._anchored(), text, folder, process.environment(folder), folder)

    def inputs(self) -> Mapping[str, str]:
        named = {value_of(word): Path(value_of(path)) for word, path in self.files.items()}
        return identity.inputs_of_command(self.words, Path(self.program), named)

    def prepared(
        self, run: Path, journal: str, private: Sequence[Path], progress: Progress
    ) -> Self:
        return self.isolated(code_in(run), [run, *private], progress, partial(varies_in, run))

    def isolated(
        self,
        code: Files,
        private: Sequence[Path],
        progress: Progress,
        is_planted: Callable[[str], bool] = lambda path: False,
    ) -> Self:
        kind, allowed = self.options.sandbox, self.options.sandbox_allow
        sandbox = sandbox_for(kind, self._anchored(), code, private, allowed, progress, is_planted)
        return replace(self, sandbox=sandbox)

    def costs_nothing(self) -> bool:
        programs = (Path(word).name.removesuffix(".exe") for word in self.words)
        return next((each for each in programs if not _LAUNCHER.fullmatch(each)), "") in _LINTERS

    def configured(self, options: ReviewerOptions, instructions: str) -> Self:
        return replace(self, options=options, instructions=instructions)

    def prompt_for(self, batch: Batch) -> str:
        return prompt.whole(self.instructions, batch)

    def run(
        self, argv: Sequence[str], asked: str, folder: Path, env: Mapping[str, str], writable: Path
    ) -> ReviewRecord:
        """The raw reply, not yet read."""
        stdin, timeout = asked.encode(errors="replace"), self.options.timeout
        try:
            done = self.sandbox.run(
                argv, folder, env, writable=writable, stdin=stdin, timeout=timeout
            )
        except SandboxUnavailable:  # As on a worker that lacks bubblewrap.
            if self.sandbox.kind != "auto":
                raise
            return replace(self, sandbox=Sandbox()).run(argv, asked, folder, env, writable)
        raw, stderr = (redact(data.decode("utf-8-sig", "replace")) for data in (done.out, done.err))
        raw = sarif.without_config_folders(raw, map(value_of, self.files.values()))
        error = None
        if done.overflowed:
            error = "the reply is larger than the limit of 16 MB"
        elif done.timed_out:
            error = f"timeout: no answer within {timeout:g} s {tail(stderr)}".strip()
        return ReviewRecord(
            error=error,
            raw=raw[:KEPT_OF_A_FAILURE] if error else raw,
            aborted=error is not None,
            exit=done.code,
            isolated=done.isolated,
            stderr=stderr[-KEPT_OF_A_FAILURE:],
            workspace=str(folder),
            seconds=round(done.seconds, 3),
        )

    def _anchored(self) -> list[str]:
        return [self.program, *(self.files.get(word, word) for word in self.words[1:])]

    def _argv(self, batch: Batch, patch: Path) -> list[str]:
        argv, script = [self.program], script_in(self._anchored())
        for word in self.words[1:]:
            if word == "{files}":
                argv += [f"./{path}" if path[0] in "-@" else path for path in batch.sources]
            elif self.files.get(word) == script:  # Never the batch's version, which may be planted.
                argv.append(script)
            elif word in self.files and Path(word).as_posix() not in batch.files:
                argv.append(self.files[word])
            else:
                argv.append(word.replace("{base}", BASE_BRANCH).replace("{diff}", str(patch)))
        return argv


def open_command(
    line: str, instructions: str, options: ReviewerOptions, mode: str
) -> CommandBackend:
    words = process.split(line)
    if any("{files}" in word and word != "{files}" for word in words):
        example = """sh -c 'tool "$@"' sh {files}"""
        raise MutationLabError(f"{{files}} must be a word of its own, as in {example}")
    if mode == "pr":
        process.find_program("git", "a command reviewer in pull-request mode")
    elif any("{base}" in word or "{diff}" in word for word in words):
        raise MutationLabError("{base} and {diff} need a run that was planted with --mode pr")
    elif options.uncommitted:
        raise MutationLabError("--uncommitted needs a run that was planted with --mode pr")
    program = process.find_program(words[0])
    return CommandBackend(tuple(words), program, named_files(words), instructions, options)
