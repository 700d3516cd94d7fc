"""Every option, declared once.

Its flag, its key in the configuration file, its check and what it means for resuming all follow
from the declaration. api.py spells the names out, so that editors see real signatures, and a test
holds those to this file.
"""

import json
import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeVar, get_args

from mutationlab.errors import MutationLabError

Number = TypeVar("Number", int, float)
SandboxMode = Literal["auto", "bwrap", "none"]
SEVERITIES = ("low", "medium", "high", "critical")
_LARGEST = 10**12
_LONGEST_WAIT = 1e6  # Seconds. The system's timers overflow somewhere above this.


def _unexpected(wanted: str, value: object) -> ArgumentTypeError:
    return ArgumentTypeError(f"expected {wanted}, not {str(value)[:40]!r}")


def _number(
    kind: type[Number], wanted: str, fits: Callable[[float], bool]
) -> Callable[[object], Number]:
    def check(value: object) -> Number:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        with suppress(ValueError):
            number = kind(str(value))
            if fits(number):
                return number
        raise _unexpected(wanted, value)

    return check


whole = _number(int, "a whole number, 0 or more", lambda n: 0 <= n <= _LARGEST)
positive = _number(int, "a whole number, 1 or more", lambda n: 1 <= n <= _LARGEST)
distance = _number(int, "a whole number from 0 to 1000", lambda n: 0 <= n <= 1000)
amount = _number(float, "a number, 0 or more", lambda n: n >= 0)
rate = _number(float, "a number from 0 to 1", lambda n: 0 <= n <= 1)
drop = _number(float, "a number from 0.01 to 1", lambda n: 0.01 <= n <= 1)
_wait = _number(float, "a number of seconds above 0", lambda n: n > 0)


def seconds(value: object) -> float:
    return min(_wait(value), _LONGEST_WAIT)


def count_or_all(value: object) -> int | str:
    return str(value) if value in ("all", "auto") else whole(value)


