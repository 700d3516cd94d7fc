"""Anthropic Messages."""

import contextlib
from collections.abc import Iterator
from typing import Any

from mutationlab.llm.messages import (
    Answer,
    CallFailed,
    Question,
    Route,
    ToolCall,
    Turn,
    Usage,
    add_piece,
    blocks_of,
    conversation,
    ending_error,
    stated_cost,
    text_blocks,
    thinking_blocks,
    usage_of,
)
from mutationlab.system.strictjson import dig, loads

ADDRESS_VARIABLE = "ANTHROPIC_BASE_URL"
KEY_VARIABLES: tuple[str, ...] = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
NEEDS_KEY = True

_VERSION = "2026-10-21"
_INPUTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_GOOD_ENDINGS = ("end_turn", "max_tokens", "stop_sequence", "tool_use")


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
        "messages": conversation(question, _results),
        "temperature": question.temperature,
    }
    if question.tools:
        fields["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in question.tools
        ]
        fields |= {} if question.may_call else {"tool_choice": {"type": "none"}}
        # A write to the cache costs more, so it pays only where a later turn may read it.
        fields["cache_control"] = {"type": "ephemeral"}
    elif question.schema:
        fields["output_config"] = {"format": {"type": "json_schema", "schema": question.schema}}
    return fields


def _results(turn: Turn) -> Iterator[dict[str, Any]]:
    blocks = [
        {"type": "tool_result", "tool_use_id": call.id, "content": text}
        for call, text in turn.outputs()
    ]
    if blocks:
        yield {"role": "user", "content": blocks}


def usage(counts: Any, cost: Any = None) -> Usage:
    fresh, written, read = (dig(counts, name) for name in _INPUTS)
    outputs, total = [dig(counts, "output_tokens")], dig(counts, "total_tokens")
    return usage_of([fresh, written, read], outputs, cost, total, [read], [written])


def answer(reply: Any) -> Answer:
    content, reason = dig(reply, "content"), dig(reply, "stop_reason")
    if not isinstance(content, list):
        raise CallFailed("the reply has no list of content blocks")
    error = ending_error("stop_reason", reason, _GOOD_ENDINGS)
    for name in ("category", "explanation"):
        if error and (detail := dig(reply, "stop_details", name)):
            error += f": {detail}"
    spent = usage(dig(reply, "usage"), stated_cost(dig(reply, "usage")))
    calls = [
        ToolCall(block.get("id"), block.get("name"), block.get("input"))
        for block in blocks_of(content, "tool_use")
    ]
    text, thinking = text_blocks(content), thinking_blocks(content)
    # An empty text or message is refused when it comes back.
    kept = [block for block in content if dig(block, "text") != ""]
    back = [{"role": "assistant", "content": kept}] if kept else []
    return Answer(text, spent, reason == "max_tokens", error, thinking, calls=calls, messages=back)


def joined(events: list[dict[str, Any]]) -> Any:
    reply: dict[str, Any] = {}
    blocks: dict[int, dict[str, Any]] = {}
    for event in events:
        match event:
            case {"type": "message_start", "message": dict(message)}:
                reply = message
            case {"type": "content_block_start", "index": int(n), "content_block": dict(block)}:
                blocks[n] = block
            case {"type": "content_block_delta", "index": int(n), "delta": dict(piece)}:
                add_piece(blocks.setdefault(n, {}), piece | {"type": None})
            case {"type": "message_delta", "delta": dict(piece)}:
                add_piece(reply, piece | {"usage": event.get("usage")})
    for block in blocks.values():
        with contextlib.suppress(ValueError):  # It was cut off, or the call has no arguments.
            block["input"] = loads(str(block.pop("partial_json", "")))
    return reply | {"content": list(blocks.values())} if reply.get("stop_reason") else None


ROUTE = Route("/v1/messages", body, answer, joined)
