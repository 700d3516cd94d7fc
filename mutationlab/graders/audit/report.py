"""An audit as a terminal table, as verdicts.md and as metrics.json."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError
from mutationlab.graders.audit.plan import AuditPlan
from mutationlab.graders.audit.run import GraderAudit
from mutationlab.graders.labels import ERROR, FORMAT
from mutationlab.reports.text import escape_controls, markdown, markdown_table, table
from mutationlab.store.manifest import is_run
from mutationlab.system.files import pretty, write_atomic

_WIDTH = 60


def claim(out: Path) -> None:
    """Fail before the long part, and never write over a reviewers' run."""
    if is_run(out):
        raise MutationLabError(f"--out {out} holds a run of reviewers; give a folder of its own")
    if out.exists() and not out.is_dir():
        raise MutationLabError(f"--out {out} is a file, not a folder")
    out.mkdir(parents=True, exist_ok=True)


def write(out: Path, plan: AuditPlan, results: Sequence[GraderAudit]) -> None:
    write_atomic(out / "metrics.json", pretty(metrics(plan, results)))
    write_atomic(out / "verdicts.md", "\n".join(_document(plan, results)) + "\n")


def metrics(plan: AuditPlan, results: Sequence[GraderAudit]) -> dict[str, Any]:
    each = {result.name: _figures(result) for result in results}
    body = {"graders": each} if results[1:] else {"grader": results[0].name, **_figures(results[0])}
    repeats = len(results[0].outcomes[0].runs)
    return {"format": FORMAT, "repeats": repeats, "skipped": plan.skipped, **body}


def _figures(result: GraderAudit) -> dict[str, Any]:
    guilty, innocent = result.of(innocent=False), result.of(innocent=True)
    return {
        "complete": not result.unfinished,
        "mutation_score": round(len(result.catches) / len(guilty), 4),
        "survivors": result.survivors,
        "false_fail_rate": round(len(result.false_fails) / len(innocent), 4),
        "false_fails": result.false_fails,
        "errors": [run.verdict for o in result.outcomes for run in o.runs].count(ERROR),
        "slow": list(result.slow),
        "mutants": {
            outcome.mutant.name: {
                "want": outcome.mutant.want,
                "got": outcome.got,
                "stable": outcome.stable,
                "caught": outcome.caught,
                "verdicts": [run.verdict for run in outcome.runs],
                "change": outcome.mutant.note,
                "error": outcome.problem,
            }
            for outcome in result.outcomes
        },
    }


def terminal(plan: AuditPlan, results: Sequence[GraderAudit]) -> list[str]:
    header, rows = _grid(results)
    lines = [*listing(plan), "", *table(header, rows, left=len(header))]
    for result in results:
        lines += ["", escape_controls(result.name)]
        lines += [f"  {escape_controls(line)}" for line in _summary(result)]
    return lines


def listing(plan: AuditPlan) -> list[str]:
    lines = ["Mutants:", *(f"  {mutant.name}: {mutant.note}" for mutant in plan.mutants)]
    if reasons := _by_reason(plan):
        lines += ["", "Not applied:", *(f"  {names}: {why}" for names, why in reasons.items())]
    return [escape_controls(line) for line in lines]


def _by_reason(plan: AuditPlan) -> dict[str, str]:
    reasons = plan.skipped
    return {", ".join(n for n in reasons if reasons[n] == why): why for why in reasons.values()}


def _document(plan: AuditPlan, results: Sequence[GraderAudit]) -> list[str]:
    def escaped(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
        head, *cells = ([markdown(cell) for cell in row] for row in (header, *rows))
        return markdown_table(head, cells)

    lines = ["# Grader audit", "", "A mutant is caught only if every verdict matches its label."]
    lines += ["", *escaped(*_grid(results))]
    for result in results:
        lines += ["", f"## {markdown(result.name)}", ""]
        lines += [f"- {markdown(line)}" for line in _summary(result)]
    changes = [(mutant.name, mutant.note) for mutant in plan.mutants]
    lines += ["", "## Mutants", "", *escaped(("mutant", "change"), changes)]
    if reasons := list(_by_reason(plan).items()):
        lines += ["", "## Not applied", "", *escaped(("mutant", "why"), reasons)]
    return lines


def _grid(results: Sequence[GraderAudit]) -> tuple[list[str], list[list[str]]]:
    header = ["mutant", "want"]
    rows = [[outcome.mutant.name, outcome.mutant.want] for outcome in results[0].outcomes]
    for result in results:
        header += [f"{result.name} got" if results[1:] else "got", "stable", "caught"]
        for row, outcome in zip(rows, result.outcomes, strict=True):
            flags = ("yes" if flag else "NO" for flag in (outcome.stable, outcome.caught))
            row += [escape_controls(outcome.got, _WIDTH), *flags]
    return header, rows


def _summary(result: GraderAudit) -> list[str]:
    guilty, innocent = result.of(innocent=False), result.of(innocent=True)
    caught, failed = len(result.catches), result.false_fails
    lines = [
        f"mutation score: {caught}/{len(guilty)} ({caught / len(guilty):.2f})",
        f"survivors: {', '.join(result.survivors) or 'none'}",
        f"false-fail rate: {len(failed)}/{len(innocent)} ({len(failed) / len(innocent):.2f})"
        + (f": {', '.join(failed)}" if failed else ""),
    ]
    if result.unfinished:
        lines.append(f"incomplete: the budget ran out for {', '.join(result.unfinished)}")
    for name, seconds in result.slow.items():
        usual = f"against {result.reference_seconds:.1f} s for the reference"
        lines.append(f"slow: {name} took {seconds:.1f} s, {usual}")
    return lines + [f"error on {o.mutant.name}: {o.problem}" for o in result.outcomes if o.problem]
