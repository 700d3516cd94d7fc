"""The findings of a raw reply: its last JSON answer, or else its lines that begin with a place.

No wording can take a finding back or add one. But a reply that would be read only in part is an
error, since the part that is left out may be the hit. A failure is never "no findings".
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from mutationlab.llm.messages import Usage
from mutationlab.replies import agent_output, json_formats, reasoning, sarif, text_formats
from mutationlab.replies.agent_output import AgentAnswer
from mutationlab.replies.base import (
    BatchNames,
    ReplyContext,
    Unreadable,
    check_count,
    sample,
    shape,
    spots,
)
from mutationlab.replies.forge_comments import thread_in
from mutationlab.replies.forge_findings import bot_findings, is_called_clean
from mutationlab.replies.reasoning import JsonPiece, SplitReply
from mutationlab.store.journal import JournalSettings, ReviewRecord, StoredFinding
from mutationlab.system.words import tail

FORMATS = ("auto", "json", "text", *json_formats.FORMATS, *agent_output.FORMATS, "forge")
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
# JSON that was begun and not finished, or an answer in some other notation.
_ANOTHER_ANSWER = re.compile(
    r"""^(?:\{|\[\s*+(?:["'{]|\Z))|```json\s*+\Z|\bfindings["']?\s*+[:=]\s*+\["""
    r"|: `?\[\][`. ]*+$",
    re.MULTILINE,
)
_STATUS_WORDS = ("event", "heartbeat", "progress", "status")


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


def _explained(record: ReviewRecord, error: Unreadable) -> str:
    said = f"exit {record.exit}: {error}" if record.exit else str(error)
    if record.answer_file:
        said = f"{record.answer_file}: {said}; {text_formats.ADVICE}"
    if record.truncated:
        said = f"the answer was cut at the token cap; raise --max-tokens ({said})"
    ending = tail(_cleaned(record.stderr))
    return f"{said}; standard error ends: {ending}" if ending else said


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
    text = reasoning.without_reasoning(reply)
    if reply.strip() and not text.strip():
        raise Unreadable("the answer is empty after the reasoning")
    if marks := _findings(text, context):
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


def _findings(text: str, context: ReplyContext) -> list[StoredFinding] | None:
    """`text` has no reasoning. None when it holds no list of findings, not even an empty one."""
    if context.takes_text and context.exit is not None and sarif.SEMGREP_TOTAL.search(text):
        return sarif.text_findings(text)
    reply = None if context.wanted == "text" else reasoning.split(text)
    if reply is None or _is_quoted_by_a_linter(reply, context):
        reply = SplitReply([], reasoning.blanked(text))
    answers = find_answers(reply, json_formats.is_report)
    if context.truncated and not (answers and _is_at_an_end(reply, answers[-1])):
        raise Unreadable("no whole JSON review")
    if answers:
        marks = _parse_answer(reply, answers, context)
    else:
        marks = _parse_json_lines(reply, context) or _parse_text(reply.prose(), context)
    if marks:
        return marks
    agent_output.refuse_not_reviewed(reply.prose())
    if not answers:
        if reply.pieces and not reply.prose().strip():  # The error will name its shape.
            return json_formats.findings(reply.pieces[-1].value, context.wanted)
        return None
    last = reply.pieces[answers[-1]]
    if not json_formats.is_a_linters(last.value):
        agent_output.refuse_not_reviewed(last.source)  # It may have a summary.
    return []


def find_answers(reply: SplitReply, is_answer: Callable[[Any], bool]) -> list[int]:
    """The indexes of the pieces that are answers. A draft may be broken, but not the last."""
    pieces = reply.pieces
    indexes = [n for n, piece in enumerate(pieces) if piece.broken or is_answer(piece.value)]
    if not indexes:
        return []
    last, afterword = pieces[indexes[-1]], reply.prose(indexes[-1] + 1)
    broken = [piece.broken for piece in pieces if piece.broken]
    may_be_inside = not last.stands_alone or afterword.lstrip().startswith(("]", "}", ","))
    if last.broken or (broken and may_be_inside):
        raise Unreadable(broken[-1])
    reasoning.refuse_repeated_keys(last)
    if another := _ANOTHER_ANSWER.search(afterword):
        rest = sample(afterword[another.start() :])
        raise Unreadable(f"the reply goes on after its answer: {rest}")
    return [index for index in indexes if not pieces[index].broken]


def _is_quoted_by_a_linter(reply: SplitReply, context: ReplyContext) -> bool:
    """Whether all the JSON is in source that a linter shows, as pylint does for duplicate code."""
    if not reply.pieces or context.exit is None or not all(piece.lead for piece in reply.pieces):
        return False
    if any(piece.stands_alone and json_formats.is_report(piece.value) for piece in reply.pieces):
        return False
    lines = text_formats.read_lines(reply.prose(), context.names)
    return any(line.is_a_linters(context.exit) for line in lines)


def _is_at_an_end(reply: SplitReply, index: int) -> bool:
    ends = (reply.prose(0, index + 1), reply.prose(index + 1))
    return any(prose.strip("`. \t\n") in ("", "json") for prose in ends)


def _parse_answer(
    reply: SplitReply, answers: Sequence[int], context: ReplyContext
) -> list[StoredFinding]:
    def read(index: int) -> list[StoredFinding]:
        return json_formats.findings(reply.pieces[index].value, context.wanted)

    last = answers[-1]
    values = [reply.pieces[index].value for index in answers]
    # A linter has no drafts, so all that it prints counts. It may be run once for each file.
    by_a_linter = (
        context.exit is not None
        and "```" not in reply.prose()
        and all(value == [] or json_formats.is_a_linters(value) for value in values)
    )
    marks = [found for index in answers for found in read(index)] if by_a_linter else read(last)
    is_mentioned = not reply.pieces[last].stands_alone
    if is_mentioned and any(value != values[-1] for value in values):
        raise Unreadable("several answers, and the last may be only mentioned in a sentence")
    for index, following in pairwise(answers):
        if not reply.prose(index + 1, following + 1).strip() and spots(read(index)) - spots(marks):
            raise Unreadable("several answers in a row, which may be parts of one; print one list")
    singles = [piece.value for piece in reply.pieces if _is_single_finding(piece.value)]
    if spots(json_formats.findings(list(filter(json_formats.has_line, singles)))) - spots(marks):
        raise Unreadable("a finding stands outside the list of findings")
    _refuse_all_but_status(reply.pieces[last + 1 :])
    if not marks:
        _refuse_failures(reply.pieces[:last])
    if is_mentioned:
        lines = text_formats.read_lines(reply.prose(), context.names)
        text_formats.refuse_stray_places(lines, marks, context.names)
    prose = reply.prose(0 if by_a_linter or is_mentioned else last + 1)
    _refuse_text_beside(prose, marks, context)
    return list(dict.fromkeys(marks))


def _parse_json_lines(reply: SplitReply, context: ReplyContext) -> list[StoredFinding]:
    """Also a finding in each of several fences."""
    singles = [piece for piece in reply.pieces if _is_single_finding(piece.value)]
    if not singles:
        return []
    for piece in singles:
        reasoning.refuse_repeated_keys(piece)
    marks = json_formats.findings([piece.value for piece in singles], context.wanted)
    _refuse_all_but_status(reply.pieces)
    _refuse_text_beside(reply.prose(), marks, context)
    return marks


def _parse_text(prose: str, context: ReplyContext) -> list[StoredFinding]:
    if not context.takes_text:
        return []
    lines = text_formats.read_lines(prose, context.names)
    marks = text_formats.marks_of(lines) + text_formats.grouped_findings(prose, context.names)
    by_a_linter = all(line.is_a_linters(context.exit) for line in lines if line.marks)
    # A command that failed may log places in its own code. But a linter may report on context.
    if marks and context.exit and not any(context.names.in_batch(each.path) for each in marks):
        is_a_log = all(re.match(r"\w+(Warning|Error):", each.message) for each in marks)
        if is_a_log or not any(line.is_a_linters(context.exit) for line in lines):
            first = f"{marks[0].path}: {marks[0].message[:200]}"
            raise Unreadable(f"no finding on the batch, only on {first}")
    if not (marks and by_a_linter):  # A linter quotes source, which may hold any words.
        text_formats.refuse_stray_places(lines, marks, context.names)
    return marks


def _refuse_text_beside(prose: str, marks: Sequence[StoredFinding], context: ReplyContext) -> None:
    lines = text_formats.read_lines(prose, context.names)
    in_text = text_formats.marks_of(lines) + text_formats.grouped_findings(prose, context.names)
    if spots(found for found in in_text if context.names.in_batch(found.path)) - spots(marks):
        raise Unreadable("findings in text stand beside a JSON answer that lacks them")


def _is_single_finding(value: Any) -> bool:
    if not json_formats.is_finding(value):
        return False
    # A line of status may name the file that it has reached.
    is_status = value.get("type") in _STATUS_WORDS or any(word in value for word in _STATUS_WORDS)
    return json_formats.has_line(value) or not is_status


def _refuse_all_but_status(pieces: Sequence[JsonPiece]) -> None:
    _refuse_failures(pieces)
    for piece in pieces:
        if piece.stands_alone and not _is_single_finding(piece.value) and _may_answer(piece.value):
            raise Unreadable(f"unknown shape of JSON beside the findings: {shape(piece.value)}")


def _refuse_failures(pieces: Sequence[JsonPiece]) -> None:
    for piece in pieces:
        is_event = isinstance(piece.value, dict) and not _is_single_finding(piece.value)
        if is_event and piece.starts_line:
            json_formats.refuse_failure(piece.value)


def _may_answer(value: Any) -> bool:
    """Whether it names a line, or holds a list that could be one of findings."""
    waiting = [value]
    while waiting:
        part = waiting.pop()
        if isinstance(part, list) and (not part or isinstance(part[0], dict | list)):
            return True
        if isinstance(part, dict):
            if part.keys() & {"line", "row", "location", "answer", "review", "verdict"}:
                return True
            waiting += [inner for key, inner in part.items() if key not in ("errors", "warnings")]
    return False
