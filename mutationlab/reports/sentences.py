"""What the reports say in words: of a verdict, of a comparison, and of a whole run."""

from collections.abc import Iterator, Sequence

from mutationlab.analysis import stats
from mutationlab.analysis.compare import Comparison
from mutationlab.analysis.ranking import ScoredRun
from mutationlab.analysis.scorecard import Scorecard
from mutationlab.edit import Edit
from mutationlab.languages import PYTHON
from mutationlab.reports import imported
from mutationlab.reports.uncovered import not_covered
from mutationlab.scoring.outcomes import Outcome, Shortfall
from mutationlab.scoring.rule import Reason, Spray, Verdict
from mutationlab.system.words import count

_OVERSTATED = "A gap that is found by stopping early tends to be overstated."
_EASY = 0.9
_GUESSING_NOISE = 30  # Stray findings per 1,000 lines.


def accepted_lines(edit: Edit) -> str:
    planted, twin = _lines(edit.lines), _lines(edit.twin_lines)
    return f"A finding counts on {planted} of the planted file, and on {twin} of the twin."


def _lines(numbers: Sequence[int]) -> str:
    *others, last = map(str, numbers)
    return f"lines {', '.join(others)} or {last}" if others else f"line {last}"


def why(outcome: Outcome) -> str:
    """The reason for a verdict, or nothing where the verdict says it all."""
    judgement = outcome.judgement
    if not outcome.asked:
        return ""
    if outcome.shortfall:
        return _shortfall(outcome.shortfall)
    if judgement.spray:
        side = "on the twin " if judgement.reason is Reason.TWIN_SPRAYED else ""
        return side + _spray(judgement.spray)
    if judgement.verdict is Verdict.BACKWARDS:
        return "it prefers the planted line to the clean one"
    return {
        Reason.FAILED: outcome.planted.error or "",
        Reason.TWIN_FAILED: f"on the twin: {outcome.twin.error}",
        Reason.BOTH_SIDES: "it flags the clean line too",
        Reason.OUTVOTED: "its members' hits lack a majority",
    }.get(judgement.reason, "")


def _spray(spray: Spray) -> str:
    among = f"{spray.among} added lines" if spray.of_added else f"{spray.among} lines"
    if spray.by_reach:
        return f"it sprayed: its findings reach {spray.lines} of the file's {among}"
    return f"it sprayed {spray.lines} of the file's {among}"


def _shortfall(shortfall: Shortfall) -> str:
    if shortfall.distance == 0:
        return "its finding on the line lacks the class's name"
    nearest = f"the nearest finding is {count(shortfall.distance, 'line')} away"
    wider = {"--tolerance": shortfall.tolerance, "--max-range": shortfall.max_range}
    flags = [f"{flag} {value}" for flag, value in wider.items() if value]
    return f"{nearest}; {' or '.join(flags)} would credit it" if flags else nearest


def comparison(found: Comparison) -> str:
    """Who wins, or why nobody does."""
    if found.incomplete:
        return _undecided(found)
    verdict = _win(found, found.winner) if found.winner else _tie(found)
    if found.stopped_early and found.winner:
        return f"{verdict} That was settled on {count(found.plants, 'plant')}. {_OVERSTATED}"
    if found.unasked:
        verdict += f" That leaves out {count(found.unasked, 'plant')} that one never reviewed."
    return verdict


def _undecided(found: Comparison) -> str:
    lacking = ", and ".join(f"{card.name} has {card.shortage}" for card in found.incomplete)
    if not found.plants:
        return f"No winner: no plant was reviewed by both, since {lacking}; review again."
    undecided = f"No winner: {lacking}; review again, or raise --max-errors."
    finished = f"On the {count(found.plants, 'plant')} that both have finished"
    if found.leader:
        lead = f"{found.leader.name} leads by {abs(found.difference):.2f} ({_p(found)})"
        return f"{undecided} {finished}, {lead}."
    if any(card.failures for card in found.incomplete):
        return undecided
    return f"{undecided} {finished}, they are too close to call ({_p(found)})."


def _win(found: Comparison, winner: Scorecard) -> str:
    loser = found.a if winner is found.b else found.b
    beats = f"{winner.name} beats {loser.name} by {abs(found.difference):.2f} ({_p(found)})"
    if not found.noisier_winner:
        return f"{beats}."
    return (
        f"{beats}, but it is much noisier: {winner.metrics.noise_per_kloc:.1f} against "
        f"{loser.metrics.noise_per_kloc:.1f} stray findings per 1,000 lines."
    )


def _tie(found: Comparison) -> str:
    close = f"{found.a.name} and {found.b.name} are too close to call"
    if not found.difference:
        return (
            f"{close}: they score the same on {count(found.plants, 'plant')}, and a true gap of "
            f"0.10 would show in about {found.plants_needed:,} plants."
        )
    needed = f"about {found.plants_needed:,} plants"
    if found.differing_files < stats.FEWEST_DIFFERING:
        needed += f", in {stats.FEWEST_DIFFERING} or more files with different twins,"
    return (
        f"{close} ({_p(found)}): {needed} would settle a gap of {abs(found.difference):.2f}, "
        f"and this run has {found.plants:,}."
    )


