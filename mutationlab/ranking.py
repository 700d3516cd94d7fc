"""`rank`: choose the bugs, and grow the set in steps until the money or the question ends.

Each project has a run of planted bugs and one of real bugs. A step makes one of them larger, and
has every reviewer finish it. What the steps have cost tells how large the next may be.
"""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from mutationlab import pipeline
from mutationlab.bugs.authoring.write import PlantWriter
from mutationlab.bugs.packs import load_packs
from mutationlab.bugs.replay.mine import Mined
from mutationlab.errors import MutationLabError
from mutationlab.judging.judge import Judge, JudgeChoice, choose_judge, is_model
from mutationlab.llm.budget import Budget
from mutationlab.llm.client import PROVIDERS
from mutationlab.llm.prices import FREE, estimate
from mutationlab.options import (
    AuthorOptions,
    PlantOptions,
    RankOptions,
    ReviewerOptions,
    ReviewOptions,
    ScoreOptions,
)
from mutationlab.planting.resume import digest_of
from mutationlab.planting.sources import NoBugs
from mutationlab.project import files, history, visible
from mutationlab.reports.drift import write_reports
from mutationlab.reports.text import money
from mutationlab.reviewers.model import ModelBackend
from mutationlab.reviewers.spec import NamedReviewer, open_reviewer
from mutationlab.scoring.compare import ScoredRun
from mutationlab.scoring.stats import FEWEST_DIFFERING
from mutationlab.store.growing import GrowingRun, Ledger, batches_in
from mutationlab.store.journal import journal_path, journal_paths
from mutationlab.store.judgments import JUDGMENTS, read_judgments
from mutationlab.store.key import read_key
from mutationlab.store.manifest import MARKER, is_run, mark, read_manifest
from mutationlab.store.projects import REAL, project_of, runs_in
from mutationlab.system.files import has, realpath, write_atomic
from mutationlab.system.words import QUIET, Progress, as_words, count, redact

PLANTS, NONE = "plants", "none"
_USUAL_BUGS, _REAL_BUGS, _ALL = 96, 20, 10**6
_COMMITS, _JOBS = 1000, 8
_MARGIN = 2  # A step may cost so many times its forecast, and still be finished.
# The other classes of that pack are too often harmless to a reviewer that reads the whole project.
_SOUND_SECURITY = "dropped-auth-check dropped-escape dropped-owner-filter missing-timeout"
# Guesses at the tokens of a prompt and of its answer, the turns, and the tokens that those add.
_REVIEW, _TRY = (8000, 1000, 3, 6000), (4000, 5000, 8, 30_000)


