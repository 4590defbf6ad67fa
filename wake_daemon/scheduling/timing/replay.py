"""What a route would do with a timeline of mail, by the daemon's own rules."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wake_daemon.scheduling.inputs.events import is_urgent
from wake_daemon.scheduling.inputs.routes import RouteRef
from wake_daemon.scheduling.inputs.rules import Pace, Policy, Timers
from wake_daemon.scheduling.queues.admission import suppression_reason
from wake_daemon.scheduling.queues.delivery_state import state_after_delivery
from wake_daemon.scheduling.queues.queue import Entry, Queue
from wake_daemon.scheduling.timing.deadlines import awaits_receipts, due_at


class PredictedWake(NamedTuple):
    """When a wake would go out, and what it would announce."""

    at: int
    entries: list[Entry]


def replay(
    arrivals: Iterable[Entry], timers: Timers, pace: Pace, seat: str, owner: str | None
) -> Iterator[PredictedWake]:
    """The wakes, if every one is accepted at once and nothing is read before it."""
    queue: list[Entry] = []
    route, next_check = Queue(seat, RouteRef("", ()), policy=Policy(pace)), 0
    for entry in (*arrivals, None):
        while queue and (entry is None or next_check < entry.arrived):
            now = next_check
            queue = [each for each in queue if not suppression_reason(each, None, now)]
            if not queue:
                break
            next_check = due_at(route, queue, timers, now)
            if next_check <= now:
                sent = [each for each in queue if not awaits_receipts(each, now)]
                yield PredictedWake(now, sent)
                events = [each.event for each in sent]
                urgent = any(map(is_urgent, events))
                route.wake_history = route.history_after_wake(events, owner, now)
                route.delivery = state_after_delivery(route.delivery, now, urgent=urgent)
                queue, next_check = [each for each in queue if awaits_receipts(each, now)], now
        if entry:
            due_alone = due_at(route, [entry], timers, entry.arrived)
            next_check = min(next_check, due_alone) if queue else due_alone
            queue.append(entry)
