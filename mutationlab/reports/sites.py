"""What `mutationlab sites` prints."""

from collections import Counter
from collections.abc import Iterator, Sequence

from mutationlab.edit import Site
from mutationlab.origins.packs import DefectClass
from mutationlab.origins.replay.mine import Mined
from mutationlab.origins.scan import Scan
from mutationlab.reports.edits import in_one_line
from mutationlab.reports.text import plain, table
from mutationlab.store.key import stored_edit
from mutationlab.system.words import count


def as_json(found: Scan, mined: Mined | None, why: bool) -> dict[str, object]:
    sites = [_fields(site) for site in found.sites]
    listed: dict[str, object] = {
        "sites": sites,
        "skipped": [{"path": path, "reason": reason} for path, reason in found.skipped],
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
    return listed


def _fields(site: Site) -> dict[str, object]:
    return {"class": site.defect, "path": site.path, **stored_edit(site.edit)}


def of_classes(found: Scan, classes: Sequence[DefectClass], why: bool) -> Iterator[str]:
    for site in found.sites:
        yield plain(f"{site.path}:{site.line}: {site.defect}: {in_one_line(site.edit)}", 200)
    for each in found.refused if why else ():
        yield plain(f"refused {each.path}:{each.line}: {each.defect}: {each.reason}")
    for path, reason in found.skipped:
        yield plain(f"skipped {path}: {reason}")
    counts = Counter(site.defect for site in found.sites)
    yield ""
    yield from table(
        ["class", "sites"], [[each.name, f"{counts[each.name]:,}"] for each in classes]
    )
    yield f"\n{count(len(found.sites), 'site')} in {count(len(found.files), 'file')}."
    if found.refused and not why:
        yield f"The engine refused {count(len(found.refused), 'edit')}; --why gives the reasons."


def of_replay(mined: Mined) -> Iterator[str]:
    rows = [
        [
            case.fix.id[:10],
            case.introduced.id[:10],
            f"{case.site.path}:{case.site.line}",
            plain(case.fix.subject, 100),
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
