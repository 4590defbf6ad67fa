"""What a working agent is told of its mail.

A host gives this text more authority than a tool's result, so it holds only counts and seat names.
"""

from collections.abc import Iterable

from wake_daemon.fields import counted
from wake_daemon.scheduling.inputs.events import MailEvent, is_work
from wake_daemon.scheduling.inputs.identities import SEAT_NAME
from wake_daemon.scheduling.inputs.matching import mail_events
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph

_MOST_SENDERS = 5


def mention(db: Graph, seat: str, message_ids: Iterable[str], adjective: str) -> str | None:
    """A sentence on those of these messages that count as work, or None if none does."""
    work: list[MailEvent] = []
    for message_id in message_ids:
        node = rows.get_node(db, message_id, "MESSAGE")
        events = mail_events(0, message_id, seat, node.properties) if node else []
        work += [event for event in events if is_work(event, muted=frozenset())]
    if not work:
        return None
    parts = [counted(len(work), f"{adjective} message")]
    urgent = sum(event.priority == "high" for event in work)
    if urgent:
        parts.append(f"{urgent:,} of high priority")
    senders = sorted(filter(SEAT_NAME.fullmatch, {event.sender or "" for event in work}))
    if senders:
        others = " and others" if len(senders) > _MOST_SENDERS else ""
        parts.append(f"from {', '.join(senders[:_MOST_SENDERS])}{others}")
    return f"Mail for {seat}: {', '.join(parts)}. Use the check_inbox tool."