def _p(found: Comparison) -> str:
    value = "p < 0.001" if found.p_value < 0.001 else f"p = {found.p_value:.3f}"
    return f"{value}, by the stopping rule" if found.is_sequential else value


def notes(result: ScoredRun) -> list[str]:
    """What a reader must know before trusting the ranking."""
    cautions = (note for card in result.cards for note in _cautions(card))
    return [*cautions, *_early_stops(result), *imported.cautions(result), *_limits(result)]


def _cautions(card: Scorecard) -> Iterator[str]:
    if card.reviews.mixes_versions:
        yield f"{card.name}: its code changed during its reviews, so its score mixes two versions."
    if card.reviews.rewrote_files:
        yield (
            f"{card.name}: it rewrote files under review, "
            "and what it fixed without a word earns nothing."
        )
    if card.failures:
        yield (
            f"{card.name} is incomplete: {count(len(card.failures), 'review')} failed, "
            f"and each such plant scores 0. The first: {card.failures[0].error[:400]}"
        )
    if unasked := card.metrics.unasked_reviews:
        yield (
            f"{card.name} was cut short, with {count(unasked, 'review')} not yet asked for. Its "
            f"figures are those of the {count(card.plants_asked, 'plant')} that it finished, "
            f"of {len(card.by_plant):,}. Review again to go on."
        )
    if len(versions := card.metrics.model_versions) > 1:
        yield f"{card.name}: its score mixes the model versions {', '.join(versions[:5])}."
    if card.noise.unplaced > max(3, card.noise.placed):
        yield (
            f"Most of {card.name}'s findings name no line of their batch, and cannot score. "
            "The reports list them; check how it writes paths."
        )
    if card.rate > 0 and card.metrics.noise_per_kloc > _GUESSING_NOISE:
        yield (
            f"{card.name} flags {card.metrics.noise_per_kloc / 10:.0f}% of all lines. "
            "At that noise, guessing by the look of a line earns points too."
        )
    if shards := card.metrics.missing_shards:
        yield f"{card.name} has no journal for shard {', '.join(shards[:20])}."


def _early_stops(result: ScoredRun) -> Iterator[str]:
    names: dict[int, list[str]] = {}
    for card in result.cards:
        if (plants := card.metrics.settled_on) is not None:
            names.setdefault(plants, []).append(card.name)
    for plants, stopped in names.items():
        yield (
            f"{' and '.join(stopped)} stopped after {plants:,} of {len(result.run.plants):,} "
            f"plants, when the stopping rule found a clear gap. {_OVERSTATED}"
        )
    if len({card.plants_asked for card in result.cards}) > 1:
        yield "These rates are not all on the same plants. `compare` uses those that two share."


def _limits(result: ScoredRun) -> Iterator[str]:
    run, metrics = result.run, result.metrics
    plants, files = len(run.headline), len(run.clusters(run.headline))
    if files < stats.FEWEST_FILES:
        yield (
            f"No interval: it takes {stats.FEWEST_FILES} planted files, and this run counts "
            f"{files}. Files that share a twin count as one."
        )
    if files < stats.FEWEST_DIFFERING:
        yield "This set is too small to tell any two reviewers apart."
    elif plants < stats.ENOUGH_PLANTS:
        yield (
            f"This set is too small to tell close reviewers apart: {plants} plants show gaps of "
            f"{min(1, stats.smallest_gap(plants)):.2f} at best, "
            f"and a gap of 0.10 takes about {stats.ENOUGH_PLANTS}."
        )
    top = [card for card in result.cards if card.rate >= _EASY and card.metrics.kind != "panel"]
    if len(top) > 1 or any(card.metrics.kind == "rules" for card in top):
        yield (
            f"This set is too easy to tell good reviewers apart, with {_EASY:.2f} or more for "
            f"{' and '.join(card.name for card in top)}. Real bugs are harder: try --replay HEAD, "
            "or have `mutationlab author` write plants that need another file."
        )
    if metrics.real_bugs:
        apart = " They stay out of the planted rate." if metrics.planted else ""
        yield f"Real bugs are mined by heuristic and may be unfair.{apart}"
    if metrics.not_covered:
        yield not_covered(metrics.not_covered, any(plant.introduced for plant in run.key.plants))
    unread = [name for name in run.key.languages if name != PYTHON.name]
    for card in result.cards if unread else ():
        if card.metrics.kind == "rules":
            yield f"{card.name} reads only Python, and misses every bug in {', '.join(unread)}."
    if metrics.struck or metrics.ruled_right:
        yield (
            f"Rulings: {count(metrics.struck, 'plant')} struck, and "
            f"{count(metrics.ruled_right, 'finding')} on clean code ruled right."
        )
    if metrics.seeded:
        yield "This run was planted with --seed, so anyone who knows it can rebuild the key."
