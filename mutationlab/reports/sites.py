"""What `mutationlab sites` prints."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mutationlab.bugs.packs import DefectClass
from mutationlab.bugs.scan import Scan
from mutationlab.edit import Site
from mutationlab.reports.places import in_one_line
from mutationlab.reports.text import escape_controls, table
from mutationlab.scoring import stats
from mutationlab.store.key import stored_edit
from mutationlab.system.words import count

if TYPE_CHECKING:
    from mutationlab.bugs.imported import Imports
    from mutationlab.bugs.plant_folders import ImportedPlant
    from mutationlab.bugs.replay.mine import Mined


def as_json(
    found: Scan, mined: Mined | None, imports: Imports | None, why: bool
) -> dict[str, object]:
    sites = [_fields(site) for site in found.sites]
    skipped = list(found.skipped)
    if imports:
        sites += [_imported_fields(plant, imports.is_proven) for plant in imports.plants]
        skipped += imports.skipped
    listed: dict[str, object] = {
        "sites": sites,
        "skipped": [{"path": path, "reason": reason} for path, reason in skipped],
    }
    if why:
        listed["refused"] = [
            {"class": each.defect, "path": each.path, "line": each.line, "reason": each.reason}
            for each in found.refused
        ]
    if mined:
        for case in mined.cases:
            commits = {"commit": case.fix.id, "introduced": case.introduced.id}
            sites.append({**_fields(case.site), **commits, "subject": case.fix.subject})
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


def _fields(site: Site) -> dict[str, object]:
    return {"class": site.defect, "path": site.path, **stored_edit(site.edit)}


def _imported_fields(plant: ImportedPlant, is_proven: bool) -> dict[str, object]:
    """A story stays out, since an agent that reviews may read this listing."""
    facts = plant.facts
    proof = "not run" if facts.witness and not is_proven else facts.proof
    more = {"name": plant.name, "proof": proof, "scope": facts.scope, "evidence": facts.evidence}
    return _fields(plant.site) | more | ({"tests": facts.tests} if facts.tests else {})


def of_imports(imports: Imports) -> Iterator[str]:
    for plant in imports.plants:
        site = plant.site
        place = f"{site.path}:{site.line}: {site.defect} ({plant.name})"
        yield escape_controls(f"{place}: {in_one_line(site.edit)}", 300)
    for name, reason in imports.skipped:
        yield escape_controls(f"skipped {name}: {reason}")
    witnessed = sum(plant.facts.witness is not None for plant in imports.plants)
    state = "proven" if imports.is_proven else "with a witness"
    yield f"\n{count(len(imports.plants), 'plant')} from outside, {witnessed:,} of them {state}."
    if witnessed and not imports.is_proven:
        yield "No witness was run; --prove runs them."


def of_classes(found: Scan, classes: Sequence[DefectClass], why: bool) -> Iterator[str]:
    for site in found.sites:
        yield escape_controls(
            f"{site.path}:{site.line}: {site.defect}: {in_one_line(site.edit)}", 200
        )
    for each in found.refused if why else ():
        yield escape_controls(f"refused {each.path}:{each.line}: {each.defect}: {each.reason}")
    for path, reason in found.skipped:
        yield escape_controls(f"skipped {path}: {reason}")
    counts = Counter(site.defect for site in found.sites)
    yield ""
    yield from table(
        ["class", "sites"], [[each.name, f"{counts[each.name]:,}"] for each in classes]
    )
    yield f"\n{count(len(found.sites), 'site')} in {count(len(found.files), 'file')} searched."
    if found.sites:
        yield _size(found.sites)
    if found.refused and not why:
        yield f"The engine refused {count(len(found.refused), 'edit')}; --why gives the reasons."


def of_replay(mined: Mined) -> Iterator[str]:
    rows = [
        [
            case.fix.id[:10],
            case.introduced.id[:10],
            f"{case.site.path}:{case.site.line}",
            escape_controls(case.fix.subject, 100),
        ]
        for case in mined.cases
    ]
    if rows:
        yield from (*table(["fix", "brought in", "place", "the fix's subject"], rows, left=4), "")
    if dropped := [[f"{number:,}", reason] for reason, number in mined.dropped.most_common()]:
        yield from (*table(["dropped", "because"], dropped, left=2), "")
    yield f"{count(len(rows), 'bug')} to replay, from {count(mined.commits, 'commit')}."
    if rows:
        yield 'To leave one out, add [[strike]], commit = "FIX" and a reason to RUN/rulings.toml.'
