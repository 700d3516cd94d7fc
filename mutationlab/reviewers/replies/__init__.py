"""Read a raw reply. A review that failed or cannot be read is an error, never "no findings"."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from mutationlab.llm.faults import hopeless
from mutationlab.reviewers.replies import embedded, envelopes, failures, lines, shapes
from mutationlab.reviewers.replies.base import MAX_FINDINGS, Unreadable, too_many
from mutationlab.store.journal import JournalSettings, Mark, Record
from mutationlab.system import strictjson
from mutationlab.system.words import tail

FORMATS = ("auto", "json", "text", *shapes.FORMATS, *envelopes.FORMATS)
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
_THINK = "(?:think|thinking|thought|reasoning)"
_RETRACTION = re.compile(r"(?i)\b(final|revised|corrected) (answer|review|findings|list|json)\b")


def reread(record: Record, settings: JournalSettings, paths: Collection[str]) -> Record:
    """The record, with findings or an error as today's parser reads its raw reply."""
    if record.raw is None or record.aborted:
        return record
    text, stderr = _cleaned(record.raw), _cleaned(record.stderr)
    wanted, usage = settings.reply_format, record.usage
    stop = failures.cannot_start(record.exit, stderr)
    try:
        found = _json_in(text, wanted)
        answer = None if record.exit is None else envelopes.opened(found.leading, wanted)
        if answer:
            usage = answer.usage
            if answer.error:
                stop = stop or hopeless(answer.error)
                raise Unreadable(answer.error)
            # The envelope says that all went well, and agents log their retries as errors.
            text, wanted, stderr = _cleaned(answer.text), "auto", ""
            found = _json_in(text, wanted)
        elif wanted in envelopes.FORMATS:
            raise Unreadable(f"not the JSON output of {wanted}: {_sample(text)}")
        failures.refuse_crash(record.exit or 0, text, stderr)
        marks = _findings(found, wanted, paths, record)
        if not marks and not _is_clean(record, text, settings, marks is not None):
            if record.exit is None or answer:
                raise Unreadable("the answer is empty")
            failures.refuse_complaints(stderr, paths)
    except Unreadable as error:
        problem = _explained(record, error)
        return replace(record, findings=None, error=problem, usage=usage, hopeless=stop)
    return replace(record, findings=marks or [], error=None, usage=usage)


def _cleaned(raw: str) -> str:
    return _COLOURS.sub("", raw).replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")


def _sample(text: str) -> str:
    return repr(" ".join(text[:200].split())) if text.strip() else "nothing"


def _json_in(text: str, wanted: str) -> embedded.Found:
    if wanted == "text":
        return embedded.Found(prose=[text])
    try:
        value = strictjson.loads(text)
    except strictjson.Hostile as error:
        if text.lstrip()[:1] in "[{":
            raise Unreadable(f"unusable JSON: {error}") from None
    except ValueError:
        pass
    else:
        return embedded.Found([value], [value], ["", ""])
    # Reasoning holds drafts. Some servers send only its closing tag.
    if not text.lstrip().startswith(('{"', "[{")):
        text = re.split(f"</{_THINK}>", text)[-1]
    if re.match(rf"\s*<{_THINK}>", text):
        raise Unreadable("the reasoning never ended, so there is no answer")
    return embedded.search(text)


def _findings(
    found: embedded.Found, wanted: str, paths: Collection[str], record: Record
) -> list[Mark] | None:
    """None when the reply holds no list of findings, not even an empty one."""
    if found.broken:
        raise Unreadable(found.broken)
    prose = "".join(found.prose)
    strict = lines.has_linter_lines(prose)
    reviews = _reviews(found, strict) if prose.strip() else found.values
    if record.truncated and not (any(map(shapes.is_report, reviews)) and found.at_an_end):
        raise Unreadable("no whole JSON review")
    marks = [mark for value in reviews for mark in shapes.findings(value, wanted)]
    if len(marks) > MAX_FINDINGS:
        raise too_many()
    # An empty list that opens or closes the reply is the answer, whatever places its prose names.
    if marks or record.truncated or (reviews and found.at_an_end and not strict):
        return list(dict.fromkeys(marks))
    written = lines.findings(prose, paths) if wanted in ("auto", "text") else []
    if written and record.exit:
        failures.refuse_log_lines(written, paths, strict)
    return written or ([] if reviews else None)


def _reviews(found: embedded.Found, strict: bool) -> list[Any]:
    """Which of the values among prose are the review: all reports since the last change of mind."""
    reports: list[Any] = []
    for before, value in zip(found.prose, found.values, strict=False):
        if shapes.is_report(value):
            reports = [value] if _RETRACTION.search(before[-200:]) else [*reports, value]
    return reports if reports or strict else list(filter(shapes.is_finding, found.values))


def _is_clean(record: Record, text: str, settings: JournalSettings, empty_list: bool) -> bool:
    """Whether the reviewer said that it found nothing. False for silence; else it raises."""
    pattern, silent = settings.clean_pattern, not text.strip()
    # grep and its like exit 1 when they find nothing.
    if pattern and (record.exit or 0) < 2 and re.search(pattern, text.strip(), re.MULTILINE):
        return True
    if record.exit:
        raise Unreadable("no output" if silent else f"no findings in {_sample(text)}")
    if silent or empty_list or lines.all_clear(text):
        return not silent
    advice = "if that means clean, give --clean-pattern"
    raise Unreadable(f"unreadable reply ({advice}): {_sample(text)}")


def _explained(record: Record, error: Unreadable) -> str:
    said = f"exit {record.exit}: {error}" if record.exit else str(error)
    if record.truncated:
        said = f"the answer was cut at the token cap; raise --max-tokens ({said})"
    stderr = tail(_cleaned(record.stderr))
    return f"{said}; standard error ends: {stderr}" if stderr else said
