"""The prompt pace's two classes. Work wakes a seat at once, and news waits to ride along."""

from collections.abc import Set
from typing import assert_never

from wake_daemon.core.events import Event, GrantEvent, MailEvent, PulseEvent, TaskEvent, is_urgent


def is_work(event: Event, muted: Set[str]) -> bool:
    """`muted` are the senders whose loop with this seat has been cut."""
    match event:
        case MailEvent():
            if event.is_task:
                return True
            if event.sender in muted:
                return False
            return is_urgent(event) or not (event.is_broadcast or event.priority == "low")
        case TaskEvent():
            return not _only_says_that_work_began(event)
        case GrantEvent():
            return False
        case PulseEvent():
            return True
        case _:
            assert_never(event)


def takes_urgent_lane(event: Event, muted: Set[str]) -> bool:
    return is_urgent(event) and is_work(event, muted)


def _only_says_that_work_began(event: TaskEvent) -> bool:
    if event.new_state != "Working":
        return False
    if event.previous_state is None:
        # A three-column log does not say. Only the assignee can have had the task given back.
        return event.seat != event.assignee
    return event.previous_state == "Submitted"
