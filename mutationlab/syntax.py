"""All that a defect class may import. docs/syntax.md describes each name."""

from mutationlab.python.source import Proposal, Source
from mutationlab.python.syntax.caching import per_file
from mutationlab.python.syntax.callees import Callee, calls_of, resolve
from mutationlab.python.syntax.conditions import holds, terms
from mutationlab.python.syntax.guards import negated, next_step, operands
from mutationlab.python.syntax.imports import imported, library_calls
from mutationlab.python.syntax.intent import docstring_prose, message, prose_above, prose_in, words
from mutationlab.python.syntax.kinds import annotation_of, kind_of, kind_of_targets
from mutationlab.python.syntax.layout import unindented, without_argument
from mutationlab.python.syntax.outside import is_from_outside, is_outside_text
from mutationlab.python.syntax.scopes import (
    assigned,
    bindings,
    dominates,
    is_read,
    latest,
    mentions,
    owner,
    parameters,
    reads,
)
from mutationlab.python.syntax.tree import (
    FUNCTIONS,
    LOOPS,
    Function,
    ancestors,
    called,
    dotted,
    enclosing,
    function_of,
    integer,
    is_none,
    is_within,
    last_name,
    position,
    shape,
    statement_of,
    steps,
    string,
)
from mutationlab.python.syntax.usage import (
    is_dereferenced,
    is_under_test,
    is_used_after,
    names_in,
    uses,
)

__all__ = [
    "FUNCTIONS",
    "LOOPS",
    "Callee",
    "Function",
    "Proposal",
    "Source",
    "ancestors",
    "annotation_of",
    "assigned",
    "bindings",
    "called",
    "calls_of",
    "docstring_prose",
    "dominates",
    "dotted",
    "enclosing",
    "function_of",
    "holds",
    "imported",
    "integer",
    "is_dereferenced",
    "is_from_outside",
    "is_none",
    "is_outside_text",
    "is_read",
    "is_under_test",
    "is_used_after",
    "is_within",
    "kind_of",
    "kind_of_targets",
    "last_name",
    "latest",
    "library_calls",
    "mentions",
    "message",
    "names_in",
    "negated",
    "next_step",
    "operands",
    "owner",
    "parameters",
    "per_file",
    "position",
    "prose_above",
    "prose_in",
    "reads",
    "resolve",
    "shape",
    "statement_of",
    "steps",
    "string",
    "terms",
    "unindented",
    "uses",
    "without_argument",
    "words",
]
