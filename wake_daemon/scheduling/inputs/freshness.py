"""How long mail may wake a seat, and how long an event must be remembered."""

from dataclasses import dataclass, replace

from wake_daemon.scheduling.inputs.events import Event, GrantEvent, MailEvent
from wake_daemon.times import DAY, HOUR, SECOND, parse_time

MESSAGE_WAKE_MAX_AGE_MS = HOUR
LEGACY_TRANSITION_MAX_AGE = DAY


@dataclass(frozen=True, slots=True)
class ClockStep:
    """A step back of the wall clock. `by` is negative, and `latest` was read before the step."""

    by: int
    latest: int

    def redate(self, event: Event, now: int) -> Event:
        """Date mail back that was stamped before the step, so that it keeps its age.

        The daemon reads the clock every second, so such a stamp may be a little after `latest`.
        """
        if isinstance(event, MailEvent) and event.at and now < event.at <= self.latest + 2 * SECOND:
            return replace(event, at=min(now, event.at + self.by))
        return event


def is_message_wake_fresh(sent_at: object, now_ms: int) -> bool:
    """Whether mail with this `sentAt` may wake a seat at `now_ms` (epoch milliseconds).

    True only for a canonical time from zero to exactly one hour old.
    """
    return _within_the_hour(parse_time(sent_at), now_ms)


def is_stale(event: Event, now: int) -> bool:
    return isinstance(event, MailEvent) and not _within_the_hour(event.at, now)


def is_dated_ahead(event: Event, now: int) -> bool:
    """Whether it is mail from a clock that runs ahead of ours, which will be fresh later."""
    return isinstance(event, MailEvent) and event.at is not None and now < event.at <= now + DAY


def is_never_fresh(event: Event, now: int) -> bool:
    """Whether it is stale now, and waiting would not mend that."""
    return is_stale(event, now) and not is_dated_ahead(event, now)


def stale_from(event: Event) -> int | None:
    if not isinstance(event, MailEvent) or event.at is None:
        return None
    return event.at + MESSAGE_WAKE_MAX_AGE_MS + 1


def provable_age(event: Event, now: int) -> int | None:
    return None if event.at is None or event.at > now else now - event.at


def remember_until(event: Event, arrived: int) -> int:
    """When its dedup record may go, since a rewritten row could no longer wake the route."""
    match event:
        case MailEvent():
            return max(arrived, parse_time(event.sent_at) or 0) + MESSAGE_WAKE_MAX_AGE_MS + 1
        case GrantEvent():
            return 0  # the pump remembers grants itself, for as long as their edges exist
        case _:
            # A three-column log yields a move from a day before its time to a day after.
            return arrived + 2 * LEGACY_TRANSITION_MAX_AGE


def _within_the_hour(sent: int | None, now: int) -> bool:
    return sent is not None and 0 <= now - sent <= MESSAGE_WAKE_MAX_AGE_MS
