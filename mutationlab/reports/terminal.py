"""What `score`, `compare` and `summary` print."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

from mutationlab.reports import places, sections, sentences
from mutationlab.reports.sections import NOISE, Column, label_of, net, on_real_bugs
from mutationlab.reports.text import (
    UNKNOWN,
    escape_controls,
    interval,
    money,
    percent,
    rate,
    shortened,
    table,
)
from mutationlab.scoring.compare import Comparison, ScoredRun, caveat_on
from mutationlab.scoring.hit_rule import Rule
from mutationlab.scoring.load import total
from mutationlab.scoring.metrics import Scorecard
from mutationlab.scoring.pooling import Appearance, Pooled
from mutationlab.store.key import Plant
from mutationlab.store.projects import project_of
from mutationlab.store.rulings import SHORT_COMMIT
from mutationlab.system.words import count

_WIDTH = 100
_LONGEST_NAME = 28
_LISTED = 20
_BY_PROJECT = 4  # Reviewers.


def wrapped(text: str, indent: str = "  ") -> list[str]:
    return textwrap.wrap(
        escape_controls(text),
        _WIDTH,
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words=False,
    )


def scorecard(
    result: ScoredRun,
    folder: Path,
    max_cost: float | None = None,
    spent: float | None = None,
    remarks: Sequence[str] = (),
) -> str:
    """The answer, in half a screen. `spent` is for work that has paid for more than reviews."""
    metrics = result.metrics
    is_plain = metrics.planted and result.rule == Rule(max_range=result.run.max_range)
    subject = sentences.subject(result) if is_plain else sentences.subject_and_rule(result)
    lines = wrapped(" ".join(sentences.result_and_certainty(result)), indent="")
    lines += [*wrapped(subject, indent=""), "", *_ranking(result)]
    for note in (*sentences.warnings(result), metrics.caveat or "", *remarks):
        lines += wrapped(note)
    if spent is None:
        costs = (card.metrics.cost for card in result.cards if not card.is_panel)
        spent = total([*costs, metrics.judge_cost])
    budget = f" of {money(max_cost).removesuffix('.00')}" if max_cost else ""
    closing = [f"Spent {money(spent)}{budget}."] if spent else []
    lines += wrapped(" ".join([*closing, *sentences.sensitivity(result)]))
    return "\n".join([*lines, escape_controls(f"Open {folder / 'report.html'}, or results.csv")])


def _ranking(result: ScoredRun) -> Iterator[str]:
    """A row for each reviewer, and then for each project."""
    cards, unit = result.cards, "PR" if result.metrics.mode == "pr" else "review"
    if not any(card.has_result for card in cards):
        return
    names = dict(zip(cards, shortened([card.name for card in cards], _LONGEST_NAME), strict=True))
    has_planted = result.metrics.planted
    columns = [
        Column("caught", lambda card: percent(card.rate if card.has_result else None)),
        Column("95% interval", _likely),
        Column("real bugs", lambda card: net(on_real_bugs(card) if has_planted else None)),
        Column(f"stray comments a {unit}", _stray),
        Column(f"cost a {unit}", _cost_of_a_review),
    ]
    ranking = sections.by_reviewer("", cards, columns)
    rows = [[names[c] + label_of(c), *row[1:]] for c, row in zip(cards, ranking.rows, strict=True)]
    yield from table(["", *ranking.header[1:]], rows)
    if any(card.metrics.backwards for card in cards):
        yield "Caught is net of the bugs for which only the clean code was flagged."
    if len(set(map(project_of, result.run.parts))) > 1:
        rivals = result.ranked_contenders[:_BY_PROJECT]
        projects = dict.fromkeys(name for card in rivals for name in card.metrics.by_project)
        # Real bugs have a row only for a project that has no planted ones.
        shown = (n for n in projects if n.removesuffix(" (real bugs)") not in projects.keys() - {n})
        rows = [[name, *(_in_project(card, name) for card in rivals)] for name in shown]
        yield from ("", *table(["", *(names[card] for card in rivals)], rows))
    yield ""


def _likely(card: Scorecard) -> str:
    bounds = card.has_result and card.metrics.interval
    return " to ".join(map(percent, bounds)) if bounds else UNKNOWN


def _stray(card: Scorecard) -> str:
    return f"{card.metrics.stray_per_review:,.1f}" if card.metrics.lines_reviewed else UNKNOWN


def _cost_of_a_review(card: Scorecard) -> str:
    cost, made = card.reviews.spend.whole_cost, sum(r.made for r in card.reviews.made.values())
    return money(cost / made) if cost and made else UNKNOWN


def _in_project(card: Scorecard, name: str) -> str:
    return net(card.judged.by_project.get(name) and card.metrics.by_project[name])


def comparison(found: Comparison, real: Comparison | None) -> str:
    a, b = found.a, found.b
    rows = [
        [
            f"{letter}: {card.name}",
            rate(score.net_catch_rate),
            interval(score.interval),
            NOISE.cell(card),
            f"{len(card.failures):,}",
            _price_of_a_catch(card),
        ]
        for letter, card, score in zip("AB", (a, b), found.scores, strict=True)
    ]
    rows.append(["B - A", f"{found.difference:+.2f}", interval(found.interval), "", "", ""])
    header = ["reviewer", "net catch rate", "95% interval", "noise/kloc", "failed reviews"]
    if any(card.reviews.spend.whole_tokens or card.reviews.spend.whole_cost for card in (a, b)):
        header.append("cost of a catch")
    lines = table(header, [row[: len(header)] for row in rows])
    test = "The stopping rule's test" if found.is_sequential else "Exact sign-flip test"
    lines.append(
        f"Plants: {found.plants:,}. {'Pairs' if found.in_pairs else 'Files'}: {found.files:,}, "
        f"of which {found.differing_files:,} differ. {test}: p = {found.p_value:.3g}."
    )
    lines += _caught_alone(a.name, found.only_a) + _caught_alone(b.name, found.only_b)
    for note in (*sentences.mixed_versions(a), *sentences.mixed_versions(b)):
        lines += ["", escape_controls(note)]
    if caveat := caveat_on((a, b)):
        lines += ["", caveat]
    if real:
        lines += ["", f"On real bugs, which are mined by heuristic: {sentences.comparison(real)}"]
    return "\n".join([*lines, "", sentences.comparison(found)])


def comparison_json(
    found: Comparison, real: Comparison | None, gate: tuple[int, str] | None
) -> dict[str, object]:
    return _comparison_fields(found) | {
        "real_bugs": real and _comparison_fields(real),
        "gate": gate and {"status": gate[0], "reason": gate[1]},
    }


def _comparison_fields(found: Comparison) -> dict[str, object]:
    def listed(plants: Sequence[Plant]) -> list[dict[str, object]]:
        return [{"class": p.defect, "path": p.path, "line": p.line} for p in plants]

    sides = (found.a, found.b)
    same = (
        "difference",
        "interval",
        "p_value",
        "alpha",
        "plants",
        "unasked",
        "files",
        "differing_files",
        "plants_needed",
    )
    return {name: getattr(found, name) for name in same} | {
        "a": found.a.name,
        "b": found.b.name,
        "winner": found.winner and found.winner.name,
        "leader": found.leader and found.leader.name,
        "test": "sequential" if found.is_sequential else "sign-flip",
        "stopped_early": found.stopped_early,
        "cost_per_catch": {c.name: c.per_catch(c.reviews.spend.whole_cost) for c in sides},
        "tokens_per_catch": {c.name: c.per_catch(c.reviews.spend.whole_tokens) for c in sides},
        "noisier_winner": found.noisier_winner,
        "incomplete": [card.name for card in found.incomplete],
        "only_a": listed(found.only_a),
        "only_b": listed(found.only_b),
        "sentence": sentences.comparison(found),
        "caveat": caveat_on(sides),
    }


def _price_of_a_catch(card: Scorecard) -> str:
    spend = card.reviews.spend
    if (dollars := card.per_catch(spend.whole_cost)) is not None:
        return money(dollars)
    tokens = card.per_catch(spend.whole_tokens)
    return "-" if tokens is None else f"{tokens:,.0f} tokens"


def _caught_alone(name: str, plants: Sequence[Plant]) -> list[str]:
    if not plants:
        return []
    lines = [
        escape_controls(f"  {places.place(plant)}  {plant.subject if plant.real else plant.defect}")
        for plant in plants[:_LISTED]
    ]
    if len(plants) > _LISTED:
        lines.append(f"  and {len(plants) - _LISTED:,} more; --json lists all")
    return ["", f"Only {name} caught {len(plants):,}:", *lines]


def summary_json(entries: Sequence[Appearance], pooled: Mapping[str, Pooled]) -> dict[str, object]:
    runs = [list(group) for _, group in groupby(entries, lambda entry: entry.folder)]
    return {
        "runs": [
            {
                "run": first.folder.as_posix(),
                "seal": first.result.run.seal,
                "source_commit": first.result.run.source_commit,
                "planted": len(first.result.run.headline),
                "winner": (lead := first.result.lead) and lead.winner and lead.winner.name,
                "reviewers": {each.card.name: _summary_fields(each) for each in (first, *others)},
            }
            for first, *others in runs
        ],
        "pooled": {name: asdict(each) for name, each in pooled.items()},
        "notes": list(_summary_notes(entries)),
    }


def _summary_fields(entry: Appearance) -> dict[str, object]:
    card = entry.card
    first, last = card.reviews.period or (None, None)
    return {
        "net_catch_rate": card.metrics.net_catch_rate,
        "interval": card.metrics.interval,
        "planted": len(entry.indexes),
        "noise_per_kloc": card.metrics.noise_per_kloc if card.metrics.lines_reviewed else None,
        "cost": card.metrics.cost,
        "complete": card.metrics.complete,
        "isolated": card.metrics.isolated,
        "first_review": first,
        "last_review": last,
        "model_versions": card.metrics.model_versions,
        "version_changed": entry.version_changed,
        "changed_settings": entry.changed_settings,
        "same_plants": entry.has_same_plants,
    }


def summary(entries: Sequence[Appearance], pooled: Mapping[str, Pooled]) -> str:
    header = ["reviewer", "run", "commit", "reviewed", "model version"]
    header += ["plants", "net catch rate", "95% interval"]
    names = dict.fromkeys(entry.card.name for entry in entries)
    rows = [_summary_row(entry) for name in names for entry in entries if entry.card.name == name]
    totals = [
        [
            name if each.complete else f"{name} (incomplete)",
            *(f"{number:,}" for number in (each.runs, each.planted, each.files)),
            rate(each.net_catch_rate),
            interval(each.interval),
        ]
        for name, each in pooled.items()
    ]
    lines = [*table([*header, "noise/kloc", "cost"], rows, left=5), ""]
    lines += table(["pooled", "runs", "plants", "files", *header[-2:]], totals)
    results = {entry.folder.as_posix(): entry.result for entry in entries if entry.result.lead}
    said = [f"{run}: {sentences.result_and_certainty(each)[0]}" for run, each in results.items()]
    notes = (line for note in (*said, *_summary_notes(entries)) for line in wrapped(note))
    return "\n".join([*lines, "", *notes])


def _summary_row(entry: Appearance) -> list[str]:
    card = entry.card
    commit, dash, dirty = (entry.result.run.source_commit or "").partition("-")
    days = dict.fromkeys(time[:10] for time in card.reviews.period or ())
    versions = ", ".join(card.metrics.model_versions)
    return [
        card.name + label_of(card),
        entry.folder.as_posix(),
        commit[:SHORT_COMMIT] + dash + dirty or "-",
        " to ".join(days) or "-",
        f"{versions} (changed)" if entry.version_changed else versions or "-",
        f"{len(entry.indexes):,}",
        rate(card.metrics.net_catch_rate),
        interval(card.metrics.interval),
        NOISE.cell(card),
        money(card.metrics.cost),
    ]


def _summary_notes(entries: Sequence[Appearance]) -> Iterator[str]:
    results = [entry.result for entry in entries]
    if any(entry.has_same_plants is False for entry in entries):
        yield (
            "These runs have different plants, so a difference between two of them may come from "
            "the plants and not from the reviewer. To follow a reviewer over time, review one "
            "run's plants again."
        )
    rules = {result.rule for result in results}
    with_real_bugs = (result for result in results if result.metrics.real_bugs)
    for_real = {(each.metrics.judge or each.run.key.by_nearest) for each in with_real_bugs}
    if len(rules) > 1 or len(for_real) > 1:
        yield "These runs were last scored by different hit rules, and each keeps its own."
    for entry in entries:
        where = f"{entry.card.name} in {entry.folder.as_posix()}"
        if changed := " and ".join(entry.changed_settings):
            yield f"{where} has another {changed} than before, and is pooled by its name."
        if entry.card.metrics.settled_on is not None:
            yield f"{where} stopped early, which tends to overstate its gap to the other reviewer."
        if reused := entry.card.metrics.reused_reviews:
            yield f"{where} has {count(reused, 'reused review')}, and each is pooled only once."
    yield "The pooled interval counts a file once, however many runs have it."
    if caveat := caveat_on(entry.card for entry in entries):
        yield caveat
