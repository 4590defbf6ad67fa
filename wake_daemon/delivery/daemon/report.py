"""What the daemon logs and counts, and whether it is healthy.

The log follows wakes and changes of state, and leaves out retries.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, assert_never

from wake_daemon.process.logs import FaultLog, log
from wake_daemon.scheduling import notices
from wake_daemon.scheduling.follow_ups.alerts import Alert, AlertKind
from wake_daemon.scheduling.inputs.answers import Outcome
from wake_daemon.scheduling.inputs.events import FollowUpEvent
from wake_daemon.scheduling.inputs.freshness import provable_age
from wake_daemon.scheduling.inputs.log_position import Cursor, LogPosition, PositionLoss
from wake_daemon.scheduling.queues.admission import DropReason
from wake_daemon.scheduling.queues.delivery_state import DEGRADED_AFTER, DeliveryState
from wake_daemon.times import HOUR, SECOND

_REMIND_EVERY = HOUR


# A step takes milliseconds and a beat seconds; these allow for a scan of a very large graph.
_STALLED_AFTER_SECONDS = {"main": 30, "heartbeat": 600}

if TYPE_CHECKING:
    from wake_daemon.delivery.daemon.metrics import Metrics


@dataclass(slots=True)
class _Tally:
    count: int = 0
    oldest_age: int | None = None


class Report:
    """Turns notices into log lines and metrics. Dropped events are tallied, many to a line."""

    def __init__(self) -> None:
        self.graph = FaultLog("graph")
        self.state = FaultLog("state")
        self.metrics: Metrics | None = None  # only when something serves them
        self.due: int | None = None  # when the tallies should be written
        self._suppressed: dict[tuple[str, DropReason], _Tally] = {}
        self._unreadable = 0
        self._first_unreadable = ""

    def tell(self, told: Iterable[notices.Notice], now: int) -> None:
        for notice in told:
            self._tell(notice, now)
        if self.due is not None and self.due <= now:
            self.write_tallies()

    def position_lost(self, loss: PositionLoss, old: LogPosition | None, new: Cursor) -> None:
        write = log.info if loss is PositionLoss.NO_CURSOR else log.warning
        write("cursor.placed", reason=loss.value, was=old and old.cursor.log_id, cursor=new.log_id)

    def unreadable(self, entity_ids: Sequence[str], now: int) -> None:
        if entity_ids:
            self._first_unreadable = self._first_unreadable or entity_ids[0][:100]
            self._unreadable += len(entity_ids)
            if self.metrics:
                self.metrics.skipped.inc(len(entity_ids))
            self._write_by(now + SECOND)

    def write_tallies(self) -> None:
        for (seat, reason), tally in self._suppressed.items():
            age = {"oldest_age_ms": tally.oldest_age} if reason is DropReason.STALE else {}
            log.info("wake.suppressed", seat=seat, reason=reason.value, count=tally.count, **age)
        if self._unreadable:
            log.warning("graph.rows_skipped", count=self._unreadable, first=self._first_unreadable)
        self._suppressed.clear()
        self._unreadable, self._first_unreadable, self.due = 0, "", None

    def _tell(self, notice: notices.Notice, now: int) -> None:
        match notice:
            case notices.Queued(event):
                if self.metrics:
                    self.metrics.events[event.bucket].inc()
            case notices.Suppressed():
                self._count(notice, now)
            case notices.Answered():
                self._answered(notice, now)
            case notices.SubscriptionInvalid(invalid):
                name, problem = invalid.id[:100], invalid.problem
                log.error("route.invalid", seat=invalid.seat, subscription=name, problem=problem)
            case notices.LeaderChanged(route, previous_id):
                log.warning(
                    "route.id_changed",
                    seat=route.seat,
                    subscription=route.leader.id,
                    previous=previous_id,
                    remedy="the receiver must know the new id and its key",
                )
            case notices.PauseChanged(seat, paused):
                log.info("seat.paused" if paused else "seat.resumed", seat=seat)
            case Alert():
                self._alerted(notice)
            case _:
                assert_never(notice)

    def _count(self, notice: notices.Suppressed, now: int) -> None:
        tally = self._suppressed.setdefault((notice.event.seat, notice.reason), _Tally())
        tally.count += 1
        if self.metrics:
            self.metrics.suppressed[notice.reason].inc()
        age = provable_age(notice.event, now)
        if age is not None:
            tally.oldest_age = max(age, tally.oldest_age or 0)
        # What a queue drops comes all at once. What was never queued trickles in with the log, so
        # it is gathered for a second.
        self._write_by(now if notice.was_queued else now + SECOND)

    def _answered(self, notice: notices.Answered, now: int) -> None:
        wake, outcome, before, after = (
            notice.wake,
            notice.answer.outcome,
            notice.before,
            notice.after,
        )
        count, waited = len(wake.entries), now - wake.entries[0].arrived
        if self.metrics:
            self.metrics.attempted(outcome, count, waited / SECOND)
        where = {"seat": notice.route.seat, "subscription": notice.route.leader.id}
        error = after.failure and after.failure.detail
        why = {"error": error, "failures": after.failures, "retry_in_ms": after.wait}
        if before.failures >= DEGRADED_AFTER and outcome in (Outcome.DELIVERED, Outcome.BUSY):
            log.info("route.recovered", **where, failures=before.failures)
        if outcome is Outcome.DELIVERED:
            log.info("wake.delivered", **where, id=wake.event_id, count=count, waited_ms=waited)
            self._count_follow_ups(notice)
        elif outcome is Outcome.GONE:
            log.warning("route.gone", **where)
        elif outcome is Outcome.BUSY:
            if before.busy_since is None:
                log.info("route.busy", **where)
        elif after.failures == 1:
            log.warning("wake.failed", **where, **why)
        elif after.failures == DEGRADED_AFTER:
            log.error("route.degraded", **where, **why)
        elif _reminder_is_due(before, now):
            log.error("route.still_degraded", **where, **why)

    def _alerted(self, alert: Alert) -> None:
        if self.metrics:
            self.metrics.alerts[alert.kind].inc()
        if alert.kind is not AlertKind.DEGRADED:  # which has log lines of its own
            log.warning("alert.raised", kind=alert.kind.value, seat=alert.seat, detail=alert.detail)

    def _count_follow_ups(self, notice: notices.Answered) -> None:
        for entry in notice.wake.entries:
            if isinstance(entry.event, FollowUpEvent):
                log.info("wake.followed_up", seat=notice.route.seat, source=entry.event.source)
                if self.metrics:
                    self.metrics.follow_ups[entry.event.source].inc()

    def _write_by(self, moment: int) -> None:
        self.due = moment if self.due is None else min(self.due, moment)


class Health:
    """Answers `/healthz` and systemd's watchdog, from the time at which each loop last ran."""

    def __init__(self, report: Report, monotonic: Callable[[], float]) -> None:
        self._report, self._monotonic = report, monotonic
        self._expected = {"main": monotonic()}

    def expect(self, loop: str, within: float = 0) -> None:
        """Note that a loop has run, and should run again within `within` seconds."""
        self._expected[loop] = self._monotonic() + within

    @property
    def stall(self) -> str | None:
        """The loop that has stalled, in words. It is the one problem that a restart might mend."""
        for loop, expected in self._expected.items():
            if self._monotonic() - expected > _STALLED_AFTER_SECONDS[loop]:
                return f"the {loop} loop has stalled"
        return None

    @property
    def problem(self) -> str | None:
        if self._report.state.error:
            return "the state file cannot be written"
        return "the graph cannot be read" if self._report.graph.error else self.stall


def _reminder_is_due(before: DeliveryState, now: int) -> bool:
    if before.failing_since is None or before.answered_at is None:
        return False
    failing_for, at_last_answer = (
        now - before.failing_since,
        before.answered_at - before.failing_since,
    )
    return failing_for // _REMIND_EVERY > at_last_answer // _REMIND_EVERY
