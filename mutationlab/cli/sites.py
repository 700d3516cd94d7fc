"""`mutationlab sites`."""

import argparse
from collections import Counter

from mutationlab.cli import config, flags
from mutationlab.cli.console import Console
from mutationlab.options import SourceOptions
from mutationlab.origins.packs import load_packs
from mutationlab.origins.sites import scan
from mutationlab.project import discover
from mutationlab.reports.text import plain, table
from mutationlab.system.files import pretty
from mutationlab.system.words import count


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_sources(parser)
    flags.add(parser, SourceOptions)
    parser.add_argument("--json", action="store_true", help="print JSON")


def main(args: argparse.Namespace) -> int:
    settings, console = config.load(args.config), Console()
    options = settings.options(args, SourceOptions)
    selection = discover.select(
        settings.sources(args), options.root, options.include, options.exclude
    )
    classes = load_packs(options.pack, options.classes)
    paths, skipped = discover.find(selection, console)
    found = scan(
        selection.root,
        paths,
        classes,
        jobs=options.jobs,
        max_file_lines=options.max_file_lines,
        progress=console,
    )
    skipped = sorted(skipped + found.skipped)
    if args.json:
        sites = [
            {
                "class": s.defect,
                "path": s.path,
                "line": s.line,
                "before": s.before,
                "after": s.after,
            }
            for s in found.sites
        ]
        reasons = [{"path": path, "reason": reason} for path, reason in skipped]
        print(pretty({"sites": sites, "skipped": reasons}), end="")
        return 0
    for site in found.sites:
        print(plain(f"{site.path}:{site.line}: {site.defect}: {site.after.strip()}", 200))
    for path, reason in skipped:
        print(plain(f"skipped {path}: {reason}"))
    counts = Counter(site.defect for site in found.sites)
    print(
        "", *table(["class", "sites"], [[c.name, f"{counts[c.name]:,}"] for c in classes]), sep="\n"
    )
    print(f"\n{count(len(found.sites), 'site')} in {count(len(found.files), 'file')}.")
    return 0
