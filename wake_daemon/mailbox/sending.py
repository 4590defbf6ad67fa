"""Sending a message or a reply: its node, and all of its edges in the same commit."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

from wake_daemon.errors import Refused
from wake_daemon.fields import Json, clip, mapping
from wake_daemon.mailbox import limits, tasks
from wake_daemon.mailbox.access import access
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.limits import SUBJECT_CHARACTERS
from wake_daemon.mailbox.receipts import add_owner_receipt, add_receipts, audience
from wake_daemon.mailbox.results import Sent
from wake_daemon.mailbox.seats import check_takes_mail, require_seat
from wake_daemon.mailbox.tasks import expires_by, new_task
from wake_daemon.mailbox.trust import check_may_send, resolve_address
from wake_daemon.scheduling.inputs.events import BROADCAST, PRIORITIES
from wake_daemon.scheduling.inputs.identities import is_for_a_person, unseated_label
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph

# A tag or a thread is also a node's id, so it must not take an id that something else may need.
_RESERVED_ID = re.compile(
    r"@|(AGENT|AGENT_TURN_PRESENCE|MESSAGE|WAKE_SUB|MCP_TOKEN|SCHEDULED_MAIL|role|human):"
)

_STEPS_BACK = 20  # from a reply to the task that its exchange began with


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
    with caller.db.transaction():
        draft = checked(caller, draft)
        if draft.task is not None and expires_by(draft.task, caller.clock()):
            raise Refused(f"The task's expiresAt is past: the time is now {caller.stamp()}")
        return store(caller, draft, message_id or new_message_id())


def new_message_id() -> str:
    return f"MESSAGE:{uuid.uuid4()}"


def checked(caller: Caller, draft: Draft) -> Draft:
    """Refused, or the draft with its address, priority and thread as they are stored."""
    _check_limits(draft)
    priority = limits.check_choice("priority", draft.priority, PRIORITIES)
    db, to = caller.db, resolve_address(caller, draft.to)
    require_seat(db, caller.seat)
    check_takes_mail(db, to)
    check_may_send(caller, to)
    if to == BROADCAST:
        _check_has_audience(caller)
    elif draft.quiet and (priority == "high" or draft.task is not None):
        raise Refused("A direct high-priority message or task cannot be quiet (wakeSuppressed)")
    if draft.in_reply_to and not rows.get_node(db, draft.in_reply_to, "MESSAGE"):
        raise Refused(f"Cannot reply to {draft.in_reply_to!r}: there is no such message")
    if draft.task is not None:
        new_task(draft.task, to)  # for its refusals
    return replace(
        draft, to=to, priority=priority, thread=draft.thread or _parents_thread(caller, draft)
    )


def store(caller: Caller, draft: Draft, message_id: str) -> Sent:
    """A checked draft, within the caller's transaction."""
    properties = _properties(caller, draft)
    rows.add_node(caller.db, message_id, "MESSAGE", properties)
    _link(caller.db, message_id, properties)
    owner = standing_in(caller, draft.to)
    if owner:
        add_owner_receipt(caller.db, message_id, properties, owner)
    warning = unseated_warning(caller, draft.to)
    return Sent(message_id, draft.to, draft.priority, properties["sentAt"], warning)


def standing_in(caller: Caller, to: str) -> str | None:
    """The owner, if there is one and this address is `human:<name>`."""
    if caller.owner and is_for_a_person(to):
        node = rows.get_node(caller.db, caller.owner, "AgentIdentity")
        return node.id if node else None
    return None


def unseated_warning(caller: Caller, to: str) -> str | None:
    if unseated_label(to) and not standing_in(caller, to):
        return f"{to} is no seat, so this message wakes nobody"
    return None


def completed_reply(caller: Caller, reply: Draft, parent_id: str) -> Draft:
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


def _parents_thread(caller: Caller, draft: Draft) -> str | None:
    if not draft.in_reply_to:
        return None
    try:
        return clip(access(caller, draft.in_reply_to).node.properties.get("partOfThread"))
    except Refused:  # the thread's name is part of a message that the caller may not read
        return None


def _check_has_audience(caller: Caller) -> None:
    """A broadcast without receipts is for every seat, and would reach a team's owner too."""
    owner = rows.get_node(caller.db, caller.owner, "AgentIdentity") if caller.owner else None
    is_a_person = owner is not None and owner.properties.get("accountType") == "human"
    if is_a_person and not audience(caller.db, caller.seat):
        raise Refused(f"There is no other agent to get a broadcast, and {caller.owner} gets none")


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


def _properties(caller: Caller, draft: Draft) -> Json:
    optional = {
        "originSessionId": draft.origin_session,
        "relatedSessions": draft.related_sessions,
        "relatedTickets": draft.related_tickets,
    }
    return {
        "name": draft.subject,
        "subject": draft.subject,
        "bodyText": draft.body,
        "priority": draft.priority,
        "sentAt": caller.stamp(),
        "readAt": None,
        "from": caller.seat,
        "to": draft.to,
        "inReplyTo": draft.in_reply_to or None,
        "partOfThread": draft.thread or None,
        "taggedConcepts": list(dict.fromkeys(tag for tag in draft.tags if tag.strip())),
        "wakeSuppressed": draft.quiet,
        "userId": rows.owner(caller.seat),
        "sharedEntity": True,
        **{name: value for name, value in optional.items() if value},
        **({} if draft.task is None else new_task(draft.task, draft.to)),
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
    thread = message["partOfThread"]
    if thread:
        if not _RESERVED_ID.match(thread):
            rows.add_node(db, thread, "THREAD", {"userId": None})
        if rows.has_node(db, thread):
            rows.add_edge(db, message_id, "PART_OF_THREAD", thread, stamp)
    for tag in message["taggedConcepts"]:
        if not _RESERVED_ID.match(tag):
            rows.add_node(db, tag, "CONCEPT", {"canonicalConceptId": tag, "userId": None})
            rows.add_edge(db, message_id, "TAGGED_CONCEPT", tag, stamp)
