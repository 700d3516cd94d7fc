"""What goes to a model and what comes back, whatever the protocol."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple, Protocol

from mutationlab.errors import MutationLabError
from mutationlab.system.strictjson import dig, loads


class CallFailed(Exception):
    """This call gave no answer. Others may."""


class TooLong(CallFailed):
    """The prompt does not fit the model's context."""


class Fatal(MutationLabError):
    """No further call can work: a bad key, an unknown model or a spent quota."""


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Mapping[str, Any]  # The JSON schema of an object.
    run: Callable[..., str]  # It gets the arguments by name.


class ToolCall(NamedTuple):
    """As the model gave it, so unchecked."""

    id: Any
    name: Any
    arguments: Any  # An object, or its JSON.


class Turn(NamedTuple):
    """What the model said, and what it was told in return."""

    answer: "Answer"
    results: Sequence[str] = ()  # One for each of its calls.
    remark: str = ""

    @property
    def tokens(self) -> int:
        said = self.answer.text + self.answer.reasoning + json.dumps(self.answer.calls)
        return sum(map(estimate_tokens, [said, *self.results, self.remark]))

    def outputs(self) -> Iterable[tuple[ToolCall, str]]:
        return zip(self.answer.calls, self.results, strict=True)


@dataclass(frozen=True)
class Question:
    model: str
    system: str
    user: str
    schema: Mapping[str, Any] | None
    max_tokens: int
    cap_is_given: bool = False  # The user chose `max_tokens`, so it is never lowered.
    temperature: float | None = None
    tools: Sequence[Tool] = ()
    may_call: bool = True  # If not, the tools stay declared, so that the cached prefix holds.
    turns: Sequence[Turn] = ()

    @property
    def tokens(self) -> int:
        first = estimate_tokens(self.system) + estimate_tokens(self.user)
        return first + sum(turn.tokens for turn in self.turns)


@dataclass(frozen=True)
class Usage:
    """None is unknown, which is not zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    cached_tokens: int | None = None  # The part of the input that was read from a cache.
    cache_write_tokens: int | None = None  # And the part that was written to one.
    requests: int | None = None  # How many the counts above are for.
    lost_requests: int | None = None  # Sent, and never counted: they timed out or were cut, say.
    lost_cost: float | None = None  # A guess at those, from the price of their prompts and caps.


@dataclass(frozen=True)
class Answer:
    text: str
    usage: Usage
    truncated: bool = False
    error: str | None = None  # A refusal, say. It is paid for, so it keeps its usage.
    reasoning: str = ""  # What the server sent apart from the answer. It is never scored.
    model: str = ""  # The version that the server named.
    calls: Sequence[ToolCall] = ()
    # Its messages as they came, with the signed reasoning that a server needs back.
    messages: Sequence[Mapping[str, Any]] = ()
    turns: int | None = None  # Of a whole conversation, as is `read`.
    read: Sequence[Mapping[str, Any]] | None = None  # Each tool call that ran.


def closed_object(properties: Mapping[str, object]) -> dict[str, object]:
    """The subset of JSON Schema that every server takes."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def estimate_tokens(text: str) -> int:
    """Numbered code runs near three characters a token."""
    return len(text) // 3 + 1


def usage_of(
    inputs: list[Any],
    outputs: list[Any],
    cost: Any = None,
    total: Any = None,
    cached: Iterable[Any] = (),
    cache_writes: Iterable[Any] = (),
) -> Usage:
    """From a reply's counts, any of which may be missing, null or nonsense."""
    read, written = _sum_of_counts(inputs), _sum_of_counts(outputs)
    dollars = float(cost) if is_count(cost) else None
    # Gemini and Grok charge for reasoning, but count it in the total alone.
    if read is not None and is_count(total) and total - read > (written or 0):
        written = int(total - read)
    if not read and not written:
        # No call takes no tokens: zeros come from a server that does not count.
        return Usage(cost=dollars or None)
    return Usage(read, written, dollars, _sum_of_counts(cached), _sum_of_counts(cache_writes))


def stated_cost(counts: Any) -> Any:
    """The dollars in a reply's `usage`. With the user's own key, a gateway's are only its fee."""
    cost, upstream = dig(counts, "cost"), dig(counts, "cost_details", "upstream_inference_cost")
    if isinstance(cost, dict):
        cost = cost.get("total_cost")
    if dig(counts, "is_byok") is not True:
        return cost
    return (cost if is_count(cost) else 0) + upstream if is_count(upstream) else None


