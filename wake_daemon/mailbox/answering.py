"""What a reply need not spell out, because the message that it answers says it."""

from dataclasses import replace

from wake_daemon.core.fields import clip, mapping
from wake_daemon.graph import rows
from wake_daemon.mailbox import tasks
from wake_daemon.mailbox.access import access
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.limits import SUBJECT_CHARACTERS
from wake_daemon.mailbox.sending import Draft

_STEPS_BACK = 20  # from a reply to the task that its exchange began with


def completed(caller: Caller, reply: Draft, parent_id: str) -> Draft:
    """With the recipient and subject that `reply` leaves empty."""
    found = access(caller, parent_id)
    parent = found.node.properties
    other = (tasks.assignee_of(parent) or parent.get("to")) if found.is_sender else None
    subject = f"Re: {str(parent.get('subject') or '').removeprefix('Re: ')}"
    return replace(
        reply,
        to=reply.to or str(other or parent.get("from")),
        subject=reply.subject or subject[:SUBJECT_CHARACTERS],
    )


def resume_answered_task(caller: Caller, parent_id: str, to: str) -> str | None:
    """If a reply answers a task of the caller's that waits for input, move it on and give its id.

    Only its originator may do that, so the assignee could not finish the task otherwise.
    """
    message_id: str | None = parent_id
    for _ in range(_STEPS_BACK):
        node = rows.get_node(caller.db, message_id, "MESSAGE") if message_id else None
        if node is None:
            break
        stored = node.properties
        waits = mapping(stored.get("task")).get("state") == "InputRequired"
        is_theirs = (stored.get("from"), tasks.assignee_of(stored)) == (caller.seat, to)
        if waits and is_theirs and not stored.get("retracted"):
            move = tasks.transition(caller, node.id, "Working", expected="InputRequired")
            return None if move.lost_because else node.id
        message_id = clip(stored.get("inReplyTo"))
    return None
