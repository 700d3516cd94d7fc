"""`mutationlab audit`: break a good submission on purpose, and see whether a grader notices."""

import argparse
from pathlib import Path

from mutationlab.cli.console import Console, warn
from mutationlab.graders import audit, audit_report
from mutationlab.graders.plan import prepare
from mutationlab.system.values import names, positive, seconds
from mutationlab.system.words import count


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("submission", type=Path, metavar="SUBMISSION", help="a folder that deserves to pass")
    add(
        "--grader",
        action="append",
        required=True,
        metavar="[NAME=]COMMAND",
        help="it grades {submission}, and prints PASS or FAIL:<rule> last; repeat it to compare",
    )
    add("--exit-status", action="store_true", help="take status 0 for PASS, and 1 for FAIL")
    add("--starter", type=Path, metavar="DIR", help="the same project before the fix")
    add("--labels", type=Path, metavar="FILE", help="`mutant: verdict` in YAML, TOML or JSON")
    add("--mutants", type=Path, action="append", metavar="FILE.py", help="mutants of your own")
    add("--pack", type=names, default="core", metavar="A,B", help="defect packs (default: core)")
    add("--out", type=Path, metavar="DIR", help="write verdicts.md and metrics.json here")
    add("--repeats", type=positive, default=audit.REPEATS, metavar="N", help="runs a mutant (2)")
    add("--timeout", type=seconds, default=audit.TIMEOUT, metavar="SECONDS", help="a run (300)")
    add("--budget", type=seconds, metavar="SECONDS", help="for all the grader runs together")
    add("--dry-run", action="store_true", help="list the mutants and count the grader runs")


def main(args: argparse.Namespace) -> int:
    graders = audit.open_graders(args.grader, by_exit_status=args.exit_status)
    with prepare(
        args.submission,
        starter=args.starter,
        labels=args.labels,
        mutant_files=args.mutants or (),
        packs=args.pack,
        out=args.out,
        tools=[path for grader in graders for path in audit.files_in(grader.words)],
    ) as labelled:
        plan = labelled.without_rules() if args.exit_status else labelled
        if plan != labelled:
            warn("an exit status names no rule, so each FAIL:<rule> label counts as FAIL")
        if args.dry_run:
            runs = count(audit.count_runs(plan, graders, args.repeats), "grader run")
            each = f"{count(len(plan.mutants), 'mutant')} x {count(args.repeats, 'repeat')}"
            total = f"{runs}: for each grader, the untouched submission twice and {each}"
            print(*audit_report.listing(plan), "", total, sep="\n")
            return 0
        if args.out:
            audit_report.claim(args.out)
        limits = {"repeats": args.repeats, "timeout": args.timeout, "budget": args.budget}
        results = audit.audit(plan, graders, **limits, progress=Console())
    if args.out:
        audit_report.write(args.out, plan, results)
    print(*audit_report.terminal(plan, results), sep="\n")
    if any(result.survivors or result.false_fails for result in results):
        return 1
    return 3 if any(result.unfinished for result in results) else 0
