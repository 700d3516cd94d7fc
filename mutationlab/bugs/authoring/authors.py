"""The authors: any program, or a language model.

`write` raises CallFailed if this call gave no answer, and MutationLabError if none can.
"""

import json
import os
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from mutationlab.bugs import imported, project_copy
from mutationlab.bugs.authoring import brief
from mutationlab.bugs.authoring.brief import Attempt
from mutationlab.bugs.imported import ProjectFiles
from mutationlab.bugs.project_copy import Snapshot
from mutationlab.edit import hunks_between
from mutationlab.errors import MutationLabError
from mutationlab.llm import client
from mutationlab.llm.budget import Meter
from mutationlab.llm.messages import CallFailed, Usage, closed_object, estimate_tokens
from mutationlab.options import AuthorOptions, ReviewerOptions
from mutationlab.project import diffs
from mutationlab.project.files import FACTS_FILE, PATCH_FILE, SkipFile
from mutationlab.replies import reasoning
from mutationlab.replies.base import Unreadable
from mutationlab.replies.reasoning import without_reasoning
from mutationlab.reviewers.identity import body_of
from mutationlab.reviewers.isolation import sandbox_for
from mutationlab.reviewers.reply import parse_reply
from mutationlab.store.batches import Files
from mutationlab.store.journal import JournalSettings, ReviewRecord
from mutationlab.store.manifest import FORMAT
from mutationlab.system import process, sourcetext
from mutationlab.system.process import anchor
from mutationlab.system.sandbox import Sandbox
from mutationlab.system.words import Progress, redact, tail

_OUT = "new-plants"


@dataclass(frozen=True)
class Submission:
    """What a call gave: the files of each plant's folder, by a name for it."""

    folders: Mapping[str, Files] = field(default_factory=dict)
    text: str = ""  # What it wrote, to show it again if it is rejected.
    problem: str | None = None  # Why there is no folder.
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class AgentAuthor:
    words: tuple[str, ...]  # As typed.
    project: Snapshot
    timeout: float
    sandbox: Sandbox = field(default_factory=Sandbox)

    @property
    def name(self) -> str:
        return redact(f"cmd:{shlex.join(self.words)}")

    def isolated(
        self, sources: Collection[str], out: Path, options: AuthorOptions, progress: Progress
    ) -> Self:
        """Out of reach of the real project, and of the plants that are there already."""
        code = {path: self.project.files[path] for path in sources}
        private, allowed = [Path(self.project.root), out], options.sandbox_allow
        sandbox = sandbox_for(options.sandbox, self._argv(), code, private, allowed, progress)
        return replace(self, sandbox=sandbox)

    def _argv(self) -> list[str]:
        """A word that names one of the project's files must mean the copy's."""
        return anchor(self.words, {os.path.normpath(path) for path in self.project.files})

    def prompt_for(self, attempt: Attempt) -> str:
        parts = [brief.for_folders(".", _OUT, "1 plant"), "## This time\n"]
        if attempt.neighbours:
            parts.append(f"These files seem related: {', '.join(attempt.neighbours[:10])}.\n")
        return "\n".join([*parts, brief.assignment(attempt)])

    def write(self, attempt: Attempt, meter: Meter) -> Submission:
        with project_copy.fresh(self.project, {}) as copy:
            env = process.environment(copy) | {"PYTHONPATH": self.project.python_path(copy)}
            prompt = self.prompt_for(attempt).encode(errors="replace")
            done = self.sandbox.run(self._argv(), copy, env, stdin=prompt, timeout=self.timeout)
            said = done.out.decode("utf-8-sig", "replace")
            usage = parse_reply(ReviewRecord(raw=said, exit=done.code), JournalSettings(), {}).usage
            meter.charge(usage, Usage())
            try:
                found = _plants_in(copy)
            except SkipFile as problem:
                return Submission(problem=str(problem), usage=usage)
        if found:
            first = next(iter(found.values()))
            parts = (f"{name}:\n{data.decode(errors='replace')}" for name, data in first.items())
            return Submission(found, "\n".join(parts), usage=usage)
        if done.timed_out:
            raise CallFailed(f"timeout: no plant within {self.timeout:g} s")
        if done.code:
            complaint = tail(redact(done.err.decode("utf-8-sig", "replace") or said))
            raise CallFailed(f"exit {done.code}: {complaint}")
        return Submission(problem=f"it wrote no plant's folder in {_OUT}", usage=usage)


def _plants_in(copy: Path) -> dict[str, Files]:
    """Wherever it put them. The copy began with none."""
    places = (place for place in imported.plants_below(copy) if place.is_dir() and place != copy)
    return {place.name: imported.files_of(place) for place in places}


_TEXT = {"type": "string"}
# In the order in which they are best thought out.
_FIELDS = {
    "evidence": {"type": "array", "items": _TEXT},
    **dict.fromkeys(("story", "class", "old", "new", "script_name", "script", "command"), _TEXT),
}


