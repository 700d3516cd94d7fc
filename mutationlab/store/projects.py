"""A folder of runs, one for each project, which is reviewed and scored as one."""

from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.store.batches import read_index
from mutationlab.store.manifest import MANIFEST, is_run, read_manifest

REAL = ".real"  # Ends the name of a project's second run, which holds its real bugs.


def runs_in(folder: Path) -> dict[str, Path]:
    """By name. An ordinary run gives itself, under the empty name.

    Until it is marked as ours, a folder must hold nothing else, or it may be someone's project.
    """
    if (folder / MANIFEST).exists() or not folder.is_dir():
        return {"": folder}
    inside = sorted(folder.glob("[!.]*"), key=lambda path: (path.suffix == REAL, path.name))
    runs = {path.name: path for path in inside if is_run(path)}
    if not runs or (len(runs) < len(inside) and not is_run(folder)):
        return {"": folder}
    if len({(read_manifest(run).mode, bool(read_index(run))) for run in runs.values()}) > 1:
        raise MutationLabError(f"{folder}: plant all its runs with the same --mode and --context")
    return runs


def mode_of(folder: Path) -> str:
    return read_manifest(next(iter(runs_in(folder).values()))).mode


def key_of(name: str, key: Path | None) -> Path | None:
    """For a folder of runs, `--key` is a folder with a NAME.json for each."""
    return key / f"{name}.json" if key and name else key


def project_of(name: str) -> str:
    return name.removesuffix(REAL)
