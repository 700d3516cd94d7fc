"""Write each reader's folder: instructions, batches, blank answers and the context."""

from collections.abc import Sequence
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.reviewers import prompt
from mutationlab.reviewers.answers import ANSWER_SUFFIX, CONTEXT_FOLDER
from mutationlab.reviewers.exports.deal import deal, versions_in
from mutationlab.reviewers.exports.instructions import instructions
from mutationlab.store.batches import BatchReader, Files
from mutationlab.store.folder import read_manifest
from mutationlab.system.files import list_tree, real, write_tree


def export(run: Path, out: Path, with_prompts: bool) -> dict[Path, int]:
    """Each reader's folder, with its number of batches."""
    manifest = read_manifest(run)
    _check_out(run, out)
    reader = BatchReader(run, manifest)
    hands = deal({batch: versions_in(reader.read(batch)) for batch in manifest.batches})
    folders = {out / f"reader-{number}": hand for number, hand in enumerate(hands, 1)}
    for folder, hand in folders.items():
        for batch in hand:
            _write_batch(folder, batch, reader, with_prompts)
        context = _shared_context(hand, reader)
        write_tree(folder / CONTEXT_FOLDER, context)
        text = instructions(has_changes=manifest.mode == "pr", has_context=bool(context))
        write_tree(folder, {"INSTRUCTIONS.txt": text.encode()})
    return {folder: len(hand) for folder, hand in folders.items()}


def _check_out(run: Path, out: Path) -> None:
    if real(out).is_relative_to(real(run)):
        raise MutationLabError(f"{out}: is inside the run, which readers must not see")
    if out.exists() and (not out.is_dir() or list_tree(out)):
        raise MutationLabError(f"{out}: is not empty, and may hold answers; give a new folder")


def _write_batch(folder: Path, batch: str, reader: BatchReader, with_prompt: bool) -> None:
    shown = reader.read(batch)
    write_tree(folder / batch, shown.files)
    beside = {batch + ANSWER_SUFFIX: b""}
    if shown.diff is not None:
        beside[f"{batch}.diff"] = shown.diff
    if with_prompt:
        text = prompt.whole(prompt.INSTRUCTIONS, shown.batch())
        beside[f"{batch}.prompt.txt"] = text.encode(errors="replace")
    write_tree(folder, beside)


def _shared_context(hand: Sequence[str], reader: BatchReader) -> Files:
    """The files that surround every one of these batches, and are the same around each.

    A file of one batch is not among that batch's surroundings, so no second version gets in.
    """
    shared = reader.read(hand[0]).surroundings()
    for batch in hand[1:]:
        around = reader.read(batch).surroundings()
        shared = {path: data for path, data in shared.items() if around.get(path) == data}
    return shared
