"""Packs that were copied from release 0.1 import these. New ones use `mutationlab.syntax`."""

import sys

from mutationlab.python.syntax import (
    callees,
    conditions,
    excerpts,
    guards,
    intent,
    kinds,
    scopes,
    tree,
)

# This makes `from mutationlab.planting.syntax.tree import ...` work, as `os.path` does for `os`.
for module in (callees, conditions, excerpts, guards, intent, kinds, scopes, tree):
    sys.modules[f"{__name__}.{module.__name__.rpartition('.')[2]}"] = module
