"""An answer as a person types it: `cart.py line 12: ...`, `Line 12: ...` or `None`."""

import re
import unicodedata
from collections.abc import Collection
from pathlib import PurePosixPath

from mutationlab.reviewers.replies.base import Unreadable
from mutationlab.reviewers.replies.context import ReplyContext
from mutationlab.reviewers.replies.places import files_in, places_in
from mutationlab.store.journal import Mark

ADVICE = "write one finding a line, as in cart.py:12: what is wrong, or only the word none"

_NONE = re.compile(
    r"\W*+(?:none|nothing|no (?:bug|finding|issue|problem)s?|lgtm|looks good)"
    r"(?: found| to report)?[\s.!*`\"'\u201d\u2019)]*+",
    re.IGNORECASE,
)
_BULLET = r"\s*+(?:[-*\u2022\u2013]\s++|\d{1,3}[.)]\s++)?"
_QUOTE = r"[`*\"'\u201c\u201d]*+"
_FILE = rf"{_QUOTE}(?P<file>[^\s`*\"'\u201c\u201d][^`*\"'\u201c\u201d:]{{0,300}}?){_QUOTE}"
_WORD = r"(?:lines?|ln\.?|l\.?)[ #:]{0,3}+"
_NO_COUNT = r"(?= ?[^\w ]| *$| (?:and|in|of) )"  # As in "line 12, 3 items are lost".
_RANGE = rf"\d{{1,9}}+(?:(?: ?[-\u2013] ?| to )\d{{1,9}}+{_NO_COUNT})?"
_LINES = rf"(?P<lines>{_RANGE}(?:(?:, ?|,? and | & ){_RANGE}{_NO_COUNT})*+)"
_THEN = r"[)`*]*+(?:\s*+[-:,.;\u2013\u2014](?!\d)|\s|$)\s*+(?P<message>.*)"
_FORMS = [
    re.compile(_BULLET + form + _THEN, re.IGNORECASE)
    for form in (
        rf"(?:in )?{_FILE}[\s,:(\u2013\u2014-]++(?:at |on )?{_WORD}{_LINES}",  # cart.py line 12
        rf"(?:at |on )?{_WORD}{_LINES}(?:,| in| of) {_FILE}(?=:|[,.;]?(?:\s|$))",  # line 12 of ...
        rf"{_FILE}(?:\s*+[:,]\s++|\s++:?){_LINES}(?=\s*+(?:[-:\u2013\u2014]|$))",  # cart.py 12:
    )
]
_WITH_NO_FILE = re.compile(rf"{_BULLET}(?:at |on )?{_WORD}{_LINES}{_THEN}", re.IGNORECASE)


def says_none(answer: str) -> bool:
    return bool(_NONE.fullmatch(answer))


def in_our_notation(answer: str, answer_file: str, context: ReplyContext) -> str:
    """The answer with each typed place as `path:line:`. Any other line stays as it is."""
    batch = re.escape(PurePosixPath(answer_file).name.partition(".")[0])
    # The reader sees the files in a folder that is named after the batch.
    answer = re.sub(rf"(?:(?:\./|reader-\d++[/\\]++))?\b{batch}[/\\]++", "", answer)
    lines = _composed(answer).replace("\xa0", " ").split("\n")
    return "\n".join(_rewritten(line, context) for line in lines)


def in_its_file(found: Mark, paths: Collection[str]) -> Mark:
    """A slip in a file's name must not pass for a miss, since the reader can still mend it."""
    written = found.path.replace("\\", "/").removeprefix("./")
    known = {_composed(path): path for path in paths}
    if written in known:
        return found._replace(path=known[written])
    meant = [
        path
        for name, path in known.items()
        if name.endswith(f"/{written}") or written.endswith(f"/{name}")
    ]
    if not meant:
        raise Unreadable(f"{found.path} is not a file of this batch")
    if len(meant) > 1:
        raise Unreadable(f"{found.path} may be {' or '.join(sorted(meant))}")
    return found._replace(path=meant[0])


def _composed(text: str) -> str:
    """A name that is copied on macOS may have its accents as characters of their own."""
    return unicodedata.normalize("NFC", text)


def _rewritten(line: str, context: ReplyContext) -> str:
    for form in _FORMS:
        match = form.fullmatch(line)
        if match and _is_a_file(match["file"], context):
            return _findings(match["file"], match["lines"], match["message"])
    match = _WITH_NO_FILE.fullmatch(line)
    if match and len(context.sources) == 1 and not _names_a_file(line, context):
        return _findings(next(iter(context.sources)), match["lines"], match["message"])
    return line


def _is_a_file(words: str, context: ReplyContext) -> bool:
    if " " in words:  # It is the start of a sentence, unless a file really has such a name.
        return words in context.names.odd
    return context.names.is_source(words)


def _names_a_file(line: str, context: ReplyContext) -> bool:
    return any(files_in(line, context.names)) or any(places_in(line, context.names))


def _findings(path: str, lines: str, message: str) -> str:
    spans = ("-".join(re.findall(r"\d+", span)) for span in re.findall(_RANGE, lines))
    # A blank line follows, so that the next line cannot pass for more of this message.
    return "".join(f"{path}:{span}: {message}\n" for span in spans)
