"""What an answer means for a route's ceilings and follow-ups, and which alerts it calls for."""

from collections.abc import Iterator, Sequence

from wake_daemon.scheduling.follow_ups.alerts import Alert, AlertKind
from wake_daemon.scheduling.follow_ups.reasons import is_followed_once_announced
from wake_daemon.scheduling.follow_ups.schedule import FollowUpReason, FollowUps
from wake_daemon.scheduling.follow_ups.task_watch import PATIENCE_PERIODS
from wake_daemon.scheduling.inputs.events import Event, MailEvent, is_work
from wake_daemon.scheduling.inputs.rules import Pace
from wake_daemon.scheduling.queues.delivery_state import DEGRADED_AFTER
from wake_daemon.scheduling.queues.queue import Queue, is_follow_up
from wake_daemon.scheduling.queues.wake_history import WakeHistory


def history_after_wake(
    queue: Queue, events: Sequence[Event], owner: str | None, now: int
) -> WakeHistory:
    senders = set()
    if queue.policy.pace is Pace.PROMPT and queue.seat != owner:
        plain = (each for each in events if isinstance(each, MailEvent) and not each.is_task)
        waking = (each.sender for each in plain if is_work(each, queue.wake_history.muted))
        senders = {sender for sender in waking if sender and sender != owner}
    return queue.wake_history.after_wake(now, queue.policy.max_wakes, senders)


def follow_ups_after_wake(queue: Queue, events: Sequence[Event]) -> FollowUps:
    was_follow_up = any(map(is_follow_up, events))
    follow_ups = queue.follow_ups.after_wake(queue.policy.follow_up, was_follow_up=was_follow_up)
    followed = [event for event in events if is_followed_once_announced(queue, event)]
    for event in followed:
        follow_ups = follow_ups.adding(FollowUpReason(event.source_id))
    return follow_ups.with_new_day_for_turns(queue.policy.follow_up) if followed else follow_ups


def alerts_after_answer(queue: Queue, now: int, *, was_stuck: bool) -> Iterator[Alert]:
    """All that is wrong with a route. `Alerts` leaves out what the owner was told of late."""
    seat, delivery = queue.seat, queue.delivery
    if queue.follow_ups.is_stuck and not was_stuck:
        yield Alert(AlertKind.STUCK, seat, now)
    if queue.wake_history.next_free_wake(queue.policy.max_wakes) > now:
        yield Alert(AlertKind.THROTTLED, seat, now)
    if delivery.last_delivery == now:
        yield from (
            Alert(AlertKind.LOOP, seat, now, each) for each in sorted(queue.wake_history.muted)
        )
    if delivery.failure and (delivery.gone or delivery.failures == DEGRADED_AFTER):
        yield Alert(AlertKind.DEGRADED, seat, now, delivery.failure.detail)
    if delivery.busy_since is not None and queue.policy.follow_up:
        # The end of a turn ends a busy spell, so only a turn that is still active can explain one.
        explained_until = queue.turn.fresh_until if queue.turn and not queue.turn.ending else 0
        unexplained_for = now - max(delivery.busy_since, explained_until)
        if unexplained_for >= PATIENCE_PERIODS * queue.policy.follow_up:
            yield Alert(AlertKind.BUSY, seat, now)
