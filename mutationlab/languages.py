"""What a language is: its suffixes, its tests, its comments and, with no parser, its tokens."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from mutationlab.system import sourcetext

_STRING = r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | `(?:\\.|[^`\\])*` """
_TOKEN = re.compile(rf"{_STRING} | [\w$]+ | \S", re.VERBOSE)


@dataclass(frozen=True)
class Language:
    name: str
    suffixes: tuple[str, ...]
    tests: str = ""  # A pattern for the paths of its tests, besides those that say "test".
    line_comments: tuple[str, ...] = ("//",)
    block_comment: tuple[str, str] | None = ("/*", "*/")
    generated: tuple[str, ...] = ()  # The endings of files that a tool writes.
    erases_types: bool = False  # Its types are checked, and do not change what runs.
    ships_test_packages: bool = False  # As in `django/test`, so `test` counts only at the top.

    def has(self, path: str) -> bool:
        return path.endswith(self.suffixes)

    def code_lines(self, lines: Sequence[str]) -> list[int]:
        """The numbers of the lines that are neither blank nor comments."""
        texts = enumerate(map(str.strip, self._less_blocks("\n".join(lines))), 1)
        return [n for n, text in texts if text and not text.startswith(self.line_comments)]

    def code(self, data: bytes) -> dict[int, str]:
        """A file's lines of code by number, each less the comment at its end."""
        lines = self.less_comments(sourcetext.decode(data))
        return {number: line for number, line in enumerate(lines, 1) if line}

    def less_comments(self, text: str) -> list[str]:
        """Every line. One with no code is empty."""
        return list(map(self._less_comment, self._less_blocks(text)))

    def _less_blocks(self, text: str) -> list[str]:
        """A block comment counts only where it opens a line. Elsewhere it may be in a string."""
        if self.block_comment and self.block_comment[0] in text:
            opening, closing = map(re.escape, self.block_comment)
            block = rf"(?s)\n[^\S\n]*+{opening}.*?(?:{closing}|\Z)"
            text = re.sub(block, lambda match: "\n" * match[0].count("\n"), f"\n{text}")[1:]
        return sourcetext.lines(text)

    @cached_property
    def _less_comment(self) -> Callable[[str], str]:
        """A space leads a comment at a line's end, and no code follows it."""
        marks = (*self.line_comments, *(self.block_comment or ())[:1])
        comment = rf"\s(?:{'|'.join(map(re.escape, marks))})(?!.*\*/\s*\S)"
        before_comment = re.compile(rf"(?x)(?:{_STRING} | (?!{comment}).)*+")

        @lru_cache(maxsize=1 << 15)  # The versions of a file share most of their lines.
        def less_comment(line: str) -> str:
            if not line.strip() or line.lstrip().startswith(self.line_comments):
                return ""
            match = any(mark in line for mark in marks) and before_comment.match(line)
            return match[0] if match else line

        return less_comment


