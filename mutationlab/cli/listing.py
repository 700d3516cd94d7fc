"""`mutationlab sites` and `defects`, which list what could be planted."""

from __future__ import annotations

import argparse
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mutationlab.bugs.examples import load_examples, run_example, site_of
from mutationlab.bugs.packs import ALL, DefectClass, load_packs
from mutationlab.bugs.sites import Scan, scan
from mutationlab.cli.config import Config, add_options, add_sources
from mutationlab.cli.console import Console
from mutationlab.edit import Site
from mutationlab.errors import MutationLabError
from mutationlab.options import SourceOptions, WitnessOptions, names
from mutationlab.project import visible
from mutationlab.project.files import SkipFile, lines_by_language
from mutationlab.reports.edits import diff_rows, in_one_line
from mutationlab.reports.text import escape_controls, not_covered, table
from mutationlab.scoring import stats
from mutationlab.store.key import Proof, stored_edit
from mutationlab.system import sourcetext
from mutationlab.system.files import pretty, scratch_folder
from mutationlab.system.words import count

if TYPE_CHECKING:
    from mutationlab.bugs.imported import ImportedPlant, Imports
    from mutationlab.bugs.replay.mine import Mined


def configure_sites(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add_options(parser, SourceOptions, WitnessOptions)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--why", action="store_true", help="say why an edit or commit was left out")
    parser.add_argument("--prove", action="store_true", help="with --from, also run the witnesses")


def sites_command(args: argparse.Namespace) -> int:
    config, console = Config(args), Console()
    options, found, mined, imports = config.options(SourceOptions), Scan(), None, None
    if args.prove and not options.from_:
        raise MutationLabError("--prove needs --from PATH")
    selection = visible.selected(config.sources, options, args.config)
    root, tree, limit = selection.root, visible.sources(selection), options.max_file_lines
    if classes := load_packs(options.pack, options.classes):
        found = scan(
            root, tree.python, classes, jobs=options.jobs, max_file_lines=limit, progress=console
        )
        found = replace(found, skipped=sorted(tree.skipped + found.skipped))
    # These two are loaded only on demand, which saves a plain scan a tenth of a second.
    if options.replay is not None:
        from mutationlab.bugs.replay.mine import mine

        mined = mine(selection, options.replay, limit, console)
    if options.from_:
        from mutationlab.bugs.imported import ProjectFiles, gather

        imports = gather(options.from_, ProjectFiles(selection, tree, limit))
        if args.prove:
            imports = _prove(imports, config.options(WitnessOptions), console)
    proofs = [plant.proof for plant in imports.plants] if imports else []
    status = 1 if args.prove and Proof.WITNESS not in proofs else 0
    if args.json:
        print(pretty(_as_json(found, mined, imports, args.why)), end="")
        return status
    lines = list(_list_classes(found, classes, args.why)) if classes else []
    if imports:
        lines += _list_imports(imports)
    if mined:
        lines += _list_replay(mined, args.why)
    if not options.imports_or_replays and (other := lines_by_language(root, tree.other)):
        lines.append(not_covered(other, replayed=False))
    print(*lines, sep="\n")
    return status


def _prove(imports: Imports, options: WitnessOptions, console: Console) -> Imports:
    from mutationlab.bugs.prove import PROOF_LOG, Prover

    selection = imports.files.selection
    with scratch_folder() as folder:
        prover = Prover(selection, options, folder / PROOF_LOG, console)
        project = prover.copy_for_witnesses(imports.files.paths)
        refuted = prover.refute(project, {each.site: each.facts.witness for each in imports.plants})
    skipped = [(each.name, refuted[each.site]) for each in imports.plants if each.site in refuted]
    sound = [plant for plant in imports.plants if plant.site not in refuted]
    return replace(imports, plants=sound, skipped=imports.skipped + skipped, is_proven=True)


def _as_json(found: Scan, mined: Mined | None, imports: Imports | None, why: bool) -> object:
    sites, skipped = [_fields(site) for site in found.sites], list(found.skipped)
    if imports:
        sites += [_imported_fields(plant, imports.is_proven) for plant in imports.plants]
        skipped += imports.skipped
    listed: dict[str, object] = {"sites": sites}
    listed["skipped"] = [{"path": path, "reason": reason} for path, reason in skipped]
    if why:
        listed["refused"] = [
            {"class": each.defect, "path": each.path, "line": each.line, "reason": each.reason}
            for each in found.refused
        ]
    if mined:
        for case in mined.cases:
            commits = {"commit": case.fix.id, "introduced": case.introduced.id}
            sites.append({**_fields(case.site), **commits, "subject": case.fix.subject})
        if why:
            listed["commits"] = list(_explain_commits(mined))
        listed["dropped"] = [{"reason": r, "count": n} for r, n in mined.dropped.most_common()]
    files = len({site["path"] for site in sites})
    return listed | {"files_with_sites": files, "smallest_gap": _smallest_gap(len(sites), files)}


def _smallest_gap(sites: int, files: int) -> float | None:
    """None if so few files could not tell any two reviewers apart."""
    return round(min(1, stats.smallest_gap(sites)), 2) if files >= stats.FEWEST_DIFFERING else None


def _size(sites: Sequence[Site]) -> str:
    """Whether a run of these sites would be large enough."""
    files = len({site.path for site in sites})
    held = f"{count(files, 'file holds', 'files hold')} a site"
    gap = _smallest_gap(len(sites), files)
    if gap is None:
        return f"{held}, and it takes {stats.FEWEST_DIFFERING} to tell two reviewers apart."
    return f"{held}. With every site planted, a run could show a gap of {gap:.2f} at best."


def _place(site: Site) -> str:
    return f"{site.path}:{site.line}"


def _fields(site: Site) -> dict[str, object]:
    return {"class": site.defect, "path": site.path, **stored_edit(site.edit)}


def _imported_fields(plant: ImportedPlant, is_proven: bool) -> dict[str, object]:
    """A story stays out, since an agent that reviews may read this listing."""
    facts = plant.facts
    proof = "not run" if facts.witness and not is_proven else plant.proof
    more = {"name": plant.name, "proof": proof, "scope": facts.scope, "evidence": facts.evidence}
    return _fields(plant.site) | more | ({"tests": facts.tests} if facts.tests else {})


def _list_imports(imports: Imports) -> Iterator[str]:
    for plant in imports.plants:
        site = plant.site
        place = f"{_place(site)}: {site.defect} ({plant.name})"
        yield escape_controls(f"{place}: {in_one_line(site.edit)}", 300)
    for name, reason in imports.skipped:
        yield escape_controls(f"skipped {name}: {reason}")
    witnessed = sum(plant.proof is Proof.WITNESS for plant in imports.plants)
    state = "proven" if imports.is_proven else "with a witness"
    yield f"\n{count(len(imports.plants), 'plant')} from outside, {witnessed:,} of them {state}."
    if unchecked := sum(bool(plant.facts.witness) for plant in imports.plants) - witnessed:
        yield f"Outside Python a proof needs a check too, which {unchecked:,} of them lack."
    if witnessed and not imports.is_proven:
        yield "No witness was run; --prove runs them."


def _list_classes(found: Scan, classes: Sequence[DefectClass], why: bool) -> Iterator[str]:
    for site in found.sites:
        yield escape_controls(f"{_place(site)}: {site.defect}: {in_one_line(site.edit)}", 200)
    for each in found.refused if why else ():
        yield escape_controls(f"refused {each.path}:{each.line}: {each.defect}: {each.reason}")
    for path, reason in found.skipped:
        yield escape_controls(f"skipped {path}: {reason}")
    counts = Counter(site.defect for site in found.sites)
    rows = [[each.name, f"{counts[each.name]:,}"] for each in classes]
    yield from ("", *table(["class", "sites"], rows))
    yield f"\n{count(len(found.sites), 'site')} in {count(len(found.files), 'file')} searched."
    if found.sites:
        yield _size(found.sites)
    if found.refused and not why:
        yield f"The engine refused {count(len(found.refused), 'edit')}; --why gives the reasons."


def _explain_commits(mined: Mined) -> Iterator[dict[str, object]]:
    kept = {
        case.fix.id: f"it repairs what {case.introduced.id:.10} wrote in {case.site.path}"
        for case in mined.cases
    }
    for name, subject in mined.subjects.items():
        reason = kept.get(name) or mined.reasons[name]
        yield {"commit": name, "subject": subject, "kept": name in kept, "reason": reason}


def _list_replay(mined: Mined, why: bool) -> Iterator[str]:
    for each in _explain_commits(mined) if why else ():
        verdict = "kept" if each["kept"] else "dropped"
        yield escape_controls(
            f"{verdict} {each['commit']:.10} ({each['subject']:.72}): {each['reason']}"
        )
    rows = [
        [c.fix.id[:10], c.introduced.id[:10], _place(c.site), escape_controls(c.fix.subject, 100)]
        for c in mined.cases
    ]
    if rows:
        yield from (*table(["fix", "brought in", "place", "the fix's subject"], rows, left=4), "")
    if dropped := [[f"{number:,}", reason] for reason, number in mined.dropped.most_common()]:
        yield from (*table(["dropped", "because"], dropped, left=2), "")
    yield f"{count(len(rows), 'bug')} to replay, from {count(len(mined.subjects), 'commit')}."
    if rows:
        yield 'To leave one out, add [[strike]], commit = "FIX" and a reason to RUN/rulings.toml.'


def configure_defects(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="CLASS", help="show this class, with a diff")
    add(
        "--pack",
        type=names,
        metavar="A,B",
        help="core (default), extended, security, all, or folders",
    )
    add("--check", action="store_true", help="run the examples and probes; exit 1 if one fails")


def defects_command(args: argparse.Namespace) -> int:
    packs = args.pack or [ALL if args.name else "core"]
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
    examples, problems, shown = load_examples(defect), [], []
    for example in examples:
        try:
            if wrong := run_example(defect, example):
                shown.append(f"clean: {example.gives}, planted: {wrong}")
        except SkipFile as problem:
            problems.append(f"{example.why}: {problem}")
    if not (probes := sum(bool(example.probe) for example in examples)):
        problems.append(f"no probe shows the harm; add one to {defect.folder / 'examples.toml'}")
    totals = f"{count(len(examples), 'example')}, {count(probes, 'probe')}"
    print(f"{'FAIL' if problems else 'ok':4}  {defect.name}: {totals}")
    for line in problems or shown[:1]:
        print(f"      {escape_controls(line)}", flush=True)
    return not problems
