"""`mutationlab demo`."""

import argparse
import contextlib
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any

from mutationlab import api, pipeline
from mutationlab.bugs.packs import bundled
from mutationlab.cli.results import report_drift
from mutationlab.errors import MutationLabError
from mutationlab.graders.audit import report
from mutationlab.graders.audit.plan import prepare
from mutationlab.graders.audit.run import PLACEHOLDER, Grader, audit
from mutationlab.options import ScoreOptions
from mutationlab.reports import places, sections, terminal
from mutationlab.reports.places import in_one_line
from mutationlab.reports.text import escape_controls, table
from mutationlab.reviewers.builtin import BUNDLED
from mutationlab.scoring.compare import ScoredRun, caveat_on
from mutationlab.store.manifest import FORMAT, holds_secret, read_stored
from mutationlab.store.places import LOCAL
from mutationlab.system.files import (
    list_tree,
    pretty,
    read_tree,
    read_typed,
    remove_tree,
    scratch_folder,
    write_atomic,
    write_tree,
)
from mutationlab.system.words import count

GRADERS = "graders"  # The other demo's folder, inside this one's.
_RECEIPT = ".demo.json"


def _with_receipt(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {_RECEIPT: pretty({"format": FORMAT, "files": sorted(files)}).encode(), **files}


def _held(out: Path) -> set[str]:
    if out.exists() and not out.is_dir():
        raise MutationLabError(f"{out}: is a file; --out must be a folder")
    return {name for name in list_tree(out) if not name.startswith(f"{GRADERS}/")}


def _replace_output(out: Path, files: Mapping[str, bytes]) -> None:
    held = _held(out)
    earlier = (
        {_RECEIPT, *read_stored(out / _RECEIPT).get("files", ())} if _RECEIPT in held else set()
    )
    in_the_way = (held - earlier) & files.keys() if earlier else held
    if in_the_way:
        raise MutationLabError(
            f"{out}: holds {min(in_the_way)}, which the demo did not write; give another --out"
        )
    for name in (held & earlier) - files.keys() - {_RECEIPT}:
        (out / name).unlink()
        with contextlib.suppress(OSError):
            for folder in Path(name).parents[:-1]:
                (out / folder).rmdir()
    for name, data in _with_receipt(files).items():
        write_atomic(out / name, data, private=holds_secret(data))


def differences(out: Path, files: Mapping[str, bytes]) -> list[str]:
    held, made = _held(out), _with_receipt(files)
    found = [f"{out / name}: missing" for name in made.keys() - held]
    found += [f"{out / name}: extra" for name in held - made.keys()]
    found += [
        f"{out / n}: changed" for n in held & made.keys() if (out / n).read_bytes() != made[n]
    ]
    return sorted(found)


def _audit_lab(folder: Path) -> list[str]:
    """Write metrics.json and verdicts.md, and return the lines to print."""
    lab = bundled("sample") / "lab"
    python = [sys.executable, "-I", "-S", "-B"]
    graders = [
        Grader(name, [*python, str(lab / f"{name}_grader.py"), "--submission", PLACEHOLDER])
        for name in ("naive", "sound")
    ]
    with prepare(lab / "good", starter=lab / "starter", labels=lab / "labels.yml") as plan:
        # Nothing counts as slow here, since the output must not depend on the machine's load.
        results = [replace(result, reference_seconds=inf) for result in audit(plan, graders)]
    report.write(folder, plan, results)
    return report.terminal(plan, results)


_CHECKOUT = Path(__file__).resolve().parents[2]


def configure_demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("runs"), metavar="DIR", help="default: runs"
    )
    parser.add_argument("--check", action="store_true", help="regenerate elsewhere, and compare")
    parser.add_argument(
        "--graders", action="store_true", help="audit two graders, into DIR/graders"
    )


