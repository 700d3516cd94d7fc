"""How long work tells its caller what is going on."""


class Progress:
    """Says nothing. The command line has one that prints."""

    def note(self, text: str) -> None:
        """Something that the user should read once."""

    def step(self, label: str, done: int, total: int, errors: int | None = None) -> None:
        """`done` of `total` items of the work named `label` have ended."""


QUIET = Progress()
