"""Whether the commit that wrote a fix's lines is to blame for the bug in them."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import dropwhile
from pathlib import Path

from mutationlab.bugs.fix_commits import SkipReason
from mutationlab.bugs.outline import KEYWORD, function_around, running_lines, without_imports
from mutationlab.bugs.replay.trace import TracedFix
from mutationlab.edit import Edit, hunks_between
from mutationlab.languages import is_code, is_copied, is_test, language_of, names_in
from mutationlab.project import history
from mutationlab.project.history import Commit

_TOKEN = re.compile(r"\w+|[^\s\w,;]")
_AROUND = 4  # Tokens on each side, by which moved code is known.
_MOST_TOKENS = 1500  # A longer stretch is a rewriting, and takes long to align.


def _tokens(lines: Sequence[str], numbers: range | None = None) -> list[str]:
    """Less what formatters choose. Words within strings are tokens too."""
    chosen = lines if numbers is None else lines[max(0, numbers.start - 1) : numbers.stop - 1]
    return _TOKEN.findall("\n".join(chosen).replace("'", '"'))


def is_older(path: str, twin: bytes, edit: Edit, versions: Sequence[tuple[bytes, bytes]]) -> bool:
    """Whether the commit only kept, moved or renamed half or more of what the fix repairs.

    `versions` are the files before and after the commit, the one with the bug first.
    """
    fixed = without_imports(running_lines(path, twin))
    base, buggy = (without_imports(running_lines(path, data)) for data in versions[0])
    olds, news = (
        b"\n".join(side).decode(errors="replace").replace("'", '"')
        for side in zip(*versions, strict=True)
    )
    ours = _tokens(buggy)
    kept = _kept_tokens(base, buggy, edit.lines)

    def was_there(start: int, end: int) -> bool:
        place = range(start, end) if start < end else range(start - 1, end + 1)
        if all(at in kept and kept[at] - at == kept[place[0]] - place[0] for at in place):
            return True
        # Or it moved here. A name that is new may stand for any, unless the fix is about it.
        near = ours[max(0, start - _AROUND) : end + _AROUND]
        fresh = {t for t in near if t.isidentifier() and not re.search(rf"{t}\b", olds)}
        fresh.difference_update(ours[start:end])
        pieces = (r"\w+" if token in fresh else re.escape(token) for token in near)
        pattern = r"[\s,;]*+".join(dropwhile(r"\w+".__eq__, pieces))
        return 0 < len(re.findall(pattern, olds)) >= len(re.findall(pattern, news))

    verdicts = {place: was_there(*place) for place in _repaired(fixed, buggy, edit)}
    # Tokens that the fix does away with say more than those that it only moves or builds on.
    lost = Counter(_tokens([edit.after])) - Counter(_tokens([edit.before]))
    taken = [was for (start, end), was in verdicts.items() if any(map(lost.get, ours[start:end]))]
    deciding = taken if taken and not any(taken) else list(verdicts.values())
    return any(deciding) and 2 * sum(deciding) >= len(deciding)


def _repaired(fixed: Sequence[str], buggy: Sequence[str], edit: Edit) -> Iterator[tuple[int, int]]:
    """Where the fix takes tokens away or puts some in, counted in the buggy file's tokens."""
    above, line = 0, 1
    for hunk in edit.hunks:
        above += len(_tokens(buggy, range(line, hunk.planted.start)))
        old, new, line = _tokens(buggy, hunk.planted), _tokens(fixed, hunk.twin), hunk.planted.start
        for step, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            if step != "equal" and {*old[a:b], *new[c:d]} - {")", "}", "end"}:
                yield above + a, above + b


def _kept_tokens(base: Sequence[str], buggy: Sequence[str], lines: Sequence[int]) -> dict[int, int]:
    """For the tokens near these lines that the commit left or renamed, a rank in the old file."""
    kept: dict[int, int] = {}
    for hunk in hunks_between(list(map(str.strip, base)), list(map(str.strip, buggy))):
        was, now = (range(max(1, n.start - 1), n.stop + 1) for n in (hunk.twin, hunk.planted))
        if not any(line in now for line in lines):
            continue
        old, new = _tokens(base, was), _tokens(buggy, now)
        if len(old) + len(new) > _MOST_TOKENS:
            continue
        had = Counter(_tokens(base, function_around(base, hunk.twin.start)))
        has = Counter(_tokens(buggy, function_around(buggy, lines[0])))
        for _, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            # One changed mention is another name. A rename changes them all.
            is_swap = b - a == d - c == 1 and new[c].isidentifier()
            if is_swap and not has[old[a]] and has[new[c]] >= had[old[a]] > 1:
                old = [new[c] if token == old[a] else token for token in old]
        above = len(_tokens(buggy[: now.start - 1]))
        for a, c, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
            if size > 2:  # Fewer are equal by chance.
                kept |= {above + c + n: a + n for n in range(size)}
    return kept


_ASSIGNED = re.compile(r"(?m:^[\w \t,()]+ (?=:?= ))")
_PARAMETERS = r"\(((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+)\)"
_DEFINITION = re.compile(
    # A constant, at the top level.
    r"\n(?:(?:export |pub |#)?(?:(?:const|let|var|val|static|define) )?(\w++)"
    r"(?: *[:=](?![:=])| (?=\d))(.*)"
    r"|[ \t]*+(?:(?:export|default|async|pub\S*) )*+"
    rf"(?:{KEYWORD} (?:\([^)]*\) )?(\w++)[^(\n]*+{_PARAMETERS}"
    # A method, in a language with no keyword for it.
    r"|(?!(?:if|for|while|switch|match|return|else)\b)(?:(?>[\w<>\[\],?*&]+) )*+"
    rf"(\w++){_PARAMETERS}[\w :<>\[\],|]*+\s*+\{{"
    # A type or a member.
    r"|(?:self\.|this\.|@|(?:(?:class|type|struct|enum|const|va[lr]|public|private|protected"
    r"|static|final|readonly|get)(?: [\w<>\[\]?]+)?? )+)?(\w++)(?:\??:| [={(A-Z*\[]|[;,]| \w+\n)))"
)


