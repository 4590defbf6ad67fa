"""What the daemon logs and counts. Logs follow flushes and changes of state, not retries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wake_daemon.core.admission import Reason
from wake_daemon.core.cursor import Cursor, Loss
from wake_daemon.core.events import Event
from wake_daemon.core.freshness import provable_age
from wake_daemon.core.pacing import DEGRADED_AFTER, Answer, Outcome, Pacing
from wake_daemon.core.routes import Route, Subscription
from wake_daemon.core.wakes import Wake
from wake_daemon.runtime.logs import Trouble, log
from wake_daemon.times import HOUR, SECOND

if TYPE_CHECKING:
    from wake_daemon.daemon.metrics import Metrics

_REMIND_EVERY = HOUR


@dataclass(slots=True)
class _Tally:
    count: int = 0
    oldest_age: int | None = None


class Report:
    def __init__(self) -> None:
        self.graph = Trouble("graph")
        self.state = Trouble("state")
        self.metrics: Metrics | None = None  # only when something serves them
        self.due: int | None = None  # when the tallies should be written
        self._suppressed: dict[tuple[str, Reason], _Tally] = {}
        self._unreadable = 0
        self._first_unreadable = ""

    def queued(self, event: Event) -> None:
        if self.metrics:
            self.metrics.events[event.bucket].inc()

    def suppressed(self, event: Event, reason: Reason, now: int, *, gather: bool = False) -> None:
        """`gather` is for events that were never queued, and so have no flush to be counted by."""
        tally = self._suppressed.setdefault((event.seat, reason), _Tally())
        tally.count += 1
        if self.metrics:
            self.metrics.suppressed[reason].inc()
        if (age := provable_age(event, now)) is not None:
            tally.oldest_age = max(age, tally.oldest_age or 0)
        self._write_by(now + SECOND if gather else now)

    def unreadable(self, entity_ids: Sequence[str], now: int) -> None:
        if entity_ids:
            self._first_unreadable = self._first_unreadable or entity_ids[0][:100]
            self._unreadable += len(entity_ids)
            if self.metrics:
                self.metrics.skipped.inc(len(entity_ids))
            self._write_by(now + SECOND)

    def write_tallies(self) -> None:
        for (seat, reason), tally in self._suppressed.items():
            age = {"oldest_age_ms": tally.oldest_age} if reason is Reason.STALE else {}
            log.info("wake.suppressed", seat=seat, reason=reason.value, count=tally.count, **age)
        if self._unreadable:
            log.warning("graph.rows_skipped", count=self._unreadable, first=self._first_unreadable)
        self._suppressed.clear()
        self._unreadable, self._first_unreadable, self.due = 0, "", None

    def answered(
        self, route: Route, wake: Wake, answer: Answer, before: Pacing, after: Pacing, now: int
    ) -> None:
        count, waited = len(wake.entries), now - wake.entries[0].arrived
        if self.metrics:
            self.metrics.attempted(answer.outcome, count, waited / SECOND)
        where = {"seat": route.seat, "subscription": route.leader.id}
        why = {"error": answer.detail, "failures": after.failures, "retry_in_ms": after.wait}
        if before.failures >= DEGRADED_AFTER and answer.outcome in (
            Outcome.DELIVERED,
            Outcome.BUSY,
        ):
            log.info("route.recovered", **where, failures=before.failures)
        if answer.outcome is Outcome.DELIVERED:
            log.info("wake.delivered", **where, id=wake.event_id, count=count, waited_ms=waited)
        elif answer.outcome is Outcome.GONE:
            log.warning("route.gone", **where)
        elif answer.outcome is Outcome.BUSY:
            if before.busy_since is None:
                log.info("route.busy", **where)
        elif after.failures == 1:
            log.warning("wake.failed", **where, **why)
        elif after.failures == DEGRADED_AFTER:
            log.error("route.degraded", **where, **why)
        elif _reminder_is_due(before, now):
            log.error("route.still_degraded", **where, **why)

    def invalid(self, subscription: Subscription) -> None:
        name, problem = subscription.id[:100], subscription.problem
        log.error("route.invalid", seat=subscription.seat, subscription=name, problem=problem)

    def leader_changed(self, route: Route, previous: str) -> None:
        log.warning(
            "route.id_changed",
            seat=route.seat,
            subscription=route.leader.id,
            previous=previous,
            remedy="the receiver must know the new id and its key",
        )

    def paused(self, seat: str, *, paused: bool) -> None:
        log.info("seat.paused" if paused else "seat.resumed", seat=seat)

    def cursor_lost(self, loss: Loss, old: Cursor | None, new: Cursor) -> None:
        write = log.info if loss is Loss.NO_CURSOR else log.warning
        write("cursor.placed", reason=loss.value, was=old and old.log_id, cursor=new.log_id)

    def _write_by(self, moment: int) -> None:
        self.due = moment if self.due is None else min(self.due, moment)


def _reminder_is_due(before: Pacing, now: int) -> bool:
    if before.failing_since is None or before.answered_at is None:
        return False
    spell, at_last_answer = now - before.failing_since, before.answered_at - before.failing_since
    return spell // _REMIND_EVERY > at_last_answer // _REMIND_EVERY
