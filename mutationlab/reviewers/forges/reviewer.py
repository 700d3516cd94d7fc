"""A bot that reviews pull requests, as a reviewer: ask it, and wait until it has had its say."""

import contextlib
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from mutationlab.errors import MutationLabError
from mutationlab.llm.http import is_loopback
from mutationlab.llm.messages import CallFailed
from mutationlab.options import ReviewerOptions
from mutationlab.replies.base import Unreadable
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.reviewers.forges import pushing
from mutationlab.reviewers.forges.api import (
    Forge,
    ForgeClient,
    ForgeSite,
    Gitea,
    GitHub,
    GitLab,
    pause,
    site_of,
)
from mutationlab.reviewers.forges.comments import ForgeThread
from mutationlab.reviewers.forges.findings import BotPhase, state_of
from mutationlab.reviewers.forges.pushing import OpenRequest, RequestKeeper, connected
from mutationlab.reviewers.reply import parse_reply
from mutationlab.store.batches import BatchBytes
from mutationlab.store.journal import JournalSettings, ReviewRecord
from mutationlab.store.manifest import read_manifest
from mutationlab.system import process
from mutationlab.system.words import QUIET, Progress, redact

_LONGEST_GAP = 15.0


@dataclass(frozen=True)
class PollSettings:
    """In seconds."""

    timeout: float  # For the bot's last word. The quiet after it may run past this.
    quiet_for: float
    shortest_gap: float  # Between two looks.

    @property
    def gap(self) -> float:
        return max(self.shortest_gap, min(_LONGEST_GAP, self.quiet_for / 3, self.timeout / 3))


@dataclass(frozen=True)
class LastLook:
    thread: ForgeThread
    was_cut_short: bool = False  # The bot was still writing, so its findings may be only a part.


def wait_for_bot(
    look: Callable[[], ForgeThread],
    client: ForgeClient,
    polling: PollSettings,
    clean_pattern: str | None,
) -> LastLook:
    """A refusal must be followed by quiet too, since a trigger often overturns it."""

    def clock() -> float:
        """The forge's rate limit is no fault of the bot's, so the time stands still for it."""
        return time.monotonic() - client.seconds_limited

    deadline = clock() + polling.timeout
    seen, changed_at = None, clock()
    while True:
        looked_at, thread = clock(), look()
        comments = thread.bots_comments()
        is_waiting = state_of(comments, clean_pattern).phase is BotPhase.WAITING
        if is_waiting and looked_at >= deadline:
            return LastLook(thread)
        if comments != seen:
            if changed_at >= deadline:
                return LastLook(thread, was_cut_short=True)
            seen, changed_at = comments, clock()
        elif not is_waiting and looked_at - changed_at >= polling.quiet_for:
            return LastLook(thread)
        pause(polling.gap)


FORGES: dict[str, Callable[[ForgeSite, Progress], Forge]] = {
    "github": GitHub,
    "gitlab": GitLab,
    "gitea": Gitea,
}


@dataclass(frozen=True)
class ForgeBackend(ReviewerBackend):
    site: ForgeSite
    forge: Forge
    bot: str
    trigger: str | None
    polling: PollSettings
    owner: str = ""  # Both are tags in the names of its branches.
    review_tag: str = ""

    kind = "forge"
    is_serial = True  # Or two versions of a file would be on the forge at once.

    def identity(self) -> Mapping[str, object]:
        return {"forge": str(self.site), "bot": self.bot.lower()}

    def call(self, shown: BatchBytes, settings: JournalSettings) -> ReviewRecord:
        if unsafe := pushing.unsafe_files(shown):
            problem = f"not pushed, since the forge would act on {unsafe[0]}"
            return ReviewRecord(error=problem, aborted=True)
        with connected(self.site) as remote:
            return self._review(RequestKeeper(remote, self.forge, self.owner), shown, settings)

    def check_credentials(self) -> None:
        self.site.token()

    def prepared(
        self, run: Path, journal: str, private: Sequence[Path], progress: Progress
    ) -> Self:
        forge = FORGES[self.site.kind](self.site, progress)
        try:
            pushing.check_repository(self.site, forge, run, private)
        except CallFailed as error:
            raise MutationLabError(str(error)) from None
        owner = pushing.tag(list(read_manifest(run).batches), journal)
        return replace(self, forge=forge, owner=owner)

    def for_review(self, batch: str, repeat: int) -> Self:
        return replace(self, review_tag=pushing.tag(batch, repeat))

    def destination(self) -> str:
        return self.site.git_url

    def pushed_paths(self, shown: BatchBytes) -> Collection[str]:
        if pushing.unsafe_files(shown):
            return ()
        pushed = pushing.to_push(shown)
        return {*pushed.files, *pushed.base, *pushed.context}

    def _review(
        self, keeper: RequestKeeper, shown: BatchBytes, settings: JournalSettings
    ) -> ReviewRecord:
        try:
            request = keeper.request_for(self.review_tag, shown)
            record = parse_reply(self._reply_to(request, settings), settings, shown.files)
        except (CallFailed, Unreadable) as error:
            record = ReviewRecord(error=redact(str(error)), aborted=True)
        except BaseException:  # Ctrl-C too. What stopped us matters more than a failure here.
            with contextlib.suppress(CallFailed, MutationLabError):
                keeper.clear()
            raise
        try:
            keeper.clear()
        except CallFailed as error:
            # The review is not kept, so that the next command comes back here and cleans up.
            raise MutationLabError(f"{error}; the same command cleans up and goes on") from None
        return record

    def _reply_to(self, request: OpenRequest, settings: JournalSettings) -> ReviewRecord:
        """The raw reply, not yet read."""

        def look() -> ForgeThread:
            objects = self.forge.objects(request.number, request.commit)
            return ForgeThread(objects, self.bot, request.commit, self.trigger)

        started = time.monotonic()
        self._ask(request, look())
        last = wait_for_bot(look, self.forge.client, self.polling, settings.clean_pattern)
        seconds = round(time.monotonic() - started, 3)
        reply = ReviewRecord(raw=redact(last.thread.as_reply()), seconds=seconds)
        if last.was_cut_short:
            problem = f"timeout: the bot was still writing after {self.polling.timeout:g} s"
            return replace(reply, error=problem, aborted=True)
        return reply

    def _ask(self, request: OpenRequest, thread: ForgeThread) -> None:
        """A request that was found again may have been asked already."""
        if self.trigger and all(each.text.strip() != self.trigger for each in thread.comments()):
            self.forge.comment(request.number, self.trigger)
        if not thread.bots_comments():
            self.forge.invite(request.number, self.bot)


def open_forge(kind: str, repository: str, options: ReviewerOptions, mode: str) -> ForgeBackend:
    """It calls nothing, and needs no token."""
    site = site_of(kind, repository, options.base_url)
    if mode != "pr":
        raise MutationLabError(f"{site} reviews pull requests, so plant the run with --mode pr")
    bot = (options.bot or "").strip().removeprefix("@")
    if not bot:
        raise MutationLabError(f"{site} needs --bot LOGIN, such as --bot 'coderabbitai[bot]'")
    process.find_program("git", str(site))
    # A server on this machine has no rate limit to spare.
    shortest_gap = 0.05 if is_loopback(site.api_url) else 5.0
    polling = PollSettings(options.timeout, options.quiet_for, shortest_gap)
    trigger = (options.trigger or "").strip() or None
    return ForgeBackend(site, FORGES[kind](site, QUIET), bot, trigger, polling)
