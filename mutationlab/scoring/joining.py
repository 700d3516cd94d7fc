"""Join a folder's runs into one, so that scoring and the reports need know of only one run.

A batch's id gains its run's name, and a path its project's, as in `shop/app/cart.py`.
"""

import itertools
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from mutationlab.errors import MutationLabError
from mutationlab.reviewers import identity
from mutationlab.scoring.load import Review, Reviews, SealedRun, Spend, open_sealed, read_reviews
from mutationlab.store.journal import StoredFinding, journal_paths
from mutationlab.store.key import Key, Plant
from mutationlab.store.projects import key_of, project_of, runs_in
from mutationlab.store.rulings import Rulings, read_rulings
from mutationlab.system.files import canonical, sha256

K = TypeVar("K")
V = TypeVar("V")
Made = Mapping[tuple[str, int], Review]


def load(folder: Path, key: Path | None) -> tuple[SealedRun, dict[str, Reviews]]:
    run = open_joined(folder, key)
    names = sorted({name for each in runs_in(folder).values() for name in journal_paths(each)})
    reviewers = {name: found for name in names if (found := reviews_of(name, folder, run))}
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
        project=" and ".join(filter(None, (", ".join(projects[:-1]), projects[-1]))),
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
    right, struck = dict[tuple[str, str | None], dict[int, str]](), dict[Plant, str]()
    for name, run in parts.items():
        for (path, version), lines in run.rulings.right.items():
            right.setdefault((f"{project_of(name)}/{path}", version), {}).update(lines)
        struck |= {_plant_in(name, plant): why for plant, why in run.rulings.struck.items()}
    matches = {
        _plant_in(name, plant): said
        for name, run in parts.items()
        for plant, said in run.rulings.matches.items()
    }
    return Rulings(right, struck, matches)


def made_in(name: str, made: Made) -> Made:
    """The reviews of the run of this name, as the joined run knows them."""
    if not name:
        return made
    project = project_of(name)

    def moved(findings: Sequence[StoredFinding]) -> list[StoredFinding]:
        return [each._replace(path=f"{project}/{each.path}") for each in findings]

    return {
        (f"{name}/{batch}", repeat): replace(
            review,
            files={path: moved(found) for path, found in _under(project, review.files).items()},
            unplaced=moved(review.unplaced),
            on_context=moved(review.on_context),
        )
        for (batch, repeat), review in made.items()
    }


def reviews_of(reviewer: str, folder: Path, run: SealedRun) -> Reviews | None:
    """Where a run has no journal of this reviewer, its reviews there are not yet asked for."""
    found = {
        name: reviews
        for name, part in (run.parts or {"": run}).items()
        if (reviews := read_reviews(part, folder / name, reviewer))
    }
    if not found or not run.parts:
        return found.get("")
    (home, first), each = next(iter(found.items())), found.values()
    for name, other in found.items():
        if changed := identity.differences(first.identity, other.identity):
            raise MutationLabError(
                f"{folder}: {reviewer} has another {' and '.join(changed)} in {name} than in "
                f"{home}, so the two cannot be scored as one; review again with --fresh"
            )
    due = (
        f"{name}/{batch}"
        for name, part in run.parts.items()
        for batch in part.key.batches
        if name not in found or found[name].takes(batch)
    )
    times = sorted(time for one in each for time in one.period or ())
    return replace(
        first,
        repeats=max(one.repeats for one in each),
        made=_merged(made_in(name, one.made) for name, one in found.items()),
        spend=_joined_spend(list(each)),
        missing_shards=sorted({shard for one in each for shard in one.missing_shards}),
        mixes_versions=any(
            one.mixes_versions or not one.settings.has_code_of(first.settings) for one in each
        ),
        rewrote_files=any(one.rewrote_files for one in each),
        isolated=first.isolated and all(one.isolated for one in each),
        model_versions=list(dict.fromkeys(v for one in each for v in one.model_versions)),
        period=(times[0], times[-1]) if times else None,
        stopped_by=next(filter(None, (one.stopped_by for one in each)), ""),
        watched=any(one.watched for one in each),
        taken=frozenset(due) if any(one.taken for one in each) else None,
    )


def _joined_spend(reviews: Sequence[Reviews]) -> Spend:
    sums: dict[str, Any] = {}
    for name in vars(Spend()):
        known = [value for each in reviews if (value := getattr(each.spend, name)) is not None]
        sums[name] = round(sum(known), 9) if known else None
    spend, seconds = Spend(**sums), [n for each in reviews for n in each.seconds]
    return replace(
        spend,
        cost_per_call=spend.cost and round(spend.cost / sum(each.calls for each in reviews), 6),
        median_seconds=round(statistics.median(seconds), 3) if seconds else None,
    )
