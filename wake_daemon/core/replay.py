"""What a route would do with a timeline of mail, by the daemon's own rules."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wake_daemon.core.admission import suppression_reason
from wake_daemon.core.deadlines import Timers, due_at
from wake_daemon.core.events import is_urgent
from wake_daemon.core.pacing import Pacing, after_delivery
from wake_daemon.core.queue import Entry


class PredictedWake(NamedTuple):
    """When a wake would go out, and what it would announce."""

    at: int
    entries: list[Entry]


def replay(arrivals: Iterable[Entry], timers: Timers) -> Iterator[PredictedWake]:
    """The wakes, if every one is accepted at once and nothing is read before it."""
    queue: list[Entry] = []
    pacing, next_look = Pacing(), 0
    for entry in (*arrivals, None):
        while queue and (entry is None or next_look < entry.arrived):
            now = next_look
            queue = [each for each in queue if not suppression_reason(each, None, now)]
            if not queue:
                break
            next_look = due_at(queue, pacing, timers, now)
            if next_look <= now:
                yield PredictedWake(now, queue)
                urgent = any(is_urgent(each.event) for each in queue)
                pacing, queue = after_delivery(pacing, now, urgent=urgent), []
        if entry:
            due_alone = due_at([entry], pacing, timers, entry.arrived)
            next_look = min(next_look, due_alone) if queue else due_alone
            queue.append(entry)
