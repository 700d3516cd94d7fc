"""The settings that stand both as flags and in the configuration file."""

import argparse
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from mutationlab.cli.options import amount, names, positive, seconds, whole


@dataclass(frozen=True)
class Flag:
    name: str
    metavar: str
    help: str
    parse: Callable[[str], Any] = str
    # one value; a list with commas; a flag that repeats; on or off.
    form: Literal["one", "commas", "many", "switch"] = "one"

    @property
    def dest(self) -> str:
        return self.name.replace("-", "_")


def _one_of(*words: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in words:
            raise argparse.ArgumentTypeError(f"expected {' or '.join(words)}, not {text!r}")
        return text

    return parse


def _plants(text: str) -> int | str:
    return text if text == "all" else whole(text)


def body_fields(text: str) -> dict[str, Any]:
    """A JSON object, or KEY=VALUE where the value is JSON or else plain text."""
    name, equals, value = ("", "", text) if text.lstrip()[:1] == "{" else text.partition("=")
    try:
        parsed = json.loads(value)
        json.dumps(parsed, allow_nan=False)
    except (ValueError, RecursionError):
        parsed = value
    if equals and name:
        for step in reversed(name.split(".")):
            parsed = {step: parsed}
    if not isinstance(parsed, dict):
        raise argparse.ArgumentTypeError("expected KEY=VALUE or a JSON object")
    return parsed


SOURCES = (
    Flag(
        "pack", "A,B", "all the packs to use: core (default), extended, or folders", names, "commas"
    ),
    Flag("classes", "A,B", "only these defect classes", names, "commas"),
    Flag("include", "GLOB", "only the paths that match; repeats", form="many"),
    Flag("exclude", "GLOB", "leave out the paths that match; repeats", form="many"),
    Flag("root", "DIR", "the folder that paths are relative to", Path),
    Flag("max-file-lines", "N", "skip longer files", positive),
)
PLANTING = (
    Flag("plants", "N", "how many defects to plant, or all (default 100)", _plants),
    Flag("controls", "N", "clean files beside each planted one (default 2)", whole),
    Flag("seed", "WORD", "plant reproducibly; anyone with the word can rebuild the key"),
    Flag("mode", "files|pr", "review loose files (default) or a change", _one_of("files", "pr")),
    Flag("change-size", "LINES", "lines that a made-up change adds (default 100)", positive),
    Flag("commits", "RANGE", "with --mode pr, plant inside the project's own commits"),
    Flag("fixes", "RANGE", "add the real bugs that one-line commits fixed"),
    Flag("context", "", "put the rest of the project around each batch", form="switch"),
    Flag("verify", "COMMAND", "run these tests on each plant, and label it"),
    Flag("keep", "killed|survived", "with --verify, plant one kind", _one_of("killed", "survived")),
)
JOBS = (Flag("jobs", "N", "how many reviews, test runs or scans at once", positive),)
REVIEWING = (
    Flag("timeout", "SECONDS", "for one batch (default 300); not for py: reviewers", seconds),
    Flag("repeats", "K", "separate calls for each batch (default 1)", positive),
    Flag("prompt", "FILE", "your own instructions, for models and agents", Path),
    Flag("base-url", "URL", "the model server's address"),
    Flag("max-tokens", "N", "cap on a model's answer (default 4096)", positive),
    Flag("temperature", "T", "sent only when given", amount),
    Flag("body", "KEY=VALUE", "another field for the request's body; repeats", body_fields, "many"),
    Flag("price-in", "USD", "price of a million input tokens", amount),
    Flag("price-out", "USD", "price of a million output tokens", amount),
    Flag("reply-format", "NAME", "read replies as this format, instead of guessing"),
    Flag("clean-pattern", "REGEX", "a reply that matches, and has no finding, is clean"),
    Flag("uncommitted", "", "in PR mode, leave the change in the working tree", form="switch"),
    Flag(
        "sandbox", "none|bwrap", "hide the run and sources from commands", _one_of("none", "bwrap")
    ),
    Flag("sandbox-allow", "PATH", "also show this, read-only; repeats", Path, "many"),
)


def add(parser: argparse.ArgumentParser, title: str, flags: Iterable[Flag]) -> None:
    """Every default is None, so that a flag that was given can win over the configuration."""
    group = parser.add_argument_group(title)
    for flag in flags:
        if flag.form == "switch":
            action = argparse.BooleanOptionalAction
            group.add_argument(f"--{flag.name}", action=action, help=flag.help)
        else:
            how = {"one": "store", "commas": "extend", "many": "append"}[flag.form]
            group.add_argument(
                f"--{flag.name}", action=how, type=flag.parse, metavar=flag.metavar, help=flag.help
            )


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="settings (default: mutationlab.toml or pyproject.toml in this folder)",
    )


def add_sources(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="*", metavar="SRC", help="files and folders of Python")
    add_config(parser)
    add(parser, "what may be planted", SOURCES)


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the run folder")


def add_key(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--key", type=Path, metavar="PATH", help="the key, when it is kept outside the run"
    )


def add_max_errors(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-errors",
        type=whole,
        default=0,
        metavar="N",
        help="failed reviews to allow (default 0)",
    )


def given(args: argparse.Namespace, flags: Iterable[Flag]) -> dict[str, Any]:
    values = {flag.dest: getattr(args, flag.dest, None) for flag in flags}
    return {name: value for name, value in values.items() if value is not None}
