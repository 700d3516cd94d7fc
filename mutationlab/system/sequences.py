"""Compare and group sequences."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Member = TypeVar("Member")


def shared_start(one: Sequence[object], other: Sequence[object]) -> int:
    """How many leading items the two have in common."""
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def shared_ends(one: Sequence[object], other: Sequence[object]) -> tuple[int, int]:
    """How many leading items the two have in common, and how many trailing ones of the rest."""
    head = shared_start(one, other)
    return head, shared_start(one[head:][::-1], other[head:][::-1])


def half_doublings(one: int, other: int) -> int:
    """How far apart two sizes are: 1 up to 1.41 times, 2 up to twice, 3 up to 2.83 times.

    It uses whole numbers, so that no platform's logarithm can change a choice.
    """
    small, large = sorted((one, other))
    return (large**2 // small**2).bit_length()


def linked(
    members: Iterable[Member], links_of: Callable[[Member], Sequence[Hashable]]
) -> list[list[Member]]:
    """Two members are in one group if they share a link. Each must have one at least."""
    leaders: dict[Hashable, Hashable] = {}

    def leader(link: Hashable) -> Hashable:
        while (above := leaders.setdefault(link, link)) != link:
            link = above
        return link

    listed = [(member, links_of(member)) for member in members]
    for _, (first, *others) in listed:
        for other in others:
            leaders[leader(other)] = leader(first)
    groups: dict[Hashable, list[Member]] = {}
    for member, links in listed:
        groups.setdefault(leader(links[0]), []).append(member)
    return list(groups.values())
