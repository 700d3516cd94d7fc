"""Batches on disk: everything that a reviewer can see, and nothing that tells them apart."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mutationlab.batch import Batch
from mutationlab.errors import MutationLabError
from mutationlab.languages import is_code, language_name
from mutationlab.store.manifest import FORMAT, Manifest, read_manifest, read_stored
from mutationlab.system import sourcetext
from mutationlab.system.files import (
    canonical,
    list_tree,
    pretty,
    read_tree,
    remove_tree,
    sha256,
    write_atomic,
    write_tree,
)

FOLDERS = ("batches", "changes", "context")
Files = Mapping[str, bytes]


def hashes(files: Files) -> dict[str, str]:
    return {path: sha256(data) for path, data in files.items()}


@dataclass(frozen=True)
class BatchHashes:
    """A batch as hashes. Two batches with equal listings look the same to any reviewer."""

    files: Mapping[str, str]
    base: Mapping[str, str] = field(default_factory=dict)
    diff: str | None = None
    context: str | None = None

    @property
    def digest(self) -> str:
        return sha256(canonical([self.files, self.base, self.diff, self.context]))[:32]


@dataclass(frozen=True)
class BatchBytes:
    """A batch as bytes. It needs no disk, so it can travel to a worker."""

    files: Files
    base: Files = field(default_factory=dict)
    diff: bytes | None = None
    context_id: str | None = None
    context: Files = field(default_factory=dict)
    languages: Sequence[str] = ("Python",)
    abridged: bool = False

    def hashes(self) -> BatchHashes:
        diff = None if self.diff is None else sha256(self.diff)
        return BatchHashes(hashes(self.files), hashes(self.base), diff, self.context_id)

    def surroundings(self) -> Files:
        """The context, less its own versions of this batch's files."""
        own = self.files.keys() | self.base.keys()
        return {path: data for path, data in self.context.items() if path not in own}

    def project(self) -> Files:
        """Every file, in this batch's version."""
        return {**self.surroundings(), **self.files}

    def batch(self) -> Batch:
        files = {path: sourcetext.decode(data) for path, data in sorted(self.files.items())}
        diff = None if self.diff is None else self.diff.decode(errors="replace")
        sources = [path for path in files if language_name(path) in self.languages]
        around = Decoded(self.surroundings())
        return Batch(files, diff, around, sources=sources, abridged=self.abridged)


class Decoded(Mapping[str, str]):
    """Decodes on demand, since a context can hold thousands of files that nobody opens."""

    def __init__(self, files: Files) -> None:
        self._files = files

    def __getitem__(self, path: str) -> str:
        return sourcetext.decode(self._files[path])

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def files_folder(run: Path, batch: str) -> Path:
    return run / "batches" / batch


def base_folder(run: Path, batch: str) -> Path:
    return run / "changes" / batch / "base"


def diff_file(run: Path, batch: str) -> Path:
    return run / "changes" / batch / "change.diff"


def context_folder(run: Path, context: str) -> Path:
    return run / "context" / context


def index_file(run: Path) -> Path:
    return run / "context" / "index.json"


def context_id(listing: Mapping[str, str]) -> str:
    return sha256(canonical(listing))[:20]


def code_in(run: Path) -> Files:
    """One version of each file of code in a run's batches, by which its project can be known."""
    folders = (files_folder(run, batch) for batch in read_manifest(run).batches)
    files = {path: folder / path for folder in folders for path in list_tree(folder)}
    return {path: file.read_bytes() for path, file in files.items() if is_code(path)}


def varies_in(run: Path, path: str) -> bool:
    """Whether the batches hold more than one version of a file, as they do of a planted one."""
    files = (files_folder(run, batch) / path for batch in read_manifest(run).batches)
    return len({file.read_bytes() for file in files if file.is_file()}) > 1


def write_batch(run: Path, batch: str, shown: BatchBytes) -> None:
    write_tree(files_folder(run, batch), shown.files)
    if shown.diff is not None:
        write_tree(base_folder(run, batch), shown.base)
        path = diff_file(run, batch)
        write_tree(path.parent, {path.name: shown.diff})


def write_context(run: Path, files: Files, written: dict[str, Path]) -> dict[str, str]:
    """Commits share most of their files, so `written` lets equal ones be hard links."""
    listing = hashes(files)
    folder = context_folder(run, context_id(listing))
    for path in sorted(files) if not folder.exists() else ():
        target = folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(written[listing[path]], target)
        except (KeyError, OSError):
            target.write_bytes(files[path])
            written[listing[path]] = target
    return listing


def remove_batches(run: Path) -> None:
    """Remove what planting wrote, which it named by hashes, and nothing beside that."""
    index_file(run).unlink(missing_ok=True)
    for folder in (run / name for name in FOLDERS):
        for each in folder.glob("*"):
            if re.fullmatch("[0-9a-f]{12}|[0-9a-f]{20}", each.name) and not each.is_symlink():
                remove_tree(each)
        with contextlib.suppress(OSError):
            folder.rmdir()


def write_index(run: Path, contexts: Mapping[str, str]) -> None:
    write_atomic(index_file(run), pretty({"format": FORMAT, "batches": contexts}))


def read_index(run: Path) -> dict[str, str]:
    """Which context surrounds which batch."""
    path = index_file(run)
    index = read_stored(path).get("batches") if path.exists() else {}
    if not isinstance(index, dict) or not all(str(name).isalnum() for name in index.values()):
        raise MutationLabError(f"{path}: damaged; it must map batch ids to context folders")
    return index


class BatchReader:
    """Reads a run's batches, and keeps the last context, which is usually the only one.

    `may_show` has the last word on a context, which an earlier release may have filled with keys.
    """

    def __init__(
        self, run: Path, manifest: Manifest, may_show: Callable[[str, bytes], bool] | None = None
    ) -> None:
        self.run, self.manifest, self._may_show = run.absolute(), manifest, may_show
        self._index = read_index(run)
        self.has_context = bool(self._index)
        self._context: tuple[str | None, Files] = (None, {})

    def read(self, batch: str) -> BatchBytes:
        files = read_tree(files_folder(self.run, batch))
        if not files:
            raise MutationLabError(f"{files_folder(self.run, batch)}: the batch's files are gone")
        context = self._index.get(batch)
        if context != self._context[0]:
            self._context = (context, self._read_context(context) if context else {})
        shown = BatchBytes(files, {}, None, *self._context, self.manifest.languages)
        if self.manifest.mode != "pr":
            return shown
        base, diff = read_tree(base_folder(self.run, batch)), diff_file(self.run, batch)
        abridged = batch in self.manifest.abridged
        return replace(shown, base=base, diff=diff.read_bytes(), abridged=abridged)

    def _read_context(self, context: str) -> Files:
        folder = context_folder(self.run, context)
        files = read_tree(folder)
        if context_id(hashes(files)) != context:
            raise MutationLabError(f"{folder}: changed since planting; `score` names the file")
        # Commits have most of their files in common, so the reviews in flight share those.
        last = self._context[1]
        known = {path: last[path] for path, data in files.items() if last.get(path) == data}
        return {
            path: known.get(path, data)
            for path, data in files.items()
            if path in known or not self._may_show or self._may_show(path, data)
        }
