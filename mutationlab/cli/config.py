"""mutationlab.toml, or [tool.mutationlab] in pyproject.toml."""

import argparse
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mutationlab.cli import flags
from mutationlab.cli.flags import Flag
from mutationlab.errors import MutationLabError, suggest
from mutationlab.system.files import read_toml

_PROJECT = (
    Flag("sources", "", "", Path, "many"),
    *flags.SOURCES,
    *flags.PLANTING,
    *flags.JOBS,
    *flags.REVIEWING,
)
_REVIEWER = (Flag("spec", "", ""), *flags.JOBS, *flags.REVIEWING)


@dataclass(frozen=True)
class Config:
    settings: Mapping[str, Any] = field(default_factory=dict)
    reviewers: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def chosen(
        self, args: argparse.Namespace, among: Iterable[Flag], reviewer: str = ""
    ) -> dict[str, Any]:
        """Flags win over a reviewer's own settings, and those over the project's."""
        wanted = list(among)
        stored = {**self.settings, **self.reviewers.get(reviewer, {})}
        return {f.dest: stored[f.dest] for f in wanted if f.dest in stored} | flags.given(
            args, wanted
        )

    def sources(self, args: argparse.Namespace) -> list[str | Path]:
        return list(args.sources or self.settings.get("sources", ()))


def load(named: Path | None) -> Config:
    own, shared = Path("mutationlab.toml"), Path("pyproject.toml")
    path = named or (own if own.exists() else shared)
    # A project's pyproject.toml that never mentions us is not ours to find fault with.
    if path is shared and not (
        path.is_file() and b"mutationlab" in path.read_bytes().replace(b"\0", b"")
    ):
        return Config()
    table = read_toml(path)
    if path.name == shared.name or list(table) == ["tool"]:
        table = _table(table.get("tool", {}), f"{path}: tool").get("mutationlab", {})
    table = dict(_table(table, f"{path}: tool.mutationlab"))
    reviewers = {}
    for name, entry in _table(table.pop("reviewers", {}), f"{path}: reviewers").items():
        place = f"{path}: reviewers.{name}"
        settings = {"spec": entry} if isinstance(entry, str) else _table(entry, place)
        reviewers[name] = _checked(settings, _REVIEWER, f"{place}.", path.parent)
        if "spec" not in reviewers[name]:
            raise MutationLabError(f'{place} needs a spec, such as spec = "openai:MODEL"')
    return Config(_checked(table, _PROJECT, f"{path}: ", path.parent), reviewers)


def _table(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise MutationLabError(f"{place} must be a table")
    return value


def _checked(
    table: Mapping[str, Any], known: Iterable[Flag], place: str, home: Path
) -> dict[str, Any]:
    by_name, settings = {flag.name: flag for flag in known}, {}
    for name, value in table.items():
        flag = by_name.get(name.replace("_", "-"))
        if flag is None:
            raise MutationLabError(f"{place}{name} is an unknown setting; {_advice(name, by_name)}")
        if flag.dest in settings:
            raise MutationLabError(f"{place}{flag.name} is set twice")
        try:
            settings[flag.dest] = _value(flag, value, home)
        except (argparse.ArgumentTypeError, TypeError) as error:
            raise MutationLabError(f"{place}{name}: {error}") from None
    return settings


def _advice(name: str, known: Mapping[str, Flag]) -> str:
    if "key" in name.lower():
        return "API keys come from the environment only, and --key is a flag"
    if name in ("model", "command", "cmd", "reviewer") and "spec" in known:
        return 'did you mean spec, as in spec = "openai:MODEL"?'
    return suggest(name, [*known, *(["reviewers"] if "sources" in known else [])])


def _value(flag: Flag, value: Any, home: Path) -> Any:
    if flag.form == "switch":
        if not isinstance(value, bool):
            raise TypeError("expected true or false, with no quotes")
        return value
    if flag.name == "body" and isinstance(value, dict):
        return [flag.parse(json.dumps(value))]
    if flag.form == "one":
        return _single(flag, value, home)
    items = [_single(flag, item, home) for item in (value if isinstance(value, list) else [value])]
    if flag.form == "many":
        return items
    words = [word for item in items for word in item]
    is_folder = flag.name == "pack"
    return [str(home / w) if is_folder and w not in ("core", "extended") else w for w in words]


def _single(flag: Flag, value: Any, home: Path) -> Any:
    if type(value) not in (str, int, float):
        raise TypeError(f"expected text or a number, not {json.dumps(value, default=str)[:40]}")
    if flag.parse is Path:  # Relative to the file, and the same on every system.
        return home / os.path.expanduser(str(value).replace("\\", "/"))
    whole_number = isinstance(value, float) and value.is_integer()
    return flag.parse(str(int(value) if whole_number else value))
