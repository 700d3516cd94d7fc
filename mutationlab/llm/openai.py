"""OpenAI's two routes: Chat Completions, which many servers speak, and Responses."""

from collections.abc import Mapping
from typing import Any

from mutationlab.llm.messages import (
    Answer,
    CallFailed,
    Question,
    Route,
    Usage,
    blocks_of,
    chat,
    is_count,
    paragraphs,
    stated_cost,
    text_blocks,
    thinking_blocks,
    usage_of,
)
from mutationlab.system.strictjson import dig

ADDRESS_VARIABLE = "OPENAI_BASE_URL"
KEY_VARIABLES: tuple[str, ...] = ("OPENAI_API_KEY",)
NEEDS_KEY = True


def address(given: str) -> str:
    return given or "https://api.openai.com/v1"


def headers(variable: str, key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def _chat_body(question: Question) -> dict[str, Any]:
    """The smallest body, since some models and gateways refuse any optional field."""
    fields: dict[str, Any] = {
        "model": question.model,
        "messages": chat(question),
        "max_tokens": question.max_tokens,
    }
    if question.temperature is not None:
        fields["temperature"] = question.temperature
    if question.schema:
        schema = {"name": "reply", "strict": True, "schema": question.schema}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    return fields


def _chat_answer(reply: Any) -> Answer:
    message = dig(reply, "choices", 0, "message")
    if not isinstance(message, dict):
        raise CallFailed("the reply has no choices[0].message")
    reason = dig(reply, "choices", 0, "finish_reason")
    error = None
    if message.get("refusal"):
        error = f"the model refused: {message['refusal']}"
    elif reason in ("content_filter", "error"):
        error = f"the answer ended with finish_reason {reason}"
    text, usage = text_blocks(message.get("content")), _chat_usage(dig(reply, "usage"))
    reasoning = (  # Servers differ on its name, and some send the same text under two.
        text_blocks(message.get("reasoning_content"))
        or text_blocks(message.get("reasoning"))
        or thinking_blocks(message.get("content"))
    )
    return Answer(text, usage, reason == "length", error, reasoning)


def _chat_usage(counts: Any) -> Usage:
    written = dig(counts, "completion_tokens")
    thought = dig(counts, "completion_tokens_details", "reasoning_tokens")
    outputs = [written]
    if is_count(written) and is_count(thought) and thought > written:
        outputs.append(thought)  # It is too large to be a part of the completion.
    return _usage(counts, "prompt_tokens", outputs)


def _usage(counts: Any, input_name: str, outputs: list[Any]) -> Usage:
    details = dig(counts, f"{input_name}_details")
    return usage_of(
        [dig(counts, input_name)],
        outputs,
        stated_cost(counts),
        dig(counts, "total_tokens"),
        [dig(details, "cached_tokens") or dig(counts, "prompt_cache_hit_tokens")],
        [dig(details, "cache_write_tokens") or dig(counts, "cache_creation_input_tokens")],
    )


def _responses_body(question: Question) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "model": question.model,
        "instructions": question.system,
        "input": [{"role": "user", "content": question.user}],
        "max_output_tokens": question.max_tokens,
        "store": False,  # This route would keep the user's code for 30 days.
    }
    if question.temperature is not None:
        fields["temperature"] = question.temperature
    if question.schema:
        schema = {"name": "reply", "strict": True, "schema": question.schema}
        fields["text"] = {"format": {"type": "json_schema", **schema}}
    return fields


def renamed_for_responses(chat_fields: Mapping[str, Any]) -> dict[str, Any]:
    """The user wrote `--body` for Chat Completions, and some fields have other names here."""
    fields = dict(chat_fields)
    for name in ("max_tokens", "max_completion_tokens"):
        if name in fields:
            fields["max_output_tokens"] = fields.pop(name)
    if "reasoning_effort" in fields and "reasoning" not in fields:
        fields["reasoning"] = {"effort": fields.pop("reasoning_effort")}
    return fields


def _responses_answer(reply: Any) -> Answer:
    output, counts = dig(reply, "output"), dig(reply, "usage")
    if not isinstance(output, list):
        raise CallFailed("the reply has no list of output items")
    usage = _usage(counts, "input_tokens", [dig(counts, "output_tokens")])
    # Commentary is what a model says on its way to the answer, and may hold a draft.
    messages = [item for item in blocks_of(output, "message") if item.get("phase") != "commentary"]
    text = paragraphs(text_blocks(item.get("content"), "output_text") for item in messages)
    refusals = [block for item in messages for block in blocks_of(item.get("content"), "refusal")]
    ending = dig(reply, "incomplete_details", "reason") or dig(reply, "status") or "completed"
    truncated = ending == "max_output_tokens"
    error = None
    if refusals:
        error = f"the model refused: {refusals[0].get('refusal')}"
    elif ending != "completed" and not truncated:
        error = f"the answer ended as {ending}"
    reasoning = paragraphs(
        text_blocks(item.get("content"), "reasoning_text")
        or text_blocks(item.get("summary"), "summary_text")
        for item in blocks_of(output, "reasoning")
    )
    return Answer(text, usage, truncated, error, reasoning)


ROUTE = Route("/chat/completions", _chat_body, _chat_answer)
RESPONSES = Route("/responses", _responses_body, _responses_answer)  # Some models have only this.
