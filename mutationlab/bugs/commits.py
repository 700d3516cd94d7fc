"""Sites on the lines that the project's own commits added."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from mutationlab.bugs.job import Job
from mutationlab.edit import Site
from mutationlab.languages import PYTHON
from mutationlab.project import history
from mutationlab.project.files import is_generated
from mutationlab.project.history import Commit, is_shown
from mutationlab.system import sourcetext
from mutationlab.system.files import scratch_folder
from mutationlab.system.git import blobs
from mutationlab.system.words import count

MAX_FILES = 100
_COMMITS_AT_ONCE = 1000
_SPARE = 5  # Sites gathered for each plant, so that they can still be spread over classes.


def commit_sites(job: Job, ids: Sequence[str]) -> list[tuple[Site, Commit]]:
    order = sorted(ids, key=lambda name: job.secret.rank("commit", name))
    found: list[tuple[Site, Commit]] = []
    unusable = large = 0
    for first in range(0, len(order), _COMMITS_AT_ONCE):
        commits, others = history.read_commits(job.root, order[first : first + _COMMITS_AT_ONCE])
        small = [commit for commit in commits if len(commit.files) <= MAX_FILES]
        unusable, large = unusable + others, large + len(commits) - len(small)
        found += _sites(job, small)
        if job.options.most_plants is not None and len(found) >= _SPARE * job.options.most_plants:
            break
    if unusable:
        job.progress.note(
            f"passed over {count(unusable, 'commit')}: merges, or a shallow clone's oldest"
        )
    if large:
        job.progress.note(f"passed over {count(large, 'commit')} of more than {MAX_FILES} files")
    return found


def _sites(job: Job, commits: Sequence[Commit]) -> list[tuple[Site, Commit]]:
    versions = [
        (commit, file, file.new_path)
        for commit in commits
        for file in commit.files
        if file.new_path and job.selection.wants(file.new_path) and file.counts and file.counts[0]
        if is_shown(file) and PYTHON.has(file.new_path)
    ]
    with scratch_folder() as folder:
        names = []
        for index, data in enumerate(blobs(job.root, [file.new_blob for _, file, _ in versions])):
            if not is_generated(data):
                names.append(str(index))
                (folder / names[-1]).write_bytes(data)
        by_version: dict[int, list[Site]] = {}
        for site in job.scan(folder, names).sites:
            index = int(site.path)
            by_version.setdefault(index, []).append(replace(site, path=versions[index][2]))
    files = [versions[index][1] for index in by_version]
    olds = blobs(job.root, [file.old_blob if file.old_path else file.new_blob for file in files])
    news = blobs(job.root, [file.new_blob for file in files])
    found = []
    for (index, sites), file, old, new in zip(by_version.items(), files, olds, news, strict=True):
        # A cheap first test. The real diff decides for the few sites that are picked.
        gained = _counted(new) - _counted(old if file.old_path else b"")
        found += [(site, versions[index][0]) for site in sites if _is_among(site, gained)]
    return found


def _is_among(site: Site, gained: Counter[str]) -> bool:
    taken = site.edit.before.split("\n") if site.edit.removed else []
    return all(line in gained for line in taken if line.strip())


def _counted(data: bytes) -> Counter[str]:
    return Counter(sourcetext.lines(sourcetext.decode(data)))
