"""The rules that can refuse an edit, each in the words that `sites --why` prints."""

from enum import StrEnum

from mutationlab.edit import MAX_ACCEPTED_LINES


class Refusal(StrEnum):
    NO_CHANGE = "it changes nothing"
    SAME_TREE = "it changes only the layout: the syntax tree stays the same"
    CLOSED = "it lies in an annotation, an f-string or a TYPE_CHECKING block"
    NOT_CODE = "it lies in a comment or a string"
    SILENCED = "its line has a noqa, pylint: disable or pragma: no mutate comment"
    BLANK_LINE = "it leaves a blank line or a lone comma"
    EMPTY_BLOCK = "it leaves a block with no statement"
    TRAILING_SPACE = "it leaves a space at the end of a line"
    LINE_LENGTH = "it crosses the file's limit on line length, so a formatter would point at it"
    UNUSED_IMPORT = "it leaves an import unused"
    UNUSED_LOCAL = "it leaves a local variable unused"
    UNUSED_PARAMETER = (
        "it leaves a parameter unused; to allow that, "
        "set may_leave_parameter_unused = true in defect.toml"
    )
    UNDEFINED_NAME = "it leaves a name undefined"
    TOO_WIDE = f"it has more than {MAX_ACCEPTED_LINES} accepted lines on one side"
    ENCODING = "the file's encoding cannot hold its text"
    LINE_TAKEN = "an earlier edit of this class starts on the same line"
    DUPLICATE = "another class makes the same edit"
