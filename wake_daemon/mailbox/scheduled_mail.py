"""Mail for later. It is checked when it is written, and again when the daemon sends it."""

import sqlite3
from dataclasses import asdict

from wake_daemon.errors import Refused
from wake_daemon.fields import Json
from wake_daemon.mailbox import limits, sending, tasks
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.results import Sent
from wake_daemon.mailbox.sending import Draft
from wake_daemon.process.clock import Clock
from wake_daemon.storage.graph import rows, scheduled
from wake_daemon.storage.graph.connection import Graph
from wake_daemon.times import DAY, SECOND, format_time


def send_in(caller: Caller, draft: Draft, seconds: float) -> Sent:
    """Without a delay it is sent at once."""
    if seconds == 0:
        return sending.send(caller, draft)
    if not 0 < seconds * SECOND <= limits.DELAY_DAYS * DAY:
        raise Refused(f"The delay must be from 0 seconds to {limits.DELAY_DAYS} days")
    db, message_id = caller.db, sending.new_message_id()
    with db.transaction():
        due = caller.clock() + round(seconds * SECOND)
        draft = _checked(caller, draft, due)
        count = len(scheduled.ids_from(db, caller.seat)) + 1
        limits.at_most("Your scheduled mail", count, limits.SCHEDULED_PER_SEAT, "messages")
        properties = {
            "messageId": message_id,
            "from": caller.seat,
            "draft": asdict(draft),
            "replyPolicy": caller.reply_policy,  # the daemon's own may be another
            "userId": rows.owner(caller.seat),
        }
        scheduled.add(db, format_time(due), caller.seat, message_id, properties)
    warning = sending.unseated_warning(caller, draft.to)
    return Sent(message_id, draft.to, draft.priority, None, warning, deliver_at=format_time(due))


def send_next(db: Graph, owner: str | None, clock: Clock) -> str | None:
    """Deal with the earliest message if it is due, and say how: sent, returned or unreadable.

    It leaves its waiting place in the commit that sends it, so a crash neither loses nor doubles
    it, and a retraction comes wholly before or after.
    """
    with db.transaction():
        node_id = scheduled.earliest(db)
        if node_id is None or scheduled.due_at(node_id) > clock():
            return None
        node = rows.get_node(db, node_id, scheduled.LABEL)
        scheduled.remove(db, node_id)
        try:
            return _send_or_return(db, node.properties if node else {}, owner, clock)
        except (KeyError, TypeError, AttributeError, sqlite3.IntegrityError):
            return "unreadable"  # another program has damaged it, and it must not hold up the rest


def _send_or_return(db: Graph, stored: Json, owner: str | None, clock: Clock) -> str:
    sender = Caller(db, stored["from"], clock, stored["replyPolicy"], owner)
    draft, outcome = Draft(**stored["draft"]), "sent"
    try:
        draft = _checked(sender, draft, clock())
    except Refused as refusal:
        subject = f"Not delivered to {draft.to}: {draft.subject}"[: limits.SUBJECT_CHARACTERS]
        draft = Draft(sender.seat, subject, f"{refusal}.\n\n{draft.body}", thread=draft.thread)
        outcome = "returned"
    sending.store(sender, draft, stored["messageId"])
    return outcome


def _checked(caller: Caller, draft: Draft, due: int) -> Draft:
    draft = sending.checked(caller, draft)
    if draft.task is not None and tasks.expires_by(draft.task, due):
        raise Refused(f"The task expires before its delivery at {format_time(due)}")
    return draft
