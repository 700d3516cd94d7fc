"""What agents wrap around their answer, and the signs that a reviewer failed."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mutationlab.llm import anthropic
from mutationlab.llm.errors import fatal_reason
from mutationlab.llm.messages import Usage, usage_of
from mutationlab.replies import reasoning
from mutationlab.replies.base import (
    BatchNames,
    Unreadable,
    any_of,
    listed,
    opens_with_place,
    places_in,
    sample,
)
from mutationlab.replies.json_formats import is_finding
from mutationlab.system.strictjson import dig

FORMATS = ("claude", "codex", "gemini")
_CODEX = ("thread.started", "turn.started", "item.completed", "turn.completed", "turn.failed")
_CLAUDE_RESULT_KEYS = {"result", "subtype", "is_error", "structured_output"}
_CLAUDE_INPUTS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


@dataclass(frozen=True)
class AgentAnswer:
    text: str
    usage: Usage
    error: str | None = None
    tools_all_failed: bool = False  # It tried to look at the code, and never could.


def opened(out: str, wanted: str) -> AgentAnswer | None:
    """The answer inside a command's output, or None when that is no envelope."""
    pieces = reasoning.split(reasoning.without_reasoning(out)).pieces if "{" in out else []
    events = unpacked([piece.value for piece in pieces if not piece.lead])
    readers = {"claude": _claude, "codex": _codex, "gemini": _gemini}
    answers = (read(events) for name, read in readers.items() if wanted in ("auto", name))
    return next(filter(None, answers), None)


def unpacked(values: Sequence[Any]) -> list[Any]:
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _of_type(events: list[Any], *types: str) -> list[Any]:
    return [event for event in events if dig(event, "type") in types]


def _failure(error: Any) -> str:
    return str(dig(error, "message") or error)


def _answer(text: Any, usage: Usage, failures: list[bool]) -> AgentAnswer:
    """No answer is free, so a zero stands for what the agent did not count."""
    counted = usage if usage.input_tokens or usage.output_tokens else Usage()
    known = replace(counted, cost=usage.cost or None)
    return AgentAnswer(str(text or ""), known, tools_all_failed=bool(failures) and all(failures))


def _claude(events: list[Any]) -> AgentAnswer | None:
    results = [event for event in _of_type(events, "result") if event.keys() & _CLAUDE_RESULT_KEYS]
    if not results:
        if any("session_id" in event for event in _of_type(events, "system", "assistant")):
            return AgentAnswer("", Usage(), error="its events end with no result")
        return None
    last = results[-1]
    usage = _claude_usage(last)
    if last.get("is_error") or last.get("subtype", "success") != "success":
        if usage == Usage() and last.get("total_cost_usd") == 0:
            usage = Usage(requests=0)  # It says that it failed before it spent anything.
        return AgentAnswer("", usage, error=_failure(last.get("result") or last.get("subtype")))
    structured = last.get("structured_output")
    text = last.get("result") if structured is None else json.dumps(structured)
    blocks = [block for event in events for block in listed(event, "message", "content")]
    failures = [bool(block.get("is_error")) for block in _of_type(blocks, "tool_result")]
    # Plain JSON output has no tool results, and lists only the calls that were denied.
    failures += [True for call in listed(last, "permission_denials") if _reads_code(call)]
    return _answer(text, usage, failures)


def _reads_code(call: Any) -> bool:
    command = str(dig(call, "tool_input", "command"))
    is_a_look = re.match(r"(git (diff|show|log)|gh pr|cat|grep|rg)\b", command)
    return dig(call, "tool_name") in ("Read", "Grep", "Glob", "LS") or bool(is_a_look)


def _claude_usage(result: Any) -> Usage:
    """`usage` leaves out the subagents, which do all the work of a command like /code-review."""
    main = anthropic.usage(result.get("usage"), result.get("total_cost_usd"))
    models = _values(result.get("modelUsage"))
    costs = [dig(model, "costUSD") for model in models]
    whole = usage_of(
        [dig(model, name) for model in models for name in _CLAUDE_INPUTS],
        [dig(model, "outputTokens") for model in models],
        main.cost or sum(cost for cost in costs if type(cost) in (int, float)),
        cached=[dig(model, "cacheReadInputTokens") for model in models],
        cache_writes=[dig(model, "cacheCreationInputTokens") for model in models],
    )
    return whole if whole.input_tokens or whole.output_tokens else main


