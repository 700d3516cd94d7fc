"""What each check found, the score that follows, and how both are shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from mutationlab.graders.labels import ERROR, FAIL, FORMAT, PASS
from mutationlab.graders.rubric.load import Rubric
from mutationlab.reports.text import escape_controls, table
from mutationlab.system.words import redact

TAIL = 1500
GradeSheet = dict[str, Any]


@dataclass(frozen=True)
class Checked:
    share: Fraction | None  # Of the check's weight. None is unscored, which is not zero.
    ok: bool | None
    note: str
    tail: str = ""
    code: int | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


def scorecard(
    rubric: Rubric, name: str, sandbox: str | None, found: Sequence[Checked], left_out: list[str]
) -> GradeSheet:
    pairs = list(zip(rubric.checks, found, strict=True))
    scored = [(check.points, each.share) for check, each in pairs if each.share is not None]
    earned = sum(points * share for points, share in scored)
    possible = sum(points for points, _ in scored)
    failed = [check.id for check, each in pairs if each.ok is False]
    results = [
        {
            "id": check.id,
            "kind": check.kind,
            "weight": check.weight,
            "earned": None if each.share is None else _rounded(check.points * each.share),
            "ok": each.ok,
            "code": each.code,
            "note": redact(each.note),
            "tail": redact(each.tail)[-TAIL:],
            **each.details,
        }
        for check, each in pairs
    ]
    return _head(rubric, name, f"{FAIL}:{failed[0]}" if failed else PASS) | {
        "score": _rounded(Fraction(earned) / possible),
        "earned": _rounded(earned),
        "possible": _rounded(possible),
        "sandbox": sandbox,
        "left_out": left_out[:100],
        "results": results,
    }


def ungraded(rubric: Rubric, name: str, reason: str) -> GradeSheet:
    return _head(rubric, name, ERROR) | {"score": None, "error": reason, "results": []}


def _head(rubric: Rubric, name: str, verdict: str) -> GradeSheet:
    return {"format": FORMAT, "version": rubric.version, "submission": name, "verdict": verdict}


def _rounded(value: Fraction | int) -> float:
    return round(float(value), 4)


def ranked(cards: Sequence[GradeSheet]) -> list[GradeSheet]:
    """Best first. Equal scores share a rank, and what could not be graded has none."""
    scores = sorted((card["score"] for card in cards if card["score"] is not None), reverse=True)
    found = [c | {"rank": None if "error" in c else scores.index(c["score"]) + 1} for c in cards]
    return sorted(found, key=lambda card: (card["rank"] or len(cards) + 1, card["submission"]))


def one(card: GradeSheet) -> list[str]:
    """The last line is the verdict, so that `audit` can test a rubric."""
    rows, below = [], []
    for result in card["results"]:
        state = {True: "ok", False: "FAILED", None: "unscored"}[result["ok"]]
        points = "-" if result["ok"] is None else f"{result['earned']:g}/{result['weight']:g}"
        rows.append((result["id"], state, points, escape_controls(result["note"], 100)))
        if result["tail"].strip() and (not result["ok"] or result["kind"] != "command"):
            lines = result["tail"].replace("\r\n", "\n").strip("\n").split("\n")
            below += ["", f"{result['id']}:"]
            below += [f"  | {escape_controls(line)}".rstrip() for line in lines]
    if names := ", ".join(card["left_out"]):
        line = f"left out, as links that leave or special files: {names}"
        below += ["", escape_controls(line, 300)]
    return [
        escape_controls(f"{card['submission']}, by rubric version {card['version']}"),
        "",
        *table(("check", "result", "points", "note"), rows, left=4),
        *below,
        "",
        f"score: {card['score']:.4g} ({_points(card)})",
        card["verdict"],
    ]


def several(cards: Sequence[GradeSheet]) -> list[str]:
    rows, below = [], []
    for card in cards:
        name = card["submission"]
        if "error" in card:
            rows.append(("-", name, ERROR, "-", "-"))
            below.append(f"{name}: not graded: {card['error']}")
            continue
        score = f"{card['score']:.4f}"
        rows.append((str(card["rank"]), name, card["verdict"], _points(card), score))
        for result in card["results"]:
            if result["ok"] is None or result.get("too_large"):
                state = "unscored: " if result["ok"] is None else ""
                below.append(f"{name}: {result['id']}: {state}{result['note']}")
    header = ("rank", "submission", "verdict", "points", "score")
    title = escape_controls(f"Rubric version {cards[0]['version']}")
    lines = [title, "", *table(header, rows, left=3)]
    return lines + ([""] if below else []) + [escape_controls(line, 300) for line in below]


def _points(card: GradeSheet) -> str:
    return f"{card['earned']:g}/{card['possible']:g}"
