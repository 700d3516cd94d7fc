"""Load the user's own Python: reviewers, defect classes and mutants."""

import sys
import types
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.system.files import sha256


def load_file(path: Path) -> types.ModuleType:
    """Run a file as a module. It is compiled here, so no bytecode lands in the user's folder."""
    name = f"_loaded_{sha256(bytes(path.resolve()))[:12]}"
    module = types.ModuleType(name)
    module.__file__ = str(path.resolve())
    sys.modules[name] = module  # Dataclasses look their module up by name.
    try:
        exec(compile(path.read_bytes(), module.__file__, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise MutationLabError(f"cannot load {path}: {describe(error)}") from None
    return module


def describe(error: BaseException) -> str:
    """An exception from the user's code, on one line."""
    return " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")
