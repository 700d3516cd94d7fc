"""Run a class's examples: what it must plant, what it must refuse, and probes of the harm."""

import sys
from dataclasses import dataclass

from mutationlab.bugs.packs import DefectClass, check_keys, read_versioned
from mutationlab.bugs.sites import examine
from mutationlab.edit import Site
from mutationlab.errors import MutationLabError
from mutationlab.project.files import SkipFile
from mutationlab.python.source import compile_warnings
from mutationlab.system import process
from mutationlab.system.files import check_kinds, scratch_folder
from mutationlab.system.words import tail

PROBE_SECONDS = 20
# An ASCII locale and a fixed hash seed make encoding and ordering defects show on every run.
_PROBE_ENVIRONMENT = {
    "LC_ALL": "C",
    "PYTHONUTF8": "0",
    "PYTHONCOERCECLOCALE": "0",
    "PYTHONHASHSEED": "1",
}
_PROBE = """
import os, sys
answer = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
import example
probe = compile(sys.stdin.buffer.read().strip(), "probe", "eval")
try:
    result = ascii(eval(probe, vars(example)))
except Exception as error:
    result = "raises " + type(error).__name__
print(result, file=answer, flush=True)
"""
_KEYS = {
    "plant": ("why", "source", "after", "before", "probe", "gives"),
    "refuse": ("why", "source"),
}


@dataclass(frozen=True)
class Example:
    why: str
    source: str
    after: str | None = None  # The planted lines. With None, the source must have no site.
    before: str | None = None  # The clean lines, where they are needed to tell which edit it is.
    probe: str | None = None  # An expression, evaluated in the source's namespace.
    gives: str | None = None  # Its `ascii()` in the clean source, or "raises SomeError".


def load_examples(defect: DefectClass) -> list[Example]:
    path = defect.folder / "examples.toml"
    examples = []
    for kind, entries in read_versioned(path).items() if path.exists() else ():
        are_tables = isinstance(entries, list) and all(isinstance(each, dict) for each in entries)
        if kind in _KEYS and not are_tables:
            raise MutationLabError(f"{path}: start each {kind} example with [[{kind}]]")
        check_kinds(path, {kind: entries}, dict.fromkeys(_KEYS, list))
        for number, entry in enumerate(entries, 1):
            place = f"{path}: {kind} {number}"
            probing = ("probe", "gives") if "probe" in entry or "gives" in entry else ()
            check_keys(place, entry, dict.fromkeys(_KEYS[kind], str), ("why", "source", *probing))
            if kind == "plant" and "after" not in entry:
                raise MutationLabError(
                    f'{place}: after is missing; for a deletion, write after = ""'
                )
            examples.append(Example(**entry))
    return examples


def site_of(defect: DefectClass, example: Example) -> Site | None:
    """The site that an example expects, or None where it expects none. Else raises SkipFile."""
    sites, refused = examine("example.py", example.source.encode(), [defect])
    if found := next((site for site in sites if _is_expected(site, example)), None):
        return found
    if example.after is None and not sites:
        return None
    problem = "nothing was planted"
    if sites:
        wanted = "nothing" if example.after is None else _shown(example.after)
        line, text = sites[0].edit.hunks[0].twin.start, _shown(sites[0].edit.after)
        problem = f"line {line} became {text}; expected {wanted}"
    if refused and example.after is not None:
        problem += f"; the edit on line {refused[0].line} was refused, since {refused[0].reason}"
    elif not sites:
        problem += ", since sites() proposed no edit"
    raise SkipFile(problem)


def _is_expected(site: Site, example: Example) -> bool:
    if example.after is None or _bare(site.edit.after) != _bare(example.after):
        return False
    return example.before is None or _bare(site.edit.before) == _bare(example.before)


def _bare(text: str) -> list[str]:
    """Less indentation and blank lines."""
    return [line.strip() for line in text.split("\n") if line.strip()]


def _shown(text: str) -> str:
    return f"`{' '.join(_bare(text))}`" if text.strip() else "a deletion"


def run_example(defect: DefectClass, example: Example) -> str | None:
    """What its probe gives with the plant. Raises SkipFile, with the problem."""
    clean = example.source.encode()
    warned = compile_warnings(clean)
    if (site := site_of(defect, example)) is None:
        return None
    if compile_warnings(site.plant(clean)) > warned and not defect.may_warn:
        raise SkipFile("the plant draws a new warning from the compiler")
    if example.probe is None:
        return None
    if (right := _probe(clean, example.probe)) != example.gives:
        raise SkipFile(f"the clean probe gives {right}; expected {example.gives}")
    if (wrong := _probe(site.plant(clean), example.probe)) == right:
        raise SkipFile(f"the probe gives {right} with the plant too: it shows no harm")
    return wrong


def _probe(code: bytes, probe: str) -> str:
    with scratch_folder() as folder:
        (folder / "example.py").write_bytes(code)
        done = process.run(
            [sys.executable, "-B", "-c", _PROBE],
            cwd=folder,
            env=process.environment(folder) | _PROBE_ENVIRONMENT | {"PYTHONPATH": str(folder)},
            stdin=probe.encode(),
            timeout=PROBE_SECONDS,
        )
    if done.timed_out:
        raise SkipFile(f"the probe did not end in {PROBE_SECONDS} seconds")
    if done.code or not done.out:
        last = done.err.decode(errors="replace").strip().rpartition("\n")[2]
        raise SkipFile(f"the probe could not run: {tail(last) or 'it gave no result'}")
    return done.out.decode(errors="replace").strip()
