"""verdicts.md."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from mutationlab.reports import places, sections, sentences
from mutationlab.reports.edits import difference, flattened
from mutationlab.reports.text import markdown, markdown_code, markdown_lines, markdown_table
from mutationlab.scoring.compare import ScoredRun
from mutationlab.scoring.metrics import Scorecard
from mutationlab.scoring.outcomes import Outcome
from mutationlab.store.key import Plant
from mutationlab.store.rulings import CleanFile, clean_files

_LISTED = 100
_MATCHES = 3  # Of one review.
_LEGEND = (
    "HIT (+1): flagged when planted, and not on the clean twin. MISS (0): not flagged. "
    "CRIED-WOLF (0): flagged on both, or sprayed. BACKWARDS (-1): flagged on the twin alone. "
    "ERROR (0): a review failed. NOT-ASKED (left out): a review was never asked for."
)


def verdicts(result: ScoredRun) -> str:
    lines = ["# Verdicts", "", markdown(" ".join(sentences.result_and_certainty(result)).rstrip())]
    if p_explained := sentences.p_explained(result):
        lines.append(p_explained)
    lines += ["", markdown(sentences.subject_and_rule(result))]
    lines += ["", f"Seal: `{result.metrics.seal}`", *_table(_ranking(result))]
    notes = *sentences.notes(result), result.metrics.caveat
    lines += ["", *(f"- {markdown(note)}" for note in notes if note)]
    for table in sections.tables(result):
        lines += _table(table)
    lines += _plants(result)
    lines += _matches(result)
    if struck := result.run.rulings.struck:
        rows = [[*_described(plant), markdown(reason)] for plant, reason in struck.items()]
        lines += _section("Struck plants", ["place", "class", "edit", "reason"], rows)
    for card in sentences.reviewers_with_failures(result):
        lines += _failures(card, result)
    clean = clean_files(result.run.key)
    for card in result.cards:
        lines += _findings(card, result, clean)
    return "\n".join(lines) + "\n"


def _ranking(result: ScoredRun) -> sections.Table:
    """A reviewer's rank and marks stand beside its name, and the columns are explained below."""
    table = sections.ranking(result)
    rows = [
        [sections.rank_of(card, result) + name + sections.marks_of(card, result), *figures]
        for card, (name, *figures) in zip(result.cards, table.rows, strict=False)
    ]
    shown = (column for column in sections.RANKING if column.name in table.header)
    meanings = [f"{column.name[0].upper()}{column.name[1:]}: {column.meaning}." for column in shown]
    return replace(table, rows=rows, note=" ".join([*meanings, table.note]).strip())


def _section(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]], note: str = ""
) -> list[str]:
    if not rows:
        return []
    body = markdown_table([markdown(cell) for cell in header], rows)
    return ["", f"## {markdown(title)}", "", *body, *(["", note] if note else [])]


def _table(table: sections.Table) -> list[str]:
    rows = [[markdown(cell) for cell in row] for row in table.rows]
    return _section(table.title, table.header, rows, markdown(table.note))


def _described(plant: Plant) -> list[str]:
    head, old, new, tail = difference(flattened(plant.edit.before), flattened(plant.edit.after))
    edit = " \u2192 ".join(markdown_code(head + side + tail) or "(nothing)" for side in (old, new))
    if not plant.edit.is_one_line:
        edit += f". {sentences.accepted_lines(plant.edit)}"
    origin = places.origin(plant)
    defect = markdown(f"{plant.defect} ({origin})" if origin else plant.defect)
    if plant.story:
        defect += f": {markdown(plant.story)}"
    return [markdown_code(places.place(plant)), defect, edit]


def _verdict(repeats: Sequence[Outcome]) -> str:
    reasons = dict.fromkeys(markdown(each.why, 160) for each in repeats if each.why)
    words = ", ".join(outcome.word for outcome in repeats)
    return f"{words} ({'; '.join(reasons)})" if reasons else words


def _plants(result: ScoredRun) -> Iterator[str]:
    header = ["no.", "place", "class", "edit", *(card.name for card in result.cards)]
    for title, is_real in (("Plants", False), ("Real bugs", True)):
        rows = [
            [str(n + 1), *_described(plant), *(_verdict(card.by_plant[n]) for card in result.cards)]
            for n, plant in enumerate(result.run.plants)
            if plant.real is is_real
        ]
        yield from _section(title, header, rows, _LEGEND)


def _matches(result: ScoredRun) -> list[str]:
    rows = [
        [str(row.plant + 1), markdown(card.name), side, markdown_lines(words, 300)]
        for card in result.cards
        for row in card.outcomes
        if row.by_location and not card.is_panel
        for side, chosen in (("bug", row.judgement.found), ("twin", row.judgement.twin_found))
        for words in islice(dict.fromkeys(map(places.said, chosen)), _MATCHES)
    ]
    rows.sort(key=lambda row: int(row[0]))
    note = "To overrule the judge, put a `[[match]]` or a `[[mismatch]]` in rulings.toml."
    return _section(
        "Findings that describe a real bug", ["no.", "reviewer", "side", "finding"], rows, note
    )


def _failures(card: Scorecard, result: ScoredRun) -> list[str]:
    rows = []
    for reason, failures in sentences.failures_by_reason(card, result):
        batches = (result.run.key.batches[failure.batch] for failure in failures)
        paths = sorted({path for batch in batches for path in batch.files})
        files = markdown(sentences.listed(paths))
        rows.append([f"{len(failures):,}", markdown_lines(reason, 600), files])
    title = f"Failed reviews: {card.name} ({len(card.failures):,})"
    return _section(title, ["reviews", "reason", "files"], rows, sentences.RETRY)


def _findings(
    card: Scorecard, result: ScoredRun, clean: Mapping[str, Sequence[CleanFile]]
) -> Iterator[str]:
    for kind, said in card.noise.said.items():
        rows = []
        for at, marks in islice(said.items(), _LISTED):
            words = places.said(marks[0])
            if reason := result.run.rulings.right_in(at.path, at.version).get(at.line):
                words = f"(ruled right: {reason}) {words}"
            where = f"{markdown_code(places.place(at), 300)} {places.version_at(at, clean)}"
            rows.append([where.rstrip(), markdown_lines(words, 300)])
        rest = f"And {len(said) - _LISTED:,} more." if len(said) > _LISTED else ""
        heading = f"{places.KIND_TITLES[kind]}: {card.name} ({len(said):,})"
        yield from _section(heading, ["place", "finding"], rows, rest)
