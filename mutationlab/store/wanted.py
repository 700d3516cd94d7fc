"""The batches that are worth a review, as far as the key tells before anything is paid for."""

from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.store import rulings
from mutationlab.store.folder import Manifest, Rounds
from mutationlab.store.key import Key, batches_of, read_key
from mutationlab.store.rounds import rounds_of
from mutationlab.store.seal import verified_files
from mutationlab.system.sourcetext import count_lines


def key_if_at_hand(run: Path, manifest: Manifest, key_file: Path | None) -> Key | None:
    """Reviewing needs no key, so only one that the user names must be right."""
    try:
        return read_key(run, manifest, key_file)
    except MutationLabError:
        if key_file is None:
            return None
        raise


def wanted_rounds(run: Path, manifest: Manifest, key: Key | None) -> Rounds:
    """Less the batches of struck plants, which may leave one empty. It refuses a changed batch."""
    if key is None:
        return manifest.rounds
    contents = verified_files(run, key, keep=(run / rulings.NAME).exists())
    lengths = {digest: count_lines(data) for digest, data in contents.items()}
    struck = rulings.read_rulings(run, key, lengths).struck
    wanted = batches_of(plant for plant in key.plants if plant not in struck)
    return tuple(tuple(filter(wanted.__contains__, batches)) for batches in rounds_of(key))
