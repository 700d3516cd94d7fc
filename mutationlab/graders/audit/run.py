"""Run graders on a plan's mutants, and count what they notice."""

import itertools
import math
import os
import re
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.graders.audit.plan import AuditPlan, Mutant
from mutationlab.graders.labels import ERROR, FAIL, PASS, matches, verdict_in
from mutationlab.graders.submissions import COPY_NAME
from mutationlab.system import process
from mutationlab.system.words import QUIET, Progress, redact, tail

PLACEHOLDER = "{submission}"
REFERENCE_RUNS = 2
REPEATS = 2
TIMEOUT = 300.0
NOT_RUN = "NOT RUN"

_TRACEBACK = "Traceback (most recent call last):"


@dataclass(frozen=True)
class Grader:
    name: str
    words: Sequence[str]
    by_exit_status: bool = False  # It prints no verdict: 0 is PASS, and 1 is FAIL.


@dataclass(frozen=True)
class Run:
    verdict: str
    seconds: float = 0.0
    problem: str = ""


@dataclass(frozen=True)
class MutantOutcome:
    mutant: Mutant
    runs: list[Run]

    @property
    def got(self) -> str:
        return " / ".join(dict.fromkeys(run.verdict for run in self.runs))

    @property
    def problem(self) -> str | None:
        return next((run.problem for run in self.runs if run.problem), None)

    @property
    def stable(self) -> bool:
        return {run.verdict for run in self.runs} == {self.runs[0].verdict} - {NOT_RUN}

    @property
    def caught(self) -> bool:
        return all(matches(self.mutant.want, run.verdict) for run in self.runs)

    @property
    def wrong(self) -> bool:
        """Not the opposite of `caught`: runs that the budget left out are nobody's fault."""
        verdicts = {run.verdict for run in self.runs} - {NOT_RUN}
        return not all(matches(self.mutant.want, verdict) for verdict in verdicts)


@dataclass(frozen=True)
class GraderAudit:
    """One grader's audit. Errors and missing runs stay in the denominators."""

    name: str
    reference_seconds: float
    outcomes: list[MutantOutcome]

    def of(self, *, innocent: bool) -> list[MutantOutcome]:
        return [outcome for outcome in self.outcomes if outcome.mutant.innocent == innocent]

    @property
    def catches(self) -> list[str]:
        return [outcome.mutant.name for outcome in self.of(innocent=False) if outcome.caught]

    @property
    def survivors(self) -> list[str]:
        return [outcome.mutant.name for outcome in self.of(innocent=False) if outcome.wrong]

    @property
    def false_fails(self) -> list[str]:
        return [outcome.mutant.name for outcome in self.of(innocent=True) if outcome.wrong]

    @property
    def unfinished(self) -> list[str]:
        return [o.mutant.name for o in self.outcomes if Run(NOT_RUN) in o.runs]

    @property
    def slow(self) -> dict[str, float]:
        """By its quickest run, since one slow run may be the machine's doing."""
        found = {o.mutant.name: min(run.seconds for run in o.runs) for o in self.outcomes}
        return {name: s for name, s in found.items() if _is_slow(s, self.reference_seconds)}


def _is_slow(seconds: float, reference: float) -> bool:
    return seconds > max(3 * reference, reference + 1)


def open_graders(specs: Sequence[str], *, by_exit_status: bool = False) -> list[Grader]:
    """Read each `[NAME=]COMMAND`. By default the name comes from the script or the program."""
    found: dict[str, Grader] = {}
    for spec in specs:
        named = re.fullmatch(r"([\w.-]+)=(.*)", spec, re.DOTALL)
        words = process.split(named[2] if named else spec)
        if named and named[1].isupper() and not shutil.which(words[0]):
            raise MutationLabError(
                f"{named[1]}= names the grader; to set a variable, start with env"
            )
        words[0] = process.find_program(words[0])
        script = next(iter(files_in(words[1:])), Path(words[0]))
        name = named[1] if named else script.stem
        if named and name in found:
            raise MutationLabError(f"two graders are named {name}")
        if name in found:
            name = f"{name}-{len(found) + 1}"
        found[name] = Grader(name, words, by_exit_status)
    return list(found.values())


def files_in(words: Sequence[str]) -> list[Path]:
    return [Path(word) for word in words if os.path.isfile(word)]


def count_runs(plan: AuditPlan, graders: Sequence[Grader], repeats: int) -> int:
    return len(graders) * (REFERENCE_RUNS + repeats * len(plan.mutants))


