"""`mutationlab score`."""

import argparse
from pathlib import Path
from typing import Any

from mutationlab.analysis import gates
from mutationlab.analysis.ranking import ScoreOptions, result_of
from mutationlab.cli import flags
from mutationlab.cli.console import warn
from mutationlab.cli.options import amount, positive, rate, whole
from mutationlab.reports import terminal
from mutationlab.reports.files import write_reports
from mutationlab.reports.text import plain
from mutationlab.scoring import evidence


def add_rule(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the hit rule").add_argument
    add("--tolerance", type=whole, metavar="N", help="also match findings N lines away (default 0)")
    add("--max-range", type=positive, metavar="N", help="a range of up to N lines flags them all")
    add("--require-class", action=argparse.BooleanOptionalAction, help="a hit must name the class")


def rule_given(args: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(args, name) for name in ("tolerance", "max_range", "require_class")}
    return {name: value for name, value in values.items() if value is not None}


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_rule(parser)
    parser.add_argument(
        "--panel",
        action="append",
        default=[],
        metavar="[NAME=]VOTE:A,B",
        help="also score the majority or union of saved reviews, or of one reviewer's repeats",
    )
    add = parser.add_argument_group("gates").add_argument
    add("--min-score", type=rate, metavar="RATE", help="exit 1 below this net catch rate, 0 to 1")
    add("--max-noise", type=amount, metavar="N", help="exit 1 above this noise per 1,000 lines")
    add("--gate", action="append", default=[], metavar="NAME", help="gate only these; repeats")
    flags.add_max_errors(parser)


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_run(parser)
    flags.add_key(parser)
    add_flags(parser)


def main(args: argparse.Namespace) -> int:
    return carry_out(args, args.run)


def carry_out(args: argparse.Namespace, run: Path) -> int:
    settings = ScoreOptions(max_errors=args.max_errors, panels=args.panel, **rule_given(args))
    result = result_of(*evidence.load(run, args.key), settings)
    gated = gates.gated(result.cards, args.gate)
    write_reports(run, result)
    print(terminal.scorecard(result))
    for card in result.cards:
        if card.metrics.repeats > 2 and not args.panel:
            print(f"To see what the repeats are worth: --panel majority:{card.name}")
    print(
        plain(f"Reports in {run}: verdicts.md, metrics.json, scorecard.svg, report.html"),
        flush=True,
    )
    failed = gates.failures(gated, args.min_score, args.max_noise, args.max_errors)
    for reason in failed:
        warn(f"gate failed: {reason}")
    watched = gated if args.gate else result.cards
    incomplete = any(card.metrics.failed_reviews > args.max_errors for card in watched)
    return 1 if failed else 3 if incomplete else 0
