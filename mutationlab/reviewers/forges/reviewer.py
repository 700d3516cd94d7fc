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
from mutationlab.replies.forge_comments import ForgeThread
from mutationlab.replies.forge_findings import Notice, state_of
from mutationlab.replies.parse import parse_reply
from mutationlab.reviewers.backend import ReviewerBackend
from mutationlab.reviewers.forges import pushing
from mutationlab.reviewers.forges.api import FORGES, Forge, pause, site_of
from mutationlab.reviewers.forges.pushing import ScratchRepository
from mutationlab.store.batches import BatchBytes
from mutationlab.store.journal import JournalSettings, ReviewRecord
from mutationlab.store.manifest import read_manifest
from mutationlab.system import process
from mutationlab.system.files import scratch_folder
from mutationlab.system.words import QUIET, Progress, redact

_LONGEST_GAP = 15.0  # Seconds between two looks.


@dataclass(frozen=True)
class ForgeBackend(ReviewerBackend):
    forge: Forge
    bot: str
    options: ReviewerOptions
    owner: str = ""  # Both are tags in the names of its branches.
    review_tag: str = ""

    kind = "forge"
    is_serial = True  # Or two versions of a file would be on the forge at once.

    def identity(self) -> Mapping[str, object]:
        return {"forge": str(self.forge.site), "bot": self.bot.lower()}

    def call(self, shown: BatchBytes, settings: JournalSettings) -> ReviewRecord:
        if unsafe := pushing.unsafe_files(shown):
            problem = f"not pushed, since the forge would act on {unsafe[0]}"
            return ReviewRecord(error=problem, aborted=True)
        with scratch_folder() as folder:
            repository = ScratchRepository(self.forge, self.owner, folder)
            try:
                number, commit = repository.request_for(self.review_tag, shown)
                reply = self._reply_to(number, commit, settings.clean_pattern)
                record = parse_reply(reply, settings, shown.files)
            except (CallFailed, Unreadable) as error:
                record = ReviewRecord(error=redact(str(error)), aborted=True)
            except BaseException:  # Ctrl-C too. What stopped us matters more than a failure here.
                with contextlib.suppress(CallFailed, MutationLabError):
                    repository.clear()
                raise
            try:
                repository.clear()
            except CallFailed as error:
                # The review is not kept, so that the next command comes back here and cleans up.
                raise MutationLabError(f"{error}; the same command cleans up and goes on") from None
        return record

    def check_credentials(self) -> None:
        self.forge.site.token()

    def prepared(
        self, run: Path, journal: str, private: Sequence[Path], progress: Progress
    ) -> Self:
        forge = type(self.forge)(self.forge.site, progress)
        owner = pushing.tag(list(read_manifest(run).batches), journal)
        try:
            with scratch_folder() as folder:
                ScratchRepository(forge, owner, folder).check(run, private)
        except CallFailed as error:
            raise MutationLabError(str(error)) from None
        return replace(self, forge=forge, owner=owner)

    def for_review(self, batch: str, repeat: int) -> Self:
        return replace(self, review_tag=pushing.tag(batch, repeat))

    def destination(self) -> str:
        return self.forge.site.git_url

    def pushed_paths(self, shown: BatchBytes) -> Collection[str]:
        if pushing.unsafe_files(shown):
            return ()
        pushed = pushing.to_push(shown)
        return {*pushed.files, *pushed.base, *pushed.context}

    def _reply_to(self, number: int, commit: str, clean_pattern: str | None) -> ReviewRecord:
        """The raw reply, not yet read."""
        trigger = (self.options.trigger or "").strip() or None

        def look() -> ForgeThread:
            return ForgeThread(self.forge.objects(number, commit), self.bot, commit, trigger)

        started, thread = time.monotonic(), look()
        # A request that was found again may have been asked already.
        if trigger and all(each.text.strip() != trigger for each in thread.comments()):
            self.forge.comment(number, trigger)
        if not thread.bots_comments():
            self.forge.invite(number, self.bot)
        thread, error = self._wait(look, clean_pattern)
        raw, seconds = redact(thread.as_reply()), round(time.monotonic() - started, 3)
        return ReviewRecord(error=error, raw=raw, aborted=bool(error), seconds=seconds)

    def _wait(
        self, look: Callable[[], ForgeThread], clean_pattern: str | None
    ) -> tuple[ForgeThread, str | None]:
        """The last look, and an error if the bot was still writing then.

        The timeout is for the bot's last word, and the quiet after that may run past it. A refusal
        must be followed by quiet too, since a trigger often overturns it.
        """

        def clock() -> float:
            """The forge's rate limit is no fault of the bot's, so the time stands still for it."""
            return time.monotonic() - self.forge.seconds_limited

        timeout, quiet_for = self.options.timeout, self.options.quiet_for
        # A server on this machine has no rate limit to spare.
        shortest_gap = 0.05 if is_loopback(self.forge.site.api_url) else 5.0
        seen, changed_at, deadline = None, clock(), clock() + timeout
        while True:
            looked_at, thread = clock(), look()
            comments = thread.bots_comments()
            is_waiting = state_of(comments, clean_pattern)[0] is Notice.WORKING
            if is_waiting and looked_at >= deadline:
                return thread, None
            if comments != seen:
                if changed_at >= deadline:
                    return thread, f"timeout: the bot was still writing after {timeout:g} s"
                seen, changed_at = comments, clock()
            elif not is_waiting and looked_at - changed_at >= quiet_for:
                return thread, None
            pause(max(shortest_gap, min(_LONGEST_GAP, quiet_for / 3, timeout / 3)))


def open_forge(kind: str, repository: str, options: ReviewerOptions, mode: str) -> ForgeBackend:
    """It calls nothing, and needs no token."""
    site = site_of(kind, repository, options.base_url)
    if mode != "pr":
        raise MutationLabError(f"{site} reviews pull requests, so plant the run with --mode pr")
    bot = (options.bot or "").strip().removeprefix("@")
    if not bot:
        raise MutationLabError(f"{site} needs --bot LOGIN, such as --bot 'coderabbitai[bot]'")
    process.find_program("git", str(site))
    return ForgeBackend(FORGES[kind](site, QUIET), bot, options)