def is_count(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < 1e12


def _sum_of_counts(values: Iterable[Any]) -> int | None:
    counts = [value for value in values if is_count(value)]
    return int(sum(counts)) if counts else None


def combined(first: Usage, second: Usage) -> Usage:
    """What two requests took together."""
    pairs = zip(astuple(first), astuple(second), strict=True)
    return Usage(*(one if other is None else (one or 0) + other for one, other in pairs))


def blocks_of(content: Any, kind: str) -> list[dict[str, Any]]:
    """The blocks of one type, from what should be a list of blocks."""
    if not isinstance(content, list):
        return []
    return [block for block in content if isinstance(block, dict) and block.get("type") == kind]


def text_blocks(content: Any, kind: str = "text") -> str:
    """A message's text, from a string or from a list of blocks that may include thinking."""
    if isinstance(content, str):
        return content
    return "".join(str(block.get("text") or "") for block in blocks_of(content, kind))


def thinking_blocks(content: Any) -> str:
    """Anthropic's blocks hold a string, and Mistral's hold blocks of text."""
    blocks = blocks_of(content, "thinking")
    return paragraphs(text_blocks(block.get("thinking")) for block in blocks)


def paragraphs(texts: Iterable[str]) -> str:
    return "\n\n".join(text for text in texts if text)


def conversation(
    question: Question, results: Callable[[Turn], Iterable[Mapping[str, Any]]]
) -> list[Mapping[str, Any]]:
    """All but the system prompt. It only ever grows, as caches and signed reasoning need."""
    messages: list[Mapping[str, Any]] = [{"role": "user", "content": question.user}]
    for turn in question.turns:
        messages += [*turn.answer.messages, *results(turn)]
        if turn.remark:
            messages.append({"role": "user", "content": turn.remark})
    return messages


def ending_error(field: str, ending: Any, good: Iterable[str]) -> str | None:
    """A reply may state no ending. One that it states must be known to be good."""
    is_good = not ending or str(ending).lower() in good
    return None if is_good else f"the answer ended with {field} {ending}"


class Route(NamedTuple):
    """One endpoint: how it is asked, and how it answers."""

    path: str
    body: Callable[[Question], dict[str, Any]]
    answer: Callable[[Any], Answer]  # Raises CallFailed for a reply of another shape.
    joined: Callable[[list[dict[str, Any]]], Any]  # A stream's reply. None if it broke off.


class Provider(Protocol):
    """What each provider's module defines."""

    ROUTE: Route
    ADDRESS_VARIABLE: str
    KEY_VARIABLES: tuple[str, ...]  # The first that is set is used.
    NEEDS_KEY: bool  # Unless the server is on loopback.

    def address(self, given: str) -> str:
        """The address without the route. `given` is empty when the user named none."""

    def headers(self, variable: str, key: str) -> dict[str, str]: ...


# A streamed reply. Each route joins its pieces into the reply that it would send whole.

# The texts that come a few characters at a time. Any other field comes whole.
_IN_PIECES = {
    *("content", "text", "refusal", "arguments", "partial_json"),
    *("reasoning", "reasoning_content", "thinking", "summary"),
}


def events_in(text: str) -> list[dict[str, Any]]:
    """From server-sent events, or from Ollama's one object a line. Raises ValueError."""
    lines = re.split(r"[\r\n]+", text)
    if not text.lstrip().startswith("{"):
        lines = [line.removeprefix("data:") for line in lines if line.startswith("data:")]
    events = (loads(line) for line in lines if line.strip() not in ("", "[DONE]"))
    return [event for event in events if isinstance(event, dict)]


def add_piece(whole: dict[str, Any], piece: Mapping[str, Any]) -> None:
    """Fields that we do not know are kept too, since a server may need them back."""
    for name, value in piece.items():
        old = whole.get(name)
        if isinstance(old, dict) and isinstance(value, dict):
            add_piece(old, value)
        elif isinstance(old, str) and isinstance(value, str) and name in _IN_PIECES:
            whole[name] += value
        elif value and (isinstance(old, list) or isinstance(value, list)):
            whole[name] = _as_list(old)
            for item in _as_list(value):
                _add_item(whole[name], item)
        elif value or old is None:
            whole[name] = value


def _as_list(value: Any) -> list[Any]:
    """Mistral streams blocks of thinking, and then plain text, under one name."""
    if isinstance(value, list):
        return value
    return [{"type": "text", "text": value}] if value else []


def _add_item(items: list[Any], item: Any) -> None:
    """An item goes on with the last one of its index. Some servers give all calls one index."""
    if isinstance(item, dict) and "index" in item:
        names = ["index", *(name for name in ("id", "type") if item.get(name))]
        for old in reversed(items):
            if isinstance(old, dict) and all(old.get(each) in (None, item[each]) for each in names):
                add_piece(old, item)
                return
    items.append(item)
