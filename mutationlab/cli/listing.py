"""`mutationlab sites` and `defects`, which list what could be planted."""

import argparse
import textwrap
from dataclasses import replace

from mutationlab.bugs.examples import load_examples, run_example, site_of
from mutationlab.bugs.packs import ALL, DefectClass, load_packs
from mutationlab.bugs.scan import Scan, scan
from mutationlab.cli import config
from mutationlab.cli.config import add_options, add_sources
from mutationlab.cli.console import Console
from mutationlab.errors import MutationLabError
from mutationlab.options import SourceOptions, WitnessOptions
from mutationlab.project import files
from mutationlab.project.files import SkipFile
from mutationlab.reports import sites
from mutationlab.reports.places import diff_rows, not_covered
from mutationlab.reports.text import escape_controls, table
from mutationlab.system import sourcetext
from mutationlab.system.files import pretty
from mutationlab.system.words import count


def configure_sites(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add_options(parser, SourceOptions, WitnessOptions)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--why", action="store_true", help="also list the edits that were refused, and why"
    )
    parser.add_argument("--prove", action="store_true", help="with --from, also run the witnesses")


def sites_command(args: argparse.Namespace) -> int:
    settings, console = config.load_config(args.config), Console()
    options = settings.options(args, SourceOptions)
    selection = files.select(
        settings.sources(args),
        options.root,
        options.include,
        options.exclude,
        options.from_,
        options.split,
    )
    classes = load_packs(options.pack, options.classes)
    tree, found, mined = files.find(selection, console), Scan(), None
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
        from mutationlab.bugs.replay.mine import mine

        mined = mine(selection, options.replay, options.max_file_lines, console)
    imports = None
    if options.from_:
        from mutationlab.bugs.imported import ProjectFiles, gather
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
    if not options.has_own_cases and (other := files.lines_by_language(selection.root, tree.other)):
        lines.append(not_covered(other, replayed=False))
    print(*lines, sep="\n")
    return 0


def configure_defects(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="CLASS", help="show this class, with a diff")
    parser.add_argument(
        "--pack", metavar="A,B", help="core (default), extended, security, all, or your own folders"
    )
    parser.add_argument(
        "--check", action="store_true", help="run the examples and probes; exit 1 if one fails"
    )


def defects_command(args: argparse.Namespace) -> int:
    if args.pack is not None:
        packs = [pack.strip() for pack in args.pack.split(",")]
    else:
        packs = [ALL] if args.name else ["core"]
    classes = load_packs(packs, [args.name] if args.name else None)
    if args.check:
        failed = sum(not _check(defect) for defect in classes)
        print(f"{count(len(classes), 'class', 'classes')} checked, {failed} failed")
        return 1 if failed else 0
    if args.name:
        lines = _described(classes[0])
    else:
        lines = table(("class", "defect"), [(each.name, each.title) for each in classes], left=2)
        lines += ["", "For a class's story and diff: mutationlab defects CLASS"]
        if args.pack is None:
            lines.append("For more classes: mutationlab defects --pack all")
    print(*map(escape_controls, lines), sep="\n")
    return 0


def _described(defect: DefectClass) -> list[str]:
    lines = [f"{defect.name}: {defect.title}", "", *textwrap.wrap(defect.story, 88)]
    if defect.aliases:
        lines += ["", *textwrap.wrap(f"Aliases: {', '.join(defect.aliases)}", 88)]
    example = next((each for each in load_examples(defect) if each.after is not None), None)
    try:
        site = example and site_of(defect, example)
    except SkipFile as problem:
        raise MutationLabError(f"{defect.folder / 'examples.toml'}: {problem}") from None
    if example and site:
        clean = sourcetext.lines(example.source)
        rows = diff_rows(site.edit, clean, around=len(clean))
        lines += ["", *(f"{row.sign} {row.text}".rstrip() for row in rows)]
    return lines


def _check(defect: DefectClass) -> bool:
    outcomes = [run_example(defect, example) for example in load_examples(defect)]
    problems = [f"{each.example.why}: {each.problem}" for each in outcomes if each.problem]
    probed = [each for each in outcomes if each.example.probe]
    if not probed:
        problems.append(f"no probe shows the harm; add one to {defect.folder / 'examples.toml'}")
    totals = f"{count(len(outcomes), 'example')}, {count(len(probed), 'probe')}"
    print(f"{'FAIL' if problems else 'ok':4}  {defect.name}: {totals}")
    shown = [f"{each.example.gives}, planted: {each.planted_gives}" for each in probed[:1]]
    for line in problems or [f"clean: {shown[0]}"]:
        print(f"      {escape_controls(line)}", flush=True)
    return not problems
