"""JSON that a person wrote, where a repeated name is a slip that must not pass in silence."""

import json
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError
from mutationlab.system import strictjson

FORMAT = 1


def parse(path: Path, text: str) -> Any:
    def table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in pairs:
            if name in found:
                owner = f"check {found['id']!r}: " if "id" in found else ""
                raise MutationLabError(f"{path}: {owner}{name!r} is given twice")
            found[name] = value
        return found

    try:
        value = json.loads(text, object_pairs_hook=table)
        strictjson.loads(text)  # It refuses NaN and absurd numbers.
    except json.JSONDecodeError as error:
        raise MutationLabError(f"{path}:{error.lineno}: not valid JSON: {_hint(error)}") from None
    except (ValueError, RecursionError) as error:
        raise MutationLabError(f"{path}: not valid JSON: {error}") from None
    return value


def _hint(error: json.JSONDecodeError) -> str:
    here = error.doc[error.pos : error.pos + 1]
    if "escape" in error.msg:
        return "write each backslash twice"
    if here in ("/", "#"):
        return "JSON has no comments"
    if here in ("}", "]") and error.doc[: error.pos].rstrip().endswith(","):
        return "remove the comma before the closing bracket"
    return error.msg


def drop_format(path: Path, table: dict[str, Any]) -> None:
    """These files may leave `format` out, since people type them."""
    version = table.pop("format", FORMAT)
    if version not in (FORMAT, str(FORMAT)):
        advice = "upgrade mutationlab" if type(version) is int and version > FORMAT else "remove it"
        raise MutationLabError(f"{path}: format must be {FORMAT}, not {version!r:.60}; {advice}")
