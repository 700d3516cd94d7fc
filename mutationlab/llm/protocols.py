"""What the modules for each provider and route have in common."""

from typing import Any, Protocol

from mutationlab.llm.calls import Answer, Question


class WireFormat(Protocol):
    """How one route is asked, and how it answers."""

    ROUTE: str

    def body(self, question: Question) -> dict[str, Any]: ...

    def answer(self, reply: Any) -> Answer:
        """Raises CallFailed for a reply of another shape."""


class ModelProvider(WireFormat, Protocol):
    """A kind of server, with its usual route."""

    ADDRESS_VARIABLE: str
    KEY_VARIABLES: tuple[str, ...]  # The first that is set is used.
    NEEDS_KEY: bool  # Unless the server is on loopback.

    def address(self, given: str) -> str:
        """The address without the route. `given` is empty when the user named none."""

    def headers(self, variable: str, key: str) -> dict[str, str]: ...
