"""What tokens cost. A price is one entry of a table in LiteLLM's format."""

import functools
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mutationlab.errors import MutationLabError
from mutationlab.llm import http
from mutationlab.llm.messages import CallFailed, Usage, is_count
from mutationlab.system import strictjson
from mutationlab.system.process import MAX_OUTPUT
from mutationlab.system.strictjson import dig

Price = Mapping[str, float]  # In dollars for one token. It is empty where none is known.

INPUT, OUTPUT = "input_cost_per_token", "output_cost_per_token"
FREE: Price = {INPUT: 0, OUTPUT: 0}
_CACHE_READ, _CACHE_WRITE = "cache_read_input_token_cost", "cache_creation_input_token_cost"
_KINDS = "|".join([INPUT, OUTPUT, _CACHE_READ, _CACHE_WRITE])
_RATE = re.compile(rf"({_KINDS})(?:_above_(\d{{1,9}})(k?)_tokens)?")
LONGEST_PROMPT, LONGEST_ANSWER = "max_input_tokens", "max_output_tokens"
_DEAREST_TOKEN = 0.01  # Far above any model's. A higher figure is meant for a million tokens.
_CACHE_WRITE_MARKUP = 1.25  # What those providers ask that count such tokens apart.


def is_whole(price: Price) -> bool:
    return {INPUT, OUTPUT} <= price.keys()


def by_the_million(price_in: float | None, price_out: float | None) -> Price:
    return {} if price_in is None else {INPUT: price_in / 1e6, OUTPUT: (price_out or 0) / 1e6}


def cost_of(usage: Usage, price: Price) -> float | None:
    """In dollars: what the reply says, or else its tokens at this price."""
    if usage.cost is not None or INPUT not in price or usage.input_tokens is None:
        return usage.cost
    rates = _rates(price, usage.input_tokens / (usage.requests or 1))
    read, written = usage.cached_tokens or 0, usage.cache_write_tokens or 0
    return (
        max(0, usage.input_tokens - read - written) * rates[INPUT]
        + read * rates.get(_CACHE_READ, rates[INPUT])
        + written * rates.get(_CACHE_WRITE, rates[INPUT] * _CACHE_WRITE_MARKUP)
        + (usage.output_tokens or 0) * rates.get(OUTPUT, 0)
    )


def estimate(
    price: Price, prompt: int, answer: int, turns: int = 1, added: int = 0
) -> float | None:
    """The dollars for one call, from the tokens of its first prompt and its last answer.

    With tools, its `turns` add `added` tokens between them, and each reads the last from the cache.
    """
    if turns == 1:
        return cost_of(Usage(prompt, answer), price)
    sizes = [prompt + added * turn // (turns - 1) for turn in range(turns)]
    usage = Usage(sum(sizes), answer, None, sum(sizes[:-1]), sizes[-1], requests=turns)
    return cost_of(usage, price)


def _rates(price: Price, prompt_tokens: float) -> Price:
    """The highest tier that a prompt passes holds for its whole request."""
    tiers = sorted(
        (int(each[2] or 0) * (1000 if each[3] else 1), each[1], price[each[0]])
        for each in filter(None, map(_RATE.fullmatch, price))
    )
    return {name: rate for above, name, rate in tiers if not above or prompt_tokens > above}


def look_up(source: Path | str, provider: str, model: str, url: str, needed: bool) -> Price:
    """A model's rates and limits in the table of `--prices`. `url` is its server's."""
    table = _read_table(source)
    # The same model has another price at a gateway, which the table names as its host does.
    hosts = [f"{word}/{model}" for word in (urlsplit(url).hostname or "").split(".")]
    names = [*hosts, model, f"{provider}/{model}", model.partition("/")[2]]
    for name in (each for each in names if each in table and each != "sample_spec"):
        entry = table.get(str(dig(table, name, "alias_of") or name))
        price = dict(_figures(entry, f"--prices: {name}"))
        if not needed or is_whole(price):
            return price
    if needed:
        raise MutationLabError(
            f"--prices has no {INPUT} and {OUTPUT} for {model}; "
            "add them, or give --price-in and --price-out"
        )
    return {}


def _figures(entry: Any, place: str) -> Iterator[tuple[str, float]]:
    """Those that we use. A list of tiers is spelled as the other entries spell theirs."""
    fields = dict(entry) if isinstance(entry, dict) else {}
    tiers = fields.get("tiered_pricing")
    for tier in tiers if isinstance(tiers, list) else ():
        if is_count(start := dig(tier, "range", 0)):
            suffix = f"_above_{int(start)}_tokens" if start else ""
            fields |= {name + suffix: value for name, value in tier.items()}
    for name, value in fields.items():
        is_rate = _RATE.fullmatch(name)
        if value is None or not (is_rate or name in (LONGEST_PROMPT, LONGEST_ANSWER)):
            continue
        if not is_count(value):
            raise MutationLabError(f"{place}: {name} must be a number, 0 or more, with no quotes")
        if is_rate and value > _DEAREST_TOKEN:
            raise MutationLabError(f"{place}: {name} is {value:g}; give the dollars for one token")
        yield name, value


def _read_table(source: Path | str) -> dict[str, Any]:
    try:
        if isinstance(source, str):
            data = _download(source)
        else:
            with source.open("rb") as file:
                data = file.read(MAX_OUTPUT)
        table = strictjson.loads(data.decode("utf-8-sig"))
    except (OSError, CallFailed, http.ConnectionFault) as error:
        raise MutationLabError(f"--prices cannot be read: {error}") from None
    except ValueError as error:
        raise MutationLabError(f"--prices is not JSON in UTF-8: {error}") from None
    if not isinstance(table, dict):
        raise MutationLabError("--prices must hold one object, with an entry for each model's name")
    return table


@functools.cache
def _download(url: str) -> bytes:
    response = http.send("GET", url, {}, None, time.monotonic() + 60)
    if response.status != 200:
        raise CallFailed(f"HTTP {response.status}; give the address of the raw file")
    return response.body
