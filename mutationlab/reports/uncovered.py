"""What `sites`, `plant` and the reports say of code in which nothing is planted."""

from collections.abc import Mapping

from mutationlab.system.words import count


def not_covered(lines: Mapping[str, int], replayed: bool) -> str:
    """`lines` are those of each language in which nothing is planted."""
    largest_first = sorted(lines, key=lambda name: (-lines[name], name))
    sizes = ", ".join(f"{count(lines[name], 'line')} of {name}" for name in largest_first)
    if replayed:
        return f"Not covered: {sizes}. No bug was mined there."
    return f"Not covered: {sizes}. Packs plant only in Python; --replay works in any language."
