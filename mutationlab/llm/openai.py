"""OpenAI's two routes: Chat Completions, which many servers speak, and Responses."""

import re
from collections.abc import Iterator, Mapping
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
AZURE_DEPLOYMENT = re.compile(r"(?<=/openai)/deployments/([^/]+)$")

# OpenAI's own, and the words that other servers have for "stop".
_GOOD_ENDINGS = ("stop", "length", "tool_calls", "eos", "eos_token", "end_turn", "stop_sequence")


def address(given: str) -> str:
    return given or "https://api.openai.com/v1"


def headers(variable: str, key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def chat_messages(question: Question) -> list[Mapping[str, Any]]:
    def results(turn: Turn) -> Iterator[dict[str, Any]]:
        for call, text in turn.outputs():
            yield {"role": "tool", "tool_call_id": call.id, "content": text}

    return [{"role": "system", "content": question.system}, *conversation(question, results)]


def chat_tools(question: Question) -> list[dict[str, Any]]:
    return [{"type": "function", "function": each} for each in _functions(question)]


def _functions(question: Question) -> Iterator[dict[str, Any]]:
    for tool in question.tools:
        yield {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def chat_calls(message: Mapping[str, Any]) -> list[ToolCall]:
    calls = message.get("tool_calls")
    return [
        ToolCall(dig(call, "id"), dig(call, "function", "name"), dig(call, "function", "arguments"))
        for call in (calls if isinstance(calls, list) else ())
    ]


def sent_back(message: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Some servers refuse the empty fields that they send themselves."""
    filled = {name: value for name, value in message.items() if value}
    return [{"role": "assistant", "content": "", **filled}]


def _chat_body(question: Question) -> dict[str, Any]:
    """The smallest body, since some models and gateways refuse any optional field."""
    fields: dict[str, Any] = {
        "model": question.model,
        "messages": chat_messages(question),
        "max_tokens": question.max_tokens,
        "temperature": question.temperature,
    }
    if question.tools:
        fields["tools"] = chat_tools(question)
        fields |= {} if question.may_call else {"tool_choice": "none"}
    elif question.schema:
        schema = {"name": "reply", "strict": True, "schema": question.schema}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    return fields


def _chat_answer(reply: Any) -> Answer:
    message = dig(reply, "choices", 0, "message")
    if not isinstance(message, dict):
        raise CallFailed("the reply has no choices[0].message")
    reason = dig(reply, "choices", 0, "finish_reason")
    error = ending_error("finish_reason", reason, _GOOD_ENDINGS)
    if message.get("refusal"):
        error = f"the model refused: {message['refusal']}"
    text = text_blocks(message.get("content"))
    usage = _usage(dig(reply, "usage"), "prompt_tokens", "completion_tokens")
    reasoning = (  # Servers differ on its name, and some send the same text under two.
        text_blocks(message.get("reasoning_content"))
        or text_blocks(message.get("reasoning"))
        or thinking_blocks(message.get("content"))
    )
    calls, back = chat_calls(message), sent_back(message)
    return Answer(text, usage, reason == "length", error, reasoning, calls=calls, messages=back)


def _chat_joined(events: list[dict[str, Any]]) -> Any:
    reply: dict[str, Any] = {}
    for event in events:
        add_piece(reply, event | {"choices": dig(event, "choices", 0)})
    if not dig(reply, "choices", "finish_reason"):
        return None
    choice = reply["choices"]
    return reply | {"choices": [choice | {"message": choice.get("delta")}]}


def _function_outputs(turn: Turn) -> Iterator[dict[str, Any]]:
    for call, text in turn.outputs():
        yield {"type": "function_call_output", "call_id": call.id, "output": text}


def _usage(counts: Any, input_name: str, output_name: str) -> Usage:
    details, written = dig(counts, f"{input_name}_details"), dig(counts, output_name)
    thought = dig(counts, "completion_tokens_details", "reasoning_tokens")
    outputs = [written]
    if is_count(written) and is_count(thought) and thought > written:
        outputs.append(thought)  # It is too large to be a part of the completion.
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
        "input": conversation(question, _function_outputs),
        "max_output_tokens": question.max_tokens,
        "store": False,  # This route would keep the user's code for 30 days.
        "temperature": question.temperature,
    }
    if question.tools:
        # Strict is this route's default, and would allow no optional argument.
        fields["tools"] = [{"type": "function", "strict": False, **f} for f in _functions(question)]
        fields["include"] = ["reasoning.encrypted_content"]  # Nothing is stored, so we carry it.
        fields |= {} if question.may_call else {"tool_choice": "none"}
    elif question.schema:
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
    usage = _usage(counts, "input_tokens", "output_tokens")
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
    calls = [
        ToolCall(item.get("call_id"), item.get("name"), item.get("arguments"))
        for item in blocks_of(output, "function_call")
    ]
    return Answer(text, usage, truncated, error, reasoning, calls=calls, messages=output)


def _responses_joined(events: list[dict[str, Any]]) -> Any:
    endings = ("response.completed", "response.incomplete", "response.failed")
    reply = next((each.get("response") for each in events if each.get("type") in endings), None)
    items = [each.get("item") for each in blocks_of(events, "response.output_item.done")]
    return reply | {"output": items} if items and isinstance(reply, dict) else reply


ROUTE = Route("/chat/completions", _chat_body, _chat_answer, _chat_joined)
# Some models have only this route, or call tools only here.
RESPONSES = Route("/responses", _responses_body, _responses_answer, _responses_joined)
