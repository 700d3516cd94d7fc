"""`mutationlab check`."""

import argparse
from collections.abc import Sequence

from mutationlab.analysis.ranking import result_of
from mutationlab.cli import flags
from mutationlab.options import KeyOptions
from mutationlab.reports.files import drift, recorded_settings
from mutationlab.reports.text import plain
from mutationlab.scoring import evidence

_SHOWN = 200


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_run(parser)
    flags.add(parser, KeyOptions)


def main(args: argparse.Namespace) -> int:
    result = result_of(*evidence.load(args.run, args.key), recorded_settings(args.run))
    if found := drift(args.run, result):
        return report(found)
    print("No drift: the seal holds, and the reports follow from the saved reviews.")
    for card in result.cards:
        if not card.metrics.complete:
            print(f"{card.name} is incomplete, as the reports say.")
    return 0


def report(found: Sequence[str]) -> int:
    for line in found[:_SHOWN]:
        print(plain(f"drift: {line}"))
    if len(found) > _SHOWN:
        print(f"drift: and {len(found) - _SHOWN:,} more")
    return 1