def _values(mapping: Any) -> list[Any]:
    return list(mapping.values()) if isinstance(mapping, dict) else []


def _codex(events: list[Any]) -> AgentAnswer | None:
    if not _of_type(events, *_CODEX):
        return None
    turns = _of_type(events, "turn.completed")
    usage = usage_of(
        [dig(turn, "usage", "input_tokens") for turn in turns],
        [dig(turn, "usage", "output_tokens") for turn in turns],
        cached=[dig(turn, "usage", "cached_input_tokens") for turn in turns],
    )
    failed = _of_type(events, "turn.failed")
    if failed or not turns or _of_type(events, *_CODEX)[-1] is not turns[-1]:
        last = (failed or _of_type(events, "error") or ["its events end in mid-turn"])[-1]
        return AgentAnswer("", usage, error=_failure(dig(last, "error") or last))
    items = [dig(event, "item") for event in _of_type(events, "item.completed")]
    said = _of_type(items, "agent_message")
    failures = [_command_failed(item) for item in _of_type(items, "command_execution")]
    return _answer(said and said[-1].get("text"), usage, failures)


def _command_failed(item: Any) -> bool:
    is_search = re.search(r"\b(grep|rg)\b", str(item.get("command")))
    if is_search and item.get("exit_code") == 1 and not item.get("aggregated_output"):
        return False  # It ran, and found no match.
    return item.get("status") in ("failed", "declined") or bool(item.get("exit_code"))


def _gemini(events: list[Any]) -> AgentAnswer | None:
    last = events[-1] if events else None
    is_a_review = any(is_finding(each) or dig(each, "findings") is not None for each in events)
    if not isinstance(last, dict) or is_a_review:
        return None
    if not ("response" in last or dig(last, "error") or {"stats", "session_id"} <= last.keys()):
        return None
    counts = [dig(model, "tokens") for model in _values(dig(last, "stats", "models"))]
    usage = usage_of(
        [dig(tokens, "prompt") for tokens in counts],
        [dig(tokens, name) for tokens in counts for name in ("candidates", "thoughts")],
        cached=[dig(tokens, "cached") for tokens in counts],
    )
    if last.get("error"):
        return AgentAnswer("", usage, error=_failure(last["error"]))
    tools = dig(last, "stats", "tools")
    all_failed = bool(dig(tools, "totalFail")) and dig(tools, "totalSuccess") == 0
    return _answer(last.get("response"), usage, [all_failed])


_TRACEBACK = "Traceback (most recent call last):"
_UNREAD = re.compile(
    r"^(warning: (Failed to lint|No Python files found).*"
    r"|Found .*\(errors prevented further checking\)|Files skipped \([1-9]\d*\):\s.*)",
    re.MULTILINE,
)
_LAST_WORDS = re.compile(r"\W*(error|fatal|panic|critical)\b", re.IGNORECASE)
_SERVICE = re.compile(r"rate.limit|unauthori[sz]ed|api.key|quota|overloaded", re.IGNORECASE)
_NO_SURRENDER = re.compile(r"(?i)retry|\d (problem|error|issue|finding|violation)")
_TROUBLE = re.compile(
    r"\b(error|fail(ed|ure)|fatal|panic(ked)?|denied|refused|unauthori[sz]ed|timed out"
    r"|rate limit(ed)?|quota)\b|\w(Error|Exception)\b|: (command )?not found",
    re.IGNORECASE,
)
_NO_TROUBLE = re.compile(
    r"\b(0|no) (error|fail)\w*|^.*(warn|retry).*(\n +.*)?", re.IGNORECASE | re.M
)


