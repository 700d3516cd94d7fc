"""Counts for one pass over the plants, which compare however many repeats each reviewer had."""

from dataclasses import dataclass

from mutationlab.analysis.metrics import Score


@dataclass(frozen=True)
class PassCounts:
    """With repeats, each count is their mean."""

    plants: int
    hits: float
    misses: float
    cried_wolf: float
    backwards: float
    errors: float
    class_hits: float
    near_misses: float

    @property
    def has_verdicts(self) -> bool:
        """False if every review behind it failed, or was never asked for."""
        return any((self.hits, self.misses, self.cried_wolf, self.backwards))


def tally_of(score: Score, plants: int) -> PassCounts:
    """`plants` is how many the score is on."""
    verdicts = (score.hits, score.misses, score.cried_wolf, score.backwards, score.errors)
    counts = (*verdicts, score.class_hits, score.near_misses)
    return PassCounts(plants, *(count * plants / max(1, sum(verdicts)) for count in counts))
