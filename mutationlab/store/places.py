"""Where a run's answers lie on this machine, so that a later `review` can hide them."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from mutationlab.errors import MutationLabError
from mutationlab.store.judgments import JUDGMENTS
from mutationlab.store.key import beside_key
from mutationlab.store.manifest import FORMAT, is_run, read_stored
from mutationlab.system.files import pretty, realpath, write_atomic

LOCAL = ".local"  # Nothing in it is sealed or committed, and a run works without it.


def note_places(run: Path, places: Iterable[Path]) -> None:
    stored = {"format": FORMAT, "places": sorted({str(realpath(place)) for place in places})}
    write_atomic(run / LOCAL / ".gitignore", "*\n")
    write_atomic(run / LOCAL / "places.json", pretty(stored))


def places_of_answers(run: Path, key: Path | None, reused: Path | None) -> list[Path]:
    """Those that `plant` noted, and the runs beside this one, which hold the same clean files."""
    places = (
        [key, *(beside_key(run, key, name) for name in ("plan.json", JUDGMENTS))] if key else []
    )
    places += [reused] if reused else []
    if (noted := run / LOCAL / "places.json").exists():
        match read_stored(noted):
            case {"places": list(paths)} if all(isinstance(path, str) for path in paths):
                places += filter(os.path.exists, map(Path, paths))
            case _:
                raise MutationLabError(f"{noted}: damaged; remove it, and run `plant` again")
    places += filter(is_run, [realpath(run).parent])  # A folder of runs has reports of its own.
    with contextlib.suppress(OSError):
        places += (each for each in realpath(run).parent.iterdir() if is_run(each))
    return [place for place in places if realpath(place) != realpath(run)]
