"""A draft is a plant's folder in memory. Build one, read it, prove it, screen it and save it."""

import itertools
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from mutationlab.bugs.authoring.journal import Attempt
from mutationlab.bugs.imported import ImportedPlant, ProjectFiles
from mutationlab.bugs.project_copy import Snapshot
from mutationlab.bugs.witness import verdict_on
from mutationlab.edit import Site
from mutationlab.languages import language_name
from mutationlab.llm.messages import CallFailed, Usage
from mutationlab.options import AuthorOptions, PlantOptions
from mutationlab.planting.pairs import Planter, in_change
from mutationlab.planting.pull_request import all_new
from mutationlab.planting.select import EarlierRun
from mutationlab.project import diffs
from mutationlab.project.files import FACTS_FILE, PATCH_FILE, SkipFile, is_patch
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.store.journal import JournalSettings, StoredFinding
from mutationlab.store.key import new_secret
from mutationlab.store.manifest import FORMAT
from mutationlab.system.files import remove_tree, scratch_folder, write_tree

Draft = Mapping[str, str]  # Its files by name, as text that the journal can hold.
OUTPUT_TOLD = 3000  # Characters.
_NEAR = 2  # A reviewer that points so few lines away has seen the bug, and may hit it next time.
_COPY_HOLDS = (
    "The copy holds only what a reviewer may see and the installed packages, with no untracked, "
    "ignored or private file, so a script must itself make any other file or folder that it needs."
)
_READS_A_FILE = re.compile(r"\b(open|read_text|read_bytes|readFile(Sync)?|grep|cat)\b")
_READS_CODE = re.compile(r"\b(getsource(lines)?|co_code|co_consts)\b")


def from_edit(files: ProjectFiles, fields: Mapping[str, Any]) -> Draft:
    """From the arguments of `try_plant`. Raises SkipFile, as the other functions here do."""
    path, script = fields["path"], fields["script_name"]
    if not re.fullmatch(r"(?ai)witness[\w.]{0,40}\.[a-z]{1,6}", script) or is_patch(script):
        raise SkipFile("script_name must be a name such as witness.py or witness_test.go")
    clean = files.source(path)
    ending = "\r\n" if b"\r\n" in clean else "\n"
    old, new = (
        re.sub(r"\r?\n", ending, fields[s]).encode(errors="replace") for s in ("old", "new")
    )
    if not old.strip() or old not in clean:
        raise SkipFile(f"old is not text of {path}; copy it exactly, without the line numbers")
    if clean.count(old) > 1:
        raise SkipFile(f"old stands in {path} more than once; add a line above or below")
    facts = {name: fields[name] for name in ("story", "evidence", "witness", "check")}
    change = diffs.change_between(path, path, clean, clean.replace(old, new))
    return {
        PATCH_FILE: diffs.render([change]).decode(errors="surrogateescape"),
        FACTS_FILE: with_facts("", facts | {"class": slug(fields["class"])}),
        script: fields["script"].encode(errors="replace").decode(),
    }


def with_facts(text: str, facts: Mapping[str, object]) -> str:
    """A plant.toml with these keys set, or taken out where they are empty."""
    text = re.sub(rf"(?m)^[ \t]*({'|'.join(facts)})[ \t]*=.*\n?", "", text)
    rows = [text.rstrip() or f"format = {FORMAT}"]
    # JSON's values are TOML's too, but for one control character.
    rows += [f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in facts.items() if v]
    return "\n".join([*rows, ""]).replace("\x7f", " ").encode(errors="replace").decode()


def slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:50].strip("-")


def read(draft: Draft, files: ProjectFiles) -> ImportedPlant:
    """From disk, so that what is proven is what `--from` will read."""
    with scratch_folder() as place:
        _write(place, draft)
        try:
            plant = files.plant_at(place)
        except SkipFile as reason:
            raise SkipFile(str(reason).replace(str(place / FACTS_FILE), FACTS_FILE)) from None
    witness = plant.facts.witness
    if not (witness and witness.check and plant.facts.story):
        raise SkipFile("it needs a story, a witness and a check")
    if not plant.facts.evidence:
        raise SkipFile("its evidence must name another file, without which it cannot be seen")
    scripts = (text for name, text in draft.items() if name != FACTS_FILE and not is_patch(name))
    file_name = plant.site.path.rpartition("/")[2]
    for line in [witness.command, *"\n".join(scripts).splitlines()]:
        names_the_file = file_name in line or re.search(r"\w\.__file__", line)
        if _READS_CODE.search(line) or (names_the_file and _READS_A_FILE.search(line)):
            raise SkipFile("its witness reads the source's text, and must test behaviour")
    return plant


def prove(plant: ImportedPlant, project: Snapshot, options: AuthorOptions) -> str:
    """The witness's output on the planted code."""
    verdict = verdict_on(project, plant.site, plant.facts.witness, options)
    if verdict.reason:
        hint = f"\n{_COPY_HOLDS}" if "on the clean code" in verdict.reason else ""
        raise SkipFile(f"{verdict.reason}\n{verdict.output[-OUTPUT_TOLD:]}{hint}")
    return verdict.output[-OUTPUT_TOLD:]


def remarks_on(site: Site, clean: bytes, reviewer: ReviewerBackend, attempt: Attempt) -> list[str]:
    """What it says of the plant, from its diff alone in a mirrored pair. Raises CallFailed."""
    planter = Planter(PlantOptions(mode="pr", plants_per_batch=2), new_secret(""), EarlierRun())
    files = {site.path: clean}
    bug = planter.place(site, files, 1) or in_change(site, all_new(files))
    shown = replace(bug.planted().shown, languages=[language_name(site.path) or ""])

    def is_near(found: StoredFinding) -> bool:
        last = found.end_line or found.line
        return any(found.line - _NEAR <= line <= last + _NEAR for line in site.edit.lines)

    def review() -> list[str]:
        attempt.meter.check()
        record = reviewer.metered(attempt.meter).call(shown, JournalSettings())
        if not reviewer.is_metered:
            attempt.meter.charge(record.usage, Usage())
        if record.findings is None or not (record.raw or "").strip():
            raise CallFailed(record.error or "it gave no review")
        return [f"line {f.line}: {f.message[:600]}" for f in record.findings if is_near(f)]

    # By what is shown, so that handing in the same edit again is no second throw of the dice.
    return list(attempt.once(f"screen {shown.hashes().digest}", review))


def save(out: Path, name: str, draft: Draft) -> Path:
    """Under a name that is free. The folder appears whole or not at all."""
    folders = (out / (f"{name}-{n}" if n > 1 else name) for n in itertools.count(1))
    unfinished = out / ".unfinished"
    remove_tree(unfinished)
    _write(unfinished, draft)
    return unfinished.rename(next(each for each in folders if not each.exists()))


def _write(folder: Path, draft: Draft) -> None:
    # The journal may come from another's commit.
    if any(path.anchor or ".." in path.parts for path in map(PureWindowsPath, draft)):
        raise SkipFile("a file of it lies outside its folder")
    write_tree(
        folder, {name: text.encode(errors="surrogateescape") for name, text in draft.items()}
    )
    for name, text in draft.items():
        if text.startswith("#!"):  # The journal keeps no file's mode.
            (folder / name).chmod(0o755)
