"""What tokens cost. A price is one entry of a table in LiteLLM's format."""

import re
from collections.abc import Mapping

from mutationlab.llm.messages import Usage

Price = Mapping[str, float]  # In dollars for one token. It is empty where none is known.

INPUT, OUTPUT = "input_cost_per_token", "output_cost_per_token"
_CACHE_READ, _CACHE_WRITE = "cache_read_input_token_cost", "cache_creation_input_token_cost"
_KINDS = "|".join([INPUT, OUTPUT, _CACHE_READ, _CACHE_WRITE])
_RATE = re.compile(rf"({_KINDS})(?:_above_(\d{{1,9}})k_tokens)?")
_CACHE_WRITE_MARKUP = 1.25  # What those providers ask that count such tokens apart.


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


def _rates(price: Price, prompt_tokens: float) -> Price:
    """The highest tier that a prompt passes holds for its whole request."""
    matches = filter(None, map(_RATE.fullmatch, price))
    tiers = sorted((1000 * int(each[2] or 0), each[1], price[each[0]]) for each in matches)
    return {name: rate for above, name, rate in tiers if not above or prompt_tokens > above}
