"""The findings in a reply."""

import re
from collections.abc import Iterator, Sequence

from mutationlab.replies import (
    agent_output,
    answers,
    json_formats,
    reasoning,
    sarif,
    text_formats,
)
from mutationlab.replies.answers import CHANGE_OF_MIND, DraftAnswer, LastAnswer
from mutationlab.replies.base import (
    BatchNames,
    ReplyContext,
    Unreadable,
    file_name,
    files_in,
    sample,
    spots,
)
from mutationlab.replies.reasoning import JsonPiece, SplitReply
from mutationlab.replies.text_formats import TextLine, all_clear
from mutationlab.store.journal import StoredFinding

_LONGEST_RANGE = 50
_LINE_WORD = r"""(?:\b(?:lines?|ln|row)(?:[ _]?(?:no|number))?[ \t`*"':=#.>]{0,6}+|(?-i:\bL))"""
_NUMBER = r"(\d{1,9}+)(?![\w%/]|\.\d)"
_NAMED_LINE = re.compile(_LINE_WORD + _NUMBER, re.IGNORECASE)
_OPENS_WITH_LINE = re.compile(
    rf"(?:\W|\d++[.)] ){{0,12}}+(?:{_LINE_WORD}|(?=\d++(?:-\d++)?[`*]*+: )){_NUMBER}", re.IGNORECASE
)
_NOT_A_COUNT = r"(?! (?:bug|error|file|finding|issue|line|problem|warning))"
_NUMBER_AFTER_FILE = re.compile(rf"\W{{1,8}}+(?:at )?{_NUMBER}{_NOT_A_COUNT}")
_NUMBER_IN_CELL = re.compile(r"\|[ `*]*+(\d{1,9}+)(?:[-\u2013, ]++\d++)*+[ `*]*+(?=\||$)")
_FURTHER_NUMBER = re.compile(
    rf"\.\w++:\d++(?:-\d++)?[`*]*+(?:, ?(?:and )?| and | to | & |/)[`*]*+(?::|lines? )?{_NUMBER}"
)


def refuse_unread_places(
    lines: Sequence[TextLine], marks: Sequence[StoredFinding], names: BatchNames
) -> None:
    """Every place that the lines name must be one of `marks`, or explain one."""
    known = {(file_name(found.path), number) for found in marks for number in _lines_of(found)}
    known_numbers = {number for _, number in known}
    in_message = False
    for line in lines:
        if line.marks or not line.text:
            in_message = bool(line.marks)
        written = [(place.path, place.line) for place in line.unsure]
        written += [(found.path, found.line) for found in line.marks]
        written += _loose_places(line, names)
        numbers = _loose_numbers(line.text, in_message)
        if any((file_name(path), number) not in known for path, number in written) or any(
            number not in known_numbers for number in numbers
        ):
            raise Unreadable(f"a line is named that may be another finding: {sample(line.text)}")


def refuse_second_thoughts(
    lines: Sequence[TextLine], marks: Sequence[StoredFinding], names: BatchNames
) -> None:
    """`lines` come with or after `marks`, and must not take any of them back."""
    flagged = {file_name(found.path) for found in marks}
    for line, heading in _with_headings(lines):
        if _takes_back(line, heading, flagged, names):
            raise Unreadable(f"the reply may take a finding back: {sample(line.text)}")


def refuse_loose_places(lines: Sequence[TextLine], names: BatchNames) -> None:
    """For a linter's output, where only the lines between the findings can be in doubt."""
    for line in lines:
        if not line.marks and not line.text.startswith(" ") and _loose_places(line, names):
            raise Unreadable(f"a line is named that may be another finding: {sample(line.text)}")


def refuse_doubtful_opening(
    lines: Sequence[TextLine], marks: Sequence[StoredFinding], names: BatchNames
) -> None:
    """`lines` come before the first finding. They may muse, but not call the code clean."""
    flagged = {file_name(found.path) for found in marks}
    for line, heading in _with_headings(lines):
        is_verdict = answers.NOTHING_FOUND.search(line.text)
        if is_verdict and _takes_back(line, heading, flagged, names):
            raise Unreadable(f"the reply names a place after this verdict: {sample(line.text)}")


def refuse_stray_reasoning(prose: str) -> None:
    if stray := answers.STRAY_REASONING.search(prose):
        raise Unreadable(f"cannot tell reasoning from findings: {sample(prose[stray.start() :])}")


def refuse_not_reviewed(text: str) -> None:
    """For a reply with no finding, which is clean only if the reviewer looked."""
    if excuse := answers.NOT_REVIEWED.search(text):
        raise Unreadable(f"the reviewer did not see the code: {sample(text[excuse.start() :])}")


def _with_headings(lines: Sequence[TextLine]) -> Iterator[tuple[TextLine, str]]:
    """Each line of prose, with the short line above it, which may name its file."""
    heading = ""
    for line in lines:
        if line.text and not all_clear(line.text):
            yield line, heading
            is_heading = not line.marks and len(line.text.split()) <= 3
            heading = line.text if is_heading else ""


