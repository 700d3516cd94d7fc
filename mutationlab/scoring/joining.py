"""Join a folder's runs into one, so that scoring and the reports need know of only one run.

A batch's id gains its run's name, and a path its project's, as in `shop/app/cart.py`.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from mutationlab.errors import MutationLabError
from mutationlab.scoring.load import Reviews, SealedRun, open_sealed, read_reviews
from mutationlab.store.journal import journal_paths
from mutationlab.store.key import Key, Plant
from mutationlab.store.projects import key_of, project_of, runs_in
from mutationlab.store.rulings import Rulings, read_rulings
from mutationlab.system.files import canonical, sha256
from mutationlab.system.words import all_of

K = TypeVar("K")
V = TypeVar("V")


def load(folder: Path, key: Path | None) -> tuple[SealedRun, dict[str, Reviews]]:
    run = open_joined(folder, key)
    names = sorted({name for each in runs_in(folder).values() for name in journal_paths(each)})
    reviewers = {name: found for name in names if (found := read_reviews(run, folder, name))}
    if not reviewers:
        raise MutationLabError(
            f"{folder}: no reviews yet; run `mutationlab review` with a --reviewer"
        )
    return run, reviewers


def open_joined(folder: Path, key_file: Path | None) -> SealedRun:
    parts = {
        name: open_sealed(run, key_of(name, key_file)) for name, run in runs_in(folder).items()
    }
    if "" in parts:
        return parts[""]
    _refuse_one_project_twice(folder, parts)
    seal = sha256(canonical({name: run.seal for name, run in parts.items()}))
    key = _joined_key({name: run.key for name, run in parts.items()}, seal)
    lengths = _merged(run.lengths for run in parts.values())
    projects = list(dict.fromkeys(map(project_of, parts)))
    return SealedRun(
        seal,
        key,
        _merged(run.contents for run in parts.values()),
        lengths,
        read_rulings(folder, key, lengths, _joined_rulings(parts)),
        _merged(_under(name, run.diffs) for name, run in parts.items()),
        _merged(_under(name, run.round_of) for name, run in parts.items()),
        project=all_of(projects),
        max_range=min(run.max_range for run in parts.values()),
        weighs_once=all(run.weighs_once for run in parts.values()),
        parts=parts,
    )


def _refuse_one_project_twice(folder: Path, parts: Mapping[str, SealedRun]) -> None:
    """Its files would count as independent, and make a verdict look surer than it is."""
    clean = {
        name: {run.key.batches[plant.twin].files[plant.path] for plant in run.plants}
        for name, run in parts.items()
    }
    for a, b in itertools.combinations(clean, 2):
        is_mostly_shared = 2 * len(clean[a] & clean[b]) > min(len(clean[a]), len(clean[b]))
        if is_mostly_shared and project_of(a) != project_of(b):
            raise MutationLabError(
                f"{folder}: {a} and {b} plant the same files, so they are not two projects; "
                "`mutationlab summary` sets such runs side by side"
            )


def _merged(mappings: Iterable[Mapping[K, V]]) -> dict[K, V]:
    return {name: value for mapping in mappings for name, value in mapping.items()}


def _under(name: str, mapping: Mapping[str, V]) -> dict[str, V]:
    return {f"{name}/{inner}": value for inner, value in mapping.items()}


def _plant_in(name: str, plant: Plant) -> Plant:
    path = f"{project_of(name)}/{plant.path}"
    return replace(plant, batch=f"{name}/{plant.batch}", twin=f"{name}/{plant.twin}", path=path)


def _joined_key(keys: Mapping[str, Key], salt: str) -> Key:
    batches, not_covered = {}, dict[str, Counter[str]]()
    added, contexts = dict[str, Any](), dict[str, Any]()
    for name, key in keys.items():
        project = project_of(name)
        for batch, listing in _under(name, key.batches).items():
            context = listing.context and f"{name}/{listing.context}"
            batches[batch] = replace(listing, files=_under(project, listing.files), context=context)
        added |= {id_: _under(project, runs) for id_, runs in _under(name, key.added).items()}
        contexts |= {id_: _under(project, c) for id_, c in _under(name, key.contexts).items()}
        # What either of a project's runs covers is covered.
        lacking = Counter(key.not_covered)
        not_covered[project] = not_covered.get(project, lacking) & lacking
    return Key(
        salt,
        next(iter(keys.values())).mode,
        any(key.seeded for key in keys.values()),
        batches,
        [_plant_in(name, plant) for name, key in keys.items() for plant in key.plants],
        _merged(key.classes for key in keys.values()),
        added,
        contexts,
        _merged(key.repaired for key in keys.values()),
        dict(sum(not_covered.values(), Counter[str]())),
        any(key.by_nearest for key in keys.values()),
    )


def _joined_rulings(parts: Mapping[str, SealedRun]) -> Rulings:
    right = dict[tuple[str, str | None], dict[int, str]]()
    struck, matches = dict[Plant, str](), dict[Plant, Any]()
    for name, run in parts.items():
        for (path, version), lines in run.rulings.right.items():
            right.setdefault((f"{project_of(name)}/{path}", version), {}).update(lines)
        struck |= {_plant_in(name, plant): why for plant, why in run.rulings.struck.items()}
        matches |= {_plant_in(name, plant): said for plant, said in run.rulings.matches.items()}
    return Rulings(right, struck, matches)
