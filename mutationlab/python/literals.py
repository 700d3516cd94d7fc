"""Find comments and strings in a piece of Python text."""

import re

COMMENT_OR_STRING = re.compile(
    r"""\#[^\n]* | ('{3}|"{3}) (?:\\.|[^\\])*? \1 | (['"]) (?:\\.|[^\\\n])*? \2""",
    re.VERBOSE | re.DOTALL,
)
_OPENING = re.compile("[#'\"]")


def cuts_comment_or_string(code: str, scan_from: int, start: int, end: int) -> bool:
    """Whether `code[start:end]` begins or ends inside one. `scan_from` lies in none.

    So a whole string or comment may go or move, and a string's prefix may change.
    """
    while opening := _OPENING.search(code, scan_from, end):
        found = COMMENT_OR_STRING.match(code, opening.start())
        if found is None:  # An f-string that only Python 3.12 can read.
            return True
        first, scan_from = found.span()
        if first < start < scan_from or first < end < scan_from:
            return True
        if opening[0] == "#" and start == scan_from:  # What is added here joins the comment.
            return True
    return False
