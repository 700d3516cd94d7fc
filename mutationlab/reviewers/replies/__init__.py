"""Read a raw reply. A review that failed or cannot be read is an error, never "no findings"."""

import re
from collections.abc import Collection
from dataclasses import replace

from mutationlab.reviewers.replies import embedded, envelopes, lines, shapes
from mutationlab.reviewers.replies.base import MAX_FINDINGS, Unreadable, too_many
from mutationlab.store.journal import Mark, Record, Settings
from mutationlab.system import strictjson
from mutationlab.system.words import tail

FORMATS = ("auto", "json", "text", *shapes.FORMATS, *envelopes.FORMATS)
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
_TROUBLE = re.compile(
    r"\b(error|fail(ed|ure)|fatal|panic(ked)?|denied|refused|unauthori[sz]ed|timed out|invalid"
    r"|not found|cannot|could not|unable|rate limit(ed)?|quota)\b|\w(Error|Exception)\b",
    re.IGNORECASE,
)
_NO_TROUBLE = re.compile(r"\b(0|no) (error|fail)\w*", re.IGNORECASE)
_UNREAD_FILES = re.compile(r"^warning: (Failed to lint|No Python files found).*", re.MULTILINE)
_TRACEBACK = "Traceback (most recent call last):"


def reread(record: Record, settings: Settings, paths: Collection[str]) -> Record:
    """The record, with findings or an error as today's parser reads its raw reply."""
    if record.raw is None or record.aborted:
        return record
    text, wanted, usage = _cleaned(record.raw), settings.reply_format, record.usage
    try:
        found = _json_in(text, wanted)
        answer = None if record.exit is None else envelopes.opened(found.values, wanted)
        if answer:
            usage = answer.usage
            if answer.error:
                raise Unreadable(answer.error)
            text, wanted = _cleaned(answer.text), "auto"
            found = _json_in(text, wanted)
        elif wanted in envelopes.FORMATS:
            raise Unreadable(f"not the JSON output of {wanted}: {_sample(text)}")
        _refuse_crash(record)
        marks = _findings(found, wanted, paths, record.truncated)
        if not marks:
            may_be_silent = record.exit is not None and not answer
            _require_clean(record, text, settings, marks is not None, may_be_silent, paths)
    except Unreadable as error:
        return replace(record, findings=None, error=_explained(record, error), usage=usage)
    return replace(record, findings=marks or [], error=None, usage=usage)


def _cleaned(raw: str) -> str:
    return _COLOURS.sub("", raw).replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")


def _sample(text: str) -> str:
    return repr(" ".join(text[:200].split())) if text.strip() else "nothing"


def _json_in(text: str, wanted: str) -> embedded.Found:
    if wanted == "text":
        return embedded.Found([], None, text)
    try:
        return embedded.Found([strictjson.loads(text)], None, "")
    except strictjson.Hostile as error:
        if text.lstrip()[:1] in "[{":
            raise Unreadable(f"unusable JSON: {error}") from None
    except ValueError:
        pass
    # Reasoning holds drafts. Some servers send only its closing tag.
    if not text.lstrip().startswith(('{"', "[{")):
        text = text.rpartition("</think>")[2]
    if text.lstrip().startswith("<think>"):
        raise Unreadable("the reasoning never ended, so there is no answer")
    return embedded.search(text)


def _refuse_crash(record: Record) -> None:
    """Findings before a crash are half a review."""
    code = record.exit or 0
    if code < 0 or code >= 124 or (code and _TRACEBACK in record.stderr):
        raise Unreadable("the reviewer crashed")
    if unread := _UNREAD_FILES.search(_cleaned(record.stderr)):
        raise Unreadable(unread[0])


def _findings(
    found: embedded.Found, wanted: str, paths: Collection[str], truncated: bool
) -> list[Mark] | None:
    """None when the reply holds no list of findings, not even an empty one."""
    if found.broken:
        raise Unreadable(found.broken)
    reports = [value for value in found.values if shapes.is_report(value)]
    if not found.prose.strip():
        reviews = found.values  # Nothing but JSON, so all of it must make sense.
    else:
        reviews = reports or [value for value in found.values if shapes.is_finding(value)]
    if truncated and not reports:
        raise Unreadable("no whole JSON review")
    marks = [mark for value in reviews for mark in shapes.findings(value, wanted)]
    if len(marks) > MAX_FINDINGS:
        raise too_many()
    if reviews and (marks or [] not in reviews or not found.prose.strip()):
        return list(dict.fromkeys(marks))
    written = lines.findings(found.prose, paths) if wanted in ("auto", "text") else []
    if truncated and written:
        raise Unreadable("no whole JSON review")
    return written or ([] if reviews else None)


def _require_clean(
    record: Record,
    text: str,
    settings: Settings,
    empty_list: bool,
    may_be_silent: bool,
    paths: Collection[str],
) -> None:
    """Raise unless the reviewer really said that it found nothing."""
    pattern = settings.clean_pattern
    if pattern and re.search(pattern, text.strip(), re.MULTILINE):
        return
    silent = not text.strip()
    if record.exit:
        raise Unreadable("no output" if silent else f"no findings in {_sample(text)}")
    if empty_list or lines.all_clear(text):
        return
    if not silent:
        advice = "if that means clean, give --clean-pattern"
        raise Unreadable(f"unreadable reply ({advice}): {_sample(text)}")
    if not may_be_silent:
        raise Unreadable("the answer is empty")
    stderr = _cleaned(record.stderr)
    if _TROUBLE.search(_NO_TROUBLE.sub("", stderr)) or any(f"{p}:" in stderr for p in paths):
        raise Unreadable("no output, and complaints on standard error, which is not read")


def _explained(record: Record, error: Unreadable) -> str:
    said = f"exit {record.exit}: {error}" if record.exit else str(error)
    if record.truncated:
        said = f"the answer was cut at the token cap; raise --max-tokens ({said})"
    stderr = tail(_cleaned(record.stderr))
    return f"{said}; standard error ends: {stderr}" if stderr else said
