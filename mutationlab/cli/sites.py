"""`mutationlab sites`."""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from mutationlab.cli import config, flags
from mutationlab.cli.console import Console
from mutationlab.options import SourceOptions
from mutationlab.origins.packs import DefectClass, load_packs
from mutationlab.origins.scan import Scan, scan
from mutationlab.project import discover
from mutationlab.reports.edits import in_one_line
from mutationlab.reports.text import plain, table
from mutationlab.store.key import stored_edit
from mutationlab.system.files import pretty
from mutationlab.system.words import count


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
    paths, unread = discover.find(selection, console)
    found = scan(
        selection.root,
        paths,
        classes,
        jobs=options.jobs,
        max_file_lines=options.max_file_lines,
        progress=console,
    )
    found = replace(found, skipped=sorted(unread + found.skipped))
    if args.json:
        print(pretty(_as_json(found, args.why)), end="")
    else:
        _print(found, classes, args.why)
    return 0


def _as_json(found: Scan, why: bool) -> dict[str, object]:
    listed: dict[str, object] = {
        "sites": [{"class": s.defect, "path": s.path, **stored_edit(s.edit)} for s in found.sites],
        "skipped": [{"path": path, "reason": reason} for path, reason in found.skipped],
    }
    if why:
        listed["refused"] = [
            {"class": each.defect, "path": each.path, "line": each.line, "reason": each.reason}
            for each in found.refused
        ]
    return listed


def _print(found: Scan, classes: Sequence[DefectClass], why: bool) -> None:
    for site in found.sites:
        print(plain(f"{site.path}:{site.line}: {site.defect}: {in_one_line(site.edit)}", 200))
    for each in found.refused if why else ():
        print(plain(f"refused {each.path}:{each.line}: {each.defect}: {each.reason}"))
    for path, reason in found.skipped:
        print(plain(f"skipped {path}: {reason}"))
    counts = Counter(site.defect for site in found.sites)
    rows = [[defect.name, f"{counts[defect.name]:,}"] for defect in classes]
    print("", *table(["class", "sites"], rows), sep="\n")
    print(f"\n{count(len(found.sites), 'site')} in {count(len(found.files), 'file')}.")
    if found.refused and not why:
        print(f"The engine refused {count(len(found.refused), 'edit')}; --why gives the reasons.")
