"""Wait until a bot has had its say, and has then been quiet for a while."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from mutationlab.replies.bot_state import BotPhase, state_of
from mutationlab.replies.forge_comments import ForgeThread
from mutationlab.reviewers.forges.client import ForgeClient, pause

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
    patience: PollSettings,
    clean_pattern: str | None,
) -> LastLook:
    """A refusal must be followed by quiet too, since a trigger often overturns it."""

    def clock() -> float:
        """The forge's rate limit is no fault of the bot's, so the time stands still for it."""
        return time.monotonic() - client.seconds_limited

    deadline = clock() + patience.timeout
    seen, changed_at = None, clock()
    while True:
        looked_at, thread = clock(), look()
        remarks = thread.bots_remarks()
        is_waiting = state_of(remarks, clean_pattern).phase is BotPhase.WAITING
        if is_waiting and looked_at >= deadline:
            return LastLook(thread)
        if remarks != seen:
            if changed_at >= deadline:
                return LastLook(thread, was_cut_short=True)
            seen, changed_at = remarks, clock()
        elif not is_waiting and looked_at - changed_at >= patience.quiet_for:
            return LastLook(thread)
        pause(patience.gap)
