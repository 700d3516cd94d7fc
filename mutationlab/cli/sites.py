"""`mutationlab sites`."""

import argparse
from dataclasses import replace

from mutationlab.cli import config, flags
from mutationlab.cli.console import Console
from mutationlab.errors import MutationLabError
from mutationlab.options import SourceOptions, WitnessOptions
from mutationlab.origins.packs import load_packs
from mutationlab.origins.scan import Scan, scan
from mutationlab.project import discover
from mutationlab.reports import sites
from mutationlab.reports.uncovered import not_covered
from mutationlab.system.files import pretty


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_sources(parser)
    flags.add(parser, SourceOptions, WitnessOptions)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--why", action="store_true", help="also list the edits that were refused, and why"
    )
    parser.add_argument("--prove", action="store_true", help="with --from, also run the witnesses")


def main(args: argparse.Namespace) -> int:
    settings, console = config.load(args.config), Console()
    options = settings.options(args, SourceOptions)
    selection = discover.select(
        settings.sources(args),
        options.root,
        options.include,
        options.exclude,
        options.from_,
        options.split,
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
    # These two origins are loaded only on demand, which saves a plain scan a tenth of a second.
    if options.replay is not None:
        from mutationlab.origins.replay.mine import mine

        mined = mine(selection, options.replay, options.max_file_lines, console)
    imports = None
    if options.from_:
        from mutationlab.origins.imported.gather import gather
        from mutationlab.origins.imported.sources import ProjectFiles
        from mutationlab.planting.imported import proven

        imports = gather(options.from_, ProjectFiles(selection, tree, options.max_file_lines))
        if args.prove:
            imports = proven(imports, settings.options(args, WitnessOptions), console)
    elif args.prove:
        raise MutationLabError("--prove needs --from PATH")
    if args.json:
        print(pretty(sites.as_json(found, mined, imports, args.why)), end="")
        return 0
    lines = list(sites.of_classes(found, classes, args.why)) if classes else []
    if imports:
        lines += sites.of_imports(imports)
    if mined:
        lines += sites.of_replay(mined)
    if not options.has_own_cases and (
        other := discover.lines_by_language(selection.root, tree.other)
    ):
        lines.append(not_covered(other, replayed=False))
    print(*lines, sep="\n")
    return 0
