"""`mutationlab defects`: list a pack, show one class, or run a pack's examples."""

import argparse
import textwrap

from mutationlab.errors import MutationLabError
from mutationlab.origins.examples import load_examples, run_example, site_of
from mutationlab.origins.packs import ALL, DefectClass, load_packs
from mutationlab.project.limits import Unusable
from mutationlab.reports.edits import diff_rows
from mutationlab.reports.text import plain, table
from mutationlab.system import sourcetext
from mutationlab.system.words import count


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="CLASS", help="show this class, with a diff")
    parser.add_argument(
        "--pack", metavar="A,B", help="core (default), extended, security, all, or your own folders"
    )
    parser.add_argument(
        "--check", action="store_true", help="run the examples and probes; exit 1 if one fails"
    )


def main(args: argparse.Namespace) -> int:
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
    print(*map(plain, lines), sep="\n")
    return 0


def _described(defect: DefectClass) -> list[str]:
    lines = [f"{defect.name}: {defect.title}", "", *textwrap.wrap(defect.story, 88)]
    if defect.aliases:
        lines += ["", *textwrap.wrap(f"Aliases: {', '.join(defect.aliases)}", 88)]
    example = next((each for each in load_examples(defect) if each.after is not None), None)
    try:
        site = example and site_of(defect, example)
    except Unusable as problem:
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
        print(f"      {plain(line)}", flush=True)
    return not problems
