"""Tell a change of wording from a change of meaning, in a string of any language."""

import re

# The names of functions that only say something to a person.
SAYING = re.compile(
    r"(?i)_|n?gettext\w*|s?echo|(print|log|warn|debug|info|error|fatal|panic)(f|ln|ing)?"
    r"|fail|exception|critical|throw|raise"
)
_PLACEHOLDER = re.compile(r"%\S|\{\w*")


def is_wording(old: str, new: str, is_message: bool) -> bool:
    if _PLACEHOLDER.findall(old) != _PLACEHOLDER.findall(new):
        return False  # A wrong placeholder crashes.
    if all(re.fullmatch(r"v?\d+(\.\w+)+", text) for text in (old, new)):
        return True
    is_prose = re.search(r"[A-Za-z]{2,},? [A-Za-z]{2,}", f"{old}\n{new}") is not None
    return is_message or is_prose or "".join(old.split()) == "".join(new.split())
