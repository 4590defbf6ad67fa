"""Sending a message: its node, and all of its edges in the same commit."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from wake_daemon.core.events import BROADCAST, PRIORITIES
from wake_daemon.core.fields import Json
from wake_daemon.core.identities import unseated_label
from wake_daemon.errors import Refused
from wake_daemon.graph import rows
from wake_daemon.graph.connection import Graph
from wake_daemon.mailbox import limits
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.receipts import add_receipts
from wake_daemon.mailbox.results import Sent
from wake_daemon.mailbox.seats import check_takes_mail
from wake_daemon.mailbox.tasks import new_task
from wake_daemon.mailbox.trust import check_may_send, resolve_address

# A tag is also its concept's node id, so it must not take an id that something else may need.
_RESERVED_ID = re.compile(r"@|(AGENT|AGENT_TURN_PRESENCE|MESSAGE|WAKE_SUB|MCP_TOKEN|role|human):")


@dataclass(frozen=True, slots=True)
class Draft:
    """A message as its sender wrote it, before any check."""

    to: str
    subject: str
    body: str = ""
    priority: str = "normal"
    in_reply_to: str | None = None
    thread: str | None = None
    tags: Sequence[str] = ()
    quiet: bool = False  # stored without waking anyone
    task: Json | None = None
    origin_session: str | None = None
    related_sessions: Sequence[str] = ()
    related_tickets: Sequence[str] = ()


def send(caller: Caller, draft: Draft, message_id: str | None = None) -> Sent:
    _check_limits(draft)
    priority = limits.check_choice("priority", draft.priority, PRIORITIES)
    db, message_id = caller.db, message_id or f"MESSAGE:{uuid.uuid4()}"
    with db.transaction():
        to = resolve_address(caller, draft.to)
        check_takes_mail(db, to)
        check_may_send(caller, to)
        if draft.quiet and to != BROADCAST and (priority == "high" or draft.task is not None):
            raise Refused("A direct high-priority message or task cannot be quiet (wakeSuppressed)")
        if draft.in_reply_to and not rows.get_node(db, draft.in_reply_to, "MESSAGE"):
            raise Refused(f"Cannot reply to {draft.in_reply_to!r}: there is no such message")
        properties = _properties(caller, draft, to, priority)
        rows.add_node(db, message_id, "MESSAGE", properties)
        _link(db, message_id, properties)
    warning = f"{to} is no seat, so this message wakes nobody" if unseated_label(to) else None
    return Sent(message_id, to, priority, properties["sentAt"], warning)


def _check_limits(draft: Draft) -> None:
    limits.check_text("The subject", draft.subject, limits.SUBJECT_CHARACTERS)
    limits.check_body(limits.encoded("The body", draft.body))
    limits.check_list("taggedConcepts", draft.tags, limits.TAGS)
    limits.check_list("relatedSessions", draft.related_sessions, limits.RELATED_IDS)
    limits.check_list("relatedTickets", draft.related_tickets, limits.RELATED_IDS)
    limits.check_text("inReplyTo", draft.in_reply_to)
    limits.check_text("partOfThread", draft.thread)
    limits.check_text("originSessionId", draft.origin_session)
    limits.check_json("The task", draft.task)
    if not draft.subject.strip():
        raise Refused("The subject is empty")


def _properties(caller: Caller, draft: Draft, to: str, priority: str) -> Json:
    optional = {
        "originSessionId": draft.origin_session,
        "relatedSessions": draft.related_sessions,
        "relatedTickets": draft.related_tickets,
    }
    return {
        "name": draft.subject,
        "subject": draft.subject,
        "bodyText": draft.body,
        "priority": priority,
        "sentAt": caller.stamp(),
        "readAt": None,
        "from": caller.seat,
        "to": to,
        "inReplyTo": draft.in_reply_to or None,
        "partOfThread": draft.thread or None,
        "taggedConcepts": list(dict.fromkeys(tag for tag in draft.tags if tag.strip())),
        "wakeSuppressed": draft.quiet,
        "userId": rows.owner(caller.seat),
        "sharedEntity": True,
        **{name: value for name, value in optional.items() if value},
        **({} if draft.task is None else new_task(draft.task, to)),
    }


def _link(db: Graph, message_id: str, message: Json) -> None:
    to = message["to"]
    stamp = {"timestamp": message["sentAt"], "userId": message["userId"], "sharedEntity": True}
    label = "BroadcastSentinel" if to == BROADCAST else unseated_label(to)
    if label:
        rows.add_node(db, to, label, {"userId": None})
    rows.add_edge(db, message_id, "SENT_BY", message["from"], stamp)
    rows.add_edge(db, message_id, "SENT_TO", to, stamp)
    if to == BROADCAST:
        add_receipts(db, message_id, message)
    if message["inReplyTo"]:
        rows.add_edge(db, message_id, "IN_REPLY_TO", message["inReplyTo"], stamp)
    for tag in message["taggedConcepts"]:
        if not _RESERVED_ID.match(tag):
            rows.add_node(db, tag, "CONCEPT", {"canonicalConceptId": tag, "userId": None})
            rows.add_edge(db, message_id, "TAGGED_CONCEPT", tag, stamp)
