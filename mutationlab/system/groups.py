"""Group things that are linked, directly or through others."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Member = TypeVar("Member")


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
