"""Outside programs. CI sets MUTATIONLAB_REQUIRE_TOOLS, so that a missing one is a failure."""

import os
import shutil
import sys
from pathlib import Path

import pytest

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


def tool(*names):
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    if found is None:
        (pytest.fail if os.environ.get("MUTATIONLAB_REQUIRE_TOOLS") else pytest.skip)(
            f"no {names[0]}"
        )
    return Path(found).as_posix()
