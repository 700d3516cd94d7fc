"""A streamed reply in each protocol, with reasoning and tool calls, cut into small pieces."""

import json

THOUGHT = "let me see"


def pieces(text):
    return [text[start : start + 4] for start in range(0, len(text), 4)]


def as_json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def chat(text, calls):
    deltas = [{"role": "assistant", "reasoning_content": each} for each in pieces(THOUGHT)]
    deltas += [{"content": each} for each in pieces(text)]
    for index, (name, arguments) in enumerate(calls):
        start = {"id": f"c{index}", "type": "function", "function": {"name": name}}
        parts = [start | {"extra_content": {"google": {"thought_signature": "SIGNED"}}}]
        parts += [{"function": {"arguments": each}} for each in pieces(as_json(arguments))]
        deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
    for delta in deltas:
        yield {"choices": [{"index": 0, "delta": delta, "finish_reason": None}], "usage": None}
    yield {"choices": [{"delta": {}, "finish_reason": "tool_calls" if calls else "stop"}]}
    yield {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 20}}


def responses(text, calls):
    output = [{"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "SIGNED"}]
    output += [{"type": "message", "content": [{"type": "output_text", "text": text}]}]
    for index, (name, arguments) in enumerate(calls):
        call = {"call_id": f"c{index}", "name": name, "arguments": as_json(arguments)}
        output.append({"type": "function_call", **call})
    yield {"type": "response.created", "response": {"status": "in_progress", "output": []}}
    yield from ({"type": "response.output_item.done", "item": item} for item in output)
    usage = {"input_tokens": 100, "output_tokens": 20}
    whole = {"status": "completed", "output": output, "usage": usage}
    yield {"type": "response.completed", "response": whole}


def messages(text, calls):
    blocks = [
        ({"type": "thinking", "thinking": "", "signature": ""}, "thinking", THOUGHT),
        ({"type": "text", "text": ""}, "text", text),
    ]
    for index, (name, arguments) in enumerate(calls):
        block = {"type": "tool_use", "id": f"c{index}", "name": name, "input": {}}
        blocks.append((block, "partial_json", as_json(arguments)))
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 1}
    yield {"type": "message_start", "message": {"content": [], "usage": usage}}
    for index, (block, field, whole) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        deltas = [{"type": f"{field}_delta", field: each} for each in pieces(whole)]
        deltas += [{"type": "signature_delta", "signature": "SIGNED"}] if index == 0 else []
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
    ending = {"stop_reason": "tool_use" if calls else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 20}}
    yield {"type": "message_stop"}


def ollama(text, calls):
    parts = [{"thinking": each} for each in pieces(THOUGHT)]
    parts += [{"content": each} for each in pieces(text)]
    parts += [{"tool_calls": [{"function": {"name": n, "arguments": a}}]} for n, a in calls]
    yield from ({"message": {"role": "assistant", **part}, "done": False} for part in parts)
    counts = {"prompt_eval_count": 100, "eval_count": 20}
    yield {"message": {"content": ""}, "done": True, "done_reason": "stop", **counts}


def respond(call, text, *calls, edit=list):
    """Each of `calls` is a tool's name and its arguments. `edit` may change the list of events."""
    protocol = {"completions": chat, "responses": responses, "messages": messages, "chat": ollama}
    events = edit(list(protocol[call.path.partition("?")[0].rpartition("/")[2]](text, calls)))
    if call.path == "/api/chat":
        return call.reply("".join(f"{json.dumps(each)}\n" for each in events).encode())
    lines = [
        ": ping",
        *(f"event: x\r\ndata: {json.dumps(each)}" for each in events),
        "data: [DONE]",
    ]
    return call.reply(
        "\r\n\r\n".join(lines).encode(), headers={"Content-Type": "text/event-stream"}
    )