def reason_to_stop(code: int | None, out: str, err: str, agent: AgentAnswer | None) -> str | None:
    """Why a review that failed will fail on every batch, if that is so."""
    reason = fatal_reason(agent.error) if agent and agent.error else None
    if reason or not code:
        return reason
    if code == 127 and re.search("not found|No such file", err):
        return "a program is missing"
    last_line = "" if agent else out.rstrip().rpartition("\n")[2][:500]
    last_words = [*reasoning.blanked(err).split("\n")[-50:], last_line]
    # The code under review may speak of keys and quotas too.
    return fatal_reason("\n".join(line for line in last_words if not opens_with_place(line)))


def refuse_crash(code: int, out: str, err: str, names: BatchNames) -> None:
    """Findings before a crash are half a review. Exit 1 alone is how linters report findings."""
    if code < 0 or code >= 124 or (code and _TRACEBACK in err):
        raise Unreadable("the reviewer crashed")
    if unread := _UNREAD.search(err) or _UNREAD.search(out[-10_000:]):
        raise Unreadable(f"the linter could not read a file: {' '.join(unread[0][:300].split())}")
    for stream in (err, out if code else ""):
        last = stream.rstrip().rpartition("\n")[2][:500]
        goes_on = _NO_SURRENDER.search(last) or any(places_in(last, names))
        is_error = _LAST_WORDS.match(last) and not goes_on
        if is_error and (_SERVICE.search(last) or (code > 1 and stream is err)):
            raise Unreadable(f"the reviewer gave up: {last}")


def refuse_complaints(err: str, paths: Collection[str]) -> None:
    """For a command that printed nothing."""
    rest = _NO_TROUBLE.sub("", err)
    if _TROUBLE.search(rest) or any(re.search(rf"{re.escape(path)}[:(]\d", rest) for path in paths):
        raise Unreadable("no output, and complaints on standard error, which is not read")


_CLAUSE_START = r"(?:^|(?<=[.!?;,\u2014]))[ \t*_>#(-]{0,20}+(?:(?:but|oh|ah),? )?"
_COULD_NOT = r"\b(?:(?:could|can|did) ?not|(?:could|ca|did)n't|unable to|failed to|no way to)"
_UNABLE = rf"(?:{_COULD_NOT}|(?:not|n't) (?:been )?able to)"
_SEE = r"(?:access|analy[sz]|examin|inspect|load|open|read|retriev|review|see|view)\w*+"
_THE_CODE = r"(?:of )?(?:the |these )?(?:file|code|change|diff|repo|source)"
_NOT_REVIEWED = any_of(
    # "I could not see any bug" is a verdict, and "I could not see any of the files" is none.
    rf"(?:\b(?:i|we|so)|{_CLAUSE_START}|\x22)(?:'m|'ve| am| was| were| have| \w{{1,20}}ly)? ?"
    rf"{_UNABLE} (?:\w{{1,20}}ly )?"
    rf"(?:{_SEE}(?! (?:any(?:thing)?|an?)\b(?! {_THE_CODE}))|(?:complete|perform) \w++ review)",
    rf"(?:{_UNABLE}|from) {_SEE} (?:the|this|your) (?:change|diff|patch|repo|code\b|workspace)",
    rf"\b(?:files|changes?|diff|code|repository) {_COULD_NOT} be {_SEE}",
    r"\b(?:files|changes?|diff|code) (?:was|were)(?: not|n't) (?:inspected|reviewed|examined)",
    rf"{_UNABLE} (?:run|execute) any (?:\w++ )?command",
    rf"\b(?:no|not have|don't have) access to (?:any )?{_THE_CODE}",
    r"\b(?:every|all) (?:\w++ ){0,3}(?:command|call)s? (?:\w++ ){0,2}(?:failed|denied|blocked)",
)


def refuse_not_reviewed(text: str) -> None:
    """For a reply with no finding, which is clean only if the reviewer looked."""
    if excuse := _NOT_REVIEWED.search(text):
        raise Unreadable(f"the reviewer did not see the code: {sample(text[excuse.start() :])}")
