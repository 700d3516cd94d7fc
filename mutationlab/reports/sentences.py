"""What the reports say in words."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mutationlab.edit import Edit
from mutationlab.languages import PYTHON
from mutationlab.reports import places
from mutationlab.reports.text import interval, mean, money, not_covered, percent, rate
from mutationlab.scoring import stats
from mutationlab.scoring.compare import SMALL_GAP, Comparison, ScoredRun
from mutationlab.scoring.hit_rule import Rule
from mutationlab.scoring.metrics import Failure, Scorecard
from mutationlab.scoring.outcomes import is_by_nearest
from mutationlab.store.key import Plant, Proof
from mutationlab.store.rulings import SHORT_COMMIT
from mutationlab.system.words import all_of, count

RETRY = (
    "To retry, mend the cause and run the same `mutationlab review` command again. It keeps the "
    "finished reviews, and asks only for those that failed. Then run `mutationlab score`."
)
_OVERSTATED = "A gap that is found by stopping early tends to be overstated."
_EASY = 0.9
_GUESSING_NOISE = 30  # Stray findings per 1,000 lines.
_REASON = 400  # Characters.
_NAMED = 3  # Folders or reviewers in one sentence.
_MOST_GROUPS = 10
_SEEN = {"diff": "only the diff and its files", "files": "only the files", "project": "the project"}
_LISTED_FILES = 10
# What differs from call to call: a time, a long number or an id. `HTTP 429` stays.
_PARTICULARS = re.compile(
    r"\d++\.\d++|(?<=line )\d++|(?<=:)\d++|\d++(?= ?m?s\b)|\b(?=\w*?\d)\w{5,}+"
)


def reviewers_with_failures(result: ScoredRun) -> list[Scorecard]:
    """A panel's failures are those of its members."""
    return [card for card in result.cards if card.failures and not card.is_panel]


def failures_by_reason(card: Scorecard, result: ScoredRun) -> list[tuple[str, list[Failure]]]:
    """The most common reason comes first, in the words of its first failure."""
    alike: dict[str, list[Failure]] = {}
    for failure in card.failures:
        gist = failure.error
        for path in sorted(result.run.key.batches[failure.batch].files, key=len, reverse=True):
            gist = gist.replace(path, "")
        alike.setdefault(_PARTICULARS.sub("", gist), []).append(failure)
    ranked = sorted(alike.values(), key=len, reverse=True)
    found = [(failures[0].error, failures) for failures in ranked[:_MOST_GROUPS]]
    if rare := [failure for failures in ranked[_MOST_GROUPS:] for failure in failures]:
        found.append((f"Other reasons, such as: {rare[0].error}", rare))
    return found


def listed(paths: Sequence[str], most: int = _LISTED_FILES) -> str:
    rest = f", and {len(paths) - most:,} more" if len(paths) > most else ""
    return ", ".join(paths[:most]) + rest


def bugs_text(plants: Sequence[Plant]) -> str:
    """The two kinds are never added up, since they are scored apart."""
    real = sum(plant.real for plant in plants)
    kinds = ((len(plants) - real, "planted bug"), (real, "real bug"))
    return " and ".join(count(number, noun) for number, noun in kinds if number)


def shortages(cards: Sequence[Scorecard]) -> str:
    if len(cards) > 1 and len({card.shortage for card in cards}) == 1:
        return f"{all_of([card.name for card in cards])} each have {cards[0].shortage}"
    return ", and ".join(f"{card.name} has {card.shortage}" for card in cards)


def accepted_lines(edit: Edit) -> str:
    planted, twin = _lines(edit.lines), _lines(edit.twin_lines)
    return f"A finding counts on {planted} of the planted file, and on {twin} of the twin."


def _lines(numbers: Sequence[int]) -> str:
    return f"line{'s' if numbers[1:] else ''} {all_of(map(str, numbers), 'or')}"


