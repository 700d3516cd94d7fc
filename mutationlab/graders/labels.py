"""Verdicts, and the file that says which one each mutant deserves."""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError
from mutationlab.system.files import read_json, read_toml, read_typed

PASS, FAIL, ERROR = "PASS", "FAIL", "ERROR"
MAX_RULE = 200
FORMAT = 1  # Of labels, rubrics, scorecards and an audit's metrics.

_QUOTED = r""" "[^"\\]*" | '[^']*' """
_CODE = re.compile(rf"""(?: (?<!\w)(?:{_QUOTED}) | [^#] | (?<=\S)\# )*+""", re.VERBOSE)
_ITEM = re.compile(rf"""(?: (?<!\w)(?:{_QUOTED}) | [^,] )++""", re.VERBOSE)
_PAIR = re.compile(rf"""({_QUOTED} | [\w.][\w.-]*+) \s*+ : (.*)""", re.VERBOSE)
_WORD = r"""[^\s:"',;#]+"""
_LABEL = re.compile(rf"(PASS)|FAIL(?:\s*:\s*({_WORD}(?:[ :]{_WORD})*))?", re.IGNORECASE)


def verdict_in(line: str) -> str | None:
    """The verdict that a grader's last line gives, if it is one."""
    word, _, rule = (part.strip() for part in line.partition(":"))
    if word == FAIL and 0 < len(rule) <= MAX_RULE:
        return f"{FAIL}:{rule}"
    return PASS if line.strip() == PASS else None


def matches(want: str, got: str) -> bool:
    """A label that names no rule takes any."""
    return want in (got, without_rule(got))


def without_rule(verdict: str) -> str:
    return verdict.partition(":")[0]


def label(place: str, value: object) -> str:
    found = _LABEL.fullmatch(value.strip()) if isinstance(value, str) else None
    if found is None:
        shown = "nothing" if value == "" else f"{value!r:.80}"
        raise MutationLabError(f"{place}: expected PASS, FAIL or FAIL:<rule>, but found {shown}")
    return PASS if found[1] else f"{FAIL}:{found[2]}" if found[2] else FAIL


def read_labels(path: Path) -> dict[str, str]:
    suffix = path.suffix.lower()
    table: Any
    if suffix == ".toml":
        table = read_toml(path)
    elif suffix == ".json":
        table = read_json(path)
    else:
        table = _read_yaml(path)
    if not isinstance(table, dict) or not table:
        raise MutationLabError(f"{path}: expected mutant names, each with its verdict")
    drop_format(path, table)
    return {name: label(f"{path}: {name}", value) for name, value in table.items()}


def drop_format(path: Path, table: dict[str, Any]) -> None:
    """These files may leave `format` out, since people type them."""
    version = table.pop("format", FORMAT)
    if version not in (FORMAT, str(FORMAT)):
        advice = "upgrade mutationlab" if type(version) is int and version > FORMAT else "remove it"
        raise MutationLabError(f"{path}: format must be {FORMAT}, not {version!r:.60}; {advice}")


def _read_yaml(path: Path) -> dict[str, str]:
    table: dict[str, str] = {}
    anchors: dict[str, str] = {}
    for number, entry in _entries(path):
        pair = _PAIR.fullmatch(entry.strip())
        if pair is None:
            raise MutationLabError(f"{path}:{number}: expected one `name: verdict` on each line")
        name, value = _unquoted(pair[1]), pair[2].strip()
        if name in table:
            raise MutationLabError(f"{path}:{number}: {name!r} is given twice")
        if anchor := re.match(r"&(\S+)\s+", value):
            value = anchors[anchor[1]] = value[anchor.end() :]
        elif value.startswith("*"):
            value = anchors.get(value[1:], value)
        table[name] = _unquoted(re.sub(r"^(!!str|[|>][+-]?)\s+", "", value))
        if not table[name]:
            raise MutationLabError(f"{path}:{number}: {name} has no verdict; labels do not nest")
    return table


def _entries(path: Path) -> Iterator[tuple[int, str]]:
    """Each `name: verdict` with its line number, from block or flow style."""
    lines: deque[tuple[int, str]] = deque()
    for number, raw in enumerate(read_typed(path).split("\n"), 1):
        code = _CODE.findall(raw)[0].strip()
        if code and code not in ("---", "...") and not code.startswith("%YAML"):
            lines.append((number, code))
    if lines and lines[0][1].startswith("{") and lines[-1][1].endswith("}"):
        inside = " ".join(code for _, code in lines)[1:-1]
        yield from ((lines[0][0], item) for item in _ITEM.findall(inside) if item.strip())
        return
    while lines:
        number, code = lines.popleft()
        opened = re.search(r":\s*([|>][+-]?)?$", code)
        if opened and lines and _LABEL.fullmatch(_unquoted(lines[0][1])):
            code += " " + lines.popleft()[1]  # The verdict stands on a line of its own.
        yield number, code


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text, re.VERBOSE) else text
