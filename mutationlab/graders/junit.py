"""Read the JUnit XML that a command check wrote. A stranger's code has had its hands on it."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from mutationlab.system.files import cause, native, real

MAX_BYTES = 10_000_000


class BadJunit(Exception):
    """The text says why the report earns nothing, and follows the file's name."""


@dataclass(frozen=True)
class JunitCounts:
    passed: int
    failed: int
    skipped: int

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.skipped


def clear(copy: Path, name: str) -> None:
    """Remove a report that the submission shipped, or that an earlier check left."""
    try:
        _place(copy, name).unlink(missing_ok=True)
    except OSError as error:
        raise BadJunit(f"could not be cleared before the check: {cause(error)}") from None


def read(copy: Path, name: str) -> JunitCounts:
    try:
        path = _place(copy, name)
        # A link could lead to a file of ours, and a pipe would never end.
        if not stat.S_ISREG(os.lstat(path).st_mode):
            raise BadJunit("is not a plain file")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise BadJunit("was not written") from None
    except OSError as error:
        raise BadJunit(f"cannot be read: {cause(error)}") from None
    if len(data) > MAX_BYTES:
        raise BadJunit("is larger than the limit of 10 MB")
    return _counted(_parsed(data))


def _place(copy: Path, name: str) -> Path:
    """We act outside the sandbox, so no link on the way may lead out of the copy."""
    path = copy / native(name).replace("\\", "/")
    try:
        folder = real(path.parent)
    except RecursionError:
        raise BadJunit("lies behind too many links") from None
    # `real` gives up at a loop of links, and may then leave a later link in the path.
    if not folder.is_relative_to(copy) or real(folder) != folder:
        raise BadJunit("lies behind a link that leaves the submission")
    return folder / path.name


def _parsed(data: bytes) -> Element:
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.StartDoctypeDeclHandler = _refuse_doctype
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # The last two are for encodings.
        raise BadJunit(f"is not valid XML: {error!s:.100}") from None
    return builder.close()


def _refuse_doctype(*_: object) -> NoReturn:
    """Its entities could name other files, or expand without end. No test runner writes one."""
    raise BadJunit("has a DOCTYPE")


def _counted(root: Element) -> JunitCounts:
    """By the test cases themselves, since runners disagree on what the totals count."""
    cases = list(root.iter("testcase"))
    if root.tag not in ("testsuites", "testsuite") or not cases:
        raise BadJunit("lists no test")
    # An interrupted pytest ends its report with a nameless case, and leaves the rest out.
    if "name" in cases[0].attrib and any("name" not in case.attrib for case in cases):
        raise BadJunit("shows a test run that was interrupted")
    passed = failed = skipped = 0
    for before, case in zip([None, *cases], cases, strict=False):
        if before is not None and _is_teardown_of(before, case):
            continue
        if _has(case, "failure") or _has(case, "error"):
            failed += 1
        elif _has(case, "skipped") or case.get("status") in ("notrun", "disabled"):
            skipped += 1
        else:
            passed += 1
    # A suite that could not start has its error outside any case.
    failed += len([suite for suite in root.iter("testsuite") if _has(suite, "error")])
    return JunitCounts(passed, failed, skipped)


def _has(element: Element, tag: str) -> bool:
    return element.find(tag) is not None


def _is_teardown_of(before: Element, case: Element) -> bool:
    """pytest lists a failed test a second time when its teardown fails too."""
    same = all(before.get(key) == case.get(key) for key in ("classname", "name"))
    return same and "name" in case.attrib and _has(before, "failure") and _has(case, "error")
