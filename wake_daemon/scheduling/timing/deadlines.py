"""When a queue's timers say that it is due."""

from collections.abc import Iterable, Sequence

from wake_daemon.scheduling.inputs.events import Event, FollowUpEvent, is_work, takes_urgent_lane
from wake_daemon.scheduling.inputs.freshness import is_dated_ahead, is_stale, stale_from
from wake_daemon.scheduling.inputs.routes import Subscription
from wake_daemon.scheduling.inputs.rules import Pace, Timers
from wake_daemon.scheduling.queues.queue import Entry, Queue
from wake_daemon.times import MINUTE, SECOND

# Long enough for the rest of a sender's burst to ride along with an urgent message.
URGENT_DELAY = 50

# Neo commits a broadcast's receipts one by one, after its edge. Until this has passed, a broadcast
# without any is not taken to be for every seat.
_RECEIPTS_DELAY = SECOND

# Mail is sent at least this long before it goes stale, to leave time for a retry.
_EXPIRY_MARGIN = 10 * SECOND
_NEWS_MARGIN = 5 * MINUTE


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


def due_at(queue: Queue, entries: Sequence[Entry], timers: Timers, now: int) -> int:
    """The time of the next attempt for these entries of a queue. There must be at least one."""
    due = _due_at(queue, entries, timers, now)
    early = [entry.arrived for entry in entries if awaits_receipts(entry, now)]
    if not early:
        return due
    wait_ends = min(early) + _RECEIPTS_DELAY
    others = [entry for entry in entries if not awaits_receipts(entry, now)]
    return max(due, min(wait_ends, _due_at(queue, others, timers, now)) if others else wait_ends)


def awaits_receipts(entry: Entry, now: int) -> bool:
    return entry.awaits_receipts and now < entry.arrived + _RECEIPTS_DELAY


def _due_at(queue: Queue, entries: Sequence[Entry], timers: Timers, now: int) -> int:
    delivery, batch = queue.delivery, next_batch(entries)
    # Stale mail will not be sent, so it must neither hurry nor delay what will.
    fresh = [entry for entry in batch if not is_stale(entry.event, now)]
    counted = fresh or batch
    has_follow_up = any(isinstance(entry.event, FollowUpEvent) for entry in counted)
    if counted[0].in_doubt or has_follow_up or queue.is_polled_in_part:
        due = min(entry.arrived for entry in counted)  # these have had their wait
    elif queue.policy.pace is Pace.PROMPT:
        due = min(_due_promptly(queue, entry, timers) for entry in counted)
    else:
        due = _due_by_timers(queue, counted, timers)
    muted = queue.wake_history.muted
    urgent_arrivals = [entry.arrived for entry in fresh if takes_urgent_lane(entry.event, muted)]
    if urgent_arrivals:
        cooled_down = _after(delivery.last_urgent, timers.urgent_refractory)
        due = min(due, max(min(urgent_arrivals) + URGENT_DELAY, cooled_down))
    if not fresh:
        fresh_from = filter(None, (turns_fresh_at(entry, timers, now) for entry in batch))
        due = max(due, min(fresh_from, default=0))
    return max(due, delivery.not_before)


def turns_fresh_at(entry: Entry, timers: Timers, now: int) -> int | None:
    """When mail that is dated ahead becomes fresh. None if that is past the hard cap."""
    at = entry.event.at
    if at and is_dated_ahead(entry.event, now) and at <= entry.arrived + timers.hard_cap:
        return at
    return None


def late_arrival(event: Event, timers: Timers, now: int) -> int:
    """The arrival time for an event that was written while nobody was reading the log.

    After nearly an hour of downtime, a full window would let mail go stale in the queue. It is
    dated back just far enough for the hard cap to come first.
    """
    expiry = stale_from(event)
    if expiry is None or event.at is None:
        return now
    return min(now, max(event.at, expiry - timers.hard_cap - _EXPIRY_MARGIN))


def _due_by_timers(queue: Queue, entries: Sequence[Entry], timers: Timers) -> int:
    first = min(entry.arrived for entry in entries)
    window = min(entry.window for entry in entries)
    if window == 0:
        return first
    quiet = max(entry.arrived for entry in entries) + window
    cooled_down = _after(queue.delivery.last_delivery, timers.refractory)
    return min(max(quiet, cooled_down), first + timers.hard_cap)


def _due_promptly(queue: Queue, entry: Entry, timers: Timers) -> int:
    if is_work(entry.event, queue.wake_history.muted):
        return entry.arrived + timers.prompt_delay
    due, expiry = entry.arrived + timers.news_wait, stale_from(entry.event)
    # News that was old when it arrived has less time to wait.
    return due if expiry is None else min(due, max(entry.arrived, expiry - _NEWS_MARGIN))


def _after(moment: int | None, duration: int) -> int:
    return 0 if moment is None else moment + duration
