"""`mutationlab sites`."""

import argparse
from dataclasses import replace

from mutationlab.cli import config, flags
from mutationlab.cli.console import Console
from mutationlab.options import SourceOptions
from mutationlab.origins.packs import load_packs
from mutationlab.origins.replay.mine import mine
from mutationlab.origins.scan import Scan, scan
from mutationlab.project import discover
from mutationlab.reports import sentences, sites
from mutationlab.system.files import pretty


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_sources(parser)
    flags.add(parser, SourceOptions)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--why", action="store_true", help="also list the edits that were refused, and why"
    )


def main(args: argparse.Namespace) -> int:
    settings, console = config.load(args.config), Console()
    options = settings.options(args, SourceOptions)
    selection = discover.select(
        settings.sources(args), options.root, options.include, options.exclude
    )
    classes = load_packs(options.pack, options.classes)
    tree, found, mined = discover.find(selection, console), Scan(), None
    if classes:
        found = scan(
            selection.root,
            tree.python,
            classes,
            jobs=options.jobs,
            max_file_lines=options.max_file_lines,
            progress=console,
        )
        found = replace(found, skipped=sorted(tree.skipped + found.skipped))
    if options.replay is not None:
        mined = mine(selection, options.replay, options.max_file_lines, console)
    if args.json:
        print(pretty(sites.as_json(found, mined, args.why)), end="")
        return 0
    lines = list(sites.of_classes(found, classes, args.why)) if classes else []
    if mined:
        lines += sites.of_replay(mined)
    elif other := discover.lines_by_language(selection.root, tree.other):
        lines.append(sentences.not_covered(other, replayed=False))
    print(*lines, sep="\n")
    return 0
