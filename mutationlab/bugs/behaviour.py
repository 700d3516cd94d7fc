"""Whether an edit changes what a file does, or only its words, names or layout."""

import ast
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from mutationlab.edit import hunks_between
from mutationlab.languages import PYTHON, Language, language_of
from mutationlab.project import tokens
from mutationlab.project.files import SkipFile, is_generated
from mutationlab.python.queries.tree import FUNCTIONS, last_name
from mutationlab.python.source import Source, parse
from mutationlab.system import sourcetext
from mutationlab.system.words import shared_start

# The names of functions that only say something to a person.
SAYING = re.compile(
    r"(?i)_|n?gettext\w*|s?echo|(print|log|warn|debug|info|error|fatal|panic)(f|ln|ing)?"
    r"|fail|exception|critical|throw|raise"
)
_PLACEHOLDER = re.compile(r"%\S|\{\w*")


def is_wording(old: str, new: str, is_message: bool) -> bool:
    if _PLACEHOLDER.findall(old) != _PLACEHOLDER.findall(new):
        return False  # A wrong placeholder crashes.
    if all(re.fullmatch(r"v?\d+(\.\w+)+", text) for text in (old, new)):
        return True
    is_prose = re.search(r"[A-Za-z]{2,},? [A-Za-z]{2,}", f"{old}\n{new}") is not None
    return is_message or is_prose or "".join(old.split()) == "".join(new.split())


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


_NOT_RUN = ("annotation", "returns", "type_comment", "type_params", "kind", "ctx")
_TYPING = frozenset({"TypeVar", "NewType", "ParamSpec", "cast"})
_ABOUT_THE_PROJECT = re.compile(r"(?i)version|copyright|author(?!i[sz])|^__all__$")


@dataclass(frozen=True)
class _TreeDifference:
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


def changes_python(old: Source, new: Source) -> bool:
    """It spoils both trees."""
    _empty_equal_functions(old, new)
    return _differ(old.tree, new.tree)


def _empty_equal_functions(old: Source, new: Source) -> None:
    """Most functions have the same text in both, and walking those would take most of the time."""
    functions = (side.walk(side.tree, *FUNCTIONS) for side in (old, new))
    for left, right in zip(*functions, strict=False):
        if old.text(left) == new.text(right):
            left.body, right.body = [], []


def _differ(old: ast.AST, new: ast.AST) -> bool:
    checks = (_is_never_run, _is_typing, _is_about_the_project, _is_wording)
    return any(not any(check(each) for check in checks) for each in _differences(old, new))


def _differences(old: ast.AST, new: ast.AST) -> Iterator[_TreeDifference]:
    waiting = [_TreeDifference(old, new, ())]
    while waiting:
        pair = waiting.pop()
        left, right = _less_idle_statements(pair.old), _less_idle_statements(pair.new)
        if isinstance(left, ast.AST) and type(left) is type(right):
            for name in (name for name in left._fields if name not in _NOT_RUN):
                above = (*pair.above, left)
                waiting.append(_TreeDifference(getattr(left, name), getattr(right, name), above))
        elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
            waiting += [_TreeDifference(*two, pair.above) for two in zip(left, right, strict=True)]
        elif type(left) is not type(right) or left != right:
            yield pair


def _less_idle_statements(value: Any) -> Any:
    """A docstring does nothing. Where an import is at fault, the faulty line is the use."""

    def is_idle(item: object) -> bool:
        is_text = isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant)
        return is_text or isinstance(item, ast.Import | ast.ImportFrom | ast.Pass)

    return [item for item in value if not is_idle(item)] if isinstance(value, list) else value


def _is_never_run(difference: _TreeDifference) -> bool:
    tests = (node.test for node in difference.above if isinstance(node, ast.If))
    return any("TYPE_CHECKING" in ast.dump(test) for test in tests)


def _is_typing(difference: _TreeDifference) -> bool:
    match difference.old, difference.new:
        case (
            ast.Assign(value=old) | ast.AnnAssign(value=ast.expr() as old),
            ast.Assign(value=new) | ast.AnnAssign(value=ast.expr() as new),
        ):
            return not _differ(old, new)  # It gained or lost an annotation.
        case (ast.Call(function, [_, kept]), other) | (other, ast.Call(function, [_, kept])):
            if last_name(function) == "cast" and isinstance(other, ast.AST):
                return not _differ(kept, other)
    return not _TYPING.isdisjoint(difference.called)


def _is_about_the_project(difference: _TreeDifference) -> bool:
    """Such as its version number."""
    names = [node.arg or "" for node in difference.above if isinstance(node, ast.keyword)]
    match difference.statement:
        case ast.Assign(targets=[ast.Name(name), *_]) | ast.AnnAssign(target=ast.Name(name)):
            names.append(name)
    return any(map(_ABOUT_THE_PROJECT.search, names))


def _is_wording(difference: _TreeDifference) -> bool:
    is_raised = isinstance(difference.statement, ast.Raise | ast.Assert)
    is_message = is_raised or any(map(SAYING.fullmatch, difference.called))
    parent = difference.above[-1] if difference.above else None
    if isinstance(parent, ast.JoinedStr | ast.FormattedValue):
        return is_message and not isinstance(difference.old, ast.Name | ast.Attribute)
    match difference.old, difference.new:
        case str(old), str(new) if isinstance(parent, ast.Constant):
            return is_wording(old, new, is_message)
        case ast.Constant(str(text)), ast.JoinedStr():
            return is_message and "{" not in text  # With braces, it lacked its `f`.
        case ast.JoinedStr(parts), ast.Constant(str()):
            return is_message or all(isinstance(part, ast.Constant) for part in parts)
    return False


