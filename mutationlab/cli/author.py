"""`mutationlab author`."""

import argparse
from pathlib import Path

from mutationlab.authoring import brief
from mutationlab.cli import flags
from mutationlab.system.words import count


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_sources(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="the folder of plants")
    parser.add_argument("--plants", type=int, default=20)
    parser.add_argument("--brief", action="store_true", help="print the instructions, and stop")


def main(args: argparse.Namespace) -> int:
    sources = " ".join(args.sources) or "."
    print(
        brief.for_folders(sources, str(args.out or "plants"), count(args.plants, "plant")), end=""
    )
    return 0