def audit(
    plan: AuditPlan,
    graders: Sequence[Grader],
    *,
    repeats: int = REPEATS,
    timeout: float = TIMEOUT,
    budget: float | None = None,
    progress: Progress = QUIET,
) -> list[GraderAudit]:
    deadline = time.monotonic() + (budget or math.inf)
    results = []
    for grader in graders:
        seconds = _reference(plan.reference, grader, timeout, deadline)
        outcomes = [MutantOutcome(mutant, []) for mutant in plan.mutants]
        results.append(GraderAudit(grader.name, seconds, outcomes))
    # Innocent ones go first, so that a budget never leaves catches without their control.
    order = sorted(range(len(plan.mutants)), key=lambda at: not plan.mutants[at].innocent)
    tasks = [(at, pair) for at in order for pair in zip(graders, results, strict=True)]
    total, done, errors = len(tasks) * repeats, 0, 0
    for at, (grader, result) in tasks:
        for _ in range(repeats):
            done += 1
            # Half of what is left, so that one run that hangs cannot spend the whole budget.
            limit = min(timeout, (deadline - time.monotonic()) / (2 if done < total else 1))
            run = Run(NOT_RUN)
            if limit >= min(timeout, result.reference_seconds):
                run = _graded(plan.mutants[at], grader, limit)
            starved = limit < timeout and not _is_slow(limit, result.reference_seconds)
            if run.verdict == ERROR and run.seconds > limit and starved:
                run = Run(NOT_RUN)
            result.outcomes[at].runs.append(run)
            errors += run.verdict == ERROR
            progress.step("grading mutants", done, total, errors)
    return results


def _reference(reference: Mutant, grader: Grader, timeout: float, deadline: float) -> float:
    seconds = []
    for number in range(1, REFERENCE_RUNS + 1):
        run = _graded(reference, grader, min(timeout, deadline - time.monotonic()))
        if time.monotonic() > deadline:
            raise MutationLabError("--budget ran out on the untouched submission; raise it")
        if run.verdict != PASS:
            got = f"{run.verdict} ({run.problem})" if run.problem else run.verdict
            rule = f"the untouched submission must pass twice, but run {number} gave {got}"
            raise MutationLabError(f"grader {grader.name}: {rule}")
        seconds.append(run.seconds)
    return min(seconds)


def _graded(mutant: Mutant, grader: Grader, limit: float) -> Run:
    with mutant.copy() as folder:
        if any(PLACEHOLDER in word for word in grader.words):
            cwd, words = Path.cwd(), [w.replace(PLACEHOLDER, str(folder)) for w in grader.words]
        else:
            cwd, words = folder, process.anchor(grader.words, mutant.base.files)
        env = process.environment(cwd) | {"PYTHONDONTWRITEBYTECODE": "1"}
        done = process.run(words, cwd=cwd, env=env, timeout=limit)  # A grader is the user's own.
    out, err = (
        redact(data.decode("utf-8-sig", "replace")).replace(str(folder), folder.name).strip()
        for data in (done.out, done.err)
    )
    if done.timed_out:
        return Run(ERROR, done.seconds, f"timed out after {limit:.3g} s")
    if done.overflowed:
        return Run(ERROR, done.seconds, "printed more than 16 MB")
    crashed, problem, output = _crashed(done, err, words), f"exit status {done.code}", err or out
    if grader.by_exit_status:
        if done.code in (0, 1) and (not crashed or _blames_submission(err)):
            return Run(FAIL if done.code else PASS, done.seconds)
    elif verdict := verdict_in(line := out.rpartition("\n")[2]):
        if done.code == 0 or (done.code == 1 and verdict != PASS and not crashed):
            return Run(verdict, done.seconds)
        problem, output = f"{problem} after {verdict}", err
    elif done.code == 0:
        problem = f"the last line is {tail(line, 100)!r}, not PASS or FAIL:<rule>"
        problem, output = f"{problem}; for a test runner, give --exit-status", ""
    return Run(ERROR, done.seconds, f"{problem}: {tail(output)}" if output else problem)


def _blames_submission(err: str) -> bool:
    """A plain script fails a submission by an `assert`, or by letting its exception through."""
    trace = err.rpartition(_TRACEBACK)[2]
    return bool(re.search(rf'^AssertionError\b|File "{COPY_NAME}[/\\]', trace, re.MULTILINE))


def _crashed(done: process.ProcessResult, err: str, words: Sequence[str]) -> bool:
    """Python exits with 1 on a crash, as an honest FAIL may. The grader's own traceback tells."""
    trace = err.rpartition(_TRACEBACK)[2]
    top = re.match(r'[\s|]+File "(.*)", line \d+, in (<module>|_run_module_as_main)', trace)
    if done.code != 1 or top is None:
        return False
    for wrapper in (path for path in files_in(words) if path.stat().st_size < 100_000):
        handed_over = re.findall(r"(?m)^\s*exec (.*)", wrapper.read_text("utf-8", "replace"))
        words = [*words, *re.findall(r"""[^\s"']+""", " ".join(handed_over))]
    scripts = {Path(word).name for word in words}
    for program, flag in itertools.pairwise(w for w in words if not re.fullmatch("-[A-Zu]+", w)):
        if "python" in Path(program).name:
            scripts.add({"-c": "<string>", "-m": "<frozen runpy>"}.get(flag, ""))
    return Path(top[1]).name in scripts
