"""What a route is followed up for, and the schedule that all of it shares.

A concern is a message that stays unread, or a turn that read mail and then died. While a route has
any, it is woken again after 1, 2, 4, 8 and then 12 periods, each counted from its last delivery.
"""

from collections.abc import Set
from dataclasses import dataclass, replace
from enum import StrEnum

from wake_daemon.times import DAY

GAPS = (1, 2, 4, 8, 12)
STUCK_FROM = 3

# The id of the concern for a turn that died. A message's id starts with `MESSAGE:`.
DEAD_TURN = "turn"

# Mail is read oldest first, so following the newest messages sees the older ones read too.
_MOST_REASONS = 200


class FollowUpSource(StrEnum):
    """What a follow-up is for. It is the source of its pulse."""

    UNREAD = "unread"
    TURN = "turn"
    TASK = "task"


@dataclass(frozen=True, slots=True)
class FollowUpReason:
    """One reason to follow up."""

    id: str
    announced: bool = True  # False for mail that expired before any wake went out for it
    follow_ups: int = 0
    # The sum of the gaps before those follow-ups. A concern's day is measured by this and not by
    # the clock, so that a long sleep or pause does not use it up.
    followed_for: int = 0

    def next_gap(self, period: int) -> int | None:
        """None once its day has no room for another follow-up."""
        gap = period * GAPS[min(self.follow_ups, len(GAPS) - 1)]
        return gap if gap and self.followed_for + gap <= DAY else None


@dataclass(frozen=True, slots=True)
class FollowUps:
    """A route's concerns, oldest first. It is saved with the queue."""

    since: int | None = None  # turns that died earlier are history, as at a first start
    reasons: tuple[FollowUpReason, ...] = ()

    @property
    def message_ids(self) -> list[str]:
        return [each.id for each in self.reasons if each.id != DEAD_TURN]

    @property
    def source(self) -> FollowUpSource:
        has_dead_turn = any(each.id == DEAD_TURN for each in self.reasons)
        return FollowUpSource.TURN if has_dead_turn else FollowUpSource.UNREAD

    @property
    def count(self) -> int:
        """How many follow-ups its oldest concern has had."""
        return max((each.follow_ups for each in self.reasons), default=0)

    @property
    def is_stuck(self) -> bool:
        return self.count >= STUCK_FROM

    def due_at(self, period: int, last_delivery: int | None) -> int | None:
        """When the next follow-up is due, or None if the schedule has ended."""
        if any(not each.announced for each in self.reasons):
            return 0
        gap = self._next_gap(period)
        return None if gap is None else (last_delivery or 0) + gap

    def adding(self, reason: FollowUpReason) -> "FollowUps":
        if any(each.id == reason.id for each in self.reasons):
            return self
        return replace(self, reasons=(*self.reasons, reason)[-_MOST_REASONS:])

    def without(self, ids: Set[str]) -> "FollowUps":
        kept = tuple(each for each in self.reasons if each.id not in ids)
        return self if kept == self.reasons else replace(self, reasons=kept)

    def after_wake(self, period: int, *, was_follow_up: bool) -> "FollowUps":
        """Any wake sends the agent to its inbox, so it announces whatever waits there."""
        if not period:
            return replace(self, reasons=())
        step, gap = (1, self._next_gap(period) or 0) if was_follow_up else (0, 0)
        reasons = (
            FollowUpReason(each.id, True, each.follow_ups + step, each.followed_for + gap)
            for each in self.reasons
        )
        return replace(self, reasons=tuple(reasons))

    def with_new_day_for_turns(self, period: int) -> "FollowUps":
        """For new mail. If a turn reads it and dies, a day that is used up must not hide that."""
        reasons = (
            replace(each, followed_for=0)
            if each.id == DEAD_TURN and each.next_gap(period) is None
            else each
            for each in self.reasons
        )
        return replace(self, reasons=tuple(reasons))

    def shifted(self, by: int) -> "FollowUps":
        """After a step of the wall clock."""
        return self if self.since is None else replace(self, since=self.since + by)

    def _next_gap(self, period: int) -> int | None:
        """The gap of the most followed concern whose day has room for another."""
        return max(filter(None, (each.next_gap(period) for each in self.reasons)), default=None)
