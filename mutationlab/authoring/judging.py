"""Judge a folder that an author handed in, by the rules of `--from` and a few stricter ones."""

import re
from dataclasses import dataclass

from mutationlab.authoring.attempts import Rejection
from mutationlab.authoring.plant_files import facts_file, patch_between, write_folder
from mutationlab.options import WitnessOptions
from mutationlab.origins.imported import folders
from mutationlab.origins.imported.draft import ImportedPlant
from mutationlab.origins.imported.sources import ProjectFiles
from mutationlab.project.limits import Unusable
from mutationlab.project.plant_folders import FACTS_FILE, PATCH_FILE, is_patch
from mutationlab.proving.snapshot import Snapshot
from mutationlab.proving.witness import Claim, Witness, objection_to
from mutationlab.store.batches import Files
from mutationlab.system.files import scratch_folder

_GIVE_AWAY = re.compile(r"(?i)\b(bug(gy|s)?|planted|mutant|intentional(ly)?|deliberate(ly)?)\b")
_READS_A_FILE = re.compile(r"\b(open|read_text|read_bytes|readFile(Sync)?|grep|cat)\b")
_READS_CODE = re.compile(r"\b(getsource(lines)?|co_code|co_consts)\b")


@dataclass(frozen=True)
class Accepted:
    plant: ImportedPlant
    files: Files  # Its folder, as it is to be saved.


@dataclass(frozen=True)
class PlantJudge:
    files: ProjectFiles
    project: Snapshot
    options: WitnessOptions
    author: str

    def verdict(self, name: str, folder: Files) -> Accepted | Rejection:
        try:
            plant = self._read(name, folder)
            witness = _checked_witness(plant)
        except Unusable as reason:
            return Rejection(str(reason))
        site, facts = plant.site, plant.facts
        clean = self.files.read(site.path)
        claim = Claim(self.project, site.path, site.plant(clean), witness, self.options)
        if objection := objection_to(claim):
            return Rejection(objection.reason, objection.output)
        written: dict[str, str | list[str]] = {
            "story": facts.story or "",
            "class": facts.defect,
            "evidence": list(facts.evidence),
            "witness": witness.command,
            "author": self.author,
        }
        patch = patch_between(site.path, clean, claim.planted)
        return Accepted(plant, {**folder, FACTS_FILE: facts_file(written), PATCH_FILE: patch})

    def _read(self, name: str, folder: Files) -> ImportedPlant:
        """From disk, so that what is proven is what `--from` will read."""
        with scratch_folder() as place:
            write_folder(place, folder)
            try:
                draft = folders.draft_at(place, self.files.root, self.files.source)
            except Unusable as reason:
                raise Unusable(str(reason).replace(str(place / FACTS_FILE), FACTS_FILE)) from None
        return self.files.admitted(name, draft)


def _checked_witness(plant: ImportedPlant) -> Witness:
    witness, edit = plant.facts.witness, plant.site.edit
    if witness is None or not plant.facts.story:
        raise Unusable("it needs a witness and a story")
    if len(_GIVE_AWAY.findall(edit.after)) > len(_GIVE_AWAY.findall(edit.before)):
        raise Unusable("the edit holds a word that gives it away")
    scripts = (data for name, data in witness.files.items() if not _describes_the_plant(name))
    lines = [witness.command, *b"\n".join(scripts).decode(errors="replace").splitlines()]
    file_name = plant.site.path.rpartition("/")[2]
    for line in lines:
        names_the_file = file_name in line or re.search(r"\w\.__file__", line)
        if _READS_CODE.search(line) or (names_the_file and _READS_A_FILE.search(line)):
            raise Unusable("its witness reads the source's text, and must test behaviour")
    return witness


def _describes_the_plant(name: str) -> bool:
    return name == FACTS_FILE or is_patch(name)
