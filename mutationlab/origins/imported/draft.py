"""A plant from outside: as it is read, and once it is held against the project."""

from collections.abc import Callable
from dataclasses import dataclass

from mutationlab.edit import Site
from mutationlab.proving.witness import Witness
from mutationlab.store.key import PlantScope, Proof, Story, SuiteLabel

DEFAULT_CLASS = "imported"
STORY = Story(
    "A plant from outside the packs",
    "A person, a model or another mutation tester wrote this edit. It is proven only if a witness "
    "passed on the clean code and failed on the planted code.",
)
ReadSource = Callable[[str], bytes]  # By path from the root. Raises Unusable for what is no source.


@dataclass(frozen=True)
class PlantFacts:
    """What comes with an edit."""

    defect: str = DEFAULT_CLASS
    story: str | None = None
    evidence: tuple[str, ...] = ()
    witness: Witness | None = None
    author: str | None = None
    tests: SuiteLabel | None = None  # What another mutation tester saw.

    @property
    def proof(self) -> Proof:
        """What it has once its witness has held."""
        return Proof.WITNESS if self.witness else Proof.UNPROVEN

    @property
    def scope(self) -> PlantScope:
        return PlantScope.PROJECT if self.evidence else PlantScope.FILE


@dataclass(frozen=True)
class Draft:
    path: str
    planted: bytes  # The whole file.
    facts: PlantFacts


@dataclass(frozen=True)
class ImportedPlant:
    name: str
    site: Site
    facts: PlantFacts
