"""OpenAI's Responses API, for the models that Chat Completions does not serve."""

from collections.abc import Mapping
from typing import Any

from mutationlab.llm.messages import (
    Answer,
    CallFailed,
    Question,
    blocks_of,
    paragraphs,
    text_blocks,
    usage_of,
)
from mutationlab.system.strictjson import dig

ROUTE = "/responses"


def body(question: Question) -> dict[str, Any]:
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


def translated(chat_fields: Mapping[str, Any]) -> dict[str, Any]:
    """The user wrote `--body` for Chat Completions, and some fields have other names here."""
    fields = dict(chat_fields)
    for name in ("max_tokens", "max_completion_tokens"):
        if name in fields:
            fields["max_output_tokens"] = fields.pop(name)
    if "reasoning_effort" in fields and "reasoning" not in fields:
        fields["reasoning"] = {"effort": fields.pop("reasoning_effort")}
    return fields


def answer(reply: Any) -> Answer:
    output, counts = dig(reply, "output"), dig(reply, "usage")
    if not isinstance(output, list):
        raise CallFailed("the reply has no list of output items")
    usage = usage_of(
        [dig(counts, "input_tokens")],
        [dig(counts, "output_tokens")],
        dig(counts, "cost"),
        dig(counts, "total_tokens"),
    )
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
    return Answer(text, usage, truncated, error, _reasoning(output))


def _reasoning(output: list[Any]) -> str:
    return paragraphs(
        text_blocks(item.get("content"), "reasoning_text")
        or text_blocks(item.get("summary"), "summary_text")
        for item in blocks_of(output, "reasoning")
    )
