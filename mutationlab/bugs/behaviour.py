"""Whether an edit changes what a file does, or only its words, names or layout."""

import ast
import contextlib
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial
from typing import Any

from mutationlab.bugs.outline import function_around, indent_of, running_lines, without_imports
from mutationlab.edit import hunks_between
from mutationlab.languages import PYTHON, Language, language_of, names_in, tokens_of
from mutationlab.project.files import SkipFile, is_generated
from mutationlab.python.queries.tree import FUNCTIONS, last_name
from mutationlab.python.source import parse
from mutationlab.system.sequences import shared_start

# The names of functions that only say something to a person.
_SAYING = re.compile(
    r"(?i)_|n?gettext\w*|s?echo|(print|log|warn|debug|info|error|fatal|panic)(f|ln|ing)?"
    r"|fail|exception|critical|throw|raise"
)
_PLACEHOLDER = re.compile(r"%\S|\{\w*")
_ABOUT_THE_PROJECT = re.compile(
    r"(?i)(\w*_|package|app)?(version(_info)?|copyright|author)_*|__all__"
)
_LITERAL = re.compile(
    r"""[\w\s]*?(\w+)(?:: ?[&\w]+| string)? *[:=] *["'(]?v?\d[\w.\-+, "']*\)?[;,]?\s*"""
)
_PROSE = re.compile(r"\s*(# |([A-Za-z][\w'()]*[,.]? ){6})")  # A line inside a long string.
_WORD_IN_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")

_Swap = tuple[list[str], list[str]]  # Tokens, and those that take their place.


def changes_behaviour(path: str, buggy: bytes, fixed: bytes) -> bool:
    """For a commit. A rename, a rewording or a change of types does not."""
    language = language_of(path)
    if language is None or is_generated(fixed):
        return False
    short = less_shared_functions(buggy, fixed) if language is PYTHON else (buggy, fixed)
    before, after = (_code(language, path, data) for data in short)
    hunks = hunks_between(after, before)
    old = [before[n - 1] for hunk in hunks for n in hunk.planted]
    new = [after[n - 1] for hunk in hunks for n in hunk.twin]
    if not hunks or all(map(_is_a_version, [*old, *new])):
        return False
    swaps = _swapped_tokens(old, new)
    if _is_a_rename(swaps):
        had = _names_around(before, [hunk.planted.start for hunk in hunks])
        has = _names_around(after, [hunk.twin.start for hunk in hunks])
        # If a function has both names on one side, then one of them hid the other.
        return any(was in has or now in had for [was], [now] in swaps)
    if language is PYTHON:
        for old_text, new_text in (short, (buggy, fixed)):
            with contextlib.suppress(SkipFile):  # Such as Python 2, of which its tokens must tell.
                return _differ(parse(path, old_text).tree, parse(path, new_text).tree)
    if all(map(_PROSE.match, [*old, *new])):
        return False
    only_strings = all(_is_one(_is_string, side) for swap in swaps for side in swap)
    words = (word for name in names_in([*old, *new]) for word in _WORD_IN_A_NAME.findall(name))
    is_message = any(map(_SAYING.fullmatch, words))
    return not only_strings or not all(
        _is_wording(before[1:-1], after[1:-1], is_message) for [before], [after] in swaps
    )


def is_same_code(language: Language, one: bytes, other: bytes) -> bool:
    """For a plant, which may well be a wrong name or string: only layout and comments differ."""
    if language is PYTHON:  # Its indentation is no layout.
        try:
            return _dump_tree(one) == _dump_tree(other)
        except (SkipFile, RecursionError):
            return False
    ours, theirs = (list(language.code(data).values()) for data in (one, other))
    first = max(0, shared_start(ours, theirs) - 1)  # Less the lines that both begin with.
    return _unformatted(ours[first:]) == _unformatted(theirs[first:])


# Any language, by its tokens.


def _code(language: Language, path: str, data: bytes) -> list[str]:
    lines = [line for line in without_imports(running_lines(path, data)) if line.strip()]
    return _strip_types(lines) if language.erases_types else lines


def _is_a_version(line: str) -> bool:
    match = _LITERAL.fullmatch(line)
    return bool(match and _ABOUT_THE_PROJECT.fullmatch(match[1]))


