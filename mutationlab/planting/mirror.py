"""Mirrored pairs: two batches show the same places, and each has the bugs that the other lacks.

A pair takes the first bugs that fit it, so more bugs at the end never change a full pair.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from mutationlab.bugs.prove import Witnesses
from mutationlab.planting.pairs import Bug, in_change
from mutationlab.planting.select import EarlierRun
from mutationlab.project import visible
from mutationlab.store.batches import BatchBytes

Proof = Callable[[Witnesses, Witnesses], bool]  # Whether each fails on its own side alone.


def mirrored(bugs: Sequence[Bug], width: int, earlier: EarlierRun, holds: Proof) -> list[Bug]:
    """The bugs in pairs of `width` places. Those of the history stay in their own commits."""

    def is_proven(pair: Sequence[Bug]) -> bool:
        first, second = ({bug.site: bug.witness for bug in pair[at::2]} for at in (0, 1))
        return not second or holds(first, second)

    waiting = [bug for bug in bugs if bug.origin is None]
    kept = earlier.full_pairs([bug.site for bug in waiting], width)
    pairs = [_filled([waiting[at] for at in pair], width, is_proven) for pair in kept]
    placed = {bug.site for pair in pairs for bug in pair}
    while waiting := [bug for bug in waiting if bug.site not in placed]:
        pairs.append(_filled(waiting, width, is_proven))
        placed.update(bug.site for bug in pairs[-1])
    joined = [bug for number, pair in enumerate(pairs, 1) for bug in _joined(pair, number)]
    return joined + [bug for bug in bugs if bug.origin is not None]


def _filled(
    waiting: Sequence[Bug], width: int, is_proven: Callable[[Sequence[Bug]], bool]
) -> list[Bug]:
    """Most pairs hold at once. One that does not is proven place by place."""

    def first_that_fit(accepts: Callable[[Sequence[Bug]], bool]) -> list[Bug]:
        pair: list[Bug] = []
        for bug in waiting:
            clashes = any(_gives_away(bug, other) or _gives_away(other, bug) for other in pair)
            if not clashes and accepts([*pair, bug]):
                pair.append(bug)
            if len(pair) == width:
                break
        return pair

    pair = first_that_fit(lambda _: True)
    return pair if is_proven(pair) else first_that_fit(is_proven)


def _gives_away(bug: Bug, other: Bug) -> bool:
    """Whether the other needs this bug's file as it is, or shows a copy with the clean line."""
    path = bug.site.path
    if path == other.site.path or path in other.evidence:
        return True
    ours = _substance(bug.clean.files[path])
    return any(visible.is_copy(ours, _substance(data)) for data in other.clean.files.values())


_substance = lru_cache(maxsize=512)(visible.substance)


def _joined(pair: Sequence[Bug], number: int) -> Iterator[Bug]:
    """The places come in a secret order, and take turns between the sides."""
    changes = {change.path: change for bug in pair for change in bug.changes}
    whole = Bug(pair[0].site, BatchBytes({p: d for b in pair for p, d in b.clean.files.items()}))
    if changes:
        whole = in_change(whole.site, [changes[path] for path in sorted(changes)])
    sides = [[bug.site for bug in pair[at::2]] for at in (0, 1)]
    for at, bug in enumerate(pair):
        yield replace(
            bug,
            clean=whole.clean,
            changes=whole.changes,
            pair=number,
            beside=[site for site in sides[at % 2] if site != bug.site],
            opposite=sides[1 - at % 2],
        )
