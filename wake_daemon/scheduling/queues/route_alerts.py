"""Which alerts a route calls for, once one of its attempts has been answered."""

from collections.abc import Iterator

from wake_daemon.scheduling.follow_ups.alerts import Alert, AlertKind
from wake_daemon.scheduling.follow_ups.schedule import FollowUps
from wake_daemon.scheduling.follow_ups.task_watch import PATIENCE_PERIODS
from wake_daemon.scheduling.queues.delivery_state import DEGRADED_AFTER
from wake_daemon.scheduling.queues.queue import Queue


def alerts_after_answer(queue: Queue, before: FollowUps, now: int) -> Iterator[Alert]:
    """All that is wrong with a route. `Alerts` leaves out what the owner was told recently."""
    seat, delivery = queue.seat, queue.delivery
    after, period = queue.follow_ups, queue.policy.follow_up
    # The last follow-up is an alert too, since the first alert may have been left out as a repeat.
    was_the_last = after.have_run_out(period) and not before.have_run_out(period)
    if after.is_stuck and (was_the_last or not before.is_stuck):
        yield Alert(AlertKind.STUCK, seat, now, queue.follow_ups.abort_cause or "")
    if queue.is_throttled(now):
        yield Alert(AlertKind.THROTTLED, seat, now)
    if delivery.last_delivery == now:
        yield from (
            Alert(AlertKind.LOOP, seat, now, each) for each in sorted(queue.wake_history.muted)
        )
    if delivery.failure and (delivery.gone or delivery.failures == DEGRADED_AFTER):
        yield Alert(AlertKind.DEGRADED, seat, now, delivery.failure.detail)
    if delivery.busy_since is not None and queue.policy.follow_up:
        # The end of a turn ends a busy period, so only an active turn can explain this one.
        explained_until = queue.turn.ends_at if queue.turn and not queue.turn.ending else 0
        unexplained_for = now - max(delivery.busy_since, explained_until)
        if unexplained_for >= PATIENCE_PERIODS * queue.policy.follow_up:
            yield Alert(AlertKind.BUSY, seat, now)
