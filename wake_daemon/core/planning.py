"""When a queue is next looked at, and what the graph is asked at that look."""

from collections.abc import Iterable, Sequence

from wake_daemon.core.admission import Questions, questions_about
from wake_daemon.core.concerns import follow_up_due_at
from wake_daemon.core.deadlines import turns_fresh_at
from wake_daemon.core.freshness import stale_from
from wake_daemon.core.holds import hold_of
from wake_daemon.core.queue import Entry, Queue
from wake_daemon.core.rules import Rules
from wake_daemon.times import MINUTE, SECOND


def look_for_entries(queue: Queue, entries: Sequence[Entry], rules: Rules, now: int) -> int:
    """The latest time for a look that these entries, of which there are some, allow."""
    # Even a queue that is held for good is swept now and then, so that it cannot grow for ever.
    look = now + max(rules.timers.hard_cap, SECOND)
    until = hold_of(queue, entries, rules, now).until
    if until is None:
        return look
    for entry in entries:
        look = min(look, turns_fresh_at(entry, rules.timers, now) or look)  # it may be urgent then
    # The newest entry holds the window open, and must stop doing so when it goes stale.
    expiry = stale_from(entries[-1].event)
    return min(look, until, expiry) if expiry is not None and expiry > now else min(look, until)


def look_for_follow_ups(queue: Queue, now: int) -> int | None:
    """The latest time for a look that the queue's follow-ups allow."""
    if queue.needs_review:
        return now
    due = follow_up_due_at(queue, now)
    times = [] if due is None or queue.follow_up_entry else [due]
    if queue.policy.follow_up and queue.turn and queue.turn.is_running(now):
        times.append(queue.turn.fresh_until)  # a turn that falls silent writes no row
    if queue.follow_ups.is_stuck:
        times.append(now + MINUTE)  # nothing announces a read, and the metrics should show it
    return min(times, default=None)


def questions_for(queues: Iterable[Queue]) -> Questions:
    """All that a look at these queues needs to know."""
    queues = list(queues)
    questions = questions_about(e.event for queue in queues for e in queue.in_view())
    for queue in queues:
        questions.seats.add(queue.seat)
        questions.mail.update(queue.follow_ups.message_ids)
        if queue.policy.follow_up and queue.turn:
            questions.turns_of.add(queue.seat)
    return questions
