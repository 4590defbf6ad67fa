"""What a route would do with a timeline of mail, by the daemon's own rules."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wake_daemon.core.admission import suppression_reason
from wake_daemon.core.aftermath import spending_after_wake
from wake_daemon.core.deadlines import awaits_receipts, due_at
from wake_daemon.core.events import is_urgent
from wake_daemon.core.pacing import after_delivery
from wake_daemon.core.policy import Pace, Policy
from wake_daemon.core.queue import Entry, Queue
from wake_daemon.core.routes import RouteRef
from wake_daemon.core.rules import Timers


class PredictedWake(NamedTuple):
    """When a wake would go out, and what it would announce."""

    at: int
    entries: list[Entry]


def replay(
    arrivals: Iterable[Entry], timers: Timers, pace: Pace, seat: str, owner: str | None
) -> Iterator[PredictedWake]:
    """The wakes, if every one is accepted at once and nothing is read before it."""
    queue: list[Entry] = []
    route, next_look = Queue(seat, RouteRef("", ()), policy=Policy(pace)), 0
    for entry in (*arrivals, None):
        while queue and (entry is None or next_look < entry.arrived):
            now = next_look
            queue = [each for each in queue if not suppression_reason(each, None, now)]
            if not queue:
                break
            next_look = due_at(route, queue, timers, now)
            if next_look <= now:
                sent = [each for each in queue if not awaits_receipts(each, now)]
                yield PredictedWake(now, sent)
                events = [each.event for each in sent]
                urgent = any(map(is_urgent, events))
                route.spending = spending_after_wake(route, events, owner, now)
                route.pacing = after_delivery(route.pacing, now, urgent=urgent)
                queue, next_look = [each for each in queue if awaits_receipts(each, now)], now
        if entry:
            due_alone = due_at(route, [entry], timers, entry.arrived)
            next_look = min(next_look, due_alone) if queue else due_alone
            queue.append(entry)
