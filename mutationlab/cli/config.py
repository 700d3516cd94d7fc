"""Flags, and mutationlab.toml or [tool.mutationlab] in pyproject.toml, as options."""

import argparse
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from mutationlab.bugs.packs import is_bundled
from mutationlab.errors import MutationLabError, suggest
from mutationlab.options import (
    Form,
    GateOptions,
    JudgeOptions,
    KeyOptions,
    Option,
    Options,
    PlantOptions,
    ReuseOptions,
    ReviewerOptions,
    ScoreOptions,
)
from mutationlab.options import path as check_path
from mutationlab.system.files import read_toml

Group = TypeVar("Group", bound=Options)
_ACTIONS = {Form.ONE: "store", Form.COMMAS: "extend", Form.MANY: "append", Form.LAYERS: "append"}


def add_options(parser: argparse.ArgumentParser, *groups: type[Options], brief: str = "") -> None:
    """`brief` names the flags that `--help` shows, which leaves the rest to `--help-all`.

    Every default is None, so that a flag that was given can win over the configuration.
    """
    options = {option.name: option for group in groups for option in group.declared()}
    is_brief = bool(brief) and not parser.get_default("help_all")
    headings = dict.fromkeys(option.group for option in options.values())
    sections = {each: parser if is_brief else parser.add_argument_group(each) for each in headings}
    for option in options.values():
        how: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
        if option.form is not Form.SWITCH:
            how = {"action": _ACTIONS[option.form], "type": option.check, "metavar": option.metavar}
        is_hidden = is_brief and option.flag not in brief.split()
        sections[option.group].add_argument(
            f"--{option.flag}",
            dest=option.name,
            help=argparse.SUPPRESS if is_hidden else option.help,
            **how,
        )
    if brief:
        parser.add_argument("--help-all", action="help", help="show every option")


def given_options(args: argparse.Namespace, group: type[Options]) -> dict[str, Any]:
    found = {option.name: getattr(args, option.name, None) for option in group.declared()}
    return {name: value for name, value in found.items() if value is not None}


def read_options(args: argparse.Namespace, group: type[Group]) -> Group:
    """For a group that the configuration file has no say in."""
    return group(**given_options(args, group))


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="settings (default: mutationlab.toml or pyproject.toml in this folder)",
    )


def add_sources(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="*", metavar="SRC", help="your code's files and folders")
    add_config(parser)


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the run folder")


_SOURCES = Option((), "", "", check_path, Form.MANY, flag="sources", name="sources")
_REVIEWERS = Option({}, "", "", flag="reviewers", name="reviewers")  # Read apart from the rest.
_SPEC = Option("", "", "", flag="spec", name="spec")
_FLAGS_ONLY = (*KeyOptions.declared(), *ReuseOptions.declared())
_PROJECT = (
    _SOURCES,
    _REVIEWERS,
    *(option for option in PlantOptions.declared() if option not in _FLAGS_ONLY),
    *ReviewerOptions.declared(),
    *JudgeOptions.declared(),
    *ScoreOptions.declared(),
    *GateOptions.declared(),
)
_REVIEWER = (_SPEC, *ReviewerOptions.declared())


@dataclass(frozen=True)
class Config:
    settings: Mapping[str, Any] = field(default_factory=dict)
    reviewers: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    path: Path | None = None  # Of the file, if it has any settings.

    def options(self, args: argparse.Namespace, group: type[Group], reviewer: str = "") -> Group:
        """Flags win over a reviewer's own settings, and those over the project's."""
        given, project = given_options(args, group), dict(self.settings)
        if "replay" in given or "from_" in given:
            # The file's packs would be planted beside those cases, and would decide the ranking.
            project.pop("pack", None)
            project.pop("classes", None)
        layers = (project, self.reviewers.get(reviewer, {}), given)
        chosen = {}
        for option in group.declared():
            found = [layer[option.name] for layer in layers if option.name in layer]
            if option.form is Form.LAYERS:
                chosen[option.name] = [item for items in found for item in items]
            elif found:
                chosen[option.name] = found[-1]
        return group(**chosen)

    def sources(self, args: argparse.Namespace) -> list[str | Path]:
        return list(args.sources or self.settings.get("sources", ()))


def load_config(named: Path | None) -> Config:
    own, shared = Path("mutationlab.toml"), Path("pyproject.toml")
    path = named or (own if own.exists() else shared)
    # A project's pyproject.toml that never mentions us is not ours to find fault with.
    if path is shared and not (path.is_file() and b"mutationlab" in path.read_bytes()):
        return Config()
    table = read_toml(path)
    if path.name == shared.name or list(table) == ["tool"]:
        table = _table(table.get("tool", {}), f"{path}: tool").get("mutationlab", {})
    table = dict(_table(table, f"{path}: tool.mutationlab"))
    reviewers = {}
    for name, entry in _table(table.pop("reviewers", {}), f"{path}: reviewers").items():
        place = f"{path}: reviewers.{name}"
        settings = {"spec": entry} if isinstance(entry, str) else _table(entry, place)
        if "spec" not in settings:
            raise MutationLabError(f'{place} needs a spec, such as spec = "openai:MODEL"')
        reviewers[name] = _checked(settings, _REVIEWER, f"{place}.", path.parent)
    settings = _checked(table, _PROJECT, f"{path}: ", path.parent)
    return Config(settings, reviewers, path if settings else None)


def _table(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise MutationLabError(f"{place} must be a table")
    return value


def _checked(
    table: Mapping[str, Any], known: Iterable[Option], place: str, home: Path
) -> dict[str, Any]:
    by_flag, settings = {option.flag: option for option in known}, {}
    for key, value in table.items():
        option = by_flag.get(key.replace("_", "-"))
        if option is None:
            raise MutationLabError(f"{place}{key} is an unknown setting; {suggest(key, by_flag)}")
        if option.name in settings:
            raise MutationLabError(f"{place}{option.flag} is set twice")
        try:
            _check_type(option, value)
            settings[option.name] = _from_home(option, option.checked(value), home)
        except argparse.ArgumentTypeError as error:
            raise MutationLabError(f"{place}{key}: {error}") from None
    return settings


def _check_type(option: Option, value: Any) -> None:
    if option.form is Form.SWITCH:
        if not isinstance(value, bool):
            raise argparse.ArgumentTypeError("expected true or false, with no quotes")
        return
    allowed = (str, int, float, dict) if option.form is Form.LAYERS else (str, int, float)
    is_list = isinstance(value, list) and option.form is not Form.ONE
    for item in value if is_list else [value]:
        if type(item) not in allowed:
            shown = json.dumps(item, default=str)[:40]
            raise argparse.ArgumentTypeError(f"expected text or a number, not {shown}")


def _from_home(option: Option, value: Any, home: Path) -> Any:
    """Paths are relative to the file, and the same on every system."""
    if isinstance(value, list):
        return [_from_home(option, item, home) for item in value]
    if isinstance(value, Path):
        return home / os.path.expanduser(str(value).replace("\\", "/"))
    if option.name == "pack" and not is_bundled(value):
        return str(home / value)
    return value
