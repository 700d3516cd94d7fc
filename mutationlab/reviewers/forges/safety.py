"""Refuse any repository but a private one that has nothing to do with the user's project."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.languages import is_code
from mutationlab.reviewers.backend import Surroundings
from mutationlab.reviewers.forges.branches import pair_of
from mutationlab.reviewers.forges.client import ForgeRefusal
from mutationlab.reviewers.forges.forge import Forge, RepositoryFacts
from mutationlab.reviewers.forges.remote import RemoteRepository, connected
from mutationlab.reviewers.forges.site import ForgeSite
from mutationlab.store.batches import files_folder
from mutationlab.system.files import list_tree, realpath
from mutationlab.system.git import git

_ADVICE = "make a new private repository for this"
_NO_REPOSITORY = 128  # git's exit status.


def check_repository(site: ForgeSite, forge: Forge, surroundings: Surroundings) -> None:
    """It only reads. A run does not say where its project is, so we look in all likely places."""
    projects = _repositories_around([Path.cwd(), surroundings.run, *surroundings.sources])
    for project in projects:
        _refuse_a_remote(site, project)
    facts = private_repository(site, forge)
    with connected(site) as remote:
        branches = remote.branches()
        if facts.default_branch not in branches:
            raise MutationLabError(
                f"{site}: has no default branch, and ours would become it for good; "
                "add a first commit, such as a README"
            )
        _fetch_history(remote, [name for name in branches if pair_of(name) is None])
        commits = set(remote.run("rev-list", "--all").split())
        names = remote.run("log", "--all", "-m", "--no-renames", "--name-only", "-z", "--format=")
    for project in projects:
        if not commits.isdisjoint(git(project, "rev-list", "--all").decode().split()):
            raise MutationLabError(f"{site}: shares history with {project}; {_ADVICE}")
    _refuse_the_same_files(site, names.split("\0"), surroundings)


def private_repository(site: ForgeSite, forge: Forge) -> RepositoryFacts:
    try:
        facts = forge.repository()
    except ForgeRefusal as refusal:
        if refusal.status != 404:
            raise
        raise MutationLabError(
            f"{site}: no such repository at {site.api_url}, or {site.token_variable} cannot see it"
        ) from None
    if not facts.is_private:
        raise MutationLabError(f"{site}: is not private, and would show your code; {_ADVICE}")
    return facts


def _repositories_around(places: Sequence[Path]) -> list[Path]:
    found = set()
    for place in map(realpath, places):
        folder = place if place.is_dir() else place.parent
        if folder.is_dir():
            top = git(folder, "rev-parse", "--show-toplevel", ok=(0, _NO_REPOSITORY))
            if top.strip():
                found.add(Path(top.decode(errors="surrogateescape").strip()))
    return sorted(found)


def _refuse_a_remote(site: ForgeSite, project: Path) -> None:
    """By the path alone, since one host has many names, such as an alias for ssh."""
    ending = re.compile(rf"[:/]{re.escape(site.repository)}(\.git)?/* \(\w+\)", re.IGNORECASE)
    for row in git(project, "remote", "-v").decode(errors="replace").splitlines():
        if ending.search(row):
            raise MutationLabError(
                f"{site}: is the remote {row.split()[0]} of {project}; {_ADVICE}"
            )


def _fetch_history(remote: RemoteRepository, branches: Sequence[str]) -> None:
    wanted = [f"refs/heads/{name}:refs/heads/{name}" for name in branches]
    listing = "\n".join([*wanted, "refs/tags/*:refs/tags/*", ""])
    remote.run("fetch", "-q", "--stdin", "origin", stdin=listing.encode())


def _refuse_the_same_files(
    site: ForgeSite, theirs: Collection[str], surroundings: Surroundings
) -> None:
    """This knows the project from any folder, and also a copy of it that has no shared commit."""
    folders = (files_folder(surroundings.run, batch) for batch in surroundings.batches)
    ours = {path for folder in folders for path in list_tree(folder) if is_code(path)}
    for path in sorted(set(theirs)):
        parts = path.strip("\n").split("/")
        if any("/".join(parts[start:]) in ours for start in range(len(parts))):
            raise MutationLabError(
                f"{site}: its history holds {'/'.join(parts)}, as the project does; {_ADVICE}"
            )
