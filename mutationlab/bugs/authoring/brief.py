"""What an author is told."""

from collections.abc import Iterable, Sequence

from mutationlab.edit import MAX_ACCEPTED_LINES
from mutationlab.languages import language_name

# Facts that often cross files. Each try is steered to the next.
KINDS = (
    "a key, name, prefix or format that one file writes and another reads",
    "how a callee says nothing or failed: a null, an empty value, a status, or which error",
    "which of two similar helpers, fields or constants of another file is the right one here",
    "a unit, scale or base: seconds or milliseconds, 0 or 1 first, an inclusive or exclusive end",
    "who normalises, escapes, copies, sorts, locks or flushes: the caller or the callee",
    "the order of a tuple's fields, or of two arguments of one type that go by position",
    "a default in another file that must be overridden, or a value that must be passed on",
    "an order of calls or items that another file depends on, or a case that only it produces",
)
_KIND_LIST = "\n".join(f"- {kind}" for kind in KINDS)

_INSTRUCTIONS = f"""\
# Write plants: realistic bugs, each with a proof

You are helping a team to measure its code reviewers. A *plant* is a small edit to one source file
that brings in one real bug, such as a colleague could write. A reviewer is later shown a pull
request that adds the edited function, never the line as it was, and scores if it points at an
edited line. A *witness* is a script that proves the bug.

Strong reviewers catch nearly every bug that can be seen within one file, so such plants measure
nothing. Write plants whose file **looks right on its own, and is wrong only given another file**.

## How to find one

1. Find a fact that file B states or relies on, in its code, its comments or its docs.
2. Find the place in file A that honours this fact, where nothing in A says why.
3. Change A to what a competent developer would write who had never opened B.

Facts that often cross files:
{_KIND_LIST}

## The test that each plant must pass

Read the whole edited file as a sharp reviewer would, who has nothing else. If an edited line would
be among its most suspicious, drop the plant. So drop it when:

- a name, comment, docstring, type or message in the same file disagrees with the new code;
- sibling code in the same file does the same job the old way, so that yours is the odd one out;
- it leaves something unused or lopsided: an import, a parameter, a variable, half of a pair;
- general knowledge is enough: a language pitfall, a standard, a well-known library's behaviour;
- the other file's behaviour is easy to guess: a reviewer will assume that a callee does the usual
  thing, that a value in scope should be passed on, and that a subclass or a wider case exists;
- it changes what the project is publicly known to do, since a model knows public code by heart;
- it is a stock mutation that reviewers look for: a flipped comparison or condition, a stray +1,
  a missing null check, a swallowed exception, a missing await, lock or close;
- the new code is stranger or longer than the old. The best plants read as the simpler, more usual
  way to write it, so that the *clean* line is the one that would raise an eyebrow.

The surest plants rest on an arbitrary internal choice in B, which could as well have gone the other
way: a spelling, an order, a unit, a sentinel. Then A reads equally well with the edit and without.

With B open, the bug must be plain: it contradicts what the project states, and a maintainer would
fix it at once. A matter of taste, a hidden requirement or an impossible input is no bug.

A plant that no reviewer finds measures nothing either. So B must be **one step away**: a reviewer
who opens the definition of a name on the edited line, or the one caller of the edited function,
sees the clash in those few lines. The bug must show in ordinary use, with no rare mix of options,
and with no chain of reasoning through a third file.

## Rules for the edit

- Edit one source file, and no test. One to three lines are best, and {MAX_ACCEPTED_LINES} the most.
- Replace code rather than only delete it, in the file's own style. It must still compile and load.
- Prefer a case that the project's tests miss, since a bug that they catch never reaches review.
- Leave no give-away: no new comment, marker or odd name. Do not delete or bend a comment to hide
  the bug; choose a place that has none.
- Spread plants over files, and vary the kind of fact. Never use one fact twice.

## What comes with the edit

- `story` says in a sentence or two what goes wrong, and which fact it contradicts.
- `class` is the kind of bug, in lower case with hyphens, such as wrong-unit. Reuse a few names.
- `evidence` lists the one or two other files that show the bug, and no test that simply fails.
- `witness` is a shell line that exits with 0 on the clean code, and fails on the planted code. It
  runs the project's code, best through the other file, and checks a result that a user would care
  about. It never reads, hashes or inspects the source's text.
- `check` is a shell line that exits with 0 on both: a build, or the changed code run on an
  ordinary input. It shows that the witness fails for the bug, and not for code that cannot run.

Both lines run several times, so they must be quick and steady. They run in the root of a scratch
copy of the project, with its installed packages and no network, and can write only there and in
/tmp. `{{here}}` stands for a folder outside the copy that holds the witness's script.
"""

