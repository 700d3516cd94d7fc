"""Packs that were copied from release 0.1 import these. New ones use `mutationlab.syntax`."""

from mutationlab.python.source import Direction, Source
from mutationlab.python.source import Proposal as Edit

__all__ = ["Direction", "Edit", "Source"]
