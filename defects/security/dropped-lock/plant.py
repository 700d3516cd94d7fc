"""A block loses the lock that its other users hold, or the transaction around its writes.

Planted: the block takes two steps to change something that another holder of the lock also changes.
Or two database writes run on one path.

Refused: the block is one atomic step. Another lock or transaction may still hold, as in a signal's
receiver. The block needs its transaction to run at all, as `select_for_update` does.
"""

import ast
from collections import Counter
from collections.abc import Iterator

from mutationlab.syntax import (
    FUNCTIONS,
    LOOPS,
    Function,
    Proposal,
    Source,
    called,
    dotted,
    enclosing,
    function_of,
    imported,
    is_read,
    last_name,
    names_in,
    owner,
    per_file,
    steps,
    unindented,
    words,
)

Block = ast.With | ast.AsyncWith
CHANGES = {"append", "extend", "insert", "add", "update", "remove", "discard", "pop", "popitem"}
CHANGES |= {"popleft", "appendleft", "clear", "setdefault", "move_to_end"}
# Not `get_or_create`, which mostly reads, and whose row a second try finds again.
WRITES = {"save", "create", "delete", "bulk_create", "bulk_update", "update_or_create"}
# Without a transaction these fail at once, or change their meaning.
NEEDS_TRANSACTION = {"select_for_update", "set_rollback", "savepoint", "savepoint_rollback"}


def sites(source: Source) -> Iterator[Proposal | None]:
    blocks: list[Block] = source.nodes(ast.With, ast.AsyncWith)
    for block in blocks:
        if len(block.items) > 1 or block.items[0].optional_vars:
            continue
        is_needed = races(source, block) if lock_of(block) else splits_writes(source, block)
        if is_needed and (text := unindented(source, block)):
            yield source.replace(block, text)
    for function in source.nodes(*FUNCTIONS):
        decorator = function.decorator_list and atomic_in(source, function)
        if decorator and splits_writes(source, function):
            yield source.delete(decorator)


def lock_of(block: ast.AST | None) -> str:
    name = dotted(block.items[0].context_expr) if isinstance(block, Block) else ""
    return name if words(name)[-1:] in (["lock"], ["rlock"], ["mutex"]) else ""


def races(source: Source, block: Block) -> bool:
    """It takes two steps to change something, and another holder of the lock changes that too."""
    function, outer = function_of(source, block), enclosing(source, block, ast.With, ast.AsyncWith)
    if function is None or function.name == "__init__" or lock_of(outer):
        return False
    # Tasks change places only where they wait.
    if isinstance(block, ast.AsyncWith) and not source.walk(block, ast.Await):
        return False
    if names_in(source, block) & {"wait", "wait_for", "notify", "notify_all", "release"}:
        return False
    shared = (n for n in changed_in(source, block) if changers(source)[key(source, block, n)] > 1)
    return any(takes_two_steps(source, block, name) for name in shared)


@per_file
def changers(source: Source) -> Counter[object]:
    """How many blocks change each piece of shared state under each lock."""
    blocks: list[Block] = source.nodes(ast.With, ast.AsyncWith)
    locked = filter(lock_of, blocks)
    return Counter(key(source, each, name) for each in locked for name in changed_in(source, each))


def key(source: Source, block: Block, state: str) -> object:
    """A lock that is a field belongs to its class."""
    home = enclosing(source, block, ast.ClassDef) if "." in lock_of(block) else None
    return home, lock_of(block), state


def changed_in(source: Source, block: Block) -> set[str]:
    return {name for name, changes in state_in(source, block) if changes}


@per_file
def state_in(source: Source, block: Block) -> list[tuple[str, bool]]:
    """Each use of a field of `self` or of a global, and whether it changes it."""
    found = []
    for node in source.walk(block, ast.Name, ast.Attribute):
        name, user = dotted(node), source.parent(node)
        is_field = name.count(".") == 1 and name.startswith(("self.", "cls."))
        if is_field or (isinstance(node, ast.Name) and is_global(source, node)):
            changed = user if isinstance(user, ast.Subscript) and user.value is node else node
            is_told = isinstance(user, ast.Attribute) and user.attr in CHANGES
            found.append((name, is_told or not is_read(changed)))
    return found


