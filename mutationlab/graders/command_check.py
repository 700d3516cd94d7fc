"""Run a command check, and say what it earns: all or nothing, or its share of the tests."""

from dataclasses import asdict, replace
from fractions import Fraction
from pathlib import Path

from mutationlab.graders import junit
from mutationlab.graders.rubric import Check
from mutationlab.graders.scorecard import Checked, all_or_nothing
from mutationlab.system.jail import Jail
from mutationlab.system.process import MAX_OUTPUT, Done
from mutationlab.system.words import count


def run(jail: Jail, check: Check, copy: Path, budget: float) -> Checked:
    if not check.junit:
        return _by_exit_status(jail.run(check.cmd, copy, budget), budget)
    try:
        junit.clear(copy, check.junit)
    except junit.BadJunit as problem:
        return Checked(Fraction(0), False, f"not run, since {check.junit} {problem}")
    ended = _by_exit_status(jail.run(check.cmd, copy, budget), budget)
    if ended.code is None:  # It was stopped, so its report may be half done.
        return ended
    try:
        return _by_tests(ended, junit.read(copy, check.junit))
    except junit.BadJunit as problem:
        note = f"{ended.note}; {check.junit} {problem}"
        return replace(ended, share=Fraction(0), ok=False, note=note)


def _by_exit_status(done: Done, budget: float) -> Checked:
    code, note = None, f"timed out after {budget:g} s"
    if done.overflowed:
        note = f"stopped after {MAX_OUTPUT // 2**20} MB of output"
    elif not done.timed_out:
        code, note = done.code, f"exit status {done.code}"
    output = done.out[-65536:].decode(errors="replace")
    return Checked(all_or_nothing(code == 0), code == 0, note, output, code)


def _by_tests(ended: Checked, tests: junit.JunitCounts) -> Checked:
    # Skipped tests stay in the total, or code could skip the ones that it would fail.
    share = Fraction(tests.passed, tests.total)
    note = f"{ended.note}; {tests.passed:,} of {count(tests.total, 'test')} passed"
    if tests.skipped:
        note += f", {tests.skipped:,} skipped"
    if ended.code != 0 and not tests.failed:
        share = Fraction(0)
        note += ", but the command failed for another reason"
    ok = ended.code == 0 and tests.passed > 0 and not tests.failed
    return replace(ended, share=share, ok=ok, note=note, details={"tests": asdict(tests)})
