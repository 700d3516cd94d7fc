"""Turn any reviewer's raw reply into findings or an error. A failure is never "no findings"."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from mutationlab.llm.errors import fatal_reason
from mutationlab.llm.messages import Usage
from mutationlab.replies import agent_output, json_formats, text_formats
from mutationlab.replies.agent_output import AgentAnswer
from mutationlab.replies.base import (
    MAX_FINDINGS,
    ReplyContext,
    Unreadable,
    batch_names,
    sample,
    too_many,
)
from mutationlab.replies.parse import parse_findings
from mutationlab.replies.reasoning import without_reasoning
from mutationlab.reviewers.forges.comments import thread_in
from mutationlab.reviewers.forges.findings import bot_findings
from mutationlab.store.journal import JournalSettings, ReviewRecord, StoredFinding
from mutationlab.system.words import tail

FORMATS = ("auto", "json", "text", *json_formats.FORMATS, *agent_output.FORMATS, "forge")
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")


def parse_reply(
    record: ReviewRecord, settings: JournalSettings, paths: Collection[str]
) -> ReviewRecord:
    """The record, with findings or an error as today's parser reads its raw reply.

    Where `paths` maps each path to its bytes, a finding that has only an offset gets its line.
    """
    if record.raw is None or record.aborted:
        return record
    out, err = _cleaned(record.raw), _cleaned(record.stderr)
    context = ReplyContext(
        settings.reply_format, batch_names(paths), _sources(paths), record.exit, record.truncated
    )
    agent = None
    try:
        if record.exit is not None and context.wanted in ("auto", *agent_output.FORMATS):
            agent = agent_output.opened(out, context.wanted)
        if agent:
            record = record if agent.usage == Usage() else replace(record, usage=agent.usage)
            marks = _from_agent(agent, context, settings)
        elif context.wanted in agent_output.FORMATS:
            raise Unreadable(f"not the JSON output of {context.wanted}: {sample(out)}")
        elif record.answer_file:
            marks = _from_person(out, record.answer_file, context, settings)
        else:
            marks = _from_output(out, err, context, settings)
            if not marks and not out.strip() and not _matches_clean_pattern(out, settings):
                agent_output.refuse_complaints(err, paths)
        if len(marks) > MAX_FINDINGS:
            raise too_many()
    except Unreadable as error:
        stop = _reason_to_stop(record.exit, out, err, agent)
        return replace(record, findings=None, error=_explained(record, error), fatal_reason=stop)
    return replace(record, findings=marks, error=None)


def _cleaned(raw: str) -> str:
    return _COLOURS.sub("", raw).replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")


def _sources(paths: Collection[str]) -> dict[str, bytes]:
    files = paths.items() if isinstance(paths, Mapping) else ()
    return {path: data for path, data in files if isinstance(data, bytes)}


def _from_agent(
    agent: AgentAnswer, context: ReplyContext, settings: JournalSettings
) -> list[StoredFinding]:
    if agent.error:
        raise Unreadable(f"the agent failed: {tail(agent.error)}")
    text = _cleaned(agent.text)
    # The envelope says that all went well, and agents log their retries on standard error.
    agent_output.refuse_crash(context.exit or 0, text, "", context.names)
    marks = _from_reply(text, replace(context, wanted="auto", exit=None), settings)
    if not marks and context.exit:
        raise Unreadable(f"no findings in {sample(text)}")
    if not marks and agent.tools_all_failed:
        raise Unreadable(
            "every command of the agent failed or was denied, so it may not have seen the code"
        )
    return marks


def _from_person(
    answer: str, file: str, context: ReplyContext, settings: JournalSettings
) -> list[StoredFinding]:
    if text_formats.says_none(answer):
        return []
    marks = _from_reply(text_formats.in_our_notation(answer, file, context), context, settings)
    return [text_formats.in_its_file(found, context.sources) for found in marks]


def _from_output(
    out: str, err: str, context: ReplyContext, settings: JournalSettings
) -> list[StoredFinding]:
    agent_output.refuse_crash(context.exit or 0, out, err, context.names)
    if not out.strip() and context.exit == 1 and context.takes_text:
        return text_formats.stderr_findings(err, context.names) or _from_reply(
            out, context, settings
        )
    return _from_reply(out, context, settings)


def _from_reply(
    reply: str, context: ReplyContext, settings: JournalSettings
) -> list[StoredFinding]:
    """Findings, or an empty list if the reviewer said that it found nothing."""
    if (thread := thread_in(reply, context.wanted, settings.bot)) is not None:
        if context.exit:  # Such as `gh`, when a later page could not be had.
            raise Unreadable("the command failed, so it may have printed only some comments")
        return bot_findings(thread, context.names, settings.clean_pattern)
    text = without_reasoning(reply)
    if reply.strip() and not text.strip():
        raise Unreadable("the answer is empty after the reasoning")
    marks = parse_findings(text, context)
    if marks:
        return marks
    # grep and its like exit 1 when they find nothing.
    if (context.exit or 0) < 2 and _matches_clean_pattern(text, settings):
        return []
    if context.exit:
        raise Unreadable(f"no findings in {sample(text)}" if text.strip() else "no output")
    if not text.strip() and context.exit is None:
        raise Unreadable("the answer is empty")
    if marks is None and text.strip() and not text_formats.all_clear(text):
        advice = "if that means clean, give --clean-pattern"
        raise Unreadable(f"unreadable reply ({advice}): {sample(text)}")
    return []


def _matches_clean_pattern(text: str, settings: JournalSettings) -> bool:
    pattern = settings.clean_pattern
    return bool(pattern and re.search(pattern, text.strip(), re.MULTILINE))


def _reason_to_stop(exit: int | None, out: str, err: str, agent: AgentAnswer | None) -> str | None:
    """Why a review that failed will fail on every batch, if that is so."""
    if agent and agent.error and (reason := fatal_reason(agent.error)):
        return reason
    if not exit:
        return agent_output.cannot_start(exit, err)
    return agent_output.cannot_start(exit, err) or agent_output.refused_by_service(
        "" if agent else out, err
    )


def _explained(record: ReviewRecord, error: Unreadable) -> str:
    said = f"exit {record.exit}: {error}" if record.exit else str(error)
    if record.answer_file:
        said = f"{record.answer_file}: {said}; {text_formats.ADVICE}"
    if record.truncated:
        said = f"the answer was cut at the token cap; raise --max-tokens ({said})"
    ending = tail(_cleaned(record.stderr))
    return f"{said}; standard error ends: {ending}" if ending else said
