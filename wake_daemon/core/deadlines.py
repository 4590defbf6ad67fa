"""When a queue's timers say that it is due."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from wake_daemon.core.events import Event, is_urgent
from wake_daemon.core.freshness import is_stale, stale_from
from wake_daemon.core.pacing import Pacing
from wake_daemon.core.queue import Entry
from wake_daemon.core.routes import Subscription
from wake_daemon.times import SECOND

# Long enough for the rest of a sender's burst to ride along with an urgent message.
URGENT_DELAY = 50

# Mail that is near the end of its hour is sent this long before it, to leave time for a retry.
_EXPIRY_MARGIN = 10 * SECOND


@dataclass(frozen=True, slots=True)
class Timers:
    """The daemon's timing settings, in milliseconds. docs/settings.md describes each."""

    window: int
    refractory: int
    hard_cap: int
    urgent_refractory: int
    retry_max: int


def window_for(subscriptions: Iterable[Subscription], timers: Timers) -> int:
    """The smallest window among the subscriptions that want an event."""
    smallest = min(
        timers.window if each.window_seconds is None else each.window_seconds * SECOND
        for each in subscriptions
    )
    return round(min(max(smallest, 0), timers.hard_cap))


def next_batch(entries: Sequence[Entry]) -> Sequence[Entry]:
    """Events in doubt are repeated alone, so that the receiver sees the same id."""
    return [entry for entry in entries if entry.in_doubt] or entries


def due_at(entries: Sequence[Entry], pacing: Pacing, timers: Timers, now: int) -> int:
    """The time of the next attempt for a queue that is not empty."""
    batch = next_batch(entries)
    # Stale mail will not be sent, so it must neither hurry nor delay what will.
    fresh = [entry for entry in batch if not is_stale(entry.event, now)]
    counted = fresh or batch
    first = min(entry.arrived for entry in counted)
    window = min(entry.window for entry in counted)
    if window == 0 or counted[0].in_doubt:
        return max(first, pacing.not_before)

    quiet = max(entry.arrived for entry in counted) + window
    due = min(max(quiet, _after(pacing.last_delivery, timers.refractory)), first + timers.hard_cap)
    urgent_arrivals = [entry.arrived for entry in fresh if is_urgent(entry.event)]
    if urgent_arrivals:
        rested = _after(pacing.last_urgent, timers.urgent_refractory)
        due = min(due, max(min(urgent_arrivals) + URGENT_DELAY, rested))
    return max(due, pacing.not_before)


def late_arrival(event: Event, timers: Timers, now: int) -> int:
    """The arrival time for an event that was written while nobody was reading the log.

    After nearly an hour of downtime, a full window would let mail go stale in the queue. It is
    dated back just far enough for the hard cap to come first.
    """
    expiry = stale_from(event)
    if expiry is None or event.at is None:
        return now
    return min(now, max(event.at, expiry - timers.hard_cap - _EXPIRY_MARGIN))


def _after(moment: int | None, duration: int) -> int:
    return 0 if moment is None else moment + duration
