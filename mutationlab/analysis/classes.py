"""Which defect classes are worth a reader's first look."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mutationlab.analysis.scorecard import Scorecard

_FEW = 6


@dataclass(frozen=True)
class ClassGroups:
    telling: Sequence[str]  # The few on which the reviewers differ most, widest gap first.
    others: Sequence[str]
    zeros: Sequence[str]  # Reviewed, and nobody has a hit or a point there.


def class_groups(cards: Sequence[Scorecard]) -> ClassGroups:
    """Failed reviews are left out here, since they say nothing about a class."""
    names = sorted({name for card in cards for name in card.judged.by_class})
    gaps, zeros = {}, []
    for name in names:
        slices = [card.judged.by_class[name] for card in cards if name in card.judged.by_class]
        rates = [each.net_catch_rate for each in slices]
        # A gap on many plants says more than the same gap on one.
        gaps[name] = (max(rates) - min(rates)) * math.sqrt(min(each.planted for each in slices))
        if not any(each.hits or each.net_catch_rate for each in slices):
            zeros.append(name)
    telling = sorted(filter(gaps.get, names), key=lambda name: -gaps[name])[:_FEW]
    return ClassGroups(telling, [name for name in names if name not in (*telling, *zeros)], zeros)
