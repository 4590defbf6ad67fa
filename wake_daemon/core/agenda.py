"""Which queue is looked at when, and which routes have a POST under way."""

from collections.abc import Iterable
from itertools import islice

from wake_daemon.core.planning import look_for_entries, look_for_follow_ups
from wake_daemon.core.queue import Entry, Queue
from wake_daemon.core.routes import RouteRef
from wake_daemon.core.rules import Rules

# Queues looked at in one step. Between steps answers come in, and their connections are used again.
QUEUES_A_STEP = 64


class Agenda:
    """A time for each queue's next look. It may be early and is never late: a look decides anew."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._look_at: dict[Queue, int] = {}
        self._in_flight: dict[str, list[RouteRef]] = {}  # by seat

    @property
    def next_look(self) -> int | None:
        return min(self._look_at.values(), default=None)

    def due(self, now: int) -> list[Queue]:
        due = (queue for queue, at in self._look_at.items() if at <= now)
        return list(islice(due, QUEUES_A_STEP))

    def plan(self, queue: Queue, now: int, *, not_before: int = 0) -> None:
        """Look at a queue when its entries or its follow-ups next need it."""
        self.plan_follow_ups(queue, now, not_before=not_before)
        if queue.entries:
            self._bring_forward(queue, look_for_entries(queue, queue.in_view(), self._rules, now))

    def plan_follow_ups(self, queue: Queue, now: int, *, not_before: int = 0) -> None:
        look = look_for_follow_ups(queue, now)
        if look is not None:
            self._bring_forward(queue, max(look, not_before))

    def plan_for_arrival(self, queue: Queue, entry: Entry, now: int) -> None:
        """The other entries are planned for, so an arrival costs the same in a long queue."""
        self._bring_forward(queue, look_for_entries(queue, [entry], self._rules, now))

    def remove(self, queues: Iterable[Queue]) -> None:
        for queue in queues:
            self._look_at.pop(queue, None)

    def look_at_all(self, now: int) -> None:
        self._look_at = dict.fromkeys(self._look_at, now)

    def post_began(self, queue: Queue) -> None:
        self._in_flight.setdefault(queue.seat, []).append(queue.ref)

    def post_ended(self, queue: Queue) -> None:
        self._in_flight[queue.seat].remove(queue.ref)
        if not self._in_flight[queue.seat]:
            del self._in_flight[queue.seat]

    def _bring_forward(self, queue: Queue, look: int) -> None:
        """A route has one POST at a time, and the end of that POST plans its queue anew."""
        if not any(ref.is_same_route(queue.ref) for ref in self._in_flight.get(queue.seat, ())):
            self._look_at[queue] = min(self._look_at.get(queue, look), look)
