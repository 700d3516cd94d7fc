"""Source code that a reply quotes. Nothing in it is a finding, an answer or reasoning."""

import re

from mutationlab.languages import LANGUAGES, is_code

# A line with a margin, from a linter or from our own prompt.
_NUMBERED = re.compile(r"(?: *+\d++ | {5,}+)\|(?: |$)|\d++\t| *+\S{1,9}┆")
_TABLE_ROW = re.compile(r"[ \d]*+[|\t][ `*]*+[\w/-]++\.\w++[:\d`* ]*+[|\t]")
# What else a tool prints around a finding, after a sign that the reply is that tool's.
_AROUND_A_FINDING = (
    (  # ruff
        re.compile(r"^ ++--> .*:\d++$", re.MULTILINE),
        re.compile(r" *+\d*+ *+\|(?: |$)| ++- | *+\d++ \+ | *+::: "),
    ),
    (  # tsc --pretty
        re.compile(r"\A.*:\d++ - error TS\d"),
        re.compile(r" |Found \d+ errors? in "),
    ),
)
_UNDERLINE = re.compile(r"[ \t]*+\^[~^]*+ *$")  # flake8 and mypy put it below a line of source.
_FENCE = re.compile(r"[ \t]*+```++[ \t]*+([\w#+]*+)")
_OTHER_CODE_FENCES = ("diff", "patch", "suggestion", "python3", "pycon", "golang", "csharp")
_REVIEW = re.compile(r'\s*+(?:\{\s*+"findings"|\[\s*+\{\s*+"(?:path|file)")')


def blanked(text: str) -> str:
    """The text with spaces in place of quoted source, so that every offset stays the same."""
    lines = text.split("\n")
    around = [pattern for sign, pattern in _AROUND_A_FINDING if sign.search(text)]
    quoted = _in_code_fences(lines)
    for index, line in enumerate(lines):
        if not line:
            continue
        has_margin = _NUMBERED.match(line) and not _TABLE_ROW.match(line)
        if has_margin or any(pattern.match(line) for pattern in around):
            quoted.add(index)
        elif index > 1 and _UNDERLINE.match(line):
            quoted.add(index - 1)
    return "\n".join(" " * len(line) if n in quoted else line for n, line in enumerate(lines))


def _in_code_fences(lines: list[str]) -> set[int]:
    """A fence that is never closed hides nothing, since the answer may follow it."""
    quoted: set[int] = set()
    opening = None
    for index, line in enumerate(lines):
        fence = _FENCE.match(line) if "```" in line else None
        if fence and fence[1]:
            opening = index if _names_code(fence[1].lower()) else None
        elif fence and opening is not None:
            # Models sometimes label their JSON answer as JavaScript or Python.
            if not _REVIEW.match("\n".join(lines[opening + 1 : index])):
                quoted.update(range(opening, index + 1))
            opening = None
    return quoted


def _names_code(label: str) -> bool:
    names = (language.name.lower() for language in LANGUAGES)
    return label in _OTHER_CODE_FENCES or label in names or is_code(f"sample.{label}")
