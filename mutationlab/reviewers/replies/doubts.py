"""Refuse prose that may hold a finding which we did not read, or take back one which we did."""

import re
from collections.abc import Iterator, Sequence

from mutationlab.reviewers.replies import wording
from mutationlab.reviewers.replies.base import Unreadable, sample
from mutationlab.reviewers.replies.lines import TextLine, all_clear
from mutationlab.reviewers.replies.places import BatchNames, file_name, files_in
from mutationlab.store.journal import Mark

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
    lines: Sequence[TextLine], marks: Sequence[Mark], names: BatchNames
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
    lines: Sequence[TextLine], marks: Sequence[Mark], names: BatchNames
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
    lines: Sequence[TextLine], marks: Sequence[Mark], names: BatchNames
) -> None:
    """`lines` come before the first finding. They may muse, but not call the code clean."""
    flagged = {file_name(found.path) for found in marks}
    for line, heading in _with_headings(lines):
        is_verdict = wording.NOTHING_FOUND.search(line.text)
        if is_verdict and _takes_back(line, heading, flagged, names):
            raise Unreadable(f"the reply names a place after this verdict: {sample(line.text)}")


def refuse_stray_reasoning(prose: str) -> None:
    if stray := wording.STRAY_REASONING.search(prose):
        raise Unreadable(f"cannot tell reasoning from findings: {sample(prose[stray.start() :])}")


def refuse_not_reviewed(text: str) -> None:
    """For a reply with no finding, which is clean only if the reviewer looked."""
    if excuse := wording.NOT_REVIEWED.search(text):
        raise Unreadable(f"the reviewer did not see the code: {sample(text[excuse.start() :])}")


def _with_headings(lines: Sequence[TextLine]) -> Iterator[tuple[TextLine, str]]:
    """Each line of prose, with the short line above it, which may name its file."""
    heading = ""
    for line in lines:
        if line.text and not all_clear(line.text):
            yield line, heading
            is_heading = not line.marks and len(line.text.split()) <= 3
            heading = line.text if is_heading else ""


def _lines_of(found: Mark) -> range:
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
    if wording.CHANGE_OF_MIND.search(text):
        return True
    if line.marks:
        # A sentence such as "The rest is fine" is not about the place.
        about_it = (part for part in text.split(". ") if not wording.THE_REST.search(part))
        return '{"findings"' in text or any(map(_dismisses, about_it))
    subjects = {file_name(path) for path, _ in files_in(f"{heading} {text}", names)}
    if wording.THE_REST.search(f"{heading} {text}") or (subjects and not subjects & flagged):
        return False
    if subjects or _NAMED_LINE.search(text):
        return _dismisses(text)
    return bool(wording.DISMISSAL_OF_IT.search(text) or wording.NOTHING_FOUND.search(text))


def _dismisses(text: str) -> bool:
    return bool(wording.DISMISSAL.search(text) or wording.NOTHING_FOUND.search(text))
