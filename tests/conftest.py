import compileall
import os
import random
import signal
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from hypothesis import settings

FORGE_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# A CI job may start with Ctrl-C ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Where Python is told to write no bytecode, each command that a test starts would compile it all.
compileall.compile_dir(Path(__file__).parents[1] / "mutationlab", quiet=1)


@pytest.fixture(autouse=True)
def no_provider_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "OLLAMA_")) or name in FORGE_TOKENS:
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def no_kept_proofs(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / uuid4().hex))


@pytest.fixture(autouse=True)
def repeatable_secrets(monkeypatch, request):
    """Runs with no seed still differ from each other, but a test gets the same ones every time."""
    drawn = random.Random(request.node.name)
    monkeypatch.setattr("mutationlab.store.key.os", SimpleNamespace(urandom=drawn.randbytes))
