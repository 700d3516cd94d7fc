"""`mutationlab export`."""

import argparse
from pathlib import Path

from mutationlab.cli import flags
from mutationlab.reviewers.exports.folders import export
from mutationlab.system.words import count


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_run(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder for the readers"
    )
    parser.add_argument(
        "--prompts", action="store_true", help="also write each batch as one text, to paste"
    )


def main(args: argparse.Namespace) -> int:
    folders = export(args.run, args.out, args.prompts)
    for folder, batches in folders.items():
        print(f"{folder}: {count(batches, 'batch', 'batches')}")
    print("Give each folder to another reader. One who sees two can find the plants by comparing.")
    if len(folders) > 2:
        print(
            f"This run needs {len(folders):,} readers. "
            "Planting with --plants-per-file 1 --controls 0 brings that down to two."
        )
    print(f"Then: mutationlab review {args.run} --reviewer answers:{args.out}")
    return 0
