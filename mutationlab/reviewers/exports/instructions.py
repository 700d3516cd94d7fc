"""What a reader is asked. Like a model's prompt, it hints at no planting, count or class."""

_TASK = """\
Code review

Each folder here whose name is twelve letters and digits holds some code to review, apart from the
others. Below, ID stands for that name.

Report the places where the code will behave wrongly: where it does something other than what its
names, messages, documentation or callers expect. Leave out style, naming, missing documentation
and general advice. Report a problem only if you can say what goes wrong, and point to the line
that has to change. It is fine to report nothing.
"""
_CHANGE = """\
Review the change in ID.diff. The folder ID holds the files after that change, and line numbers
count in those files.
"""
_CONTEXT = """\
The folder context holds other files of the project, for reference. Report nothing about them.
A file that is missing there may be in one of the other folders.
"""
_ANSWER = """\
Write your answer in the empty file ID.answer beside the folder, as plain text, with one line for
each problem. A path starts inside the folder ID:

    path/to/file.py:12: what goes wrong, in a sentence or two

If you have nothing to report, write only the word none. A file that is left empty means that you
did not review that code.

Please do not edit the code or rename anything. Work from this folder alone: do not look at another
copy of the project or at another reader's folder, and do not discuss the code until all are done.
"""


def instructions(*, has_changes: bool, has_context: bool) -> str:
    parts = [_TASK]
    if has_changes:
        parts.append(_CHANGE)
    if has_context:
        parts.append(_CONTEXT)
    return "\n".join([*parts, _ANSWER])
