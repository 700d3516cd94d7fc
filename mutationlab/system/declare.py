"""Declare an option as a field of a dataclass, and read the declarations back."""

from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto
from typing import Any, ClassVar, Self

from mutationlab.errors import MutationLabError
from mutationlab.system import values


class Form(Enum):
    ONE = auto()
    SWITCH = auto()
    COMMAS = auto()  # A list, as in A,B.
    MANY = auto()  # A list, from a flag that repeats.
    LAYERS = auto()  # The same, but flags add to the configuration and do not replace it.


class OnResume(Enum):
    """What happens when a command goes on with stored work."""

    FREE = auto()  # Any value will do.
    FIXED = auto()  # Another value than the stored one is refused.
    REMEMBERED = auto()  # The stored value holds until another is given.


@dataclass(frozen=True)
class Option:
    default: Any
    metavar: str
    help: str
    check: Callable[[Any], Any] = values.text
    form: Form = Form.ONE
    on_resume: OnResume = OnResume.FREE
    reviewers: tuple[str, ...] = ()  # The kinds of reviewer for which it is FIXED.
    flag: str = ""  # By default its name, with - for _.
    name: str = ""
    group: str = ""  # Its heading in --help.

    def checked(self, value: Any) -> Any:
        """From Python or TOML, where one value may stand for a list of it."""
        if self.form is Form.SWITCH:
            return bool(value)
        if self.form is Form.ONE:
            return self.check(value)
        is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
        items = [self.check(item) for item in (value if is_list else [value])]
        return [name for item in items for name in item] if self.form is Form.COMMAS else items


def option(default: Any, *more: Any, **named: Any) -> Any:
    """A dataclass field. The arguments are those of `Option`."""
    return field(default=default, metadata={Option: Option(default, *more, **named)})


def same_as(group: "type[Options]", name: str) -> Any:
    """A field for an option that another group declares."""
    declared = next(each for each in fields(group) if each.name == name)
    return field(default=declared.default, metadata=declared.metadata)


def switch(help: str, **named: Any) -> Any:
    return option(False, "", help, form=Form.SWITCH, **named)


@dataclass(frozen=True)
class Options:
    """A group of options. A subclass of several groups has all their options."""

    heading: ClassVar[str] = ""

    @classmethod
    def declared(cls) -> list[Option]:
        found = []
        for each in fields(cls):
            declared = each.metadata[Option]
            home = next(group for group in cls.__mro__ if each.name in vars(group))
            flag = declared.flag or each.name.replace("_", "-")
            found.append(replace(declared, name=each.name, flag=flag, group=vars(home)["heading"]))
        return found

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Take this group's options from a Python call. None stands for the default."""
        chosen = {}
        for each in cls.declared():
            if keywords[each.name] is not None:
                try:
                    chosen[each.name] = each.checked(keywords[each.name])
                except ArgumentTypeError as error:
                    raise MutationLabError(f"{each.name}: {error}") from None
        return cls(**chosen)
