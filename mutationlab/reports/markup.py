"""Build HTML and SVG so that text is escaped unless it is known to be markup."""

import html
from collections.abc import Iterable

from mutationlab.reports.text import plain


class Markup(str):
    """Text that is safe to put in a page as it stands."""

    __slots__ = ()


def escaped(content: object) -> Markup:
    return content if isinstance(content, Markup) else Markup(html.escape(plain(str(content))))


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
