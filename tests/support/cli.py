"""Run the real command line, and lay out small projects."""

import json
import os
import subprocess
import sys
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
PYTHON = f'"{Path(sys.executable).as_posix()}"'  # As a word of a command.


def environment(extra=None):
    return {**os.environ, "PYTHONPATH": str(REPO), "PYTHONIOENCODING": "utf-8", **(extra or {})}


def argv(*words):
    return [sys.executable, "-m", "mutationlab", *map(str, words)]


def cli(*words, cwd=None, env=None, status=0):
    """Run `mutationlab`, and insist on its exit status and on no traceback."""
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
