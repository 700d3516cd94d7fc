"""What earlier releases stored, in today's terms. No other file knows an old format.

The values here are frozen. A stored run that lacks a setting had the default of its own release,
whatever today's default is.
"""

from collections.abc import Callable, Mapping
from typing import Any

from mutationlab.system.files import sha256

# The planting settings that later releases added, as a run from before them had them.
_PLAN_DEFAULTS: Mapping[str, Any] = {
    "--split": None,
    "--replay": None,
    "--plants-per-file": None,
    "--plants-per-batch": 1,
}
# By kind of reviewer, the options that a journal's first line may lack.
_REVIEWER_DEFAULTS: Mapping[str, Mapping[str, Any]] = {
    "model": {"temperature": None, "body": "{}", "tools": False},
    "command": {"uncommitted": False, "sandbox": "none"},
    "forge": {"trigger": None},
}
_SCORE_DEFAULTS: Mapping[str, Any] = {
    "tolerance": 0,
    "max_range": 1,
    "require_class": False,
    "min_severity": "low",
    "max_errors": 0,
    "panels": [],
}
# Release 0.1 did not record whether a prompt was its default. This is that default's hash.
_FIRST_DEFAULT_PROMPT = "ff126ab86a987b08bb29660b530b3f2b200d4c4d090145d97b02371642557069"
_OLD_PLANTS = "the set of plants of --from"
_FIRST_GITIGNORE = b"!/batches/**\n!/changes/**\n!/context/**\n__pycache__/\n"


def plan_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {**_PLAN_DEFAULTS, **stored}


def plan_sources(stored: Mapping[str, Any], today: Mapping[str, str]) -> dict[str, str]:
    """Up to release 0.2, other rules told which files are sources and which patches are plants.

    So such a plan vouches only for the files that it names.
    """
    if "--plants-per-batch" in stored["settings"]:
        return dict(stored["sources"])
    return {**today, **{n: d for n, d in dict(stored["sources"]).items() if n != _OLD_PLANTS}}


def score_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {**_SCORE_DEFAULTS, **stored}


def figures(saved: Any, now: dict[str, Any], strict: Callable[[], dict[str, Any]]) -> Any:
    """A reviewer's figures of today, as the release that wrote `saved` to metrics.json gave them.

    Up to release 0.2, a review that was never asked for was an error, as it is in `strict`, and
    the score without those stood apart. Real bugs that were alone had no score at the top.
    """
    if not isinstance(saved, dict) or "plants" in saved:
        return now
    old = strict() | {"unasked_reviews": now["unasked_reviews"]}
    old["finished"] = saved.get("finished") and now | {"planted": now["plants"]}
    if old["real_bugs"] and not old["by_class"]:
        old |= dict.fromkeys(old["real_bugs"], 0) | {"net_catch_rate": None, "interval": None}
    return old


def key(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Up to release 0.2, a real bug was scored at its exact lines, as a planted one is."""
    return {"by_nearest": False, **stored}


def manifest(stored: Mapping[str, Any]) -> dict[str, Any]:
    scoring = {"max_range": 1, "weighs_once": False}
    return {"languages": ["Python"], "abridged": [], **scoring, **stored}


def reviewer(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {**_REVIEWER_DEFAULTS.get(str(stored["kind"]), {}), **stored}


def journal_settings(stored: Mapping[str, Any], reviewer: Mapping[str, Any]) -> dict[str, Any]:
    settings = dict(stored)
    if sha256(str(reviewer.get("prompt")).encode(errors="replace")) == _FIRST_DEFAULT_PROMPT:
        settings.setdefault("default_prompt", True)
    if "code" in settings and isinstance(settings.get("inputs"), dict | None):
        # Up to release 0.2, only the files that a command names were hashed as they are today.
        # The other hashes get names of their own, so they are compared among such journals only.
        suffix = "" if reviewer["kind"] == "command" else " (0.2)"
        inputs = {name + suffix: digest for name, digest in (settings.get("inputs") or {}).items()}
        code = settings.pop("code")
        settings["inputs"] = inputs | ({"its code (0.2)": code} if code else {})
    return settings


def is_outdated_mark(content: bytes) -> bool:
    """Whether one of a run's hidden files is still as an earlier release wrote it."""
    return content == _FIRST_GITIGNORE
