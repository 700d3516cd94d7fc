"""Run the real command line, and lay out small projects."""

import contextlib
import io
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from mutationlab.cli.main import main
from mutationlab.reviewers import function

REPO = Path(__file__).resolve().parents[2]
PYTHON = f'"{Path(sys.executable).as_posix()}"'  # As a word of a command.


def environment(extra=None):
    return {**os.environ, "PYTHONPATH": str(REPO), "PYTHONIOENCODING": "utf-8", **(extra or {})}


def argv(*words):
    return [sys.executable, "-m", "mutationlab", *map(str, words)]


def cli(*words, cwd=None, env=None, status=0):
    """Run `mutationlab` in this process, and insist on its exit status.

    It runs on a thread of its own, where it leaves our signal handlers alone. What it imports
    from the test's folders is forgotten afterwards, as a new process would not know it.
    """
    out, err, known = io.StringIO(), io.StringIO(), set(sys.modules)
    with (
        contextlib.chdir(cwd or "."),
        mock.patch.dict(os.environ, env or {}),
        mock.patch.object(sys, "path", list(sys.path)),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        ThreadPoolExecutor(1) as thread,
    ):
        try:
            ended_with = thread.submit(main, [str(word) for word in words]).result()
        except SystemExit as ended:
            ended_with = ended.code
    for name in sys.modules.keys() - known:
        if "pytest-of-" in (getattr(sys.modules[name], "__file__", None) or ""):
            del sys.modules[name]
    function._loaded.cache_clear()
    assert ended_with == status, out.getvalue() + err.getvalue()
    return SimpleNamespace(stdout=out.getvalue(), stderr=err.getvalue())


def spawned_cli(*words, cwd=None, env=None, status=0):
    """As `cli`, for tests that need a process: for its start, its limits or its real streams."""
    done = subprocess.run(
        argv(*words),
        cwd=cwd,
        env=environment(env),
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        check=False,
    )
    assert "\nTraceback" not in "\n" + done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def load(path):
    return json.loads(path.read_text(encoding="utf-8"))