_CLASS_TESTS = r"(^|/)Test[A-Z]\w*\.\w+$|[a-z0-9](Tests?|IT|Spec)\.\w+$"
PYTHON = Language(
    "Python",
    (".py",),
    tests=r"(^|/)(conftest|[tT]est[A-Z]\w*)\.py$",
    line_comments=("#",),
    block_comment=None,
    generated=("_pb2.py", "_pb2_grpc.py"),
    ships_test_packages=True,
)
LANGUAGES = (
    PYTHON,
    Language(
        "TypeScript",
        (".ts", ".tsx", ".mts", ".cts"),
        tests=r"\.(spec|cy|e2e|stories|bench)\.\w+$",
        generated=(".d.ts", ".d.mts", ".d.cts", "_pb.ts", ".gen.ts", ".generated.ts"),
        erases_types=True,
    ),
    Language(
        "JavaScript",
        (".js", ".jsx", ".mjs", ".cjs"),
        tests=r"\.(spec|cy|e2e|stories|bench)\.\w+$",
        generated=(".min.js", "-min.js", ".bundle.js", "_pb.js"),
    ),
    Language("Go", (".go",), generated=(".pb.go", "_gen.go", "_generated.go", "_string.go")),
    Language("Java", (".java",), tests=_CLASS_TESTS),
    Language("Kotlin", (".kt",), tests=_CLASS_TESTS + r"|(^|/)[a-z]+Test/"),
    Language("C#", (".cs",), tests=_CLASS_TESTS, generated=(".g.cs", ".Designer.cs")),
    Language("Rust", (".rs",), tests=r"(^|/)benches/"),
    Language(
        "Ruby",
        (".rb",),
        tests=r"(^|/)spec/|_spec\.rb$",
        line_comments=("#",),
        block_comment=("=begin", "=end"),
        generated=("_pb.rb", "db/schema.rb"),
    ),
    Language("PHP", (".php",), tests=_CLASS_TESTS, line_comments=("//", "# ")),  # Not `#[...]`.
    Language("C", (".c", ".h"), generated=(".pb-c.c", ".pb-c.h", ".pb.h")),
    Language("C++", (".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx"), generated=(".pb.cc",)),
    Language("Dart", (".dart",), generated=(".g.dart", ".freezed.dart")),
    Language("Scala", (".scala",), tests=_CLASS_TESTS),
    Language("Swift", (".swift",), tests=_CLASS_TESTS),
    Language("Vue", (".vue",)),
    Language("Svelte", (".svelte",)),
    Language("Elixir", (".ex", ".exs"), line_comments=("#",), block_comment=None),
    Language("Lua", (".lua",), r"_spec\.lua$", line_comments=("--",), block_comment=("--[[", "]]")),
)
PACKAGE_FILE = "__init__.py"  # It makes a folder a Python package, whatever the folder's name.

_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes}
# As a word of a file's or a folder's name, in any language: `tests_e2e`, `e2e_test_login.py`.
_TEST_WORD = re.compile(r"(?i)(^|[_.-])((unit|py|doc)?tests?|testsuite|testdata|e2e)([_.-]|$)")

_COPIED = re.compile(r"(?i)(^|/)(_?vendor(ed)?|third[_-]?party|(\w+[_-])?dist|_*generated_*)/")
# Code that serves the project's own people, and is no part of its product.
_ASIDE = re.compile(
    r"(^|/)(_?((?i:docs?|examples?|samples?|demos?|benchmarks?|playgrounds?|fixtures)|scripts"
    r"|recipes?|cookbook|(?i:(home)?brew\w*|formula))/|(?i:setup|noxfile|conf|build|gulpfile|gruntfile|[\w.-]+\.config)\.\w+$)"
)
_SOURCE_ROOT = re.compile(r"(?i)(^|/)(src|lib|app|assets|java|kotlin)/.*")


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(path[path.rfind(".") :])


def language_name(path: str) -> str | None:
    language = language_of(path)
    return language.name if language else None


def is_code(path: str) -> bool:
    return language_of(path) is not None


def is_copied(path: str) -> bool:
    """Whether its name says that it is vendored, or that a tool writes it."""
    language = language_of(path)
    return bool(_COPIED.search(path) or (language and path.endswith(language.generated)))


def is_aside(path: str) -> bool:
    """Below a root of sources, `example` is only a package's name."""
    return bool(_ASIDE.search(_SOURCE_ROOT.sub("/", path)))


def is_test_file(path: str) -> bool:
    """By its own name, or by its language's rule."""
    language = language_of(path)
    if language and language.tests and re.search(language.tests, path):
        return True
    return bool(_TEST_WORD.search(path.rpartition("/")[2]))


def is_test(path: str) -> bool:
    folders, language = path.split("/")[:-1], language_of(path)
    if language and language.ships_test_packages:
        folders = folders[:1] + [folder for folder in folders[1:] if folder != "test"]
    return is_test_file(path) or any(map(_TEST_WORD.search, folders))


def tokens_of(line: str) -> list[str]:
    return _TOKEN.findall(line)


def names_in(lines: Iterable[str]) -> set[str]:
    return {token for line in lines for token in tokens_of(line) if token.isidentifier()}