def comparison(found: Comparison) -> str:
    """Who wins, or why nobody does."""
    if found.incomplete:
        return _undecided(found)
    verdict = _win(found, found.winner) if found.winner else _tie(found)
    if found.stopped_early and found.winner:
        return f"{verdict} That was settled on {count(found.plants, 'plant')}. {_OVERSTATED}"
    if found.unasked:
        verdict += f" That leaves out {count(found.unasked, 'plant')} that one never reviewed."
    if found.stopped_early:
        verdict += " The early stop does not settle this; review both again with --until-settled."
    return verdict


def _undecided(found: Comparison) -> str:
    lacking = shortages(found.incomplete)
    if not found.plants:
        return f"No winner: no plant was reviewed by both, since {lacking}; review again."
    undecided = f"No winner: {lacking}; review again, or raise --max-errors."
    finished = f"On the {count(found.plants, 'plant')} that both have finished"
    if found.leader:
        lead = f"{found.leader.name} leads by {abs(found.difference):.2f} ({p_value_text(found)})"
        return f"{undecided} {finished}, {lead}."
    if any(card.failures for card in found.incomplete):
        return undecided
    return f"{undecided} {finished}, they are too close to call ({p_value_text(found)})."


def _win(found: Comparison, winner: Scorecard) -> str:
    loser = found.a if winner is found.b else found.b
    beats = (
        f"{winner.name} beats {loser.name} by {abs(found.difference):.2f} ({p_value_text(found)})"
    )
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
            f"{SMALL_GAP:.2f} would show in about {found.plants_needed:,} plants."
        )
    needed = f"about {found.plants_needed:,} plants"
    if found.differing_files < stats.FEWEST_DIFFERING:
        needed += f", in {stats.FEWEST_DIFFERING} or more files or pairs with different twins,"
    return (
        f"{close} ({p_value_text(found)}): {needed} would settle a gap of "
        f"{abs(found.difference):.2f}, "
        f"and this run has {found.plants:,}."
    )


def p_value_text(found: Comparison) -> str:
    value = "p < 0.001" if found.p_value < 0.001 else f"p = {found.p_value:.3f}"
    if found.alpha <= found.p_value < stats.ALPHA:
        value += f", and with so many comparisons it takes p < {found.alpha:.2g}"
    return f"{value}, by the stopping rule" if found.is_sequential else value


def warnings(result: ScoredRun) -> list[str]:
    """What a reader must know before trusting the ranking."""
    return [
        *(_failed(card, result) for card in reviewers_with_failures(result)),
        *_early_stops(result),
        *(note for card in result.cards for note in _cautions(card)),
        *_of_the_plants(result),
        *_fairness(result),
    ]


def notes(result: ScoredRun) -> list[str]:
    return [*warnings(result), *_counting(result), *_size(result), *_limits(result)]


def _in_brief(error: str) -> str:
    reason = " ".join(error.split())
    return reason if len(reason) <= _REASON else f"{reason[:_REASON]}..."


def _failed(card: Scorecard, result: ScoredRun) -> str:
    (first, _), *others = failures_by_reason(card, result)
    if card.has_result:
        failed = count(len(card.failures), "review")
        state = f"is incomplete: {failed} failed, and each such plant scores 0"
    else:
        state = f"has no result, with {card.shortage}"
    which = "The most common reason" if others else "The reason"
    return f"{card.name} {state}. Review again to retry. {which}: {_in_brief(first)}"


def mixed_versions(card: Scorecard) -> Iterator[str]:
    if card.reviews.mixes_versions:
        yield f"{card.name}: its code changed during its reviews, so its score mixes two versions."
    if len(versions := card.metrics.model_versions) > 1:
        yield f"{card.name}: its score mixes the model versions {', '.join(versions[:5])}."


