"""Load defect classes. A pack is a folder, and each class is a folder in it."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from mutationlab.errors import MutationLabError, suggest
from mutationlab.python.source import Source
from mutationlab.system.files import check_kinds, load_file, read_toml

FORMAT = 1
BUNDLED_PACKS = ("core", "extended", "security")
ALL = "all"  # Every bundled pack.
Operator = Callable[[Source], Iterable[object] | None]

_RESERVED = "real-bug"
_ALLOWANCES = ("may_warn", "may_leave_parameter_unused")
_GREPPABLE_WEIGHT = 1 / 6
CLASS_NAME = re.compile(r"[a-z0-9]+([-_][a-z0-9]+)*")


@dataclass(frozen=True)
class DefectClass:
    name: str
    title: str
    story: str
    aliases: tuple[str, ...]
    folder: Path
    may_warn: bool = False  # Whether a plant may draw a new warning from the compiler.
    may_leave_parameter_unused: bool = False
    weight: float = 1.0  # Its share of the turns, beside a class that has one in every round.


@cache
def bundled(name: str) -> Path:
    """A folder that ships with us: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    inside = package / "_defects"
    return (inside if inside.is_dir() else package.parent / "defects") / name


def is_bundled(pack: str) -> bool:
    """Whether a word of `--pack` names packs of ours, and not a folder."""
    return pack in (*BUNDLED_PACKS, ALL)


def load_packs(packs: Sequence[str], classes: Sequence[str] | None = None) -> list[DefectClass]:
    folders: dict[str, Path] = {}
    for pack in packs:
        for folder in _class_folders(pack):
            first = folders.setdefault(folder.name, folder)
            if first != folder:
                raise MutationLabError(f"{folder}: {first} has the same name; rename one of them")
    for name in classes or ():
        if name not in folders:
            homes = [pack for pack in BUNDLED_PACKS if name in _names(bundled(pack))]
            advice = f"add the {homes[0]} pack to --pack" if homes else suggest(name, folders)
            raise MutationLabError(f"no defect class {name!r} in {', '.join(packs)}; {advice}")
    operator.cache_clear()  # A file may have changed since it was last loaded.
    return [_load_class(folders[name]) for name in sorted(set(classes or folders))]


@cache
def operator(defect: DefectClass) -> Operator:
    """A class's `sites` function. It is kept apart, so that a class can go to another process."""
    path = defect.folder / "plant.py"
    function: Operator | None = getattr(_module(path), "sites", None)
    if not callable(function):
        raise MutationLabError(f"{path}: it must define a function sites(source)")
    return function


def _module(path: Path) -> ModuleType:
    """Our own classes keep their bytecode, as the rest of the package does. A user's leave none."""
    if path.parent.parent.parent != bundled(""):
        return load_file(path)
    module = ModuleType(path.parent.name)
    SourceFileLoader(module.__name__, str(path)).exec_module(module)
    return module


def read_versioned(path: Path) -> dict[str, Any]:
    """One of a class's TOML files, less its `format`."""
    table = read_toml(path)
    version = table.pop("format", None)
    if type(version) is not int or version < 1:
        raise MutationLabError(f"{path}: it must start with format = {FORMAT}")
    if version > FORMAT:
        raise MutationLabError(f"{path}: format {version} needs a newer mutationlab; upgrade it")
    return table


def check_keys(
    place: object, table: Mapping[str, Any], kinds: Mapping[str, type], required: Iterable[str]
) -> None:
    check_kinds(place, table, kinds)
    for key in required:
        if not table.get(key, "").strip():
            raise MutationLabError(f"{place}: {key} is missing or empty")


def _names(pack: Path) -> list[str]:
    files = (path for name in ("defect.toml", "plant.py") for path in pack.glob(f"*/{name}"))
    return sorted({path.parent.name for path in files if path.parent.name[0] not in "._"})


def _class_folders(pack: str) -> list[Path]:
    if is_bundled(pack):
        homes = map(bundled, BUNDLED_PACKS if pack == ALL else [pack])
        return [home / name for home in homes for name in _names(home)]
    folder = Path(pack).resolve()
    if not pack or not folder.is_dir():
        advice = suggest(pack, (*BUNDLED_PACKS, ALL))
        raise MutationLabError(f"no pack or folder {pack!r}; {advice}")
    if (folder / "defect.toml").is_file():
        raise MutationLabError(f"{pack}: this is one class; give the folder that holds it")
    if not (names := _names(folder)):
        raise MutationLabError(f"{pack}: no class here; each is a folder with a defect.toml")
    return [folder / name for name in names]


def _load_class(folder: Path) -> DefectClass:
    if folder.name == _RESERVED:
        raise MutationLabError(f"{folder}: the name {_RESERVED} is reserved; rename the folder")
    if not CLASS_NAME.fullmatch(folder.name):
        raise MutationLabError(f"{folder}: name a class in lower case, such as missing-timeout")
    path = folder / "defect.toml"
    table = read_versioned(path)
    kinds = {"title": str, "story": str, "aliases": list, "greppable": bool}
    check_keys(path, table, kinds | dict.fromkeys(_ALLOWANCES, bool), required=("title", "story"))
    aliases = tuple(table.get("aliases", ()))
    if not all(isinstance(alias, str) and alias.strip() for alias in aliases):
        raise MutationLabError(f'{path}: aliases must be a list of names, such as ["B006"]')
    title, story = (" ".join(table[key].split()) for key in ("title", "story"))
    allowed = {name: table.get(name, False) for name in _ALLOWANCES}
    weight = _GREPPABLE_WEIGHT if table.get("greppable") else 1.0
    defect = DefectClass(folder.name, title, story, aliases, folder, weight=weight, **allowed)
    operator(defect)
    return defect
