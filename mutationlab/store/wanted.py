"""The batches that are worth a review, as far as the key tells before anything is paid for."""

from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.store import rulings
from mutationlab.store.folder import Manifest
from mutationlab.store.key import batches_of, read_key
from mutationlab.store.seal import verified_files
from mutationlab.system.sourcetext import count_lines


def wanted_batches(run: Path, manifest: Manifest, key_file: Path | None) -> set[str]:
    """All but those of struck plants. It refuses a changed batch. Reviewing needs no key."""
    try:
        key = read_key(run, manifest, key_file)
    except MutationLabError:
        if key_file is None:
            return set(manifest.batches)
        raise
    contents = verified_files(run, key, keep=(run / rulings.NAME).exists())
    lengths = {digest: count_lines(data) for digest, data in contents.items()}
    struck = rulings.read_rulings(run, key, lengths).struck
    return batches_of(plant for plant in key.plants if plant not in struck)
