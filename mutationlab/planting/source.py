"""Packs that were copied from release 0.1 import these. New ones use `mutationlab.syntax`."""

from mutationlab.edit import Direction
from mutationlab.python.source import Proposal as Edit
from mutationlab.python.source import Source

__all__ = ["Direction", "Edit", "Source"]
