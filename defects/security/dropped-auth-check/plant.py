"""A view loses its login or permission check: a decorator, a mixin, a dependency or a guard.

Planted: sibling views have the same check, and this view changes data or reads it.

Refused: the class, the router, a hook, a helper or a second guard may still protect the view. The
check may also supply the user, so that the view would fail for everybody.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache

from mutationlab.syntax import (
    FUNCTIONS,
    Function,
    Proposal,
    Source,
    called,
    dotted,
    enclosing,
    function_of,
    imported,
    integer,
    is_within,
    last_name,
    names_in,
    parameters,
    per_file,
    resolve,
    steps,
    terms,
    uses,
    without_argument,
    words,
)

View = Function | ast.ClassDef
LOGIN = {"login", "logged", "auth", "authed", "authenticated", "jwt", "token", "user"}
ROLE = {"admin", "admins", "staff", "superuser", "moderator", "manager", "owner", "role", "roles"}
ROLE |= {"perm", "perms", "permission", "permissions", "passes", "sudo", "fresh", "allows"}
DEMANDS = {"required", "require", "requires", "only", "check", "verify", "current", "test"}
NOT_ABOUT_WHO = re.compile(r"require_(GET|POST|safe|http_methods|settings?)")
DENIALS = ("Forbidden", "Permission", "Unauthorized", "40")
REFUSES = re.compile(r"Forbidden|PermissionDenied|Unauthorized|HTTP_40[13]|^40[13]$")
HIDES = re.compile(r"Http404|NotFound|HTTP_404|^404$|^redirect$")
CALLER = re.compile(r"current_\w*(user|team|identity)|get_jwt|^g\.")
PLAIN_REQUEST = {"GET", "POST", "FILES", "META", "method", "body", "headers", "path", "args"}
PLAIN_REQUEST |= {"form", "files", "json", "get_json", "values", "data", "endpoint", "view_args"}
WRITES = {"save", "delete", "create", "commit", "put", "patch"}
WRITES |= {"DeleteView", "UpdateView", "CreateView"}
READS = {"objects", "query", "select", "get_object_or_404", "execute", "session"}
READS |= {"ListView", "DetailView"}
SENSITIVE = {"password", "email", "credential", "totp", "admin", "delete", "remove"}
SENSITIVE |= {"user", "users"}
# These only check. The request has its user without them, so a member's visit still works.
STANDARD_LOGINS = re.compile(r"(django|flask_login)\b.*\b(login_required|LoginRequiredMixin)$")
RIGHTS = ROLE | {"can", "may", "allowed", "access", "member", "rw", "write", "writable"}
OWNERS = {"user", "owner", "author", "project", "team", "account", "tenant", "organization"}
CHECKS = {"authorize", "ensure", "require", "permission", "permissions", "perm", "own", "logout"}
RAISES = {"raise", "assert", "verify"}  # A call that is made only to see if it fails.
DOUBTS = re.compile(r"\bnot\b|!=|\bFalse\b|\bNone\b")
CALLS_FOLLOWED = 2
NO_DEMAND, OTHER_DEMAND, A_LOGIN, A_PERMISSION = range(4)  # The ranks of a decorator or a base.


def sites(source: Source) -> Iterator[Proposal | None]:
    for view, checks in declared(source).items():
        for check in checks:
            if is_missed(source, view, check) and is_only_defence(source, view, check):
                yield without(source, check)
    for guard, test_words in guards(source).items():
        if is_missed_guard(source, guard, test_words):
            yield source.delete(guard)


def name_of(check: ast.expr) -> str:
    """`login_required` for that name, for a call of it, and for `Depends(login_required)`."""
    if isinstance(check, ast.Call):
        is_wrapper = called(check) in ("Depends", "Security", "method_decorator") and check.args
        return name_of(check.args[0]) if is_wrapper else dotted(check.func)
    return dotted(check)


def rank(check: ast.expr) -> int:
    return rank_of_name(name_of(check))


@cache
def rank_of_name(name: str) -> int:
    said = set(words(name if name.endswith(".requires") else name.rpartition(".")[2]))
    if not said & DEMANDS or NOT_ABOUT_WHO.search(name):
        return NO_DEMAND
    return A_PERMISSION if said & ROLE else A_LOGIN if said & LOGIN else OTHER_DEMAND


@per_file
def declared(source: Source) -> dict[View, list[ast.expr]]:
    """Each function and class that declares a demand, with those demands."""
    views: list[View] = [each for each in source.nodes(*FUNCTIONS) if each.decorator_list]
    found, has_lists = {}, "decorators =" in source.code
    for view in views + source.nodes(ast.ClassDef):
        heads, lists = list(view.decorator_list), []
        if isinstance(view, ast.ClassDef):
            heads += view.bases
            members = view.body if has_lists else []
            lists = [s.value for s in members if type(s) is ast.Assign and is_list_of(s)]
        else:
            keywords = (k for head in heads for k in getattr(head, "keywords", ()))
            lists = [k.value for k in keywords if k.arg == "dependencies"]
        heads += [item for each in lists for item in getattr(each, "elts", ())]
        if checks := [head for head in heads if rank(head) > NO_DEMAND]:
            found[view] = checks
    return found


def is_list_of(statement: ast.Assign) -> bool:
    return dotted(statement.targets[0]) in ("decorators", "method_decorators")


def is_only_defence(source: Source, view: View, check: ast.expr) -> bool:
    level = rank(check)
    if "optional" in source.text(check) or has_shared_defence(source, view):
        return False
    others = [each for each in checks_around(source, view) if each is not check]
    if any(rank(other) == A_PERMISSION or level == A_LOGIN for other in others):
        return False
    inside = (each for each in source.walk(view, ast.If) if each in guards(source))
    if any(level == A_LOGIN or DOUBTS.search(source.text(guard.test)) for guard in inside):
        return False
    if calls_a_check(source, view):
        return False
    calls = (use for use in uses(source, view.name, source.tree) if is_called(source, use))
    callers = (function_of(source, call) for call in calls)
    if any(caller in declared(source) for caller in callers):
        return False  # It is a helper of views that have a check of their own.
    if any(rank(other) == A_LOGIN for other in others) or is_given_the_user(source, view):
        return level == A_PERMISSION
    if is_standard_login(source, check):
        return not asks_if_logged_in(source, view, CALLS_FOLLOWED)
    # Another check may also supply the user, and the view would then fail for everybody.
    return not needs_caller(source, view, CALLS_FOLLOWED)


def is_called(source: Source, name: ast.expr) -> bool:
    return getattr(source.parent(name), "func", None) is name


def is_standard_login(source: Source, check: ast.expr) -> bool:
    name = check.func if isinstance(check, ast.Call) else check
    return bool(STANDARD_LOGINS.match(imported(source, name)))


def asks_if_logged_in(source: Source, view: View, depth: int) -> bool:
    if names_in(source, view) & {"is_authenticated", "is_anonymous"}:
        return True
    callees = (resolve(source, call) for call in source.walk(view, ast.Call) if depth)
    return any(each and asks_if_logged_in(source, each.function, depth - 1) for each in callees)


def calls_a_check(source: Source, view: View) -> bool:
    """As `ensure_admin()` says by its name, or as a helper of this file shows by a guard."""
    for call in (each for step in view.body for each in source.walk(step, ast.Call)):
        callee = resolve(source, call)
        if callee and any(each in guards(source) for each in source.walk(callee.function, ast.If)):
            return True
        said = set(words(called(call)))
        if said & CHECKS or (said & RAISES and isinstance(source.parent(call), ast.Expr)):
            return True
    return False


def checks_around(source: Source, view: View) -> list[ast.expr]:
    """Its own, and those of its class or its methods."""
    related = [enclosing(source, view, ast.ClassDef), *source.walk(view, *FUNCTIONS)]
    return [check for each in {view, *related} if each for check in declared(source).get(each, ())]


def is_given_the_user(source: Source, view: View) -> bool:
    """FastAPI asks for a login when a parameter depends on the user."""
    given = {} if isinstance(view, ast.ClassDef) else parameters(view)
    texts = [
        source.text(each)
        for arg, default in given.values()
        for each in (arg.annotation, default)
        if each
    ]
    return any(re.search(r"(?i)current_?\w*user|Security\(", text) for text in texts)


def has_shared_defence(source: Source, view: View) -> bool:
    """A router, a hook or a base class may check for all its views."""
    home = view if isinstance(view, ast.ClassDef) else enclosing(source, view, ast.ClassDef)
    if home:
        own = {each.name for each in source.nodes(ast.ClassDef)}
        bases = [last_name(base) for base in home.bases if rank(base) == NO_DEMAND]
        if any(base in own or not base.endswith(("View", "Resource")) for base in bases):
            return True
        members = {getattr(s, "name", "") or source.text(s).partition(" ")[0] for s in home.body}
        if members & {"dispatch", "dispatch_request", "permission_classes"} - {view.name}:
            return True
    return has_router_defence(source)


@per_file
def has_router_defence(source: Source) -> bool:
    if any(a.attr == "before_request" for a in source.nodes(ast.Attribute, near="before_request")):
        return True
    calls = source.nodes(ast.Call, near=("dependencies=", "decorators="))
    shared = (call for call in calls if not isinstance(source.parent(call), FUNCTIONS))
    return any(k.arg in ("dependencies", "decorators") for call in shared for k in call.keywords)


@per_file
def needs_caller(source: Source, view: View, depth: int) -> bool:
    """Whether it uses the user, or hands the request to code that may."""
    if not isinstance(view, ast.ClassDef) and {"user", "current_user"} & parameters(view).keys():
        return True
    for node in (n for step in view.body for n in source.walk(step, ast.Name, ast.Attribute)):
        if CALLER.search(dotted(node)) or imported(source, node) == "flask.session":
            return True
        user = source.parent(node)
        callee = resolve(source, user) if isinstance(user, ast.Call) and depth else None
        if callee:
            if needs_caller(source, callee.function, depth - 1):
                return True
        elif dotted(node) in ("request", "self.request") and not is_plain_use(user):
            return True
    return False


def is_plain_use(user: ast.AST | None) -> bool:
    """Of the request: one that works for a stranger too."""
    name = dotted(user.func) if isinstance(user, ast.Call) else last_name(user)
    return name in PLAIN_REQUEST or name.startswith(("render", "TemplateResponse", "messages."))


def is_missed(source: Source, view: View, check: ast.expr) -> bool:
    """Whether its siblings, and what it does, show that it should have the check."""
    guarded = times_declared(source)[name_of(check)] - 1
    if not guarded or rank(check) < A_LOGIN:
        return False
    is_the_rule = 2 * guarded >= count_views(source, isinstance(view, ast.ClassDef))
    is_sensitive = not SENSITIVE.isdisjoint(words(view.name))
    if len(declared(source)[view]) > 1:  # A login is left, and that may look like enough.
        return is_the_rule or is_sensitive
    names = names_in(source, view) | {view.name}
    is_personal = is_standard_login(source, check) and "user" in words(" ".join(names))
    reads = is_personal or bool(names & READS)
    return bool(names & WRITES) or ((is_the_rule or is_sensitive) and reads)


@per_file
def times_declared(source: Source) -> Counter[str]:
    return Counter(name_of(check) for checks in declared(source).values() for check in checks)


@per_file
def count_views(source: Source, are_classes: bool) -> int:
    if are_classes:
        return len(source.nodes(ast.ClassDef))
    return sum(bool(each.decorator_list) for each in source.nodes(*FUNCTIONS))


def without(source: Source, check: ast.expr) -> Proposal | None:
    holder = source.parent(check)
    if isinstance(holder, ast.List) and len(holder.elts) == 1:
        setting = source.parent(holder) or holder
        if isinstance(setting, ast.keyword):
            return without_argument(source, setting)
        return source.delete(setting)
    return None if isinstance(holder, ast.Tuple) else source.delete(check)


@per_file
def guards(source: Source) -> dict[ast.If, frozenset[str]]:
    """Each `if` that turns the caller away, with the words of its test that say who may pass."""
    found = {}
    for node in source.nodes(ast.Raise, ast.Return, ast.Expr, ast.If, near=DENIALS):
        guard = node if isinstance(node, ast.If) else source.parent(node)
        if not isinstance(guard, ast.If) or not (block := steps(guard.body)):
            continue
        last = block[-1]
        aborts = called(getattr(last, "value", None)) == "abort"
        if not aborts and not isinstance(last, ast.Raise | ast.Return):
            continue
        answer = [last_name(each) or str(integer(each)) for each in source.walk(last)]
        said = frozenset(words(" ".join(names_in(source, guard.test))))
        if any(map(REFUSES.search, answer)) or (said & ROLE and any(map(HIDES.search, answer))):
            found[guard] = said - {"request", "self", "is", "has", "id", "not", "current", "get"}
    return found


def is_missed_guard(source: Source, guard: ast.If, said: frozenset[str]) -> bool:
    function = function_of(source, guard)
    if function is None or guard.orelse or source.text(guard).startswith("elif"):
        return False
    ranks = map(rank, checks_around(source, function))
    if not asks_for_a_right(guard.test) or A_PERMISSION in ranks:
        return False
    bare_calls = (called(step.value) for step in source.walk(function, ast.Expr))
    if any(CHECKS.intersection(words(name)) for name in bare_calls):
        return False
    siblings = [g for g, theirs in guards(source).items() if g is not guard and theirs & said]
    near = [other for other in siblings if is_within(other, function)]
    # A second guard on the same path may turn the same caller away.
    is_doubled = any(covers(source, guard, g) or covers(source, g, guard) for g in near)
    return bool(siblings) and not is_doubled


def covers(source: Source, guard: ast.If, other: ast.If) -> bool:
    """Whether the other lies in the same block, or deeper in it."""
    holder = source.parent(guard)
    blocks = (getattr(holder, field, []) for field in ("body", "orelse", "finalbody"))
    return any(is_within(other, step) for block in blocks if guard in block for step in block)


def asks_for_a_right(test: ast.expr) -> bool:
    """`not user.is_staff` or `item.owner != user`, and not a setting or a missing value."""
    for term, holds in terms(test):
        if isinstance(term, ast.Compare):
            sides = [set(words(dotted(side))) for side in (term.left, *term.comparators)]
            if isinstance(term.ops[0], ast.NotEq) and holds and all(s & OWNERS for s in sides):
                return True
        elif not holds and RIGHTS.intersection(words(called(term) or last_name(term))):
            return True
    return False
