"""Take the types out of TypeScript, roughly. What is left is compared, and never run."""

import re
from collections.abc import Sequence

_DECLARATION = re.compile(r"(\s*)(export )?(default )?(declare |interface \w|type [\w{])")
_GOES_ON = ("}", ")", "]", ">", "|", "&")
_NAME = r"(?:[A-Z][\w.]*|string|number|boolean|void|unknown|any|never|object|const|typeof [\w.]+)"
_ONE_TYPE = rf"(?:readonly |keyof )?{_NAME}(?:\[[^\]]*\])*(?![\w(.])"
_TYPE = rf"{_ONE_TYPE}(?: *[|&] *(?:{_ONE_TYPE}|undefined|null|'[^']*'))*"
_ARGUMENTS = re.compile(r"(?<=[\w( ])<(?! )(?:[\w ,.|&?:;'\"\[\]{}()]|=>?)*>(?![\w=])")
_IN_CODE = re.compile(
    rf" (?:as|satisfies|implements) {_TYPE}|(?<=[\w)\]}}])\??: {_TYPE}|(?<=[\w)\]])!(?!=)"
    r"|\b(?:readonly|private|protected|public|override) "
)
# A line of its own in a list of type parameters, or in a conditional type.
_ONLY_TYPES = re.compile(
    r"\s*[A-Z]\w*( extends | = ).*|.* extends .* \? .*"
    r"|\s*[?:] (\w+ extends .*|never|[A-Z][a-z]*|[A-Z]\w*<.*>)"
)


def without_types(lines: Sequence[str]) -> list[str]:
    code, declared_at = [], None
    for line in lines:
        indent = len(line) - len(line.lstrip())
        if declared_at is not None:
            if indent > declared_at or (
                indent == declared_at and line.lstrip().startswith(_GOES_ON)
            ):
                continue
            declared_at = None
        if _DECLARATION.match(line):
            declared_at = indent
        elif not _ONLY_TYPES.fullmatch(line):
            code.append(_IN_CODE.sub("", _less_type_arguments(line)))
    return code


def _less_type_arguments(line: str) -> str:
    """From the innermost out, as in `Promise<Array<T>>`."""
    while "<" in line and (shorter := _ARGUMENTS.sub("", line)) != line:
        line = shorter
    return line