@dataclass
class _Part:
    """One of a project's two runs, and how it is planted."""

    run: GrowingRun
    sources: Sequence[str | Path]
    options: PlantOptions
    has_python: bool = False
    plants: Path | None = None  # Where the author writes, if one does.
    is_open: bool = True  # It may grow.
    mined: dict[str, Mined] = field(default_factory=dict)  # So that a step need not mine again.

    @property
    def pairs(self) -> int:
        return -(-len(batches_in(self.run.path)) // 2)

    @property
    def bugs(self) -> int:
        run = self.run.path
        return len(read_key(run, read_manifest(run), None).plants) if run.exists() else 0

    @property
    def width(self) -> int:
        return self.options.places or 1


class _Steps(Progress):
    """Every step would say the same again."""

    def __init__(self, shown: Progress) -> None:
        self._shown, self._said, self.run = shown, set[str](), ""

    def note(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._shown.note(f"{self.run}: {text}" if self.run else text)

    def detail(self, text: str) -> None:
        pass

    def step(self, label: str, done: int, total: int, errors: int | None = None) -> None:
        self._shown.step(f"{self.run}: {label}", done, total, errors)


class Ranking:
    """One `rank` command. Making it checks the request, and neither calls nor writes."""

    def __init__(
        self,
        projects: Sequence[str | Sequence[Path]],
        reviewers: Sequence[NamedReviewer],
        author: tuple[str, ReviewerOptions] | None,
        judge: JudgeChoice,
        out: Path | None,
        options: RankOptions,
        progress: Progress,
        config: Path | None = None,
        agree: Callable[[], None] | None = None,
    ) -> None:
        """A project is a folder, or a list of sources. `agree` raises if the user will not pay."""
        self.out, self._ignores_itself = out or Path(MARKER), out is None
        self._options, self._judge, self._config, self._agree = options, judge, config, agree
        self._progress = _Steps(progress)
        self._reviewers = [
            replace(each, options=replace(each.options, jobs=_JOBS))
            if each.options.jobs is None and not each.backend.runs_in_process
            else each
            for each in reviewers
        ]
        self._names = [each.name for each in reviewers]
        self._ledger = Ledger(self.out)
        is_new = not is_run(self.out) or not self._ledger.path.exists()
        if self.out.is_file() or (is_new and any(self.out.glob("[!.]*"))):
            raise MutationLabError(f"{self.out}: was not made by `rank`; give a new --out")
        self._author, self._author_price = _choose_author(author, reviewers), FREE
        self._planted, self._real = list[_Part](), list[_Part]()
        self._places: dict[str, list[str]] = {}
        self._digests: dict[str, set[str]] = {}  # By project, those of its sources.
        for project in projects:
            self._add_project(project, is_alone=len(projects) == 1)
        self._parts = [*self._planted, *self._real]
        judges = (self._judge_of(part.run.path) for part in self._real)
        self._payers = [*self._reviewers, *filter(None, judges)]
        if options.max_cost is not None:
            self._refuse_unpriced()
        for name, place in self._ledger.places.items():
            if self._places.get(project_of(name)) != place and (self.out / name).exists():
                origin = as_words(*(realpath(self.out.parent / each) for each in place))
                raise MutationLabError(
                    f"{self.out} holds {name}, from {origin}; "
                    "name that project too, or give another --out"
                )
        if options.plants == "all" and self._author_name and options.max_cost is None:
            raise MutationLabError("an author has no end, so --plants all needs --max-cost")
        writer = self._author and redact(self._author[0])
        self._request = [options.max_cost, options.plants, options.replay, writer]
        self.budget = Budget(None, options.max_cost, earlier=self._ledger.spent.total())
        self._cap = math.inf if options.max_cost is None else options.max_cost
        self._is_announced = False
        self._lacks: dict[str, str] = {}  # By run, why it has no bug.
        self._have_worked: set[str] = set()  # Reviewers.

    def _add_project(self, project: str | Sequence[Path], is_alone: bool) -> None:
        sources: Sequence[str | Path] = [project] if isinstance(project, str) else project
        options, place = self._options, realpath(sources[0])
        # What lies beside a project is no context of it, unless one repository holds both.
        stands_apart = has(place, ".git") or (isinstance(project, str) and not has(".", ".git"))
        root = options.root or (place if stands_apart and place.is_dir() else None)
        selection = files.select(sources, root, options.include, options.exclude, options.from_)
        tree = visible.sources(selection)
        if not (tree.python or tree.other):
            raise MutationLabError(f"{as_words(*sources)}: has no source code to plant in")
        name = self._register(sources, selection.root, [*tree.python, *tree.other])
        shared = "include exclude max_file_lines jobs sandbox sandbox_allow witness_timeout"
        given = {key: getattr(options, key) for key in shared.split()}
        base = PlantOptions(root=selection.root, mode="pr", context=True, **given)
        pairs = replace(base, plants_per_batch=options.plants_per_batch)
        part = _Part(GrowingRun(self.out, name), sources, pairs, bool(tree.python))
        plants = self.out / PLANTS / name
        if options.from_:
            own = [p / name if not is_alone and has(p, name) else p for p in options.from_]
            part.options = replace(pairs, pack=(), from_=own)
        elif any(plants.glob("[!.]*")) or (self._author and not part.run.has_begun):
            part.options, part.plants = replace(pairs, pack=(), from_=[plants]), plants
            if self._author:
                author = self._write(part, 1, is_dry=True).author
                author.prepare(plants, QUIET)
                self._author_price = author.price
        else:
            self._use_packs(part)
        self._planted.append(part)
        real = GrowingRun(self.out, f"{name}{REAL}")
        is_wanted = options.replay or self._judge_of(real.path) or not part.options.from_
        if is_wanted and (commits := _range(selection.root, options.replay)):
            hidden = [*options.exclude, *selection.plants]  # The history may hold them too.
            replay = replace(base, pack=(), replay=commits, exclude=hidden)
            self._real.append(_Part(real, sources, replay))

    def _register(self, sources: Sequence[str | Path], root: Path, paths: Sequence[str]) -> str:
        """Give a project its name, and refuse one that is there already."""
        place = realpath(sources[0])
        name = _plain(place.name if len(sources) == 1 else root.name)
        if name.lower() in (PLANTS, *map(str.lower, self._places)):
            name = _plain(f"{place.parent.name}-{name}")
        if name in self._places:
            raise MutationLabError(f"{sources[0]}: is named twice")
        ours = {digest_of(root / path) for path in paths}
        for other, theirs in self._digests.items():
            if 2 * len(ours & theirs) > min(len(ours), len(theirs)):
                raise MutationLabError(f"{other} and {name} are copies of one project; name one")
        self._digests[name] = ours
        self._places[name] = [
            Path(os.path.relpath(realpath(each), realpath(self.out.parent))).as_posix()
            for each in sources
        ]
        return name

    def _refuse_unpriced(self) -> None:
        """A gateway may state what each call costs. The providers' own servers never do."""
        payers = list(self._payers)
        if self._author and self._author_name.partition(":")[0] in PROVIDERS:
            payers.append(open_reviewer(self._author[0], "the-author", self._author[1], "pr"))
        for who in payers:
            if isinstance(who.backend, ModelBackend) and not who.price:
                model = who.backend.model
                if model.url.startswith(PROVIDERS[model.provider].address("")):
                    raise MutationLabError(
                        f"--max-cost needs to know what {model.name} costs; "
                        "give --prices, or --price-in and --price-out"
                    )

    def _use_packs(self, part: _Part) -> None:
        pack, classes = self._options.pack, self._options.classes
        if not pack and not classes:
            classes = [each.name for each in load_packs(["core", "extended"])]
            classes += _SOUND_SECURITY.split()
        part.options = replace(part.options, from_=(), pack=pack or ["all"], classes=classes)
        part.plants = None

    def _judge_of(self, run: Path) -> NamedReviewer | None:
        return choose_judge(self._judge, self._reviewers, read_judgments(run / JUDGMENTS), True)

    @property
    def _author_name(self) -> str:
        is_at_work = self._author and any(part.plants for part in self._planted)
        return redact(self._author[0]) if self._author and is_at_work else ""

    @property
    def _is_free(self) -> bool:
        return not self._author_name and all(each.price == FREE for each in self._payers)

    @property
    def _stops_early(self) -> bool:
        """Looking at the results on the way weakens the test, so it must have money to save."""
        return self._options.plants == "auto" and len(self._reviewers) > 1 and not self._is_free

    @property
    def _is_real_only(self) -> bool:
        """Then the real bugs decide, and have the whole budget."""
        return bool(self._real) and not any(p.is_open or p.pairs for p in self._planted)

    @property
    def _deciding(self) -> list[_Part]:
        return self._real if self._is_real_only else self._planted

    @property
    def _left(self) -> float:
        return self._cap - self.budget.cost

    def _cost_of_a_pair(self, parts: Sequence[_Part]) -> float | None:
        pairs = {part.run.name: part.pairs for part in parts if part.pairs}
        spent = sum(self._ledger.spent[name] for name in pairs)
        return spent / sum(pairs.values()) if pairs else None

    def plan(self) -> str:
        """It raises if the budget is too small to decide anything."""
        parts = self._deciding
        width, who = parts[0].width, ", ".join(self._names)
        kinds = {
            f"bugs that {self._author_name} writes and proves": self._author_name,
            "your plants": not self._author_name and any(p.options.from_ for p in parts),
            "the packs' bugs": any(p.options.pack and p.has_python for p in parts),
            "real bugs from the history": self._real,
        }
        bugs = ", and ".join(kind for kind, is_used in kinds.items() if is_used) or "no bugs"
        text = f"Plan: {who} on {', '.join(self._places)}, with {bugs}."
        if self._is_free:
            return f"{text} It costs nothing."
        if (cost := self._cost_of_a_pair(parts)) is None:
            calls = [(2, estimate(each.price, *_REVIEW)) for each in self._reviewers]
            calls += [(width, estimate(self._author_price, *_TRY))] if self._author_name else []
            cost, how = sum(times * (dollars or 0) for times, dollars in calls), "may cost"
            self._check_budget(cost / 4)  # A guess may be far too high.
            if any(dollars is None for _, dollars in calls):
                return f"{text} A pilot of two pull requests a project will measure the price."
        else:
            self._check_budget()
            text, how = "Plan:", "has cost"
        text += f" A pair of pull requests has {count(width, 'bug')}, and "
        text += f"{how} about {money(cost)}." if cost else "no reviewer states its cost."
        lacking = self._most(parts) - sum(part.bugs for part in parts)
        pairs = min(lacking / width, self._left / cost - (_MARGIN - 1) if cost else math.inf)
        if not 1 <= pairs < _ALL / 100:  # Or there is no limit but that of the bugs.
            return text
        price = f", for {money(int(pairs) * cost)}" if cost else ""
        return f"{text} Up to {count(int(pairs), 'more pair')} will follow{price}."

    def _needed(self, cost_of_a_pair: float | None = None) -> float:
        """The dollars that the fewest pairs for a verdict still take, with a margin."""
        lacking = FEWEST_DIFFERING - sum(part.pairs for part in self._deciding)
        cost = cost_of_a_pair or self._cost_of_a_pair(self._deciding) or 0
        return (lacking + _MARGIN - 1) * cost if lacking > 0 else 0

    def _too_small(self, needed: float) -> str:
        least = f", or about {money(self.budget.cost + needed)} at least" if needed else ""
        return (
            f"--max-cost {self._cap:g} is too small to decide anything: "
            f"that takes {FEWEST_DIFFERING} pairs of pull requests{least}"
        )

    def _check_budget(self, guess: float | None = None) -> None:
        """Only up to the pilot. What was paid for after it always ends in a report."""
        needed, parts = self._needed(guess), self._deciding
        is_early = any(p.is_open for p in parts) and all(p.pairs <= 1 for p in parts)
        is_short = needed > max(0, self._left) or (self._cap == 0 and not self._is_free)
        if is_early and is_short:
            raise MutationLabError(self._too_small(needed))

    def _announce(self) -> None:
        """Before the first call, and again once a pilot has measured the price."""
        if not self._is_announced:
            self._is_announced = True
            self._progress.note(self.plan())
            if self._agree and not self._is_free:
                self._agree()

    def _most(self, parts: Sequence[_Part]) -> int:
        asked = self._options.plants
        if parts is self._real and not self._is_real_only:
            return _REAL_BUGS
        if isinstance(asked, int):
            return asked
        is_limited = self._left < math.inf and self._cost_of_a_pair(parts) != 0
        return _ALL if asked == "all" or (is_limited and not self._is_free) else _USUAL_BUGS

    def run(self, rule: ScoreOptions) -> ScoredRun:
        self._rule = rule
        for reviewer in self._reviewers:
            reviewer.backend.check_credentials()
        if not any(part.pairs for part in self._parts):
            self._announce()
        if self._ignores_itself and not has(self.out, ".gitignore"):
            write_atomic(self.out / ".gitignore", "*\n")
        mark(self.out)
        with self._ledger.keeping(self.budget):
            self._catch_up()
            self._pilot(self._planted)
            if self._is_real_only:
                self._pilot(self._real)
            self._check_budget()
            self._fill(self._real)
            self._close([part for part in self._real if part.is_open], lasting=True)
            self._fill(self._planted)
            if not any(part.pairs for part in self._parts):
                raise MutationLabError(next(iter(self._lacks.values()), "nothing to plant"))
            result = pipeline.score(self.out, rule)
            write_reports(self.out, result)
        return result

    @contextmanager
    def _working_on(self, part: _Part, dollars: float) -> Iterator[None]:
        """What is spent meanwhile is entered under its name, and may be so much at most."""
        self._ledger.paying = self._progress.run = part.run.name
        if dollars < self._left:
            self.budget.max_cost = self.budget.cost + dollars
        try:
            yield
        finally:
            self.budget.max_cost, self._progress.run = self._options.max_cost, ""

    def _catch_up(self) -> None:
        """Bring new reviewers level with the others."""
        for part in self._parts:
            part.run.recover()
            if self._options.fresh and part.run.has_next:
                part.run.clear_next()
            part.is_open = self._ledger.ended.get(part.run.name) != self._request
        if not (planted := [part for part in self._parts if part.pairs]):
            return
        caps = ReviewOptions(fresh=self._options.fresh)
        due = pipeline.preview(self.out, self._reviewers, caps, QUIET, judge=self._judge)
        least, calls = sum(p.least_cost or 0 for p in due), sum(p.calls for p in due)
        short = f"--max-cost is the total for {self.out}, and the rest of it does not pay for"
        if least and least > self._left:
            raise MutationLabError(f"{short} {count(calls, 'call')} of at least {money(least)}")
        if calls and self._agree and not self._is_free:
            self._progress.note(f"Plan: {count(calls, 'call')} on the bugs that are planted.")
            self._agree()
        for part in planted:
            with self._working_on(part, math.inf):
                if lacking := self._review(part, part.run.path, caps):
                    raise MutationLabError(f"{short} all of {lacking}'s reviews; raise it")
        names = {name for run in runs_in(self.out).values() for name in journal_paths(run)}
        if absent := names.difference(self._names):
            self._progress.note(f"the set grows only if you also name {', '.join(sorted(absent))}")
            self._close(self._parts)

    def _close(self, parts: Sequence[_Part], lasting: bool = False) -> None:
        """`lasting` is for an end that cost something to find, which the same command must not."""
        for part in parts:
            part.is_open = False
            if lasting:
                self._ledger.add(part.run.name, ended=self._request)

    def _pilot(self, parts: Sequence[_Part]) -> None:
        """One pair in each project that has none. What is free to plant comes before any call."""
        new = [part for part in parts if part.is_open and not part.run.has_begun]
        bugs = -(-self._most(parts) // max(1, len(new)))
        bugs = bugs if self._is_free else min(bugs, parts[0].width)
        for part in (p for p in new if not (p.options.replay or (p.plants and self._author))):
            with self._working_on(part, math.inf):
                part.is_open = self._plant(part, bugs)
        new = [part for part in parts if part.is_open and not part.pairs]
        for why in self._lacks.values() if new and parts is self._planted else ():
            self._progress.note(why)
        for done, part in enumerate(new):
            self._announce()
            self._step(part, bugs, self._left / max(3, len(new) - done))
        if new:
            self._is_announced = self._is_free

    def _fill(self, parts: Sequence[_Part]) -> None:
        """Finish a step that was cut short, and then grow them in turns."""
        for part in parts:
            if part.is_open and part.run.has_next:
                self._announce()
                self._step(part, part.bugs, self._allowed(parts))
        while not self._is_settled() and [part for part in parts if self._grow(part, parts)]:
            if self.budget.cost:
                bugs = count(
                    sum(p.bugs for p in parts), "real bug" if parts is self._real else "bug"
                )
                self._progress.note(f"{bugs} reviewed, and {money(self.budget.cost)} spent in all")

    def _allowed(self, parts: Sequence[_Part]) -> float:
        """Real bugs that only check the verdict leave it the money that it needs."""
        if parts is self._planted or self._is_real_only:
            return self._left
        spare = self._left - (self._needed() if any(p.is_open for p in self._planted) else 0)
        return min(spare, self._cap / 5 - sum(self._ledger.spent[p.run.name] for p in parts))

    def _is_settled(self) -> bool:
        if not self._stops_early or not any(part.pairs for part in self._parts):
            return False
        lead = pipeline.score(self.out, self._rule).lead
        return bool(lead and lead.winner)

    def _grow(self, part: _Part, parts: Sequence[_Part]) -> bool:
        """By its share of what is left. The result is whether it took a step."""
        allowed, lacking = self._allowed(parts), self._most(parts) - sum(p.bugs for p in parts)
        if not part.is_open or lacking <= 0 or (allowed <= 0 and not self._is_free):
            return False
        sharers = sum(each.is_open for each in parts)
        pairs = -(-lacking // (part.width * sharers))
        if not self._is_free and (self._stops_early or allowed < math.inf):
            pairs = min(pairs, max(1, part.pairs) if part.pairs < 8 else part.pairs // 2)
        cost = self._cost_of_a_pair([part]) or self._cost_of_a_pair(self._parts)
        if cost and allowed < math.inf:
            if allowed < _MARGIN * cost:
                return False
            pairs = min(pairs, max(1, int(allowed / (_MARGIN * cost * sharers))))
        self._announce()
        self._step(part, part.bugs + min(lacking, pairs * part.width), allowed)
        return True

    def _step(self, part: _Part, wanted: int, allowed: float) -> None:
        """Bring it to so many bugs, for so many dollars at most."""
        run, before = part.run, self.budget.cost
        if self._ledger.places.get(run.name) != (place := self._places[project_of(run.name)]):
            self._ledger.add(run.name, place=place)
        if not run.has_next:
            # Not all, so that the bugs which it finds can still be reviewed.
            with self._working_on(part, allowed * 0.75):
                if not self._find_bugs(part, wanted):
                    self._close([part], self.budget.cost > before or bool(part.options.replay))
                    return
        run.carry(self._names, self._stops_early)
        with self._working_on(part, allowed - (self.budget.cost - before)):
            if lacking := self._review(part, run.next, ReviewOptions()):
                self._lacks = {run.name: f"--max-cost is too small for {lacking}'s reviews"}
                self._close([part], lasting=True)
                return
        run.carry(self._names, self._stops_early)
        run.publish()
        if part.bugs < wanted:
            self._close([part], lasting=bool(part.plants or part.options.replay))

    def _find_bugs(self, part: _Part, wanted: int) -> bool:
        """Plant the next run. The result is whether it has all the old pairs, and new ones."""
        if part.plants and self._author:
            if part.pairs and not self._plant(part, part.bugs):
                return False  # Before the author is paid.
            if (why := self._why_no_plants(part, wanted)) and not part.pairs:
                self._progress.note(f"{why}; the packs and the history must serve")
                self._use_packs(part)
                self._ledger.add(part.run.name, written_off=True)
        return self._plant(part, wanted) and part.run.has_next

    def _why_no_plants(self, part: _Part, wanted: int) -> str | None:
        """Have the author top the folder up."""
        calls = self.budget.calls
        try:
            writer = self._write(part, wanted)
        except MutationLabError as error:
            if self.budget.calls > calls or part.pairs:
                raise
            return str(error)  # It cannot prove anything here.
        self._check_prices(writer.author.name)
        if writer.missing and writer.failed_calls:
            raise MutationLabError(
                f"the author {writer.author.name} failed: {writer.last_failure}; "
                "run the same command again, or give another --author, or none"
            )
        return None if writer.plants else f"{writer.author.name} proved no bug"

    def _write(self, part: _Part, wanted: int, is_dry: bool = False) -> PlantWriter:
        assert self._author and part.plants
        spec, own = self._author
        given: dict[str, Any] = vars(self._options) | {"root": part.options.root, "dry_run": is_dry}
        given |= {key: value for key, value in vars(own).items() if value or value == 0}
        given |= {"wanted": wanted, "timeout": max(own.timeout, AuthorOptions.timeout)}
        options, budget = AuthorOptions.from_keywords(given), None if is_dry else self.budget
        return pipeline.author(part.sources, spec, part.plants, options, self._progress, budget)

    def _plant(self, part: _Part, wanted: int) -> bool:
        run = part.run
        run.clear_next()
        who = self._judge_of(run.next) if part.options.replay else None
        judge = Judge(who, self.budget, self._progress) if who else None
        cap = math.inf if self.budget.max_cost is None else self.budget.max_cost
        try:
            pipeline.plant(
                part.sources,
                run.next,
                replace(part.options, plants=wanted, reuse=run.path if part.pairs else None),
                self._progress,
                config=self._config,
                judge=judge,
                vetting_dollars=cap * 0.99,
                secret=run.secret,
                mined=part.mined,
            )
        except MutationLabError as error:
            if not isinstance(error, NoBugs) and self.budget.cost < cap:
                raise
            why = "the packs have no site in it; give --author or --from"
            why = why if part.options.pack else str(error)
            self._lacks[run.name] = f"{project_of(run.name)} has nothing to plant: {why}"
            return False
        if not batches_in(run.next) >= batches_in(run.path):
            self._progress.note(
                "it cannot grow, since its code or settings have changed; "
                "give another --out for a new set"
            )
            run.clear_next()
            return False
        return True

    def _review(self, part: _Part, run: Path, caps: ReviewOptions) -> str | None:
        """The name of one whom the money did not let finish. Failed calls are tried once more."""
        roots = filter(None, (each.options.root for each in self._planted))
        private = [self.out, *roots, *self._options.from_]
        review = partial(pipeline.review, sources=private, budget=self.budget, judge=self._judge)
        tallies = review(run, self._reviewers, caps, self._progress)
        for tally in tallies:
            if tally.done:
                self._have_worked.add(tally.name)
            elif tally.errors and tally.unit == "review" and tally.name not in self._have_worked:
                journal_path(run, tally.name).unlink()  # So that a mended one can have its name.
                raise MutationLabError(f"{tally.name} cannot review: {tally.first_error}")
        if any(tally.errors for tally in tallies):
            tallies = review(run, self._reviewers, ReviewOptions(), self._progress)
        if any(tally.errors > self._rule.max_errors for tally in tallies):
            self._close(self._parts)
        for tally in (tally for tally in tallies if tally.unfinished > tally.errors):
            self._check_prices(tally.name)
            if self.budget.refusal(tally.name):
                return tally.name
        return None

    def _check_prices(self, payer: str) -> None:
        cap = self.budget.max_cost
        if cap is not None and self.budget.cost < cap and (why := self.budget.refusal(payer)):
            raise MutationLabError(why)

    def remarks(self, result: ScoredRun) -> Iterator[str]:
        """What the figures alone do not say."""
        advice = "" if self._author else " An --author, in a new --out, helps."
        if any(part.pairs and part.options.pack for part in self._planted):
            yield f"The packs' bugs cannot tell who reads across files.{advice}"
        if not result.metrics.planted:
            yield f"Real bugs alone are noisy, and show only wide gaps.{advice}"
        elif idle := [part.run.name for part in self._planted if not part.pairs]:
            yield f"The verdict leaves out {' and '.join(idle)}, where nothing could be planted."
        if self._needed() > max(0, self._left):
            yield f"{self._too_small(self._needed())}."
        if self._stops_early and result.lead and result.lead.winner:
            yield "It stopped once the lead was clear, which may overstate it; --plants N goes on."
        if any(part.pairs and part.plants for part in self._planted):
            yield f"To use the plants again with --from, copy {self.out / PLANTS} and commit them."


def _choose_author(
    given: tuple[str, ReviewerOptions] | None, reviewers: Sequence[NamedReviewer]
) -> tuple[str, ReviewerOptions] | None:
    """`given` may name one of the reviewers."""
    for each in filter(is_model, reviewers):
        if given is None or given[0] == each.name:
            return each.identity["model"], each.options
    return None if given is None or given[0] == NONE else given


def _plain(name: str) -> str:
    """A run's name has no dot, and so is neither hidden nor like that of real bugs or a report."""
    return re.sub(r"[^\w-]+", "-", name).strip("-") or "project"


def _range(root: Path, given: str | None) -> str:
    """The commits to mine. It is empty where none are wanted, or none can be read."""
    if given:
        return given if given != NONE and history.commit_ids(root, given) else ""
    try:
        ids = history.commit_ids(root, "HEAD")
    except MutationLabError:
        return ""
    return f"{ids[_COMMITS]}..HEAD" if len(ids) > _COMMITS else "HEAD"
