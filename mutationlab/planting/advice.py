"""What planting tells the user when it finds too little, or something that would spoil the run."""

import re
from collections.abc import Sequence
from dataclasses import replace

from mutationlab.bugs.job import Job
from mutationlab.bugs.packs import ALL, is_bundled, load_packs
from mutationlab.bugs.replay.mine import Mined
from mutationlab.planting.pairs import Pair
from mutationlab.project.files import SourceTree
from mutationlab.system.words import count

_TELL = re.compile(
    rb"(?i)\b(planted|injected|seeded|intentional|deliberate)[ _-](bug|defect|fault|mistake)s?\b"
    rb"|\b(bug|defect)s? (is|was|are|were) (planted|injected|seeded)|\bbuggy on purpose\b"
)


def _more(job: Job, tree: SourceTree) -> str:
    if job.options.classes:
        return "try more --classes or more code"
    every = load_packs([ALL])
    others = {defect.name for defect in every} - {defect.name for defect in job.classes}
    if not others:
        return "try more code"
    own = [pack for pack in job.options.pack if not is_bundled(pack)]
    if own or job.options.commits:
        return f"try --pack {','.join([ALL, *own])}"
    sites = replace(job, classes=every).scan(job.root, tree.python).sites
    if others.isdisjoint(site.defect for site in sites):
        return f"--pack {ALL} would give no more, so try more code"
    return f"--pack {ALL} would give {count(len(sites), 'site')}"


def report_shortage(job: Job, tree: SourceTree, planted: int, with_sites: set[str]) -> None:
    if empty := [defect.name for defect in job.classes if defect.name not in with_sites]:
        job.progress.note(f"no site for: {', '.join(empty)}")
    if job.classes and planted < (job.options.most_plants or 0):
        kind = f"{job.options.keep} plant" if job.options.keep else "site"
        cap = job.options.plants_per_file
        capped = f" with --plants-per-file {cap}" if cap else ""
        job.progress.note(
            f"only {count(planted, kind)} to plant{capped}, "
            f"fewer than the {job.options.most_plants} asked for; {_more(job, tree)}"
        )


def report_tells(job: Job, pairs: Sequence[Pair]) -> None:
    """A reviewer that reads such words knows that it is being tested, and looks harder."""
    shown = {file for pair in pairs for file in pair.clean.files.items()}
    places = {
        (path, data.count(b"\n", 0, match.start()) + 1, match[0].decode())
        for path, data in shown
        if (match := _TELL.search(data))
    }
    if places:
        path, line, words = min(places)
        others = len({each[0] for each in places}) - 1
        more = f", as {count(others, 'more file')} do" if others else ""
        job.progress.note(
            f'warning: {path}:{line} says "{words}"{more}, which may tell a reviewer that it is '
            "being tested; reword it, or use --exclude"
        )


def no_sites(job: Job, tree: SourceTree, skipped: Sequence[tuple[str, str]], sites: int) -> str:
    """Why the defect classes gave no plant."""
    if job.options.commits and sites:
        return (
            f"the commits add {count(sites, 'site')}, but each would give its plant "
            "away, by a removed line or a copy of the file; try a longer range"
        )
    if job.options.commits:
        return f"no site on a line that {job.options.commits} adds; widen it, or {_more(job, tree)}"
    aside = f" ({len(skipped)} skipped, such as {': '.join(min(skipped))})" if skipped else ""
    if tree.python:
        return f"no site to plant in {count(len(tree.python), 'file')}{aside}; {_more(job, tree)}"
    if tree.other:
        return (
            f"no Python file to plant in{aside}; for other languages, use --replay HEAD or --from"
        )
    return (
        f"no Python file to plant in{aside}; tests, generated files and what git ignores are "
        "left out, unless you name them as sources"
    )


def no_imports(job: Job) -> str:
    """Each plant that was skipped has had a line of its own."""
    places = ", ".join(place.as_posix() for place in job.options.from_)
    if job.options.keep and not job.options.verify:
        return f"no usable plant in {places} is labelled {job.options.keep}; try --verify COMMAND"
    return f"no usable plant in {places}"


def no_cases(job: Job, mined: Mined) -> str:
    """Why `--replay` gave no plant."""
    problem = f"no bug to replay in the {count(mined.commits, 'commit')} of {job.options.replay}"
    if not mined.dropped:
        return f"{problem}: none reads as a fix of the sources; try a longer range or more sources"
    reason, most = mined.dropped.most_common(1)[0]
    return (
        f"{problem}: {count(mined.dropped.total(), 'fix', 'fixes')} dropped, {most:,} since "
        f"{reason}; `sites . --replay {job.options.replay}` gives every reason"
    )