def _cautions(card: Scorecard) -> Iterator[str]:
    yield from mixed_versions(card)
    if card.reviews.rewrote_files:
        yield (
            f"{card.name}: it rewrote files under review, "
            "and what it fixed without a word earns nothing."
        )
    if reused := card.metrics.reused_reviews:
        spent = card.metrics.reused_cost
        cost = (
            f", where they cost {money(spent)}; its cost per plant includes that" if spent else ""
        )
        yield f"{card.name} reused {count(reused, 'review')} from another run{cost}."
    made = card.reviews.made.values()
    placed = sum(len(found) for review in made for found in review.files.values())
    if sum(len(review.unplaced) for review in made) > max(3, placed):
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
    """Reviewers go in step, so those that stopped at one point share a note."""
    settled: dict[str, list[str]] = {}
    cut_short: dict[tuple[int, str], list[str]] = {}
    for card in result.cards:
        reached = f"{card.metrics.plants:,} of {len(result.run.headline):,}"
        reached += " plants" if result.metrics.planted else " real bugs"
        if card.metrics.settled_on is not None:
            settled.setdefault(reached, []).append(card.name)
        if card.metrics.unasked_reviews and card.reviews.stopped_by:
            yield f"{card.name} was stopped: {_in_brief(card.reviews.stopped_by)}"
        is_told_of = card.failures and not card.has_result
        if (unasked := card.metrics.unasked_reviews) and not is_told_of:
            cut_short.setdefault((unasked, reached), []).append(card.name)
    for (unasked, reached), names in cut_short.items():
        yield (
            f"{all_of(names)} {'were each' if names[1:] else 'was'} cut short, with "
            f"{count(unasked, 'review')} not yet asked for. The figures are those of the "
            f"{reached} that were finished, and earn no rank. Review again to go on."
        )
    for reached, names in settled.items():
        yield (
            f"{all_of(names)} stopped after {reached}, "
            f"when the stopping rule found a clear gap. {_OVERSTATED}"
        )


def _of_the_plants(result: ScoredRun) -> Iterator[str]:
    plants = result.run.plants
    wrote = set(_reviewers_among([plant.author for plant in plants], result))
    screened = set(_reviewers_among([plant.screened_by for plant in plants], result))
    for own, who in sorted(wrote & screened):
        yield (
            f"{who} also wrote and screened {own:,} of these plants. It kept those that it missed "
            "in a blind review, so the set leans against it; another --author would check that."
        )
    for own, who in sorted(wrote - screened):
        yield (
            f"{who} also wrote {own:,} of these plants. A model may find its own bugs "
            "more easily, or share their blind spots, so compare it on another author's too."
        )
    for own, who in sorted(screened - wrote):
        yield (
            f"{who} also screened {own:,} of these plants. Those that the screen missed were "
            "preferred, so the set leans against that model."
        )
    if caution := places.too_obvious([plant.screen for plant in plants]):
        yield caution
    # A plant that the project's tests kill is shown to change behaviour.
    if doubtful := sum(p.proof == Proof.UNPROVEN and p.tests != "killed" for p in plants):
        yield (
            f"Neither a witness nor a failing test backs {count(doubtful, 'plant')} from outside, "
            "so a miss there may be no fault."
        )


def _reviewers_among(makers: Sequence[str | None], result: ScoredRun) -> Iterator[tuple[int, str]]:
    """For each maker that also reviews, its plants and its names: two prompts share a model."""
    for maker, plants in Counter(filter(None, makers)).items():
        if names := [c.name for c in result.cards if _is_author(maker, c.reviews.identity)]:
            yield plants, " and ".join(names)


def _is_author(author: str, reviewer: Mapping[str, Any]) -> bool:
    """By the model's name, whoever serves it, or by an agent's command."""
    words = [str(word) for word in reviewer.get("command", ())]
    if author.startswith("cmd:"):
        written = author.removeprefix("cmd:").split()
        if _programs(written) == _programs(words):
            return True
    else:
        written = [author]
    models = {_model(word) for word in written}
    if "model" in reviewer:
        return _model(str(reviewer["model"])) in models
    return not author.startswith("cmd:") and not models.isdisjoint(map(_model, words))


