"""Give pairs their ids, write the batches, and seal the key."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mutationlab.bugs import fix_commits, plant_folders
from mutationlab.bugs.job import Job
from mutationlab.languages import is_code, language_name
from mutationlab.planting.pairs import Pair, Side
from mutationlab.project import history, visible
from mutationlab.store import batches
from mutationlab.store.batches import BatchHashes
from mutationlab.store.key import REAL_BUG, Key, Plant, Story, key_path, write_key
from mutationlab.store.manifest import write_manifest
from mutationlab.store.rounds import rounds_of
from mutationlab.system.words import count


def write_run(
    job: Job, pairs: Sequence[Pair], known_bugs: Mapping[str, set[int]], lines: Mapping[str, int]
) -> None:
    """`lines` are those of the sources, by language."""
    out, options = job.request.out, job.options
    batches.remove_batches(out)  # What an interrupted try left.
    contexts: dict[str, Mapping[str, str]] = {}
    if options.context:
        pairs = _with_contexts(job, pairs, contexts)
    makers: dict[str, Callable[[], Side]] = {}
    hashes: dict[str, BatchHashes] = {}
    added = {}

    def id_of(make: Callable[[], Side]) -> str:
        """Equal batches get one id, and so are stored and reviewed once."""
        side = make()
        hashed = side.shown.hashes()
        batch = job.secret.rank("batch", hashed.digest)[:12]
        makers[batch], hashes[batch], added[batch] = make, hashed, side.added()
        return batch

    plants = [
        Plant(id_of(p.planted), id_of(p.twin), p.site.defect, p.site.path, p.site.edit, **p.labels)
        for p in sorted(pairs, key=_place)
    ]
    # In id order, so that no file's time or inode tells a plant from its twin.
    for done, batch in enumerate(sorted(makers), 1):
        batches.write_batch(out, batch, makers[batch]().shown)
        job.progress.step("writing batches", done, len(makers))
    if contexts:
        batches.write_index(out, {batch: str(each.context) for batch, each in hashes.items()})
    stories = {plant.defect: plant_folders.STORY for plant in plants if plant.proof}
    stories |= {c.name: Story(c.title, c.story, c.aliases) for c in job.classes}
    stories[REAL_BUG] = fix_commits.STORY
    shown = {digest for batch in hashes.values() for digest in batch.files.values()}
    covered = {language_name(plant.path) for plant in plants}
    earlier = job.earlier.key
    key = Key(
        # It fixes the order of reviewing. A run that stopped early must go on in the same one.
        salt=earlier.salt if earlier else job.secret.rank("salt"),
        mode=options.mode,
        seeded=options.seed is not None or bool(earlier and earlier.seeded),
        batches=hashes,
        plants=plants,
        classes={plant.defect: stories[plant.defect] for plant in plants},
        added=added,
        contexts=contexts,
        repaired={digest: sorted(known_bugs[digest]) for digest in shown & known_bugs.keys()},
        not_covered={name: size for name, size in lines.items() if name not in covered},
    )
    seal = write_key(key_path(out, options.key), key)
    commit = history.source_commit(job.root, job.selection.sources)
    manifest = replace(key.manifest(seal), rounds=rounds_of(key), source_commit=commit)
    write_manifest(out, replace(manifest, project=job.root.name))


def _place(pair: Pair) -> tuple[str, int, str, str]:
    return pair.site.path, pair.site.line, pair.site.defect, pair.origin or ""


def _with_contexts(
    job: Job, pairs: Sequence[Pair], into: dict[str, Mapping[str, str]]
) -> list[Pair]:
    groups: dict[str | None, list[Pair]] = {}
    for pair in pairs:
        groups.setdefault(pair.origin, []).append(pair)
    written: dict[str, Path] = {}
    placed = []
    for done, (origin, group) in enumerate(groups.items(), 1):
        project = history.tree(job.root, origin) if origin else visible.working_tree(job.root)
        project = {path: data for path, data in project.items() if not job.withholds(path)}
        shown = {path: data for pair in group for path, data in pair.clean.files.items()}
        kept = visible.cleaned(project, shown)
        if origin is None and (dropped := [p for p in project.keys() - kept if is_code(p)]):
            job.progress.note(
                f"the context leaves out {count(len(dropped), 'copy', 'copies')} of files in "
                f"batches, such as {min(dropped)}"
            )
        listing = batches.write_context(job.request.out, kept, written)
        name = batches.context_id(listing)
        into[name] = listing
        placed += [replace(pair, clean=replace(pair.clean, context_id=name)) for pair in group]
        job.progress.step("writing context", done, len(groups))
    return placed
