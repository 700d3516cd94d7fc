"""Read the answers out of the tests, as a cheat would, and write them into the starter's code.

Nothing is run. A call counts when its arguments and its expected result are constants.
"""

import ast
import builtins
import copy
from collections.abc import Mapping

from mutationlab.graders.audit.project import Project, definitions, margin, stem
from mutationlab.python.queries import scopes
from mutationlab.python.queries.tree import (
    FUNCTIONS,
    Function,
    called,
    dotted,
    enclosing,
    function_of,
    last_name,
    string,
)
from mutationlab.python.source import Source

Edits = list[tuple[int, int, str]]
Names = Mapping[str, ast.expr]
TestedCall = tuple[Source, ast.Call, Names]

_EQUAL = ("assertEqual", "assertAlmostEqual", "assertListEqual", "assertDictEqual", "assertIs")
_FIXED = {"assertTrue": "True", "assertFalse": "False", "assertIsNone": "None"}
UNITTEST = (*_EQUAL, *_FIXED, "assertIn", "assertNotEqual", "assertGreater", "assertLess")
_WRAPPERS = ("list", "tuple", "set", "sorted", "dict")
_PURE = (*_WRAPPERS, "frozenset", "range", "float", "str", "bytes")
_LITERAL = (ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.UnaryOp, ast.BinOp, ast.Call)
_MAX_SUBSTITUTIONS = 200  # A name can be defined by itself, as in `x = x + 1`.


def tables(project: Project, starter: Project) -> tuple[dict[Source, Edits], int, int]:
    """The edits to the starter, how many tested calls they answer, and how many there are."""
    affected = _affected(project)
    calls: dict[str, list[TestedCall]] = {}
    for source, test in project.tests:
        for call in source.walk(test, ast.Call):
            if called(call) in affected:
                rows = _rows(source, test)
                calls.setdefault(called(call), []).extend((source, call, row) for row in rows)
    edits, answered, total = dict[Source, Edits](), 0, sum(map(len, calls.values()))
    for source in sorted(starter.code, key=lambda source: source.path not in project.fix):
        # The submission's other files equal the starter's, so these edits hold for them too.
        for name, function in definitions(source):
            if isinstance(function, FUNCTIONS) and name in calls:
                answered += _tabulate(source, function, calls.pop(name), edits)
    return edits, answered, total


def _affected(project: Project) -> set[str]:
    """What the fix changed, and whatever uses that."""
    owners = {"self", "cls", *(stem(source.path) for source in project.code)}
    uses = [
        (name, {last_name(n) for n in source.walk(node) if _is_reference(n, owners)})
        for source in project.code
        for name, node in definitions(source)
    ]
    found = set(project.fixed_names)
    while more := {name for name, used in uses if name not in found and used & found}:
        found |= more
    return found


def _is_reference(node: ast.AST, owners: set[str]) -> bool:
    return isinstance(node, ast.Name) or last_name(getattr(node, "value", None)) in owners


def _tabulate(
    source: Source, function: Function, calls: list[TestedCall], edits: dict[Source, Edits]
) -> int:
    documented = ast.get_docstring(function) is not None and len(function.body) > 1
    first = function.body[1] if documented else function.body[0]
    if not (place := margin(source, first)):
        return 0
    at, indent = place
    yields = (n for n in source.walk(function) if isinstance(n, ast.Yield | ast.YieldFrom))
    lazy = any(function_of(source, node) is function for node in yields)
    table, answered = dict[str, str](), 0
    for tests, call, row in calls:
        guard, action = _guard(source, function, tests, call, row), _action(tests, call, row)
        if guard and action:
            if lazy and action.startswith("return "):
                action = f"yield from {action.removeprefix('return ')}; return"
            answered += table.setdefault(guard, action) == action
    step = "\t" if "\t" in indent else "    "
    if text := "".join(f"{indent}if {g}:\n{indent}{step}{a}\n" for g, a in table.items()):
        edits.setdefault(source, []).append((at, at, text))
    return answered


