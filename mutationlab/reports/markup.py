"""Build HTML and SVG so that text is escaped unless it is known to be markup."""

import html
from collections.abc import Iterable

from mutationlab.reports.text import as_written, plain


class Markup(str):
    """Text that is safe to put in a page as it stands."""

    __slots__ = ()


def escaped(content: object) -> Markup:
    return content if isinstance(content, Markup) else Markup(html.escape(plain(str(content))))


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
