"""Prove the plants of `--from`, and put each into a batch with its evidence and its controls."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mutationlab.bugs.imported import Imports, ProjectFiles
from mutationlab.bugs.job import Job
from mutationlab.bugs.plant_folders import ImportedPlant, PlantFacts
from mutationlab.bugs.prove import Prover, project_for_witnesses
from mutationlab.edit import Site
from mutationlab.languages import PYTHON, language_of
from mutationlab.options import WitnessOptions
from mutationlab.planting import assemble, pairs, pull_request
from mutationlab.planting.controls import Controls
from mutationlab.planting.pairs import Pair
from mutationlab.planting.resume import PROOF_LOG, beside_key
from mutationlab.planting.select import spread
from mutationlab.project.files import SkipFile
from mutationlab.python.source import compiles
from mutationlab.system.files import scratch_folder
from mutationlab.system.progress import Progress
from mutationlab.system.sourcetext import count_lines
from mutationlab.system.words import count


def from_imports(job: Job, imports: Imports, earlier: Sequence[Site]) -> list[Pair]:
    """`earlier` are the plants that other origins have put in the working tree."""
    for name, reason in imports.skipped:
        job.progress.note(f"skipped {name}: {reason}")
    taken = {site.signature for site in earlier}
    plants = {each.site: each for each in imports.plants if each.site.signature not in taken}
    labels: Mapping[Site, str | None] = {site: plants[site].facts.tests for site in plants}
    if job.options.keep and not job.options.verify:
        plants = {site: plants[site] for site in plants if labels[site] == job.options.keep}
    sites = _within_the_limit(job, _sound(job, imports.files, plants), earlier)
    if job.options.verify and (first := next(sites, None)):
        sites = itertools.chain([first], sites)
        labels = assemble.tested(job, sorted(imports.files.paths), imports.files.read, sites)
        sites = iter(labels)
    chosen = [plants[site] for site in itertools.islice(sites, job.options.most_plants or None)]
    return [
        replace(pair, labels=_labels(plants[pair.site].facts, labels[pair.site]))
        for pair in _batched(job, imports.files, chosen, earlier)
    ]


def proven(imports: Imports, options: WitnessOptions, progress: Progress) -> Imports:
    """For `sites --prove`, which keeps nothing."""
    project = project_for_witnesses(imports.files.selection, imports.files.paths)
    with scratch_folder() as folder:
        prover = Prover(project, options, folder / PROOF_LOG, progress)
        refuted = prover.refuted({plant.site: plant.facts.witness for plant in imports.plants})
    skipped = [(each.name, refuted[each.site]) for each in imports.plants if each.site in refuted]
    sound = [plant for plant in imports.plants if plant.site not in refuted]
    return Imports(imports.files, sound, [*imports.skipped, *skipped], is_proven=True)


def _sound(job: Job, files: ProjectFiles, plants: Mapping[Site, ImportedPlant]) -> Iterator[Site]:
    """Proves in waves, so that `--plants 5` does not run five hundred witnesses."""
    sites = list(plants)
    ordered = spread(sites, job.secret, sites.__getitem__, first=job.earlier.kept(sites))
    if not any(plant.facts.witness or PYTHON.has(site.path) for site, plant in plants.items()):
        yield from ordered
        return
    project = project_for_witnesses(job.selection, files.paths)
    log = beside_key(job.request, PROOF_LOG)
    prover = Prover(project, job.options, log, job.progress, job.request.executor)
    while wave := list(itertools.islice(ordered, job.options.most_plants or None)):
        refuted = prover.refuted({site: plants[site].facts.witness for site in wave})
        for name, reason in sorted((plants[site].name, why) for site, why in refuted.items()):
            job.progress.note(f"skipped {name}: {reason}")
        yield from (site for site in wave if site not in refuted)


def _within_the_limit(job: Job, sites: Iterator[Site], earlier: Sequence[Site]) -> Iterator[Site]:
    in_file, most = Counter(site.path for site in earlier), job.options.plants_per_file
    for site in sites:
        in_file[site.path] += 1
        if most is None or in_file[site.path] <= most:
            yield site


def _labels(facts: PlantFacts, tests: str | None) -> dict[str, str]:
    labels = {
        "proof": facts.proof,
        "scope": facts.scope,
        "story": facts.story,
        "author": facts.author,
        "tests": tests,
    }
    return {name: str(value) for name, value in labels.items() if value}


def _batched(
    job: Job, files: ProjectFiles, chosen: Sequence[ImportedPlant], earlier: Sequence[Site]
) -> Iterator[Pair]:
    wanted = job.options.controls
    sizes = _sizes(files, [plant.site.path for plant in chosen])
    planted = {site.path: 0 for site in earlier} | Counter(plant.site.path for plant in chosen)
    controls = Controls(sizes, planted, wanted, job.secret, Counter())

    def is_usable(path: str) -> bool:
        return not PYTHON.has(path) or compiles(files.read(path))

    # The largest files first: no control can outdo them, so the others must make up for that.
    for plant in sorted(chosen, key=lambda plant: -sizes[plant.site.path]):
        site = plant.site
        others = controls.of(site.path, is_usable, files.read, job.earlier.controls(site))
        beside = list(dict.fromkeys([*plant.facts.evidence, *others]))[:wanted]
        shown = {path: files.read(path) for path in (site.path, *beside)}
        # An edit that no made-up change can hide is still worth having, so all its files are new.
        pair = assemble.pair_of(job, site, shown, len(shown))
        yield pair or pairs.of_change(site, pull_request.all_new(shown))
    assemble.report_copies(job, controls)
    cut = sum(len(plant.facts.evidence) > wanted for plant in chosen)
    if cut and not job.options.context:
        job.progress.note(
            f"--controls {wanted} leaves no room for all the evidence of {count(cut, 'plant')}; "
            "for a reviewer to see it, raise --controls or give --context"
        )


def _sizes(files: ProjectFiles, planted: Sequence[str]) -> dict[str, int]:
    """Of the sources that can be controls. One in a language with no plant would stand out."""
    languages, sizes = {language_of(path) for path in planted}, {}
    for path in sorted(files.paths):
        if language_of(path) in languages:
            try:
                sizes[path] = count_lines(files.source(path))
            except SkipFile:
                continue
    return sizes
