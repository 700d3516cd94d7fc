"""OpenAI Chat Completions, and the many servers that speak it."""

from typing import Any

from mutationlab.llm.messages import (
    Answer,
    CallFailed,
    Question,
    Usage,
    chat,
    is_count,
    text_blocks,
    thinking_blocks,
    usage_of,
)
from mutationlab.system.strictjson import dig

ADDRESS_VARIABLE = "OPENAI_BASE_URL"
KEY_VARIABLES: tuple[str, ...] = ("OPENAI_API_KEY",)
NEEDS_KEY = True
ROUTE = "/chat/completions"


def address(given: str) -> str:
    return given or "https://api.openai.com/v1"


def headers(variable: str, key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def body(question: Question) -> dict[str, Any]:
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


def answer(reply: Any) -> Answer:
    message = dig(reply, "choices", 0, "message")
    if not isinstance(message, dict):
        raise CallFailed("the reply has no choices[0].message")
    reason = dig(reply, "choices", 0, "finish_reason")
    error = None
    if message.get("refusal"):
        error = f"the model refused: {message['refusal']}"
    elif reason in ("content_filter", "error"):
        error = f"the answer ended with finish_reason {reason}"
    text, usage = text_blocks(message.get("content")), _usage(dig(reply, "usage"))
    return Answer(text, usage, reason == "length", error, _reasoning(message))


def _usage(counts: Any) -> Usage:
    written = dig(counts, "completion_tokens")
    thought = dig(counts, "completion_tokens_details", "reasoning_tokens")
    outputs = [written]
    if is_count(written) and is_count(thought) and thought > written:
        outputs.append(thought)  # It is too large to be a part of the completion.
    inputs = [dig(counts, "prompt_tokens")]
    return usage_of(inputs, outputs, dig(counts, "cost"), dig(counts, "total_tokens"))


def _reasoning(message: dict[str, Any]) -> str:
    """Servers differ on its name, and some send the same text under two."""
    return (
        text_blocks(message.get("reasoning_content"))
        or text_blocks(message.get("reasoning"))
        or thinking_blocks(message.get("content"))
    )