def _lines_of(found: StoredFinding) -> range:
    return range(found.line, min(found.end_line or found.line, found.line + _LONGEST_RANGE) + 1)


def _loose_places(line: TextLine, names: BatchNames) -> list[tuple[str, int]]:
    """A file with a line in some form that we do not read, such as a table's row."""
    files = [(path, end) for path, end in files_in(line.text, names) if names.in_batch(path)]
    if not files:
        return []
    numbers = [_NUMBER_AFTER_FILE.match(line.text, end) for _, end in files]
    places = [
        (path, int(number[1])) for (path, _), number in zip(files, numbers, strict=True) if number
    ]
    if not line.marks:
        places += [(files[0][0], int(cell)) for cell in _NUMBER_IN_CELL.findall(line.text)]
    return places + [(files[0][0], int(number)) for number in _NAMED_LINE.findall(line.text)]


def _loose_numbers(text: str, in_message: bool) -> list[int]:
    """Lines that are named with no file. A finding's message may refer to other lines."""
    numbers = _FURTHER_NUMBER.findall(text)
    if opening := _OPENS_WITH_LINE.match(text):
        numbers.append(opening[1])
    if not in_message and not text.startswith(" "):
        numbers += _NAMED_LINE.findall(text)
    return [int(number) for number in numbers]


def _takes_back(line: TextLine, heading: str, flagged: set[str], names: BatchNames) -> bool:
    text = line.text
    if answers.CHANGE_OF_MIND.search(text):
        return True
    if line.marks:
        # A sentence such as "The rest is fine" is not about the place.
        about_it = (part for part in text.split(". ") if not answers.THE_REST.search(part))
        return '{"findings"' in text or any(map(_dismisses, about_it))
    subjects = {file_name(path) for path, _ in files_in(f"{heading} {text}", names)}
    if answers.THE_REST.search(f"{heading} {text}") or (subjects and not subjects & flagged):
        return False
    if subjects or _NAMED_LINE.search(text):
        return _dismisses(text)
    return bool(answers.DISMISSAL_OF_IT.search(text) or answers.NOTHING_FOUND.search(text))


def _dismisses(text: str) -> bool:
    return bool(answers.DISMISSAL.search(text) or answers.NOTHING_FOUND.search(text))


def final_findings(answer: LastAnswer, context: ReplyContext) -> list[StoredFinding]:
    pieces = [*(draft.piece for draft in answer.drafts), answer.piece]
    if _is_a_linter_run_for_each_file(answer, pieces, context):
        return [found for piece in pieces for found in _read(piece, context)]
    marks = _read(answer.piece, context)
    if answer.drafts and answers.FINAL_ANSWER.search(answer.drafts[-1].then):
        return marks
    final = spots(marks)
    final_files = {name for name, _ in final}
    for draft in answer.drafts:
        dropped_files = {name for name, _ in spots(_read_draft(draft, context)) - final}
        if dropped_files and not _is_replaced(draft, dropped_files, final_files, context):
            raise Unreadable("several answers, and the last may only add to the others")
    return marks


def _read(piece: JsonPiece, context: ReplyContext) -> list[StoredFinding]:
    return json_formats.findings(piece.value, context.wanted, context.sources)


def _read_draft(draft: DraftAnswer, context: ReplyContext) -> list[StoredFinding]:
    try:
        return _read(draft.piece, context)
    except Unreadable:
        if draft.then.strip():
            return []  # Such as a sketch of the format.
        raise


def _is_a_linter_run_for_each_file(
    answer: LastAnswer, pieces: list[JsonPiece], context: ReplyContext
) -> bool:
    between = "\n".join(draft.then for draft in answer.drafts)
    if context.exit is None or "```" in between or answers.CHANGE_OF_MIND.search(between):
        return False
    return all(piece.value == [] or json_formats.is_a_linters(piece.value) for piece in pieces)


def _is_replaced(
    draft: DraftAnswer, dropped_files: set[str], final_files: set[str], context: ReplyContext
) -> bool:
    """False where the reply may have moved on to another file, and not changed its mind."""
    if not draft.then.strip() or answers.ADDITION.search(draft.then):
        return False
    named = {file_name(path) for path, _ in files_in(draft.then, context.names)}
    if not named <= dropped_files:
        return False
    return final_files <= dropped_files or bool(answers.CHANGE_OF_MIND.search(draft.then))


def findings(text: str, context: ReplyContext) -> list[StoredFinding] | None:
    """`text` has no reasoning. None when it holds no list of findings, not even an empty one."""
    if context.takes_text and context.exit is not None and sarif.is_text_report(text):
        return sarif.text_findings(text)
    reply = reasoning.only_prose(text) if context.wanted == "text" else reasoning.split(text)
    if _is_quoted_by_a_linter(reply, context):
        reply = reasoning.only_prose(text)
    answer = answers.last_answer(reply, json_formats.is_report)
    if context.truncated and not (answer and _is_at_an_end(reply, answer)):
        raise Unreadable("no whole JSON review")
    if answer:
        marks = _from_report(reply, answer, context)
    else:
        marks = _from_single_findings(reply, context) or _from_text(reply.prose(), context)
        if not marks and reply.pieces and not reply.prose().strip():
            return json_formats.findings(
                reply.pieces[-1].value, context.wanted
            )  # It names the shape.
    if marks:
        return marks
    refuse_not_reviewed(reply.prose())
    if answer and not json_formats.is_a_linters(answer.piece.value):
        refuse_not_reviewed(answer.piece.source)  # It may have a summary.
    return [] if answer else None