def _names_around(lines: Sequence[str], numbers: Sequence[int]) -> set[str]:
    text = "\n".join(lines[n - 1] for number in numbers for n in function_around(lines, number))
    return names_in(re.sub(r"\.\w+", "", text).split("\n"))


def _swapped_tokens(old: Sequence[str], new: Sequence[str]) -> list[_Swap]:
    left, right = (
        [token for line in side for token in tokens_of(line) if token not in (",", ";")]
        for side in (old, new)
    )
    steps = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
    return [(left[a:b], right[c:d]) for step, a, b, c, d in steps if step != "equal"]


def _is_one(kind: Callable[[str], bool], tokens: Sequence[str]) -> bool:
    return len(tokens) == 1 and kind(tokens[0])


def _is_string(token: str) -> bool:
    return len(token) > 1 and token[0] in "\"'`"


def _is_a_rename(swaps: Sequence[_Swap]) -> bool:
    """A rename changes every mention. One changed mention is a wrong name, and so a bug."""
    if not swaps or not all(_is_one(str.isidentifier, side) for swap in swaps for side in swap):
        return False
    return all(swaps.count(swap) > 1 for swap in swaps)


def _is_wording(old: str, new: str, is_message: bool) -> bool:
    if _PLACEHOLDER.findall(old) != _PLACEHOLDER.findall(new):
        return False  # A wrong placeholder crashes.
    is_prose = re.search(r"[A-Za-z]{2,},? [A-Za-z]{2,}", f"{old}\n{new}") is not None
    return is_message or is_prose or "".join(old.split()) == "".join(new.split())


def _unformatted(code: list[str]) -> list[str]:
    """Less what formatters choose: the kind of quotes, and a comma before a closing bracket."""
    found = [token for line in code for token in tokens_of(line)]
    return [
        f'"{token[1:-1]}"' if _is_string(token) and token[0] == "'" else token
        for token, following in itertools.pairwise([*found, ""])
        if not (token == "," and following in (")", "]", "}"))
    ]


# Python, by its syntax tree.

_BLOCKS = [
    re.compile(rb"(\n( *+)%s .*(?:\n\2[ )].*|\n\r?(?=\n))*+)" % head)
    for head in (b"class", b"(?:async )?def")
]
_NOT_RUN = ("annotation", "returns", "type_comment", "type_params", "kind", "ctx")
_TYPING = frozenset({"TypeVar", "NewType", "ParamSpec", "cast", "Union", "Optional", "Callable"})


@dataclass(frozen=True)
class _Difference:
    """The smallest parts of two trees that differ."""

    old: Any
    new: Any
    above: tuple[ast.AST, ...]  # In the old tree, from the module down.

    @property
    def statement(self) -> ast.stmt | None:
        return next((node for node in reversed(self.above) if isinstance(node, ast.stmt)), None)

    @property
    def called(self) -> list[str]:
        return [last_name(node.func) for node in self.above if isinstance(node, ast.Call)]


def less_shared_functions(old: bytes, new: bytes) -> tuple[bytes, bytes]:
    """Most functions have the same text in both, and parsing those would take most of the time."""
    for block in _BLOCKS:
        shared = set(block.findall(old)).intersection(block.findall(new))
        old, new = (block.sub(partial(_shortened, shared), side) for side in (old, new))
    return old, new


def _shortened(shared: set[tuple[bytes, ...]], match: re.Match[bytes]) -> bytes:
    return b"\n%sdef _(): pass" % match[2] if match.groups() in shared else match[0]


def _differ(old: ast.AST, new: ast.AST) -> bool:
    checks = (_is_never_run, _is_typing, _is_about_the_project, _is_reworded)
    return any(not any(check(each) for check in checks) for each in _differences(old, new))


def _differences(old: ast.AST, new: ast.AST) -> Iterator[_Difference]:
    waiting = [_Difference(old, new, ())]
    while waiting:
        pair = waiting.pop()
        left, right = _less_idle_statements(pair.old), _less_idle_statements(pair.new)
        if isinstance(left, ast.AST) and type(left) is type(right):
            for name in (name for name in left._fields if name not in _NOT_RUN):
                above = (*pair.above, left)
                waiting.append(_Difference(getattr(left, name), getattr(right, name), above))
        elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
            waiting += [_Difference(*two, pair.above) for two in zip(left, right, strict=True)]
        elif type(left) is not type(right) or left != right:
            yield pair


