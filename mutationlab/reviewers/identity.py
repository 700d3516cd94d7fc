"""What a journal records of its reviewer, and whether another reviewer is the same one."""

from collections.abc import Mapping
from typing import Any

from mutationlab.llm.client import merged
from mutationlab.options import ReviewerOptions
from mutationlab.reviewers.caller import Caller
from mutationlab.store.journal import Journal
from mutationlab.system.declare import OnResume
from mutationlab.system.files import canonical, sha256
from mutationlab.system.redaction import redact

# Release 0.1 did not record whether a prompt was its default. This is that default's hash.
_FIRST_DEFAULT_PROMPT = "ff126ab86a987b08bb29660b530b3f2b200d4c4d090145d97b02371642557069"


def of(caller: Caller, options: ReviewerOptions, instructions: str) -> dict[str, Any]:
    fixed = _fixed_options(caller.kind, options, instructions)
    return {"kind": caller.kind, **caller.identity(), **fixed}


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """What sets two reviewers apart. An option that a journal predates had its default."""
    if one["kind"] != other["kind"]:
        return ["kind"]
    defaults = _fixed_options(one["kind"], ReviewerOptions(), "")
    one, other = {**defaults, **one}, {**defaults, **other}
    return [name for name in sorted({*one, *other}) if one.get(name) != other.get(name)]


def default_prompt_of(journal: Journal) -> str | None:
    """The journal's prompt, if that was the default when it began."""
    prompt = journal.reviewer.get("prompt")
    if not isinstance(prompt, str):
        return None
    is_first_default = sha256(prompt.encode(errors="replace")) == _FIRST_DEFAULT_PROMPT
    return prompt if journal.settings.default_prompt or is_first_default else None


def body_of(options: ReviewerOptions) -> dict[str, Any]:
    body: dict[str, Any] = {}
    for fields in options.body:
        body = merged(body, fields, keep_nulls=True)
    return body


def _fixed_options(kind: str, options: ReviewerOptions, instructions: str) -> dict[str, Any]:
    # A prompt counts by its text and not its file, and a body may hold a key.
    recorded = vars(options) | {
        "prompt": instructions,
        "body": redact(canonical(body_of(options)).decode()),
    }
    return {
        option.name: recorded[option.name]
        for option in options.declared()
        if option.on_resume is OnResume.FIXED and kind in option.reviewers
    }