def demo_command(args: argparse.Namespace) -> int:
    out = args.out / GRADERS if args.graders else args.out
    with scratch_folder() as folder:
        story = _audit_lab(folder) if args.graders else _generate(folder)
        files = read_tree(folder)
    if not args.check:
        _replace_output(out, files)
        start = "verdicts.md" if args.graders else "report.html"
        print(*story, "", escape_controls(f"Wrote {out}. Start with {out / start}"), sep="\n")
        return 0
    found = differences(out, files)
    in_checkout = (_CHECKOUT / "defects").is_dir() and _CHECKOUT in (
        Path.cwd().resolve(),
        out.resolve().parent,
    )
    if in_checkout and not args.graders and not found:
        sentence = _headline(read_stored(out / "metrics.json"))
        if sentence not in " ".join(read_typed(_CHECKOUT / "README.md").split()):
            found.append(f"README.md: its headline figures must read: {sentence}")
    if found:
        return report_drift(found)
    print(escape_controls(f"No drift: {out} is what the demo makes."))
    return 0


def _generate(folder: Path) -> list[str]:
    files = {f"app/{file.name}": file.read_bytes() for file in bundled("sample").glob("app/*.py")}
    with scratch_folder() as scratch:  # A copy, or the run would record the checkout's commit.
        sample = scratch / "sample-app"  # The run records this name.
        write_tree(sample, files)
        sources = [sample / path for path in sorted(files)]
        api.plant(sources, folder, root=sample, plants="all", seed="demo")
    remove_tree(folder / LOCAL)
    for name in BUNDLED:
        api.review(folder, name)
    result = pipeline.score(folder, ScoreOptions())
    pipeline.report(folder, result)
    return list(_story(result, len(sources)))


def _story(result: ScoredRun, files: int) -> Iterator[str]:
    run, cards = result.run, result.cards
    twins = len({plant.twin for plant in run.plants})
    planted = f"{len(run.plants)} defects of {len(run.key.classes)} classes"
    yield f"1. Plant   {planted} in a {files}-file application, one line each:"
    rows = [
        [p.defect, places.place(p), escape_controls(in_one_line(p.edit), 64)] for p in run.plants
    ]
    yield from _indented(table(["class", "place", "the planted line"], rows, left=3))
    yield (
        f"2. Seal    {len(run.plants)} planted batches and {count(twins, 'clean twin')}. "
        f"The key is withheld, under seal {run.seal[:16]}...\n"
    )
    yield f"3. Review  {', '.join(BUNDLED)}: each sees one batch at a time, and never the key.\n"
    yield "4. Score   A hit flags the planted line, and not the same line of the clean twin:"
    rows = [
        [plant.defect, places.place(plant), *(card.by_plant[index][0].verdict for card in cards)]
        for index, plant in enumerate(run.plants)
    ]
    yield from _indented(table(["class", "place", *(card.name for card in cards)], rows, left=9))
    yield "5. Report  The net catch rate, beside the noise (stray findings per 1,000 lines):"
    known = {column.name: column for column in (*sections.RANKING, *sections.VERDICTS)}
    # The sample is too small for intervals, and nothing fails.
    shown = (sections.RATE.name, "hits", "misses", "cried wolf", "false alarms", "noise")
    ranking = sections.by_reviewer("", cards, [known[name] for name in shown])
    yield from _indented(table(ranking.header, ranking.rows))
    for card in cards:
        if card.blind_spots:
            yield f"Blind spot of {card.name}: {', '.join(card.blind_spots)}."
    yield from terminal.wrapped(caveat_on(cards) or "")


def _indented(lines: list[str]) -> list[str]:
    return ["", *(f"   {line}" for line in lines), ""]


def _headline(metrics: dict[str, Any]) -> str:
    rules, silent, everything = (metrics["reviewers"][name] for name in BUNDLED)
    missed = [name for name, each in rules["by_class"].items() if each["hits"] < each["planted"]]
    return (
        f"`rules` hits {rules['hits']} of {metrics['planted']} at the exact line "
        f"(net catch rate {rules['net_catch_rate']:.2f}), misses {', '.join(missed)}, and has "
        f"{rules['false_alarms']} findings on the {rules['clean_files']} clean controls. "
        f"`silent` scores {silent['net_catch_rate']:g} and "
        f"`flag-all` scores {everything['net_catch_rate']:g}."
    )
