"""The command line in this process, for tests that would spend most of their time starting it."""

import contextlib
import io
import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

from mutationlab.cli.main import main


def quick_cli(*words, cwd=".", env=None, status=0):
    """As `cli`. It runs on a thread of its own, where it leaves our signal handlers alone."""
    out, err = io.StringIO(), io.StringIO()
    with (
        contextlib.chdir(cwd),
        mock.patch.dict(os.environ, env or {}),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        ThreadPoolExecutor(1) as thread,
    ):
        ended_with = thread.submit(main, [str(word) for word in words]).result()
    assert ended_with == status, out.getvalue() + err.getvalue()
    return SimpleNamespace(stdout=out.getvalue(), stderr=err.getvalue())
