"""OpenAI Chat Completions, and the many servers that speak it."""

from typing import Any

from mutationlab.llm.calls import Answer, CallFailed, Question, chat, text_blocks, usage_of
from mutationlab.system.strictjson import dig

ADDRESS_VARIABLE = "OPENAI_BASE_URL"
KEY_VARIABLES = ("OPENAI_API_KEY",)
NEEDS_KEY = True
ROUTE = "/chat/completions"


def address(given: str) -> str:
    return given or "https://api.openai.com/v1"


def headers(variable: str, key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def body(question: Question, temperature: float | None) -> dict[str, Any]:
    """The smallest body, since some models and gateways refuse any optional field."""
    fields: dict[str, Any] = {
        "model": question.model,
        "messages": chat(question),
        "max_tokens": question.max_tokens,
    }
    if temperature is not None:
        fields["temperature"] = temperature
    if question.schema:
        schema = {"name": "reply", "strict": True, "schema": question.schema}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    return fields


def answer(reply: Any) -> Answer:
    message = dig(reply, "choices", 0, "message")
    if not isinstance(message, dict):
        raise CallFailed("the reply has no choices[0].message")
    usage = usage_of(
        [dig(reply, "usage", "prompt_tokens")],
        [dig(reply, "usage", "completion_tokens")],
        dig(reply, "usage", "cost"),
    )
    reason = dig(reply, "choices", 0, "finish_reason")
    error = None
    if message.get("refusal"):
        error = f"the model refused: {message['refusal']}"
    elif reason in ("content_filter", "error"):
        error = f"the answer ended with finish_reason {reason}"
    return Answer(text_blocks(message.get("content")), usage, reason == "length", error)