def _less_idle_statements(value: Any) -> Any:
    """A docstring does nothing. Where an import is at fault, the faulty line is the use."""
    if not isinstance(value, list):
        return value
    idle = (ast.Import, ast.ImportFrom, ast.Pass)
    return [item for item in value if not _is_docstring(item) and not isinstance(item, idle)]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_never_run(difference: _Difference) -> bool:
    tests = (node.test for node in difference.above if isinstance(node, ast.If))
    functions = (node for node in difference.above if isinstance(node, FUNCTIONS))
    marks = (last_name(mark) for each in functions for mark in each.decorator_list)
    return "overload" in marks or any("TYPE_CHECKING" in ast.dump(test) for test in tests)


def _is_typing(difference: _Difference) -> bool:
    match difference.old, difference.new:
        case (
            ast.Assign(value=old) | ast.AnnAssign(value=ast.expr() as old),
            ast.Assign(value=new) | ast.AnnAssign(value=ast.expr() as new),
        ):
            return not _differ(old, new)  # It gained or lost an annotation.
        case (ast.Call(function, [_, kept]), other) | (other, ast.Call(function, [_, kept])):
            if last_name(function) == "cast" and isinstance(other, ast.AST):
                return not _differ(kept, other)
    indexed = (last_name(n.value) for n in difference.above if isinstance(n, ast.Subscript))
    return not _TYPING.isdisjoint([*difference.called, *indexed])


def _is_about_the_project(difference: _Difference) -> bool:
    """Such as its version number."""
    names = [node.arg or "" for node in difference.above if isinstance(node, ast.keyword)]
    match difference.statement:
        case ast.Assign(targets=[ast.Name(name), *_]) | ast.AnnAssign(target=ast.Name(name)):
            names.append(name)
    return any(map(_ABOUT_THE_PROJECT.fullmatch, names))


def _is_reworded(difference: _Difference) -> bool:
    is_raised = isinstance(difference.statement, ast.Raise | ast.Assert)
    is_message = is_raised or any(map(_SAYING.fullmatch, difference.called))
    parent = difference.above[-1] if difference.above else None
    if isinstance(parent, ast.JoinedStr | ast.FormattedValue):
        return is_message and not isinstance(difference.old, ast.Name | ast.Attribute)
    match difference.old, difference.new:
        case str(old), str(new) if isinstance(parent, ast.Constant):
            return _is_wording(old, new, is_message)
        case ast.Constant(str(text)), ast.JoinedStr():
            return is_message and "{" not in text  # With braces, it lacked its `f`.
        case ast.JoinedStr(parts), ast.Constant(str()):
            return is_message or all(isinstance(part, ast.Constant) for part in parts)
    return False


def _dump_tree(data: bytes) -> str:
    """Less docstrings, which are comments too."""
    tree = parse("", data).tree
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
    return ast.dump(tree)


# TypeScript, whose types do not run.

_DECLARATION = re.compile(r"(\s*)(export )?(default )?(declare |interface \w|type [\w{])")
_GOES_ON = ("}", ")", "]", ">", "|", "&")
_NAME = r"(?:[A-Z][\w.]*|string|number|boolean|void|unknown|any|never|object|const|typeof [\w.]+)"
_ONE_TYPE = rf"(?:readonly |keyof )?(?:{_NAME}|\[(?:{_NAME},? ?)+\])(?:\[[^\]]*\])*(?![\w(.])"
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


def _strip_types(lines: Sequence[str]) -> list[str]:
    code, declared_at = [], None
    for line in lines:
        indent = indent_of(line)
        goes_on = indent == declared_at and line.lstrip().startswith(_GOES_ON)
        if declared_at is not None and (indent > declared_at or goes_on):
            continue
        declared_at = None
        if _DECLARATION.match(line):
            declared_at = indent
        elif not _ONLY_TYPES.fullmatch(line):
            code.append(_IN_CODE.sub("", _strip_type_arguments(line)))
    return code


def _strip_type_arguments(line: str) -> str:
    """From the innermost out, as in `Promise<Array<T>>`."""
    while "<" in line and (shorter := _ARGUMENTS.sub("", line)) != line:
        line = shorter
    return line
