"""A look-up is no longer limited to the rows of its user, or of the user's team.

Planted: another query in the file is limited so, or the query looks up one of the caller's rows.

Refused: the result is checked afterwards. A token, or a parent that was checked, still limits the
query. The query was begun elsewhere, or would fail for everybody.
"""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator

from mutationlab.syntax import (
    Proposal,
    Source,
    called,
    dotted,
    function_of,
    is_used_after,
    last_name,
    latest,
    names_in,
    per_file,
    statement_of,
    without_argument,
)

PERSON = r"user|owner|author|created_by|creator"
TENANT = r"project|team|tenant|org|organi[sz]ation|account|workspace|company|customer"
FIELD = re.compile(rf"(?:\w+__)?({PERSON}|{TENANT})(?:__?(?:id|pk))?")
HOLDER = re.compile(rf"(?:self\.)?(?:request\.|g\.)?(?:current_)?({PERSON}|{TENANT})(?:[._]\w+)?")
CALLER = re.compile(r"(?:self\.)?(?:request\.\w+|g\.user|current_user)(?:\.\w+)?")
FILTERS = ("filter", "filter_by", "where")
FETCHES = ("get", "aget", "get_object_or_404", "get_list_or_404")
ONE_ROW = {*FETCHES, "first", "last", "one", "one_or_none", "first_or_404"}
TABLES = (".objects", "_or_404", ".query(", ".query.filter", "select(")
NEAR = (".filter(", ".filter_by(", ".where(", "objects.get(", ".aget(", "_or_404(", "_set.")
SECRET = re.compile(r"token|secret|key\b")
CHECK = re.compile(r"perm|authori[sz]|access|^can_|^check_|owns|owned")
Argument = ast.expr | ast.keyword
Condition = tuple[Argument, str, ast.expr]  # The argument, its field and its value.


def sites(source: Source) -> Iterator[Proposal | None]:
    if not any(word in source.code for word in TABLES):
        return
    owned = [
        (call, each)
        for call in source.nodes(ast.Call, near=NEAR)
        for each in conditions(call) + relation(source, call)
        if FIELD.fullmatch(each[1]) and HOLDER.fullmatch(dotted(each[2]))
    ]
    siblings = Counter(kind(field) for _, (_, field, _) in owned)
    for call, (argument, field, value) in owned:
        chain = chain_of(source, call)
        is_relation = isinstance(argument, ast.Attribute)
        if not function_of(source, call) or not (is_relation or starts_from_a_table(chain)):
            continue
        others = [each for link in chain for each in conditions(link) if each[0] is not argument]
        is_plain_to_see = bool(others) and CALLER.fullmatch(dotted(value))
        if siblings[kind(field)] < 2 and not is_plain_to_see:
            continue
        if any(still_limits(source, other, field) for other in others):
            continue
        if not is_checked_later(source, chain[-1]) and shows_rows(chain, others):
            yield from without(source, call, argument, value)


def kind(field: str) -> str:
    name = FIELD.sub(r"\1", field)
    return "user" if re.fullmatch(PERSON, name) else name


def relation(source: Source, call: ast.Call) -> list[Condition]:
    """Django's `team.invoice_set`, where the file has the model `Invoice` at hand."""
    match call.func:
        case ast.Attribute(ast.Attribute(holder) as rows, method) if model_of(source, rows):
            is_query = method in ("get", "filter", "exclude", "all", "order_by", "annotate")
            return [(rows, last_name(holder), holder)] if is_query else []
    return []


def model_of(source: Source, rows: ast.Attribute) -> str:
    return models(source).get(rows.attr, "") if rows.attr.endswith("_set") else ""


@per_file
def models(source: Source) -> dict[str, str]:
    names = {
        dotted(each.value)
        for each in source.nodes(ast.Attribute, near=".objects")
        if each.attr == "objects"
    }
    return {f"{name.lower()}_set": name for name in names if name[:1].isupper()}


def conditions(call: ast.Call) -> list[Condition]:
    """Django's `owner=user` and SQLAlchemy's `Item.owner_id == user.id`."""
    if called(call) not in FILTERS + FETCHES:
        return []
    found: list[Condition] = [(each, each.arg or "", each.value) for each in call.keywords]
    for each in call.args:
        if isinstance(each, ast.Compare) and isinstance(each.ops[0], ast.Eq):
            found.append((each, last_name(each.left), each.comparators[0]))
        elif called(each) in ("Q", "or_", "and_") or isinstance(each, ast.BinOp):
            found.append((each, "", each))
    return found


