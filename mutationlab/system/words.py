"""Small helpers for messages."""


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def tail(text: str, limit: int = 300) -> str:
    """The end of a program's output, on one line."""
    line = " ".join(text[-20 * limit :].split())
    return line if len(line) <= limit else "..." + line[-limit:]
