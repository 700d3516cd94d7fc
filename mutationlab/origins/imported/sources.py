"""The project's files as plants from outside may use them, and the checks on each such plant."""

import re
from dataclasses import replace
from functools import cached_property

from mutationlab.languages import PYTHON, is_code, language_of
from mutationlab.origins.between import site_between
from mutationlab.origins.imported.draft import Draft, ImportedPlant
from mutationlab.origins.imported.sameness import is_same_code
from mutationlab.project import context, plant_folders
from mutationlab.project.discover import Selection, SourceTree
from mutationlab.project.limits import Unusable, check_lines, read_limited
from mutationlab.python.parsing import compile_warnings
from mutationlab.store.folder import holds_secret
from mutationlab.system.sourcetext import count_lines

_TESTERS_MARK = re.compile(r"""Stryker was here|["']XX.*XX["']""")  # The second is mutmut's.


class ProjectFiles:
    """Reads each file once, so that every step sees the same bytes."""

    def __init__(self, selection: Selection, tree: SourceTree, max_lines: int | None) -> None:
        self.selection, self.root = selection, selection.root
        self.paths = frozenset([*tree.python, *tree.other])  # Those of the sources.
        self._max_lines = max_lines
        self._data: dict[str, bytes] = {}

    def read(self, path: str) -> bytes:
        if path not in self._data:
            data = read_limited(self.root / path)
            check_lines(data)
            self._data[path] = context.without_settings(path, data)
        return self._data[path]

    def source(self, path: str) -> bytes:
        """A file that may be planted in. Raises Unusable for any other."""
        if not is_code(path):
            raise Unusable(f"{path} is not code, by its suffix")
        if path not in self.paths:
            raise Unusable(f"{path} is not among the sources")
        try:
            data = self.read(path)
        except Unusable as reason:
            raise Unusable(f"{path}: {reason}") from None
        if self._max_lines is not None and count_lines(data) > self._max_lines:
            raise Unusable(f"{path} is longer than {self._max_lines:,} lines (--max-file-lines)")
        return data

    @cached_property
    def showable(self) -> frozenset[str]:
        """What a reviewer may see: nothing ignored or private, and no plant."""
        paths = context.working_paths(self.root)
        return self.paths | {path for path in paths if not self.selection.withholds(path)}

    def admitted(self, name: str, draft: Draft) -> ImportedPlant:
        """Raises Unusable, with the reason, if the draft cannot be a plant."""
        clean, language = self.source(draft.path), language_of(draft.path)
        if draft.planted == clean:
            raise Unusable("it changes nothing")
        if language is PYTHON:
            _must_compile(clean, draft.path)
            _must_compile(draft.planted, "the planted file")
        if language and is_same_code(language, clean, draft.planted):
            raise Unusable("it changes only the layout or comments")
        site = site_between(draft.facts.defect, draft.path, clean, draft.planted)
        if _TESTERS_MARK.search(site.edit.after) and not _TESTERS_MARK.search(site.edit.before):
            raise Unusable("it holds a mutation tester's marker, which gives it away")
        evidence = tuple(path for path in draft.facts.evidence if path != draft.path)
        for path in evidence:
            self._check_evidence(path, draft.path)
        return ImportedPlant(name, site, replace(draft.facts, evidence=evidence))

    def _check_evidence(self, path: str, planted: str) -> None:
        try:
            if path not in self.paths and path not in self.showable:
                raise Unusable("it is no file of the project that a reviewer may see")
            data = self.read(path)
            if holds_secret(data) or plant_folders.shows_edits(path, data, [planted]):
                raise Unusable("it would show a reviewer the answer")
        except Unusable as reason:
            raise Unusable(f"its evidence, {path}: {reason}") from None


def _must_compile(data: bytes, name: str) -> None:
    try:
        compile_warnings(data)
    except Unusable as reason:
        raise Unusable(f"{name} {reason}") from None
