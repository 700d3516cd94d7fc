"""What earlier releases stored, in today's terms. No other file knows an old format.

The values here are frozen. A stored run that lacks a setting had the default of its own release,
whatever today's default is.
"""

from collections.abc import Mapping
from typing import Any

# The planting settings that release 0.2 added, as a run of release 0.1 had them.
_PLAN_DEFAULTS: Mapping[str, Any] = {
    "--split": None,
    "--replay": None,
    "--plants-per-file": None,
}


def plan_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {**_PLAN_DEFAULTS, **stored}
