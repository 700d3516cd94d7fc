"""The parts of a file that a made-up change can add whole, found by indentation in any language."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mutationlab.languages import Language
from mutationlab.project import tokens
from mutationlab.system import sourcetext

_CARRIES_ON = re.compile(r"[)\]}{.?:|&]|(end|else|elsif|rescue|ensure|where)\b")
_LEADS_IN = re.compile(r"@|#\[|\[\w.*\]$|template\b")  # An annotation of what follows.
_CONTAINER = re.compile(r"[\w\s]*\b(class|impl|namespace|(def)?module|mod|object|trait)\b")
_HAS_PARAMETERS = re.compile(r"\(|\bdefp?\b")


@dataclass(frozen=True)
class Unit:
    """A statement that can be taken out whole, with the blank lines and comments above it."""

    lines: range
    is_function: bool
    block: int  # The line of the class that holds it, or 0.
    block_size: int


def indented_units(language: Language, data: bytes) -> list[Unit]:
    code = tokens.code_of(language, sourcetext.lines(sourcetext.decode(data)))
    return list(_in_block(code, list(code), 0))


def _in_block(code: Mapping[int, str], numbers: Sequence[int], block: int) -> Iterator[Unit]:
    statements = _statements(code, numbers)
    floor = block or min(numbers, default=1) - 1  # A licence at the top stays where it is.
    for statement in statements:
        depth = _indent(code[statement[0]])
        inner = [number for number in statement if _indent(code[number]) > depth]
        head = [number for number in statement if inner and number < inner[0]]
        if any(_CONTAINER.match(code[n]) for n in head) and len(_statements(code, inner)) > 1:
            yield from _in_block(code, inner, head[-1])
        else:
            is_function = bool(inner) and any(_HAS_PARAMETERS.search(code[n]) for n in head)
            yield Unit(range(floor + 1, statement[-1] + 1), is_function, block, len(statements))
        floor = statement[-1]


def _statements(code: Mapping[int, str], numbers: Sequence[int]) -> list[list[int]]:
    """Each starts at the outermost indentation, outside all brackets."""
    depth = min((_indent(code[number]) for number in numbers), default=0)
    found: list[list[int]] = []
    open_brackets, leads_in = 0, False
    for number in numbers:
        text = code[number].strip()
        is_outer = _indent(code[number]) == depth and open_brackets <= 0
        if not found or (is_outer and not leads_in and not _CARRIES_ON.match(text)):
            found.append([])
            open_brackets = 0
        found[-1].append(number)
        if is_outer:
            leads_in = bool(_LEADS_IN.match(text))
        marks = Counter(tokens.tokens_of(text))
        open_brackets += sum(marks[mark] for mark in "([{") - sum(marks[mark] for mark in ")]}")
    return found


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