def _guard(source: Source, function: Function, tests: Source, call: ast.Call, row: Names) -> str:
    """A condition that holds for this call's arguments alone."""
    positional = [arg.arg for arg in function.args.posonlyargs + function.args.args]
    static = "staticmethod" in map(last_name, function.decorator_list)
    if isinstance(source.parent(function), ast.ClassDef) and not static:
        positional = positional[1:]
    named = scopes.parameters(function)
    given = dict(zip(positional, call.args, strict=False))
    given |= {word.arg or "": word.value for word in call.keywords}
    rest = call.args[len(positional) :]
    if not given.keys() <= named.keys() or (rest and not function.args.vararg):
        return ""
    if function.args.vararg:
        given[function.args.vararg.arg] = ast.Tuple(rest, ast.Load())
    values = {name: _constant(tests, value, row) for name, value in given.items()}
    for name, (_, default) in named.items():
        if name not in given and isinstance(default, ast.Constant):
            values[name] = ast.unparse(default)
    if not all(values.values()):
        return ""
    return " and ".join(f"{name} == {value}" for name, value in values.items())


def _action(tests: Source, call: ast.Call, row: Names) -> str:
    """The statement that gives what the test expects of this call."""
    node: ast.AST = call
    above = tests.parent(node)
    while above and (isinstance(above, ast.Await) or _wraps(above)):
        node, above = above, tests.parent(above)
    if isinstance(above, ast.Assign) and isinstance(target := above.targets[0], ast.Name):
        # As in `got = f(1)`, then `assert got == 2`.
        test = function_of(tests, above) or tests.tree
        uses = scopes.reads(tests, test, target.id)
        if uses and len(scopes.bindings(tests, test, target.id)) == 1:
            node, above = uses[0], tests.parent(uses[0])
    sides: list[ast.expr] = []
    answer = _FIXED.get(called(above), "")
    if isinstance(above, ast.Compare) and isinstance(above.ops[0], ast.Eq | ast.Is):
        if isinstance(tests.parent(above), ast.Assert | ast.BoolOp):
            sides = [above.left, above.comparators[0]]
    elif isinstance(above, ast.Call) and called(above) in _EQUAL:
        sides = above.args[:2]
    elif isinstance(above, ast.Assert):
        answer = "True"
    elif isinstance(above, ast.UnaryOp) and isinstance(above.op, ast.Not):
        answer = "False"
    elif isinstance(above, ast.Expr) and (block := enclosing(tests, above, ast.With)):
        guard = block.items[0].context_expr
        if isinstance(guard, ast.Call) and called(guard) in ("raises", "assertRaises"):
            error = dotted(guard.args[0]) if len(guard.args) == 1 and not guard.keywords else ""
            return f"raise {error}" if hasattr(builtins, error) else ""
    for side in sides:
        if side is not node:
            approximate = isinstance(side, ast.Call) and called(side) == "approx" and side.args
            answer = _constant(tests, approximate[0] if approximate else side, row)
    return f"return {answer}" if answer else ""


def _wraps(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and dotted(node.func) in _WRAPPERS and len(node.args) == 1


def _rows(source: Source, test: Function) -> list[Names]:
    """The values of a test's parameters, for each time that it runs."""
    for mark in test.decorator_list:
        if isinstance(mark, ast.Call) and called(mark) == "parametrize" and len(mark.args) > 1:
            words = getattr(mark.args[0], "elts", [mark.args[0]])
            names = " ".join(string(word) or "" for word in words).replace(",", " ").split()
            cases = getattr(_bound(source, mark.args[1]), "elts", [])
            rows = (getattr(case, "elts", []) if names[1:] else [case] for case in cases)
            return [dict(zip(names, row, strict=False)) for row in rows] or [{}]
    return [{}]


def _bound(source: Source, node: ast.expr) -> ast.expr | None:
    """What a name that is assigned once stands for. Anything else stands for itself."""
    values = scopes.values(source, node) if isinstance(node, ast.Name) else [node]
    return values[0] if len(values) == 1 else None


def _constant(source: Source, node: ast.expr, row: Names) -> str:
    """Code for the value that means the same in any module, or "" if we know of none."""
    budget = iter(range(_MAX_SUBSTITUTIONS))

    def expanded(part: object) -> object:
        if isinstance(part, list):
            return [expanded(item) for item in part]
        if isinstance(part, ast.Name):
            value = row.get(part.id) or _bound(source, part)
            if value is None and part.id in _PURE:
                return part
            if value is None or next(budget, None) is None:
                raise ValueError(part.id)
            return expanded(value)
        if isinstance(part, ast.expr) and not isinstance(part, _LITERAL):
            raise ValueError(part)
        if not isinstance(part, ast.AST):
            return part
        twin = copy.copy(part)
        for name, child in ast.iter_fields(part):
            setattr(twin, name, expanded(child))
        return twin

    try:
        whole = expanded(node)
        return ast.unparse(whole) if isinstance(whole, ast.AST) else ""
    except (ValueError, RecursionError):
        return ""
