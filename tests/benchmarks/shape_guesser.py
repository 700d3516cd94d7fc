"""A reviewer that understands nothing: it flags lines shaped like the extended pack's edits.

Its score is what pattern matching alone earns. Use it as
`--reviewer py:tests/benchmarks/shape_guesser.py:review`.
"""

import re

from mutationlab.batch import Batch, Finding

QUANTITY = r"[\w.]*(?:timeout|limit|offset|index|pos|start|stop|count|age|min|max|default|value)\b"

# The shapes that pay most for the lines that they flag come first.
SHAPES = {
    "bare-exception": r"^\s*(?:[\w.]+\.)?[A-Z]\w*\(",
    "braces-without-f": r"""^(?:[^"'#]|f"[^"]*"|f'[^']*'|"[^"{]*"|'[^'{]*')*?(?<!f)"""
    r"""(?:"[^"]*|'[^']*)\{[A-Za-z_][^{}]*\}""",
    "async-name-without-await": r"^(?!.*\b(?:await|def)\b).*(?:async\w*|asyncio\.\w+|"
    r"\b_?a(?!pp|dd|ll|ny|s_|tt|rg|ss|bs|ct|li|nn|ut|da|lt)[a-z_]{3,})\(",
    "step-down": r" -= ",
    "clamp-below-zero": r"\bmin\((?:[01], |.*, [01]\))",
    "cap-by-max": r"\bmax\(.*(?:max|limit)",
    "contrary-name": r"(?:max|big|large|long)\w* = min\(|(?:min|small|short)\w* = max\(",
    "empty-range": r"([\w.]+) [<>]=? \S+ and \1 [<>]|([\w.]+) == \S+ and \2 ==",
    "truth-of-a-quantity": rf"\b(?:if|and|or) (?:not )?{QUANTITY}(?::| and | or | else )",
    "plural-against-none": r"\bif \w+s is (?:not )?None",
    "alias-of-an-attribute": r"^\s*[\w.]+ = (?:self|cls)(?:\.[\w.]+)?$",
    "alias": r"^\s*[\w.]+ = (?!None|True|False)[A-Za-z_][\w.]*$",
    "loop-over-the-original": r"^\s*for \w+ in [\w.]+:$",
    "new-before-old": r"\b(?:new|to)_\w+, (?:old|from)_|\brhs, lhs|\bend, start|\bheight, width",
    "short-super-call": r"super\(\)\.\w+\(\w*\)",
    "short-own-call": r"^(?!.*\bawait\b).*\bself\.\w+\(\w*\)",
    "own-call-without-keywords": r"^(?!.*\bawait\b).*(?:\bself|super\(\))\.\w+\([^=]*\)",
}
_PATTERNS = {rule: re.compile(pattern) for rule, pattern in SHAPES.items()}


def review(batch: Batch) -> list[Finding]:
    return [finding for path, text in batch.files.items() for finding in _guesses(path, text)]


def _guesses(path: str, text: str) -> list[Finding]:
    """Shape after shape, leaving out any that would make the review count as spraying."""
    lines = text.removesuffix("\n").split("\n")
    allowed = max(10, len(lines) // 5)
    flagged: set[int] = set()
    findings = []
    for rule, pattern in _PATTERNS.items():
        matches = [number for number, line in enumerate(lines, 1) if pattern.search(line.rstrip())]
        if len(flagged.union(matches)) <= allowed:
            flagged.update(matches)
            findings += [Finding(path, number, rule, rule=rule) for number in matches]
    return findings
