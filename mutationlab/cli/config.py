"""Flags, and mutationlab.toml or [tool.mutationlab] in pyproject.toml, as options."""

import argparse
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from mutationlab import options
from mutationlab.bugs.packs import is_bundled
from mutationlab.errors import MutationLabError, suggest
from mutationlab.options import Option, Options, body_fields, names
from mutationlab.system.files import read_toml

Group = TypeVar("Group", bound=Options)


def add_options(parser: argparse.ArgumentParser, *groups: type[Options], brief: str = "") -> None:
    """`brief` names the flags that `--help` shows, which leaves the rest to `--help-all`.

    Every default is None, so that a flag that was given can win over the configuration.
    """
    offered = {option.name: option for group in groups for option in group.declared()}
    is_brief = bool(brief) and not parser.get_default("help_all")
    headings = dict.fromkeys(option.group for option in offered.values())
    sections = {each: parser if is_brief else parser.add_argument_group(each) for each in headings}
    for option in offered.values():
        how: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
        if option.metavar:
            action = "extend" if option.check is names else "append"
            how = {"type": option.check, "metavar": option.metavar}
            how["action"] = action if option.default == () else "store"
        how["help"] = (
            argparse.SUPPRESS if is_brief and option.flag not in brief.split() else option.help
        )
        sections[option.group].add_argument(f"--{option.flag}", dest=option.name, **how)
    if brief:
        parser.add_argument("--help-all", action="help", help="show every option")


def given_options(args: argparse.Namespace, group: type[Options]) -> dict[str, Any]:
    found = {option.name: getattr(args, option.name, None) for option in group.declared()}
    return {name: value for name, value in found.items() if value is not None}


def add_config(parser: argparse.ArgumentParser) -> None:
    words = "settings (default: mutationlab.toml or pyproject.toml in this folder)"
    parser.add_argument("--config", type=Path, metavar="FILE", help=words)


def add_sources(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="*", metavar="SRC", help="your code's files and folders")
    add_config(parser)


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the run folder")


_SHARED = Path("pyproject.toml")
_PROJECT = (
    Option((), "SRC", "", options.path, flag="sources", name="sources"),
    Option({}, "", "", flag="reviewers", name="reviewers"),  # Read apart from the rest.
    *(each for each in options.PlantOptions.declared() if each.name not in ("key", "reuse")),
    *options.ReviewerOptions.declared(),
    *options.JudgeOptions.declared(),
    *options.ScoreOptions.declared(),
    *options.GateOptions.declared(),
)
_REVIEWER = (Option("", "SPEC", "", flag="spec", name="spec"), *options.ReviewerOptions.declared())


class Config:
    """A command's flags, over the settings of the file."""

    def __init__(self, args: argparse.Namespace) -> None:
        own = Path("mutationlab.toml")
        self.args, self.path = args, args.config or (own if own.exists() else _SHARED)
        table, home = _our_table(self.path), self.path.parent
        self.reviewers: dict[str, dict[str, Any]] = {}
        for name, entry in _table(table.pop("reviewers", {}), f"{self.path}: reviewers").items():
            place = f"{self.path}: reviewers.{name}"
            settings = {"spec": entry} if isinstance(entry, str) else _table(entry, place)
            if "spec" not in settings:
                raise MutationLabError(f'{place} needs a spec, such as spec = "openai:MODEL"')
            self.reviewers[name] = _checked(settings, _REVIEWER, f"{place}.", home)
        self.settings = _checked(table, _PROJECT, f"{self.path}: ", home)
        self.sources: list[Any] = getattr(args, "sources", []) or self.settings.get("sources", [])

    def flags(self, group: type[Group]) -> Group:
        """For a group that the file has no say in."""
        return group(**given_options(self.args, group))

    def options(self, group: type[Group], reviewer: str = "") -> Group:
        """Flags win over a reviewer's own settings, and those over the project's."""
        given, project = given_options(self.args, group), dict(self.settings)
        if "replay" in given or "from_" in given:
            # The file's packs would be planted beside those cases, and would decide the ranking.
            project.pop("pack", None)
            project.pop("classes", None)
        own = self.reviewers.get(reviewer, {})
        layers = (project, own, given)
        chosen = {}
        for option in group.declared():
            found = [layer[option.name] for layer in layers if option.name in layer]
            if option.check is body_fields:  # Each layer adds its fields.
                chosen[option.name] = [item for items in found for item in items]
            elif found:
                chosen[option.name] = found[-1]
        if "price_in" in own and "price_in" not in given and "prices" not in own:
            chosen.pop("prices", None)  # Its own price wins over a table that is meant for all.
        return group(**chosen)

    def resolve(self, text: str, group: type[Group]) -> tuple[str, Group]:
        """A spec and its options. `text` is a spec, or the name of a reviewer in the file."""
        return self.reviewers.get(text, {}).get("spec", text), self.options(group, text)


def _our_table(path: Path) -> dict[str, Any]:
    # A project's pyproject.toml that never mentions us is not ours to find fault with.
    if path is _SHARED and not (path.is_file() and b"mutationlab" in path.read_bytes()):
        return {}
    table = read_toml(path)
    if path.name == _SHARED.name or list(table) == ["tool"]:
        table = _table(table.get("tool", {}), f"{path}: tool").get("mutationlab", {})
    return _table(table, f"{path}: tool.mutationlab")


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
    if not option.metavar:
        if not isinstance(value, bool):
            raise argparse.ArgumentTypeError("expected true or false, with no quotes")
        return
    allowed = (str, int, float, dict) if option.check is body_fields else (str, int, float)
    is_list = isinstance(value, list) and option.default == ()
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
