"""Every name that the classes of this release took from mutationlab."""

from mutationlab.planting.syntax import intent, scopes
from mutationlab.planting.source import Direction, Edit, Source
from mutationlab.planting.syntax.callees import Callee, calls_to, functions, resolve
from mutationlab.planting.syntax.conditions import holds, terms
from mutationlab.planting.syntax.excerpts import comments, followers, has_aligned_lines, is_looked_into, lines_after, lines_of
from mutationlab.planting.syntax.guards import negated, next_statement, operands
from mutationlab.planting.syntax.intent import comment_above, docstring, message, words
from mutationlab.planting.syntax.kinds import annotation_of, attributes, kind_of, kind_of_targets
from mutationlab.planting.syntax.scopes import assigned, bindings, dominates, in_file, is_read, latest, mentions, owner, parameters, position, reads
from mutationlab.planting.syntax.tree import FUNCTIONS, Function, LOOPS, ancestors, called, dotted, enclosing, function_of, integer, is_none, last_name, shape, siblings, statement_of, string
