"""The site that turns one version of a file into another, in any language."""

import contextlib

from mutationlab.edit import MAX_ACCEPTED_LINES, Edit, Site, Splice, edit_of, hunks_between
from mutationlab.languages import PYTHON, language_of
from mutationlab.project import diffs
from mutationlab.project.limits import Unusable, check_lines
from mutationlab.python.heads import heads_of
from mutationlab.python.parsing import parse
from mutationlab.system import sourcetext
from mutationlab.system.words import shared_start


def site_between(defect: str, path: str, clean: bytes, planted: bytes) -> Site:
    """Raises Unusable, with the reason, if the difference cannot be a plant."""
    edit = edit_between(path, clean, planted)
    if edit.is_too_wide:
        raise Unusable(f"it has more than {MAX_ACCEPTED_LINES} accepted lines on one side")
    old, new = diffs.split(clean), diffs.split(planted)
    head = shared_start(old, new)
    tail = shared_start(old[head:][::-1], new[head:][::-1])
    start, kept = sum(map(len, old[:head])), sum(map(len, old[len(old) - tail :]))
    return Site(
        defect, path, edit, Splice(start, len(clean) - kept, planted[start : len(planted) - kept])
    )


def edit_between(path: str, clean: bytes, planted: bytes) -> Edit:
    language = language_of(path)
    if language is None:
        raise Unusable("its file is not code, by its suffix")
    for data in (clean, planted):
        check_lines(data)
    old, new = (sourcetext.lines(sourcetext.decode(data)) for data in (clean, planted))
    hunks, heads = hunks_between(old, new), set[int]()
    if language is PYTHON and not all(hunk.is_one_line for hunk in hunks):
        with contextlib.suppress(Unusable):  # Such as Python 2.
            heads = heads_of(parse(path, clean), new, hunks)
    edit = edit_of(old, new, hunks, language.code_lines, heads)
    if not edit.lines or not edit.twin_lines:
        raise Unusable("it changes no code")
    return edit