def _programs(words: list[str]) -> list[str]:
    """The program, and the script or subcommand after it."""
    leading = [word.strip("'\"") for word in words[:2] if not word.startswith("-")]
    return [re.split(r"[\\/]", word)[-1] for word in leading]


def _model(name: str) -> str:
    """`openai:vendor/Big-4.5:latest` and `--model=big-4-5` are one model."""
    bare = re.sub(r"^(openai|anthropic|ollama):|.*[/=]|:latest$|-\d{8}$", "", name.lower())
    return re.sub(r"[\W_]+", "-", bare)


def _fairness(result: ScoredRun) -> Iterator[str]:
    if len({card.asked for card in result.cards if card.has_result}) > 1:
        yield (
            "These reviewers were not all asked about the same plants. "
            "`compare` uses the plants that two share."
        )
    unread = [name for name in result.run.key.languages if name != PYTHON.name]
    for card in result.cards if unread else ():
        if card.metrics.kind == "rules":
            yield f"{card.name} reads only Python, and misses every bug in {', '.join(unread)}."
    if result.metrics.struck or result.metrics.ruled_right:
        yield (
            f"Rulings: {count(result.metrics.struck, 'plant')} struck, and "
            f"{count(result.metrics.ruled_right, 'finding')} on clean code ruled right."
        )


def _counting(result: ScoredRun) -> Iterator[str]:
    if any(card.metrics.repeats > 1 for card in result.cards if card.has_result):
        yield "Counts are means over a reviewer's repeats, so that they compare."
    paying = [card for card in result.contenders if card.metrics.cost is not None]
    spent = [f"{money(card.metrics.cost)} on {card.name}" for card in paying]
    if result.metrics.judge_cost:
        spent.append(f"{money(result.metrics.judge_cost)} on judging")
    if spent:
        yield f"Reviewing spent {all_of(spent)}."
    if any(card.metrics.false_alarms for card in result.contenders):
        yield places.UNJUDGED


def _size(result: ScoredRun) -> Iterator[str]:
    run = result.run
    files = len(run.clusters(run.headline))
    if not result.ranked_contenders:
        return
    if run.key.is_mirrored:
        if files < stats.FEWEST_PAIRS:
            yield f"No interval: it takes {stats.FEWEST_PAIRS} pairs, and this run has {files}."
    elif files < stats.FEWEST_FILES:
        yield (
            f"No interval: it takes bugs in {stats.FEWEST_FILES} separate files. Files that were "
            f"reviewed together count as one, so this run has {files}."
        )
    yield from sensitivity(result)


def sensitivity(result: ScoredRun) -> Iterator[str]:
    run, lead = result.run, result.lead
    if result.ranked_contenders and len(run.clusters(run.headline)) < stats.FEWEST_DIFFERING:
        yield "This set is too small to tell any two reviewers apart."
    elif lead and lead.plants and not (lead.incomplete or (lead.is_sequential and lead.leader)):
        how = lead.alpha, lead.is_sequential, run.in_pairs(run.headline)
        if gap := stats.smallest_gap_shown(lead.clusters, *how):
            yield f"This set shows gaps of about {round(100 * gap)} points or more."


def _limits(result: ScoredRun) -> Iterator[str]:
    run, metrics = result.run, result.metrics
    top = [card for card in result.cards if card.rate >= _EASY and not card.is_panel]
    if len(top) > 1 or any(card.metrics.kind == "rules" for card in top):
        yield (
            f"This set is too easy to tell good reviewers apart, with {_EASY:.2f} or more for "
            f"{all_of([card.name for card in top])}. Real bugs are harder: try --replay HEAD, "
            "or have `mutationlab author` write plants that need another file."
        )
    if metrics.real_bugs:
        apart = " They stay out of the planted rate." if metrics.planted else ""
        yield f"{_vetting(result)}{apart}"
    if metrics.not_covered:
        yield not_covered(metrics.not_covered, any(p.introduced for p in run.key.plants))
    if metrics.seeded:
        yield "This run was planted with --seed, so anyone who knows it can rebuild the key."


