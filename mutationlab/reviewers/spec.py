"""From what the user typed to a named reviewer. This is the only place that chooses a kind."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from mutationlab.errors import MutationLabError, suggest
from mutationlab.llm import client
from mutationlab.llm.prices import FREE, Price, by_the_million, is_whole
from mutationlab.options import ReviewerOptions
from mutationlab.replies import parse
from mutationlab.reviewers import identity, prompt
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.reviewers.builtin import BUNDLED, BundledBackend
from mutationlab.reviewers.command import open_command
from mutationlab.reviewers.forges.api import FORGES
from mutationlab.reviewers.forges.reviewer import ForgeBackend, open_forge
from mutationlab.reviewers.function import PythonBackend
from mutationlab.reviewers.human import open_answers
from mutationlab.reviewers.model import ModelBackend
from mutationlab.store.journal import NAME
from mutationlab.system.files import read_typed

KINDS = (  # For help and messages. `_open_backend` opens each.
    *BUNDLED,
    "py:MODULE:ATTR",
    "cmd:COMMAND",
    *(f"{provider}:MODEL" for provider in client.PROVIDERS),
    *(f"{forge}:OWNER/REPO" for forge in FORGES),
    "answers:DIR",
)
_WINDOWS_DEVICES = r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?"


@dataclass(frozen=True)
class NamedReviewer:
    name: str
    backend: ReviewerBackend
    options: ReviewerOptions
    instructions: str
    listing: Price  # A model's entry in the table of `--prices`.

    @property
    def identity(self) -> Mapping[str, Any]:
        """What must stay the same under this name."""
        return identity.of(self.backend, self.options, self.instructions)

    @property
    def price(self) -> Price:
        """As this command gives it, and empty if unknown. A journal may remember another."""
        price = by_the_million(self.options.price_in, self.options.price_out) or self.listing
        return price or (FREE if self.backend.is_free or self.backend.costs_nothing() else {})

    def changed(self, instructions: str | None = None, **values: Any) -> Self:
        """For what has a default that depends on the run or on the journal."""
        options, text = replace(self.options, **values), instructions or self.instructions
        backend = self.backend.configured(options, text)
        return replace(self, backend=backend, options=options, instructions=text)


def split_name(text: str) -> tuple[str | None, str]:
    """`[NAME=]SPEC`."""
    name, equals, rest = text.partition("=")
    return (name, rest) if equals and ":" not in name else (None, text)


def open_reviewer(
    target: object, name: str | None, options: ReviewerOptions, mode: str
) -> NamedReviewer:
    """`target` is a SPEC or a Python reviewer. This checks all that needs no call."""
    _check_options(options)
    instructions = read_typed(options.prompt).strip() if options.prompt else prompt.INSTRUCTIONS
    if not instructions:
        raise MutationLabError(f"{options.prompt}: the prompt is empty")
    backend, default_name = _open_backend(target, instructions, options, mode)
    if name is None:
        name = re.sub(r"[^A-Za-z0-9._-]+", "-", default_name).strip("-.")[:64] or "reviewer"
    if not re.fullmatch(NAME, name) or len(name) > 100 or name.startswith("._"):
        raise MutationLabError(f"reviewer name {name!r}: use up to 100 letters, digits, . _ and -")
    if re.fullmatch(_WINDOWS_DEVICES, name):
        raise MutationLabError(f"reviewer name {name!r}: Windows allows no file of that name")
    if options.sandbox == "bwrap" and isinstance(backend, PythonBackend):
        raise MutationLabError(f"{name}: only a cmd: reviewer can run in a sandbox")
    listing: Price = {}
    if isinstance(backend, ModelBackend):
        listing = backend.model.listing(options.prices, is_priced=options.price_in is not None)
    if is_whole(listing):  # Or the zeros that are meant for a free reviewer would lift the budget.
        options = replace(options, price_in=None, price_out=None)
    return NamedReviewer(name, backend, options, instructions, listing)


def check_names_differ(reviewers: Sequence[NamedReviewer]) -> None:
    seen: set[str] = set()
    for reviewer in reviewers:
        if reviewer.name.lower() in seen:
            raise MutationLabError(f"two reviewers are named {reviewer.name}; use NAME=SPEC")
        seen.add(reviewer.name.lower())


def check_forge_addresses(reviewers: Sequence[NamedReviewer], shared: str | None) -> None:
    """A `base_url` that is meant for another reviewer would carry a forge's token to its host.

    `shared` is the one that the configuration sets for every reviewer.
    """
    for reviewer in reviewers:
        backend, address = reviewer.backend, reviewer.options.base_url
        if not isinstance(backend, ForgeBackend) or address is None:
            continue
        beside = [each.backend for each in reviewers if each.options.base_url == address]
        kinds = {type(each.forge) for each in beside if isinstance(each, ForgeBackend)}
        if address == shared or len(kinds) > 1 or any(isinstance(b, ModelBackend) for b in beside):
            raise MutationLabError(
                f"{reviewer.name}: its base-url is also that of other reviewers, and "
                f"{backend.forge.site.token_variable} would go there; give each reviewer its own"
            )


def _open_backend(
    target: object, instructions: str, options: ReviewerOptions, mode: str
) -> tuple[ReviewerBackend, str]:
    """The backend, and the name that it has unless the user gives one."""
    if not isinstance(target, str) or target.startswith("py:"):
        python = PythonBackend(target, options.timeout)
        python.function()  # So that one that cannot be loaded is refused now.
        return python, python.default_name
    if target in BUNDLED:
        return BundledBackend(target), target
    prefix, colon, rest = target.partition(":")
    if colon and prefix == "cmd":
        command = open_command(rest, instructions, options, mode)
        return command, re.sub(r"\.(exe|py)$", "", Path(command.words[0]).name)
    if colon and prefix == "answers":
        answers = open_answers(rest, options)
        return answers, answers.folder_name
    if colon and prefix in FORGES:
        forge = open_forge(prefix, rest, options, mode)
        return forge, forge.bot.removesuffix("[bot]")
    if colon and prefix in client.PROVIDERS:
        model = client.open_model(
            target,
            base_url=options.base_url,
            max_tokens=options.max_tokens,
            temperature=options.temperature,
            body=identity.body_of(options),
        )
        return ModelBackend(model, instructions, options.timeout, bool(options.tools)), model.name
    known = [re.sub(":.*", ":...", kind) for kind in KINDS]
    raise MutationLabError(f"unknown reviewer {prefix!r}; {suggest(prefix, known)}")


def _check_options(options: ReviewerOptions) -> None:
    for path in options.sandbox_allow:
        if not path.exists():
            raise MutationLabError(f"{path}: no such file or folder, for --sandbox-allow")
    if options.reply_format not in (None, *parse.FORMATS):
        advice = suggest(str(options.reply_format), parse.FORMATS)
        raise MutationLabError(f"unknown reply format {options.reply_format!r}; {advice}")
    if (options.price_in is None) != (options.price_out is None):
        raise MutationLabError("give both --price-in and --price-out, or neither")
    try:
        re.compile(options.clean_pattern or "")
    except re.error as error:
        raise MutationLabError(f"--clean-pattern is not a regular expression: {error}") from None
