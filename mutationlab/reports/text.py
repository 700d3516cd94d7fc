"""Figures as text, and foreign text kept as text in terminals, Markdown, HTML and SVG."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence

from mutationlab.system.words import count

# Control characters, line separators, direction overrides and lone surrogates.
_HIDDEN = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
_UNSEEN, _UNSEEN_WITHIN_LINES = re.compile(f"[\n{_HIDDEN}]"), re.compile(f"[{_HIDDEN}]")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_MARKUP = re.compile(r"[\\`*\[\]|~$&<>]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@")
UNKNOWN = "-"  # Never a zero, which would read as a result.


def rate(value: float | None) -> str:
    return UNKNOWN if value is None else f"{round(value, 2) + 0.0:.2f}"


def interval(bounds: tuple[float, float] | None) -> str:
    return f"{rate(bounds[0])} to {rate(bounds[1])}" if bounds else UNKNOWN


def percent(value: float | None) -> str:
    return UNKNOWN if value is None else f"{round(100 * value)}%"


def mean(value: float) -> str:
    """A count, which has a fraction where it is the mean of several repeats."""
    return f"{value:,.1f}".removesuffix(".0")


def money(dollars: float | None) -> str:
    if dollars is None:
        return UNKNOWN
    if 0 < dollars < 0.00005:
        return "<$0.0001"
    needs_more_places = dollars < 1 and round(dollars, 2) != dollars
    return f"${dollars:.4f}" if needs_more_places else f"${dollars:,.2f}"


def escape_controls(text: str, limit: int | None = None) -> str:
    """One harmless line for any output: what cannot be seen is spelled out, as in `\\x1b`."""
    return _UNSEEN.sub(_spelled_out, _cut(text, limit))


def _spelled_out(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def _cut(text: str, limit: int | None) -> str:
    return text if limit is None or len(text) <= limit else text[: limit - 3] + "..."


def as_written(text: str) -> str:
    """As `escape_controls`, for a place that can show several lines."""
    return _UNSEEN_WITHIN_LINES.sub(_spelled_out, text.replace("\r\n", "\n").strip("\n"))


def shortened(names: Sequence[str], limit: int) -> list[str]:
    """Each loses its middle, and no more of it than lets all stay distinct."""
    while True:
        head = limit // 4
        tail = limit - head - 3
        short = [n if len(n) <= limit else f"{n[:head]}...{n[-tail:]}" for n in names]
        if len(set(short)) == len(set(names)):
            return short
        limit += 4


def markdown(text: str, limit: int | None = None) -> str:
    """Safe in a paragraph or a table cell."""
    return _MARKUP.sub(lambda m: _ENTITIES.get(m[0], "\\" + m[0]), escape_controls(text, limit))


def markdown_lines(text: str, limit: int) -> str:
    """For a table cell, which can break a line only by a tag."""
    return "<br>".join(map(markdown, as_written(_cut(text, limit)).split("\n")))


def markdown_code(text: str, limit: int | None = None) -> str:
    """A code span, or escaped text where renderers disagree about what a span protects."""
    shown = escape_controls(text, limit).strip()
    return markdown(shown) if not shown or re.search(r"[`|]|<[\w/!?]", shown) else f"`{shown}`"


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """The cells must be escaped already."""
    return [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]


def table(header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """A terminal table. The first `left` columns are words, and the rest are figures."""
    cells = [[escape_controls(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if header[0]:  # A table with an open corner needs no rule.
        cells.insert(1, ["-" * width for width in widths])
    return [
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    ]


class Markup(str):
    """Text that is safe to put in a page as it stands."""

    __slots__ = ()


def escaped(content: object) -> Markup:
    return (
        content
        if isinstance(content, Markup)
        else Markup(html.escape(escape_controls(str(content))))
    )


def written(text: str) -> Markup:
    """With its line breaks, for an element whose style shows them."""
    return Markup(html.escape(as_written(text)))


def with_code(text: str) -> Markup:
    """For our own sentences, which put commands between backticks."""
    return joined(tag("code", part) if n % 2 else part for n, part in enumerate(text.split("`")))


def joined(parts: Iterable[object], between: str = "") -> Markup:
    return Markup(between.join(map(escaped, parts)))


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """`class_` is class and `aria_label` is aria-label. None leaves an attribute out."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escaped(_short(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{pairs}>{joined(children)}</{name}>")


def _short(value: object) -> object:
    return f"{value:.1f}".removesuffix(".0") if isinstance(value, float) else value


def not_covered(lines: Mapping[str, int], replayed: bool) -> str:
    """`lines` are those of each language in which nothing is planted."""
    largest_first = sorted(lines, key=lambda name: (-lines[name], name))
    sizes = ", ".join(f"{count(lines[name], 'line')} of {name}" for name in largest_first)
    if replayed:
        return f"Not covered: {sizes}. No bug was mined there."
    return f"Not covered: {sizes}. Packs plant only in Python; --replay works in any language."
