"""What every report opens with: the result, how sure it is, and what was reviewed."""

from collections.abc import Sequence

from mutationlab.analysis import stats
from mutationlab.analysis.compare import Comparison
from mutationlab.analysis.ranking import ScoredRun
from mutationlab.analysis.scorecard import Scorecard
from mutationlab.analysis.tally import tally_of
from mutationlab.reports import sentences, tables
from mutationlab.store.rulings import SHORT_COMMIT
from mutationlab.system.words import count

_NAMED = 3  # Folders or reviewers in one sentence.


def sentence(result: ScoredRun) -> str:
    return " ".join(result_and_certainty(result))


def result_and_certainty(result: ScoredRun) -> tuple[str, str]:
    """One sentence each."""
    ranked = result.ranked_contenders
    if not ranked:
        return _no_result(result.contenders)
    if result.lead:
        stated, certainty = _lead(result, result.lead), _certainty_of_lead(result, result.lead)
    else:
        stated, certainty = _alone(result, ranked[0]), _certainty_alone(result, ranked[0])
    return f"{stated}.", f"{certainty}{_unfinished_others(result)}."


def p_explained(result: ScoredRun) -> str:
    """Nothing where the sentences give no p-value."""
    has_p = result.lead and sentences.p_value(result.lead) in sentence(result)
    return "p is how often two equally good reviewers would end up this far apart." if has_p else ""


def _no_result(cards: Sequence[Scorecard]) -> tuple[str, str]:
    lacking = sentences.shortages(cards)
    if len(cards) > _NAMED:
        lacking = f"none of the {len(cards)} reviewers has finished a plant"
    remedy = "Mend the cause, and run" if any(card.failures for card in cards) else "Run"
    return f"There is no result yet: {lacking}.", f"{remedy} the same review command again."


def _bugs(result: ScoredRun, number: int) -> str:
    return count(number, "planted bug" if result.metrics.planted else "real bug")


def _alone(result: ScoredRun, card: Scorecard) -> str:
    tally = card.tally
    caught = f"{card.name} caught {tables.mean(tally.hits)} of {_bugs(result, tally.plants)}"
    if card.metrics.repeats > 1:
        caught += " on average"
    if tally.backwards:
        caught += f", and flagged only the clean code for {tables.mean(tally.backwards)}"
    return f"{caught}, which is a net catch rate of {tables.rate(card.rate)}"


def _certainty_alone(result: ScoredRun, card: Scorecard) -> str:
    if card.metrics.failed_reviews > result.metrics.max_errors:
        return f"That is not final, since it has {card.shortage}"
    if bounds := card.headline.interval:
        likely = f"On more such bugs its rate would likely be {tables.interval(bounds)}"
        return f"{likely} (the 95% interval)"
    return (
        f"That is a rough figure, since the bugs lie in under {stats.FEWEST_FILES} separate files"
    )


def _lead(result: ScoredRun, found: Comparison) -> str:
    if not found.plants:
        return f"There is no winner yet, since {found.a.name} and {found.b.name} share no plant"
    is_b_ahead = found.leader is found.b if found.leader else found.difference > 0
    first, second = (found.b, found.a) if is_b_ahead else (found.a, found.b)
    ranked = len(result.ranked_contenders)
    among = f" among {ranked} reviewers" if ranked > 2 else ""
    if found.incomplete:
        verdict = "There is no winner yet"
    elif found.winner:
        rival = f"{second.name}, its closest rival{among}" if among else second.name
        verdict = f"{first.name} beats {rival}"
    else:
        verdict = f"There is no clear winner{among}"
    stated = f"{verdict}: {_scores(result, found, first, second)}"
    return f"{stated}, but {first.name} is much noisier" if found.noisier_winner else stated


def _scores(result: ScoredRun, found: Comparison, first: Scorecard, second: Scorecard) -> str:
    """Counts are plainer than rates, but say the same only where no point was lost."""
    ours, theirs = found.scores if first is found.a else found.scores[::-1]
    bugs = _bugs(result, found.plants)
    if found.unasked:
        bugs = f"the {bugs} that both were asked about"
    subject = "it" if found.winner else first.name
    if ours.backwards or theirs.backwards:
        return (
            f"on {bugs}, {subject} has a net catch rate of {tables.rate(ours.net_catch_rate)}, "
            f"and {second.name} has {tables.rate(theirs.net_catch_rate)}"
        )
    our_hits, their_hits = (tables.mean(tally_of(s, found.plants).hits) for s in (ours, theirs))
    counts = f"{subject} caught {our_hits} of {bugs}, and {second.name} caught {their_hits}"
    is_repeated = any(card.metrics.repeats > 1 for card in (first, second))
    return f"on average {counts}" if is_repeated else counts


def _certainty_of_lead(result: ScoredRun, found: Comparison) -> str:
    p_value = f"({sentences.p_value(found)})"
    if found.incomplete:
        so_far = f"That lead is unlikely to be luck {p_value}, but it" if found.leader else "That"
        return f"{so_far} is not final, since {sentences.shortages(found.incomplete)}"
    if found.winner and found.stopped_early:
        return (
            f"That is unlikely to be luck {p_value}, "
            "but a gap that is found by stopping early tends to be overstated"
        )
    if found.winner:
        return f"A gap this large is unlikely to be luck {p_value}"
    if not found.difference:
        return "They score the same, and a larger run might still part them"
    needed = f"about {_bugs(result, found.plants_needed or 0)}"
    return f"That gap could be luck {p_value}, and {needed} would settle it"


def _unfinished_others(result: ScoredRun) -> str:
    """A reviewer that the sentences leave out may rank low only because it has not finished."""
    named = {card.name for card in result.ranked_contenders[:2]}
    others = [
        card.name
        for card in result.contenders
        if card.name not in named and not card.metrics.complete
    ]
    if not others:
        return ""
    who = " and ".join(others) if len(others) < _NAMED else f"{len(others)} other reviewers"
    return f"; {who} did not finish, so the ranking may change"


def project(result: ScoredRun) -> str:
    """A run that recorded no name goes by its planted files' top folders."""
    if result.run.project:
        return result.run.project
    tops = sorted({plant.path.partition("/")[0] for plant in result.run.key.plants})
    return ", ".join(tops[:_NAMED]) + (" and more" if len(tops) > _NAMED else "")


def subject(result: ScoredRun) -> str:
    """What was reviewed, and how it was scored."""
    run, metrics = result.run, result.metrics
    source = project(result)
    if run.source_commit:
        commit, _, edited = run.source_commit.partition("-")
        source += f" at commit {commit[:SHORT_COMMIT]}{' with edits' if edited else ''}"
    files = count(len({plant.path for plant in run.plants}), "file")
    shown = "as pull requests" if metrics.mode == "pr" else "whole"
    return (
        f"This run has {sentences.bugs(run.plants)} in {files} of {source}, "
        f"shown {shown} and scored {_hit_rule(result)}."
    )


def _hit_rule(result: ScoredRun) -> str:
    metrics, flags = result.metrics, []
    if metrics.tolerance:
        flags.append(f"--tolerance {metrics.tolerance}")
    if metrics.max_range > 1:
        flags.append(f"--max-range {metrics.max_range}")
    if metrics.require_class:
        flags.append("--require-class")
    return f"with {' '.join(flags)}" if flags else "at the exact line"