def is_global(source: Source, name: ast.Name) -> bool:
    function = owner(source, name, name.id)
    return function is None or any(name.id in g.names for g in source.walk(function, ast.Global))


@per_file
def takes_two_steps(source: Source, block: Block, name: str) -> bool:
    """A single `append` or assignment is atomic as it is, but `+=` and a loop are not."""
    subjects = [loop.iter for loop in source.walk(block, ast.For)]
    subjects += [loop.iter for loop in source.walk(block, ast.comprehension)]
    subjects += [change.target for change in source.walk(block, ast.AugAssign)]
    if any(name in map(dotted, source.walk(subject)) for subject in subjects):
        return True
    return sum(each == name for each, _ in state_in(source, block)) > 1


def atomic_in(source: Source, holder: ast.AST) -> ast.expr | None:
    """The `transaction.atomic` of a `with` or among a function's decorators."""
    heads: list[ast.expr] = [item.context_expr for item in getattr(holder, "items", [])]
    heads += getattr(holder, "decorator_list", [])
    for head in heads:
        name = head.func if isinstance(head, ast.Call) else head
        if last_name(name) == "atomic" and imported(source, name) == "django.db.transaction.atomic":
            return head
    return None


def splits_writes(source: Source, holder: Block | Function) -> bool:
    """Whether it is the only transaction around two writes that both run."""
    if not atomic_in(source, holder):
        return False
    outer = (enclosing(source, holder, ast.With), function_of(source, holder))
    if any(each and atomic_in(source, each) for each in outer):
        return False
    inner = (each for each in source.walk(holder, ast.With) if each is not holder)
    if any(atomic_in(source, each) for each in inner):
        return False  # The narrower one that is left would look deliberate.
    if names_in(source, holder) & NEEDS_TRANSACTION:
        return False
    function = holder if isinstance(holder, FUNCTIONS) else function_of(source, holder)
    if function and may_run_in_a_transaction(source, function):
        return False
    return most_writes(source, holder.body) > 1


def may_run_in_a_transaction(source: Source, function: Function) -> bool:
    """A signal's receiver runs inside its sender's, and a helper inside its caller's."""
    if "receiver" in map(called, function.decorator_list):
        return True
    calls = (c for c in source.nodes(ast.Call, near=function.name) if called(c) == function.name)
    homes = ((enclosing(source, call, ast.With), function_of(source, call)) for call in calls)
    return any(h and h is not function and atomic_in(source, h) for pair in homes for h in pair)


def most_writes(source: Source, block: list[ast.stmt]) -> int:
    """On one path through it. The two branches of an `if` never both run."""
    total = 0
    for step in steps(block):
        if isinstance(step, ast.If):
            if isinstance(step.body[-1], ast.Return | ast.Raise):
                total += most_writes(source, step.orelse)
            else:
                total += max(most_writes(source, step.body), most_writes(source, step.orelse))
        elif isinstance(step, (*LOOPS, ast.Try, ast.With)):
            total += most_writes(source, step.body)
        elif not isinstance(step, FUNCTIONS):
            total += any(map(is_write, source.walk(step, ast.Call)))
    return total


def is_write(call: ast.Call) -> bool:
    """A dict has `update` too, and a set has `add`, but not on a query or a relation."""
    if not isinstance(call.func, ast.Attribute) or any(k.arg == "commit" for k in call.keywords):
        return False  # A form's `save(commit=False)` writes nothing.
    if called(call) == "update":
        return isinstance(call.func.value, ast.Call) and not call.args
    if called(call) in ("add", "remove", "clear", "set"):
        holder = dotted(call.func.value)
        return holder == "self" or ("." in holder.removeprefix("self."))
    return called(call) in WRITES
