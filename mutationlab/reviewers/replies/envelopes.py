"""The JSON that claude, codex and gemini wrap around their answer."""

import json
from collections.abc import Sequence
from typing import Any

from mutationlab.llm import anthropic
from mutationlab.llm.calls import Answer, usage_of
from mutationlab.reviewers.replies.shapes import is_finding
from mutationlab.system.strictjson import dig
from mutationlab.system.words import tail

FORMATS = ("claude", "codex", "gemini")
_CODEX = ("thread.started", "turn.started", "item.completed", "turn.completed", "turn.failed")


def opened(values: Sequence[Any], wanted: str) -> Answer | None:
    """The answer inside, or None when these values are no envelope."""
    events = [
        event for value in values for event in (value if isinstance(value, list) else [value])
    ]
    readers = {"claude": _claude, "codex": _codex, "gemini": _gemini}
    answers = (read(events) for name, read in readers.items() if wanted in ("auto", name))
    return next(filter(None, answers), None)


def _of_type(events: list[Any], *types: str) -> list[Any]:
    return [event for event in events if dig(event, "type") in types]


def _failure(error: Any) -> str:
    return f"the agent failed: {tail(str(dig(error, 'message') or error))}"


def _claude(events: list[Any]) -> Answer | None:
    results = _of_type(events, "result")
    if not results:
        if any("session_id" in event for event in _of_type(events, "system", "assistant")):
            return Answer("", usage_of([], []), error=_failure("its events end with no result"))
        return None
    last = results[-1]
    usage = anthropic.usage(last.get("usage"), last.get("total_cost_usd"))
    if last.get("is_error") or last.get("subtype", "success") != "success":
        return Answer("", usage, error=_failure(last.get("result") or last.get("subtype")))
    if last.get("structured_output") is not None:
        return Answer(json.dumps(last["structured_output"]), usage)
    return Answer(str(last.get("result") or ""), usage)


def _codex(events: list[Any]) -> Answer | None:
    if not _of_type(events, *_CODEX):
        return None
    turns = _of_type(events, "turn.completed")
    usage = usage_of(
        [dig(turn, "usage", "input_tokens") for turn in turns],
        [dig(turn, "usage", "output_tokens") for turn in turns],
    )
    failed = _of_type(events, "turn.failed")
    if failed or not turns:
        last = (failed or _of_type(events, "error") or ["its events end in mid-turn"])[-1]
        return Answer("", usage, error=_failure(dig(last, "error") or last))
    items = [dig(event, "item") for event in _of_type(events, "item.completed")]
    said = _of_type(items, "agent_message")
    return Answer(str(said[-1].get("text") or "") if said else "", usage)


def _gemini(events: list[Any]) -> Answer | None:
    last = events[-1] if events else None
    if not isinstance(last, dict) or any(
        is_finding(e) or dig(e, "findings") is not None for e in events
    ):
        return None
    if not ("response" in last or dig(last, "error") or {"stats", "session_id"} <= last.keys()):
        return None
    models = dig(last, "stats", "models")
    counts = [dig(model, "tokens") for model in models.values()] if isinstance(models, dict) else []
    usage = usage_of(
        [dig(tokens, "prompt") for tokens in counts],
        [dig(tokens, name) for tokens in counts for name in ("candidates", "thoughts")],
    )
    error = _failure(last["error"]) if last.get("error") else None
    return Answer(str(last.get("response") or ""), usage, error=error)