@dataclass(frozen=True)
class ModelAuthor:
    model: client.Model
    files: ProjectFiles
    code_tokens: int
    timeout: float

    @property
    def name(self) -> str:
        return f"{self.model.provider}:{self.model.name}"

    def check_credentials(self) -> None:
        client.credentials(self.model)

    def prompt_for(self, attempt: Attempt) -> str:
        return f"{brief.FOR_MODELS}\n{self._question(attempt)}"

    def write(self, attempt: Attempt, meter: Meter) -> Submission:
        question, schema = self._question(attempt), closed_object(_FIELDS)
        model = replace(self.model, meter=meter)
        answer = client.ask(model, brief.FOR_MODELS, question, schema, self.timeout)
        text = answer.text
        try:
            if answer.error or answer.truncated:
                raise SkipFile(answer.error or "the reply was cut off at --max-tokens")
            text = without_reasoning(text)
            fields = _parse_fields(text)
            folder = _build_folder(fields, attempt.path, self.files.read(attempt.path))
        except (SkipFile, Unreadable) as problem:
            return Submission(text=text, problem=str(problem), usage=answer.usage)
        return Submission({fields["class"]: folder}, text, usage=answer.usage)

    def _question(self, attempt: Attempt) -> str:
        parts = [self._shown("The file to edit", attempt.path)]
        room = self.code_tokens - estimate_tokens(parts[0])
        for path in attempt.neighbours:
            part = self._shown("A file that it uses, or that uses it", path)
            if estimate_tokens(part) <= room:
                parts.append(part)
                room -= estimate_tokens(part)
        return "\n\n".join([*parts, brief.assignment(attempt)])

    def _shown(self, title: str, path: str) -> str:
        text = "\n".join(sourcetext.lines(sourcetext.decode(self.files.read(path))))
        return f"{title}: {path}\n<file>\n{text}\n</file>"


def open_author(
    spec: str, options: AuthorOptions, files: ProjectFiles, project: Snapshot
) -> AgentAuthor | ModelAuthor:
    kind, _, rest = spec.partition(":")
    if kind == "cmd":
        return AgentAuthor(tuple(process.split(rest)), project, options.timeout)
    if kind not in client.PROVIDERS:
        known = ", ".join(f"{provider}:MODEL" for provider in client.PROVIDERS)
        raise MutationLabError(f"unknown author {kind!r}; expected {known} or cmd:COMMAND")
    model = client.open_model(
        spec,
        base_url=options.base_url,
        max_tokens=options.max_tokens,
        temperature=options.temperature,
        body=body_of(ReviewerOptions(body=options.body)),
    )
    return ModelAuthor(model, files, options.code_tokens, options.timeout)


def _parse_fields(text: str) -> Mapping[str, Any]:
    """Of the last object in the reply that has an edit, since a draft may come before it."""
    values = (piece.value for piece in reversed(reasoning.split(text).pieces))
    fields = next((each for each in values if isinstance(each, dict) and "old" in each), None)
    if fields is None:
        raise SkipFile("the reply holds no JSON object with an edit")
    evidence = fields.get("evidence")
    if not isinstance(evidence, list) or not all(isinstance(path, str) for path in evidence):
        raise SkipFile('"evidence" must be a list of paths')
    for name in _FIELDS:
        if name != "evidence" and not isinstance(fields.get(name), str):
            raise SkipFile(f'"{name}" must be a string')
    return fields


def _build_folder(fields: Mapping[str, Any], path: str, clean: bytes) -> Files:
    script = fields["script_name"]
    if not re.fullmatch(r"witness\w{0,40}\.[a-z]{1,6}", script, re.IGNORECASE | re.ASCII):
        raise SkipFile('"script_name" must be a name such as witness.py or witness.mjs')
    ending = "\r\n" if b"\r\n" in clean else "\n"
    old, new = (
        re.sub(r"\r?\n", ending, fields[side]).encode(errors="replace") for side in ("old", "new")
    )
    if not old.strip() or old not in clean:
        raise SkipFile(f'"old" is not text of {path}')
    if clean.count(old) > 1:
        raise SkipFile(f'"old" stands in {path} more than once')
    facts = {
        "story": fields["story"],
        "class": slug(fields["class"]),
        "evidence": fields["evidence"],
        "witness": fields["command"],
    }
    return {
        PATCH_FILE: patch_between(path, clean, clean.replace(old, new)),
        FACTS_FILE: facts_file(facts),
        script: fields["script"].encode(errors="replace"),
    }


def patch_between(path: str, clean: bytes, planted: bytes) -> bytes:
    old, new = ([line.decode("latin-1") for line in diffs.split(each)] for each in (clean, planted))
    hunks = hunks_between(old, new)
    removed = frozenset(line for hunk in hunks for line in hunk.twin)
    added = frozenset(line for hunk in hunks for line in hunk.planted)
    return diffs.render([diffs.FileChange(path, path, clean, planted, removed, added)])


def facts_file(facts: dict[str, str | list[str]]) -> bytes:
    """JSON's strings and lists are TOML's too, but for one control character."""
    rows = [f"format = {FORMAT}"]
    for key, value in facts.items():
        if value:
            rows.append(f"{key} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", " "))
    return "".join(f"{row}\n" for row in rows).encode(errors="replace")


def slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:50].strip("-")
