"""How a queue gains and loses the concerns that it is followed up for, and when a pulse is due."""

from wake_daemon.scheduling.follow_ups.schedule import DEAD_TURN, FollowUpReason, FollowUps
from wake_daemon.scheduling.inputs.events import Event, MailEvent
from wake_daemon.scheduling.inputs.facts import Facts
from wake_daemon.scheduling.inputs.freshness import stale_from
from wake_daemon.scheduling.queues.admission import is_dealt_with
from wake_daemon.scheduling.queues.queue import Queue


def is_followed_once_announced(queue: Queue, event: Event) -> bool:
    return bool(queue.policy.follow_up) and isinstance(event, MailEvent) and not event.is_broadcast


def after_expiry(queue: Queue, event: Event, now: int) -> FollowUps:
    """The queue's follow-ups once this event has gone stale unannounced.

    A budget only delays, so what expired behind it gets one wake even with follow-ups off.
    """
    expiry = stale_from(event)
    if expiry is None or now < expiry:
        return queue.follow_ups  # it is dropped for a time that proves nothing, and not for its age
    was_throttled = queue.wake_history.next_free_wake(queue.policy.max_wakes) >= expiry
    if was_throttled or is_followed_once_announced(queue, event):
        return queue.follow_ups.adding(FollowUpReason(event.source_id, announced=False))
    return queue.follow_ups


def depends_on_last_turn(queue: Queue, now: int) -> bool:
    """Whether the way in which the seat's last turn ended may add a concern, or end one."""
    turn = queue.turn
    if not (queue.policy.follow_up and turn) or turn.is_running(now):
        return False
    return turn.was_cut_short(now) or bool(queue.follow_ups.reasons)


def reviewed(queue: Queue, facts: Facts) -> FollowUps:
    """The queue's follow-ups without what has been dealt with, and with a turn that has died."""
    follow_ups = queue.follow_ups
    gone = {each for each in follow_ups.message_ids if is_dealt_with(each, queue.seat, facts)}
    died_at = facts.dead_turns.get(queue.seat)
    if died_at is None:
        return follow_ups.without(gone | {DEAD_TURN})
    if follow_ups.since is None or died_at < follow_ups.since:
        return follow_ups.without(gone)  # too old to start a concern, but it does not end one
    return follow_ups.without(gone).adding(FollowUpReason(DEAD_TURN))


def follow_up_due_at(queue: Queue, now: int) -> int | None:
    """When the queue should hold a follow-up. None while it needs none, or could send none."""
    if queue.route is None or queue.paused or queue.delivery.gone:
        return None
    due = queue.follow_ups.due_at(queue.policy.follow_up, queue.delivery.last_delivery)
    if due is not None and queue.turn and queue.turn.is_running(now):
        return max(due, queue.turn.fresh_until)
    return due
