"""A language model as an author: it is shown a few files, and answers in JSON."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mutationlab.authoring import brief
from mutationlab.authoring.attempts import Attempt, Handover
from mutationlab.authoring.plant_files import facts_file, patch_between, slug
from mutationlab.llm import client
from mutationlab.llm.calls import closed_object, estimate_tokens
from mutationlab.origins.imported.sources import ProjectFiles
from mutationlab.project.limits import Unusable
from mutationlab.project.plant_folders import FACTS_FILE, PATCH_FILE
from mutationlab.reviewers.replies import embedded
from mutationlab.reviewers.replies.base import Unreadable
from mutationlab.reviewers.replies.reasoning import without_reasoning
from mutationlab.store.batches import Files
from mutationlab.system import sourcetext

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

    def write(self, attempt: Attempt) -> Handover:
        question, schema = self._question(attempt), closed_object(_FIELDS)
        answer = client.ask(self.model, brief.FOR_MODELS, question, schema, self.timeout)
        text = answer.text
        try:
            if answer.error or answer.truncated:
                raise Unusable(answer.error or "the reply was cut off at --max-tokens")
            text = without_reasoning(text)
            fields = _fields(text)
            folder = _folder(fields, attempt.path, self.files.read(attempt.path))
        except (Unusable, Unreadable) as problem:
            return Handover(text=text, problem=str(problem), usage=answer.usage)
        return Handover({fields["class"]: folder}, text, usage=answer.usage)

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


def _fields(text: str) -> Mapping[str, Any]:
    """Of the last object in the reply that has an edit, since a draft may come before it."""
    values = (piece.value for piece in reversed(embedded.split(text).pieces))
    fields = next((each for each in values if isinstance(each, dict) and "old" in each), None)
    if fields is None:
        raise Unusable("the reply holds no JSON object with an edit")
    evidence = fields.get("evidence")
    if not isinstance(evidence, list) or not all(isinstance(path, str) for path in evidence):
        raise Unusable('"evidence" must be a list of paths')
    for name in _FIELDS:
        if name != "evidence" and not isinstance(fields.get(name), str):
            raise Unusable(f'"{name}" must be a string')
    return fields


def _folder(fields: Mapping[str, Any], path: str, clean: bytes) -> Files:
    script = fields["script_name"]
    if not re.fullmatch(r"witness\w{0,40}\.[a-z]{1,6}", script, re.IGNORECASE | re.ASCII):
        raise Unusable('"script_name" must be a name such as witness.py or witness.mjs')
    ending = "\r\n" if b"\r\n" in clean else "\n"
    old, new = (
        re.sub(r"\r?\n", ending, fields[side]).encode(errors="replace") for side in ("old", "new")
    )
    if not old.strip() or old not in clean:
        raise Unusable(f'"old" is not text of {path}')
    if clean.count(old) > 1:
        raise Unusable(f'"old" stands in {path} more than once')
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
