"""Fuzz the reply reader: no input may crash it, or take more than a second.

Not part of CI. It needs `pip install atheris`, and runs from the repository's root:

    PYTHONPATH=. python tests/benchmarks/fuzz_replies.py -max_total_time=600 CORPUS_FOLDER
"""

import sys
import time

import atheris

with atheris.instrument_imports(include=["mutationlab.replies"]):
    from mutationlab.replies.parse import FORMATS, parse_reply
    from mutationlab.store.journal import JournalSettings, ReviewRecord

FILES = dict.fromkeys(("a.py", "pkg/my mod.py", "a.js", "a.ts", "a.go"), b"one\ntwo\n")
EXITS = (0, None, 1, 2)


def read_one(data):
    """The first byte chooses the exit status and the second the format. A NUL starts stderr."""
    if len(data) < 2:
        return
    out, _, err = data[2:].decode(errors="replace").partition("\0")
    record = ReviewRecord(raw=out, stderr=err, exit=EXITS[data[0] % 4], truncated=data[0] > 240)
    wanted = FORMATS[data[1]] if data[1] < len(FORMATS) else "auto"
    started = time.process_time()
    read = parse_reply(record, JournalSettings(reply_format=wanted), FILES)
    assert time.process_time() - started < 1
    assert (read.findings is None) != (read.error is None)


if __name__ == "__main__":
    atheris.Setup(sys.argv, read_one)
    atheris.Fuzz()
