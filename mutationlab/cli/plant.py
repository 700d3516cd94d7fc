"""`mutationlab plant`."""

import argparse
from collections import Counter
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
    return Request(settings.sources(args), args.out, options, may_spawn=True, config=args.config)


def carry_out(wanted: Request) -> pipeline.Planted:
    planted = pipeline.plant(wanted, Console())
    surprises = [each for each in planted.skipped if "--max-file-lines" not in each[1]]
    for path, reason in surprises[:_SKIPPED_SHOWN]:
        warn(f"skipped {path}: {reason}")
    if len(planted.skipped) > len(surprises[:_SKIPPED_SHOWN]):
        warn(f"skipped {count(len(planted.skipped), 'file')} in all; `sites` lists them")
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