def chain_of(source: Source, call: ast.Call) -> list[ast.Call]:
    """The calls that make up a query, from the first to the last."""
    while isinstance(link := source.parent(call), ast.Attribute):
        if not isinstance(outer := source.parent(link), ast.Call) or outer.func is not link:
            break
        call = outer
    chain = [call]
    while isinstance(inner := getattr(chain[0].func, "value", None), ast.Call):
        chain.insert(0, inner)
    return chain


def starts_from_a_table(chain: list[ast.Call]) -> bool:
    """A relation, or a query that was made elsewhere, may be limited already."""
    start = dotted(chain[0].func)
    if start.endswith("_or_404") and chain[0].args:
        start = f"{dotted(chain[0].args[0])}.objects.get"
    return bool(re.search(r"\b[A-Z]\w*\.(objects|query)\.\w+$|(^|\.)(query|select)$", start))


def shows_rows(chain: list[ast.Call], others: list[Condition]) -> bool:
    """A wrong maximum shows none, and one row with no condition fails for everybody at once."""
    methods = set(map(called, chain))
    return "aggregate" not in methods and (bool(others) or methods.isdisjoint(ONE_ROW))


def still_limits(source: Source, other: Condition, dropped: str) -> bool:
    """Whether another condition may keep the query to the same rows."""
    _, field, value = other
    if not field or SECRET.search(field) or CALLER.fullmatch(dotted(value)):
        return True
    if "__" in dropped and field.startswith(dropped.partition("__")[0]):
        return True
    if FIELD.fullmatch(field) and kind(dropped) != "user":
        return True
    # An object that was fetched earlier has had its own check.
    if field in ("id", "pk") and last_name(value) in ("id", "pk") and "." in dotted(value):
        return True
    return any(was_checked(source, name) for name in source.walk(value, ast.Name))


def was_checked(source: Source, name: ast.Name) -> bool:
    made = latest(source, name)
    if made is None:
        return HOLDER.fullmatch(name.id) is not None
    given = [dotted(each) for call in source.walk(made, ast.Call) for each in call.args]
    if called(made) == "get_object" or {"request", "self.request"}.intersection(given):
        return True
    return any(HOLDER.fullmatch(dotted(each)) for each in source.walk(made))


def is_checked_later(source: Source, query: ast.Call) -> bool:
    """The result, or a row that is taken from it, may be held against its owner further down."""
    return any(is_kept_for(source, query, how) for how in (is_ownership_test, gives_a_tested_row))


def is_kept_for(source: Source, value: ast.expr, how: Callable[[Source, ast.expr], bool]) -> bool:
    statement = statement_of(source, value)
    name = dotted(statement.targets[0]) if isinstance(statement, ast.Assign) else ""
    return bool(name) and is_used_after(source, name, statement, how)


def gives_a_tested_row(source: Source, rows: ast.expr) -> bool:
    takes_one = last_name(source.parent(rows)) in ONE_ROW
    return takes_one and is_kept_for(source, rows, is_ownership_test)


def is_ownership_test(source: Source, row: ast.expr) -> bool:
    user = source.parent(row)
    if isinstance(user, ast.Call):
        return bool(CHECK.search(called(user)))
    statement = statement_of(source, row)
    if isinstance(statement, ast.If | ast.Assert):
        names = names_in(source, statement.test)
        return any(FIELD.fullmatch(name) or CHECK.search(name) for name in names)
    call = source.parent(user) if user else None
    return isinstance(call, ast.Call) and any(FIELD.fullmatch(c[1]) for c in conditions(call))


def without(
    source: Source, call: ast.Call, argument: Argument, value: ast.expr
) -> Iterator[Proposal]:
    """The engine keeps the first of these that leaves no variable unused."""
    if isinstance(argument, ast.Attribute):
        edit = source.replace(argument, f"{model_of(source, argument)}.objects")
    elif len(call.args) + len(call.keywords) > 1:
        edit = without_argument(source, argument)
    elif isinstance(call.func, ast.Attribute):
        table, after = call.func.value, last_name(source.parent(call))
        text = ".all()" if last_name(table) == "objects" and after in ("", "delete") else ""
        edit = source.splice(call, source.span(table)[1], source.span(call)[1], text)
    else:
        return
    yield source.combine(edit)  # So that the first line of a long query counts too.
    # `user = request.user`, on the line above, goes with its only use.
    made = latest(source, value) if isinstance(value, ast.Name) else None
    if made and CALLER.fullmatch(dotted(made)) and made.lineno == call.lineno - 1:
        yield source.combine(source.delete(statement_of(source, made)), edit)
