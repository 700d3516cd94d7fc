"""Work an answer out once for a file, so that a long function is not read again for each site."""

import functools
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from mutationlab.python.source import Source

Answer = TypeVar("Answer")
Arguments = TypeVarTuple("Arguments")


def per_file(
    compute: Callable[[Source, *Arguments], Answer],
) -> Callable[[Source, *Arguments], Answer]:
    """Decorate `f(source, *hashable)` to keep its answers, which callers must not change."""

    @functools.wraps(compute)
    def remembered(source: Source, *arguments: *Arguments) -> Answer:
        key, cache = (compute, *arguments), source.cache
        if key not in cache:
            cache[key] = compute(source, *arguments)
        answer: Answer = cache[key]
        return answer

    return remembered
