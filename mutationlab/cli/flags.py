"""Turn declared options into flags, and read back the ones that were given."""

import argparse
from pathlib import Path
from typing import Any, TypeVar

from mutationlab.system.declare import Form, Options

Group = TypeVar("Group", bound=Options)
_ACTIONS = {Form.ONE: "store", Form.COMMAS: "extend", Form.MANY: "append", Form.LAYERS: "append"}


def add(parser: argparse.ArgumentParser, *groups: type[Options]) -> None:
    """Every default is None, so that a flag that was given can win over the configuration."""
    options = {option.name: option for group in groups for option in group.declared()}
    headings = dict.fromkeys(option.group for option in options.values())
    sections = {heading: parser.add_argument_group(heading) for heading in headings}
    for option in options.values():
        how: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
        if option.form is not Form.SWITCH:
            how = {"action": _ACTIONS[option.form], "type": option.check, "metavar": option.metavar}
        sections[option.group].add_argument(
            f"--{option.flag}", dest=option.name, help=option.help, **how
        )


def given(args: argparse.Namespace, group: type[Options]) -> dict[str, Any]:
    found = {option.name: getattr(args, option.name, None) for option in group.declared()}
    return {name: value for name, value in found.items() if value is not None}


def read(args: argparse.Namespace, group: type[Group]) -> Group:
    """For a group that the configuration file has no say in."""
    return group(**given(args, group))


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
