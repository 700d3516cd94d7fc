"""The plan: a run's secret, settings and sources, stored first so that planting can resume."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from mutationlab.bugs.prove import PROOF_LOG, holds_labels
from mutationlab.errors import MutationLabError
from mutationlab.options import OnResume, Option, PlantOptions, names
from mutationlab.project.files import MAX_BYTES, Selection
from mutationlab.store import manifest, upgrade
from mutationlab.store.batches import FOLDERS, remove_batches
from mutationlab.store.judgments import JUDGMENTS
from mutationlab.store.key import Secret, beside_key, key_path, new_secret
from mutationlab.system.files import is_draft, pretty, sha256, write_atomic
from mutationlab.system.jsonl import Appender
from mutationlab.system.words import redact

PlantingPlan = Mapping[str, Mapping[str, Any]]  # Its "settings", and its "sources" as hashes.
_ADVICE = "give another --out, or remove the folder"
_FIXED = [option for option in PlantOptions.declared() if option.on_resume is OnResume.FIXED]


def make_plan(
    options: PlantOptions, selection: Selection, fingerprints: Iterable[Mapping[str, str]]
) -> PlantingPlan:
    """What must stay the same for a run to resume, by the name that an error would give it."""
    settings = {
        f"--{option.flag}": _recorded(option, getattr(options, option.name)) for option in _FIXED
    }
    seed = "unset" if options.seed is None else "set"  # The secret shows which seed it was.
    settings |= {"--seed": seed, "the sources": list(selection.sources)}
    return {
        "settings": settings,
        "sources": {name: each[name] for each in fingerprints for name in each},
    }


def _recorded(option: Option, value: Any) -> Any:
    if option.default == ():
        return sorted(value) if option.check is names else [str(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def digest_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return sha256(file.read(min(path.stat().st_size, MAX_BYTES) + 1))
    except OSError:
        return "unreadable"


def secret_for(out: Path, options: PlantOptions, root: Path, plan: PlantingPlan) -> Secret:
    """A new run's secret, or the stored one. Raises if the folder holds anything else."""
    path, key = beside_key(out, options.key, "plan.json"), key_path(out, options.key)
    if out.exists() and not out.is_dir():
        raise MutationLabError(f"{out}: is a file; --out must be a folder")
    if options.key and any(key.resolve().is_relative_to((out / f).resolve()) for f in FOLDERS):
        raise MutationLabError(f"{key}: reviewers see that folder; keep the key elsewhere")
    held = {name for name in os.listdir(out) if not is_draft(name)} if out.exists() else set()
    if held - {".DS_Store"} and not manifest.is_run(out):
        raise MutationLabError(
            f"{out}: holds something that is not a run; give a new or empty folder"
        )
    if not path.exists():
        if held & {manifest.MANIFEST, "plan.json", *FOLDERS}:
            raise MutationLabError(
                f"{out}: holds a run, but {path} is missing; give its --key, or another --out"
            )
        if key.exists():
            raise MutationLabError(f"{key}: exists already; give a new file for --key")
        log = beside_key(out, options.key, PROOF_LOG)
        if (options.verify or options.from_) and log.exists():
            raise MutationLabError(f"{log}: exists already, and proving plants needs that name")
        return new_secret(options.seed)
    stored = manifest.read_stored(path)
    try:
        secret = Secret(bytes.fromhex(stored["secret"]))
        _refuse_changes(out, root, stored, plan)
    except (KeyError, TypeError, ValueError):
        raise MutationLabError(f"{path}: damaged; {_ADVICE}") from None
    if options.seed is not None and secret != new_secret(options.seed):
        raise MutationLabError(f"{out}: was planted with another --seed; {_ADVICE}")
    if not held and key.exists():
        raise MutationLabError(f"{key}: is another run's key; give a new file for --key")
    return secret


def _refuse_changes(out: Path, root: Path, stored: PlantingPlan, plan: PlantingPlan) -> None:
    for name, value in upgrade.plan_settings(stored["settings"]).items():
        if (now := plan["settings"].get(name)) != value:
            raise MutationLabError(f"{out}: was planted with {name} {value}, not {now}; {_ADVICE}")
    old, new = upgrade.plan_sources(stored, plan["sources"]), plan["sources"]
    for path in sorted(old.keys() | new.keys()):
        # An upgrade may leave out a file that was a source then. That is no change to the file.
        if old.get(path) != (new.get(path) or digest_of(root / path)):
            how = "changed" if path in old and path in new else "been added or removed"
            raise MutationLabError(
                f"{out}: {path} has {how} since planting; "
                "use `review` and `score` to go on with this run, or give another --out"
            )


@contextlib.contextmanager
def claim_run_folder(
    out: Path, options: PlantOptions, plan: PlantingPlan, secret: Secret
) -> Iterator[None]:
    """Claim the folder. A first try that fails with nothing learned takes back what it wrote."""
    path, log = (beside_key(out, options.key, name) for name in ("plan.json", PROOF_LOG))
    ours = [path, log, key_path(out, options.key), *(out / name for name in manifest.MARKS)]
    new_files = [file for file in ours if not file.exists()]
    new_folders = [each for each in (out, *out.parents) if not each.exists()]
    manifest.mark(out)
    takes_back = False
    try:
        with Appender(out / manifest.MARKER):
            stored = {"format": manifest.FORMAT, "secret": secret.value.hex(), **plan}
            write_atomic(path, pretty(stored), private=True)
            try:
                yield
            except MutationLabError:
                has_learned = options.verify and holds_labels(log)
                is_vetted = beside_key(out, options.key, JUDGMENTS).exists()
                takes_back = path in new_files and not (has_learned or is_vetted)
                raise
    finally:  # After the lock is freed, since Windows cannot remove an open file.
        if takes_back:
            remove_batches(out)
            for file in new_files:
                file.unlink(missing_ok=True)
            with contextlib.suppress(OSError):  # Anything else in them is not ours.
                for each in new_folders:
                    each.rmdir()
    if options.verify or options.from_:
        log.unlink(missing_ok=True)
