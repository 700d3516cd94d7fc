"""A Python submission as the built-in mutants see it: its code, its tests and its fix."""

import ast
import contextlib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from mutationlab.graders.submissions import SubmissionFiles
from mutationlab.languages import PYTHON, is_test, is_test_file
from mutationlab.project.files import MAX_BYTES, SkipFile
from mutationlab.python.queries.tree import FUNCTIONS, Function, last_name, shape
from mutationlab.python.source import Source, compile_warnings, parse

_FOREIGN = re.compile(r"\..*|build|dist|docs?|node_modules|site-packages|_?vendor")
_SCAFFOLD = re.compile(r"(setup|conftest|noxfile|versioneer|_version)\.py")


class DoesNotApply(Exception):
    """The text says why a mutant cannot be made truthfully."""


@dataclass(frozen=True)
class Project:
    """`spared` files belong to the grader, though they lie in the submission."""

    listing: SubmissionFiles
    starter: "Project | None" = None
    spared: Collection[str] = ()

    def read(self, path: str) -> bytes:
        return (self.listing.root / path).read_bytes()

    @cached_property
    def python(self) -> list[str]:
        files = self.listing.files
        virtual = tuple(n.removesuffix("pyvenv.cfg") for n in files if n.endswith("/pyvenv.cfg"))
        return [
            name
            for name in sorted(files)
            if PYTHON.has(name) and files[name] <= MAX_BYTES and name not in self.spared
            if not name.startswith(virtual) and not _SCAFFOLD.fullmatch(PurePosixPath(name).name)
            if not any(map(_FOREIGN.fullmatch, name.split("/")[:-1]))
        ]

    @cached_property
    def sources(self) -> dict[str, Source]:
        found = {}
        for path in self.python:
            with contextlib.suppress(SkipFile):
                found[path] = parse(path, self.read(path))
        return found

    @cached_property
    def fix(self) -> list[str]:
        """The code files that differ from the starter's in more than layout and comments."""
        if self.starter is None:
            return []
        ours, theirs = self._code_shapes(), self.starter._code_shapes()
        return sorted(path for path in {*ours, *theirs} if ours.get(path) != theirs.get(path))

    @cached_property
    def code(self) -> list[Source]:
        """What a grader should care about most comes first: the fix, then tested modules."""
        tested = {word for source in dict(self.tests) for word in _imported(source)}
        found = [source for path, source in self.sources.items() if not is_test(path)]
        return sorted(found, key=lambda s: (s.path not in self.fix, stem(s.path) not in tested))

    @cached_property
    def tests(self) -> list[tuple[Source, Function]]:
        """The tests that run. Those that the starter gave, and those of the fix, come first."""
        found = [
            (source, test)
            for path, source in self.sources.items()
            if is_test_file(path)
            for test in _tests_in(source.tree.body)
        ]
        given = {(s.path, test.name) for s, test in self.starter.tests} if self.starter else set()

        def rank(pair: tuple[Source, Function]) -> tuple[bool, bool]:
            used = map(last_name, pair[0].walk(pair[1]))
            return (pair[0].path, pair[1].name) not in given, self.fixed_names.isdisjoint(used)

        return sorted(found, key=rank)

    @cached_property
    def fixed_names(self) -> set[str]:
        """The functions, methods and constants that the fix changed."""
        found = set()
        for path in self.fix:
            old = self.starter.sources.get(path) if self.starter else None
            before = {shape(node) for _, node in definitions(old)}
            found |= {n for n, d in definitions(self.sources.get(path)) if shape(d) not in before}
        return found

    def edited(self, source: Source, edits: Iterable[tuple[int, int, str]]) -> bytes:
        """A file with spans of its text replaced, in its own encoding and line ends."""
        code = source.code
        for start, end, text in sorted(edits, reverse=True):
            code = code[:start] + text + code[end:]
        if b"\r\n" in self.read(source.path):
            code = code.replace("\n", "\r\n")
        try:
            data = code.encode(source.encoding, "backslashreplace")
            compile_warnings(data)
        except SkipFile as reason:
            raise DoesNotApply(f"once changed, {source.path} {reason}") from None
        return data

    def _code_shapes(self) -> dict[str, object]:
        return {
            path: shape(self.sources[path].tree) if path in self.sources else self.read(path)
            for path in self.python
            if not is_test(path)
        }


def stem(path: str) -> str:
    return PurePosixPath(path).stem


def definitions(source: Source | None) -> list[tuple[str, ast.stmt]]:
    """The functions and assignments of a module and of its classes, by name."""
    statements, found = list(source.tree.body if source else ()), list[tuple[str, ast.stmt]]()
    for node in statements:
        if isinstance(node, ast.ClassDef):
            statements += node.body
        elif isinstance(node, FUNCTIONS):
            found.append((node.name, node))
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            found += [(target.id, node)] if isinstance(target, ast.Name) else []
    return found


def margin(source: Source, statement: ast.stmt) -> tuple[int, str] | None:
    """Where a line can be put before a statement, and its indent. None if it shares its line."""
    line = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
    indent = source.lines[statement.lineno - 1][: statement.col_offset]
    continued = line > 1 and source.lines[line - 2].endswith("\\")
    return None if indent.strip() or continued else (source.line_starts[line - 1], indent)


def _tests_in(body: list[ast.stmt]) -> list[Function]:
    found: list[Function] = []
    for node in body:
        marks = (n for mark in getattr(node, "decorator_list", ()) for n in ast.walk(mark))
        if any(re.search("skip|fail|fixture", last_name(n), re.IGNORECASE) for n in marks):
            continue
        if isinstance(node, FUNCTIONS) and node.name.startswith("test"):
            found.append(node)
        elif isinstance(node, ast.ClassDef) and (node.bases or node.name.startswith("Test")):
            found += _tests_in(node.body)
    return found


def _imported(source: Source) -> list[str]:
    lines = map(source.text, [*source.nodes(ast.Import), *source.nodes(ast.ImportFrom)])
    return re.findall(r"\w+", " ".join(lines))