_FOR_NODE = 'import { lifetime } from "./src/session.js";\nif (lifetime(1) !== 3600000) throw "no";'
# By language: a script's name and text, the witness's line, and the check's.
_EXAMPLES = {
    "Python": (
        "witness.py",
        "from shop.session import lifetime\nassert lifetime(1) == 3600000",
        "python {here}/witness.py",
        "python -c 'from shop.session import lifetime; lifetime(0)'",
    ),
    "TypeScript": (
        "witness.ts",
        _FOR_NODE,
        "cp {here}/witness.ts . && tsx witness.ts",
        "tsc --noEmit",
    ),
    "JavaScript": (
        "witness.mjs",
        _FOR_NODE,
        "cp {here}/witness.mjs . && node witness.mjs",
        """node -e 'import("./src/session.js").then(m => m.lifetime(0))'""",
    ),
    "Go": (
        "witness_test.go",
        'package session\nimport "testing"\n'
        "func TestWitness(t *testing.T) { if got := Lifetime(1); got != 3600000 { t.Fatal(got) } }",
        "cp {here}/witness_test.go session/ && go test ./session -run TestWitness",
        "go build ./...",
    ),
    "Rust": (
        "witness.rs",
        "#[test]\nfn witness() { assert_eq!(shop::session::lifetime(1), 3600000); }",
        "mkdir -p tests && cp {here}/witness.rs tests/ && cargo test --offline --test witness",
        "cargo check --offline",
    ),
    "Java": (
        "Witness.java",
        "class Witness { public static void main(String[] args) {\n"
        "    if (shop.Session.lifetime(1) != 3600000) throw new AssertionError(); } }",
        "javac -d /tmp/c -sourcepath src/main/java {here}/Witness.java && java -cp /tmp/c Witness",
        "javac -d /tmp/c -sourcepath src/main/java src/main/java/shop/Session.java",
    ),
}

_FOLDERS = """\
## What to hand in

Write {plants} for the code in {sources}. Give each a folder in {out}, named for the bug, with the
witness's script, bug.patch and plant.toml. Leave the project's own files as you found them.
bug.patch is a unified diff that brings the bug in, with paths from the project's root: edit the
file, save `git diff -- FILE` or `diff -u`, and undo the edit. plant.toml has these keys:

    story = "Store.put takes milliseconds, so a session of an hour now ends in 3.6 seconds."
    class = "wrong-unit"
    evidence = ["path/of/the/other/file"]
    witness = "a shell line"
    check = "a shell line"
    author = "your model's name, or your own"

Run each witness and check yourself, on the clean and on the edited code. Where it is installed,
`mutationlab sites {sources} --from {out} --prove` does so, and says why any plant is left out.
"""

_TOOLS = """\
## How to work

Read the file that you are given, and search for what it calls and for who calls it. Then hand in a
draft with `try_plant`. It runs your witness and check, and has a fresh reviewer read the pull
request blind. A draft that holds, and that the reviewer misses, is kept, and that ends your work.
Otherwise you hear why, and can mend it or try another. Each draft starts from the clean code.
Answer without a tool call only to give up.
"""


def _instructions(paths: Iterable[str]) -> str:
    """With an example in each language of these files."""
    parts, languages = [_INSTRUCTIONS], set(map(language_name, paths))
    for language in [each for each in _EXAMPLES if each in languages] or ["Python"]:
        name, script, witness, check = _EXAMPLES[language]
        parts.append(
            f"An example in {language}. Use the runner and the build that the project has.\n\n"
            f"witness: {witness}\ncheck: {check}\n{name}:\n```\n{script}\n```\n"
        )
    return "\n".join(parts)


def for_models(paths: Iterable[str]) -> str:
    return f"{_instructions(paths)}\n{_TOOLS}"


def for_folders(paths: Iterable[str], sources: str, out: str, plants: str) -> str:
    """For an agent or a person, who writes the folders."""
    return f"{_instructions(paths)}\n{_FOLDERS.format(sources=sources, out=out, plants=plants)}"


def assignment(path: str, number: int, taken: Sequence[str], tests: str | None) -> str:
    parts = [f"Write one plant in {path}, or failing that in a related file that has none."]
    parts.append(f"Look first for this kind of fact: {KINDS[number % len(KINDS)]}.")
    if tests:
        parts.append(f"The project's tests should still pass with it. They are run by: {tests}")
    if taken:
        parts.append("These plants exist, so use other facts:\n- " + "\n- ".join(taken))
    return "\n\n".join(parts) + "\n"
