"""Any program as a reviewer: a linter, an agent or a script."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mutationlab.batch import Batch
from mutationlab.errors import MutationLabError
from mutationlab.project.languages import is_code
from mutationlab.reviewers import prompt
from mutationlab.store.journal import Record
from mutationlab.system import git, process
from mutationlab.system.files import decode_marked
from mutationlab.system.redaction import redact
from mutationlab.system.sandbox import Sandbox
from mutationlab.system.words import tail

BASE_BRANCH = "main"
_KEPT_OF_A_FAILURE = 20_000


@dataclass(frozen=True)
class Workspace:
    """`folder` holds the batch. `top` is above it, and also holds the patch file."""

    top: Path
    folder: Path
    patch: Path | None


def anchor(words: Sequence[str], keep: Collection[str] = ()) -> list[str]:
    """Make the program, and each word that names a file here and is not in `keep`, absolute."""
    files = named_files(words)
    rest = (word if os.path.normpath(word) in keep else files.get(word, word) for word in words[1:])
    return [process.find_program(words[0]), *rest]


def value_of(word: str) -> str:
    """`FILE` for `--config=FILE`. A word that is no long option stands for itself."""
    return word.partition("=")[2] if word.startswith("--") else word


def named_files(words: Sequence[str]) -> dict[str, str]:
    """The words that name a regular file, alone or as in `--config=FILE`, made absolute."""
    found = {}
    for word in words[1:]:
        if os.path.isfile(value := value_of(word)):
            found[word] = word.removesuffix(value) + os.path.abspath(value)
    return found


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]  # As typed, but for the program, which is absolute.
    files: Mapping[str, str]  # From `named_files`, where the user stood.
    instructions: str
    timeout: float
    uncommitted: bool = False
    sandbox: Sandbox | None = None

    def call(self, batch: Batch, workspace: Workspace) -> Record:
        """The raw reply, not yet read."""
        argv, env = self._argv(batch, workspace), process.environment(workspace.folder)
        if self.sandbox:
            argv = self.sandbox.wrap(argv, workspace.top, workspace.folder)
            env["TMPDIR"] = "/tmp"
        done = process.run(
            argv,
            cwd=workspace.folder,
            env=git.isolated(env) if workspace.patch else env,
            stdin=prompt.whole(self.instructions, batch).encode(errors="replace"),
            timeout=self.timeout,
        )
        raw, stderr = (redact(decode_marked(data, "replace")) for data in (done.out, done.err))
        error = None
        if done.overflowed:
            error = "the reply is larger than the limit of 16 MB"
        elif done.timed_out:
            error = f"timeout: no answer within {self.timeout:g} s {tail(stderr)}".strip()
        return Record(
            error=error,
            raw=raw[:_KEPT_OF_A_FAILURE] if error else raw,
            aborted=error is not None,
            exit=done.code,
            stderr=stderr[-_KEPT_OF_A_FAILURE:],
            workspace=str(workspace.folder),
            seconds=round(done.seconds, 3),
        )

    def _argv(self, batch: Batch, workspace: Workspace) -> list[str]:
        argv = []
        for word in self.words:
            if word == "{files}":
                # A commit may also touch text files, which a linter would try to parse.
                paths = (path for path in batch.files if is_code(path))
                argv += [f"./{path}" if path[0] in "-@" else path for path in paths]
            elif word in self.files and Path(word).as_posix() not in batch.files:
                argv.append(self.files[word])
            else:
                argv.append(
                    word.replace("{base}", BASE_BRANCH).replace("{diff}", str(workspace.patch))
                )
        return argv


def check_words(words: Sequence[str], mode: str) -> None:
    for word in words:
        if "{files}" in word and word != "{files}":
            raise MutationLabError(
                """{files} must be a word of its own, as in sh -c 'tool "$@"' sh {files}"""
            )
        if mode != "pr" and ("{base}" in word or "{diff}" in word):
            raise MutationLabError("{base} and {diff} need a run that was planted with --mode pr")