class Hindsight:
    """Tells what changed between a commit and its fix. It reads each version of a file once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._definitions: dict[str, bytes] = {}  # By blob, and packed, since there are many.

    def objection(
        self, traced: TracedFix, commit: Commit, buggy: bytes, lines: Sequence[int]
    ) -> SkipReason | None:
        """`buggy` is the commit's version of the file, with the bug on `lines`."""
        repair = traced.repair
        first, last = running_lines(traced.path, buggy), running_lines(repair.path, repair.buggy)
        fixed = running_lines(repair.path, repair.fixed)
        old = [last[n - 1] for hunk in repair.hunks for n in hunk.planted]
        new = [fixed[n - 1] for hunk in repair.hunks for n in hunk.twin]
        brought = names_in(new) - names_in(old) - names_in(_ASSIGNED.findall("\n".join(new)))
        text = "\n".join(first)
        unknown = {name for name in brought if not re.search(rf"{name}\b(?<!\w{name})", text)}
        then = _own_names([first[n - 1] for at in lines for n in function_around(first, at)])
        places = (function_around(last, hunk.planted.start) for hunk in repair.hunks)
        bound = _bound_names([last[n - 1] for place in places for n in place])
        later = _own_names([line for name in unknown for line in last if name in line])
        if brought & (bound - then) or unknown & later:
            return SkipReason.NEEDS_LATER_CODE
        before, after = self._changed_definitions(traced, commit, names_in([*old, *new]))
        if unknown & (after.keys() - before.keys()):
            return SkipReason.NEEDS_LATER_CODE
        passes_more = "".join(new).count(",") > "".join(old).count(",")
        for name in before.keys() & after.keys():
            pairs = [(was, now) for was in before[name] for now in after[name] if was and now]
            # More parameters break no call, unless the fix is to pass them.
            if pairs and not any(a == b or (b.startswith(a) and not passes_more) for a, b in pairs):
                return SkipReason.BROKE_LATER
        return None

    def _changed_definitions(
        self, traced: TracedFix, commit: Commit, names: set[str]
    ) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
        """The shapes of these names at the commit and at its fix, in the files that differ."""
        fix = traced.repair.commit
        files = [
            file
            for file in history.files_between(self._root, commit.id, fix.parents[0])
            if language_of(file.path) is language_of(traced.path)
            if not is_test(file.path) and not is_copied(file.path)
        ]
        before = self._shapes([file.old_blob for file in files if file.old_path], names)
        after = self._shapes([file.new_blob for file in files if file.new_path], names)
        # The twin lacks what the fix declares in other files, too.
        edited = (file for file in fix.files if file.old_path and file.new_path)
        others = (file for file in edited if file.path != traced.repair.path)
        beside = [file for file in others if is_code(file.path) and not is_test(file.path)]
        declared = self._shapes([file.new_blob for file in beside], names).keys()
        for name in declared - self._shapes([file.old_blob for file in beside], names).keys():
            after.setdefault(name, set())
        return before, after

    def _shapes(self, ids: Sequence[str], names: set[str]) -> dict[str, set[str]]:
        unread = [blob for blob in ids if blob not in self._definitions]
        for blob, data in history.contents(self._root, unread):
            rows = []
            for match in _DEFINITION.findall("\n" + data.decode(errors="replace")):
                constant, value, function, parameters, method, arguments, other = match
                head = f"({parameters or arguments}" if function or method else value
                rows.append(f"\0{constant or function or method or other}\1{head}")
            self._definitions[blob] = zlib.compress("".join(rows).encode(), 1)
        text = b"".join(zlib.decompress(self._definitions[blob]) for blob in ids).decode()
        shapes: dict[str, set[str]] = {}
        either = "|".join(name for name in names if len(name) > 2)
        for name, head in re.findall(f"\0({either})\1([^\0]*)", text):
            shapes.setdefault(name, set()).add(_shape(head))
        return shapes


def _shape(head: str) -> str:
    """A constant's value or a function's parameters, less layout, comments and annotations."""
    if not head.startswith("("):
        return re.sub(r"^[^=(]*=|\s|['\";]|<.*>|(?<=\w)\??:[^,=)]+", "", head) + ";" if head else ""
    flat = re.sub(r"\[.*\]|<.*>|(#|//).*", "", head)
    return re.sub(r"(?<=\w)\??:[^,=]+|\s|['\"]", "", flat).rstrip(",") + ","


def _own_names(lines: Sequence[str]) -> set[str]:
    """Less the members of other objects, which may be a library's."""
    return set(re.findall(r"(?:(?<![\w.])|(?<=self\.)|(?<=this\.))[^\W\d]\w*", "\n".join(lines)))


def _bound_names(lines: Sequence[str]) -> set[str]:
    """Roughly, the parameters and the variables of functions."""
    pattern = rf"\b{KEYWORD}\b[^{{]*?\)(?::|[^\n]*\{{)|\A.*|{_ASSIGNED.pattern}"
    return names_in(re.findall(pattern, "\n".join(lines)))
