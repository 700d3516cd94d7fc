"""Anthropic Messages."""

from typing import Any

from mutationlab.llm.messages import (
    Answer,
    CallFailed,
    Question,
    Route,
    Usage,
    stated_cost,
    text_blocks,
    thinking_blocks,
    usage_of,
)
from mutationlab.system.strictjson import dig

ADDRESS_VARIABLE = "ANTHROPIC_BASE_URL"
KEY_VARIABLES: tuple[str, ...] = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
NEEDS_KEY = True

_VERSION = "2026-10-21"
_INPUTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_FAILED = ("refusal", "model_context_window_exceeded", "schema_enforcement_failed")


def address(given: str) -> str:
    return given or "https://api.anthropic.com"


def headers(variable: str, key: str) -> dict[str, str]:
    found = {"anthropic-version": _VERSION}
    if key:
        # The vendor's client sends a bearer header, and its docs x-api-key. Gateways read either.
        found["Authorization"] = f"Bearer {key}"
        if variable == "ANTHROPIC_API_KEY":
            found["x-api-key"] = key
    return found


def body(question: Question) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "model": question.model,
        "max_tokens": question.max_tokens,
        "system": question.system,
        "messages": [{"role": "user", "content": question.user}],
    }
    if question.temperature is not None:
        fields["temperature"] = question.temperature
    if question.schema:
        fields["output_config"] = {"format": {"type": "json_schema", "schema": question.schema}}
    return fields


def usage(counts: Any, cost: Any = None) -> Usage:
    fresh, written, read = (dig(counts, name) for name in _INPUTS)
    outputs, total = [dig(counts, "output_tokens")], dig(counts, "total_tokens")
    return usage_of([fresh, written, read], outputs, cost, total, [read], [written])


def answer(reply: Any) -> Answer:
    content, reason = dig(reply, "content"), dig(reply, "stop_reason")
    if not isinstance(content, list):
        raise CallFailed("the reply has no list of content blocks")
    error = f"the answer ended with stop_reason {reason}" if reason in _FAILED else None
    spent = usage(dig(reply, "usage"), stated_cost(dig(reply, "usage")))
    truncated = reason == "max_tokens"
    return Answer(text_blocks(content), spent, truncated, error, thinking_blocks(content))


ROUTE = Route("/v1/messages", body, answer)
