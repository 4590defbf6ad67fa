"""Deciding when each queue is flushed, what goes out, and what an answer changes."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from itertools import islice

from wake_daemon.core import pacing as rules
from wake_daemon.core.admission import Facts, Reason, has_vanished, objection
from wake_daemon.core.coalescing import Timers, due_at, next_batch
from wake_daemon.core.events import Entry
from wake_daemon.core.freshness import may_ripen, stale_from
from wake_daemon.core.pacing import Answer, Outcome
from wake_daemon.core.routes import Route
from wake_daemon.core.wakes import Wake, build_wake
from wake_daemon.daemon.queues import Queue, Queues
from wake_daemon.daemon.report import Report
from wake_daemon.graph.lookups import read_facts
from wake_daemon.graph.reader import GRAPH_ERRORS, GraphReader
from wake_daemon.runtime.clock import Clock
from wake_daemon.state.store import StateStore
from wake_daemon.times import SECOND

# Routes flushed in one step. Between steps answers come in, and their connections are used again.
_BATCH = 64


@dataclass(frozen=True, slots=True, eq=False)
class Attempt:
    queue: Queue  # as it was; a change of subscriptions may replace it before the answer comes
    route: Route
    wake: Wake
    repeat: bool  # these events were already in doubt


class Engine:
    def __init__(
        self,
        graph: GraphReader,
        store: StateStore,
        queues: Queues,
        timers: Timers,
        report: Report,
        clock: Clock,
        luck: Callable[[], float],
    ) -> None:
        self._graph, self._store, self._queues = graph, store, queues
        self._timers, self._report, self._clock, self._luck = timers, report, clock, luck
        # Only ever a hint, and never late: the real deadline is worked out anew at each look.
        self._look_at: dict[Queue, int] = {}
        self._in_flight: dict[str, list[Attempt]] = {}

    @property
    def next_look(self) -> int | None:
        return min(self._look_at.values(), default=None)

    def arrived(self, queue: Queue, entry: Entry, now: int) -> None:
        self._plan(queue, [entry], now)
        self._report.queued(entry.event)

    def regroup(self, seat: str, written: Set[str], now: int) -> None:
        for queue in self._queues.of(seat):
            self._look_at.pop(queue, None)
        self._queues.regroup(seat, written, now)
        self._replan(seat, now)

    def shift(self, by: int, now: int) -> None:
        """Move every stored time along with a wall clock that stepped back."""
        for queue in self._queues:
            queue.pacing = queue.pacing.shifted(by)
            self._queues.save(queue)
            for entry in queue.entries.values():
                entry.arrived += by
                self._store.update(entry)
        self._look_at = dict.fromkeys(self._look_at, now)

    async def flush(self) -> list[Attempt]:
        """Admit the queues whose time has come. Commit before sending what this returns."""
        now = self._clock()
        queues = list(islice((q for q, at in self._look_at.items() if at <= now), _BATCH))
        if not queues:
            return []
        facts = await self._look_up(queues)
        now = self._clock()
        attempts = []
        for queue in queues:
            self._look_at.pop(queue)
            entries = self._admit(queue, facts, now)
            if queue.route and self._is_due(queue, entries, now):
                attempts.append(self._begin(queue, queue.route, next_batch(entries), facts, now))
            else:
                self._plan(queue, entries, now)
        return attempts

    def conclude(self, attempt: Attempt, answer: Answer) -> None:
        now, entries = self._clock(), attempt.wake.entries
        heirs = [
            q for q in self._queues.of(attempt.route.seat) if q.claim.overlaps(attempt.queue.claim)
        ]
        before = attempt.queue.pacing
        if answer.outcome is Outcome.DELIVERED:
            for entry in entries:
                self._queues.settle(attempt.queue, entry, answer.outcome, now)
                self._queues.strike(heirs, entry, now)
            urgent = any(entry.event.urgent for entry in entries)
            after = rules.after_delivery(before, now, urgent=urgent)
        else:
            self._doubt(entries, rules.stays_in_doubt(answer.outcome, was_in_doubt=attempt.repeat))
            after = rules.after_refusal(before, answer, now, self._timers.retry_max, self._luck())
            # A refusal says nothing about a URL or key that has changed since.
            heirs = [q for q in heirs if q.route and q.route.leader == attempt.route.leader]
        for queue in heirs:
            queue.pacing = after
            self._queues.save(queue)
        self._report.answered(attempt.route, attempt.wake, answer, before, after, now)
        self._land(attempt, now)

    def abandon(self, attempt: Attempt) -> None:
        """Take back an attempt that was never sent."""
        self._doubt(attempt.wake.entries, attempt.repeat)
        self._land(attempt, self._clock())

    async def _look_up(self, queues: list[Queue]) -> Facts | None:
        events = [entry.event for queue in queues for entry in queue.entries.values()]
        try:
            return await read_facts(self._graph, events)
        except GRAPH_ERRORS as error:
            self._report.graph.seen(error)
            return None

    def _is_due(self, queue: Queue, entries: Sequence[Entry], now: int) -> bool:
        if not entries or self._queues.state(queue).is_held:
            return False
        return due_at(entries, queue.pacing, self._timers, now) <= now

    def _admit(self, queue: Queue, facts: Facts | None, now: int) -> list[Entry]:
        """Mail from the future has until the attempt, or else the hard cap, to become fresh."""
        unripe = []
        for entry in list(queue.entries.values()):
            if may_ripen(entry.event, now) and now - entry.arrived < self._timers.hard_cap:
                unripe.append(entry)
            elif reason := objection(entry, facts, now):
                self._queues.settle(queue, entry, reason, now)
        if unripe and self._is_due(queue, list(queue.entries.values()), now):
            for entry in unripe:
                self._queues.settle(queue, entry, Reason.STALE, now)
        if not queue.entries and queue.pacing.busy_since is not None:
            queue.pacing = queue.pacing.forgiven()  # nobody is asking, so the spell is over
            self._queues.save(queue)
        return list(queue.entries.values())

    def _begin(
        self, queue: Queue, route: Route, batch: Sequence[Entry], facts: Facts | None, now: int
    ) -> Attempt:
        vanished = {entry.event.source_id for entry in batch if has_vanished(entry.event, facts)}
        wake = build_wake(route.leader, batch, now, vanished)
        attempt = Attempt(queue, route, wake, repeat=batch[0].in_doubt)
        self._doubt(wake.entries, True)  # until the answer is recorded, a crash leaves them so
        self._in_flight.setdefault(route.seat, []).append(attempt)
        return attempt

    def _doubt(self, entries: Sequence[Entry], in_doubt: bool) -> None:
        for entry in entries:
            if entry.in_doubt != in_doubt:
                entry.in_doubt = in_doubt
                self._store.update(entry)

    def _land(self, attempt: Attempt, now: int) -> None:
        seat = attempt.route.seat
        self._in_flight[seat].remove(attempt)
        if not self._in_flight[seat]:
            del self._in_flight[seat]
        self._replan(seat, now)

    def _replan(self, seat: str, now: int) -> None:
        for queue in self._queues.of(seat):
            self._plan(queue, list(queue.entries.values()), now)

    def _plan(self, queue: Queue, entries: Sequence[Entry], now: int) -> None:
        """Look at a queue no later than these of its entries require."""
        sending = self._in_flight.get(queue.seat, ())
        if not entries or any(attempt.queue.claim.overlaps(queue.claim) for attempt in sending):
            return
        times = [now + max(self._timers.hard_cap, SECOND)]  # a sweep, so no queue grows for ever
        if not self._queues.state(queue).is_held:
            times.append(due_at(entries, queue.pacing, self._timers, now))
            # The newest entry holds the window open, and must stop doing so when it goes stale.
            if (expiry := stale_from(entries[-1].event)) and expiry > now:
                times.append(expiry)
        self._look_at[queue] = min(self._look_at.get(queue, times[0]), *times)
