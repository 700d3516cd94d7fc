"""What goes to a model and what comes back, whatever the protocol."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mutationlab.errors import MutationLabError


class CallFailed(Exception):
    """This call gave no answer. Others may."""


class Fatal(MutationLabError):
    """No further call can work: a bad key, an unknown model or a spent quota."""


@dataclass(frozen=True)
class Question:
    model: str
    system: str
    user: str
    schema: Mapping[str, Any] | None
    max_tokens: int

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.system) + estimate_tokens(self.user)


@dataclass(frozen=True)
class Usage:
    """None is unknown, which is not zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


@dataclass(frozen=True)
class Answer:
    text: str
    usage: Usage
    truncated: bool = False
    error: str | None = None  # A refusal, say. It is paid for, so it keeps its usage.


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


def usage_of(inputs: list[Any], outputs: list[Any], cost: Any = None) -> Usage:
    """From a reply's counts, any of which may be missing, null or nonsense."""

    def sane(value: Any) -> bool:
        return type(value) in (int, float) and 0 <= value < 1e12

    def total(values: list[Any]) -> int | None:
        return int(sum(filter(sane, values))) if any(map(sane, values)) else None

    return Usage(total(inputs), total(outputs), float(cost) if sane(cost) else None)


def text_blocks(content: Any) -> str:
    """A message's text, from a string or from a list of blocks that may include thinking."""
    if isinstance(content, list):
        blocks = (b for b in content if isinstance(b, dict) and b.get("type") == "text")
        return "".join(str(block.get("text") or "") for block in blocks)
    return content if isinstance(content, str) else ""


def chat(question: Question) -> list[dict[str, str]]:
    return [
        {"role": "system", "content": question.system},
        {"role": "user", "content": question.user},
    ]
