"""`mutationlab plant`."""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mutationlab.cli import config, flags
from mutationlab.cli.console import Console, warn
from mutationlab.languages import PYTHON
from mutationlab.options import PlantOptions
from mutationlab.origins.job import Request
from mutationlab.planting import pipeline
from mutationlab.reports.text import plain
from mutationlab.reports.uncovered import not_covered
from mutationlab.system.words import count

_SKIPPED_SHOWN = 10


def add_places(parser: argparse.ArgumentParser) -> None:
    flags.add_sources(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run folder")


def configure(parser: argparse.ArgumentParser) -> None:
    add_places(parser)
    flags.add(parser, PlantOptions)


def main(args: argparse.Namespace) -> int:
    planted = carry_out(request(args, config.load(args.config)))
    python = PYTHON.name in planted.key.languages  # The bundled reviewer reads nothing else.
    reviewer = "rules" if python and not args.reuse else "SPEC"
    reuse = f" --reuse {args.reuse}" if args.reuse else ""
    print(plain(f"Next: mutationlab review {args.out} --reviewer {reviewer}{reuse}"))
    return 0


def request(args: argparse.Namespace, settings: config.Config) -> Request:
    options = settings.options(args, PlantOptions)
    if settings.path and not args.config and args.sources:
        warn(f"note: also using the settings in {settings.path}")
    return Request(settings.sources(args), args.out, options, may_spawn=True, config=args.config)


def _warn_of_skipped(skipped: Sequence[tuple[str, str]]) -> None:
    """One example of each reason, since a project may have hundreds of migrations."""
    examples: dict[str, str] = {}
    for path, reason in skipped:
        if "--max-file-lines" not in reason:  # The user asked for that.
            examples.setdefault(reason, path)
    shown = list(examples.items())[:_SKIPPED_SHOWN]
    for reason, path in shown:
        warn(f"skipped {path}: {reason}")
    if len(skipped) > len(shown):
        warn(f"skipped {count(len(skipped), 'file')} in all; `sites` lists them")


def carry_out(wanted: Request) -> pipeline.Planted:
    planted = pipeline.plant(wanted, Console())
    _warn_of_skipped(planted.skipped)
    plants = planted.key.plants
    print(
        plain(
            f"{'Already planted' if planted.resumed else 'Planted'} {count(len(plants), 'defect')} "
            f"in {count(len({plant.path for plant in plants}), 'file')}: "
            f"{count(len(planted.key.batches), 'batch', 'batches')} to review in {wanted.out}"
        )
    )
    for title, counts in (
        ("Classes", Counter(plant.defect for plant in plants)),
        ("Proof", Counter(plant.proof for plant in plants if plant.proof)),
        ("Tests", Counter(plant.tests for plant in plants if plant.tests)),
    ):
        if counts:
            print(f"{title}: {', '.join(f'{name} {n}' for name, n in sorted(counts.items()))}")
    if planted.key.not_covered:
        print(not_covered(planted.key.not_covered, wanted.options.replay is not None))
    print(f"Seal: {planted.seal}", flush=True)
    return planted