def _vetting(result: ScoredRun) -> str:
    judges = [plant.judge for plant in result.run.plants if plant.judge]
    if not judges:
        return "Real bugs are mined by heuristic and may be unfair."
    return f"{judges[0]} vetted {len(judges):,} of {count(result.metrics.real_bugs, 'real bug')}."


def result_and_certainty(result: ScoredRun) -> tuple[str, str]:
    """The second is empty for a plain win."""
    if not (ranked := result.ranked_contenders):
        return _no_result(result.contenders)
    if result.lead:
        stated, certainty = _lead(result, result.lead), _certainty_of_lead(result, result.lead)
    else:
        stated, certainty = _alone(result, ranked[0]), _certainty_alone(result, ranked[0])
    return f"{stated}.", " ".join(f"{s}." for s in (certainty, _unfinished_others(result)) if s)


def p_explained(result: ScoredRun) -> str:
    """Nothing where the sentences give no p-value."""
    has_p = result.lead and p_value_text(result.lead) in " ".join(result_and_certainty(result))
    return "p is how often two equally good reviewers would end up this far apart." if has_p else ""


def _no_result(cards: Sequence[Scorecard]) -> tuple[str, str]:
    lacking = shortages(cards)
    if len(cards) > _NAMED:
        lacking = f"none of the {len(cards)} reviewers has finished a plant"
    remedy = "Mend the cause, and run" if any(card.failures for card in cards) else "Run"
    return f"There is no result yet: {lacking}.", f"{remedy} the same review command again."


def _bugs(result: ScoredRun, number: int) -> str:
    return count(number, "planted bug" if result.metrics.planted else "real bug")


def _alone(result: ScoredRun, card: Scorecard) -> str:
    hits, backwards = map(card.per_pass, (card.metrics.hits, card.metrics.backwards))
    caught = f"{card.name} caught {mean(hits)} of {_bugs(result, card.metrics.plants)}"
    if card.metrics.repeats > 1:
        caught += " on average"
    if backwards:
        caught += f", and flagged only the clean code for {mean(backwards)}"
    return f"{caught}, which is a net catch rate of {rate(card.rate)}"


def _certainty_alone(result: ScoredRun, card: Scorecard) -> str:
    if card.metrics.failed_reviews > result.metrics.max_errors:
        return f"That is not final, since it has {card.shortage}"
    if bounds := card.metrics.interval:
        likely = f"On more such bugs its rate would likely be {interval(bounds)}"
        return f"{likely} (the 95% interval)"
    fewest = f"{stats.FEWEST_FILES} separate files"
    if result.run.key.is_mirrored:
        fewest = f"{stats.FEWEST_PAIRS} pairs"
    return f"That is a rough figure, since the bugs lie in under {fewest}"


def _lead(result: ScoredRun, found: Comparison) -> str:
    if not found.plants:
        return f"There is no winner yet, since {found.a.name} and {found.b.name} share no plant"
    is_b_ahead = found.leader is found.b if found.leader else found.difference > 0
    first, second = (found.b, found.a) if is_b_ahead else (found.a, found.b)
    scores = found.scores if first is found.a else found.scores[::-1]
    ours, theirs = (percent(score.net_catch_rate) for score in scores)
    ranked = len(result.ranked_contenders)
    among = f" among {ranked} reviewers" if ranked > 2 else ""
    shared = f" on the {_bugs(result, found.plants)} that both were asked about"
    figures = f"{shared if found.unasked else ''} ({p_value_text(found)})"
    if not found.winner:
        verdict = "no winner yet" if found.incomplete else f"no clear winner{among}"
        return (
            f"There is {verdict}: {first.name} catches {ours} and {second.name} {theirs}{figures}"
        )
    rival = f"{second.name}, its closest rival{among}" if among else second.name
    noisier = ", but it is much noisier" if found.noisier_winner else ""
    return f"{first.name} catches more bugs than {rival}: {ours} against {theirs}{figures}{noisier}"