def text(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def path(value: object) -> Path:
    return Path(text(value))


def path_or_url(value: object) -> Path | str:
    typed = text(value)
    if not re.match(r"https?://", typed):
        return Path(typed)
    if re.search(r"^\w+://[^/]*@|[^!-~]", typed):
        raise ArgumentTypeError("expected an address with no user, password or space in it")
    return typed


def one_of(*words: str) -> Callable[[object], str]:
    def check(value: object) -> str:
        if value not in words:
            raise _unexpected(" or ".join(words), value)
        return str(value)

    return check


_sandbox = one_of(*get_args(SandboxMode))


def names(value: object) -> list[str]:
    """Text is split at commas. A path is one name."""
    if isinstance(value, os.PathLike):
        return [text(value)]
    found = [name.strip() for name in str(value).split(",") if name.strip()]
    if not found:
        raise ArgumentTypeError("expected names, with commas between them")
    return found


def shard(value: object) -> tuple[int, int]:
    """I/N, or the pair (I, N)."""
    typed = "/".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", typed)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise _unexpected("I/N with I from 1 to N, such as 1/3", typed)
    return int(match[1]), int(match[2])


def body_fields(value: object) -> dict[str, Any]:
    """A table, a JSON object, or KEY=VALUE where the value is JSON or else plain text."""
    if isinstance(value, Mapping):
        if not _is_json(dict(value)):
            raise ArgumentTypeError("expected a table of values that JSON can hold")
        return dict(value)
    typed = str(value)
    name, equals, rest = typed.partition("=")
    table: Any = None
    if typed.lstrip().startswith("{"):
        table = _json_or_text(typed)
    elif name and equals:
        table = _json_or_text(rest)
        for step in reversed(name.split(".")):
            table = {step: table}
    if not isinstance(table, dict):
        raise ArgumentTypeError("expected KEY=VALUE or a JSON object")
    return table


def _json_or_text(typed: str) -> Any:
    with suppress(ValueError, RecursionError):
        if _is_json(value := json.loads(typed)):
            return value
    return typed


def _is_json(value: object) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        return False
    return True


class OnResume(Enum):
    """What happens when a command goes on with stored work."""

    FREE = auto()  # Any value will do.
    FIXED = auto()  # Another value than the stored one is refused.
    REMEMBERED = auto()  # The stored value holds until another is given.


@dataclass(frozen=True)
class Option:
    default: Any  # With (), it is a list, and its flag repeats.
    metavar: str  # With none, it is a switch.
    help: str
    check: Callable[[Any], Any] = text
    on_resume: OnResume = OnResume.FREE
    reviewers: tuple[str, ...] = ()  # The kinds of reviewer for which it is FIXED.
    flag: str = ""  # By default its name, with - for _.
    name: str = ""
    group: str = ""  # Its heading in --help.

    def checked(self, value: Any) -> Any:
        """From Python or TOML, where one value may stand for a list of it."""
        if not self.metavar:
            return bool(value)
        if self.default != ():
            return self.check(value)
        is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
        items = [self.check(item) for item in (value if is_list else [value])]
        return [name for item in items for name in item] if self.check is names else items


def option(default: Any, *more: Any, **named: Any) -> Any:
    """A dataclass field. The arguments are those of `Option`."""
    return field(default=default, metadata={Option: Option(default, *more, **named)})


fixed = partial(option, on_resume=OnResume.FIXED)
remembered = partial(option, on_resume=OnResume.REMEMBERED)
of_models, of_commands = (
    partial(fixed, reviewers=("model",)),
    partial(fixed, reviewers=("command",)),
)
switch = partial(option, False, "")


def same_as(group: "type[Options]", name: str) -> Any:
    """A field for an option that another group declares."""
    declared = next(each for each in fields(group) if each.name == name)
    return field(default=declared.default, metadata=declared.metadata)


@dataclass(frozen=True)
class Options:
    """A group of options. A subclass of several groups has all their options."""

    heading: ClassVar[str] = ""

    @classmethod
    def declared(cls) -> list[Option]:
        found = []
        for each in fields(cls):
            declared = each.metadata[Option]
            home: Any = next(group for group in cls.__mro__ if each.name in vars(group))
            flag = declared.flag or each.name.replace("_", "-")
            found.append(replace(declared, name=each.name, flag=flag, group=home.heading))
        return found

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Take this group's options from a Python call. None stands for the default."""
        chosen = {}
        for each in cls.declared():
            if keywords.get(each.name) is not None:
                try:
                    chosen[each.name] = each.checked(keywords[each.name])
                except ArgumentTypeError as error:
                    raise MutationLabError(f"{each.name}: {error}") from None
        return cls(**chosen)


@dataclass(frozen=True)
class SpeedOptions(Options):
    heading = "speed"
    jobs: int | None = option(
        None, "N", "how many calls, test runs, proofs or scans at once", positive
    )


@dataclass(frozen=True)
class KeyOptions(Options):
    heading = "the key"
    key: Path | None = option(None, "PATH", "the key, when it is kept outside the run", path)


@dataclass(frozen=True)
class ReuseOptions(Options):
    heading = "an earlier run"
    reuse: Path | None = option(
        None, "RUN", "keep that run's plants, and take its reviews of equal batches", path
    )


@dataclass(frozen=True)
class WitnessOptions(SpeedOptions):
    heading = "witnesses"
    sandbox: SandboxMode | None = option(
        None,
        "MODE",
        "auto (default) or bwrap; none also runs witnesses where bubblewrap cannot",
        _sandbox,
    )
    witness_timeout: float = option(60.0, "SECONDS", "for each witness (default 60)", seconds)
    sandbox_allow: Sequence[Path] = option(
        (), "PATH", "also show this in the sandbox, read-only; repeats", path
    )


@dataclass(frozen=True)
class FileOptions(SpeedOptions):
    heading = "what may be planted"
    include: Sequence[str] = fixed((), "GLOB", "only the paths that match; repeats")
    exclude: Sequence[str] = fixed((), "GLOB", "leave out the paths that match; repeats")
    root: Path | None = option(None, "DIR", "the folder that paths are relative to", path)
    max_file_lines: int | None = fixed(None, "N", "skip longer files", positive)


@dataclass(frozen=True)
class SourceOptions(FileOptions):
    pack: Sequence[str] = fixed(
        (),
        "A,B",
        "all the packs to use: core (default), extended, security, all, or folders",
        names,
    )
    classes: Sequence[str] = fixed((), "A,B", "only these defect classes", names)
    split: Literal["tune", "test"] | None = fixed(
        None, "tune|test", "only one of two fixed halves of the files", one_of("tune", "test")
    )
    replay: str | None = fixed(None, "RANGE", "real bugs, in the commits that brought them in")
    # To resume, the plants must be the same, and not the place where they are kept.
    from_: Sequence[Path] = option(
        (), "PATH", "plants from a folder, a patch or a Stryker report; repeats", path, flag="from"
    )

    def __post_init__(self) -> None:
        if not self.pack and (self.classes or not self.imports_or_replays):
            object.__setattr__(self, "pack", ("core",))

    @property
    def imports_or_replays(self) -> bool:
        """If so, packs are planted only when asked for, and every case is planted by default."""
        return self.replay is not None or bool(self.from_)


@dataclass(frozen=True)
class PlantOptions(ReuseOptions, KeyOptions, WitnessOptions, SourceOptions):
    heading = "planting"
    plants: int | Literal["all", "auto"] = fixed(
        "auto",
        "N",
        "how many defects to plant, or all (default 100, and all with --replay or --from)",
        count_or_all,
    )
    controls: int = fixed(2, "N", "clean files beside each planted one (default 2)", whole)
    plants_per_file: int | None = fixed(None, "N", "the most to plant in one file", positive)
    plants_per_batch: int = fixed(
        1, "N", "live plants in each batch of a mirrored pair (default 1)", positive
    )
    seed: str | None = option(
        None, "WORD", "plant reproducibly; anyone with the word can rebuild the key"
    )
    mode: Literal["files", "pr"] = fixed(
        "files", "files|pr", "review loose files (default) or a change", one_of("files", "pr")
    )
    change_size: int | None = fixed(
        None, "LINES", "what a made-up change adds (default 100, or 50 a mirrored place)", positive
    )
    commits: str | None = fixed(None, "RANGE", "with --mode pr, plant in the project's own commits")
    fixes: str | None = fixed(None, "RANGE", "add the real bugs that one-line commits fixed")
    context: bool = fixed(False, "", "put the rest of the project around each batch")
    verify: str | None = fixed(None, "COMMAND", "run these tests on each plant, and label it")
    keep: Literal["killed", "survived"] | None = fixed(
        None, "killed|survived", "with --verify, plant one kind", one_of("killed", "survived")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.plants == "auto":
            object.__setattr__(self, "plants", "all" if self.imports_or_replays else 100)
        if self.replay is not None:
            object.__setattr__(self, "mode", "pr")
        if self.change_size is None:
            object.__setattr__(self, "change_size", 50 * self.places if self.places else 100)
        if self.places and (self.commits is not None or not (self.pack or self.from_)):
            raise MutationLabError(
                "--plants-per-batch is for packs and --from in today's code, "
                "and not for --commits or --replay alone"
            )
        if self.verify and not (self.pack or self.from_):
            raise MutationLabError("--verify tests today's code, so it has no use for --replay")
        if self.verify is not None and not self.verify.strip():
            raise MutationLabError("--verify needs a command")
        if self.verify and self.plants == 0:
            raise MutationLabError("--verify labels planted defects, and --plants is 0")
        if self.keep and not self.verify and (self.pack or not self.from_):
            raise MutationLabError("--keep needs --verify COMMAND")
        if self.commits is not None and self.mode != "pr":
            raise MutationLabError("--commits needs --mode pr")
        if self.verify and self.commits:
            raise MutationLabError("--verify tests today's code, so it cannot go with --commits")
        if self.plants == 0 and not (self.fixes or self.imports_or_replays):
            raise MutationLabError("--plants is 1 or more, or 0 beside --fixes")

    @property
    def places(self) -> int:
        """In a mirrored pair. It is 0 where each plant has a batch of its own."""
        return 2 * self.plants_per_batch if self.plants_per_batch > 1 else 0

    @property
    def most_plants(self) -> int | None:
        """None is no limit."""
        return self.plants if isinstance(self.plants, int) else None


@dataclass(frozen=True)
class ModelOptions(Options):
    """A reviewer's, a judge's or an author's."""

    heading = "models"
    base_url: str | None = option(None, "URL", "the address of a model server or a forge")
    max_tokens: int | None = option(
        None, "N", "cap on a model's answer (default 25000, or what its server allows)", positive
    )
    temperature: float | None = of_models(None, "T", "sent only when given", amount)
    body: Sequence[Mapping[str, Any]] = of_models(
        (), "KEY=VALUE", "another field for the request's body; repeats", body_fields
    )
    prices: Path | str | None = option(
        None, "FILE_OR_URL", "models' prices and context limits, in LiteLLM's format", path_or_url
    )
    price_in: float | None = remembered(None, "USD", "price of a million input tokens", amount)
    price_out: float | None = remembered(None, "USD", "price of a million output tokens", amount)


@dataclass(frozen=True)
class ReviewerOptions(ModelOptions, SpeedOptions):
    heading = "each reviewer"
    timeout: float = option(600.0, "SECONDS", "for one call (default 600)", seconds)
    repeats: int | None = remembered(None, "K", "calls for each batch (default 1)", positive)
    prompt: Path | None = fixed(
        None, "FILE", "instructions for models and agents", path, reviewers=("model", "command")
    )
    tools: bool | None = of_models(
        None, "", "whether a model may read the project (default: where the run has context)"
    )
    reply_format: str | None = remembered(None, "NAME", "read replies as this, and do not guess")
    clean_pattern: str | None = remembered(
        None, "REGEX", "a reply that matches, and has no finding, is clean"
    )
    bot: str | None = remembered(None, "LOGIN", "the review bot's login on a forge")
    trigger: str | None = fixed(None, "TEXT", "a comment that starts the bot", reviewers=("forge",))
    quiet_for: float = option(
        60.0, "SECONDS", "how long a bot must be quiet to be done (default 60)", seconds
    )
    uncommitted: bool = of_commands(False, "", "in PR mode, leave the change in the working tree")
    sandbox: SandboxMode | None = of_commands(
        None,
        "MODE",
        "auto (default) hides the answers from commands, bwrap all but their tools, none nothing",
        _sandbox,
    )
    sandbox_allow: Sequence[Path] = same_as(WitnessOptions, "sandbox_allow")


@dataclass(frozen=True)
class CapOptions(Options):
    heading = "limits"
    max_calls: int | None = option(None, "N", "stop after this many calls", whole)
    max_cost: float | None = option(None, "USD", "stop once this command has spent this", amount)


@dataclass(frozen=True)
class ReviewOptions(CapOptions, ReuseOptions):
    """These hold for one command, over all its reviewers."""

    heading = "reviewing"
    fresh: bool = switch("set these reviewers' old reviews aside")
    shard: tuple[int, int] | None = option(None, "I/N", "review only this part of the run", shard)
    until_settled: bool = switch("stop as soon as two reviewers differ clearly")
    against: str | None = option(
        None, "NAME", "with --until-settled, the saved reviewer to set one reviewer against"
    )

    def __post_init__(self) -> None:
        if self.against is not None and not self.until_settled:
            raise MutationLabError("--against needs --until-settled")
        if self.until_settled and self.shard:
            raise MutationLabError(
                "--until-settled needs whole pairs, so it cannot go with --shard"
            )


@dataclass(frozen=True)
class JudgeOptions(Options):
    heading = "the judge of real bugs"
    judge: str | None = option(
        None, "SPEC", "a model or command, or none (default: the first reviewer that is a model)"
    )


@dataclass(frozen=True)
class VetOptions(CapOptions, ModelOptions, JudgeOptions):
    """For `plant`, where there is no reviewer whose options the judge could share."""

    heading = JudgeOptions.heading
    timeout: float = same_as(ReviewerOptions, "timeout")
    tools: bool | None = same_as(ReviewerOptions, "tools")


@dataclass(frozen=True)
class AuthorOptions(CapOptions, ModelOptions, WitnessOptions, FileOptions):
    heading = "writing plants"
    # Under another name, since `plants` in the configuration file is the size of a run.
    wanted: int = option(20, "N", "plants for the folder (default 20)", positive, flag="plants")
    code_tokens: int = option(
        120_000, "N", "tokens that a model may read and write in a try (default 120000)", positive
    )
    timeout: float = option(1800.0, "SECONDS", "for one answer (default 1800)", seconds)
    verify: str | None = option(None, "COMMAND", "aim for plants that these tests miss")
    screen: bool = switch("only screen the plants that the folder holds")
    dry_run: bool = switch("show a prompt and what the tries may cost; call nothing")

    def __post_init__(self) -> None:
        if (self.price_in is None) != (self.price_out is None):
            raise MutationLabError("give both --price-in and --price-out, or neither")


@dataclass(frozen=True)
class RankOptions(WitnessOptions, FileOptions):
    heading = "ranking"
    max_cost: float | None = option(
        None, "USD", "the most to spend on this folder, over all commands", amount
    )
    plants: int | Literal["all", "auto"] = option(
        "auto",
        "N",
        "this many bugs, or all, with no early stop (default: what the money buys, or 96)",
        count_or_all,
    )
    from_: Sequence[Path] = option(
        (), "DIR", "these plants; with several projects, each has DIR/PROJECT", path, flag="from"
    )
    replay: str | None = option(
        None, "RANGE", "where to look for real bugs, or none (default: the last 1,000 commits)"
    )
    plants_per_batch: int = option(
        2, "N", "bugs in a pull request (default 2; 4 suits bots with rate limits)", positive
    )
    fresh: bool = same_as(ReviewOptions, "fresh")
    dry_run: bool = switch("show the plan and its price; call and write nothing")
    pack: Sequence[str] = same_as(SourceOptions, "pack")
    classes: Sequence[str] = same_as(SourceOptions, "classes")
    verify: str | None = same_as(AuthorOptions, "verify")

    def __post_init__(self) -> None:
        if self.plants == 0:
            raise MutationLabError("--plants is 1 or more")


@dataclass(frozen=True)
class RuleOptions(Options):
    heading = "the hit rule"
    tolerance: int = option(0, "N", "also match findings N lines away (default 0)", distance)
    max_range: int | None = option(
        None, "N", "a range of up to N lines flags them all (default 1, or 10 in PR mode)", positive
    )
    require_class: bool = switch("a hit must name the class")
    min_severity: str = option(
        "low", "LEVEL", "leave out findings below medium, high or critical", one_of(*SEVERITIES)
    )


@dataclass(frozen=True)
class ErrorOptions(Options):
    heading = "failed reviews"
    max_errors: int = option(0, "N", "failed reviews to allow (default 0)", whole)


@dataclass(frozen=True)
class ScoreOptions(ErrorOptions, RuleOptions):
    heading = "panels"
    panels: Sequence[str] = option(
        (),
        "[NAME=]VOTE:A,B",
        "also score the majority or union of saved reviews, or of one reviewer's repeats",
        flag="panel",
    )


@dataclass(frozen=True)
class CompareOptions(Options):
    heading = "the gate"
    fail_if_worse: bool = switch("exit 1 if B is clearly worse, and 4 if the run cannot tell")
    max_drop: float | None = option(None, "D", "the drop that it must catch (default 0.2)", drop)

    def __post_init__(self) -> None:
        if self.max_drop and not self.fail_if_worse:
            raise MutationLabError("--max-drop needs --fail-if-worse")


@dataclass(frozen=True)
class GateOptions(Options):
    heading = "gates"
    min_score: float | None = option(None, "RATE", "exit 1 below this net catch rate, 0 to 1", rate)
    max_noise: float | None = option(None, "N", "exit 1 above this noise per 1,000 lines", amount)
    gate: Sequence[str] = option((), "NAME", "gate only these; repeats")