_IMPORT = re.compile(
    r"""\s*(import\b|from \S+ import|use \S+;|using \S+;|#\s*include|require\b|export .* from """
    r"""|(\w+ |[_.] )?"[\w./-]+"\s*$)"""
)
_VERSION = re.compile(r"\s*((export|const|var|let|static|final) )*\w*(?i:version|Ver)\b.{0,20}=")
_PROSE = re.compile(r"\s*([A-Za-z][\w'()]*[,.]? ){6}")  # A line inside a long string.
_FUNCTION_NAME = re.compile(r"(return (async )?function) \w*(?=\()")
_WORD_IN_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


class _Swap(NamedTuple):
    """Tokens, and those that take their place."""

    old: list[str]
    new: list[str]

    def is_of(self, kind: Callable[[str], bool]) -> bool:
        return len(self.old) == len(self.new) == 1 and kind(self.old[0]) and kind(self.new[0])


def changes_behaviour(path: str, buggy: bytes, fixed: bytes, subject: str) -> bool:
    language = language_of(path)
    if language is None or is_generated(fixed):
        return False
    old, new = _changed_code(language, buggy, fixed)
    swaps = _swaps(old, new)
    if swaps and _is_a_rename(swaps, new):
        return False
    if re.search(r"(?i)typo|misspel", subject) and all(s.is_of(tokens.is_string) for s in swaps):
        return False
    if language is PYTHON:
        try:
            return changes_python(parse(path, buggy), parse(path, fixed))
        except SkipFile:  # Such as Python 2, of which its tokens must tell.
            pass
    if _unnamed(old) == _unnamed(new) or all(map(_PROSE.match, [*old, *new])):
        return False
    words = (w for name in tokens.names_in([*old, *new]) for w in _WORD_IN_A_NAME.findall(name))
    is_message = any(map(SAYING.fullmatch, words))
    return not all(
        swap.is_of(tokens.is_string)
        and is_wording(swap.old[0][1:-1], swap.new[0][1:-1], is_message)
        for swap in swaps
    )


def _changed_code(language: Language, buggy: bytes, fixed: bytes) -> tuple[list[str], list[str]]:
    """The lines of code that only one side has, less imports and version numbers."""
    old, new = (_running_code(language, data) for data in (buggy, fixed))
    hunks = hunks_between(new, old)
    sides = (
        [old[line - 1] for hunk in hunks for line in hunk.planted],
        [new[line - 1] for hunk in hunks for line in hunk.twin],
    )
    removed, added = (
        [line for line in side if not _IMPORT.match(line) and not _VERSION.match(line)]
        for side in sides
    )
    return removed, added


def _running_code(language: Language, data: bytes) -> list[str]:
    code = list(tokens.code_of(language, sourcetext.lines(sourcetext.decode(data))).values())
    return without_types(code) if language.erases_types else code


def _unnamed(lines: Sequence[str]) -> list[str]:
    """The name of a returned function shows in stack traces alone."""
    return [_FUNCTION_NAME.sub(r"\1", line) for line in lines]


def _swaps(old: Sequence[str], new: Sequence[str]) -> list[_Swap]:
    left, right = (
        [token for line in side for token in tokens.tokens_of(line) if token not in (",", ";")]
        for side in (old, new)
    )
    steps = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
    return [_Swap(left[a:b], right[c:d]) for step, a, b, c, d in steps if step != "equal"]


def _is_a_rename(swaps: Sequence[_Swap], new: Sequence[str]) -> bool:
    """A rename changes every mention. One changed mention is a wrong name, and so a bug."""
    kept = tokens.names_in(new)
    return all(
        swap.is_of(str.isidentifier) and swap.old[0] not in kept and swaps.count(swap) > 1
        for swap in swaps
    )


def is_same_code(language: Language, one: bytes, other: bytes) -> bool:
    if language is PYTHON:  # Its indentation is no layout.
        try:
            return _tree(one) == _tree(other)
        except (SkipFile, RecursionError):
            return False
    ours, theirs = _code(language, one), _code(language, other)
    first = max(0, shared_start(ours, theirs) - 1)  # Less the lines that both begin with.
    return _tokens(ours[first:]) == _tokens(theirs[first:])


def _code(language: Language, data: bytes) -> list[str]:
    return list(tokens.code_of(language, sourcetext.lines(sourcetext.decode(data))).values())


def _tree(data: bytes) -> str:
    """Less docstrings, which are comments too."""
    tree = parse("", data).tree
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_bare_constant(statement)]
    return ast.dump(tree)


def _is_bare_constant(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _tokens(code: list[str]) -> list[str]:
    """Less what formatters choose: the kind of quotes, and a comma before a closing bracket."""
    found = [token for line in code for token in tokens.tokens_of(line)]
    return [
        f'"{token[1:-1]}"' if tokens.is_string(token) and token[0] == "'" else token
        for token, following in itertools.pairwise([*found, ""])
        if not (token == "," and following in (")", "]", "}"))
    ]
