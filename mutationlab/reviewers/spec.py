"""From what the user typed to a reviewer that is ready to call."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError, suggest
from mutationlab.llm import client
from mutationlab.reviewers import command, fingerprint, prompt, replies
from mutationlab.reviewers.command import Command
from mutationlab.reviewers.model import ModelReviewer
from mutationlab.reviewers.python import BUNDLED, InProcess
from mutationlab.store.journal import NAME
from mutationlab.system import process
from mutationlab.system.files import canonical, read_typed
from mutationlab.system.redaction import redact

TIMEOUT = 300.0
_KINDS = ("py", "cmd", *client.PROVIDERS)
_WINDOWS_DEVICES = r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?"


@dataclass(frozen=True)
class Spec:
    """One reviewer's settings. None leaves the choice to the journal, or to the default."""

    target: object
    name: str | None = None
    prompt: Path | None = None
    base_url: str | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    body: Mapping[str, Any] = field(default_factory=dict)
    reply_format: str | None = None
    clean_pattern: str | None = None
    price_in: float | None = None
    price_out: float | None = None
    timeout: float | None = None
    repeats: int | None = None
    jobs: int | None = None
    uncommitted: bool = False
    sandbox: str = "none"
    sandbox_allow: Sequence[Path] = ()


@dataclass(frozen=True)
class NamedReviewer:
    name: str
    spec: Spec
    caller: InProcess | ModelReviewer | Command
    identity: Mapping[str, Any]  # What must stay the same under one name.
    code: str | None = None


def split_name(text: str) -> tuple[str | None, str]:
    """`[NAME=]SPEC`."""
    name, equals, rest = text.partition("=")
    return (name, rest) if equals and ":" not in name else (None, text)


def ready(spec: Spec, mode: str) -> NamedReviewer:
    """Check all that can be checked without a call."""
    _check_settings(spec)
    target = spec.target
    kind, colon, rest = target.partition(":") if isinstance(target, str) else ("py", ":", "")
    if not colon and kind in BUNDLED:
        identity = {"kind": "bundled", "spec": target}
        return NamedReviewer(_name(spec, kind), spec, InProcess(target), identity)
    if not colon or kind not in _KINDS:
        known = [*BUNDLED, *(f"{name}:..." for name in _KINDS)]
        raise MutationLabError(f"unknown reviewer {kind!r}; {suggest(kind, known)}")
    if kind == "py":
        return _python(spec)
    instructions = read_typed(spec.prompt).strip() if spec.prompt else prompt.INSTRUCTIONS
    if not instructions:
        raise MutationLabError(f"{spec.prompt}: the prompt is empty")
    if kind == "cmd":
        return _command(spec, process.split(rest), instructions, mode)
    return _model(spec, instructions)


def _check_settings(spec: Spec) -> None:
    for name in ("repeats", "jobs", "timeout", "max_tokens"):
        if (value := getattr(spec, name)) is not None and value <= 0:
            raise MutationLabError(f"{name} must be above 0, not {value}")
    if spec.sandbox not in ("none", "bwrap"):
        raise MutationLabError(f"sandbox must be none or bwrap, not {spec.sandbox!r}")
    for path in spec.sandbox_allow:
        if not path.exists():
            raise MutationLabError(f"{path}: no such file or folder, for --sandbox-allow")
    if spec.reply_format not in (None, *replies.FORMATS):
        advice = suggest(str(spec.reply_format), replies.FORMATS)
        raise MutationLabError(f"unknown reply format {spec.reply_format!r}; {advice}")
    if (spec.price_in is None) != (spec.price_out is None):
        raise MutationLabError("give both --price-in and --price-out, or neither")
    try:
        re.compile(spec.clean_pattern or "")
    except re.error as error:
        raise MutationLabError(f"--clean-pattern is not a regular expression: {error}") from None


def _name(spec: Spec, default: str) -> str:
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", default).strip("-.")[:64] or "reviewer"
    name = name if spec.name is None else spec.name
    if not re.fullmatch(NAME, name) or len(name) > 100 or name.startswith("._"):
        raise MutationLabError(f"reviewer name {name!r}: use up to 100 letters, digits, . _ and -")
    if re.fullmatch(_WINDOWS_DEVICES, name):
        raise MutationLabError(f"reviewer name {name!r}: Windows allows no file of that name")
    return name


def _python(spec: Spec) -> NamedReviewer:
    caller, target = InProcess(spec.target), spec.target
    function = caller.function()
    if isinstance(target, str):
        text, default = target, target.rpartition(":")[2]
    else:
        owner: Any = target if hasattr(target, "__qualname__") else type(target)
        text, default = f"py:{owner.__module__}:{owner.__qualname__}", owner.__name__
    identity = {"kind": "python", "spec": text}
    return NamedReviewer(
        _name(spec, default), spec, caller, identity, fingerprint.of_function(function)
    )


def _command(spec: Spec, words: list[str], instructions: str, mode: str) -> NamedReviewer:
    command.check_words(words, mode)
    if mode == "pr":
        process.find_program("git", "a command reviewer in pull-request mode")
    elif spec.uncommitted:
        raise MutationLabError("--uncommitted needs a run that was planted with --mode pr")
    program, files = process.find_program(words[0]), command.named_files(words)
    timeout = spec.timeout or TIMEOUT
    caller = Command((program, *words[1:]), files, instructions, timeout, spec.uncommitted)
    identity = {
        "kind": "command",
        "command": [redact(word) for word in words],
        "prompt": instructions,
        "uncommitted": spec.uncommitted,
        "sandbox": spec.sandbox,
    }
    default = Path(words[0]).name.removesuffix(".exe").removesuffix(".py")
    return NamedReviewer(
        _name(spec, default), spec, caller, identity, fingerprint.of_command([program, *files])
    )


def _model(spec: Spec, instructions: str) -> NamedReviewer:
    model = client.open_model(
        str(spec.target),
        base_url=spec.base_url,
        max_tokens=spec.max_tokens,
        temperature=spec.temperature,
        body=spec.body,
    )
    identity = {
        "kind": "model",
        "model": f"{model.provider}:{model.name}",
        "prompt": instructions,
        "temperature": spec.temperature,
        "body": redact(canonical(spec.body).decode()),
    }
    caller = ModelReviewer(model, instructions, spec.timeout or TIMEOUT)
    return NamedReviewer(_name(spec, model.name), spec, caller, identity)
