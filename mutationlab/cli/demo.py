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
from mutationlab.reports import edits, places, sections, terminal
from mutationlab.reports.drift import write_reports
from mutationlab.reports.text import escape_controls, table
from mutationlab.reviewers.builtin import BUNDLED
from mutationlab.scoring.compare import ScoredRun, caveat_on
from mutationlab.store.manifest import FORMAT, holds_secret, read_stored
from mutationlab.store.places import LOCAL
from mutationlab.system import files
from mutationlab.system.words import count

GRADERS = "graders"  # The other demo's folder, inside this one's.
_RECEIPT = ".demo.json"
_CHECKOUT = Path(__file__).resolve().parents[2]


def _held(out: Path) -> set[str]:
    if out.exists() and not out.is_dir():
        raise MutationLabError(f"{out}: is a file; --out must be a folder")
    return {name for name in files.list_tree(out) if not name.startswith(f"{GRADERS}/")}


def _replace_output(out: Path, made: Mapping[str, bytes]) -> None:
    held, ours = _held(out), set[str]()
    if _RECEIPT in held:
        ours = {_RECEIPT, *read_stored(out / _RECEIPT).get("files", ())}
    if in_the_way := (held - ours) & made.keys() if ours else held:
        raise MutationLabError(
            f"{out}: holds {min(in_the_way)}, which the demo did not write; give another --out"
        )
    for name in (held & ours) - made.keys():
        (out / name).unlink()
        with contextlib.suppress(OSError):
            for folder in Path(name).parents[:-1]:
                (out / folder).rmdir()
    for name, data in made.items():
        files.write_atomic(out / name, data, private=holds_secret(data))


def _differences(out: Path, made: Mapping[str, bytes]) -> Iterator[str]:
    held = _held(out)
    for name in sorted(held | made.keys()):
        if name not in held or name not in made:
            yield f"{out / name}: {'extra' if name in held else 'missing'}"
        elif (out / name).read_bytes() != made[name]:
            yield f"{out / name}: changed"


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


def configure_demo(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, default=Path("runs"), metavar="DIR", help="default: runs")
    add("--check", action="store_true", help="regenerate elsewhere, and compare")
    add("--graders", action="store_true", help="audit two graders, into DIR/graders")


def demo_command(args: argparse.Namespace) -> int:
    out = args.out / GRADERS if args.graders else args.out
    with files.scratch_folder() as folder:
        story = _audit_lab(folder) if args.graders else _generate(folder)
        made = files.read_tree(folder)
    made = {_RECEIPT: files.pretty({"format": FORMAT, "files": sorted(made)}).encode(), **made}
    if not args.check:
        _replace_output(out, made)
        start = "verdicts.md" if args.graders else "report.html"
        print(*story, "", escape_controls(f"Wrote {out}. Start with {out / start}"), sep="\n")
        return 0
    found, here = list(_differences(out, made)), (Path.cwd().resolve(), out.resolve().parent)
    in_checkout = (_CHECKOUT / "defects").is_dir() and _CHECKOUT in here
    if in_checkout and not args.graders and not found:
        sentence = _headline(read_stored(out / "metrics.json"))
        if sentence not in " ".join(files.read_typed(_CHECKOUT / "README.md").split()):
            found.append(f"README.md: its headline figures must read: {sentence}")
    if found:
        return report_drift(found)
    print(escape_controls(f"No drift: {out} is what the demo makes."))
    return 0


def _generate(folder: Path) -> list[str]:
    app = {f"app/{file.name}": file.read_bytes() for file in bundled("sample").glob("app/*.py")}
    with (
        files.scratch_folder() as scratch
    ):  # A copy, or the run would record the checkout's commit.
        sample = scratch / "sample-app"  # The run records this name.
        files.write_tree(sample, app)
        sources = [sample / path for path in sorted(app)]
        api.plant(sources, folder, root=sample, plants="all", seed="demo")
    files.remove_tree(folder / LOCAL)
    api.review(folder, list(BUNDLED))
    result = pipeline.score(folder, ScoreOptions())
    write_reports(folder, result)
    return list(_story(result, len(sources)))


def _story(result: ScoredRun, size: int) -> Iterator[str]:
    run, cards = result.run, result.cards
    twins = len({plant.twin for plant in run.plants})
    planted = f"{len(run.plants)} defects of {len(run.key.classes)} classes"
    yield f"1. Plant   {planted} in a {size}-file application, one line each:"
    rows = [
        [p.defect, places.place(p), escape_controls(edits.in_one_line(p.edit), 64)]
        for p in run.plants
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
