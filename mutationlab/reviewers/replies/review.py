"""The findings of a reply's last answer, be it JSON or text."""

from collections.abc import Sequence

from mutationlab.reviewers.replies import (
    answers,
    doubts,
    drafts,
    embedded,
    events,
    failures,
    grouped,
    lines,
    semgrep,
    shapes,
    wording,
)
from mutationlab.reviewers.replies.answers import LastAnswer
from mutationlab.reviewers.replies.base import Unreadable
from mutationlab.reviewers.replies.context import ReplyContext
from mutationlab.reviewers.replies.embedded import SplitReply
from mutationlab.reviewers.replies.places import spots
from mutationlab.store.journal import Mark


def findings(text: str, context: ReplyContext) -> list[Mark] | None:
    """`text` has no reasoning. None when it holds no list of findings, not even an empty one."""
    if context.takes_text and context.exit is not None and semgrep.is_text_report(text):
        return semgrep.text_findings(text)
    reply = embedded.only_prose(text) if context.wanted == "text" else embedded.split(text)
    if _is_quoted_by_a_linter(reply, context):
        reply = embedded.only_prose(text)
    answer = answers.last_answer(reply, shapes.is_report)
    if context.truncated and not (answer and _is_at_an_end(reply, answer)):
        raise Unreadable("no whole JSON review")
    if answer:
        marks = _from_report(reply, answer, context)
    else:
        marks = _from_single_findings(reply, context) or _from_text(reply.prose(), context)
        if not marks and reply.pieces and not reply.prose().strip():
            return shapes.findings(reply.pieces[-1].value, context.wanted)  # It names the shape.
    if marks:
        return marks
    doubts.refuse_not_reviewed(reply.prose())
    if answer and not shapes.is_a_linters(answer.piece.value):
        doubts.refuse_not_reviewed(answer.piece.source)  # It may have a summary.
    return [] if answer else None


def _is_quoted_by_a_linter(reply: SplitReply, context: ReplyContext) -> bool:
    """Whether all the JSON is in source that a linter shows, as pylint does for duplicate code."""
    if not reply.pieces or context.exit is None or not all(piece.lead for piece in reply.pieces):
        return False
    if any(piece.stands_alone and shapes.is_report(piece.value) for piece in reply.pieces):
        return False
    read = lines.read_lines(reply.prose(), context.names)
    return any(_is_a_linters(line, context.exit) for line in read)


def _is_at_an_end(reply: SplitReply, answer: LastAnswer) -> bool:
    ends = (reply.prose(0, answer.index + 1), answer.afterword)
    return any(prose.strip("`. \t\n") in ("", "json") for prose in ends)


def _from_text(prose: str, context: ReplyContext) -> list[Mark]:
    if not context.takes_text:
        return []
    read = lines.read_lines(prose, context.names)
    marks = lines.marks_of(read) + grouped.findings(prose, context.names)
    with_marks = [line for line in read if line.marks]
    if marks and context.exit:
        like_a_linter = any(line.like_a_linter for line in with_marks)
        failures.refuse_log_lines(marks, context.names, like_a_linter)
    # A linter has no second thoughts, and its messages may hold any words.
    by_a_linter = all(_is_a_linters(line, context.exit) for line in with_marks)
    if marks and by_a_linter and context.exit is not None:
        if context.exit == 0:  # It may be a model that writes as a linter does.
            doubts.refuse_loose_places(read, context.names)
        return marks
    doubts.refuse_unread_places(read, marks, context.names)
    if with_marks:
        first = read.index(with_marks[0])
        doubts.refuse_stray_reasoning(prose)
        doubts.refuse_doubtful_opening(read[:first], marks, context.names)
        doubts.refuse_second_thoughts(read[first:], marks, context.names)
    return marks


def _is_a_linters(line: lines.TextLine, exit: int | None) -> bool:
    return line.machine_made or (line.like_a_linter and bool(exit))


def _from_single_findings(reply: SplitReply, context: ReplyContext) -> list[Mark]:
    """JSON lines, or a finding in each of several fences."""
    indexes = [n for n, piece in enumerate(reply.pieces) if events.is_single_finding(piece.value)]
    if not indexes:
        return []
    prose = lines.read_lines(reply.prose(), context.names)
    for index in indexes:
        embedded.refuse_repeated_keys(reply.pieces[index])
    marks = shapes.findings([reply.pieces[index].value for index in indexes], context.wanted)
    events.refuse_all_but_status(reply.pieces)
    doubts.refuse_unread_places(prose, marks, context.names)
    afterword = lines.read_lines(reply.prose(indexes[0] + 1), context.names)
    doubts.refuse_second_thoughts(afterword, marks, context.names)
    return marks


def _from_report(reply: SplitReply, answer: LastAnswer, context: ReplyContext) -> list[Mark]:
    marks = drafts.final_findings(answer, context)
    earlier, later = reply.pieces[: answer.index], reply.pieces[answer.index + 1 :]
    events.refuse_findings_beside(marks, [*earlier, *later])
    events.refuse_all_but_status(later)
    afterword = lines.read_lines(answer.afterword, context.names)
    if not marks and context.takes_text and any(line.like_a_linter for line in afterword):
        return _from_text(reply.prose(), context)  # The text is the last answer.
    doubts.refuse_unread_places(afterword, marks, context.names)
    if marks:
        doubts.refuse_second_thoughts(afterword, marks, context.names)
    else:
        events.refuse_failures(earlier)
    rivals = _rival_findings(reply, answer, marks, context)
    if spots([found for found in rivals if context.names.in_batch(found.path)]) - spots(marks):
        raise Unreadable("findings in text stand beside a JSON answer that lacks them")
    return list(dict.fromkeys(marks))


def _rival_findings(
    reply: SplitReply, answer: LastAnswer, marks: Sequence[Mark], context: ReplyContext
) -> list[Mark]:
    """Prose before an answer only leads up to it, unless it may be a review in its own right."""
    foreword = lines.read_lines(reply.prose(0, answer.index + 1), context.names)
    rivals = grouped.findings(reply.prose(), context.names)
    if not answer.piece.stands_alone:
        return rivals + lines.marks_of(foreword)
    if marks and not shapes.is_a_linters(answer.piece.value):
        return rivals
    standing: list[lines.TextLine] = []
    for line in foreword:
        if line.like_a_linter:
            standing.append(line)
        elif wording.CHANGE_OF_MIND.search(line.text):
            standing = []
    return rivals + lines.marks_of(standing)
