"""Give the batches their ids, write them, and seal the key."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from mutationlab.bugs import imported
from mutationlab.bugs.imported import ProjectFiles
from mutationlab.languages import is_code, language_name
from mutationlab.options import PlantOptions
from mutationlab.planting.pairs import Bug, DraftBatch
from mutationlab.planting.sources import BugSource
from mutationlab.project import abridge, history, visible
from mutationlab.project.files import Selection, lines_by_language
from mutationlab.store import batches
from mutationlab.store.batches import BatchHashes, BatchReader
from mutationlab.store.key import Key, Plant, Secret, batches_of, key_path, write_key
from mutationlab.store.manifest import write_manifest
from mutationlab.store.rounds import rounds_of
from mutationlab.system.sequences import linked
from mutationlab.system.words import Progress, count

_TELL = re.compile(
    rb"(?i)\b(planted|injected|seeded|intentional|deliberate)[ _-](bug|defect|fault|mistake)s?\b"
    rb"|\b(bug|defect)s? (is|was|are|were) (planted|injected|seeded)|\bbuggy on purpose\b"
)


def write_run(
    out: Path,
    project: ProjectFiles,
    sources: Sequence[BugSource],
    bugs: Sequence[Bug],
    options: PlantOptions,
    secret: Secret,
    earlier: Key | None,
    progress: Progress,
) -> None:
    """`earlier` is the key of the run that `--reuse` names."""
    _warn_of_tells(bugs, progress)
    batches.remove_batches(out)  # What an interrupted try left.
    contexts: dict[str, Mapping[str, str]] = {}
    if options.context:
        bugs, contexts = _write_contexts(out, project.selection, bugs, progress)
    visible.note_withheld(project.selection, progress)
    makers: dict[str, Callable[[], DraftBatch]] = {}
    hashes: dict[str, BatchHashes] = {}
    added = {}

    def id_of(make: Callable[[], DraftBatch]) -> str:
        """Equal batches get one id, and so are stored and reviewed once."""
        side = make()
        hashed = side.shown.hashes()
        batch = secret.rank("batch", hashed.digest)[:12]
        makers[batch], hashes[batch], added[batch] = make, hashed, side.added()
        return batch

    plants, ids = list[Plant](), dict[object, tuple[str, str]]()
    for bug in sorted(
        bugs, key=lambda b: (b.site.path, b.site.line, b.site.defect, b.origin or "")
    ):
        # The bugs on one side of a mirrored pair have the same two batches.
        site, side = bug.site, (bug.pair, *bug.opposite) if bug.pair else len(plants)
        ids[side] = ids.get(side) or (id_of(bug.planted), id_of(bug.twin))
        plants.append(Plant(*ids[side], site.defect, site.path, site.edit, bug.pair, **bug.labels))
    # In id order, so that no file's time or inode tells a plant from its twin.
    for done, batch in enumerate(sorted(makers), 1):
        batches.write_batch(out, batch, makers[batch]().shown)
        progress.step("writing batches", done, len(makers))
    if contexts:
        batches.write_index(out, {batch: str(each.context) for batch, each in hashes.items()})
    stories = {name: story for source in sources for name, story in source.stories.items()}
    repaired: dict[str, set[int]] = {}
    for source in sources:
        for digest, lines in source.known_bugs.items():
            repaired.setdefault(digest, set()).update(lines)
    shown = {digest for batch in hashes.values() for digest in batch.files.values()}
    covered = {language_name(plant.path) for plant in plants}
    sizes = lines_by_language(project.root, [*project.tree.python, *project.tree.other])
    key = Key(
        # It fixes the order of reviewing. A run that stopped early must go on in the same one.
        salt=earlier.salt if earlier else secret.rank("salt"),
        mode=options.mode,
        seeded=options.seed is not None or bool(earlier and earlier.seeded),
        batches=hashes,
        plants=plants,
        classes={plant.defect: stories.get(plant.defect, imported.STORY) for plant in plants},
        added=added,
        contexts=contexts,
        repaired={digest: sorted(repaired[digest]) for digest in shown & repaired.keys()},
        not_covered={name: size for name, size in sizes.items() if name not in covered},
        by_nearest=any(plant.real for plant in plants),
    )
    seal = write_key(key_path(out, options.key), key)
    commit = history.source_commit(project.root, project.selection.sources)
    manifest = replace(key.manifest(seal), rounds=rounds_of(key), source_commit=commit)
    abridged = _to_abridge(BatchReader(out, manifest), plants)
    max_range = 10 if options.mode == "pr" else 1  # Comments on pull requests often span lines.
    manifest = replace(manifest, project=project.root.name, abridged=abridged, max_range=max_range)
    write_manifest(out, manifest, key.format)


def _to_abridge(reader: BatchReader, plants: Sequence[Plant]) -> tuple[str, ...]:
    """The real commits whose short prompts hide the same on both sides, and no accepted line.

    A made-up change stays whole, since it does not lie where its plant's evidence does.
    """

    def is_fair(plant: Plant) -> bool:
        if not (plant.introduced if plant.real else plant.commit):
            return False
        planted, twin = (reader.read(name).batch() for name in (plant.batch, plant.twin))
        return (
            abridge.shown_lines(planted)[plant.path].issuperset(plant.edit.lines)
            and abridge.shown_lines(twin)[plant.path].issuperset(plant.edit.twin_lines)
            and abridge.hidden_text(planted) == abridge.hidden_text(twin)
        )

    groups = linked(plants, lambda plant: (plant.batch, plant.twin))
    fair = (plant for group in groups if all(map(is_fair, group)) for plant in group)
    return tuple(sorted(batches_of(fair)))


def _warn_of_tells(bugs: Sequence[Bug], progress: Progress) -> None:
    """A reviewer that reads such words knows that it is being tested, and looks harder."""
    shown = {file for bug in bugs for file in bug.clean.files.items()}
    places = {
        (path, data.count(b"\n", 0, match.start()) + 1, match[0].decode())
        for path, data in shown
        if (match := _TELL.search(data))
    }
    if places:
        path, line, words = min(places)
        others = len({each[0] for each in places}) - 1
        more = f", as {count(others, 'more file')} do" if others else ""
        progress.note(
            f'warning: {path}:{line} says "{words}"{more}, which may tell a reviewer that it is '
            "being tested; reword it, or use --exclude"
        )


def _write_contexts(
    out: Path, selection: Selection, bugs: Sequence[Bug], progress: Progress
) -> tuple[list[Bug], dict[str, Mapping[str, str]]]:
    """The bugs, each with its context's id, and each context's listing by that id."""
    # A mirrored pair's context depends on that pair alone, so it stays when the run grows.
    groups: dict[tuple[str | None, int | None], list[Bug]] = {}
    for bug in bugs:
        groups.setdefault((bug.origin, bug.pair), []).append(bug)
    written: dict[str, Path] = {}
    contexts: dict[str, Mapping[str, str]] = {}
    placed = []
    dropped: set[str] = set()

    @lru_cache(maxsize=1)
    def tree_of(origin: str | None) -> batches.Files:
        return history.tree(selection, origin) if origin else visible.working_tree(selection)

    for done, ((origin, _), group) in enumerate(groups.items(), 1):
        tree = tree_of(origin)
        shown = {path: data for bug in group for path, data in bug.clean.files.items()}
        kept = visible.cleaned(tree, shown)
        if origin is None:
            dropped.update(filter(is_code, tree.keys() - kept))
        listing = batches.write_context(out, kept, written)
        name = batches.context_id(listing)
        contexts[name] = listing
        placed += [replace(bug, clean=replace(bug.clean, context_id=name)) for bug in group]
        progress.step("writing context", done, len(groups))

    if dropped:
        progress.note(
            f"the context leaves out {count(len(dropped), 'copy', 'copies')} of files in "
            f"batches, such as {min(dropped)}"
        )
    return placed, contexts