def _is_quoted_by_a_linter(reply: SplitReply, context: ReplyContext) -> bool:
    """Whether all the JSON is in source that a linter shows, as pylint does for duplicate code."""
    if not reply.pieces or context.exit is None or not all(piece.lead for piece in reply.pieces):
        return False
    if any(piece.stands_alone and json_formats.is_report(piece.value) for piece in reply.pieces):
        return False
    read = text_formats.read_lines(reply.prose(), context.names)
    return any(_is_a_linters(line, context.exit) for line in read)


def _is_at_an_end(reply: SplitReply, answer: LastAnswer) -> bool:
    ends = (reply.prose(0, answer.index + 1), answer.afterword)
    return any(prose.strip("`. \t\n") in ("", "json") for prose in ends)


def _from_text(prose: str, context: ReplyContext) -> list[StoredFinding]:
    if not context.takes_text:
        return []
    read = text_formats.read_lines(prose, context.names)
    marks = text_formats.marks_of(read) + text_formats.grouped_findings(prose, context.names)
    with_marks = [line for line in read if line.marks]
    if marks and context.exit:
        like_a_linter = any(line.like_a_linter for line in with_marks)
        agent_output.refuse_log_lines(marks, context.names, like_a_linter)
    # A linter has no second thoughts, and its messages may hold any words.
    by_a_linter = all(_is_a_linters(line, context.exit) for line in with_marks)
    if marks and by_a_linter and context.exit is not None:
        if context.exit == 0:  # It may be a model that writes as a linter does.
            refuse_loose_places(read, context.names)
        return marks
    refuse_unread_places(read, marks, context.names)
    if with_marks:
        first = read.index(with_marks[0])
        refuse_stray_reasoning(prose)
        refuse_doubtful_opening(read[:first], marks, context.names)
        refuse_second_thoughts(read[first:], marks, context.names)
    return marks


def _is_a_linters(line: text_formats.TextLine, exit: int | None) -> bool:
    return line.machine_made or (line.like_a_linter and bool(exit))


def _from_single_findings(reply: SplitReply, context: ReplyContext) -> list[StoredFinding]:
    """JSON lines, or a finding in each of several fences."""
    indexes = [
        n for n, piece in enumerate(reply.pieces) if agent_output.is_single_finding(piece.value)
    ]
    if not indexes:
        return []
    prose = text_formats.read_lines(reply.prose(), context.names)
    for index in indexes:
        reasoning.refuse_repeated_keys(reply.pieces[index])
    marks = json_formats.findings([reply.pieces[index].value for index in indexes], context.wanted)
    agent_output.refuse_all_but_status(reply.pieces)
    refuse_unread_places(prose, marks, context.names)
    afterword = text_formats.read_lines(reply.prose(indexes[0] + 1), context.names)
    refuse_second_thoughts(afterword, marks, context.names)
    return marks


def _from_report(
    reply: SplitReply, answer: LastAnswer, context: ReplyContext
) -> list[StoredFinding]:
    marks = final_findings(answer, context)
    earlier, later = reply.pieces[: answer.index], reply.pieces[answer.index + 1 :]
    agent_output.refuse_findings_beside(marks, [*earlier, *later])
    agent_output.refuse_all_but_status(later)
    afterword = text_formats.read_lines(answer.afterword, context.names)
    if not marks and context.takes_text and any(line.like_a_linter for line in afterword):
        return _from_text(reply.prose(), context)  # The text is the last answer.
    refuse_unread_places(afterword, marks, context.names)
    if marks:
        refuse_second_thoughts(afterword, marks, context.names)
    else:
        agent_output.refuse_failures(earlier)
    rivals = _rival_findings(reply, answer, marks, context)
    if spots([found for found in rivals if context.names.in_batch(found.path)]) - spots(marks):
        raise Unreadable("findings in text stand beside a JSON answer that lacks them")
    return list(dict.fromkeys(marks))


def _rival_findings(
    reply: SplitReply, answer: LastAnswer, marks: Sequence[StoredFinding], context: ReplyContext
) -> list[StoredFinding]:
    """Prose before an answer only leads up to it, unless it may be a review in its own right."""
    foreword = text_formats.read_lines(reply.prose(0, answer.index + 1), context.names)
    rivals = text_formats.grouped_findings(reply.prose(), context.names)
    if not answer.piece.stands_alone:
        return rivals + text_formats.marks_of(foreword)
    if marks and not json_formats.is_a_linters(answer.piece.value):
        return rivals
    standing: list[text_formats.TextLine] = []
    for line in foreword:
        if line.like_a_linter:
            standing.append(line)
        elif CHANGE_OF_MIND.search(line.text):
            standing = []
    return rivals + text_formats.marks_of(standing)
