"""All that the page's script knows of a run, within the room that the page has left."""

from typing import Any

from mutationlab.analysis.ranking import ScoredRun
from mutationlab.reports.page import budget, code, findings
from mutationlab.reports.page.plants import PlantEntries
from mutationlab.reports.text import shortened

_FINDINGS_BYTES = 4_000_000  # Over 10,000 of them, which is more than anyone reads.
_NAME_IN_A_MENU = 30  # Characters. A phone would cut a longer name at its end, where names differ.


def of_run(result: ScoredRun, room: int) -> dict[str, Any]:
    run, entries = result.run, PlantEntries(result)
    contenders = {card.name for card in result.contenders}
    short_names = shortened([card.name for card in result.cards], _NAME_IN_A_MENU)
    data: dict[str, Any] = {
        "seal": run.seal,
        "cutMark": budget.CUT,
        "reviewers": [
            {
                "name": card.name,
                "shortName": short_name,
                "kind": card.metrics.kind,
                "isContender": card.name in contenders,
            }
            for card, short_name in zip(result.cards, short_names, strict=True)
        ],
        "plants": [entries.entry(index) for index in range(len(run.plants))],
        "findingTotals": findings.totals(result),
    }
    room -= budget.weight(data)

    def add(name: str, value: object) -> None:
        nonlocal room
        data[name] = value
        room -= budget.weight({name: value})

    # Each part may take a share of what is left, and leaves what it does not need to the next.
    add("edits", code.fitted([[code.edit_of(run, plant)] for plant in run.plants], room // 3))
    add("words", entries.words.fitted(room // 3))
    add("changes", code.fitted([code.change_of(run, plant) for plant in run.plants], room // 2))
    add("findings", findings.listed(result, min(_FINDINGS_BYTES, room // 2)))
    add("reasoning", entries.reasoning.fitted(room))
    return data
