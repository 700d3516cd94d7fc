"""What the reports say of a plant or a finding: where it is, and where its code comes from."""

from collections.abc import Mapping, Sequence

from mutationlab.scoring.noise import FileLine, NoiseKind
from mutationlab.store.journal import StoredFinding
from mutationlab.store.key import Plant, PlantScope, Proof, Screen
from mutationlab.store.rulings import SHORT_COMMIT, CleanFile
from mutationlab.system.words import count


def too_obvious(screens: Sequence[str | None]) -> str | None:
    obvious, screened = screens.count(Screen.OBVIOUS), len(screens) - screens.count(None)
    if 3 * obvious <= screened:
        return None
    return (
        f"{obvious:,} of {count(screened, 'screened plant')} showed from the diff alone, where the "
        "aim is a third at most. A model may remember public code, so private code is harder."
    )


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
