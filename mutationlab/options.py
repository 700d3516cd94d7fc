"""Every option, declared once.

Its flag, its key in the configuration file, its check and what it means for resuming all follow
from the declaration. api.py spells the names out, so that editors see real signatures, and a test
holds those to this file.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from mutationlab.errors import MutationLabError
from mutationlab.system import values
from mutationlab.system.declare import Form, OnResume, Options, option, same_as, switch

FIXED, REMEMBERED = OnResume.FIXED, OnResume.REMEMBERED


@dataclass(frozen=True)
class SpeedOptions(Options):
    heading = "speed"
    jobs: int | None = option(
        None, "N", "how many calls, test runs, proofs or scans at once", values.positive
    )


@dataclass(frozen=True)
class KeyOptions(Options):
    heading = "the key"
    key: Path | None = option(None, "PATH", "the key, when it is kept outside the run", values.path)


@dataclass(frozen=True)
class ReuseOptions(Options):
    heading = "an earlier run"
    reuse: Path | None = option(
        None, "RUN", "keep that run's plants, and take its reviews of equal batches", values.path
    )


@dataclass(frozen=True)
class WitnessOptions(SpeedOptions):
    heading = "witnesses"
    trust_witnesses: bool = switch("where there is no sandbox, run witnesses without one")
    witness_timeout: float = option(
        60.0, "SECONDS", "for one run of a witness (default 60)", values.seconds
    )
    witness_allow: Sequence[Path] = option(
        (), "PATH", "also show this to witnesses, read-only; repeats", values.path, Form.MANY
    )


@dataclass(frozen=True)
class SourceOptions(SpeedOptions):
    heading = "what may be planted"
    pack: Sequence[str] = option(
        (),
        "A,B",
        "all the packs to use: core (default), extended, security, all, or folders",
        values.names,
        Form.COMMAS,
        FIXED,
    )
    classes: Sequence[str] = option(
        (), "A,B", "only these defect classes", values.names, Form.COMMAS, FIXED
    )
    include: Sequence[str] = option(
        (), "GLOB", "only the paths that match; repeats", form=Form.MANY, on_resume=FIXED
    )
    exclude: Sequence[str] = option(
        (), "GLOB", "leave out the paths that match; repeats", form=Form.MANY, on_resume=FIXED
    )
    split: Literal["tune", "test"] | None = option(
        None,
        "tune|test",
        "only one of two fixed halves of the files",
        values.one_of("tune", "test"),
        on_resume=FIXED,
    )
    replay: str | None = option(
        None, "RANGE", "real bugs, in the commits that brought them in", on_resume=FIXED
    )
    # To resume, the plants must be the same, and not the place where they are kept.
    from_: Sequence[Path] = option(
        (),
        "PATH",
        "plants from a folder, a patch or a Stryker report; repeats",
        values.path,
        Form.MANY,
        flag="from",
    )
    root: Path | None = option(None, "DIR", "the folder that paths are relative to", values.path)
    max_file_lines: int | None = option(
        None, "N", "skip longer files", values.positive, on_resume=FIXED
    )

    def __post_init__(self) -> None:
        if not self.pack and (self.classes or not self.has_own_cases):
            object.__setattr__(self, "pack", ("core",))

    @property
    def has_own_cases(self) -> bool:
        """If so, packs are planted only when asked for, and every case is planted by default."""
        return self.replay is not None or bool(self.from_)


@dataclass(frozen=True)
class PlantOptions(ReuseOptions, KeyOptions, WitnessOptions, SourceOptions):
    heading = "planting"
    plants: int | Literal["all", "auto"] = option(
        "auto",
        "N",
        "how many defects to plant, or all (default 100, and all with --replay or --from)",
        values.count_or_all,
        on_resume=FIXED,
    )
    controls: int = option(
        2, "N", "clean files beside each planted one (default 2)", values.whole, on_resume=FIXED
    )
    plants_per_file: int | None = option(
        None, "N", "plant at most this many defects in one file", values.positive, on_resume=FIXED
    )
    seed: str | None = option(
        None, "WORD", "plant reproducibly; anyone with the word can rebuild the key"
    )
    mode: Literal["files", "pr"] = option(
        "files",
        "files|pr",
        "review loose files (default) or a change",
        values.one_of("files", "pr"),
        on_resume=FIXED,
    )
    change_size: int = option(
        100,
        "LINES",
        "lines that a made-up change adds (default 100)",
        values.positive,
        on_resume=FIXED,
    )
    commits: str | None = option(
        None, "RANGE", "with --mode pr, plant inside the project's own commits", on_resume=FIXED
    )
    fixes: str | None = option(
        None, "RANGE", "add the real bugs that one-line commits fixed", on_resume=FIXED
    )
    context: bool = switch("put the rest of the project around each batch", on_resume=FIXED)
    verify: str | None = option(
        None, "COMMAND", "run these tests on each plant, and label it", on_resume=FIXED
    )
    keep: Literal["killed", "survived"] | None = option(
        None,
        "killed|survived",
        "with --verify, plant one kind",
        values.one_of("killed", "survived"),
        on_resume=FIXED,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.plants == "auto":
            object.__setattr__(self, "plants", "all" if self.has_own_cases else 100)
        if self.replay is not None:
            object.__setattr__(self, "mode", "pr")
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
        if self.plants == 0 and not (self.fixes or self.has_own_cases):
            raise MutationLabError("--plants is 1 or more, or 0 beside --fixes")

    @property
    def most_plants(self) -> int | None:
        """None is no limit."""
        return self.plants if isinstance(self.plants, int) else None


@dataclass(frozen=True)
class ReviewerOptions(SpeedOptions):
    heading = "each reviewer"
    timeout: float = option(
        600.0, "SECONDS", "for one batch (default 600); not for py: reviewers", values.seconds
    )
    repeats: int | None = option(
        None,
        "K",
        "separate calls for each batch (default 1)",
        values.positive,
        on_resume=REMEMBERED,
    )
    prompt: Path | None = option(
        None,
        "FILE",
        "your own instructions, for models and agents",
        values.path,
        on_resume=FIXED,
        reviewers=("model", "command"),
    )
    base_url: str | None = option(None, "URL", "the address of a model server or a forge")
    max_tokens: int | None = option(
        None,
        "N",
        "cap on a model's answer (default 25000, or what its server allows)",
        values.positive,
    )
    temperature: float | None = option(
        None, "T", "sent only when given", values.amount, on_resume=FIXED, reviewers=("model",)
    )
    body: Sequence[Mapping[str, Any]] = option(
        (),
        "KEY=VALUE",
        "another field for the request's body; repeats",
        values.body_fields,
        Form.LAYERS,
        FIXED,
        reviewers=("model",),
    )
    price_in: float | None = option(
        None, "USD", "price of a million input tokens", values.amount, on_resume=REMEMBERED
    )
    price_out: float | None = option(
        None, "USD", "price of a million output tokens", values.amount, on_resume=REMEMBERED
    )
    reply_format: str | None = option(
        None, "NAME", "read replies as this format, instead of guessing", on_resume=REMEMBERED
    )
    clean_pattern: str | None = option(
        None, "REGEX", "a reply that matches, and has no finding, is clean", on_resume=REMEMBERED
    )
    bot: str | None = option(
        None, "LOGIN", "the review bot's login on a forge", on_resume=REMEMBERED
    )
    trigger: str | None = option(
        None,
        "TEXT",
        "a comment that asks the bot to review",
        on_resume=FIXED,
        reviewers=("forge",),
    )
    quiet_for: float = option(
        60.0, "SECONDS", "how long a bot must be quiet to be done (default 60)", values.seconds
    )
    uncommitted: bool = switch(
        "in PR mode, leave the change in the working tree", on_resume=FIXED, reviewers=("command",)
    )
    sandbox: Literal["none", "bwrap"] = option(
        "none",
        "none|bwrap",
        "hide the run and sources from commands",
        values.one_of("none", "bwrap"),
        on_resume=FIXED,
        reviewers=("command",),
    )
    sandbox_allow: Sequence[Path] = option(
        (), "PATH", "also show this, read-only; repeats", values.path, Form.MANY
    )


@dataclass(frozen=True)
class ReviewOptions(ReuseOptions):
    """These hold for one command, over all its reviewers."""

    heading = "reviewing"
    max_calls: int | None = option(None, "N", "stop after this many calls", values.whole)
    max_cost: float | None = option(
        None, "USD", "stop once this command has spent this", values.amount
    )
    fresh: bool = switch("set these reviewers' old reviews aside")
    shard: tuple[int, int] | None = option(
        None, "I/N", "review only this part of the run", values.shard
    )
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
class AuthorOptions(WitnessOptions):
    heading = "writing plants"
    # Under another name, since `plants` in the configuration file is the size of a run.
    wanted: int = option(
        20,
        "N",
        "how many plants the folder is to hold (default 20)",
        values.positive,
        flag="plants",
    )
    code_tokens: int = option(
        16_000, "N", "tokens of code that a model is shown at once (default 16000)", values.positive
    )
    timeout: float = option(600.0, "SECONDS", "for one call (default 600)", values.seconds)
    include: Sequence[str] = same_as(SourceOptions, "include")
    exclude: Sequence[str] = same_as(SourceOptions, "exclude")
    root: Path | None = same_as(SourceOptions, "root")
    max_file_lines: int | None = same_as(SourceOptions, "max_file_lines")
    base_url: str | None = same_as(ReviewerOptions, "base_url")
    max_tokens: int | None = same_as(ReviewerOptions, "max_tokens")
    temperature: float | None = same_as(ReviewerOptions, "temperature")
    body: Sequence[Mapping[str, Any]] = same_as(ReviewerOptions, "body")
    price_in: float | None = same_as(ReviewerOptions, "price_in")
    price_out: float | None = same_as(ReviewerOptions, "price_out")
    max_calls: int | None = same_as(ReviewOptions, "max_calls")
    max_cost: float | None = same_as(ReviewOptions, "max_cost")


@dataclass(frozen=True)
class RuleOptions(Options):
    heading = "the hit rule"
    tolerance: int = option(0, "N", "also match findings N lines away (default 0)", values.distance)
    max_range: int = option(1, "N", "a range of up to N lines flags them all", values.positive)
    require_class: bool = switch("a hit must name the class")


@dataclass(frozen=True)
class ErrorOptions(Options):
    heading = "failed reviews"
    max_errors: int = option(0, "N", "failed reviews to allow (default 0)", values.whole)


@dataclass(frozen=True)
class ScoreOptions(ErrorOptions, RuleOptions):
    heading = "panels"
    panels: Sequence[str] = option(
        (),
        "[NAME=]VOTE:A,B",
        "also score the majority or union of saved reviews, or of one reviewer's repeats",
        form=Form.MANY,
        flag="panel",
    )


@dataclass(frozen=True)
class GateOptions(Options):
    heading = "gates"
    min_score: float | None = option(
        None, "RATE", "exit 1 below this net catch rate, 0 to 1", values.rate
    )
    max_noise: float | None = option(
        None, "N", "exit 1 above this noise per 1,000 lines", values.amount
    )
    gate: Sequence[str] = option((), "NAME", "gate only these; repeats", form=Form.MANY)
