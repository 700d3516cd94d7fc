"""`mutationlab score`."""

import argparse
from pathlib import Path

from mutationlab.analysis import gates
from mutationlab.analysis.ranking import result_of
from mutationlab.cli import flags
from mutationlab.cli.console import warn
from mutationlab.options import GateOptions, KeyOptions, ScoreOptions
from mutationlab.reports import terminal
from mutationlab.reports.files import write_reports
from mutationlab.reports.text import plain
from mutationlab.scoring import evidence

GROUPS = (KeyOptions, ScoreOptions, GateOptions)


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_run(parser)
    flags.add(parser, *GROUPS)


def main(args: argparse.Namespace) -> int:
    return carry_out(args, args.run)


def carry_out(args: argparse.Namespace, run: Path) -> int:
    options, limits = flags.read(args, ScoreOptions), flags.read(args, GateOptions)
    result = result_of(*evidence.load(run, args.key), options)
    gated = gates.gated(result.cards, limits)
    write_reports(run, result)
    print(terminal.scorecard(result))
    for card in result.cards:
        if card.metrics.repeats > 2 and not options.panels:
            print(f"To see what the repeats are worth: --panel majority:{card.name}")
    print(
        plain(f"Reports in {run}: verdicts.md, metrics.json, scorecard.svg, report.html"),
        flush=True,
    )
    failed = gates.failures(gated, limits, options.max_errors)
    for reason in failed:
        warn(f"gate failed: {reason}")
    for card in () if failed else gated:
        for doubt in gates.doubts(card, limits):
            warn(f"note: {doubt}")
    watched = gated if limits.gate else result.cards
    incomplete = any(card.metrics.failed_reviews > options.max_errors for card in watched)
    if failed:
        return 1
    return 3 if incomplete else 0