def _certainty_of_lead(result: ScoredRun, found: Comparison) -> str:
    if found.incomplete:
        so_far = "That lead is unlikely to be luck, but it" if found.leader else "That"
        return f"{so_far} is not final, since {shortages(found.incomplete)}"
    if found.winner:
        return ""
    if not found.difference:
        return "They score the same, and a larger run might still part them"
    needed = f"about {_bugs(result, found.plants_needed or 0)}"
    return f"That gap could be luck, and {needed} would settle it"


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
    return f"{who} did not finish, so the ranking may change"


def project(result: ScoredRun) -> str:
    """A run that recorded no name goes by its planted files' top folders."""
    if result.run.project:
        return result.run.project
    tops = sorted({plant.path.partition("/")[0] for plant in result.run.key.plants})
    return ", ".join(tops[:_NAMED]) + (" and more" if len(tops) > _NAMED else "")


def subject(result: ScoredRun) -> str:
    """What was reviewed, and by whom."""
    run, source = result.run, project(result)
    if run.source_commit:
        commit, _, edited = run.source_commit.partition("-")
        source += f" at commit {commit[:SHORT_COMMIT]}{' with edits' if edited else ''}"
    is_change, paired = result.metrics.mode == "pr", [p for p in run.plants if p.pair]
    if len(paired) == result.metrics.planted > 0:
        pairs = count(len(run.clusters(run.headline)), "pair")
        held = f"{bugs_text(paired)} in {pairs} of {'pull requests' if is_change else 'batches'}"
        if real := result.metrics.real_bugs:
            held += f", and {count(real, 'real bug')}"
        held += f", in {source}"
    else:
        files = count(len({plant.path for plant in run.plants}), "file")
        shown = "as pull requests" if is_change else "whole"
        held = f"{bugs_text(run.plants)} in {files} of {source}, shown {shown}"
    if all(plant.real or plant.proof == Proof.WITNESS for plant in run.plants):
        held = held.replace(" planted bug", " proven bug", 1)
    return f"{held}.{_who_saw_what(result)}"


def _who_saw_what(result: ScoredRun) -> str:
    names: dict[str, list[str]] = {}
    for card in result.cards:
        if card.metrics.sees and not card.is_bundled:
            names.setdefault(_SEEN[card.metrics.sees], []).append(card.name)
    if len(names) == 1 and not any(card.is_bundled for card in result.cards):
        ((seen, everyone),) = names.items()
        who = {1: everyone[0], 2: "Both"}.get(len(everyone), "All")
        return f" {who} could see {seen}."
    return "".join(f" {all_of(each)} could see {seen}." for seen, each in names.items())


def subject_and_rule(result: ScoredRun) -> str:
    rule, judge, for_real = result.rule, result.metrics.judge, ""
    if judge:
        for_real = f"by the judge {judge}"
    elif any(is_by_nearest(result.run, plant, rule.require_class) for plant in result.run.plants):
        for_real = "by the nearest finding"
    if for_real and not result.metrics.planted:
        flags = _flags(Rule(min_severity=rule.min_severity))
        how = for_real + (flags and f", {flags}")
    else:
        how = _flags(rule) or "at the exact line"
        how += for_real and f", but the real bugs {for_real}"
    return f"{subject(result)} Bugs are scored {how}."


def _flags(rule: Rule) -> str:
    changed = {name: value for name, value in vars(rule).items() if value != getattr(Rule, name)}
    flags = (f"--{name.replace('_', '-')} {value}" for name, value in changed.items())
    return f"with {' '.join(flag.removesuffix(' True') for flag in flags)}" if changed else ""
