"""Finding sites takes work in proportion to a function's length. Calls are counted, not timed."""

import cProfile
import itertools
import re
import textwrap

import pytest

from mutationlab.bugs.packs import BUNDLED_PACKS, load_packs
from mutationlab.bugs.sites import sites_in

CLASSES = load_packs(BUNDLED_PACKS)
HEAD = """\
class Shop:
    def move(self, old_name, new_name, limit=None):
        return self.rename(old_name, new_name, limit)

    async def wait(self):
        return self.done()

    async def total_rows(self, rows, limit, load, count: int, old_name, new_name, start=None):
        \"\"\"Return the rows, sorted. The count must be at least 1.\"\"\"
"""
# `N` stands for a number: the same in each copy, or a new one.
BLOCKS = {
    "guards": "if countN < 1:\n    raise ValueError('countN must be at least 1')",
    "limits": "if len(rowsN) > self.limitN:\n    raise ValueError(f'at most {self.limitN} rows')",
    "missing": "xN = load(N)\nif xN is None:\n    raise TypeError('xN is missing')\nload(xN)",
    "defaults": "if xN_count is None:\n    xN_count = 5",
    "empty": "xN = rows.split()\nif not xN:\n    return 1\nload(xN[0])",
    "slices": "xN = rows[:limit]\nyN = rows[limit:]\nzN = xN[:N]",
    "strings": "xN = rows.lower()\nif xN == 'ab':\n    yN = f'got {xN}'",
    "sorting": "xN = sorted(set(rows))\nfor row in xN:\n    rows.append(row)",
    "handlers": "try:\n    xN = load(N)\nexcept KeyError:\n    xN = 0",
    "returns": "total_rows = []\nxN = []\nif load(N):\n    return total_rows",
    "copies": "xN = rows.copy()\nxN.append(1)\nself.xN = dict(rows)",
    "calls": "self.move(old_name, new_name, limit=limit)\nload(a=rows, rows=rows, limit=limit)",
    "awaits": "xN = await self.wait()\nif xN:\n    load(1)",
    "counters": "self.xN_count = 0\nself.xN_count += count\ncount += 1",
    "skips": "if row == N:\n    continue\nxN = row + 1\nrows.append(xN)",
    "stops": "if row > N:\n    xN = row\n    break",
    "keys": "if 'kN' in rows:\n    load(rows['kN'])\nelse:\n    load(0)",
    "files": "with open(rows, encoding='utf-8') as fileN:\n    load(fileN.read())",
    "closures": "def stepN(rows, limit=None):\n    return rows[:limit]\nstepN(rows, limit)",
}


def long_function(block, lines, numbered, layout):
    copies = range(lines // (block.count("\n") + 1))
    parts = [re.sub("N(?!one)", str(n + 2) if numbered else "2", block) for n in copies]
    if layout == "chain":
        heads = itertools.chain(["if"], itertools.repeat("elif"))
        parts = [f"{next(heads)} load(start):\n{textwrap.indent(part, '    ')}" for part in parts]
    body = "\n".join(parts)
    if layout == "loop" or "continue" in block or "break" in block:
        body = f"for row in rows:\n{textwrap.indent(body, '    ')}"
    return f"{HEAD}{textwrap.indent(body, ' ' * 8)}\n".encode()


def calls_made(data):
    with cProfile.Profile(builtins=False) as profile:
        sites_in("a.py", data, CLASSES)
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("layout", ["flat", "loop", "chain"])
@pytest.mark.parametrize("numbered", [False, True], ids=["one name", "many names"])
@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_twice_the_lines_take_about_twice_the_work(block, numbered, layout):
    sites_in("a.py", HEAD.encode(), CLASSES)  # The first scan loads the classes.
    # Both lengths are past those at which the helpers stop rereading a function.
    short, long = (calls_made(long_function(block, n, numbered, layout)) for n in (120, 240))
    assert long < 2.3 * short
