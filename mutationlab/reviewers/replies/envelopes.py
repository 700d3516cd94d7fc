"""The JSON that claude, codex and gemini wrap around their answer."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mutationlab.llm import anthropic
from mutationlab.llm.calls import Usage, usage_of
from mutationlab.reviewers.replies.base import listed
from mutationlab.reviewers.replies.shapes import is_finding
from mutationlab.system.strictjson import dig

FORMATS = ("claude", "codex", "gemini")
_CODEX = ("thread.started", "turn.started", "item.completed", "turn.completed", "turn.failed")
_CLAUDE_RESULT_KEYS = {"result", "subtype", "is_error", "structured_output"}
_CLAUDE_INPUTS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


@dataclass(frozen=True)
class AgentAnswer:
    text: str
    usage: Usage
    error: str | None = None
    tools_all_failed: bool = False  # It tried to look at the code, and never could.


def opened(values: Sequence[Any], wanted: str) -> AgentAnswer | None:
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
    return str(dig(error, "message") or error)


def _all_failed(failures: list[bool]) -> bool:
    return bool(failures) and all(failures)


def _unknown_if_zero(usage: Usage) -> Usage:
    """No answer is free. An agent writes zero for what it did not count."""
    if usage.input_tokens or usage.output_tokens:
        return Usage(usage.input_tokens, usage.output_tokens, usage.cost or None)
    return Usage(cost=usage.cost or None)


def _claude(events: list[Any]) -> AgentAnswer | None:
    results = [event for event in _of_type(events, "result") if event.keys() & _CLAUDE_RESULT_KEYS]
    if not results:
        if any("session_id" in event for event in _of_type(events, "system", "assistant")):
            return AgentAnswer("", Usage(), error="its events end with no result")
        return None
    last = results[-1]
    usage = _claude_usage(last)
    if last.get("is_error") or last.get("subtype", "success") != "success":
        return AgentAnswer("", usage, error=_failure(last.get("result") or last.get("subtype")))
    text = str(last.get("result") or "")
    if last.get("structured_output") is not None:
        text = json.dumps(last["structured_output"])
    blocks = [block for event in events for block in listed(event, "message", "content")]
    failures = [bool(block.get("is_error")) for block in _of_type(blocks, "tool_result")]
    return AgentAnswer(text, _unknown_if_zero(usage), tools_all_failed=_all_failed(failures))


def _claude_usage(result: Any) -> Usage:
    """`usage` leaves out the subagents, which do all the work of a command like /code-review."""
    main = anthropic.usage(result.get("usage"), result.get("total_cost_usd"))
    models = _values(result.get("modelUsage"))
    costs = [dig(model, "costUSD") for model in models]
    whole = usage_of(
        [dig(model, name) for model in models for name in _CLAUDE_INPUTS],
        [dig(model, "outputTokens") for model in models],
        main.cost or sum(cost for cost in costs if type(cost) in (int, float)),
    )
    return whole if whole.input_tokens or whole.output_tokens else main


def _values(mapping: Any) -> list[Any]:
    return list(mapping.values()) if isinstance(mapping, dict) else []


def _codex(events: list[Any]) -> AgentAnswer | None:
    if not _of_type(events, *_CODEX):
        return None
    turns = _of_type(events, "turn.completed")
    usage = usage_of(
        [dig(turn, "usage", "input_tokens") for turn in turns],
        [dig(turn, "usage", "output_tokens") for turn in turns],
    )
    failed = _of_type(events, "turn.failed")
    if failed or not turns or _of_type(events, *_CODEX)[-1] is not turns[-1]:
        last = (failed or _of_type(events, "error") or ["its events end in mid-turn"])[-1]
        return AgentAnswer("", usage, error=_failure(dig(last, "error") or last))
    items = [dig(event, "item") for event in _of_type(events, "item.completed")]
    said = _of_type(items, "agent_message")
    text = str(said[-1].get("text") or "") if said else ""
    failures = [_command_failed(item) for item in _of_type(items, "command_execution")]
    return AgentAnswer(text, _unknown_if_zero(usage), tools_all_failed=_all_failed(failures))


def _command_failed(item: Any) -> bool:
    is_search = re.search(r"\b(grep|rg)\b", str(item.get("command")))
    if is_search and item.get("exit_code") == 1 and not item.get("aggregated_output"):
        return False  # It ran, and found no match.
    return item.get("status") in ("failed", "declined") or bool(item.get("exit_code"))


def _gemini(events: list[Any]) -> AgentAnswer | None:
    last = events[-1] if events else None
    if not isinstance(last, dict) or any(
        is_finding(e) or dig(e, "findings") is not None for e in events
    ):
        return None
    if not ("response" in last or dig(last, "error") or {"stats", "session_id"} <= last.keys()):
        return None
    counts = [dig(model, "tokens") for model in _values(dig(last, "stats", "models"))]
    usage = usage_of(
        [dig(tokens, "prompt") for tokens in counts],
        [dig(tokens, name) for tokens in counts for name in ("candidates", "thoughts")],
    )
    if last.get("error"):
        return AgentAnswer("", usage, error=_failure(last["error"]))
    tools = dig(last, "stats", "tools")
    all_failed = bool(dig(tools, "totalFail")) and dig(tools, "totalSuccess") == 0
    text = str(last.get("response") or "")
    return AgentAnswer(text, _unknown_if_zero(usage), tools_all_failed=all_failed)
