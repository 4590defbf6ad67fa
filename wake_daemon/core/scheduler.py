"""The scheduler: the one owner of the queues. It does no IO, and is told the time.

Each route has a queue. An event that the route wants becomes an entry there, and stays until it is
settled: delivered, or dropped for a `Reason`.

                 events_arrived          facts_read             answered: 2xx
    an event --------------------> QUEUED ----------> IN DOUBT ----------------> SETTLED
                                    |  ^                |  ^ |                      ^
                                    |  '----------------'  '-'                      |
                                    |  answered: refused   answered: no answer      |
                                    '-----------------------------------------------'
                                      facts_read: it is stale, read, blocked...

An entry is in doubt from the moment that it is chosen for a digest. That mark is committed before
the POST starts, so a daemon that dies during the POST repeats the same events under the same id,
and the receiver can drop the repeat.

The daemon drives the scheduler through these inputs, and through nothing else:

    Input            It is told that                     And it
    roster_changed   subscriptions or pauses changed     regroups those seats' queues
    place_lost       the daemon skipped part of the log  has every route backfilled
    events_arrived   the log held these events           queues each once for each route
    backfill_read    this mail waits in the mailbox      gives it to the routes that asked
    facts_read       this is true of the due queues      drops what it must, and returns attempts
    answered         an attempt has ended                settles its entries, or paces a retry
    abandoned        an attempt could not be committed   takes it back
    clock_stepped    the wall clock went back            moves every time along

It asks for reads through `awaiting_backfill`, `due` and `next_look`. Its outputs are the attempts,
`take_changes` for the state file, and `take_notices` for the logs.

A look at a queue costs a read of the graph, so each queue has a time for its next look. That time
is only a hint, which may be early and is never late: at each look, `hold_of` decides anew.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from wake_daemon.core.admission import Facts, Reason, has_vanished, suppression_reason
from wake_daemon.core.answers import Answer, Outcome, stays_in_doubt
from wake_daemon.core.changes import Memories, QueueChanges, SavedQueues
from wake_daemon.core.deadlines import Timers, late_arrival, next_batch, window_for
from wake_daemon.core.events import Event, is_urgent
from wake_daemon.core.freshness import is_dated_ahead, is_never_fresh, stale_from
from wake_daemon.core.holds import Hold, RouteState, hold_of, state_of
from wake_daemon.core.matching import fan_out
from wake_daemon.core.notices import Answered, Notice, PauseChanged, SubscriptionInvalid, Suppressed
from wake_daemon.core.pacing import after_delivery, after_refusal
from wake_daemon.core.queue import Entry, Queue, same_route
from wake_daemon.core.queues import Queues
from wake_daemon.core.roster import Roster, RosterUpdate
from wake_daemon.core.routes import Route
from wake_daemon.core.wakes import Wake, build_wake
from wake_daemon.times import SECOND

# Queues looked at in one step. Between steps answers come in, and their connections are used again.
_QUEUES_A_STEP = 64


@dataclass(frozen=True, slots=True, eq=False)
class Attempt:
    """One wake to post. Its answer goes back to `Scheduler.answered`."""

    queue: Queue  # as it was; a change of subscriptions may replace it before the answer comes
    route: Route
    wake: Wake
    was_in_doubt: bool


class Scheduler:
    """Decides what each route is sent, and when. The text above teaches how."""

    def __init__(self, saved: SavedQueues, timers: Timers) -> None:
        self._timers = timers
        self._roster = Roster()
        self._queues = Queues(saved, timers)
        self._needs_backfill: set[Queue] = set()
        self._look_at: dict[Queue, int] = {}
        self._in_flight: dict[str, list[Attempt]] = {}  # by seat

    # Questions

    @property
    def queues(self) -> Iterator[Queue]:
        return iter(self._queues)

    @property
    def awaiting_backfill(self) -> Collection[Queue]:
        """The queues of new or repaired routes, which want the mail that is already waiting."""
        return self._needs_backfill

    @property
    def next_look(self) -> int | None:
        return min(self._look_at.values(), default=None)

    def due(self, now: int) -> list[Queue]:
        """The queues to look at now. Read the facts about them, and pass both to `facts_read`."""
        due = (queue for queue, at in self._look_at.items() if at <= now)
        return list(islice(due, _QUEUES_A_STEP))

    def hold(self, queue: Queue, now: int) -> Hold:
        return hold_of(queue, list(queue.entries.values()), self._timers, now)

    def census(self, now: int) -> Counter[RouteState]:
        """Routes by state, where each invalid subscription counts as one."""
        served = (queue for queue in self._queues if queue.route)
        states = [state_of(hold_of(queue, (), self._timers, now)) for queue in served]
        return Counter(states + [RouteState.INVALID for each in self._roster if each.invalid])

    # Outputs

    def take_changes(self) -> QueueChanges:
        changes, self._queues.changes = self._queues.changes, QueueChanges()
        return changes

    def take_notices(self) -> list[Notice]:
        notices, self._queues.notices = self._queues.notices, []
        return notices

    # Inputs

    def roster_changed(self, update: RosterUpdate, now: int) -> None:
        for subscription_id, new in update.subscriptions.items():
            if new and new.invalid and new != self._roster.get(subscription_id):
                self._queues.notices.append(SubscriptionInvalid(new))
        were_paused = {seat for seat in update.paused if seat in self._roster.paused}
        seats = self._roster.apply(update)
        for seat, paused in update.paused.items():
            if paused != (seat in were_paused):
                self._queues.notices.append(PauseChanged(seat, paused))
        if update.complete:
            seats.update(self._queues.seats)
        written = update.subscriptions.keys() if update.written else frozenset[str]()
        for seat in seats:
            for queue in self._queues.of(seat):
                self._look_at.pop(queue, None)
                self._needs_backfill.discard(queue)
            self._queues.regroup(seat, self._roster.of(seat), written, now)
            for queue in self._queues.of(seat):
                queue.paused = seat in self._roster.paused
                if queue.route and queue.backfilled_for != queue.route.fingerprint:
                    self._needs_backfill.add(queue)
            self._plan_seat(seat, now)

    def place_lost(self) -> None:
        for queue in self._queues:
            if queue.route:
                queue.backfilled_for = ""
                self._queues.save_route(queue)
                self._needs_backfill.add(queue)

    def events_arrived(
        self, events: Iterable[Event], memories: Memories, now: int, *, backlog_end: int = 0
    ) -> None:
        """Rows up to `backlog_end` were written while the daemon was stopped, so their window has
        partly passed. `memories` says which routes have had these events already.
        """
        for (queue, _), event in self._offers(events).items():
            self._offer(queue, event, memories, now, late=event.log_id <= backlog_end)

    def backfill_read(self, mail: Iterable[Event], memories: Memories, now: int) -> None:
        """`memories` must cover this mail, and what is on the queues in `awaiting_backfill`."""
        for queue in self._needs_backfill:
            # When two routes became one, what one had queued the other may have announced.
            for entry in list(queue.entries.values()):
                known = memories.get((queue.seat, entry.event.source_id), ())
                if any(not each.queued and each.ref.is_same_route(queue.ref) for each in known):
                    self._queues.settle(queue, entry, Reason.DUPLICATE, now)
            queue.backfilled_for = queue.route.fingerprint if queue.route else ""
            self._queues.save_route(queue)
        for (queue, _), event in self._offers(mail).items():
            if queue in self._needs_backfill:
                self._offer(queue, event, memories, now, late=True)
        self._needs_backfill.clear()

    def facts_read(self, due: Iterable[Queue], facts: Facts | None, now: int) -> list[Attempt]:
        """Commit the changes before sending what this returns. No `facts`: the read failed."""
        attempts = []
        for queue in due:
            del self._look_at[queue]
            self._admit(queue, facts, now)
            if queue.route and self._may_send(queue, now):
                attempts.append(self._begin(queue, queue.route, facts, now))
            else:
                self._plan(queue, list(queue.entries.values()), now)
        return attempts

    def answered(self, attempt: Attempt, answer: Answer, now: int, jitter: float) -> None:
        entries, before = attempt.wake.entries, attempt.queue.pacing
        successors = same_route(attempt.queue.ref, self._queues.of(attempt.route.seat))
        if answer.outcome is Outcome.DELIVERED:
            for entry in entries:
                self._settle_delivered(attempt.queue, entry, successors, now)
            urgent = any(is_urgent(entry.event) for entry in entries)
            after = after_delivery(before, now, urgent=urgent)
        else:
            in_doubt = stays_in_doubt(answer.outcome, was_in_doubt=attempt.was_in_doubt)
            self._queues.set_doubt(entries, in_doubt=in_doubt)
            after = after_refusal(before, answer, now, self._timers.retry_max, jitter)
            # A refusal says nothing about a URL or key that has changed since.
            leader = attempt.route.leader
            successors = [each for each in successors if each.route and each.route.leader == leader]
        for queue in successors:
            queue.pacing = after
            self._queues.save_route(queue)
        self._queues.notices.append(Answered(attempt.route, attempt.wake, answer, before, after))
        self._end(attempt, now)

    def abandoned(self, attempt: Attempt, now: int) -> None:
        """The attempt was never sent, so its entries are as much in doubt as they were before."""
        self._queues.set_doubt(attempt.wake.entries, in_doubt=attempt.was_in_doubt)
        self._end(attempt, now)

    def clock_stepped(self, by: int, now: int) -> None:
        """Every timer keeps the time that it had left."""
        for queue in self._queues:
            queue.pacing = queue.pacing.shifted(by)
            self._queues.save_route(queue)
            for entry in queue.entries.values():
                entry.arrived += by
                self._queues.save_entry(entry)
        self._look_at = dict.fromkeys(self._look_at, now)

    # Arrival

    def _offers(self, events: Iterable[Event]) -> dict[tuple[Queue, str], Event]:
        """Each event once for each served queue of its seat that does not hold it already."""
        offers: dict[tuple[Queue, str], Event] = {}
        for sent in events:
            for event in fan_out(sent, self._queues.seats):
                for queue in self._queues.of(event.seat):
                    if event.source_id not in queue.entries:
                        offers.setdefault((queue, event.source_id), event)
        return offers

    def _offer(
        self, queue: Queue, event: Event, memories: Memories, now: int, *, late: bool
    ) -> None:
        wanting = queue.route.wanting(event) if queue.route else []
        if not wanting:
            return
        if is_never_fresh(event, now):
            self._queues.notices.append(Suppressed(event, Reason.STALE, was_queued=False))
            return
        known = memories.get((event.seat, event.source_id), ())
        if not any(memory.ref.is_same_route(queue.ref) for memory in known):
            arrived = late_arrival(event, self._timers, now) if late else now
            entry = self._queues.add(queue, event, arrived, window_for(wanting, self._timers))
            self._plan(queue, [entry], now)

    # A look at a queue

    def _admit(self, queue: Queue, facts: Facts | None, now: int) -> None:
        """Drop what is no longer worth a wake.

        Mail that is dated ahead has until the attempt, or else the hard cap, to become fresh.
        """
        dated_ahead = []
        for entry in list(queue.entries.values()):
            if is_dated_ahead(entry.event, now) and now - entry.arrived < self._timers.hard_cap:
                dated_ahead.append(entry)
                continue
            reason = suppression_reason(entry, facts, now)
            if reason:
                self._queues.settle(queue, entry, reason, now)
        if dated_ahead and self._may_send(queue, now):
            for entry in dated_ahead:
                self._queues.settle(queue, entry, Reason.STALE, now)
        if not queue.entries and queue.pacing.busy_since is not None:
            # Nobody will ask the receiver again, so nothing else would end this busy spell.
            queue.pacing = queue.pacing.without_backoff()
            self._queues.save_route(queue)

    def _may_send(self, queue: Queue, now: int) -> bool:
        until = self.hold(queue, now).until
        return until is not None and until <= now

    def _begin(self, queue: Queue, route: Route, facts: Facts | None, now: int) -> Attempt:
        batch = next_batch(list(queue.entries.values()))
        vanished = {entry.event.source_id for entry in batch if has_vanished(entry.event, facts)}
        wake = build_wake(route.leader, batch, now, vanished)
        attempt = Attempt(queue, route, wake, was_in_doubt=batch[0].in_doubt)
        self._queues.set_doubt(wake.entries, in_doubt=True)
        self._in_flight.setdefault(route.seat, []).append(attempt)
        return attempt

    # The end of an attempt

    def _settle_delivered(
        self, queue: Queue, entry: Entry, successors: Iterable[Queue], now: int
    ) -> None:
        """If the route changed during the POST, its new queues hold the entry or a copy of it."""
        self._queues.settle(queue, entry, Outcome.DELIVERED, now)
        for successor in successors:
            copy = successor.entries.pop(entry.event.source_id, entry)
            if copy is not entry:
                self._queues.settle(successor, copy, Reason.DUPLICATE, now)

    def _end(self, attempt: Attempt, now: int) -> None:
        seat = attempt.route.seat
        self._in_flight[seat].remove(attempt)
        if not self._in_flight[seat]:
            del self._in_flight[seat]
        self._plan_seat(seat, now)

    # Planning the next look

    def _plan_seat(self, seat: str, now: int) -> None:
        for queue in self._queues.of(seat):
            self._plan(queue, list(queue.entries.values()), now)

    def _plan(self, queue: Queue, entries: Sequence[Entry], now: int) -> None:
        """Look at a queue no later than these of its entries require."""
        in_flight = self._in_flight.get(queue.seat, ())
        if not entries or any(each.queue.ref.is_same_route(queue.ref) for each in in_flight):
            return  # a route has one POST at a time, and the end of that one plans anew
        # Even a queue that is held for good is swept now and then, so that it cannot grow for ever.
        look = now + max(self._timers.hard_cap, SECOND)
        until = hold_of(queue, entries, self._timers, now).until
        if until is not None:
            look = min(look, until)
            # The newest entry holds the window open, and must stop doing so when it goes stale.
            expiry = stale_from(entries[-1].event)
            if expiry is not None and expiry > now:
                look = min(look, expiry)
        self._look_at[queue] = min(self._look_at.get(queue, look), look)
