"""Turn any reviewer's raw reply into findings or an error. A failure is never "no findings"."""

import re
from collections.abc import Collection
from dataclasses import replace

from mutationlab.llm.messages import Usage
from mutationlab.replies import agent_output, json_formats, text_formats
from mutationlab.replies.agent_output import AgentAnswer
from mutationlab.replies.base import BatchNames, ReplyContext, Unreadable, check_count, sample
from mutationlab.replies.parse import parse_findings
from mutationlab.replies.reasoning import without_reasoning
from mutationlab.reviewers.forges.comments import thread_in
from mutationlab.reviewers.forges.findings import bot_findings, is_called_clean
from mutationlab.store.journal import JournalSettings, ReviewRecord, StoredFinding
from mutationlab.system.words import tail

FORMATS = ("auto", "json", "text", *json_formats.FORMATS, *agent_output.FORMATS, "forge")
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")


def parse_reply(
    record: ReviewRecord, settings: JournalSettings, paths: Collection[str]
) -> ReviewRecord:
    """The record, with findings or an error as today's parser reads its raw reply."""
    if record.raw is None or record.aborted:
        return record
    out, err, agent = _cleaned(record.raw), _cleaned(record.stderr), None
    wanted, names = settings.reply_format, BatchNames(paths)
    clean, bot = settings.clean_pattern, settings.bot
    context = ReplyContext(wanted, names, record.exit, record.truncated, clean, bot)
    try:
        if record.exit is not None and wanted in ("auto", *agent_output.FORMATS):
            agent = agent_output.opened(out, wanted)
        if agent:
            record = record if agent.usage == Usage() else replace(record, usage=agent.usage)
            marks = _from_agent(agent, context)
        elif wanted in agent_output.FORMATS:
            raise Unreadable(f"not the JSON output of {wanted}: {sample(out)}")
        elif not record.answer_file:
            marks = _from_output(out, err, context)
        elif text_formats.SAYS_NONE.fullmatch(out):
            marks = []
        else:
            typed = text_formats.in_our_notation(out, record.answer_file, names)
            marks = [text_formats.in_its_file(m, paths) for m in _from_reply(typed, context)]
        check_count(len(marks))
    except Unreadable as error:
        stop = agent_output.reason_to_stop(record.exit, out, err, agent)
        return replace(record, findings=None, error=_explained(record, error), fatal_reason=stop)
    return replace(record, findings=marks, error=None)


def _cleaned(raw: str) -> str:
    return _COLOURS.sub("", raw).replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")


def _from_agent(agent: AgentAnswer, context: ReplyContext) -> list[StoredFinding]:
    if agent.error:
        raise Unreadable(f"the agent failed: {tail(agent.error)}")
    text = _cleaned(agent.text)
    # The envelope says that all went well, and agents log their retries on standard error.
    agent_output.refuse_crash(context.exit or 0, text, "", context.names)
    marks = _from_reply(text, replace(context, wanted="auto", exit=None))
    if not marks and context.exit:
        raise Unreadable(f"no findings in {sample(text)}")
    if not marks and agent.tools_all_failed:
        cause = "every command of the agent failed or was denied"
        raise Unreadable(f"{cause}, so it may not have seen the code")
    return marks


def _from_output(out: str, err: str, context: ReplyContext) -> list[StoredFinding]:
    agent_output.refuse_crash(context.exit or 0, out, err, context.names)
    if out.strip():
        return _from_reply(out, context)
    may_list = context.exit == 1 and context.takes_text  # As `go vet` does.
    marks = text_formats.stderr_findings(err, context.names) if may_list else []
    marks = marks or _from_reply(out, context)
    if not marks and not is_called_clean("", context.clean_pattern):
        agent_output.refuse_complaints(err, context.names.paths)
    return marks


def _from_reply(reply: str, context: ReplyContext) -> list[StoredFinding]:
    """Findings, or an empty list if the reviewer said that it found nothing."""
    if (thread := thread_in(reply, context.wanted, context.bot)) is not None:
        if context.exit:  # Such as `gh`, when a later page could not be had.
            raise Unreadable("the command failed, so it may have printed only some comments")
        return bot_findings(thread, context.names, context.clean_pattern)
    text = without_reasoning(reply)
    if reply.strip() and not text.strip():
        raise Unreadable("the answer is empty after the reasoning")
    if marks := parse_findings(text, context):
        return marks
    # grep and its like exit 1 when they find nothing.
    if (context.exit or 0) < 2 and is_called_clean(text.strip(), context.clean_pattern):
        return []
    if context.exit:
        raise Unreadable(f"no findings in {sample(text)}" if text.strip() else "no output")
    if not text.strip() and context.exit is None:
        raise Unreadable("the answer is empty")
    if marks is None and text.strip() and not text_formats.ALL_CLEAR.search(text):
        advice = "if that means clean, give --clean-pattern"
        raise Unreadable(f"unreadable reply ({advice}): {sample(text)}")
    return []


def _explained(record: ReviewRecord, error: Unreadable) -> str:
    said = f"exit {record.exit}: {error}" if record.exit else str(error)
    if record.answer_file:
        said = f"{record.answer_file}: {said}; {text_formats.ADVICE}"
    if record.truncated:
        said = f"the answer was cut at the token cap; raise --max-tokens ({said})"
    ending = tail(_cleaned(record.stderr))
    return f"{said}; standard error ends: {ending}" if ending else said
