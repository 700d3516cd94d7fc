"""What the reports say of a plant or a finding: where it is, and where its code comes from."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mutationlab.edit import Edit
from mutationlab.scoring.noise import FileLine, NoiseKind
from mutationlab.store.journal import StoredFinding
from mutationlab.store.key import Plant, PlantScope, Proof, Screen
from mutationlab.store.rulings import SHORT_COMMIT, CleanFile
from mutationlab.system.sequences import shared_start
from mutationlab.system.words import count

_REACH = 80
_LINE_BREAK = " \u21b5 "


def not_covered(lines: Mapping[str, int], replayed: bool) -> str:
    """`lines` are those of each language in which nothing is planted."""
    largest_first = sorted(lines, key=lambda name: (-lines[name], name))
    sizes = ", ".join(f"{count(lines[name], 'line')} of {name}" for name in largest_first)
    if replayed:
        return f"Not covered: {sizes}. No bug was mined there."
    return f"Not covered: {sizes}. Packs plant only in Python; --replay works in any language."


def too_obvious(screens: Sequence[str | None]) -> str | None:
    obvious, screened = screens.count(Screen.OBVIOUS), len(screens) - screens.count(None)
    if 3 * obvious <= screened:
        return None
    return (
        f"{obvious:,} of {count(screened, 'screened plant')} showed from the diff alone, where the "
        "aim is a third at most. A model may remember public code, so private code is harder."
    )


class DiffRow(NamedTuple):
    sign: str  # "-" is the twin's, "+" is planted, and " " stands on both sides.
    number: int | None  # On its own side, or the planted one. None stands for left-out lines.
    text: str


def in_one_line(edit: Edit) -> str:
    """What the planted file has, or else what it lacks."""
    return flattened(edit.after) or f"deletes {flattened(edit.before)}"


def flattened(text: str) -> str:
    return _LINE_BREAK.join(line.strip() for line in text.split("\n") if line.strip())


def difference(old: str, new: str) -> tuple[str, str, str, str]:
    """The start that they share, what differs in whole words, and their end. Long parts are cut."""
    start = shared_start(old, new)
    while start and old[start - 1].isalnum():
        start -= 1
    shared = shared_start(old[start:][::-1], new[start:][::-1])
    while shared and old[len(old) - shared].isalnum():
        shared -= 1
    head, tail = old[:start], old[len(old) - shared :]
    return (
        head if len(head) <= _REACH else "..." + head[-_REACH:],
        old[start : len(old) - shared][: 4 * _REACH],
        new[start : len(new) - shared][: 4 * _REACH],
        tail if len(tail) <= _REACH else tail[:_REACH] + "...",
    )


def diff_rows(edit: Edit, twin: Sequence[str], around: int) -> Iterator[DiffRow]:
    """Each hunk, between `around` lines of the twin that stay."""
    planted, shown_to = iter(edit.after.split("\n")), 0

    def unchanged(first: int, last: int) -> Iterator[DiffRow]:
        lines = range(first, min(last, len(twin)) + 1)
        for line, number in zip(lines, edit.in_planted(lines), strict=True):
            yield DiffRow(" ", number, twin[line - 1])

    next_starts = [hunk.twin.start for hunk in edit.hunks[1:]] + [len(twin) + 1]
    for hunk, next_start in zip(edit.hunks, next_starts, strict=True):
        first = max(shown_to + 1, hunk.twin.start - around)
        if shown_to and first > shown_to + 1:
            yield DiffRow(" ", None, "...")
        yield from unchanged(first, hunk.twin.start - 1)
        yield from (DiffRow("-", line, twin[line - 1]) for line in hunk.twin)
        yield from (DiffRow("+", line, next(planted)) for line in hunk.planted)
        shown_to = min(hunk.twin.stop + around, next_start) - 1
        yield from unchanged(hunk.twin.stop, shown_to)


UNJUDGED = (
    "Findings on clean code are unjudged until someone rules on them. "
    "They count as false alarms, but many are real bugs."
)
KIND_TITLES = {
    NoiseKind.FALSE_ALARM: "False alarms",
    NoiseKind.SPURIOUS: "Spurious and unplaced findings",
    NoiseKind.RIGHT: "Right findings on clean code, not counted",
    NoiseKind.OUTSIDE_CHANGE: "Findings outside the change, not counted",
    NoiseKind.ON_CONTEXT: "Findings on context files, not counted",
}


def place(at: Plant | FileLine) -> str:
    return f"{at.path}:{at.line}"


def said(mark: StoredFinding) -> str:
    return ": ".join(filter(None, (mark.rule, mark.message)))


def origin(plant: Plant) -> str:
    """What else the key says of a plant."""
    commit = (plant.commit or "")[:SHORT_COMMIT]
    if commit and plant.introduced:
        brought_in = f"brought in by {plant.introduced[:SHORT_COMMIT]}"
        vetted = f"vetted and told by {plant.judge}; " if plant.judge else ""
        return f"{vetted}{brought_in}, and fixed in {commit}: {plant.subject}"
    if commit:
        return f"{'fixed' if plant.real else 'added'} in {commit}: {plant.subject}"
    facts = []
    if plant.proof:
        facts.append("proven by a witness" if plant.proof == Proof.WITNESS else "unproven")
        if plant.scope == PlantScope.PROJECT:
            facts.append("needs another file")
        if plant.author:
            facts.append(f"written by {plant.author}")
        if plant.screen:
            seen = "caught" if plant.screen == Screen.OBVIOUS else "missed"
            facts.append(f"{plant.screen}: a blind review of its diff {seen} it")
    if plant.tests:
        facts.append(f"tests: {plant.tests}")
    return "; ".join(facts)


def clean_file(at: FileLine, clean: Mapping[str, Sequence[CleanFile]]) -> CleanFile | None:
    """None where a finding names no line of its batch."""
    return next((file for file in clean.get(at.path, ()) if file.version == at.version), None)


def version_at(at: FileLine, clean: Mapping[str, Sequence[CleanFile]]) -> str:
    file = clean_file(at, clean)
    return version(file, clean[at.path]) if file else ""


def version(file: CleanFile, same_path: Sequence[CleanFile]) -> str:
    """Which version of its file this is, or nothing where the run has only today's."""
    if not file.commit:
        has_others = any(other.version != file.version for other in same_path)
        return "in the working tree" if has_others else ""
    commit, plant = file.commit[:SHORT_COMMIT], file.plant
    if plant.introduced and file.path == plant.path:
        return f"in commit {commit}, with the fix {(plant.commit or '')[:SHORT_COMMIT]} applied"
    # The controls of a mined fix come from its parent.
    is_control = plant.real and not plant.introduced and file.path != plant.path
    return f"just before commit {commit}" if is_control else f"in commit {commit}"
