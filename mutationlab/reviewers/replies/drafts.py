"""A reply with several JSON reviews: drafts before the answer, or parts of one answer."""

from mutationlab.reviewers.replies import shapes, wording
from mutationlab.reviewers.replies.answers import DraftAnswer, LastAnswer
from mutationlab.reviewers.replies.base import Unreadable
from mutationlab.reviewers.replies.context import ReplyContext
from mutationlab.reviewers.replies.embedded import JsonPiece
from mutationlab.reviewers.replies.places import file_name, files_in, spots
from mutationlab.store.journal import Mark


def final_findings(answer: LastAnswer, context: ReplyContext) -> list[Mark]:
    pieces = [*(draft.piece for draft in answer.drafts), answer.piece]
    if _is_a_linter_run_for_each_file(answer, pieces, context):
        return [found for piece in pieces for found in _read(piece, context)]
    marks = _read(answer.piece, context)
    if answer.drafts and wording.FINAL_ANSWER.search(answer.drafts[-1].then):
        return marks
    final = spots(marks)
    final_files = {name for name, _ in final}
    for draft in answer.drafts:
        dropped_files = {name for name, _ in spots(_read_draft(draft, context)) - final}
        if dropped_files and not _is_replaced(draft, dropped_files, final_files, context):
            raise Unreadable("several answers, and the last may only add to the others")
    return marks


def _read(piece: JsonPiece, context: ReplyContext) -> list[Mark]:
    return shapes.findings(piece.value, context.wanted, context.sources)


def _read_draft(draft: DraftAnswer, context: ReplyContext) -> list[Mark]:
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
    if context.exit is None or "```" in between or wording.CHANGE_OF_MIND.search(between):
        return False
    return all(piece.value == [] or shapes.is_a_linters(piece.value) for piece in pieces)


def _is_replaced(
    draft: DraftAnswer, dropped_files: set[str], final_files: set[str], context: ReplyContext
) -> bool:
    """False where the reply may have moved on to another file, and not changed its mind."""
    if not draft.then.strip() or wording.ADDITION.search(draft.then):
        return False
    named = {file_name(path) for path, _ in files_in(draft.then, context.names)}
    if not named <= dropped_files:
        return False
    return final_files <= dropped_files or bool(wording.CHANGE_OF_MIND.search(draft.then))
