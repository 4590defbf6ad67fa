"""How long mail may wake a seat, and how long an event must be remembered."""

from wake_daemon.core.events import Bucket, Entry, Event
from wake_daemon.times import DAY, HOUR, parse_time

MESSAGE_WAKE_MAX_AGE_MS = HOUR
LEGACY_TRANSITION_MAX_AGE = DAY


def is_message_wake_fresh(sent_at: object, now_ms: int) -> bool:
    """Whether mail with this `sentAt` may wake a seat at `now_ms` (epoch milliseconds).

    True only for a canonical time from zero to exactly one hour old.
    """
    return _within_the_hour(parse_time(sent_at), now_ms)


def is_stale(event: Event, now: int) -> bool:
    return event.bucket is Bucket.MAIL and not _within_the_hour(event.at, now)


def may_ripen(event: Event, now: int) -> bool:
    """Mail from a clock that runs ahead of ours is not fresh yet, and may be by its flush."""
    return event.bucket is Bucket.MAIL and event.at is not None and now < event.at <= now + DAY


def is_hopeless(event: Event, now: int) -> bool:
    return is_stale(event, now) and not may_ripen(event, now)


def stale_from(event: Event) -> int | None:
    if event.bucket is not Bucket.MAIL or event.at is None:
        return None
    return event.at + MESSAGE_WAKE_MAX_AGE_MS + 1


def provable_age(event: Event, now: int) -> int | None:
    return None if event.at is None or event.at > now else now - event.at


def remember_until(entry: Entry) -> int:
    """From this time on, another rule keeps a rewritten row from waking the route again."""
    match entry.event.bucket:
        case Bucket.MAIL:
            return max(entry.arrived, entry.event.at or 0) + MESSAGE_WAKE_MAX_AGE_MS + 1
        case Bucket.GRANT:
            return 0  # the pump remembers grants itself, for as long as their edges exist
        case _:
            return entry.arrived + 2 * DAY  # longer than a three-column log can yield it again


def _within_the_hour(sent: int | None, now: int) -> bool:
    return sent is not None and 0 <= now - sent <= MESSAGE_WAKE_MAX_AGE_MS
