"""Search a submission for a pattern, in a process of its own: only that can stop a slow regex."""

import json
import re
import sys
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.graders.rubric.scorecard import TAIL, Checked, all_or_nothing
from mutationlab.graders.submissions import SubmissionFiles
from mutationlab.system import process
from mutationlab.system.words import count, tail

MAX_FILE_BYTES = 10_000_000
_MOST = 20
_SHOWN = 4
_START = f"import sys; sys.path.append(sys.argv[1]); from {__name__} import _search; _search()"


def search(listing: SubmissionFiles, pattern: str, budget: float) -> Checked:
    # The submission's history is not its code, unless a link brings it in.
    linked = any(target.split("/")[0] == ".git" for target in listing.links.values())
    own = {
        n: size for n, size in sorted(listing.files.items()) if linked or not n.startswith(".git/")
    }
    large = [name for name, size in own.items() if size > MAX_FILE_BYTES]
    names = [name for name, size in own.items() if size <= MAX_FILE_BYTES]
    argv = [sys.executable, "-I", "-S", "-B", "-c", _START, str(Path(__file__).parents[3])]
    task = json.dumps([str(listing.root), names, pattern]).encode()
    done = process.run(argv, stdin=task, timeout=budget)
    if done.code and not done.timed_out:
        reason = tail(done.err.decode(errors="replace").strip().rpartition("\n")[2])
        raise MutationLabError(f"{listing.root}: the search failed: {reason}")
    matches = [json.loads(line) for line in done.out.split(b"\n")[:-1]]
    note = f"no match in {count(len(names), 'file')}"
    if done.timed_out:
        note = f"the search timed out after {budget:g} s"
    elif matches:
        note = count(len(matches), "match", "matches")
        if len(matches) == _MOST:
            note += " or more"
    note += f"; {count(len(large), 'file')} too large to search" if large else ""
    lines = [f"{match['file']}:{match['line']}: {match['start']}..." for match in matches]
    lines += [f"{name}: too large to search" for name in large]
    ok = not matches and not done.timed_out
    status = 0 if ok else 1
    code = None if done.timed_out else status
    details = {"matches": matches, "too_large": large}
    return Checked(all_or_nothing(ok), ok, note, "\n".join(lines)[:TAIL], code, details)


def _search() -> None:
    root, names, pattern = json.loads(sys.stdin.buffer.read())
    compiled, left = re.compile(pattern, re.MULTILINE), _MOST
    for name in names:
        text = Path(root, name).read_bytes().decode("utf-8-sig", "replace")
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        for match in compiled.finditer(text):
            line = text.count("\n", 0, match.start()) + 1
            start = match[0][: min(_SHOWN, len(match[0]) // 2)]  # The rest may be a secret.
            print(json.dumps({"file": name, "line": line, "start": start}), flush=True)
            if not (left := left - 1):
                return
