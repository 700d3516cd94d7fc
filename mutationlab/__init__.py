"""Test the tester: plant known defects in your own code, and score any reviewer on them."""

__version__ = "0.3.0.dev0"
__all__ = [
    "Batch",
    "Finding",
    "MutationLabError",
    "Reviewer",
    "author",
    "compare",
    "mutant",
    "plant",
    "rank",
    "review",
    "score",
]

TYPE_CHECKING = False  # Importing `typing` for it would slow every start.
if TYPE_CHECKING:
    from mutationlab.api import author, compare, plant, rank, review, score
    from mutationlab.batch import Batch, Finding, Reviewer
    from mutationlab.errors import MutationLabError
    from mutationlab.graders.audit.plan import mutant
else:
    _HOMES = {
        **dict.fromkeys(("author", "compare", "plant", "rank", "review", "score"), "api"),
        **dict.fromkeys(("Batch", "Finding", "Reviewer"), "batch"),
        "MutationLabError": "errors",
        "mutant": "graders.audit.plan",
    }

    def __getattr__(name: str) -> object:
        """Load on first use, so that the command line imports only what one command needs."""
        if name not in _HOMES:
            raise AttributeError(f"module 'mutationlab' has no attribute {name!r}")
        return getattr(__import__(f"mutationlab.{_HOMES[name]}", fromlist=[name]), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
